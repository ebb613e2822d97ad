"""A grade sheet: an instructor's own, and the base class of each system's."""

import csv
import io
import re
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Self

from clusterlab.core.errors import UsageError
from clusterlab.core.table import Row, TableView, normalize_title, parse_number
from clusterlab.lms.sheet_types import GradeColumn, NumberFormat, SheetUpload
from clusterlab.storage.records import LmsId, SheetTime, Student

KEY_TITLE_PATTERN = re.compile(
    r"(sis|student|user|sisuser|sislogin|login|integration|orgdefined)?id|identifier|idnumber"
    r"|sid|student(number)?|username|login|email(address)?"
)
# In order of preference. The first name and the last come in two columns.
NAME_TITLES: list[tuple[str, ...]] = [
    ("firstname", "lastname"),
    ("firstname", "surname"),
    ("givenname", "familyname"),
]
NAME_TITLES += [(title,) for title in ("fullname", "name", "studentname", "student", "lastname")]
EMAIL_PATTERN = re.compile(r"[^@\s]+@[^@\s]+")
PERCENT_PATTERN = re.compile(r"%|\b(percent|prozent|procent|pourcent|porcent)", re.IGNORECASE)
# A unit or a maximum after a title, as in "Lab 1 (20)" or "Lab 1 %".
TITLE_SUFFIX_PATTERN = re.compile(r"\s*(\((\d+|%|percent\w*)\)|%|percent\w*)$", re.IGNORECASE)


class GradeSheet:
    # The name of the adapter that recognised the sheet. Empty for an instructor's own.
    lms = ""
    excused_value: ClassVar[str] = ""
    # Set if the upload is always a .csv file, whatever the sheet was.
    output_suffix: ClassVar[str] = ""
    # Whether `id_column` holds numbers that mean nothing outside the LMS.
    is_id_internal: ClassVar[bool] = False
    no_match_advice: ClassVar[str] = (
        "Check the course, and that the ids are whole and as the LMS exported them."
    )

    def __init__(self, view: TableView, id_column: int | None = None) -> None:
        self.table, self.header, self.body = view.table, view.header, view.body
        self.titles = [normalize_title(cell) for cell in view.header.cells]
        self.id_column = id_column

    @classmethod
    def recognize(cls, view: TableView) -> Self | None:
        titles = map(normalize_title, view.header.cells)
        return cls(view) if any(map(KEY_TITLE_PATTERN.fullmatch, titles)) else None

    def find_column(self, *titles: str) -> int | None:
        return next((self.titles.index(title) for title in titles if title in self.titles), None)

    @cached_property
    def key_columns(self) -> list[int]:
        """The columns of ids and e-mail addresses."""

        def has_emails(column: int) -> bool:
            cells = (cell for row in self.body if (cell := row[column]))
            return "@" in next(cells, "") and all(map(EMAIL_PATTERN.fullmatch, cells))

        return [
            column
            for column, title in enumerate(self.titles)
            if KEY_TITLE_PATTERN.fullmatch(title) or column == self.id_column or has_emails(column)
        ]

    @cached_property
    def student_rows(self) -> list[Row]:
        """The rows with an id, less a repeated header and a row of totals."""
        return [
            row
            for row in self.body
            if (key := self.get_row_key(row)) and row.raw_cells != self.header.raw_cells
            if normalize_title(key) not in ("", "total", "average", "mean", "pointspossible")
        ]

    def get_row_key(self, row: Row) -> str:
        columns = (
            self.key_columns if self.id_column is None else [self.id_column, *self.key_columns]
        )
        return next(filter(None, (row[column] for column in columns)), "")

    @cached_property
    def students(self) -> dict[Student, Row]:
        return {self.describe_student(row): row for row in self.student_rows}

    @cached_property
    def name_columns(self) -> list[int]:
        choices = (titles for titles in NAME_TITLES if set(titles) <= set(self.titles))
        return [self.titles.index(title) for title in next(choices, ())]

    def describe_student(self, row: Row) -> Student:
        name = " ".join(filter(None, (row[column] for column in self.name_columns)))
        columns = [c for c in self.key_columns if c != self.id_column or not self.is_id_internal]
        aliases = tuple(dict.fromkeys(filter(None, (row[c].removeprefix("#") for c in columns))))
        has_id = self.id_column is not None and row[self.id_column]
        return Student("", name, aliases, (self.describe_id(row, name),) if has_id else ())

    def describe_id(self, row: Row, name: str) -> LmsId:
        """The id that this system's downloads have for the student."""
        return LmsId(self.lms, self.get_row_key(row), self.get_row_key(row))

    def get_title(self, column: int) -> str | None:
        """The assignment's title, if the header is in the system's form for a grade column."""
        return None

    def select_column(self, assignment: str, requested: str | None, last: str = "") -> GradeColumn:
        """`last` is the title that was requested before, which this sheet may lack."""
        headers = dict(enumerate(self.header.cells))
        graded = {c: title for c in headers if (title := self.get_title(c)) is not None}
        titles = {c: graded.get(c, TITLE_SUFFIX_PATTERN.sub("", headers[c])) for c in headers}
        expected = normalize_title(requested or assignment)
        named = [c for c in headers if expected in (normalize_title(titles[c]), self.titles[c])]
        if requested:
            choices = [[c for c in headers if headers[c] == requested.strip()], named]
        else:
            words = r"[\W_]*".join(re.findall(r"\d+|[^\W\d_]+", assignment))
            choices = [
                [c for c in headers if last and titles[c] == last],
                named,
                [c for c in graded if re.search(rf"\b{words}\b", graded[c], re.IGNORECASE)],
                [c for c in headers if normalize_title(titles[c]) in ("grade", "score")],
                self.list_default_columns(),
            ]
        columns = next(filter(None, choices), [])
        if len(columns) == 1:
            return self.describe_column(columns[0], titles[columns[0]])
        listed = ", ".join(repr(headers[c]) for c in columns or graded or headers if headers[c])
        raise UsageError(
            f"The sheet has {'more than one' if columns else 'no'} column that could be "
            f"{requested or assignment!r}. Choose with --column from: {listed}."
        )

    def list_default_columns(self) -> list[int]:
        return []

    def describe_column(self, index: int, title: str) -> GradeColumn:
        """Raises UsageError if the column does not take numbers."""
        header = self.header[index]
        if PERCENT_PATTERN.search(header.removeprefix(title)) or self.has_percent_signs(index):
            return GradeColumn(index, header, title, is_percentage=True)
        rows = (row for row in self.body if "pointspossible" in map(normalize_title, row.cells))
        return GradeColumn(index, header, title, parse_number(next((r[index] for r in rows), "")))

    def has_percent_signs(self, index: int) -> bool:
        return any(row[index].endswith("%") for row in self.student_rows)

    def get_number_format(self, column: GradeColumn) -> NumberFormat:
        """The decimal mark of the grade column, else of any other, else the delimiter's usual."""
        suffix = "%" * self.has_percent_signs(column.index)
        other_columns = set(range(len(self.titles))) - set(self.key_columns)
        for columns in ({column.index}, other_columns):
            cells = {row[c].removesuffix("%").strip() for row in self.body for c in columns}
            numbers = "".join(cell for cell in cells if parse_number(cell) is not None)
            if len(marks := set(numbers) & {".", ","}) == 1:
                return NumberFormat(marks.pop(), suffix)
        return NumberFormat("," if self.table.delimiter == ";" else ".", suffix)

    def is_ungraded(self, cell: str) -> bool:
        return cell in ("", "-")

    def shows_submission(self, row: Row, column: GradeColumn) -> bool:
        """Whether the row shows that the student handed in work or has more time."""
        return False

    def find_refusal(self, row: Row, column: GradeColumn, value: float) -> str:
        """Why the upload would skip `value` in this row, or an empty string."""
        return ""

    def find_warning(self, row: Row, column: GradeColumn, value: float) -> str:
        """What the instructor should know about writing `value` in this row."""
        return ""

    def read_time(self, rows: Sequence[Row]) -> SheetTime | None:
        """When the work of `rows`, which are one submission's, was handed in."""
        return None

    def prepare_row(self, row: Row) -> None:
        """Change whatever else would make the upload skip a row that was filled."""

    def list_upload_steps(self, upload: SheetUpload) -> list[str]:
        """What only the instructor can do, in order."""
        return []

    def find_feedback_column(self, column: GradeColumn) -> int | None:
        return None

    def set_feedback(self, row: Row, feedback_column: int, summary: str) -> None:
        raise NotImplementedError

    def encode(self, column: GradeColumn) -> bytes:
        """The file to upload."""
        return self.table.encode()

    def encode_columns(self, columns: Sequence[int], delimiter: str) -> bytes:
        """UTF-8 with only `columns`, and nothing above the header."""
        output = io.StringIO()
        line_ending = "\n" if self.header.line_ending == "\n" else "\r\n"
        writer = csv.writer(output, delimiter=delimiter, lineterminator=line_ending)
        rows = ([row[column] for column in columns] for row in [self.header, *self.body])
        writer.writerows(rows)
        return (self.table.byte_order_mark + output.getvalue()).encode()
