"""Whether a stored result still describes the submission and the course."""

from functools import cached_property

from clusterlab.core.course import Assignment
from clusterlab.core.grading_inputs import compute_course_inputs
from clusterlab.storage.gradebook import SubmissionRecord
from clusterlab.storage.results import GradingInputs, GradingResult
from clusterlab.storage.submissions import compute_stat_signature, compute_submission_digest

MAX_NAMED_CHANGES = 4


class FreshnessChecker:
    def __init__(self, assignment: Assignment) -> None:
        self.assignment, self.limits = assignment, assignment.course.grading

    @cached_property
    def course_inputs(self) -> dict[str, str]:
        return compute_course_inputs(self.assignment)

    def compute_inputs(self, student: str) -> GradingInputs:
        """Call it before grading, so that a file that changes meanwhile is graded again."""
        directory = self.assignment.get_directory("submitted", student)
        signature = compute_stat_signature(directory, self.limits)
        digest = compute_submission_digest(directory, self.limits)
        return GradingInputs(digest, signature, self.course_inputs)

    def find_change(
        self, student: str, result: GradingResult | None, record: SubmissionRecord | None
    ) -> str:
        """Why `student` must be graded, or an empty string if `result` is current."""
        if result is None:
            return "result.json is missing or corrupt" if record else "the submission is new"
        if result.inputs is None:
            return "the submission or the course changed after grading"
        if record is None or not record.matches(result):
            return "the gradebook and result.json describe different work"
        changes = sorted(
            {name for name, _ in result.inputs.course.items() ^ self.course_inputs.items()}
        )
        if self._has_submission_changed(student, result.inputs):
            changes.insert(0, "the submission")
        if len(changes) > MAX_NAMED_CHANGES:
            changes[MAX_NAMED_CHANGES:] = [f"{len(changes) - MAX_NAMED_CHANGES} more"]
        return f"changed since grading: {', '.join(changes)}" if changes else ""

    def _has_submission_changed(self, student: str, inputs: GradingInputs) -> bool:
        directory = self.assignment.get_directory("submitted", student)
        signature = compute_stat_signature(directory, self.limits)
        if signature and signature == inputs.stat_signature:
            return False
        return compute_submission_digest(directory, self.limits) != inputs.submission
