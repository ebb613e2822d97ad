"""Ties each manual mark to the work that it was given for.

The marks in nbgrader's tables always belong to the current work. When a cell's work changes, its
mark and comment move to an archive table. They move back if that same work returns.
"""

import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass

from clusterlab.core.grading_inputs import compute_digest
from clusterlab.core.master import Master
from clusterlab.storage.database import has_table
from clusterlab.storage.results import GradingResult

SCHEMA = (
    """CREATE TABLE IF NOT EXISTS clusterlab_work (
        notebook_id TEXT, cell TEXT, work_digest TEXT, submission_digest TEXT, version TEXT,
        PRIMARY KEY (notebook_id, cell))""",
    """CREATE TABLE IF NOT EXISTS clusterlab_archived_mark (
        notebook_id TEXT, cell TEXT, work_digest TEXT,
        manual_score REAL, extra_credit REAL, comment TEXT)""",
    "CREATE INDEX IF NOT EXISTS clusterlab_archive ON clusterlab_archived_mark (notebook_id, cell)",
)
UNKNOWN_WORK = "unknown"
VERSION_LENGTH = 16
# The cell's rows in nbgrader's tables. A name can have both a grade cell and a solution cell.
CELL_ROWS = "notebook_id = :notebook AND cell_id IN (SELECT id FROM base_cell WHERE name = :cell)"


@dataclass(frozen=True)
class ArchivedMark:
    """What a marker gave to an earlier version of a cell's work."""

    manual_score: float | None
    extra_credit: float | None
    comment: str | None


def compute_work_digests(master: Master, result: GradingResult) -> dict[str, str]:
    """By cell id, the digest of all the student's work that the marker is shown for that cell.

    A cell is left out if its marker must open the submission itself.
    """
    work, task_cells = {}, {cell.id for cell in master.graded_cells if cell.is_task}
    for cell_id, answer in result.answers.items():
        if answer:
            work[cell_id] = answer
        elif cell_id not in task_cells and not result.is_unreadable:
            work[cell_id] = repr(result.answers)
    for cell_id, task in result.tasks.items():
        if task.code:
            # The outcomes stand for the helpers, which are in other cells.
            outcomes = [outcome.passed for outcome in task.outcomes] or task.score
            work[cell_id] = f"{outcomes}{task.code}"
            if task.function in master.functions:
                work[master.functions[task.function].id] = task.code
    additions = compute_digest(repr(result.additions)) if result.additions else ""
    return {cell_id: compute_digest(text + additions) for cell_id, text in work.items()}


def create_tables(db: sqlite3.Connection) -> None:
    for statement in SCHEMA:
        db.execute(statement)


def bind_marks(
    db: sqlite3.Connection,
    notebook_id: str,
    cell_ids: set[str],
    work_digests: Mapping[str, str],
    submission_digest: str,
) -> None:
    """Record each cell's current work, and archive or restore its mark where that changed."""
    query = """SELECT cell, work_digest, submission_digest, version FROM clusterlab_work
        WHERE notebook_id = ?"""
    previous = {cell: fields for cell, *fields in db.execute(query, [notebook_id])}
    for cell in cell_ids:
        old_work, old_submission, version = previous.get(cell, (UNKNOWN_WORK, "", ""))
        if old_submission == submission_digest:
            # The files are the same, so the work is too, even if the grader now reads it otherwise.
            new_work = work_digests.get(cell, old_work)
            if new_work != old_work:
                _move_rubric_selection(db, notebook_id, cell, old_work, new_work)
                restore_mark(db, notebook_id, cell, new_work)
        else:
            # A mark on a cell with no work of its own was given for the whole submission.
            new_work = work_digests.get(cell, submission_digest)
            if new_work != old_work:
                archive_mark(db, notebook_id, cell, old_work)
                restore_mark(db, notebook_id, cell, new_work)
                version = ""
        set_work(db, notebook_id, cell, new_work, submission_digest, version)


def set_work(
    db: sqlite3.Connection,
    notebook_id: str,
    cell: str,
    work_digest: str,
    submission_digest: str,
    version: str = "",
) -> None:
    """A share quotes `version`, which lasts as long as a mark would."""
    db.execute(
        "INSERT OR REPLACE INTO clusterlab_work VALUES (?, ?, ?, ?, ?)",
        [
            notebook_id,
            cell,
            work_digest,
            submission_digest,
            version or work_digest[:VERSION_LENGTH],
        ],
    )


def archive_mark(db: sqlite3.Connection, notebook_id: str, cell: str, work_digest: str) -> None:
    if values := _read_current_mark(db, notebook_id, cell):
        insert = "INSERT INTO clusterlab_archived_mark VALUES (?, ?, ?, ?, ?, ?)"
        db.execute(insert, [notebook_id, cell, work_digest, *values])
        _write_current_mark(db, notebook_id, cell, None, None, None)


def restore_mark(db: sqlite3.Connection, notebook_id: str, cell: str, work_digest: str) -> None:
    row = db.execute(
        """SELECT rowid, manual_score, extra_credit, comment FROM clusterlab_archived_mark
        WHERE notebook_id = ? AND cell = ? AND work_digest = ? ORDER BY rowid DESC""",
        [notebook_id, cell, work_digest],
    ).fetchone()
    if row and not _read_current_mark(db, notebook_id, cell):
        _write_current_mark(db, notebook_id, cell, *row[1:])
        db.execute("DELETE FROM clusterlab_archived_mark WHERE rowid = ?", [row[0]])


def load_submission_digests(db: sqlite3.Connection) -> dict[str, str]:
    """The digest of the files that were last graded, by submitted notebook id."""
    if not has_table(db, "clusterlab_work"):
        return {}
    # A cell that has left the master keeps its older row.
    query = """SELECT notebook_id, submission_digest, max(rowid) FROM clusterlab_work
        GROUP BY notebook_id"""
    return {notebook_id: digest for notebook_id, digest, _ in db.execute(query)}


def list_archived_cells(db: sqlite3.Connection, notebook_id: str) -> set[str]:
    query = """SELECT cell FROM clusterlab_archived_mark
        WHERE notebook_id = ? AND manual_score IS NOT NULL"""
    return {cell for (cell,) in db.execute(query, [notebook_id])}


def load_archived_marks(db: sqlite3.Connection) -> dict[str, dict[str, ArchivedMark]]:
    """The latest archived mark, by submitted notebook id and cell id."""
    marks: dict[str, dict[str, ArchivedMark]] = {}
    if has_table(db, "clusterlab_archived_mark"):
        query = "SELECT * FROM clusterlab_archived_mark ORDER BY rowid"
        for notebook_id, cell, _, *values in db.execute(query):
            marks.setdefault(notebook_id, {})[cell] = ArchivedMark(*values)
    return marks


def _move_rubric_selection(
    db: sqlite3.Connection, notebook_id: str, cell: str, old_work: str, new_work: str
) -> None:
    if has_table(db, "clusterlab_selection"):
        db.execute(
            """UPDATE OR REPLACE clusterlab_selection SET work_digest = ?
            WHERE notebook_id = ? AND cell = ? AND work_digest = ?""",
            [new_work, notebook_id, cell, old_work],
        )


def _read_current_mark(
    db: sqlite3.Connection, notebook_id: str, cell: str
) -> tuple[object, ...] | None:
    values = db.execute(
        f"""SELECT (SELECT manual_score FROM grade WHERE {CELL_ROWS}),
            (SELECT nullif(extra_credit, 0) FROM grade WHERE {CELL_ROWS}),
            (SELECT nullif(manual_comment, '') FROM comment WHERE {CELL_ROWS})""",
        {"notebook": notebook_id, "cell": cell},
    ).fetchone()
    return tuple(values) if any(value is not None for value in values) else None


def _write_current_mark(
    db: sqlite3.Connection,
    notebook_id: str,
    cell: str,
    score: float | None,
    extra_credit: float | None,
    comment: str | None,
) -> None:
    key = {"notebook": notebook_id, "cell": cell}
    db.execute(
        f"""UPDATE grade SET manual_score = :score, extra_credit = :extra_credit,
            needs_manual_grade = :score IS NULL WHERE {CELL_ROWS}""",
        key | {"score": score, "extra_credit": extra_credit},
    )
    db.execute(
        f"UPDATE comment SET manual_comment = :comment WHERE {CELL_ROWS}",
        key | {"comment": comment},
    )
