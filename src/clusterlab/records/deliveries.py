"""The files that were written from grades, and whether they still say what the grades do."""

from collections.abc import Iterable, Mapping, Sequence
from copy import replace
from functools import cached_property
from pathlib import Path

import msgspec

from clusterlab.core.course import Assignment
from clusterlab.core.grading_inputs import compute_digest
from clusterlab.records.access import edit_records
from clusterlab.records.grades import ClassGrades
from clusterlab.records.student_grade import Status, StudentGrade
from clusterlab.storage.records import Delivery, DeliveryKind


class SourceDigests:
    """What each kind of delivery would be made from now."""

    def __init__(self, grades: Sequence[StudentGrade]) -> None:
        self._grades = {grade.student: grade for grade in grades}
        self._page_digests: dict[str, str] = {}

    def get_digest(self, kind: DeliveryKind, student: str = "") -> str:
        match kind:
            case DeliveryKind.PAGE | DeliveryKind.RELEASE:
                if student not in self._page_digests:
                    self._page_digests[student] = _digest_feedback(self._grades.get(student))
                return self._page_digests[student]
            case DeliveryKind.ARCHIVE:
                return _digest_fields(
                    (self.get_digest(DeliveryKind.PAGE, student), grade.receipt)
                    for student, grade in self._grades.items()
                    if grade.result
                )
            case DeliveryKind.EXPORT:
                return self._export_digest

    def describe_file(self, kind: DeliveryKind, content: bytes, student: str = "") -> Delivery:
        return Delivery(kind, self.get_digest(kind, student), compute_digest(content), student)

    @cached_property
    def _export_digest(self) -> str:
        return _digest_fields(
            (g.student, g.status, g.scores, g.total, g.extensions, [m.id for m in g.members])
            for g in self._grades.values()
            if g.status is not Status.MISSING or g.extensions
        )


def get_delivery_key(assignment: Assignment, path: Path) -> str:
    """Relative, so that a course can be moved. `course.root / key` is the path again."""
    path, root = path.absolute(), assignment.course.root
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def record_deliveries(grades: ClassGrades, deliveries: Mapping[Path, Delivery | None]) -> None:
    """In the store, and in what `grades` loaded from it. None stands for a deleted file."""
    assignment = grades.assignment
    changes = {get_delivery_key(assignment, path): value for path, value in deliveries.items()}
    with edit_records(assignment.course) as records:
        stored = records.get_assignment(assignment.name)
        stored.deliveries = {key: d for key, d in (stored.deliveries | changes).items() if d}
    grades.records.deliveries = stored.deliveries


def _digest_feedback(grade: StudentGrade | None) -> str:
    if grade is None or grade.result is None:
        return ""
    marking = grade.status, grade.scores, grade.marks, grade.comments, grade.rubrics
    lateness = grade.penalty, grade.penalty and grade.seconds_late, grade.excused
    return _digest_fields([replace(grade.result, inputs=None), marking, lateness])


def _digest_fields(fields: Iterable[object]) -> str:
    return compute_digest(msgspec.json.encode(list(fields), order="deterministic"))
