"""`clusterlab collect`: from a download to submitted/."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path

from clusterlab.collection.attempt import ESCAPE_REFUSAL, Attempt
from clusterlab.collection.ownership import find_separate_works
from clusterlab.collection.sheet_times import store_sheet_times
from clusterlab.collection.student_ids import Identity, assign_student_ids, get_identity
from clusterlab.collection.submission_store import (
    Outcome,
    SubmissionStore,
    TimeZones,
    get_staging_directory,
)
from clusterlab.core.archive import ArchiveMember, list_directory_members, open_download
from clusterlab.core.course import Assignment
from clusterlab.core.errors import UsageError
from clusterlab.core.files import remove_tree
from clusterlab.core.late_policy import load_late_policy
from clusterlab.core.master import Master
from clusterlab.core.settings import MEGABYTE
from clusterlab.lms.adapter import Adapter, Download, Upload
from clusterlab.lms.registry import ADAPTERS, parse_download, read_grade_sheet
from clusterlab.lms.sheet_types import SheetTime
from clusterlab.storage.penalties import load_deadline

MAX_THREADS = 8
logger = logging.getLogger(__name__)


@dataclass
class CollectionReport:
    # None if only a sheet was given.
    adapter: Adapter | None = None
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    # Why each file or directory of the download was left out.
    skipped: dict[str, str] = field(default_factory=dict)
    without_notebook: list[str] = field(default_factory=list)
    # Directories that release 1.0 made for a student who has another.
    duplicates: list[str] = field(default_factory=list)
    sheet_times: dict[str, SheetTime | None] = field(default_factory=dict)
    has_zoneless_times: bool = False
    notices: list[str] = field(default_factory=list)


def collect_submissions(
    assignment: Assignment,
    download_path: Path | None,
    *,
    sheet_path: Path | None = None,
    zone: tzinfo | None = None,
    max_megabytes: int = 2000,
    encoding: str | None = None,
) -> CollectionReport:
    """Fill submitted/ from a download, then store the times that a grade sheet gives."""
    report, zones = CollectionReport(), TimeZones(zone, load_late_policy(assignment).zone)
    sheet = read_grade_sheet(sheet_path) if sheet_path else None
    if sheet:
        times = [time for row in sheet.student_rows if (time := sheet.read_time([row]))]
        if not times:
            raise UsageError(f"{sheet_path} has no times of submission. Moodle's worksheet has.")
        if not zones.zone and any(time.time for time in times):
            _refuse_zoneless_times(assignment)
            report.has_zoneless_times = True
    if download_path:
        submitted, resolved = assignment.course.get_directory("submitted"), download_path.resolve()
        if submitted.resolve().is_relative_to(resolved) or resolved.is_relative_to(
            submitted.resolve()
        ):
            raise UsageError(f"{download_path} overlaps submitted/. Give the download itself.")
        with open_download(download_path, encoding) as members:
            if (size := sum(member.size for member in members)) > max_megabytes * MEGABYTE:
                raise UsageError(
                    f"{download_path} unpacks to {size / MEGABYTE:.1f} MB, over the limit of "
                    f"{max_megabytes} MB. If that is expected, raise --max-megabytes."
                )
            uploads = _list_uploads(assignment, download_path, members, report)
            _store_uploads(assignment, uploads, zones, report)
    if sheet:
        report.sheet_times = store_sheet_times(assignment, sheet, zones)
    elif report.adapter and report.adapter.time_advice and load_deadline(assignment):
        report.notices.append(report.adapter.time_advice)
    return report


def _refuse_zoneless_times(assignment: Assignment) -> None:
    if load_deadline(assignment):
        raise UsageError(
            "The LMS's times have no zone, and late penalties depend on it. "
            "Add --timezone, as in --timezone Europe/London, or set c.LatePolicy.timezone."
        )


def _list_uploads(
    assignment: Assignment, path: Path, members: list[ArchiveMember], report: CollectionReport
) -> dict[Identity, list[Upload]]:
    """Each submitter's files, the latest first."""
    download = Download([m for m in members if not m.escapes], assignment.name, path.stem)
    adapter, uploads = parse_download(download)
    logger.debug("%s has the layout of %s", path, adapter.title)
    refusals = {upload.member.path: upload.refusal for upload in uploads}
    for member in members:
        default = (
            ESCAPE_REFUSAL if member.escapes else member.refusal or "its name shows no student"
        )
        reason = refusals.get(member.path, default)
        if reason and member.parts[-1] != adapter.metadata_file:
            report.skipped[member.path] = reason
    if not (uploads := [upload for upload in uploads if not upload.refusal]):
        example = "".join(f" ({name!r}: {why})" for name, why in list(report.skipped.items())[:1])
        raise UsageError(
            f"{path} holds no submissions{example}. Give a download from "
            f"{', '.join(sorted(known.title for known in ADAPTERS))}, or a directory with a "
            "notebook or a subdirectory for each student."
        )
    report.adapter, report.notices = adapter, adapter.list_download_notices(uploads)
    uploads_by_identity = defaultdict(list)
    for upload in sorted(uploads, key=lambda upload: -upload.order):
        uploads_by_identity[get_identity(upload.receipt)].append(upload)
    return uploads_by_identity


def _store_uploads(
    assignment: Assignment,
    uploads: dict[Identity, list[Upload]],
    zones: TimeZones,
    report: CollectionReport,
) -> None:
    student_ids = assign_student_ids(
        assignment, uploads, lambda i: Attempt(_split_attempts(uploads[i])[0], {}).label
    )
    report.duplicates, ids = student_ids.duplicates, student_ids.ids
    for identity in uploads.keys() - ids.keys():
        report.skipped[uploads[identity][0].member.path] = (
            f"its student may be {' or '.join(student_ids.unidentified)}, whose receipt.json is "
            "corrupt. Restore that file or, if they are different people, delete it"
        )
    zoneless = [s for i, s in ids.items() if (time := uploads[i][0].time) and not time.tzinfo]
    if zoneless and not zones.zone:
        if set(zoneless) - set(assignment.list_students()):
            _refuse_zoneless_times(assignment)
        report.has_zoneless_times = True
    release_sources = _load_release_sources(assignment)

    def store_student(identity: Identity) -> None:
        student, (latest, *earlier) = ids[identity], _split_attempts(uploads[identity])
        store = SubmissionStore(assignment, student, zones, release_sources)
        attempt = Attempt(latest, report.skipped)
        if not latest[0].is_owner_certain and (
            works := find_separate_works(attempt.files, student, assignment.name, release_sources)
        ):
            report.skipped[student] = (
                f"it may hold several people's work ({', '.join(works[:3])}). Collect a class's "
                f"directory by itself, or one student's notebook as {student}.ipynb"
            )
            return
        report.outcomes[student] = store.add_attempt(attempt)
        for files in earlier:
            store.archive_attempt(Attempt(files, report.skipped))
        if not any(upload.member.is_notebook for upload in latest):
            members = list_directory_members(store.directory, store.directory)
            report.without_notebook += [student] * (not any(m.is_notebook for m in members))

    remove_tree(get_staging_directory(assignment))
    # Inflating, hashing and writing all release the GIL.
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, MAX_THREADS)) as executor:
        list(executor.map(store_student, ids))
    remove_tree(get_staging_directory(assignment))


def _split_attempts(uploads: Sequence[Upload]) -> list[list[Upload]]:
    attempts = defaultdict(list)
    for upload in uploads:
        attempts[upload.time, upload.receipt.late].append(upload)
    return list(attempts.values())


def _load_release_sources(assignment: Assignment) -> list[str]:
    """The cells that students received, which show where a Colab script's cells end."""
    paths = sorted(assignment.get_directory("release").glob("*.ipynb"))
    return [cell.source for path in paths[:1] for cell in Master.read(path).cells]
