"""Storing the uploads of one download: their records, and their files."""

import re
from copy import replace
from datetime import tzinfo
from pathlib import Path

from clusterlab.collection.attempt_files import AttemptFiles
from clusterlab.collection.history import (
    DownloadAge,
    Outcome,
    add_attempt,
    classify_upload,
    find_latest_upload,
    find_same_upload,
)
from clusterlab.core.archive import CONTROL_CHARACTER_PATTERN
from clusterlab.core.course import Assignment
from clusterlab.core.files import remove_tree
from clusterlab.core.late_policy import load_late_policy
from clusterlab.core.master import Master
from clusterlab.lms.registry import get_adapter
from clusterlab.migrations.format_1_layouts import MisreadDirectories
from clusterlab.records.attempts import (
    find_files,
    format_timestamp,
    move_directory,
    record_placed_attempt,
)
from clusterlab.storage.receipts import EMAIL_SOURCE
from clusterlab.storage.records import AssignmentRecords, Attempt, Submission, TimeSource
from clusterlab.storage.submissions import get_attempts_directory


class UploadStore:
    """Files go to attempts/. They move to submitted/ once the records have been written."""

    def __init__(
        self,
        assignment: Assignment,
        records: AssignmentRecords,
        age: DownloadAge,
        zone: tzinfo | None,
    ) -> None:
        """`zone` is from --timezone, and corrects the times that are already stored."""
        self._assignment, self._submissions, self._age = assignment, records.submissions, age
        self._corrects_zone, self.zone = bool(zone), zone or load_late_policy(assignment).zone
        self._has_sheet_times = any(s.sheet_time for s in records.submissions.values())
        self.misread = MisreadDirectories(assignment, records)
        # The cells that students received, which show where a Colab script's cells end.
        paths = sorted(assignment.get_directory("release").glob("*.ipynb"))[:1]
        self.release_sources = [cell.source for path in paths for cell in Master.read(path).cells]
        # The students whose unchanged upload is in a newer download than before.
        self.downloaded_again: set[str] = set()

    def store_latest(self, student: str, files: AttemptFiles) -> Outcome:
        submission = self._submissions.setdefault(student, Submission())
        record_placed_attempt(self._assignment, student, submission)
        upload = self._describe_upload(files, submission)
        self.misread.correct_attempt(student, upload, files.files.values())
        latest = find_latest_upload(submission, upload.receipt.lms)
        if latest and not files.is_complete and upload.order <= latest.order:
            return Outcome.OLDER  # A damaged copy of what is already stored.
        outcome = classify_upload(submission, upload, self._age)
        if upload.receipt.lms == EMAIL_SOURCE:
            # The instructor chose this file, whatever was collected or shown before.
            upload.sheet_time = submission.sheet_time
            if outcome is not Outcome.UNCHANGED or latest is not submission.current:
                outcome = Outcome.REPLACED if submission.current else Outcome.NEW
        if outcome is Outcome.UNCHANGED and latest:
            self._refresh_attempt(student, latest, upload)
            self._write_files(student, latest, files)
        elif outcome is Outcome.OLDER:
            self.store_earlier(student, files)
        elif outcome is not Outcome.REMOVED:
            add_attempt(submission, upload, is_current=True)
            self._write_files(student, upload, files)
        return outcome

    def store_earlier(self, student: str, files: AttemptFiles) -> None:
        submission = self._submissions[student]
        upload = self._describe_upload(files, submission)
        if submission.current and files.is_complete and not find_same_upload(submission, upload):
            add_attempt(submission, upload, is_current=False)
            self._write_files(student, upload, files)

    def _describe_upload(self, files: AttemptFiles, submission: Submission) -> Attempt:
        receipt = files.uploads[0].receipt
        paths = (path for upload in files.uploads for path in upload.receipt.download_paths)
        name = re.sub(r'[<>"]', "", CONTROL_CHARACTER_PATTERN.sub("", receipt.name)).strip()
        receipt = replace(receipt, name=name, download_paths=tuple(dict.fromkeys(paths)))
        # Where times come from a sheet or from the instructor, no time does not mean on time.
        needs_time = receipt.lms == EMAIL_SOURCE or (
            get_adapter(receipt.lms).time_advice
            and (
                (receipt.is_from_lms and self._has_sheet_times)
                or any(attempt.given_time for attempt in submission.active_attempts)
            )
        )
        source = TimeSource.UNKNOWN if needs_time else TimeSource.NONE
        return Attempt(
            f"{files.order}-{files.digest}",
            receipt,
            files.order,
            files.digest,
            self._age.modified_at,
            format_timestamp(files.time, self.zone),
            TimeSource.UPLOAD if files.time else source,
        )

    def _refresh_attempt(self, student: str, attempt: Attempt, upload: Attempt) -> None:
        """The receipt and the zone can change while the files do not."""
        attempt.receipt, attempt.sheet_time = (
            upload.receipt,
            upload.sheet_time or attempt.sheet_time,
        )
        if attempt.downloaded_at is None or attempt.downloaded_at < self._age.modified_at:
            attempt.downloaded_at = self._age.modified_at
            self.downloaded_again.add(student)
        if upload.timestamp and (self._corrects_zone or not attempt.timestamp):
            attempt.timestamp, attempt.time_source = upload.timestamp, upload.time_source

    def _write_files(self, student: str, attempt: Attempt, files: AttemptFiles) -> None:
        """Files that are stored stay, with any repair."""
        if find_files(self._assignment, student, attempt) is None:
            directory = get_staging_directory(self._assignment) / student
            remove_tree(directory)
            files.write(directory, attempt.id, self.release_sources)
            move_directory(
                directory, get_attempts_directory(self._assignment, student) / attempt.id
            )


def get_staging_directory(assignment: Assignment) -> Path:
    return assignment.course.root / "attempts" / ".partial"
