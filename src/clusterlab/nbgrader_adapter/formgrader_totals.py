"""Formgrader's tables of submissions show clusterlab's totals, and not nbgrader's sums."""

from pathlib import Path
from typing import Any

from nbgrader.apps.api import NbGraderAPI

from clusterlab.core.course import Course
from clusterlab.core.errors import CourseError
from clusterlab.records.grades import load_student_grades
from clusterlab.records.student_grade import StudentGrade

type Row = dict[str, Any]


class TotalsApi(NbGraderAPI):
    """Formgrader makes a new one for each use, so the grades that it caches are current."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._grades: dict[str, dict[str, StudentGrade]] = {}

    def get_autograded_students(self, assignment_id: str) -> set[str]:
        return {name for name, grade in self._load_grades(assignment_id).items() if grade.result}

    def get_submission(self, assignment_id: str, student_id: str, **options: Any) -> Row | None:
        row = super().get_submission(assignment_id, student_id, **options)
        return self._set_total(row) if row else None

    def get_submissions(self, assignment_id: str) -> list[Row]:
        submitted = self.get_submitted_students(assignment_id)
        rows = super().get_submissions(assignment_id)
        return [self._set_total(row) for row in rows if row["student"] in submitted]

    def _set_total(self, row: Row) -> Row:
        """Formgrader has one word for all work that has no total yet: needs manual grading."""
        if row["autograded"]:
            grade = self._load_grades(row["name"])[row["student"]]
            row |= {"score": grade.points_so_far, "needs_manual_grade": grade.total is None}
        return row

    def _load_grades(self, name: str) -> dict[str, StudentGrade]:
        if name not in self._grades:
            try:
                assignment = Course.find(Path(self.coursedir.root)).get_assignment(name)
                grades = load_student_grades(assignment)
            except CourseError as error:  # Pressing Autograde then shows the cause.
                self.log.warning("%s", error)
                grades = []
            self._grades[name] = {grade.student: grade for grade in grades}
        return self._grades[name]
