"""The plain CSV: one row for each student, with a column for each task."""

import csv
import io
from collections.abc import Sequence

from clusterlab.core.formatting import format_points
from clusterlab.core.table import escape_formula
from clusterlab.records.student_grade import Status, StudentGrade

HEADER_START = b"student,name,"
RESULT_COLUMNS = ["late", "penalty", "total", "max_points", "status", "reason"]


def encode_csv(grades: Sequence[StudentGrade], max_points: float, zeros: set[str]) -> bytes:
    """`zeros` holds the students without work whose total is 0."""
    tasks = list(dict.fromkeys(task for grade in grades for task in grade.scores))
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(["student", "name", "email", *map(escape_formula, tasks), *RESULT_COLUMNS])
    for grade in grades:
        # Zeros from a notebook that could not be graded would read as marks.
        has_scores = grade.status in (Status.GRADED, Status.TO_MARK)
        total = 0 if grade.student in zeros else grade.total
        is_late = grade.late or (
            not grade.result and grade.attempt and grade.attempt.is_flagged_late
        )
        writer.writerow(
            [
                *map(escape_formula, [grade.student, grade.name, grade.email]),
                *(format_points(grade.scores.get(task) if has_scores else None) for task in tasks),
                "yes" if is_late else "no",
                *map(format_points, [grade.penalty if has_scores else None, total, max_points]),
                grade.status,
                escape_formula(grade.reason),
            ]
        )
    return output.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8.
