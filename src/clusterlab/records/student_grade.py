"""One student's grade in one assignment: a total, or the reason why there is none."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, StrEnum, auto

from clusterlab.core.rubric import AppliedRubric
from clusterlab.storage.gradebook import Mark, SubmissionRecord
from clusterlab.storage.marked_work import ArchivedMark
from clusterlab.storage.receipts import Receipt
from clusterlab.storage.records import Attempt, Extension, Student
from clusterlab.storage.results import GradingResult


class Status(StrEnum):
    GRADED = "graded"
    TO_MARK = "answers to mark"
    ATTENTION = "needs attention"
    UNGRADED = "not graded yet"
    MISSING = "no submission"


class Cause(Enum):
    """Why there is no total, in the order in which an instructor should resolve them."""

    UNGRADED = auto()
    UNCOLLECTED_UPLOAD = auto()
    UNMARKED = auto()
    DOUBTFUL_RESULT = auto()
    OTHER_FILES = auto()
    DUPLICATE = auto()
    UNKNOWN_TIME = auto()
    AMBIGUOUS_EXTENSION = auto()
    UNSAFE_ID = auto()
    NO_SUBMISSION = auto()


STATUS_BY_CAUSE = {
    Cause.UNGRADED: Status.UNGRADED,
    Cause.UNMARKED: Status.TO_MARK,
    Cause.NO_SUBMISSION: Status.MISSING,
}
MARKING_CAUSES = (Cause.UNMARKED, Cause.DOUBTFUL_RESULT)


@dataclass(frozen=True)
class Blocker:
    cause: Cause
    description: str = ""
    # The command that resolves it.
    command: str = ""


@dataclass
class StudentGrade:
    student: str
    name: str = ""
    email: str = ""
    # The student's other ids.
    aliases: tuple[str, ...] = ()
    receipt: Receipt = Receipt()
    # The further members of the group, who get the same grade.
    members: list[Student] = field(default_factory=list)
    # The student's and the members', by the key under which each is stored.
    extensions: dict[str, Extension] = field(default_factory=dict)
    blocker: Blocker | None = None
    attempt: Attempt | None = None
    submitted_at: datetime | None = None
    # Late after any extension and grace period, or flagged late by the LMS.
    late: bool = False
    seconds_late: float | None = None
    penalty: float = 0.0
    # The next five are by cell id. A score includes extra credit, and is None until it is marked.
    scores: dict[str, float | None] = field(default_factory=dict)
    marks: dict[str, Mark] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    rubrics: dict[str, AppliedRubric] = field(default_factory=dict)
    archived_marks: dict[str, ArchivedMark] = field(default_factory=dict)
    # The cells that wait for a marker.
    pending: list[str] = field(default_factory=list)
    # Both are None unless the result is current.
    result: GradingResult | None = None
    record: SubmissionRecord | None = None

    @property
    def status(self) -> Status:
        if self.blocker is None:
            return Status.GRADED
        return STATUS_BY_CAUSE.get(self.blocker.cause, Status.ATTENTION)

    @property
    def reason(self) -> str:
        """Why the status is not GRADED, with the command unless that is simply `mark`."""
        if (blocker := self.blocker) is None:
            return ""
        if blocker.command and blocker.cause not in MARKING_CAUSES:
            return f"{blocker.description}: run {blocker.command}"
        return blocker.description

    @property
    def excused(self) -> bool:
        """An excused student has no late penalty, and never gets 0 for handing nothing in."""
        return any(extension.excused for extension in self.extensions.values())

    @property
    def raw_points(self) -> float:
        return sum(score or 0.0 for score in self.scores.values())

    @property
    def points_so_far(self) -> float:
        return max(0.0, self.raw_points - self.penalty)

    @property
    def total(self) -> float | None:
        """The final grade, or None while it is not certain."""
        return None if self.blocker else self.points_so_far
