"""`clusterlab extend`: extensions, excusals and times of submission, from options or a CSV file."""

from collections.abc import Mapping
from copy import replace
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path

from clusterlab.core.course import Assignment
from clusterlab.core.errors import UsageError
from clusterlab.core.table import parse_number, read_records
from clusterlab.core.times import parse_time
from clusterlab.records.attempts import (
    AttemptEdit,
    edit_attempts,
    find_files,
    record_placed_attempt,
)
from clusterlab.records.class_list import ClassList, UnknownStudentError
from clusterlab.storage.records import Extension, Submission

COLUMNS = {
    "student": ["student", "student id", "id", "username", "email", "name"],
    "days": ["days", "extra days", "extension"],
    "until": ["until", "due", "due date"],
    "excused": ["excused", "excuse"],
    "submitted": ["submitted"],
}
BOOLEANS: dict[str, bool | None] = dict.fromkeys(
    ["yes", "y", "true", "1", "x", "ex", "excused"], True
)
BOOLEANS |= dict.fromkeys(["no", "n", "false", "0"], False) | {"": None}
MAX_DAYS = 365


@dataclass(frozen=True)
class ExtensionUpdate:
    """None leaves a value as it is. Any other replaces it, so 0 days and False revoke."""

    days: float | None = None
    until: datetime | None = None
    excused: bool | None = None
    submitted: datetime | None = None

    def apply(self, extension: Extension) -> Extension:
        if self.days is not None or self.until:
            extension = replace(extension, days=self.days or 0, until=self.until)
        return extension if self.excused is None else replace(extension, excused=self.excused)


def parse_extension(values: Mapping[str, str], zone: tzinfo | None) -> ExtensionUpdate:
    """From the text of each of COLUMNS. Raises ValueError."""
    days = parse_number(values["days"].casefold().removesuffix("s").removesuffix("day").strip())
    if values["days"] and (days is None or not 0 <= days <= MAX_DAYS):
        raise ValueError(f"days must be a number from 0 to {MAX_DAYS}, not {values['days']!r}")
    if days and values["until"]:
        raise ValueError("give days or until, not both")
    if values["excused"].casefold() not in BOOLEANS:
        raise ValueError(f"excused must be yes or no, not {values['excused']!r}")
    until, submitted = (
        parse_time(values[field], zone) if values[field] else None
        for field in ("until", "submitted")
    )
    return ExtensionUpdate(days, until, BOOLEANS[values["excused"].casefold()], submitted)


def read_extension_file(path: Path, zone: tzinfo | None) -> dict[str, ExtensionUpdate]:
    updates: dict[str, ExtensionUpdate] = {}
    for record in read_records(path, COLUMNS, required=["student"]):
        student = record.values["student"]
        try:
            update = parse_extension(record.values, zone)
            if not student:
                raise ValueError("it names no student")
            if updates.setdefault(student, update) != update:
                raise ValueError(f"{student!r} has another extension in an earlier row")
        except ValueError as error:
            raise UsageError(f"{path}, row {record.row_number}: {error}.") from None
    if set(updates.values()) <= {ExtensionUpdate()}:
        raise UsageError(f"{path} has no value in a column days, until, excused or submitted.")
    return updates


def update_extensions(
    assignment: Assignment, updates: Mapping[str, ExtensionUpdate | None], *, force: bool = False
) -> list[str]:
    """Apply all of `updates` or none. None clears. Returns remarks for the instructor.

    With `force`, a name that matches nobody is stored, and applies once it matches a student.
    """
    with assignment.course.lock(), edit_attempts(assignment) as edit:
        class_list = ClassList(assignment, edit.records)
        extensions = edit.records.get_assignment(assignment.name).extensions
        remarks, texts_by_id = [], dict[str, str]()
        rows_by_key = {key: class_list.find_rows(key) for key in extensions}
        for text, update in updates.items():
            rows = class_list.find_rows(text)
            stored_key = next((key for key in extensions if key.casefold() == text.casefold()), "")
            if len(rows) != 1 and _keeps_text(update, bool(rows), force or bool(stored_key)):
                student_id, row_id = stored_key or text, ""
            else:
                student_id, row_id = _resolve(class_list, text, update)
            if updates[texts_by_id.setdefault(student_id, text)] != update:
                raise UsageError(f"{texts_by_id[student_id]!r} and {text!r} name the same student.")
            before = Extension()
            for key in list(extensions):
                is_same_row = rows_by_key.get(key) == [row_id]
                is_same_student = is_same_row and class_list.get_lasting_id(key) == student_id
                # Clearing a group clears its members' extensions too.
                if key == student_id or is_same_student or (is_same_row and update is None):
                    other = extensions.pop(key)
                    before = replace(other, excused=other.excused or before.excused)
            after = update.apply(before) if update else Extension()
            extensions |= {student_id: after} if after != Extension() else {}
            if row_id and (update is None or update.submitted):
                _set_given_time(assignment, edit, row_id, update.submitted if update else None)
            remarks += _list_remarks(row_id or text, update, before, after)
    return remarks


def _keeps_text(update: ExtensionUpdate | None, is_ambiguous: bool, is_insisted: bool) -> bool:
    """Whether `update` may apply to a text that does not name one student."""
    if update is None or update == ExtensionUpdate():
        return is_insisted or update is not None
    return is_insisted and not is_ambiguous and not update.submitted


def _resolve(class_list: ClassList, text: str, update: ExtensionUpdate | None) -> tuple[str, str]:
    """The id under which the extension is stored, and the id of the student's row."""
    try:
        return class_list.get_lasting_id(text), class_list.resolve(text)
    except UnknownStudentError as error:
        if update is None or update.submitted:
            raise
        raise UsageError(f"{error} To store it all the same, add --force.") from None


def _set_given_time(
    assignment: Assignment, edit: AttemptEdit, student: str, time: datetime | None
) -> None:
    submission = edit.submissions.get(student, Submission())
    if time:
        record_placed_attempt(assignment, student, submission)
        directory, attempt = assignment.get_directory("submitted", student), submission.current
        if attempt is None or find_files(assignment, student, attempt) != directory:
            raise UsageError(
                f"A time of submission belongs to one upload, and submitted/ has no current upload "
                f"of {student}. Collect it first."
            )
        edit.submissions[student] = submission
        edit.students.add(student)
    if submission.current:
        submission.current.given_time = time


def _list_remarks(
    student: str, update: ExtensionUpdate | None, before: Extension, after: Extension
) -> list[str]:
    if update is None:
        return []
    if before != Extension() and after == Extension():
        return [f"Revoked the extension of {student}."]
    if before != Extension() and update == ExtensionUpdate():
        return [f"The row of {student} is empty, which changes nothing. To revoke, write 0 or no."]
    return []
