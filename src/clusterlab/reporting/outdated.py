"""Finding the feedback and the exports that the grades contradict, and deleting them."""

from dataclasses import dataclass, field
from pathlib import Path

from clusterlab.core.files import remove_file
from clusterlab.core.grading_inputs import compute_digest
from clusterlab.records.deliveries import SourceDigests, get_delivery_key, record_deliveries
from clusterlab.records.grades import ClassGrades
from clusterlab.reporting.paths import get_archive_path, list_page_paths, remove_page
from clusterlab.storage.records import Delivery, DeliveryKind
lazy from clusterlab.reporting.feedback import render_feedback


@dataclass
class DeliveredFile:
    path: Path
    kind: DeliveryKind
    student: str
    is_current: bool
    # Whether its bytes are those that its record gives.
    is_recorded: bool


@dataclass
class Removal:
    # The students whose page, or its copy in the exchange, was deleted.
    students: list[str] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    # Outdated exports that the instructor had written outside reports/.
    kept_paths: list[Path] = field(default_factory=list)


def list_delivered_files(grades: ClassGrades) -> list[DeliveredFile]:
    """`grades` must cover the class."""
    assignment, digests, files = grades.assignment, SourceDigests(grades.grades), []
    pages = {
        get_delivery_key(assignment, path): Delivery(DeliveryKind.PAGE, "", "", student)
        for student, path in list_page_paths(assignment).items()
    }
    for key, delivery in sorted((pages | grades.records.deliveries).items()):
        if (path := assignment.course.root / key).is_file():
            kind, student = delivery.kind, delivery.student
            is_recorded = compute_digest(path.read_bytes()) == delivery.file_digest
            is_current = is_recorded and delivery.source_digest == digests.get_digest(kind, student)
            files.append(DeliveredFile(path, kind, student, is_current, is_recorded))
    # A page without a record may still be the one that would be written now.
    unrecorded = {f.student: f for f in files if f.kind is DeliveryKind.PAGE and not f.is_recorded}
    selected = [grade for grade in grades.grades if grade.student in unrecorded]
    for item in render_feedback(assignment, selected) if selected else ():
        file = unrecorded[item.grade.student]
        file.is_current = file.path.read_bytes() == item.page
    # An export with other content is the instructor's own file now.
    return [file for file in files if file.is_recorded or file.kind is not DeliveryKind.EXPORT]


def remove_outdated_files(grades: ClassGrades) -> Removal:
    """`grades` must cover the class."""
    assignment, removal, digests = grades.assignment, Removal(), SourceDigests(grades.grades)
    changes: dict[Path, Delivery | None] = {}
    for file in list_delivered_files(grades):
        path, kind = file.path, file.kind
        if file.is_current:
            if not file.is_recorded:
                changes[path] = digests.describe_file(kind, path.read_bytes(), file.student)
        elif kind is DeliveryKind.EXPORT and path.parent != assignment.course.root / "reports":
            removal.kept_paths.append(path)
        else:
            (remove_page if kind is DeliveryKind.PAGE else remove_file)(path)
            changes[path] = None
            removal.students += [file.student] if file.student else []
            removal.paths += [] if file.student else [path]
    removal.students = sorted(set(removal.students))
    if changes:
        record_deliveries(grades, changes)
    archive_path = get_archive_path(assignment)
    is_recorded = get_delivery_key(assignment, archive_path) in grades.records.deliveries
    if removal.students and archive_path.exists() and not is_recorded:
        remove_file(archive_path)
        removal.paths.append(archive_path)
    return removal
