"""`clusterlab report`: one page on the whole class."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
lazy from statistics import median

from clusterlab.core.course import Assignment
from clusterlab.core.files import write_atomically
from clusterlab.core.master import CellKind, Master, MasterCell
from clusterlab.core.rubric import AppliedRubric, Rubric
from clusterlab.records.student_grade import Status, StudentGrade
from clusterlab.reporting.feedback_content import list_cell_titles
from clusterlab.reporting.findings import collect_findings
from clusterlab.reporting.pages import render_page
from clusterlab.storage.results import GradingResult
from clusterlab.storage.rubrics import load_rubrics

BIN_COUNT = 10
UNDIAGNOSED = "no diagnosis"


@dataclass
class Histogram:
    # Until every answer is marked, only the automatic points can be compared.
    is_total: bool
    max_points: float
    median: float
    # The lower edge and the number of students.
    bins: list[tuple[float, int]]


@dataclass
class MistakeGroup:
    function: str
    label: str
    students: list[str]


@dataclass
class CellStatistics:
    cell: MasterCell
    title: str
    # The share of the points that each student with a score earned. For 0 points: passed or not.
    shares: list[float]
    pending_students: list[str]
    # Students who certainly left a question blank, and are not in `shares`.
    blank_count: int

    @property
    def full_share(self) -> float:
        return sum(share >= 1 for share in self.shares) / len(self.shares)

    @property
    def partial_share(self) -> float:
        return sum(0 < share < 1 for share in self.shares) / len(self.shares)

    @property
    def mean_points(self) -> float:
        return self.cell.points * sum(self.shares) / len(self.shares)


@dataclass
class QuestionStatistics:
    scores: CellStatistics
    rubric: Rubric
    # The number of answers that were marked by item, and how many got each item's text.
    itemised_count: int
    full_counts: Counter[str]
    partial_counts: Counter[str]


def write_report(assignment: Assignment, grades: Sequence[StudentGrade]) -> Path:
    master, rubrics = assignment.master, load_rubrics(assignment)
    results = {grade.student: grade.result for grade in grades if grade.result}
    titles, applied = list_cell_titles(master), [grade.rubrics for grade in grades]
    cells = [_summarise_cell(cell, titles[cell.id], grades) for cell in master.graded_cells]
    page = render_page(
        "report.html",
        name=assignment.name,
        status_counts=Counter(grade.status for grade in grades),
        histogram=_compute_histogram(master, grades),
        mistakes=_group_mistakes(results),
        cells=cells,
        questions=[
            _summarise_question(scores, rubrics[scores.cell.id], applied)
            for scores in cells
            if scores.cell.kind is CellKind.QUESTION
        ],
        attention=[g for g in grades if g.status in (Status.ATTENTION, Status.UNGRADED)],
        findings=collect_findings(assignment, results, rubrics),
        notes={student: result.notes for student, result in results.items() if result.notes},
    )
    path = assignment.course.root / "reports" / f"{assignment.name}.html"
    write_atomically(path, page)
    return path


def _compute_histogram(master: Master, grades: Sequence[StudentGrade]) -> Histogram | None:
    scored = [grade for grade in grades if grade.status in (Status.GRADED, Status.TO_MARK)]
    if not scored:
        return None
    totals = [grade.total for grade in scored if grade.total is not None]
    is_total = len(totals) == len(scored)
    if not is_total:
        totals = [sum(grade.scores[cell.id] or 0 for cell in master.tests) for grade in scored]
    max_points = master.points if is_total else sum(cell.points for cell in master.tests)
    indexes = (int(BIN_COUNT * total / (max_points or 1)) for total in totals)
    counts = Counter(min(max(index, 0), BIN_COUNT - 1) for index in indexes)
    bins = [(index * max_points / BIN_COUNT, counts[index]) for index in range(BIN_COUNT)]
    return Histogram(is_total, max_points, median(totals), bins)


def _group_mistakes(results: Mapping[str, GradingResult]) -> list[MistakeGroup]:
    students: dict[tuple[str, str], set[str]] = defaultdict(set)
    for student, result in results.items():
        for cell_id, task in result.tasks.items():
            if task.attempted and not task.is_passed:
                label = task.mistake or task.convention or task.category or UNDIAGNOSED
                students[task.function or cell_id, label].add(student)
    groups = [MistakeGroup(*key, sorted(names)) for key, names in students.items()]
    return sorted(groups, key=lambda g: (g.label == UNDIAGNOSED, -len(g.students), g.function))


def _summarise_cell(cell: MasterCell, title: str, grades: Sequence[StudentGrade]) -> CellStatistics:
    statistics = CellStatistics(cell, title, [], [], 0)
    for grade in grades:
        if grade.result is None:
            continue
        score, task = grade.scores[cell.id] or 0.0, grade.result.tasks.get(cell.id)
        if cell.id in grade.pending:
            if grade.status is Status.TO_MARK or cell.kind is CellKind.QUESTION:
                statistics.pending_students.append(grade.student)
        elif cell.id in grade.result.unanswered and not score:
            statistics.blank_count += 1
        elif cell.points:
            statistics.shares.append(score / cell.points)
        elif task and task.attempted:
            statistics.shares.append(float(task.is_passed))
    return statistics


def _summarise_question(
    scores: CellStatistics, rubric: Rubric, applied: Sequence[Mapping[str, AppliedRubric]]
) -> QuestionStatistics:
    marks = [by_cell[scores.cell.id] for by_cell in applied if scores.cell.id in by_cell]
    items = [item for mark in marks for item in mark.convert_to(rubric).items]
    full_counts = Counter(item.text for item in items if item.fraction == 1)
    partial_counts = Counter(item.text for item in items if 0 < item.fraction < 1)
    return QuestionStatistics(scores, rubric, len(marks), full_counts, partial_counts)
