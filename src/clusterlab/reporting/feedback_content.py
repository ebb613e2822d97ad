"""What one student is told, before it is formatted as a page, a notebook or a summary.

It has no field for a model answer, for the grader's notes, or for a hidden test's input, values or
error. Those can reveal the tests, so no format can show them.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from clusterlab.core.course import Assignment
from clusterlab.core.formatting import format_count, format_points
from clusterlab.core.late_policy import SECONDS_PER_DAY, load_late_policy
from clusterlab.core.markdown import escape_outside_code_spans
from clusterlab.core.master import CellKind, Master, MasterCell
from clusterlab.core.rubric import AppliedRubric
from clusterlab.records.student_grade import Status, StudentGrade
from clusterlab.reporting.score_breakdown import ScoreRow, list_score_rows
from clusterlab.storage.results import GradingResult, TaskResult


@dataclass
class Section:
    """The feedback on one graded cell. Its prose is Markdown, but for `title` and `score`."""

    cell_id: str
    title: str
    score: str
    prompt: str
    is_question: bool
    has_lost_points: bool = False
    answer: str = ""
    code: str = ""
    line: int | None = None
    mistake: str = ""
    diagnosis: list[str] = field(default_factory=list)
    failing_call: str = ""
    rows: list[ScoreRow] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)


@dataclass
class Feedback:
    title: str
    student_name: str
    headline: str
    # Plain sentences about the whole submission.
    notices: list[str]
    sections: list[Section]
    penalty: float


class FeedbackBuilder:
    def __init__(self, assignment: Assignment) -> None:
        self._name, self._master = assignment.name, assignment.master
        self._policy, self._max_points = load_late_policy(assignment), self._master.points
        self._titles = list_cell_titles(self._master)
        self._comment_ids = _list_comment_ids(self._master)

    def build(self, grade: StudentGrade) -> Feedback:
        """`grade` must have a current result."""
        assert grade.result is not None
        if grade.total is not None:
            headline = f"{format_points(grade.total)} of {format_points(self._max_points)} points."
        elif grade.status is Status.ATTENTION:
            headline = "No total yet: your instructor needs to look at this submission."
        else:
            headline = (
                f"{format_points(grade.points_so_far)} points so far. Marking is not finished."
            )
        notices = [self._explain_missing_tests(grade.result), self._explain_lateness(grade)]
        sections = [
            self._build_section(cell, grade, grade.result, grade.rubrics.get(cell.id))
            for cell in self._master.graded_cells
        ]
        title, name = f"Feedback on {self._name}", grade.name or grade.student
        return Feedback(title, name, headline, [*filter(None, notices)], sections, grade.penalty)

    def _build_section(
        self,
        cell: MasterCell,
        grade: StudentGrade,
        result: GradingResult,
        rubric: AppliedRubric | None,
    ) -> Section:
        task, mark = result.tasks.get(cell.id), grade.marks.get(cell.id)
        score, is_question = grade.scores.get(cell.id) or 0.0, cell.kind is CellKind.QUESTION
        label = f"{format_points(score)} / {format_points(cell.points)}"
        section = Section(cell.id, self._titles[cell.id], label, cell.prompt, is_question)
        comment_ids = self._comment_ids[cell.id]
        section.comments = [grade.comments[key] for key in comment_ids if key in grade.comments]
        section.answer = result.answers.get(cell.id, "")
        if cell.id in result.answers and not section.answer:
            was_elsewhere = result.additions and cell.id not in result.unanswered
            remark = " The marker is also shown what you added elsewhere." if was_elsewhere else ""
            section.answer = f"*No answer was found under this question.{remark}*"
        if task and task.attempted:
            section.code = task.code
        if cell.id in grade.pending or mark is None:
            section.score = "not marked yet" if cell.points else "optional"
            return section
        section.rows = list_score_rows(mark, task, rubric)
        section.has_lost_points = score < cell.points
        if not cell.points:
            section.score = _describe_optional_score(task, score)
        if task and task.attempted and (task.failed or task.score < task.points):
            _add_diagnosis(section, task)
        return section

    def _explain_missing_tests(self, result: GradingResult) -> str:
        if result.tasks or not self._master.tests:
            return ""
        cause = result.read_error or "the grader could not read or run your notebook"
        return f"No test was run: {cause}. Any score below was given by the marker."

    def _explain_lateness(self, grade: StudentGrade) -> str:
        if grade.excused:
            return "You were excused, so there is no late penalty."
        if not grade.penalty:
            return ""
        seconds_late, policy = grade.seconds_late or 0.0, self._policy
        rule = ""
        if policy.is_active:
            day_count = math.ceil(seconds_late / SECONDS_PER_DAY)
            rule = (
                f" Each day begun costs {policy.percent_per_day:g}% of "
                f"{format_points(self._max_points)} points, and this counts as "
                f"{format_count(day_count, 'day')}."
            )
            if grade.penalty < policy.compute_penalty(seconds_late, self._max_points):
                rule += " A total is never below 0."
            elif day_count * policy.percent_per_day > policy.max_percent:
                rule += f" The penalty is at most {policy.max_percent:g}%."
        return (
            f"This was handed in {_format_duration(seconds_late)} late.{rule} A late penalty of "
            f"{format_points(grade.penalty)} was taken off {format_points(grade.raw_points)}."
        )


def list_cell_titles(master: Master) -> dict[str, str]:
    """A distinct title for each graded cell, by id."""
    counts = Counter(cell.title for cell in master.graded_cells)
    return {
        cell.id: f"{cell.title} ({cell.id})"
        if cell.title and counts[cell.title] > 1
        else cell.title or cell.id
        for cell in master.graded_cells
    }


def _list_comment_ids(master: Master) -> dict[str, list[str]]:
    """For each graded cell, the cells whose comments belong to it. nbgrader's are on answers."""
    comment_ids: dict[str, list[str]] = defaultdict(list)
    tests = {master.functions[f].id: test.id for test, f in reversed(master.tests.items()) if f}
    next_graded_id = master.graded_cells[-1].id if master.graded_cells else ""
    for cell in reversed(master.cells):
        if cell.kind in (CellKind.TEST, CellKind.QUESTION):
            next_graded_id = cell.id
        if cell.kind not in (CellKind.TEXT, CellKind.GIVEN):
            comment_ids[tests.get(cell.id, next_graded_id)].insert(0, cell.id)
    return comment_ids


def _describe_optional_score(task: TaskResult | None, score: float) -> str:
    parts = ["optional"]
    if task and not task.attempted:
        parts.append("not attempted")
    elif task and (task.outcomes or task.error):
        parts.append("passed" if task.is_passed else "not passed")
    if score:
        parts.append(f"{format_points(score)} extra")
    return ", ".join(parts)


def _add_diagnosis(section: Section, task: TaskResult) -> None:
    section.line, section.failing_call = task.line, task.failing_call
    if task.mistake:
        section.mistake = escape_outside_code_spans(f"This is what you get when {task.mistake}.")
    explanation = task.explanation
    if task.line is not None and f"line {task.line}" not in f"{task.symptom} {explanation}".lower():
        explanation = f"Look at line {task.line}. {explanation}".strip()
    sentences = [task.hint, task.symptom, explanation]
    if not task.points:
        sentences += [f"Test not passed: {outcome.title}." for outcome in task.failed]
    section.diagnosis = [escape_outside_code_spans(text) for text in sentences if text]


def _format_duration(seconds: float) -> str:
    days, minutes = divmod(math.ceil(seconds / 60), 24 * 60)
    units = zip((days, *divmod(minutes, 60)), ("day", "hour", "minute"), strict=True)
    return " ".join(format_count(count, unit) for count, unit in units if count)
