"""The text that ends a run of `grade` or `feedback`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from clusterlab.core.course import Assignment
from clusterlab.core.formatting import (
    escape_for_terminal,
    format_count,
    format_names,
    format_points,
)
from clusterlab.records.student_grade import Status, StudentGrade
from clusterlab.storage.results import ScoreChange
lazy from clusterlab.reporting.feedback import FeedbackRun
lazy from clusterlab.reporting.outdated import Removal

MAX_NOTES_PER_STUDENT = 4


def format_closing_table(
    assignment: Assignment,
    grades: Sequence[StudentGrade],
    graded: Collection[str],
    changes: Sequence[ScoreChange] = (),
) -> list[str]:
    """`graded` are the students whose code this run executed."""
    master, graded = assignment.master, set(graded)
    automatic_points = format_points(sum(cell.points for cell in master.tests))
    rows = [
        ("student", f"auto/{automatic_points}", f"total/{format_points(master.points)}", "status")
    ]
    remarks = []
    for grade in grades:
        result = grade.result
        is_scored = result and result.tasks and grade.status is not Status.ATTENTION
        points = format_points(result.points) if result and is_scored else "-"
        rows.append((grade.student, points, format_points(grade.total) or "-", grade.status))
        if notes := _list_remarks(grade, grade.student in graded):
            remarks.append(f"{grade.student}: {'; '.join(notes)}")
    width = max(len(row[0]) for row in rows)
    lines = [
        f"{name:{width}}  {auto:>7}  {total:>9}  {status}" for name, auto, total, status in rows
    ]
    for block in (remarks, _format_changes(grades, changes)):
        if block:
            lines += ["", *block]
    counts = Counter(grade.status for grade in grades)
    statuses = ", ".join(f"{status}: {count}" for status, count in counts.items())
    unchanged_count = sum(grade.student not in graded for grade in grades)
    lines += [
        "",
        f"{assignment.name}: ran {len(graded)}, left {unchanged_count} as they were ({statuses}).",
    ]
    return list(map(escape_for_terminal, lines))


def format_feedback_run(assignment: Assignment, run: FeedbackRun) -> list[str]:
    directory = assignment.get_directory("feedback", "*")
    lines = [f"Wrote {format_count(len(run.written), 'page')} in {directory}."]
    if run.without_total:
        lines.append(
            f"{len(run.without_total)} show no total yet. Run this again once they have one."
        )
    students_by_reason = defaultdict(list)
    for student, reason in run.skipped.items():
        students_by_reason[reason].append(student)
    for reason, students in students_by_reason.items():
        lines.append(f"No page for {format_names(students)} ({reason}).")
    return list(map(escape_for_terminal, lines + (run.archive.notices if run.archive else [])))


def format_removal(removal: Removal) -> list[str]:
    lines = [f"Deleted {path}, which was outdated." for path in removal.paths]
    if removal.students:
        lines.insert(0, f"Deleted the outdated feedback of {format_names(removal.students)}.")
    lines += [f"{path} is outdated: do not upload it." for path in removal.kept_paths]
    return list(map(escape_for_terminal, lines))


def _list_remarks(grade: StudentGrade, was_graded: bool) -> list[str]:
    remarks = []
    if grade.status is Status.ATTENTION:
        remarks.append(f"NEEDS ATTENTION, {grade.reason}")
    elif grade.status is Status.UNGRADED:
        remarks.append(f"NOT GRADED, {grade.reason}")
    if grade.penalty:
        remarks.append(f"late penalty of {format_points(grade.penalty)}")
    notes = grade.result.notes if grade.result and was_graded else []
    if len(notes) > MAX_NOTES_PER_STUDENT:
        shown = notes[: MAX_NOTES_PER_STUDENT - 1]
        notes = [*shown, f"and {len(notes) - len(shown)} more in the report"]
    return remarks + notes


def _format_changes(grades: Sequence[StudentGrade], changes: Sequence[ScoreChange]) -> list[str]:
    marks = {grade.student: grade.marks for grade in grades}
    descriptions = defaultdict(list)
    for change in changes:
        before, after = (format_points(score) or "none" for score in (change.before, change.after))
        description = f"{change.cell_id} {before} -> {after}"
        mark = marks.get(change.student, {}).get(change.cell_id)
        if mark and mark.manual is not None:
            description += f" (the marker's {format_points(mark.manual)} still counts)"
        descriptions[change.student].append(description)
    if not descriptions:
        return []
    return [
        f"Automatic scores changed for {format_count(len(descriptions), 'student')}:",
        *(f"  {student}: {', '.join(parts)}" for student, parts in sorted(descriptions.items())),
    ]
