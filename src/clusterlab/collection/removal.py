"""`clusterlab remove`: setting a student's current attempt aside, and bringing it back."""

from collections.abc import Sequence
from copy import deepcopy
from enum import Enum, auto

from clusterlab.core.course import Assignment
from clusterlab.core.errors import UsageError
from clusterlab.records.attempts import describe_directory, edit_attempts, find_files
from clusterlab.records.class_list import ClassList
from clusterlab.storage import gradebook
from clusterlab.storage.records import Attempt, Submission
from clusterlab.storage.submissions import PLACED_PREFIX


class RemovedUpload(Enum):
    """Which of a student's uploads was set aside."""

    ONLY = auto()
    LATEST = auto()
    UNCOLLECTED = auto()


def remove_attempts(assignment: Assignment, names: Sequence[str]) -> dict[str, RemovedUpload]:
    """Set each student's latest upload aside, even one that only a sheet has shown."""
    removals = {}
    with assignment.course.lock(), edit_attempts(assignment) as edit:
        class_list = ClassList(assignment, edit.records)
        graded = gradebook.load_submission_records(assignment)
        for student in sorted({n if n in graded else class_list.resolve(n) for n in names}):
            submission = class_list.get_submission(student)
            if _has_unknown_upload(submission):
                submission.dismissed_time = submission.sheet_time
                removals[student] = RemovedUpload.UNCOLLECTED
                continue
            submission = edit.submissions.setdefault(student, Submission())
            _remove_current_attempt(assignment, student, submission, student in graded)
            removals[student] = RemovedUpload.LATEST if submission.current else RemovedUpload.ONLY
            edit.students.add(student)
    return removals


def restore_attempts(assignment: Assignment, names: Sequence[str]) -> list[str]:
    """Undo each student's last removal. Returns the students."""
    with assignment.course.lock(), edit_attempts(assignment) as edit:
        # Names are resolved in the class as it would be if nothing had been removed.
        records = deepcopy(edit.records)
        for submission in records.get_assignment(assignment.name).submissions.values():
            for attempt in submission.attempts:
                attempt.removal_number = 0
        class_list = ClassList(assignment, records)
        students = sorted(set(map(class_list.resolve, names)))
        for student in students:
            keys = student, class_list.students[student].id
            submission = next(filter(None, map(edit.submissions.get, keys)), Submission())
            if removed := [attempt for attempt in submission.attempts if attempt.removal_number]:
                max(removed, key=lambda attempt: attempt.removal_number).removal_number = 0
                edit.students.add(student)
            elif submission.dismissed_time:
                submission.dismissed_time = None
            else:
                raise UsageError(f"No attempt of {student} was removed.")
    return students


def _remove_current_attempt(
    assignment: Assignment, student: str, submission: Submission, is_graded: bool
) -> None:
    if student in assignment.list_students():
        stored = describe_directory(assignment, student)
        if all(attempt.id != stored.id for attempt in submission.attempts):
            submission.attempts.append(stored)
    elif is_graded and not submission.attempts:  # Its directory was deleted by hand.
        submission.attempts.append(Attempt("deleted"))
    if (current := submission.current) is None:
        raise UsageError(f"{student} has no submission.")
    current.removal_number = 1 + max(attempt.removal_number for attempt in submission.attempts)
    # nbgrader's exchange overwrites earlier work, which then cannot become current.
    for attempt in submission.active_attempts:
        if attempt.id.startswith(PLACED_PREFIX) and not find_files(assignment, student, attempt):
            submission.attempts.remove(attempt)


def _has_unknown_upload(submission: Submission) -> bool:
    """Whether the sheet's upload is certainly another than the current attempt."""
    current, shown = submission.current, submission.sheet_time
    if not (shown and submission.has_uncollected_upload):
        return False
    return current is None or bool(
        current.sheet_time and current.sheet_time.upload_id != shown.upload_id
    )
