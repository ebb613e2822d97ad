"""The files of one submission in submitted/. They are untrusted, and grading never changes them."""

import hashlib
import re
from copy import replace
from pathlib import Path

from clusterlab.core.archive import ArchiveMember, list_directory_members
from clusterlab.core.course import Assignment
from clusterlab.core.errors import SubmissionError
from clusterlab.core.grading_inputs import compute_digest
from clusterlab.core.settings import MEGABYTE, GradingSettings
from clusterlab.storage.receipts import RECEIPT_FILE

TIMESTAMP_FILE = "timestamp.txt"
ATTEMPT_FILE = ".attempt"
SECRET_FILE = "submission_secret.txt"
# Written by `collect` or nbgrader's exchange, never by the student.
METADATA_FILES = (RECEIPT_FILE, TIMESTAMP_FILE, ATTEMPT_FILE, SECRET_FILE)
PACKAGING_FILES = ("README.txt", "requirements.txt", "blackboard.txt")
ATTEMPT_ID_PATTERN = re.compile(r"[a-z0-9-]{1,80}")
# Starts the id of work that nbgrader's exchange or the instructor put in submitted/.
PLACED_PREFIX = "placed-"
MAX_METADATA_BYTES = 200


def get_attempts_directory(assignment: Assignment, student: str) -> Path:
    return assignment.course.root / "attempts" / student / assignment.name


def is_safe_student_id(student: str) -> bool:
    """Formgrader puts a student's id into its pages unescaped."""
    return not set(student) & set('<>"')


def list_all_files(directory: Path, limits: GradingSettings) -> list[ArchiveMember]:
    """Every file, metadata included. A link or an oversized file has a `refusal`."""
    try:
        members = list(list_directory_members(directory, directory))
    except (OSError, RecursionError) as error:
        raise SubmissionError(f"its directory cannot be listed ({type(error).__name__})") from None
    refusal = f"it is larger than {limits.notebook_megabytes:g} MB"
    max_size = limits.notebook_megabytes * MEGABYTE
    return [
        replace(member, refusal=member.refusal or refusal) if member.size > max_size else member
        for member in members
    ]


def list_submitted_files(directory: Path, limits: GradingSettings) -> list[ArchiveMember]:
    """The files that the student handed in."""
    return [m for m in list_all_files(directory, limits) if m.path not in METADATA_FILES]


def list_extra_files(directory: Path, support_directory: Path) -> set[str]:
    """The files that came neither with the assignment nor from collecting it."""
    known = {*METADATA_FILES, *PACKAGING_FILES, *(p.name for p in support_directory.rglob("*"))}
    return {
        m.path for m in list_directory_members(directory, directory) if m.parts[-1] not in known
    }


def compute_submission_digest(directory: Path, limits: GradingSettings) -> str:
    """Changes when the name or the content of a submitted file does."""
    digest = hashlib.sha256()
    try:
        for member in list_submitted_files(directory, limits):
            digest.update(f"{member.path} {member.size} {bool(member.refusal)}".encode())
            digest.update(b"" if member.refusal else member.read())
    except (SubmissionError, OSError) as error:
        digest.update(str(error).encode())
    return digest.hexdigest()


def compute_stat_signature(directory: Path, limits: GradingSettings) -> str:
    """While this is unchanged, so is the digest: a write always advances a file's ctime."""
    try:
        paths = [directory / member.path for member in list_submitted_files(directory, limits)]
        stats = [(path.name, path.lstat()) for path in paths]
    except SubmissionError, OSError:
        return ""
    fields = [(name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats]
    return compute_digest(repr([str(paths), fields]))


def identify_attempt(directory: Path, limits: GradingSettings) -> str:
    """The id that `collect` wrote. Other work is identified by its time, or else by its files."""
    if ATTEMPT_ID_PATTERN.fullmatch(marker := _read_metadata(directory / ATTEMPT_FILE)):
        return marker
    identity = read_timestamp(directory) or compute_submission_digest(directory, limits)
    return PLACED_PREFIX + compute_digest(identity)


def read_timestamp(directory: Path) -> str:
    return _read_metadata(directory / TIMESTAMP_FILE)


def _read_metadata(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return file.read(MAX_METADATA_BYTES).decode("utf-8-sig", "replace").strip()
