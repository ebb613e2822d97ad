"""records/course.json: the students, their attempts and extensions, and what was delivered.

Each fact is stored with the thing that it is about, and the file is replaced whole.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from enum import StrEnum
from pathlib import Path

import msgspec
from msgspec import Struct, field
lazy from filelock import FileLock, Timeout

from clusterlab.core.course import Course
from clusterlab.core.errors import StorageError
from clusterlab.core.files import write_if_changed
from clusterlab.storage.receipts import Receipt
from clusterlab.storage.schemas import CorruptFileError, read_stored

FORMAT = 3
LOCK_TIMEOUT_SECONDS = 60


class LmsId(Struct, frozen=True, omit_defaults=True):
    lms: str
    value: str
    # The id as the grade sheet spells it, such as "Participant 5".
    label: str = ""
    # The names that a download can give with this id, the student's own first.
    names: tuple[str, ...] = ()
    # False if the sheet may be the instructor's own, whose ids only resemble the LMS's.
    is_certain: bool = True
    # Whether the student has the same id in every assignment.
    is_stable: bool = True


class Student(Struct, eq=False, omit_defaults=True):
    """A row of a grade sheet, or an entry of the roster. Two equal rows are two students."""

    id: str = ""
    name: str = ""
    # Usernames, student numbers and e-mail addresses.
    aliases: tuple[str, ...] = ()
    lms_ids: tuple[LmsId, ...] = ()
    # The cells of a row that may name the student's group. The roster does not keep them.
    groups: tuple[str, ...] = ()

    @property
    def email(self) -> str:
        return next((alias for alias in self.aliases if "@" in alias), "")


class Extension(Struct, frozen=True, omit_defaults=True):
    days: float = 0
    until: datetime | None = None
    excused: bool = False


class SheetTime(Struct, frozen=True, omit_defaults=True):
    """What a grade sheet says about a student's latest upload."""

    # The time of the last modification: in the sheet's words and, if readable, in the LMS's zone.
    text: str
    time: datetime | None = None
    late: bool = False
    # The LMS's own figure, which counts from any extension that was granted there.
    seconds_late: float | None = None
    has_extension: bool = False
    # Whether the time is that of a teacher's reopening.
    is_reopened: bool = False

    @property
    def upload_id(self) -> datetime | str:
        """The same in every language."""
        return self.time or self.text

    def has_same_lateness(self, other: SheetTime) -> bool:
        delays = {self.seconds_late, other.seconds_late} - {None}
        is_same_status = (self.late, self.has_extension) == (other.late, other.has_extension)
        return is_same_status and len(delays) < 2


class TimeSource(StrEnum):
    # No time is expected, so the work is on time unless the LMS flags it.
    NONE = "none"
    # A time is needed before lateness can be ruled out.
    UNKNOWN = "unknown"
    UPLOAD = "upload"
    SHEET = "sheet"


class Attempt(Struct, eq=False, omit_defaults=True):
    """One upload."""

    # Unique among the student's attempts. It names the attempt's directory in attempts/.
    id: str
    receipt: Receipt = Receipt()
    # The LMS's attachment number or time, 0 if it gives none, and the digest of the files.
    order: int = 0
    digest: str = ""
    # When the latest download that held this upload was made.
    downloaded_at: datetime | None = None
    # The content of timestamp.txt.
    timestamp: str = ""
    time_source: TimeSource = TimeSource.NONE
    sheet_time: SheetTime | None = None
    # From `extend --submitted`. It takes precedence over any other time.
    given_time: datetime | None = None
    # 0 unless it was set aside. The student's last removal has the highest number.
    removal_number: int = 0

    @property
    def is_flagged_late(self) -> bool:
        if self.sheet_time and self.time_source is TimeSource.SHEET:
            return self.sheet_time.late
        return self.receipt.late


class Submission(Struct, omit_defaults=True):
    """One student's, or one group's, uploads to one assignment."""

    # The latest is last.
    attempts: list[Attempt] = field(default_factory=list)
    # The latest that any grade sheet has shown, collected or not.
    sheet_time: SheetTime | None = None
    # One that `remove` set aside, as no download holds it.
    dismissed_time: SheetTime | None = None
    # The roster ids of the members, if a grade sheet named them.
    members: tuple[str, ...] = ()

    @property
    def active_attempts(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if not attempt.removal_number]

    @property
    def current(self) -> Attempt | None:
        return next(reversed(self.active_attempts), None)

    @property
    def receipt(self) -> Receipt:
        """Who the submitter is. Work that came by e-mail keeps the ids of the LMS's upload."""
        receipts = [Receipt(), *(a.receipt for a in self.active_attempts if a.receipt.lms)]
        return max(reversed(receipts), key=lambda receipt: receipt.is_from_lms)

    @property
    def has_uncollected_upload(self) -> bool:
        """Whether a sheet has shown an upload, or a lateness, that no attempt accounts for."""
        latest, dismissed = self.sheet_time, self.dismissed_time
        if latest is None or (dismissed and dismissed.upload_id == latest.upload_id):
            return False
        return not any(
            attempt is not self.current
            or attempt.time_source is not TimeSource.SHEET
            or attempt.sheet_time.has_same_lateness(latest)
            for attempt in self.attempts
            if attempt.sheet_time and attempt.sheet_time.upload_id == latest.upload_id
        )


class DeliveryKind(StrEnum):
    PAGE = "page"
    # A page's copy in nbgrader's exchange.
    RELEASE = "release"
    ARCHIVE = "archive"
    EXPORT = "export"


class Delivery(Struct, frozen=True, omit_defaults=True):
    """A file that was written for students or for the LMS."""

    kind: DeliveryKind
    # The digests of the grades that it was made from, and of the file.
    source_digest: str
    file_digest: str
    # Empty if it covers the class.
    student: str = ""


class SharedAnswer(Struct, frozen=True, array_like=True):
    notebook_id: str
    cell_id: str
    work_version: str


class AssignmentRecords(Struct, omit_defaults=True):
    # By directory in submitted/, or by roster id while nothing has been collected.
    submissions: dict[str, Submission] = field(default_factory=dict)
    # By student id, or by the text on which the instructor insisted.
    extensions: dict[str, Extension] = field(default_factory=dict)
    # By path, which is relative to the course if the file is inside it.
    deliveries: dict[str, Delivery] = field(default_factory=dict)
    # By marker.
    shares: dict[str, list[SharedAnswer]] = field(default_factory=dict)
    # By column, then by row: every value, since any of the filled sheets may have been uploaded.
    exported_cells: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    # The last `export --column`.
    grade_column: str = ""


class Records(Struct):
    roster: list[Student] = field(default_factory=list)
    assignments: dict[str, AssignmentRecords] = field(default_factory=dict)
    format: int = FORMAT

    def get_assignment(self, name: str) -> AssignmentRecords:
        return self.assignments.setdefault(name, AssignmentRecords())


def get_records_path(course: Course) -> Path:
    return course.get_directory("records") / "course.json"


def read_records(course: Course) -> Records:
    try:
        return read_stored(get_records_path(course), Records, FORMAT) or Records()
    except CorruptFileError as error:
        raise CorruptFileError(f"{error}. Restore it from a backup.") from None


def write_records(course: Course, records: Records) -> None:
    """Call it under `lock_records`."""
    write_if_changed(get_records_path(course), msgspec.json.encode(records))


@contextmanager
def lock_records(course: Course) -> Iterator[None]:
    """Separate from the course's lock, which grading holds for minutes."""
    directory = course.get_directory("records")
    write_if_changed(directory / ".gitignore", b"*\n")
    try:
        acquired = FileLock(directory / ".lock").acquire(timeout=LOCK_TIMEOUT_SECONDS)
    except Timeout:
        raise StorageError(
            f"Another command has kept {directory} locked for {LOCK_TIMEOUT_SECONDS} seconds. "
            "Try again when it has finished."
        ) from None
    with acquired:
        yield
