"""What a grade sheet's adapter reports about its rows and columns."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

from clusterlab.core.formatting import format_points
from clusterlab.storage.records import Student


class MatchProblem(StrEnum):
    NO_ROW = "Not in the sheet"
    SEVERAL_ROWS = "Not filled, more than one row fits"
    SAME_ROW = "Not filled, they fit the same row"
    OTHER_NAME = "Not filled, the row with that id has another name"
    UNREADABLE_ID = "Not filled, the id cannot be read from the file name"


@dataclass(frozen=True)
class StudentMatch:
    """The students who get one submission's grade."""

    students: list[Student] = field(default_factory=list)
    problem: MatchProblem | None = None
    # Those who may be the submitter, when `problem` is set.
    candidates: list[Student] = field(default_factory=list)
    # Whether a sheet was searched by an id that it lists for every student.
    is_id_exact: bool = False
    # Whether this is a group's work, and whether it may have further members.
    is_group: bool = False
    has_unknown_members: bool = False
    is_by_name: bool = False

    @classmethod
    def require_one(cls, students: list[Student], *, is_id_exact: bool = False) -> Self:
        if len(students) == 1:
            return cls(students, is_id_exact=is_id_exact)
        problem = MatchProblem.SEVERAL_ROWS if students else MatchProblem.NO_ROW
        return cls(problem=problem, candidates=students, is_id_exact=is_id_exact)

    @property
    def individual(self) -> Student | None:
        """The submitter, if the work is certainly one student's."""
        return self.students[0] if self.students and not self.is_group else None


@dataclass(frozen=True)
class GradeColumn:
    index: int
    header: str
    # The header without its maximum, which can change between exports.
    title: str
    maximum: float | None = None
    is_percentage: bool = False


@dataclass(frozen=True)
class SheetUpload:
    """A filled sheet, with the students whom the steps of its upload concern."""

    path: str
    zeros: list[str]
    penalized: list[str]


@dataclass(frozen=True)
class NumberFormat:
    decimal_mark: str = "."
    suffix: str = ""

    def format_value(self, value: float) -> str:
        return format_points(value).replace(".", self.decimal_mark) + self.suffix
