"""`clusterlab remove`: setting a student's current attempt aside, and bringing it back."""

from collections.abc import Sequence

from clusterlab.core.course import Assignment
from clusterlab.core.errors import UsageError
from clusterlab.records.attempts import edit_attempts
from clusterlab.records.class_list import ClassList
from clusterlab.storage import gradebook
from clusterlab.storage.records import Attempt, Submission, TimeSource
from clusterlab.storage.submissions import identify_attempt, read_timestamp


def remove_attempts(assignment: Assignment, names: Sequence[str]) -> dict[str, Submission]:
    """Returns each student's submission. An earlier attempt, if any, becomes current."""
    with assignment.course.lock(), edit_attempts(assignment) as edit:
        class_list, recorded = (
            ClassList(assignment, edit.records),
            gradebook.load_submission_records(assignment),
        )
        for student in dict.fromkeys(
            name if name in recorded else class_list.resolve_submitter(name) for name in names
        ):
            submission = edit.submissions.setdefault(student, Submission())
            directory = assignment.get_directory("submitted", student)
            if directory.is_dir():
                attempt_id = identify_attempt(directory, assignment.course.grading)
                if all(attempt.id != attempt_id for attempt in submission.attempts):
                    timestamp = read_timestamp(directory)
                    source = TimeSource.UPLOAD if timestamp else TimeSource.NONE
                    submission.attempts.append(
                        Attempt(attempt_id, timestamp=timestamp, time_source=source)
                    )
            elif not submission.attempts:  # It was graded, and then deleted by hand.
                submission.attempts.append(Attempt("deleted"))
            if (current := submission.current) is None:
                raise UsageError(f"{student} has no submission.")
            current.is_removed = True
            edit.students.add(student)
    return {student: edit.submissions[student] for student in sorted(edit.students)}


def restore_attempts(assignment: Assignment, names: Sequence[str]) -> dict[str, Submission]:
    """Undo each student's last removal."""
    with assignment.course.lock(), edit_attempts(assignment) as edit:
        removed = {
            student: attempt
            for student, submission in edit.submissions.items()
            if (attempt := _find_last_removal(submission))
        }
        for attempt in removed.values():
            attempt.is_removed = False
        # Names are resolved in the class as it would be with every removal undone.
        class_list = ClassList(assignment, edit.records)
        edit.students.update(map(class_list.resolve, names))
        for student, attempt in removed.items():
            attempt.is_removed = student not in edit.students
        if others := sorted(edit.students - removed.keys()):
            raise UsageError(
                f"{others[0]} has no removed attempt that is later than the current one."
            )
    return {student: edit.submissions[student] for student in sorted(edit.students)}


def _find_last_removal(submission: Submission) -> Attempt | None:
    current = submission.current
    start = submission.attempts.index(current) + 1 if current else 0
    return next(iter(submission.attempts[start:]), None)
