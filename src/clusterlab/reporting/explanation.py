"""`clusterlab explain`: why one student lost points, with the hidden tests' inputs and values."""

from collections.abc import Iterator

from clusterlab.core.course import Assignment
from clusterlab.core.errors import UsageError
from clusterlab.core.formatting import escape_for_terminal, format_points
from clusterlab.records.student_grade import StudentGrade
from clusterlab.reporting.feedback_content import list_cell_titles
from clusterlab.storage.gradebook import Mark
from clusterlab.storage.results import TaskResult

LABEL_WIDTH = 14


def format_explanation(assignment: Assignment, grade: StudentGrade) -> list[str]:
    """For the instructor only. Raises UsageError if `grade` has no current result."""
    if (result := grade.result) is None:
        cause = grade.reason or grade.status
        raise UsageError(escape_for_terminal(f"{grade.student} has no current result: {cause}."))
    total = f"{format_points(grade.total)} of {format_points(assignment.master.points)} points"
    lines = [f"{grade.student}: {grade.status if grade.total is None else total}"]
    lines += _format_field("Attention", result.attention)
    lines += _format_field("Notes", "\n".join(result.notes))
    lines += _format_field("Late penalty", format_points(grade.penalty or None))
    titles = list_cell_titles(assignment.master)
    failed_tasks = {
        cell_id: task
        for cell_id, task in result.tasks.items()
        if not task.is_passed and (task.points or task.attempted)
    }
    for cell_id, task in result.tasks.items():
        mark = grade.marks.get(cell_id)
        if cell_id in failed_tasks or (mark and mark.score != task.score):
            score = f"{format_points(task.score)} of {format_points(task.points)}"
            lines += ["", f"{titles.get(cell_id, cell_id)} [{cell_id}]: {score} from the tests"]
            lines += _format_task(task, mark)
    if not failed_tasks:
        lines += ["", "No test failed." if result.tasks else "No test was run."]
    return list(map(escape_for_terminal, lines))


def _format_task(task: TaskResult, mark: Mark | None) -> Iterator[str]:
    if mark:
        yield from _format_field("Manual score", format_points(mark.manual))
        yield from _format_field("Extra credit", format_points(mark.extra_credit or None))
    if not task.attempted:
        yield "  Not attempted."
        return
    yield from _format_field("Error", task.error)
    yield from _format_field("Convention", task.convention)
    yield from _format_field("Mistake", task.mistake)
    yield from _format_field("Diagnosis", f"{task.symptom} {task.explanation}".strip())
    code_lines = task.code.split("\n")
    if task.line is not None and 1 <= task.line <= len(code_lines):
        yield from _format_field(f"Line {task.line}", code_lines[task.line - 1].strip())
    for outcome in task.failed:
        yield ""
        yield f"  Failed (-{format_points(outcome.points)}): {outcome.title}"
        yield from _format_field("  Problem", outcome.problem)
        yield from _format_field("  Input", outcome.arguments)
        yield from _format_field("  Expected", outcome.expected)
        yield from _format_field("  Actual", outcome.actual)


def _format_field(label: str, text: str) -> Iterator[str]:
    """Every line is indented, so that a student's text cannot pass for a heading."""
    for index, line in enumerate(text.splitlines()):
        yield f"  {'' if index else f'{label}:':{LABEL_WIDTH}}{line}".rstrip()
