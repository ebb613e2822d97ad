"""Rubric selections, and item points changed on the marking page, in tables of the gradebook.

A selection is keyed by the digest of the work, so it follows its mark into the archive and back.
"""

import sqlite3

import msgspec
from msgspec import Struct

from clusterlab.core.course import Assignment
from clusterlab.core.master import CellKind
from clusterlab.core.rubric import (
    AppliedRubric,
    Rubric,
    RubricItem,
    list_texts,
    match_texts,
    parse_rubric,
)
from clusterlab.storage.database import has_table, open_transaction
from clusterlab.storage.gradebook import CELLS_QUERY, SUBMISSIONS_QUERY, get_query_parameters

SCHEMA = (
    """CREATE TABLE IF NOT EXISTS clusterlab_selection (
        notebook_id TEXT, cell TEXT, work_digest TEXT, selection TEXT,
        PRIMARY KEY (notebook_id, cell, work_digest))""",
    """CREATE TABLE IF NOT EXISTS clusterlab_item_points (
        assignment TEXT, cell TEXT, item_points TEXT, PRIMARY KEY (assignment, cell))""",
)


class Selection(Struct, frozen=True):
    """What the marking page or an import last saved for one piece of work."""

    rubric: AppliedRubric | None = None
    comment: str = ""
    revision: int = 0
    # The page or browser that gave the mark, and when by its clock (Unix milliseconds).
    writer_id: str = ""
    marked_at: float = 0.0
    # The name on the share, if the mark was imported.
    marker: str = ""

    @property
    def score(self) -> float | None:
        return self.rubric.score if self.rubric else None


class ItemPoints(Struct, frozen=True):
    """The points that the page gave to each item, and the master's items at that time."""

    master_items: tuple[RubricItem, ...]
    points: tuple[float, ...]


def create_tables(db: sqlite3.Connection) -> None:
    for statement in SCHEMA:
        db.execute(statement)


def load_applied_rubrics(
    assignment: Assignment, student: str | None = None
) -> dict[str, dict[str, AppliedRubric]]:
    """By student and cell id, the selections that still explain the gradebook's score."""
    query = f"""
        SELECT n.student_id, c.name, s.selection, g.manual_score
        FROM ({SUBMISSIONS_QUERY}) AS n CROSS JOIN ({CELLS_QUERY}) AS c
        JOIN grade AS g ON g.notebook_id = n.id AND g.cell_id = c.id
        JOIN clusterlab_work AS w ON w.notebook_id = n.id AND w.cell = c.name
        JOIN clusterlab_selection AS s
            ON s.notebook_id = n.id AND s.cell = c.name AND s.work_digest = w.work_digest
    """
    applied: dict[str, dict[str, AppliedRubric]] = {}
    if not assignment.course.gradebook_path.exists():
        return applied
    with open_transaction(assignment.course) as db:
        if has_table(db, "clusterlab_selection"):
            rows = db.execute(query, get_query_parameters(assignment, student))
            for student_id, cell_id, stored, manual_score in rows:
                rubric = decode_selection(stored).rubric
                if rubric and rubric.score == manual_score:
                    applied.setdefault(student_id, {})[cell_id] = rubric
    return applied


def load_rubrics(assignment: Assignment) -> dict[str, Rubric]:
    """Each graded cell's scheme by id, with the item points that were set on the marking page."""
    if not assignment.course.gradebook_path.exists():
        return _parse_rubrics(assignment)
    with open_transaction(assignment.course) as db:
        return read_rubrics(db, assignment)


def read_rubrics(db: sqlite3.Connection, assignment: Assignment) -> dict[str, Rubric]:
    rubrics = _parse_rubrics(assignment)
    if has_table(db, "clusterlab_item_points"):
        query = "SELECT cell, item_points FROM clusterlab_item_points WHERE assignment = ?"
        for cell_id, stored in db.execute(query, [assignment.name]):
            if cell_id in rubrics:
                item_points = msgspec.json.decode(stored, type=ItemPoints)
                rubrics[cell_id] = _apply_item_points(rubrics[cell_id], item_points)
    return rubrics


def write_item_points(
    db: sqlite3.Connection, assignment: Assignment, cell_id: str, points: tuple[float, ...]
) -> None:
    item_points = ItemPoints(_parse_rubrics(assignment)[cell_id].items, points)
    db.execute(
        "INSERT OR REPLACE INTO clusterlab_item_points VALUES (?, ?, ?)",
        [assignment.name, cell_id, msgspec.json.encode(item_points).decode()],
    )


def decode_selection(stored: str | None) -> Selection:
    return msgspec.json.decode(stored, type=Selection) if stored else Selection()


def write_selection(
    db: sqlite3.Connection, notebook_id: str, cell_id: str, work_digest: str, selection: Selection
) -> None:
    db.execute(
        "INSERT OR REPLACE INTO clusterlab_selection VALUES (?, ?, ?, ?)",
        [notebook_id, cell_id, work_digest, msgspec.json.encode(selection).decode()],
    )


def read_selections(db: sqlite3.Connection, notebook_id: str, cell_id: str) -> list[Selection]:
    """The selections for every version of a cell's work, latest first."""
    query = """SELECT selection FROM clusterlab_selection WHERE notebook_id = ? AND cell = ?
        ORDER BY rowid DESC"""
    return [decode_selection(stored) for (stored,) in db.execute(query, [notebook_id, cell_id])]


def _parse_rubrics(assignment: Assignment) -> dict[str, Rubric]:
    return {
        cell.id: parse_rubric(cell.source if cell.kind is CellKind.QUESTION else "", cell.points)
        for cell in assignment.master.graded_cells
    }


def _apply_item_points(rubric: Rubric, item_points: ItemPoints) -> Rubric:
    """A later edit of an item's points in the master takes precedence over the page's."""
    old_items = item_points.master_items
    matches = match_texts(list_texts(old_items), list_texts(rubric.items))
    items = tuple(
        RubricItem(item.text, item_points.points[old])
        if old is not None and old_items[old].points == item.points
        else item
        for item, old in zip(rubric.items, matches, strict=True)
    )
    return msgspec.structs.replace(rubric, items=items)
