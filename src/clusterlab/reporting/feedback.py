"""`clusterlab feedback`: one page for each student, in nbgrader's layout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from clusterlab.core.course import Assignment
from clusterlab.core.files import remove_file, write_if_changed
from clusterlab.records.deliveries import SourceDigests, record_deliveries
from clusterlab.records.grades import ClassGrades
from clusterlab.records.student_grade import Status, StudentGrade
from clusterlab.reporting.feedback_archive import (
    FeedbackArchive,
    StudentFeedback,
    write_feedback_archive,
)
from clusterlab.reporting.feedback_content import FeedbackBuilder
from clusterlab.reporting.feedback_notebook import render_feedback_notebook
from clusterlab.reporting.pages import render_page
from clusterlab.reporting.paths import EXCHANGE_FILES, get_page_path
from clusterlab.storage.records import DeliveryKind


@dataclass
class FeedbackRun:
    """Each list holds student ids."""

    written: list[str] = field(default_factory=list)
    # Those of `written` whose page shows no total.
    without_total: list[str] = field(default_factory=list)
    # Why each other student who handed something in got no page.
    skipped: dict[str, str] = field(default_factory=dict)
    # None unless the run covered the whole class.
    archive: FeedbackArchive | None = None


def write_feedback(class_grades: ClassGrades) -> FeedbackRun:
    """Write each student's page, and the archive for the LMS if that is the whole class."""
    assignment, grades = class_grades.assignment, class_grades.grades
    run, digests, deliveries = FeedbackRun(), SourceDigests(grades), {}
    feedback = list(render_feedback(assignment, grades))
    for item in feedback:
        student, path = item.grade.student, get_page_path(assignment, item.grade.student)
        write_if_changed(path, item.page)
        deliveries[path] = digests.describe_file(DeliveryKind.PAGE, item.page, student)
        _copy_exchange_files(assignment, student)
        run.written.append(student)
        if item.grade.total is None:
            run.without_total.append(student)
    run.skipped = {
        grade.student: grade.reason
        for grade in grades
        if grade.result is None and grade.status is not Status.MISSING
    }
    if {grade.student for grade in grades}.issuperset(assignment.list_students()):
        run.archive = write_feedback_archive(assignment, feedback)
        if archive_path := run.archive.path:
            content = archive_path.read_bytes()
            deliveries[archive_path] = digests.describe_file(DeliveryKind.ARCHIVE, content)
    record_deliveries(class_grades, deliveries)
    return run


def render_feedback(
    assignment: Assignment, grades: Sequence[StudentGrade]
) -> Iterator[StudentFeedback]:
    builder = FeedbackBuilder(assignment)
    for grade in grades:
        if grade.result is not None:
            feedback = builder.build(grade)
            page = render_page("feedback.html", feedback=feedback)
            yield StudentFeedback(grade, page, partial(render_feedback_notebook, feedback))


def _copy_exchange_files(assignment: Assignment, student: str) -> None:
    source = assignment.get_directory("submitted", student)
    destination = assignment.get_directory("feedback", student)
    for name in EXCHANGE_FILES:
        if (source / name).is_file() and not (source / name).is_symlink():
            write_if_changed(destination / name, (source / name).read_bytes())
        else:
            remove_file(destination / name)
