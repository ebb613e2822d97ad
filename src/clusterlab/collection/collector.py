"""`clusterlab collect`: from a download to submitted/."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from pathlib import Path

from clusterlab.collection.attempt_files import ESCAPE_REFUSAL, AttemptFiles
from clusterlab.collection.history import DownloadAge
from clusterlab.collection.ownership import find_separate_works
from clusterlab.collection.report import CollectionReport
from clusterlab.collection.student_ids import DirectoryNames, Identity, get_identity
from clusterlab.collection.upload_store import UploadStore, get_staging_directory
from clusterlab.collection.worksheet import collect_sheet, read_worksheet, refuse_zoneless_times
from clusterlab.core.archive import NOTEBOOK_NAME_PATTERN, ArchiveMember, open_download
from clusterlab.core.course import Assignment
from clusterlab.core.errors import UsageError
from clusterlab.core.files import remove_tree
from clusterlab.core.late_policy import load_late_policy
from clusterlab.core.settings import MEGABYTE
from clusterlab.lms.adapter import Download, Upload
from clusterlab.lms.registry import ADAPTERS, parse_download
from clusterlab.records.attempts import AttemptEdit, edit_attempts
from clusterlab.records.lateness import load_deadline
from clusterlab.records.roster import remember_students
from clusterlab.records.sheet_times import SheetReading
from clusterlab.storage.receipts import EMAIL_SOURCE, Receipt

MAX_THREADS = 8
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CollectOptions:
    sheet_path: Path | None = None
    zone: tzinfo | None = None
    max_megabytes: int = 2000
    encoding: str | None = None
    # Whose e-mailed work the download is, and when it was sent.
    student: str | None = None
    submitted: datetime | None = None


def collect_submissions(
    assignment: Assignment, download_path: Path | None, options: CollectOptions
) -> CollectionReport:
    """Record a download's uploads and a grade sheet's times, and then fill submitted/."""
    report, zone = CollectionReport(), options.zone or load_late_policy(assignment).zone
    sheet = (
        read_worksheet(assignment, options.sheet_path, zone, report) if options.sheet_path else None
    )
    with assignment.course.lock(), edit_attempts(assignment) as edit:
        downloaded_again = set[str]()
        if sheet and download_path:  # It shows whose directory is whose.
            remember_students(edit.records, sheet)
        if download_path:
            downloaded_again = _collect_download(assignment, download_path, options, edit, report)
        if sheet:
            reading = SheetReading(zone, bool(options.zone), True, downloaded_again)
            collect_sheet(assignment, sheet, reading, edit, report)
    for student in report.outcomes if download_path else ():
        directory = assignment.get_directory("submitted", student)
        if directory.is_dir() and not any(map(_is_notebook, directory.rglob("*"))):
            report.without_notebook.append(student)
    return report


def _is_notebook(path: Path) -> bool:
    return bool(NOTEBOOK_NAME_PATTERN.search(path.name))


def _collect_download(
    assignment: Assignment,
    path: Path,
    options: CollectOptions,
    edit: AttemptEdit,
    report: CollectionReport,
) -> set[str]:
    """Returns the students whose unchanged upload is in a newer download than before."""
    submitted, resolved = assignment.course.get_directory("submitted").resolve(), path.resolve()
    if submitted.is_relative_to(resolved) or resolved.is_relative_to(submitted):
        raise UsageError(f"{path} overlaps submitted/. Give the download itself.")
    with open_download(path, options.encoding, unpack=not options.student) as members:
        if (size := sum(member.size for member in members)) > options.max_megabytes * MEGABYTE:
            raise UsageError(
                f"{path} unpacks to {size / MEGABYTE:.1f} MB, over the limit of "
                f"{options.max_megabytes} MB. If that is expected, raise --max-megabytes."
            )
        now, names = datetime.now(UTC), DirectoryNames(assignment, edit.records)
        stored = edit.records.get_assignment(assignment.name)
        if options.student:
            store = UploadStore(assignment, stored, DownloadAge(now), options.zone)
            uploads = _list_emailed_uploads(names, options.student, members, report)
        else:
            by_identity = _list_uploads(assignment, path, members, report, options)
            modified_at = min(now, datetime.fromtimestamp(path.stat().st_mtime, UTC))
            age = DownloadAge(modified_at, max(files[0].order for files in by_identity.values()))
            store = UploadStore(assignment, stored, age, options.zone)
            uploads = _assign_directories(names, store, by_identity, report)
        _store_uploads(assignment, uploads, store, report)
    edit.students.update(report.outcomes)
    for student in report.outcomes if options.submitted else ():
        edit.submissions[student].active_attempts[-1].given_time = options.submitted
    return store.downloaded_again


def _list_uploads(
    assignment: Assignment,
    path: Path,
    members: list[ArchiveMember],
    report: CollectionReport,
    options: CollectOptions,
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
    report.source, report.notices = adapter.title, adapter.list_download_notices(uploads)
    if adapter.time_advice and not options.sheet_path and load_deadline(assignment):
        report.notices.append(adapter.time_advice)
    uploads_by_identity = defaultdict(list)
    for upload in sorted(uploads, key=lambda upload: -upload.order):
        uploads_by_identity[get_identity(upload.receipt)].append(upload)
    return uploads_by_identity


def _list_emailed_uploads(
    names: DirectoryNames, who: str, members: list[ArchiveMember], report: CollectionReport
) -> dict[str, list[Upload]]:
    if not members:
        raise UsageError("The directory is empty, so nothing was collected.")
    directory = row_id = names.class_list.resolve(who)
    if row_id not in names.class_list.submitters:
        directory = names.choose_name(row_id)
    student, report.source = names.class_list.students[row_id], f"e-mail, as {directory}"
    receipt = Receipt(student.name, EMAIL_SOURCE, aliases=(student.id, *student.aliases))
    return {directory: [Upload(m, receipt, m.path, is_owner_certain=False) for m in members]}


def _assign_directories(
    names: DirectoryNames,
    store: UploadStore,
    uploads: dict[Identity, list[Upload]],
    report: CollectionReport,
) -> dict[str, list[Upload]]:
    former_names = {identity: store.misread.find_students(u) for identity, u in uploads.items()}
    receipts = {identity: files[0].receipt for identity, files in uploads.items()}
    directories = names.assign_names(receipts, former_names)
    report.duplicates = sorted(set().union(*former_names.values()) - set(directories.values()))
    return {directory: uploads[identity] for identity, directory in directories.items()}


def _store_uploads(
    assignment: Assignment,
    uploads: dict[str, list[Upload]],
    store: UploadStore,
    report: CollectionReport,
) -> None:
    zoneless = [s for s, files in uploads.items() if (time := files[0].time) and not time.tzinfo]
    if zoneless and not store.zone:
        if set(zoneless) - set(assignment.list_students()):
            refuse_zoneless_times(assignment)
        report.has_zoneless_times = True

    def store_student(student: str) -> None:
        latest, *earlier = _split_attempts(uploads[student])
        files, sources = AttemptFiles(latest, report.skipped), store.release_sources
        if not latest[0].is_owner_certain and (
            works := find_separate_works(files.files, student, assignment.name, sources)
        ):
            report.skipped[student] = (
                f"it may hold several people's work ({', '.join(works[:3])}). Collect a class's "
                "download or directory by itself, or one student's notebook with --student"
            )
            return
        report.outcomes[student] = store.store_latest(student, files)
        for older in earlier:
            store.store_earlier(student, AttemptFiles(older, report.skipped))

    # Inflating, hashing and writing all release the GIL.
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, MAX_THREADS)) as executor:
        list(executor.map(store_student, uploads))
    remove_tree(get_staging_directory(assignment))


def _split_attempts(uploads: Sequence[Upload]) -> list[list[Upload]]:
    attempts = defaultdict(list)
    for upload in uploads:
        attempts[upload.time, upload.receipt.late].append(upload)
    return list(attempts.values())
