"""Moodle's offline grading worksheet. Its headers are localised, so columns have fallbacks."""

import re
from collections import Counter
from collections.abc import Sequence
from copy import replace
from functools import cached_property
from typing import Self

from clusterlab.core.errors import UsageError
from clusterlab.core.table import Row, TableView, normalize_title, parse_number
from clusterlab.lms.grade_sheet import GradeSheet
from clusterlab.lms.local_times import parse_local_time
from clusterlab.lms.sheet_types import GradeColumn, NumberFormat, SheetUpload
from clusterlab.storage.records import LmsId, SheetTime, Student

PARTICIPANT_PATTERN = re.compile(r"(?P<word>\D+)(?P<id>\d+)")
YEAR_PATTERN = re.compile(r"(?<!\d)20\d\d(?!\d)")
DURATION_PATTERN = re.compile(r"(\d+)\s(year|day|hour|min|sec)")
UNIT_SECONDS = {"year": 365 * 86400, "day": 86400, "hour": 3600, "min": 60, "sec": 1}
NO_PATTERN = re.compile(r"no|nein|non|nee|nej|nei|ei|não|nie|ne|nem|nu|hayır|нет|ні|όχι|否|いいえ")
REOPENED_PATTERN = re.compile(r"reopened|erneut geöffnet|reaberta|возобновлено|重新開啟", re.I)
OVERWRITE_OPTION = (
    "Allow updating records that have been modified more recently in Moodle than in the spreadsheet"
)


class MoodleWorksheet(GradeSheet):
    is_id_internal = True
    no_match_advice = (
        "Moodle numbers participants anew in each assignment: use this one's worksheet."
    )

    def __init__(self, view: TableView, id_column: int) -> None:
        body = [row for row in view.body if PARTICIPANT_PATTERN.fullmatch(row[id_column])]
        super().__init__(replace(view, body=body), id_column)
        self.identifier_column, self.is_english = id_column, "identifier" in self.titles
        name_column = self.find_column("fullname")
        self.name_column = id_column + 1 if name_column is None else name_column
        self.name_columns = [] if self.titles[self.name_column] == "status" else [self.name_column]
        # The filled rows whose time of grading Moodle will not be able to read.
        self._undated_rows: list[Row] = []

    @classmethod
    def recognize(cls, view: TableView) -> Self | None:
        titles = [normalize_title(cell) for cell in view.header.cells]
        first_column = next((column for column, title in enumerate(titles) if title), 0)
        id_column = titles.index("identifier") if "identifier" in titles else first_column
        if not any(PARTICIPANT_PATTERN.fullmatch(row[id_column]) for row in view.body[:2]):
            return None
        sheet = cls(view, id_column)
        return sheet if sheet.is_english or sheet.list_default_columns() else None

    def list_default_columns(self) -> list[int]:
        """In any language the grade precedes a scale, or a maximum and a column of words."""
        return [
            column
            for column in range(len(self.titles) - 2)
            if self._is_scale(column + 1)
            or (
                self._get_constant(column + 1)
                and all(not r[column] or parse_number(r[column]) is not None for r in self.body)
                and all(r[column + 2] and parse_number(r[column + 2]) is None for r in self.body)
            )
        ]

    def _get_constant(self, column: int) -> float | None:
        numbers = {parse_number(cell) for cell in {row[column] for row in self.body}} - {None}
        return numbers.pop() if len(numbers) == 1 else None

    def _is_scale(self, column: int) -> bool:
        options = self.body[0][column]
        is_constant = bool(re.search(r"[\r\n]", options)) and all(
            r[column] == options for r in self.body
        )
        return self.titles[column] == "scale" if self.is_english else is_constant

    @cached_property
    def _grade_column(self) -> int:
        column = self.find_column("grade")
        return next(iter(self.list_default_columns()), 0) if column is None else column

    @cached_property
    def _detail_columns(self) -> range:
        """Identity fields, the status, any dates, the group and the markers."""
        return range(self.name_column + 1, self._grade_column)

    @cached_property
    def _time_column(self) -> int | None:
        if self.is_english:
            return self.find_column("lastmodifiedsubmission")
        return next(filter(self._has_times, range(self._grade_column + 2, len(self.titles))), None)

    @cached_property
    def _grade_time_column(self) -> int | None:
        if self.is_english:
            return self.find_column("lastmodifiedgrade")
        start = (self._time_column or len(self.titles)) + 1
        return next(filter(self._has_times, range(start, len(self.titles))), None)

    def _has_times(self, column: int) -> bool:
        return all(row[column] == "-" or YEAR_PATTERN.search(row[column]) for row in self.body)

    @cached_property
    def _group_columns(self) -> list[int]:
        """The columns that may hold the group."""
        if self.is_english:
            return [column for column, title in enumerate(self.titles) if title == "group"]
        return [column for column in self._detail_columns if column not in self.key_columns]

    def describe_student(self, row: Row) -> Student:
        groups = tuple(filter(None, (row[column] for column in self._group_columns)))
        return replace(super().describe_student(row), groups=groups)

    def describe_id(self, row: Row, name: str) -> LmsId:
        label = row[self.identifier_column]
        # Blind marking replaces the name with the identifier's word. Before Moodle 4.1, each member
        # of a group had a copy, under the group's name and their own.
        names = [name, label.rstrip("0123456789")]
        names += [f"{row[column]}-{name}" for column in self._group_columns if row[column]]
        return LmsId(self.lms, re.sub(r"\D", "", label), label, tuple(names), is_stable=False)

    def describe_column(self, index: int, title: str) -> GradeColumn:
        if any(self._is_scale(c) for c in range(index + 1, len(self.titles))[:1]):
            raise UsageError(
                "This Moodle assignment is graded on a scale, and its upload skips numbers. "
                "Set the grade type to Point and download the worksheet again."
            )
        maximum_column = self.find_column("maximumgrade")
        maximum = self._get_constant(index + 1 if maximum_column is None else maximum_column)
        return GradeColumn(index, self.header[index], title, maximum)

    def get_number_format(self, column: GradeColumn) -> NumberFormat:
        # In English the upload reads 87,5 as 87.
        return NumberFormat() if self.is_english else super().get_number_format(column)

    def find_refusal(self, row: Row, column: GradeColumn, value: float) -> str:
        lock_column = self.find_column("gradecanbechanged")
        if lock_column is None:
            lock_column = column.index + 2 if self._time_column is None else self._time_column - 1
        if NO_PATTERN.fullmatch(row[lock_column].casefold()):
            return "the grade is locked in Moodle"
        if column.maximum is not None and value > column.maximum:
            return "Moodle skips a grade above the maximum"
        return ""

    def find_warning(self, row: Row, column: GradeColumn, value: float) -> str:
        if self._is_reopened(row):
            return "the attempt was reopened, and this grade is for the one before"
        if "No submission" in self._list_status_parts(row) and value:
            return "the row shows no submission"
        is_draft = any(part.startswith("Draft") for part in self._list_status_parts(row))
        return "the work is a draft that was not submitted" if is_draft else ""

    def shows_submission(self, row: Row, column: GradeColumn) -> bool:
        parts = self._list_status_parts(row)
        is_submitted = any(part.startswith(("Submitted", "Draft")) for part in parts)
        return is_submitted or self._has_extension(row) or bool(self._get_modified(row))

    def prepare_row(self, row: Row) -> None:
        """Moodle skips a grade that it changed after the row's time of grading.

        It reads that time in English only. A feedback upload dates an empty grade at the time of
        submission. Writing either time in ISO form still protects each grade that was given later.
        """
        if (column := self._grade_time_column) is None:
            return
        text = row[column].strip("-")
        if time := parse_local_time(text or self._get_modified(row)):
            if not (text and self.is_english):
                self.table.set_cell(row, column, f"{time:%Y-%m-%d %H:%M}")
        elif text or self._get_modified(row):
            self._undated_rows.append(row)

    def list_upload_steps(self, upload: SheetUpload) -> list[str]:
        steps = []
        if upload.penalized:
            steps.append(
                "If the assignment's settings show 'Grade penalties', set it to No. Otherwise "
                f"Moodle deducts a second time from: {', '.join(upload.penalized)}."
            )
        steps.append(f"Choose 'Upload grading worksheet', and upload {upload.path}.")
        if self._undated_rows:
            rows = ", ".join(row[self.identifier_column] for row in self._undated_rows)
            steps.append(
                f"Moodle may skip these rows, whose dates cannot be read: {rows}. If it does, and "
                f"nobody has graded in Moodle since the download, tick '{OVERWRITE_OPTION}'."
            )
        if upload.zeros:
            steps.append(
                "Moodle 5.3.0 to 5.3.2 skip every grade of 0. Enter 0 with quick grading for any "
                f"of these that is still empty: {', '.join(upload.zeros)}."
            )
        return steps

    def _is_reopened(self, row: Row) -> bool:
        return any(REOPENED_PATTERN.search(row[column]) for column in self._status_columns)

    @cached_property
    def _status_columns(self) -> Sequence[int]:
        column = self.find_column("status")
        return self._detail_columns if column is None else [column]

    def _list_status_parts(self, row: Row) -> list[str]:
        if (status_column := self.find_column("status")) is not None:
            return row[status_column].split(" - ")
        cells = (row[column] for column in self._detail_columns)
        return next((cell.split(" - ") for cell in cells if " - " in cell), [])

    def _get_modified(self, row: Row) -> str:
        return "" if self._time_column is None else row[self._time_column].strip("-")

    @cached_property
    def _usual_due_date(self) -> str:
        column = self.find_column("duedate")
        return "" if column is None else Counter(r[column] for r in self.body).most_common(1)[0][0]

    def _has_extension(self, row: Row) -> bool:
        column = self.find_column("duedate")
        has_override = column is not None and row[column] != self._usual_due_date
        return has_override or any(map(YEAR_PATTERN.search, self._list_status_parts(row)))

    def read_time(self, rows: Sequence[Row]) -> SheetTime | None:
        times = filter(None, map(self._read_row_time, rows))
        return max(times, key=lambda time: (time.late, time.seconds_late or 0), default=None)

    def _read_row_time(self, row: Row) -> SheetTime | None:
        parts = self._list_status_parts(row)
        if self.is_english:
            late_parts = [part for part in parts if re.search(r"\blate\b", part, re.IGNORECASE)]
        else:  # Of the parts of a status, only a duration has digits and no year.
            late_parts = [
                p for p in parts[1:] if re.search(r"\d", p) and not YEAR_PATTERN.search(p)
            ]
        modified, lateness = self._get_modified(row), " ".join(late_parts)
        # In another language, "overdue by 6 days" looks like lateness.
        if not modified and not (lateness and self.is_english):
            return None
        seconds_late = _parse_duration(lateness) if self.is_english else None
        has_extension = self._has_extension(row)
        return SheetTime(
            modified,
            parse_local_time(modified),
            bool(lateness),
            0 if has_extension and not lateness else seconds_late,
            has_extension,
            self._is_reopened(row),
        )


def _parse_duration(text: str) -> float | None:
    terms = [
        int(count) * UNIT_SECONDS[unit] for count, unit in DURATION_PATTERN.findall(text.lower())
    ]
    if not terms:
        return None
    # Moodle prints two units and drops the rest, so "1 day" is up to an hour into the second day.
    is_truncated = len(terms) == 1 and terms[0] >= UNIT_SECONDS["hour"]
    return sum(terms) + is_truncated
