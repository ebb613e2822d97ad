"""What grading found in a submission, stored as result.json beside its graded notebook."""

from pathlib import Path

from msgspec import Struct, field

from clusterlab.runtime.verdicts import Diagnosis, Outcome, State
from clusterlab.storage.schemas import CorruptFileError, read_stored, write_stored

RESULT_FILE = "result.json"
FORMAT = 2


class TaskResult(Struct):
    """The result of one test cell."""

    function: str
    score: float
    points: float
    outcomes: list[Outcome]
    code: str = ""
    # The convention for which the answer kept half of the points, if any.
    convention: str = ""
    # Why a plain test cell failed. It can reveal hidden tests, so students must not see it.
    error: str = ""
    # The rest comes from a Diagnosis, and students may see it.
    attempted: bool = True
    symptom: str = ""
    mistake: str = ""
    hint: str = ""
    line: int | None = None
    explanation: str = ""
    category: str = ""
    failing_call: str = ""

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.passed]

    @property
    def is_passed(self) -> bool:
        """Meaningful for a cell of 0 points too."""
        return self.score >= self.points and not self.failed and not self.error

    def set_diagnosis(self, diagnosis: Diagnosis) -> None:
        """Copy every field but the text that the student's code produced."""
        self.attempted = diagnosis.state != State.NOT_ATTEMPTED
        self.symptom, self.mistake, self.hint = diagnosis.symptom, diagnosis.mistake, diagnosis.hint
        self.line, self.explanation = diagnosis.line, diagnosis.explanation
        self.category, self.failing_call = diagnosis.category, diagnosis.failing_call


class ScoreChange(Struct, frozen=True):
    """An automatic score that a regrade changed. None stands for no automatic score."""

    student: str
    cell_id: str
    before: float | None
    after: float | None


class GradingInputs(Struct, frozen=True):
    """Digests of everything that the automatic scores depend on."""

    submission: str
    stat_signature: str
    course: dict[str, str]


class GradingResult(Struct, kw_only=True):
    notebook: str = ""
    # By cell id.
    tasks: dict[str, TaskResult]
    answers: dict[str, str] = field(default_factory=dict)
    # Questions that were certainly left blank, and so score 0 with no marking.
    unanswered: list[str] = field(default_factory=list)
    # Markdown for what the student added elsewhere, which may hold the answer to a question.
    additions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Why a person must look, and at which test cells. None means each that lost points.
    attention: str = ""
    doubtful: list[str] | None = None
    # Why no notebook could be read. No submitted code ran, so students may see it.
    read_error: str = ""
    # Whether the fault was the grader's, so that the next run tries again.
    retry: bool = False
    inputs: GradingInputs | None = None
    format: int = FORMAT

    @property
    def points(self) -> float:
        return sum(task.score for task in self.tasks.values())

    @property
    def scores(self) -> dict[str, float]:
        scores = {cell_id: task.score for cell_id, task in self.tasks.items()}
        return scores | dict.fromkeys(self.unanswered, 0.0)

    @property
    def is_unreadable(self) -> bool:
        return bool(self.attention) and not (self.tasks or any(self.answers.values()))

    @property
    def doubtful_cells(self) -> set[str]:
        """The test cells whose automatic score is final only once a person accepts it."""
        if not self.attention:
            return set()
        if self.doubtful is not None:
            return set(self.doubtful)
        return {cell_id for cell_id, task in self.tasks.items() if task.score < task.points}


def read_result(directory: Path) -> GradingResult | None:
    """None if the file is missing or corrupt: grading again restores it."""
    try:
        return read_stored(directory / RESULT_FILE, GradingResult, FORMAT)
    except CorruptFileError:
        return None


def write_result(directory: Path, result: GradingResult) -> None:
    write_stored(directory / RESULT_FILE, result)
