"""Where an upload goes in a student's attempts: the current one is the last that the LMS gave."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from clusterlab.storage.records import Attempt, Submission


class Outcome(StrEnum):
    NEW = "new"
    REPLACED = "replaced"
    UNCHANGED = "unchanged"
    OLDER = "set aside"
    REMOVED = "removed before"


@dataclass(frozen=True)
class DownloadAge:
    """Two signs of when a download was made."""

    modified_at: datetime
    # The highest attachment number or time of any student's upload in it.
    max_order: int = 0


def find_same_upload(submission: Submission, upload: Attempt) -> Attempt | None:
    key = upload.receipt.lms, upload.order, upload.digest
    same = (a for a in reversed(submission.attempts) if (a.receipt.lms, a.order, a.digest) == key)
    return next(same, None)


def find_latest_upload(submission: Submission, lms: str) -> Attempt | None:
    """Collecting one source again must not displace what came from another, such as an e-mail."""
    return next((a for a in reversed(submission.active_attempts) if a.receipt.lms == lms), None)


def classify_upload(submission: Submission, upload: Attempt, age: DownloadAge) -> Outcome:
    """`upload` is the student's latest in its download."""
    known, latest = (
        find_same_upload(submission, upload),
        find_latest_upload(submission, upload.receipt.lms),
    )
    if latest and (latest.order, latest.digest) == (upload.order, upload.digest):
        return Outcome.UNCHANGED
    if known and known.removal_number:
        return Outcome.REMOVED
    if latest is None:
        return Outcome.REPLACED if submission.current else Outcome.NEW
    is_older_download = bool(latest.downloaded_at and age.modified_at < latest.downloaded_at)
    # Under another reading of the file name, the order is another number too.
    if 0 < upload.order < latest.order and upload.receipt.lms_id == latest.receipt.lms_id:
        # A student can hand in an earlier file again. Only a later download shows that.
        is_later_download = age.max_order > latest.order and not is_older_download
        return Outcome.REPLACED if is_later_download else Outcome.OLDER
    return Outcome.OLDER if known and is_older_download else Outcome.REPLACED


def add_attempt(submission: Submission, upload: Attempt, *, is_current: bool) -> None:
    """An earlier upload goes before the later ones from its source. `upload` gets its id."""
    used_ids, label, copy_number = {a.id for a in submission.attempts}, upload.id, 1
    while upload.id in used_ids:
        copy_number += 1
        upload.id = f"{label}-{copy_number}"
    later_indices = (
        index
        for index, attempt in enumerate(submission.attempts)
        if attempt.receipt.lms == upload.receipt.lms and attempt.order >= upload.order
    )
    index = len(submission.attempts) if is_current else next(later_indices, 0)
    submission.attempts.insert(index, upload)
