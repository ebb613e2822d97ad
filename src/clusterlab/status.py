"""Where an assignment stands, and the command that comes next. Nothing here writes."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from clusterlab.building.handout_state import HandoutState, get_handout_state
from clusterlab.core.formatting import format_command, format_count, format_names
from clusterlab.lms.registry import get_adapter
from clusterlab.records.grades import ClassGrades
from clusterlab.records.student_grade import MARKING_CAUSES, Cause, Status, StudentGrade
from clusterlab.reporting.outdated import list_delivered_files
from clusterlab.reporting.paths import get_archive_path
from clusterlab.storage.manual_marks import open_mark_store
from clusterlab.storage.records import DeliveryKind

LABEL_WIDTH = 13
MAX_LISTED_BLOCKERS = 10


class DeliveryState(StrEnum):
    MISSING = "not written"
    PARTIAL = "incomplete"
    OUTDATED = "outdated"
    CURRENT = "current"


@dataclass(frozen=True)
class ShareState:
    marker: str
    answer_count: int
    # The student and the cell of each answer that still waits for this marker.
    waiting: set[tuple[str, str]]
    # The answers that have changed since, so that this marker's marks for them will be refused.
    changed_count: int


class AssignmentStatus:
    def __init__(self, grades: ClassGrades) -> None:
        """`grades` must cover the class."""
        self.assignment, self.grades = grades.assignment, grades
        self.submitted = [grade for grade in grades.grades if grade.status is not Status.MISSING]
        self.handout = get_handout_state(self.assignment)
        self.shares = self._load_shares()
        files = list_delivered_files(grades)
        self.outdated_files = [file for file in files if not file.is_current]
        self.exports = [f.path for f in files if f.kind is DeliveryKind.EXPORT and f.is_current]
        self.export = DeliveryState.CURRENT if self.exports else DeliveryState.MISSING
        if not self.exports and any(f.kind is DeliveryKind.EXPORT for f in self.outdated_files):
            self.export = DeliveryState.OUTDATED
        self.feedback = self._get_feedback_state({f.student for f in files if f.student})

    def format_next_step(self) -> str:
        return f"Next: {self._find_next_step()}"

    def _find_next_step(self) -> str:
        name = self.assignment.name
        if not self.submitted:
            if self.handout is HandoutState.CURRENT:
                return f"when the work is in, {format_command('collect', name, 'DOWNLOAD')}"
            return format_command("build", name)
        if blockers := [grade.blocker for grade in self.submitted if grade.blocker]:
            blocker = min(blockers, key=lambda blocker: blocker.cause.value)
            pending = {(grade.student, cell) for grade in self.submitted for cell in grade.pending}
            is_shared = pending <= set().union(*(share.waiting for share in self.shares))
            if blocker.cause is Cause.UNMARKED and is_shared:
                return format_command("mark", name, "--import", "FILE")
            if blocker.cause is Cause.DUPLICATE or not blocker.command:  # The instructor chooses.
                grade = next(grade for grade in self.submitted if grade.blocker is blocker)
                return f"decide on {grade.student}, as {grade.reason}"
            return blocker.command
        if self.feedback is not DeliveryState.CURRENT:
            return format_command("feedback", name)
        if self.export is not DeliveryState.CURRENT:
            has_sheet = any(get_adapter(grade.receipt.lms).sheet_class for grade in self.submitted)
            return format_command("export", name, *(["--sheet", "FILE"] if has_sheet else []))
        return f"upload the grades and the feedback, if you have not. {name} needs nothing more."

    def format_lines(self) -> list[str]:
        counts = Counter(grade.status for grade in self.grades.grades)
        unknown = self.grades.class_list.list_unknown_submitters()
        fields: list[tuple[str, list[str]]] = [
            ("Handout", [self.handout]),
            ("Students", [f"{counts[s]} {s}" for s in Status if counts[s]] or ["none known yet"]),
            ("To resolve", self._format_blockers()),
            ("Markers", [_format_share(share) for share in self.shares]),
            (
                "Roster",
                [f"lacks {format_names(unknown)}. Give 'roster' this assignment's sheet"]
                if unknown
                else [],
            ),
            ("Extensions", [f"{key!r} matches no student" for key in self.grades.unmatched_keys]),
            ("Feedback", [self.feedback]),
            ("Export", [self.export]),
        ]
        students = sorted({file.student for file in self.outdated_files if file.student})
        outdated = [f"the feedback of {format_names(students)}"] if students else []
        outdated += [str(file.path) for file in self.outdated_files if not file.student]
        fields.append(("Do not send", outdated))
        return [
            self.assignment.name,
            *(
                f"  {'' if index else f'{label}:':{LABEL_WIDTH}}{value}"
                for label, values in fields
                for index, value in enumerate(values)
            ),
        ]

    def _get_feedback_state(self, students_with_page: set[str]) -> DeliveryState:
        if any(file.kind is not DeliveryKind.EXPORT for file in self.outdated_files):
            return DeliveryState.OUTDATED
        if not students_with_page:
            return DeliveryState.MISSING
        graded = [grade for grade in self.submitted if grade.result]
        needs_archive = any(
            get_adapter(grade.receipt.lms).feedback_upload and grade.receipt.is_complete
            for grade in graded
        )
        is_complete = students_with_page >= {grade.student for grade in graded} and (
            get_archive_path(self.assignment).exists() or not needs_archive
        )
        return DeliveryState.CURRENT if is_complete else DeliveryState.PARTIAL

    def _format_blockers(self) -> list[str]:
        """Those that neither `grade` nor `mark` settles."""
        lines = [
            f"{grade.student}: {grade.reason}"
            for grade in self.submitted
            if grade.blocker and grade.blocker.cause not in (Cause.UNGRADED, *MARKING_CAUSES)
        ]
        if (omitted_count := len(lines) - MAX_LISTED_BLOCKERS) > 0:
            lines[MAX_LISTED_BLOCKERS:] = [f"and {omitted_count} more, which 'export' lists"]
        return lines + list_late_flag_advice(self.assignment.name, self.submitted)

    def _load_shares(self) -> list[ShareState]:
        shares = self.grades.records.shares
        grades = {grade.record.notebook_id: grade for grade in self.submitted if grade.record}
        if not (shares and grades):
            return []
        with open_mark_store(self.assignment) as store:
            versions = {
                (mark.notebook_id, cell_id): mark.work_version
                for cell_id in {answer.cell_id for answers in shares.values() for answer in answers}
                for mark in store.read_marks(cell_id)
                if mark.notebook_id in grades
            }
        states = []
        for marker, answers in shares.items():
            same = [
                a for a in answers if versions.get((a.notebook_id, a.cell_id)) == a.work_version
            ]
            waiting = {
                (grades[answer.notebook_id].student, answer.cell_id)
                for answer in same
                if answer.cell_id in grades[answer.notebook_id].pending
            }
            states.append(ShareState(marker, len(answers), waiting, len(answers) - len(same)))
        return states


def list_late_flag_advice(assignment_name: str, grades: list[StudentGrade]) -> list[str]:
    """What each LMS offers in place of giving every late student's time."""
    advice = {
        get_adapter(grade.receipt.lms).late_flag_advice.replace("ASSIGNMENT", assignment_name)
        for grade in grades
        if grade.late and grade.blocker and grade.blocker.cause is Cause.UNKNOWN_TIME
    }
    return sorted(advice - {""})


def _format_share(share: ShareState) -> str:
    line = f"{share.marker} holds {format_count(share.answer_count, 'answer')}"
    line += f", {len(share.waiting)} still unmarked here"
    return f"{line}, {share.changed_count} changed since" if share.changed_count else line
