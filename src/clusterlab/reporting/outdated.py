"""Finding the feedback and the exports that the grades contradict, and deleting them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from clusterlab.core.files import remove_file
from clusterlab.core.grading_inputs import compute_digest
from clusterlab.records.deliveries import SourceDigests, get_delivery_key, record_deliveries
from clusterlab.records.grades import ClassGrades
from clusterlab.reporting.paths import get_archive_path, list_page_paths, remove_page
from clusterlab.storage.records import Delivery, DeliveryKind
lazy from clusterlab.reporting.feedback import render_feedback


@dataclass(frozen=True)
class DeliveredFile:
    path: Path
    kind: DeliveryKind
    student: str
    is_current: bool
    # Whether it is as clusterlab wrote it.
    is_unmodified: bool


@dataclass
class Removal:
    # The students whose page, or its copy in the exchange, was deleted.
    students: list[str] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    # Outdated exports that the instructor edited, or wrote outside reports/.
    kept_paths: list[Path] = field(default_factory=list)


def list_delivered_files(grades: ClassGrades) -> Iterator[DeliveredFile]:
    """`grades` must cover the class. A page with no record counts as outdated."""
    assignment, digests = grades.assignment, SourceDigests(grades.grades)
    pages = {
        get_delivery_key(assignment, path): Delivery(DeliveryKind.PAGE, "", "", student)
        for student, path in list_page_paths(assignment).items()
    }
    for key, delivery in (pages | grades.records.deliveries).items():
        if (path := assignment.course.root / key).is_file():
            kind, student = delivery.kind, delivery.student
            is_unmodified = compute_digest(path.read_bytes()) == delivery.file_digest
            is_current = is_unmodified and delivery.source_digest == digests.get_digest(
                kind, student
            )
            yield DeliveredFile(path, kind, student, is_current, is_unmodified)


def remove_outdated_files(grades: ClassGrades) -> Removal:
    """`grades` must cover the class."""
    assignment, removal = grades.assignment, Removal()
    outdated = [file for file in list_delivered_files(grades) if not file.is_current]
    changes: dict[Path, Delivery | None] = dict(_adopt_equal_pages(grades, outdated))
    for file in (file for file in outdated if file.path not in changes):
        is_in_reports = file.path.parent == assignment.course.root / "reports"
        if file.kind is DeliveryKind.EXPORT and not (file.is_unmodified and is_in_reports):
            # A file with other content is the instructor's now.
            changes |= {} if file.is_unmodified else {file.path: None}
            removal.kept_paths += [file.path] if file.is_unmodified else []
            continue
        (remove_page if file.kind is DeliveryKind.PAGE else remove_file)(file.path)
        changes[file.path] = None
        if file.student:
            removal.students.append(file.student)
        else:
            removal.paths.append(file.path)
    removal.students = sorted(set(removal.students))
    if changes:
        record_deliveries(grades, changes)
    archive_path = get_archive_path(assignment)
    is_recorded = get_delivery_key(assignment, archive_path) in grades.records.deliveries
    if removal.students and archive_path.exists() and not is_recorded:
        remove_file(archive_path)
        removal.paths.append(archive_path)
    return removal


def _adopt_equal_pages(
    grades: ClassGrades, outdated: list[DeliveredFile]
) -> Iterator[tuple[Path, Delivery]]:
    """A page that does not match its record may still be what would be written now."""
    paths = {
        file.student: file.path
        for file in outdated
        if file.kind is DeliveryKind.PAGE and not file.is_unmodified
    }
    digests, selected = (
        SourceDigests(grades.grades),
        [g for g in grades.grades if g.student in paths],
    )
    for item in render_feedback(grades.assignment, selected) if selected else ():
        student = item.grade.student
        if paths[student].read_bytes() == item.page:
            yield paths[student], digests.describe_file(DeliveryKind.PAGE, item.page, student)
