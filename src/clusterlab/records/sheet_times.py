"""A grade sheet's times: evidence of each student's latest upload, and of when it came."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

from clusterlab.core.course import Assignment
from clusterlab.lms.grade_sheet import GradeSheet
from clusterlab.lms.groups import load_groups
from clusterlab.lms.matching import match_submitters
from clusterlab.lms.student_index import StudentIndex
from clusterlab.records.attempts import format_timestamp, record_placed_attempt
from clusterlab.records.class_list import ClassList
from clusterlab.records.lateness import load_deadline
from clusterlab.records.roster import add_roster_keys, remember_students
from clusterlab.storage.receipts import EMAIL_SOURCE
from clusterlab.storage.records import Attempt, Records, SheetTime, Submission, TimeSource


@dataclass(frozen=True)
class SheetReading:
    # The zone of the sheet's times, and whether it corrects times that are already stored.
    zone: tzinfo | None
    corrects_zone: bool = False
    # `collect` may change a penalty, and start a roster. `export` withholds the total instead.
    is_collecting: bool = False
    # The students whose work came with this sheet, in a download that is newer than any before.
    downloaded_again: Collection[str] = ()


def record_sheet_times(
    assignment: Assignment, records: Records, sheet: GradeSheet, reading: SheetReading
) -> dict[str, SheetTime | None]:
    """Returns each submitter's time, or None where the sheet has no certain row or no time.

    A sheet that fits no submission may be another assignment's, and nothing of it is recorded.
    """
    class_list, deadline = ClassList(assignment, records), load_deadline(assignment)
    submissions = records.get_assignment(assignment.name).submissions
    add_roster_keys(sheet, records.roster)
    index, submitters = StudentIndex(list(sheet.students), sheet.lms), class_list.submitters
    matches = match_submitters(
        list(submitters.values()), index, load_groups(assignment), defaultdict(list)
    )
    own = [name for name in submitters if submitters[name].receipt.lms == sheet.lms] or submitters
    if not any(matches.students[name] for name in own):
        return {}
    if records.roster or reading.is_collecting:
        entries = remember_students(records, sheet)
        for student, entry in entries.items():
            student.aliases += (entry.id,)
    roster_ids = {student.id for student in records.roster}
    times = {}
    for name in submitters:
        students = matches.students[name]
        times[name] = time = sheet.read_time([sheet.students[student] for student in students])
        if time:
            submission = submissions.setdefault(name, Submission())
            record_placed_attempt(assignment, name, submission)
            _record_time(submission, time, sheet.lms, deadline, reading, name)
            if matches.own[name].is_group:
                keys = (key for student in students for key in student.aliases)
                submission.members = tuple(key for key in keys if key in roster_ids)
    for student in matches.without_work:
        time = sheet.read_time([sheet.students[student]])
        for key in roster_ids.intersection(student.aliases) - submitters.keys():
            if time and not time.is_reopened:
                submission = submissions.setdefault(key, Submission())
                if not _is_earlier(time, submission.sheet_time):
                    submission.sheet_time = time
    return times


def _record_time(
    submission: Submission,
    time: SheetTime,
    lms: str,
    deadline: datetime | None,
    reading: SheetReading,
    student: str,
) -> None:
    uploads = [a for a in submission.active_attempts if a.receipt.lms != EMAIL_SOURCE]
    attempt = max(reversed(uploads), key=lambda a: a.receipt.lms == lms, default=None)
    if time.is_reopened:  # Nothing was uploaded, and the row no longer shows the earlier time.
        if attempt and attempt.time_source is TimeSource.NONE:
            attempt.time_source = TimeSource.UNKNOWN
        return
    # A sheet that came with a new download is the latest, whatever the zone of an earlier one.
    is_old_sheet = _is_earlier(time, submission.sheet_time) and submission.receipt.lms == lms
    if is_old_sheet and student not in reading.downloaded_again:
        return
    submission.sheet_time = time
    if attempt is None:
        return
    known = attempt.sheet_time
    is_late = time.late or bool(
        deadline and time.time and time.time.replace(tzinfo=reading.zone or UTC) > deadline
    )
    changes_penalty = deadline and attempt is submission.current and (is_late or known)
    if changes_penalty and not reading.is_collecting:
        return
    if known and known.upload_id == time.upload_id:
        if attempt.time_source is TimeSource.SHEET:
            keeps_time = not reading.corrects_zone and known.has_extension == time.has_extension
            _set_time(attempt, time, reading.zone, keeps_time=keeps_time)
    elif not _may_describe(submission, attempt, time, reading.zone):
        return
    elif known is None:
        _set_time(attempt, time, reading.zone)
    elif student in reading.downloaded_again:  # The same files were uploaded again.
        submission.attempts.sort(key=lambda other: other is attempt)
        attempt.given_time = None
        _set_time(attempt, time, reading.zone)
        # A copy of the old download looks new too, so only a person may confirm a penalty.
        if is_late:
            attempt.time_source, attempt.timestamp = TimeSource.UNKNOWN, ""


def _is_earlier(time: SheetTime, other: SheetTime | None) -> bool:
    return bool(other and other.time and time.time and time.time < other.time)


def _may_describe(
    submission: Submission, attempt: Attempt, time: SheetTime, zone: tzinfo | None
) -> bool:
    """False if `time` is another attempt's, or later than the download that held `attempt`."""
    known_ids = {a.sheet_time.upload_id for a in submission.attempts if a.sheet_time}
    if time.upload_id in known_ids:
        return False
    if time.time is None or attempt.downloaded_at is None:
        return True
    # With no zone, this machine's is the likeliest. A time in the future is evidence of nothing.
    uploaded_at = time.time.replace(tzinfo=zone).astimezone(UTC)
    return not attempt.downloaded_at < uploaded_at <= datetime.now(UTC)


def _set_time(
    attempt: Attempt, time: SheetTime, zone: tzinfo | None, *, keeps_time: bool = False
) -> None:
    attempt.sheet_time, attempt.time_source = time, TimeSource.SHEET
    if not keeps_time:
        # After an extension in the LMS, only its own figure counts from the student's due date.
        attempt.timestamp = format_timestamp(None if time.has_extension else time.time, zone)
