"""Where attempts' files are: the current one's in submitted/, and the others' in attempts/.

The records decide which attempt is current. A directory only says which attempt it holds.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from pathlib import Path

import msgspec

from clusterlab.core.course import Assignment
from clusterlab.core.files import remove_file, write_if_changed
from clusterlab.records.access import edit_records
from clusterlab.storage.receipts import RECEIPT_FILE
from clusterlab.storage.records import FORMAT, Attempt, Records, Submission, TimeSource
from clusterlab.storage.submissions import (
    ATTEMPT_FILE,
    PLACED_PREFIX,
    TIMESTAMP_FILE,
    get_attempts_directory,
    identify_attempt,
    read_timestamp,
)


@dataclass
class AttemptEdit:
    records: Records
    submissions: dict[str, Submission]
    # The students whose directory must then hold their current attempt.
    students: set[str] = field(default_factory=set)


@contextmanager
def edit_attempts(assignment: Assignment) -> Iterator[AttemptEdit]:
    """One transaction on the records, which submitted/ then follows.

    After an interruption between the two, the students concerned have no total until a rerun.
    """
    with edit_records(assignment.course) as records:
        edit = AttemptEdit(records, records.get_assignment(assignment.name).submissions)
        before = {name: _describe_time(submission) for name, submission in edit.submissions.items()}
        yield edit
    for student, submission in edit.submissions.items():
        if student in edit.students:
            _move_current_attempt(assignment, student, submission)
        if student in edit.students or before.get(student) != _describe_time(submission):
            _write_metadata(assignment, student, submission)


def format_timestamp(time: datetime | None, zone: tzinfo | None) -> str:
    """For timestamp.txt. A time whose zone is unknown is written without one."""
    if time and (zone := time.tzinfo or zone):
        return f"{time.replace(tzinfo=zone).astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    return str(time or "")


def find_attempt(assignment: Assignment, student: str, submission: Submission) -> Attempt | None:
    """The attempt that submitted/ holds, or None if that is not the current one."""
    if not (directory := assignment.get_directory("submitted", student)).is_dir():
        return None
    if not submission.attempts and not (directory / ATTEMPT_FILE).exists():
        return describe_directory(assignment, student, needs_id=False)
    stored, current = describe_directory(assignment, student), submission.current
    if current and (current.id, current.timestamp) == (stored.id, stored.timestamp):
        return current
    if stored.id.startswith(PLACED_PREFIX) and all(a.id != stored.id for a in submission.attempts):
        # nbgrader's exchange, or the instructor, has put new work there.
        if submission.attempts and not stored.timestamp:
            stored.time_source = TimeSource.UNKNOWN
        return stored
    return None


def describe_directory(assignment: Assignment, student: str, *, needs_id: bool = True) -> Attempt:
    """What the student's directory in submitted/ says of itself. The id may hash its files."""
    directory = assignment.get_directory("submitted", student)
    timestamp = read_timestamp(directory)
    return Attempt(
        identify_attempt(directory, assignment.course.grading) if needs_id else "",
        timestamp=timestamp,
        time_source=TimeSource.UPLOAD if timestamp else TimeSource.NONE,
    )


def record_placed_attempt(assignment: Assignment, student: str, submission: Submission) -> None:
    """Add work that `collect` did not store to `submission`, so that facts can be tied to it."""
    attempt = find_attempt(assignment, student, submission)
    if attempt and attempt is not submission.current:
        attempt.id = describe_directory(assignment, student).id
        submission.attempts.append(attempt)


def find_files(assignment: Assignment, student: str, attempt: Attempt) -> Path | None:
    """The directory that holds `attempt`, if any does."""
    submitted = assignment.get_directory("submitted", student)
    if submitted.is_dir() and identify_attempt(submitted, assignment.course.grading) == attempt.id:
        return submitted
    archived = get_attempts_directory(assignment, student) / attempt.id
    return archived if archived.is_dir() else None


def _describe_time(submission: Submission) -> tuple[str, bool] | None:
    return (current.timestamp, current.is_flagged_late) if (current := submission.current) else None


def _move_current_attempt(assignment: Assignment, student: str, submission: Submission) -> None:
    """Whatever else is in submitted/ goes to attempts/. Nothing is deleted."""
    directory, current = assignment.get_directory("submitted", student), submission.current
    source = current and find_files(assignment, student, current)
    if source != directory and directory.is_dir():
        attempt_id = identify_attempt(directory, assignment.course.grading)
        destination, copy_number = get_attempts_directory(assignment, student) / attempt_id, 1
        while destination.exists():
            copy_number += 1
            destination = destination.with_name(f"{attempt_id}-copy-{copy_number}")
        move_directory(directory, destination)
    if current and source and source != directory:
        if identify_attempt(source, assignment.course.grading) != current.id:
            write_if_changed(source / ATTEMPT_FILE, current.id.encode())
        move_directory(source, directory)
    archive = get_attempts_directory(assignment, student)
    for path in (archive, archive.parent, directory.parent):
        with suppress(OSError):  # Unless it is empty.
            path.rmdir()


def _write_metadata(assignment: Assignment, student: str, submission: Submission) -> None:
    directory, current = assignment.get_directory("submitted", student), submission.current
    if current is None or find_files(assignment, student, current) != directory:
        return
    # Without a marker, placed work stops being this attempt as soon as it is replaced.
    if current.id.startswith(PLACED_PREFIX) and current.timestamp == read_timestamp(directory):
        return
    write_if_changed(directory / ATTEMPT_FILE, current.id.encode())
    if current.timestamp:
        write_if_changed(directory / TIMESTAMP_FILE, current.timestamp.encode())
    else:
        remove_file(directory / TIMESTAMP_FILE)
    # A copy for people and their scripts. clusterlab reads the records.
    receipt = msgspec.structs.asdict(submission.receipt)
    receipt |= {"late": current.is_flagged_late, "format": FORMAT}
    content = msgspec.json.format(msgspec.json.encode(receipt), indent=1)
    write_if_changed(directory / RECEIPT_FILE, content)


def move_directory(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, destination)
