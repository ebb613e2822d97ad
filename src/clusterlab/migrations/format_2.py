"""Formats 1 and 2 kept the records in receipts, extensions/ and autograded/.exports/.

They also tied a mark to its answer alone, and not to all that the marker saw.
"""

import logging
import re
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from clusterlab.core.course import Assignment, Course
from clusterlab.lms.local_times import parse_local_time
from clusterlab.storage import gradebook, marked_work
from clusterlab.storage.database import open_transaction
from clusterlab.storage.receipts import DIRECTORY_SOURCE, RECEIPT_FILE, GroupMember, Receipt
from clusterlab.storage.records import (
    AssignmentRecords,
    Attempt,
    Extension,
    Records,
    SharedAnswer,
    SheetTime,
    Submission,
    TimeSource,
)
from clusterlab.storage.results import read_result
from clusterlab.storage.schemas import CorruptFileError, read_stored
from clusterlab.storage.submissions import (
    ATTEMPT_FILE,
    get_attempts_directory,
    identify_attempt,
    read_timestamp,
)

LABEL_PATTERN = re.compile(r"(\d+)-([0-9a-f]+)")
SHARE_PATTERN = re.compile(r'<script id="config" type="application/json">(.*?)</script>')
logger = logging.getLogger(__name__)


class StoredReceipt(Struct):
    name: str = ""
    lms: str = ""
    lms_id: str = ""
    late: bool = False
    seconds_late: float | None = None
    # Format 1 has neither of the next two.
    is_id_stable: bool | None = None
    aliases: tuple[str, ...] | None = None
    alternative_id: str = ""
    download_paths: tuple[str, ...] = ()
    members: tuple[GroupMember, ...] = ()
    # "MODIFIED[, LATENESS][, extended]"
    sheet_time: str = ""
    format: int = 1


class StoredExtension(Struct):
    days: float = 0
    until: datetime | None = None
    excused: bool = False
    submitted: datetime | None = None


class ExtensionFile(Struct):
    students: dict[str, StoredExtension]


class ExportHistory(Struct):
    values: dict[str, dict[str, list[str]]] = {}


def has_later_receipt(course: Course) -> bool:
    for path in course.get_directory("submitted").glob(f"*/*/{RECEIPT_FILE}"):
        with suppress(msgspec.DecodeError, UnicodeError, OSError):
            if msgspec.json.decode(path.read_bytes(), type=StoredReceipt).format > 2:
                return True
    return False


def build_records(course: Course) -> Records:
    names = {path.name for path in course.get_directory("submitted").glob("*/*/")}
    names.update(assignment.name for assignment in course.list_assignments())
    return Records(assignments={n: _read_assignment(Assignment(course, n)) for n in sorted(names)})


def _read_assignment(assignment: Assignment) -> AssignmentRecords:
    course, name, records = assignment.course, assignment.name, AssignmentRecords()
    for student in assignment.list_students():
        # With no record, the student needs attention until their work is collected again.
        with suppress(CorruptFileError):
            records.submissions[student] = _read_submission(assignment, student)
    _read_extensions(assignment, records)
    history_path = course.get_directory("autograded") / ".exports" / f"{name}.json"
    with suppress(CorruptFileError):
        records.exported_cells = (
            read_stored(history_path, ExportHistory, 1) or ExportHistory()
        ).values
    for path in sorted(course.root.glob(f"reports/{name}-marking-*.html")):
        if match := SHARE_PATTERN.search(path.read_text("utf-8", "replace")):
            share: Any = msgspec.json.decode(match[1])["share"]
            records.shares[share["marker"]] = [
                SharedAnswer(entry["submission"], entry["cell"], entry["state"]["workVersion"])
                for entry in share["index"]["entries"]
            ]
    records.submissions = {
        s: stored for s, stored in records.submissions.items() if stored.attempts
    }
    return records


def _read_submission(assignment: Assignment, student: str) -> Submission:
    directory, earlier = assignment.get_directory("submitted", student), []
    paths = get_attempts_directory(assignment, student).glob("*/")
    for path in sorted(paths, key=lambda path: path.stat().st_mtime):
        with suppress(CorruptFileError):
            earlier.append(_read_attempt(path, path.name))
    earlier.sort(key=lambda attempt: attempt.order)
    current = _read_attempt(directory, identify_attempt(directory, assignment.course.grading))
    # An e-mailed notebook was named after the directory, and got a copy of the LMS's receipt.
    is_named = any(path.stem == student for path in directory.iterdir())
    if earlier and not current.order and (earlier[-1].order or is_named):
        if current.receipt.is_from_lms:
            earlier[-1].receipt = msgspec.structs.replace(
                current.receipt, late=earlier[-1].receipt.late
            )
        current.receipt = Receipt(student, DIRECTORY_SOURCE, student, aliases=(student,))
    if not earlier and not current.receipt.lms and not (directory / ATTEMPT_FILE).exists():
        return Submission()
    earlier = [attempt for attempt in earlier if attempt.id != current.id]
    return Submission([*earlier, current], current.sheet_time)


def _read_attempt(directory: Path, attempt_id: str) -> Attempt:
    stored = read_stored(directory / RECEIPT_FILE, StoredReceipt, 2) or StoredReceipt()
    has_portable_id = stored.lms_id and stored.lms not in ("canvas", "moodle")
    receipt = Receipt(
        stored.name,
        stored.lms,
        stored.lms_id,
        stored.late and not stored.sheet_time,
        stored.lms != "moodle" if stored.is_id_stable is None else stored.is_id_stable,
        stored.aliases or ((stored.lms_id,) if has_portable_id and stored.aliases is None else ()),
        stored.alternative_id,
        stored.download_paths,
        stored.members,
        is_complete=stored.aliases is not None,
    )
    attempt = Attempt(attempt_id, receipt, timestamp=read_timestamp(directory))
    if match := LABEL_PATTERN.match(attempt_id):
        attempt.order, attempt.digest = int(match[1]), match[2]
    if attempt.timestamp:
        attempt.time_source = TimeSource.UPLOAD
    if text := stored.sheet_time.removesuffix(", extended"):
        modified = text.rpartition(", ")[0] if stored.late else text
        attempt.time_source, has_extension = TimeSource.SHEET, text != stored.sheet_time
        attempt.sheet_time = SheetTime(
            modified, parse_local_time(modified), stored.late, stored.seconds_late, has_extension
        )
    if (directory / ATTEMPT_FILE).is_file():
        collected_at = (directory / ATTEMPT_FILE).stat().st_mtime
        attempt.downloaded_at = datetime.fromtimestamp(collected_at, UTC)
    return attempt


def _read_extensions(assignment: Assignment, records: AssignmentRecords) -> None:
    """A time of submission moves to the attempt that it was applied to."""
    path = assignment.course.root / "extensions" / f"{assignment.name}.json"
    if (stored := read_stored(path, ExtensionFile, 1)) is None:
        return
    roster, ids, aliases = gradebook.load_roster(assignment), defaultdict(set), defaultdict(set)
    for student, submission in records.submissions.items():
        receipt = submission.receipt
        keys = [receipt.name, receipt.lms_id, *receipt.aliases]
        keys += [key for name in (student, *keys[1:]) for key in roster.get(name, ())]
        keys += [alias for member in receipt.members for alias in member.aliases]
        ids[student.casefold()].add(student)
        for key in keys:
            aliases[key.casefold()].add(student)
    for key, extension in stored.students.items():
        students = ids[key.casefold()] or aliases[key.casefold()]
        student = min(students) if len(students) == 1 else ""
        converted = Extension(extension.days, extension.until, extension.excused)
        if converted != Extension():
            is_free = student and student not in records.extensions
            records.extensions[student if is_free else key] = converted
        if extension.submitted and student:
            directory = assignment.get_directory("submitted", student)
            attempts = records.submissions[student].attempts
            if not attempts:
                attempt_id = identify_attempt(directory, assignment.course.grading)
                attempts.append(_read_attempt(directory, attempt_id))
            attempts[-1].given_time = extension.submitted
        elif extension.submitted:
            logger.warning(
                "%s gives %r a time of submission (%s), but no single submission has that name. "
                "Give it again with 'clusterlab extend' once the work is collected.",
                *(path, key, extension.submitted),
            )


def add_work_versions(course: Course) -> None:
    """Shares that markers hold quote the start of the digest that the work had then."""
    with open_transaction(course, write=True) as db:
        marked_work.create_tables(db)
        if "version" not in [row[1] for row in db.execute("PRAGMA table_info(clusterlab_work)")]:
            db.execute("ALTER TABLE clusterlab_work ADD COLUMN version TEXT")
            db.execute("UPDATE clusterlab_work SET version = substr(work_digest, 1, 16)")


def migrate_marks(assignment: Assignment) -> None:
    """Tie each mark to the digest of all that was shown, if it was given for the graded files."""
    records = gradebook.load_submission_records(assignment)
    with open_transaction(assignment.course, write=True) as db:
        for student, record in records.items():
            result = read_result(assignment.get_directory("autograded", student))
            if result and record.matches(result):
                digests = marked_work.compute_work_digests(assignment.master, result)
                marked_work.bind_marks(
                    db, record.notebook_id, set(digests), digests, record.submission_digest
                )
