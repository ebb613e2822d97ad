"""Filling one column of a grade sheet."""

import hashlib
from dataclasses import dataclass

from clusterlab.core.course import Assignment
from clusterlab.core.errors import UsageError
from clusterlab.core.formatting import format_points
from clusterlab.core.table import Row, normalize_title, parse_number
from clusterlab.lms.grade_sheet import GradeSheet
from clusterlab.lms.groups import Notices
from clusterlab.lms.sheet_types import GradeColumn
from clusterlab.lms.student_index import normalize_key
from clusterlab.records.student_grade import StudentGrade
from clusterlab.storage.records import AssignmentRecords
lazy from clusterlab.reporting.feedback_text import format_feedback_summary

KEPT = "Kept what the sheet had; empty the cell to replace it"
KEPT_OURS = "Kept our earlier grade; add --replace to change it"
MAX_STORED_LENGTH = 20


@dataclass(frozen=True)
class ExportOptions:
    column: str | None = None
    rescale: bool = False
    zero_missing: bool = False
    replace: bool = False


class SheetFiller:
    def __init__(
        self,
        assignment: Assignment,
        records: AssignmentRecords,
        sheet: GradeSheet,
        options: ExportOptions,
        notices: Notices,
    ) -> None:
        """`records` gets the column, and each value that is written."""
        self.assignment, self.sheet = assignment, sheet
        self.options, self.notices = options, notices
        self.column = sheet.select_column(assignment.name, options.column, records.grade_column)
        if options.column:
            records.grade_column = self.column.title
        self._history = records.exported_cells
        self.filled_count = 0
        # The labels of the rows that were filled with 0.
        self.zeros: list[str] = []
        self._scale = _compute_scale(assignment, self.column, options.rescale)
        self._number_format = sheet.get_number_format(self.column)
        self._feedback_column = sheet.find_feedback_column(self.column)
        self._column_key = f"{type(sheet).__name__} {normalize_title(self.column.title)}"

    def fill_points(self, row: Row, points: float, label: str) -> bool:
        """Returns whether the cell ends with these points."""
        value = round(points * self._scale, 2)
        text = self._number_format.format_value(value)
        refusal = self.sheet.find_refusal(row, self.column, value)
        return self.fill_text(
            row, text, label, refusal, self.sheet.find_warning(row, self.column, value)
        )

    def fill_text(
        self, row: Row, text: str, label: str, refusal: str = "", warning: str = ""
    ) -> bool:
        cell, row_key = row[self.column.index], self._get_row_key(row)
        is_empty = self.sheet.is_ungraded(cell)
        if any(row.cells[len(self.sheet.titles) :]):
            refusal = "the row is longer than the header"
        elif _normalize_cell(cell) == _normalize_cell(text):
            self._add_value(self._column_key, row_key, text)
            return True
        if refusal:
            self.notices[f"Not filled, {refusal}"].append(f"{label} ({text})")
            return False
        if not is_empty:
            is_ours = self._has_value(self._column_key, row_key, cell)
            if not (is_ours and self.options.replace):
                heading = KEPT_OURS if is_ours else KEPT
                self.notices[heading].append(f"{label} has {cell}, here {text}")
                return False
            self.notices["Replaced our earlier grade"].append(f"{label} {cell} -> {text}")
        if warning:
            self.notices[f"Filled, but {warning}"].append(label)
        self.sheet.table.set_cell(row, self.column.index, text)
        self._add_value(self._column_key, row_key, text)
        self.sheet.prepare_row(row)
        self.filled_count += 1
        self.zeros += [label] if _normalize_cell(text) == "0" else []
        return True

    def fill_feedback(self, row: Row, grade: StudentGrade, label: str) -> None:
        if (column := self._feedback_column) is None:
            return
        column_key, row_key = f"{self._column_key} feedback", self._get_row_key(row)
        if row[column] and not self._has_value(column_key, row_key, row[column]):
            self.notices["Kept the feedback that the sheet had"].append(label)
            return
        self.sheet.set_feedback(row, column, format_feedback_summary(self.assignment, grade))
        self._add_value(column_key, row_key, row[column])

    def report_kept_cell(self, row: Row, grade: StudentGrade) -> None:
        """List a grade in the sheet for work that has no total here."""
        if not self.sheet.is_ungraded(cell := row[self.column.index]):
            self.notices[KEPT].append(f"{grade.student} has {cell}, here {grade.status}")

    def _get_row_key(self, row: Row) -> str:
        return normalize_key(self.sheet.get_row_key(row))

    def _has_value(self, column: str, row: str, cell: str) -> bool:
        """Whether an export wrote it, so that `--replace` changes only our own cells."""
        return _normalize_cell(cell) in self._history.get(column, {}).get(row, [])

    def _add_value(self, column: str, row: str, cell: str) -> None:
        if not self._has_value(column, row, cell):
            self._history.setdefault(column, {}).setdefault(row, []).append(_normalize_cell(cell))


def _normalize_cell(cell: str) -> str:
    """Equal for 17.5, 17,50 and 17.5%. Long text becomes a digest."""
    if (number := parse_number(cell.removesuffix("%").strip())) is not None:
        return format_points(number)
    if len(cell) <= MAX_STORED_LENGTH:
        return cell
    return hashlib.sha256(cell.encode()).hexdigest()[:MAX_STORED_LENGTH]


def describe_row(row: Row) -> str:
    return f"{' '.join(filter(None, row.cells[:3]))} (row {row.number})"


def _compute_scale(assignment: Assignment, column: GradeColumn, rescale: bool) -> float:
    max_points = assignment.master.points
    maximum = 100 if column.is_percentage else column.maximum
    if maximum is None and rescale:
        raise UsageError(
            f"--rescale needs the maximum of {column.header!r}, and the sheet has none."
        )
    if maximum is None or format_points(maximum) == format_points(max_points):
        return 1
    if (rescale or column.is_percentage) and maximum > 0 and max_points > 0:
        return maximum / max_points
    raise UsageError(
        f"{column.header!r} is out of {format_points(maximum)}, but {assignment.name} is out of "
        f"{format_points(max_points)}. {'Add --rescale, or set' if maximum > 0 else 'Set'} that "
        "maximum in the LMS and export the sheet again."
    )
