"""Manual scores and comments in nbgrader's tables, each with its work and its rubric selection."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from clusterlab.core.course import Assignment
from clusterlab.core.errors import StorageError
from clusterlab.core.grading_inputs import compute_digest
from clusterlab.storage import marked_work, rubrics
from clusterlab.storage.database import open_transaction
from clusterlab.storage.gradebook import CELLS_QUERY, get_query_parameters
from clusterlab.storage.marked_work import ArchivedMark
from clusterlab.storage.rubrics import Selection

MARKS_QUERY = """
    SELECT g.notebook_id, w.cell, w.work_digest, w.submission_digest, g.auto_score, g.manual_score,
        coalesce(g.extra_credit, 0), g.needs_manual_grade, coalesce(c.manual_comment, ''),
        w.version, s.selection
    FROM grade AS g
    JOIN clusterlab_work AS w ON w.notebook_id = g.notebook_id AND w.cell = :cell
    LEFT JOIN comment AS c ON c.notebook_id = g.notebook_id AND c.cell_id = :comment_cell
    LEFT JOIN clusterlab_selection AS s
        ON s.notebook_id = g.notebook_id AND s.cell = :cell AND s.work_digest = w.work_digest
    WHERE g.cell_id = :grade_cell
"""


@dataclass(frozen=True, slots=True)
class StoredMark:
    """One graded cell of one submitted notebook."""

    notebook_id: str
    cell_id: str
    work_digest: str
    submission_digest: str
    auto_score: float | None
    manual_score: float | None
    extra_credit: float
    needs_marking: bool
    comment: str
    version: str
    selection: Selection

    @property
    def work_version(self) -> str:
        """Changes with what a marker judges: the work, or its automatic score."""
        return f"{self.version}/{self.auto_score}"

    @property
    def mark_version(self) -> str:
        """Changes when any program changes the mark."""
        fields = (self.manual_score, self.is_accepted, self.comment, self.selection.revision)
        return compute_digest(repr(fields))[:12]

    @property
    def is_accepted(self) -> bool:
        """Whether the automatic score is the final one."""
        return self.manual_score is None and self.auto_score is not None and not self.needs_marking

    @property
    def matches_selection(self) -> bool:
        """False once another program, such as Formgrader, has changed the score or the comment."""
        return (self.selection.score, self.selection.comment) == (self.manual_score, self.comment)

    @property
    def is_selection_overwritten(self) -> bool:
        """Whether that program replaced a score or a comment, and did not just add one."""
        score, comment = self.selection.score, self.selection.comment
        return score not in (None, self.manual_score) or comment not in self.comment


class MarkStore:
    """The marks of one assignment, inside one transaction."""

    def __init__(self, db: sqlite3.Connection, assignment: Assignment) -> None:
        self.db, self.assignment, master = db, assignment, assignment.master
        cells = db.execute(CELLS_QUERY, get_query_parameters(assignment)).fetchall()
        if not cells:
            raise StorageError(
                f"The gradebook has no {assignment.name}. Run 'clusterlab grade {assignment.name}'."
            )
        # nbgrader's random id, which tells this course's assignment from another's.
        self.assignment_id: str = cells[0]["assignment"]
        self._grade_cells = {c["name"]: c["id"] for c in cells if c["type"] != "SolutionCell"}
        self._comment_cells = {c["name"]: c["id"] for c in cells if c["type"] != "GradeCell"}
        # nbgrader has no comment on a test cell, so that of the function's answer cell serves.
        for cell, function in master.tests.items():
            if function:
                self._comment_cells[cell.id] = self._comment_cells.get(
                    master.functions[function].id
                )

    def has_comment_field(self, cell_id: str) -> bool:
        return self._comment_cells.get(cell_id) is not None

    def read_marks(self, cell_id: str, notebook_id: str | None = None) -> list[StoredMark]:
        query = MARKS_QUERY if notebook_id is None else f"{MARKS_QUERY} AND g.notebook_id = :id"
        return [
            StoredMark(*row[:-1], rubrics.decode_selection(row[-1]))  # type: ignore[call-arg]
            for row in self.db.execute(query, self._get_keys(cell_id, notebook_id))
        ]

    def read_mark(self, cell_id: str, notebook_id: str) -> StoredMark | None:
        return next(iter(self.read_marks(cell_id, notebook_id)), None)

    def read_archived_mark(self, mark: StoredMark) -> ArchivedMark | None:
        """The latest mark that was given to other work in the same cell."""
        row = self.db.execute(
            """SELECT manual_score, extra_credit, comment FROM clusterlab_archived_mark
            WHERE notebook_id = ? AND cell = ? ORDER BY rowid DESC""",
            [mark.notebook_id, mark.cell_id],
        ).fetchone()
        return ArchivedMark(*row) if row else None

    def write_mark(self, mark: StoredMark, selection: Selection, is_accepted: bool) -> None:
        """Replace the score and the comment. Extra credit is Formgrader's, and stays."""
        keys = self._get_keys(mark.cell_id, mark.notebook_id)
        is_settled = selection.score is not None or (is_accepted and mark.auto_score is not None)
        self.db.execute(
            """UPDATE grade SET manual_score = :score, needs_manual_grade = :needs_marking
            WHERE notebook_id = :id AND cell_id = :grade_cell""",
            keys | {"score": selection.score, "needs_marking": not is_settled},
        )
        self.db.execute(
            """UPDATE comment SET manual_comment = :comment
            WHERE notebook_id = :id AND cell_id = :comment_cell""",
            keys | {"comment": selection.comment or None},
        )
        rubrics.write_selection(
            self.db, mark.notebook_id, mark.cell_id, mark.work_digest, selection
        )

    def _get_keys(self, cell_id: str, notebook_id: str | None) -> dict[str, str | None]:
        return {
            "id": notebook_id,
            "cell": cell_id,
            "grade_cell": self._grade_cells.get(cell_id),
            "comment_cell": self._comment_cells.get(cell_id),
        }


def create_marking_tables(assignment: Assignment) -> None:
    with open_transaction(assignment.course, write=True) as db:
        marked_work.create_tables(db)
        rubrics.create_tables(db)


@contextmanager
def open_mark_store(assignment: Assignment, *, write: bool = False) -> Iterator[MarkStore]:
    with open_transaction(assignment.course, write=write) as db:
        yield MarkStore(db, assignment)
