"""The classes that nbgrader takes from settings: its export, and its release of feedback."""

import csv
from pathlib import Path

from nbgrader.api import Gradebook
from nbgrader.exchange import ExchangeError, default
from nbgrader.plugins import ExportPlugin
from nbgrader.utils import notebook_hash

from clusterlab.core.course import Course
from clusterlab.core.errors import CourseError, UsageError
from clusterlab.core.table import escape_formula
from clusterlab.nbgrader_adapter.commands import RefusingCommand
from clusterlab.records.deliveries import SourceDigests, record_deliveries
from clusterlab.records.grades import (
    ClassGrades,
    expand_groups,
    load_class_grades,
    load_student_grades,
)
from clusterlab.records.student_grade import Status, StudentGrade
from clusterlab.reporting.outdated import remove_outdated_files
from clusterlab.reporting.paths import EXCHANGE_FILES, get_page_path
from clusterlab.storage.records import DeliveryKind
from clusterlab.storage.submissions import SECRET_FILE

EXPORT_COLUMNS = (
    *("assignment", "duedate", "timestamp", "student_id", "last_name", "first_name", "email"),
    *("raw_score", "late_submission_penalty", "score", "max_score", "status"),
)


class Export(ExportPlugin):
    """nbgrader's columns and a status. Unlike nbgrader's, it gives no score to ungraded work."""

    def export(self, gradebook: Gradebook) -> None:
        try:
            rows = self._list_rows(gradebook)
        except CourseError as error:
            raise SystemExit(str(error)) from None
        with open(self.to or "grades.csv", "w", newline="", encoding="utf-8") as file:
            cells = ([escape_formula(v) if isinstance(v, str) else v for v in row] for row in rows)
            csv.writer(file).writerows([EXPORT_COLUMNS, *cells])
        self.log.info("Exported %d rows to %s", len(rows), file.name)

    def _list_rows(self, gradebook: Gradebook) -> list[list[object]]:
        course = Course.find(Path(self.config.CourseDirectory.get("root", ".")))
        course.config.merge(self.config)
        roster = {s.id: [s.last_name, s.first_name, s.email] for s in gradebook.students}
        due_dates = {assignment.name: assignment.duedate for assignment in gradebook.assignments}
        return [
            [
                *(assignment.name, due_dates[assignment.name], grade.submitted_at, grade.student),
                *roster.get(grade.student, [None] * 3),
                *_list_scores(grade),
                *(assignment.master.points, grade.status),
            ]
            for assignment in course.list_assignments()
            if assignment.name in due_dates and assignment.name in (self.assignment or due_dates)
            for grade in expand_groups(load_student_grades(assignment))
            if not self.student or grade.student in map(str, self.student)
        ]


def _list_scores(grade: StudentGrade) -> list[float | None]:
    """Before the penalty, the penalty, and the total so far."""
    if grade.status not in (Status.GRADED, Status.TO_MARK):
        return [None] * 3
    return [grade.raw_points, grade.penalty, grade.points_so_far]


class ExchangeReleaseFeedback(RefusingCommand, default.ExchangeReleaseFeedback):
    """nbgrader addresses a page by a secret that only a submission through its exchange has."""

    def copy_files(self) -> None:
        try:
            self._release_current_pages()
        except CourseError as error:
            self.log_refusal(str(error))
            raise ExchangeError(str(error)) from None

    def _release_current_pages(self) -> None:
        directories, exclusions = self.coursedir, self.coursedir.student_id_exclude
        assignment = self.load_course().get_assignment(directories.assignment_id)
        pattern = f"{directories.student_id or '*'}/{assignment.name}/*.html"
        pages = assignment.course.get_directory("feedback").glob(pattern)
        students = sorted({page.parents[1].name for page in pages} - {*exclusions.split(",")})
        if not students:
            raise UsageError(f"There is no feedback page for {assignment.name}. Generate it first.")
        grades = load_class_grades(assignment)
        remove_outdated_files(grades)
        outdated = [s for s in students if not get_page_path(assignment, s).exists()]
        unreachable = [
            student
            for student in students
            if student not in outdated
            if not all(
                (assignment.get_directory("feedback", student) / name).is_file()
                for name in EXCHANGE_FILES
            )
        ]
        directories.student_id_exclude = ",".join([exclusions, *unreachable])
        try:
            super().copy_files()
        finally:
            directories.student_id_exclude = exclusions
        self._record_releases(grades, set(students) - {*outdated, *unreachable})
        causes = []
        if outdated:
            causes.append(
                f"The grade changed, so generate the feedback again: {', '.join(outdated)}."
            )
        if unreachable:
            causes.append(
                "The exchange can return only work that was submitted through it, and this work "
                f"was not: {', '.join(unreachable)}. Run 'clusterlab feedback {assignment.name}', "
                "and upload the archive that it names to your LMS."
            )
        if causes:
            count = len(students) - len(outdated) - len(unreachable)
            raise UsageError(f"Released {count} of {len(students)} pages. {' '.join(causes)}")

    def _record_releases(self, grades: ClassGrades, students: set[str]) -> None:
        """So that a copy which a later change contradicts is withdrawn from the exchange."""
        digests, deliveries = SourceDigests(grades.grades), {}
        for student in students:
            page = get_page_path(grades.assignment, student)
            name = notebook_hash(
                secret=page.with_name(SECRET_FILE).read_text(), notebook_id=page.stem
            )
            delivery = digests.describe_file(DeliveryKind.RELEASE, page.read_bytes(), student)
            deliveries[Path(self.dest_path, f"{name}.html")] = delivery
        record_deliveries(grades, deliveries)
