"""`clusterlab remove`: setting a student's current attempt aside, and bringing it back."""

from collections.abc import Sequence

from clusterlab.core.course import Assignment
from clusterlab.core.errors import UsageError
from clusterlab.records.attempts import describe_directory, edit_attempts
from clusterlab.records.class_list import ClassList
from clusterlab.storage import gradebook
from clusterlab.storage.records import Attempt, Submission


def remove_attempts(assignment: Assignment, names: Sequence[str]) -> dict[str, Submission]:
    """Returns each student's submission. An earlier attempt, if any, becomes current."""
    with assignment.course.lock(), edit_attempts(assignment) as edit:
        class_list = ClassList(assignment, edit.records)
        graded = gradebook.load_submission_records(assignment)
        edit.students = {n if n in graded else class_list.resolve_submitter(n) for n in names}
        for student in edit.students:
            submission = edit.submissions.setdefault(student, Submission())
            if assignment.get_directory("submitted", student).is_dir():
                stored = describe_directory(assignment, student)
                if all(attempt.id != stored.id for attempt in submission.attempts):
                    submission.attempts.append(stored)
            elif not submission.attempts:  # It was graded, and then deleted by hand.
                submission.attempts.append(Attempt("deleted"))
            if (current := submission.current) is None:
                raise UsageError(f"{student} has no submission.")
            current.removal_number = 1 + max(a.removal_number for a in submission.attempts)
    return {student: edit.submissions[student] for student in sorted(edit.students)}


def restore_attempts(assignment: Assignment, names: Sequence[str]) -> dict[str, Submission]:
    """Undo each student's last removal."""
    with assignment.course.lock(), edit_attempts(assignment) as edit:
        removals = {}
        for student, submission in edit.submissions.items():
            attempt = max(submission.attempts, key=lambda a: a.removal_number, default=None)
            if attempt and attempt.removal_number:
                removals[student] = attempt, attempt.removal_number
                attempt.removal_number = 0
        # Names are resolved in the class as it would be with everybody's removal undone.
        edit.students = set(map(ClassList(assignment, edit.records).resolve, names))
        if others := sorted(edit.students - removals.keys()):
            raise UsageError(f"No attempt of {others[0]} was removed.")
        for student in removals.keys() - edit.students:
            attempt, number = removals[student]
            attempt.removal_number = number
    return {student: edit.submissions[student] for student in sorted(edit.students)}
