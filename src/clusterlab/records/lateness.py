"""Lateness and late penalties, from c.LatePolicy or from an nbgrader plugin."""

import sys
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from traitlets import TraitError
lazy from nbgrader.preprocessors import AssignLatePenalties

from clusterlab.core.course import Assignment, Course
from clusterlab.core.errors import ConfigError
from clusterlab.core.late_policy import load_late_policy
from clusterlab.core.times import EXAMPLE, parse_time, to_naive_utc
from clusterlab.records.student_grade import StudentGrade
from clusterlab.storage import gradebook
from clusterlab.storage.records import Attempt, TimeSource
from clusterlab.storage.submissions import TIMESTAMP_FILE


class UnknownTimeError(Exception):
    """The penalty depends on a time of submission that is not known."""


def load_deadline(assignment: Assignment) -> datetime | None:
    """The due date, if a late policy or a plugin gives lateness a penalty."""
    policy = load_late_policy(assignment)
    has_penalty = policy.is_active or _has_plugin(assignment.course)
    return load_due_date(assignment) if has_penalty else None


def load_due_date(assignment: Assignment) -> datetime | None:
    policy = load_late_policy(assignment)
    if policy.due is None and (stored_due := gradebook.load_due_date(assignment)):
        return stored_due.replace(tzinfo=UTC).astimezone(policy.zone or UTC)
    return policy.due


def _has_plugin(course: Course) -> bool:
    return bool(course.config.LateSubmissionPlugin or course.config.AssignLatePenalties)


class LateRules:
    def __init__(self, assignment: Assignment) -> None:
        self.assignment, self.policy = assignment, load_late_policy(assignment)
        self.due = load_due_date(assignment)
        if self.policy.is_active and self.due is None:
            raise ConfigError(
                f"c.LatePolicy.percent_per_day is set, but {assignment.name} has no due date. Add "
                f"'{assignment.name}': '{EXAMPLE}' to c.LatePolicy.due, or None to exempt it."
            )
        if self.policy.is_active and _has_plugin(assignment.course):
            raise ConfigError(
                "Both c.LatePolicy.percent_per_day and a late penalty plugin are set. Remove one."
            )
        self._has_penalty = self.policy.is_active or _has_plugin(assignment.course)

    def set_penalty(self, grade: StudentGrade, attempt: Attempt, allowance: timedelta) -> None:
        """`allowance` is an extension in nbgrader's gradebook. Raises UnknownTimeError."""
        grade.submitted_at = self._parse_submission_time(attempt)
        due = self.due and to_naive_utc(self.due)
        if self.due and due:
            # Adding days in the due date's zone keeps its time of day across a clock change.
            dates = [e.until or self.due + timedelta(e.days) for e in grade.extensions.values()]
            allowance = max([allowance, *(to_naive_utc(date) - due for date in dates)])
            if (delay := _measure_delay(attempt, grade.submitted_at, due)) is not None:
                grade.seconds_late = max(0.0, (delay - allowance).total_seconds())
        if grade.excused or 0 < (grade.seconds_late or 0) <= self.policy.grace_seconds:
            grade.seconds_late = 0.0
        if grade.seconds_late is None:
            grade.late = attempt.is_flagged_late
            if due and self._has_penalty:
                self._require_no_time(attempt, due + allowance)
            return
        grade.late, penalty = grade.seconds_late > 0, 0.0
        if grade.late and self.policy.is_active:
            penalty = self.policy.compute_penalty(grade.seconds_late, self.assignment.master.points)
        elif grade.late and self._plugin:
            arguments = (grade.student, grade.raw_points, grade.seconds_late)
            penalty = self._plugin.late_submission_penalty(*arguments) or 0.0
        grade.penalty = max(0.0, min(penalty, grade.raw_points))

    def _require_no_time(self, attempt: Attempt, due: datetime) -> None:
        """A plugin takes nothing off for a download's late flag alone."""
        is_from_sheet = attempt.time_source is TimeSource.SHEET
        if attempt.is_flagged_late and (self.policy.is_active or is_from_sheet):
            raise UnknownTimeError("the LMS says that this is late, but not how late")
        is_early = attempt.downloaded_at and to_naive_utc(attempt.downloaded_at) <= due
        if attempt.time_source is TimeSource.UNKNOWN and not is_early:
            raise UnknownTimeError("the time of this upload is not known, and it may be late")

    def _parse_submission_time(self, attempt: Attempt) -> datetime | None:
        # nbgrader's plugins take a time with no zone as UTC.
        zone = self.policy.zone or (None if self.policy.is_active else UTC)
        try:
            time = attempt.given_time or (attempt.timestamp and parse_time(attempt.timestamp, zone))
            return to_naive_utc(time) if time else None
        except (ValueError, OverflowError) as error:
            raise UnknownTimeError(f"{TIMESTAMP_FILE} cannot be used ({error})") from None

    @cached_property
    def _plugin(self) -> Any:
        course = self.assignment.course
        if not _has_plugin(course):
            return None
        # nbgrader imports a plugin from the course directory.
        sys.path.append(str(course.root))
        try:
            preprocessor = AssignLatePenalties(config=course.config)
            preprocessor.init_plugin()
        except TraitError as error:
            raise ConfigError(f"The late penalty plugin is invalid: {error}") from error
        finally:
            sys.path.pop()
        return preprocessor.plugin_inst


def _measure_delay(attempt: Attempt, time: datetime | None, due: datetime) -> timedelta | None:
    # The LMS's own figure includes any extension that was granted there.
    is_from_sheet = attempt.time_source is TimeSource.SHEET and not attempt.given_time
    if is_from_sheet and attempt.sheet_time and attempt.sheet_time.seconds_late is not None:
        return timedelta(seconds=attempt.sheet_time.seconds_late)
    return time - due if time else None
