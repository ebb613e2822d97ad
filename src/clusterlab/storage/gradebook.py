"""Reading and writing submissions in nbgrader's gradebook."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import uuid4

from clusterlab.core.course import Assignment
from clusterlab.core.errors import StorageError
from clusterlab.storage import marked_work
from clusterlab.storage.database import has_table, open_transaction
from clusterlab.storage.marked_work import ArchivedMark
from clusterlab.storage.results import RESULT_FILE, GradingResult

# SQLAlchemy stores an interval as a time after this one.
EPOCH = datetime(1970, 1, 1)
ROW_DEFAULTS = {"grade": {"needs_manual_grade": "1"}, "submitted_notebook": {"flagged": "0"}}
CELLS_QUERY = """
    SELECT cell.id, cell.name, cell.type, coalesce(g.max_score, t.max_score) AS points,
        notebook.id AS notebook, assignment.id AS assignment
    FROM base_cell AS cell
    JOIN notebook ON notebook.id = cell.notebook_id
    JOIN assignment ON assignment.id = notebook.assignment_id
    LEFT JOIN grade_cells AS g ON g.id = cell.id
    LEFT JOIN task_cells AS t ON t.id = cell.id
    WHERE assignment.name = :assignment AND notebook.name = :notebook
"""
SUBMISSIONS_QUERY = """
    SELECT n.id, s.student_id, s.timestamp, s.extension, n.late_submission_penalty
    FROM submitted_notebook AS n
    JOIN submitted_assignment AS s ON s.id = n.assignment_id
    JOIN assignment AS a ON a.id = s.assignment_id
    WHERE a.name = :assignment AND (:student IS NULL OR s.student_id = :student)
"""


@dataclass(frozen=True, slots=True)
class Mark:
    auto: float | None
    manual: float | None
    extra_credit: float
    needs_marking: bool

    @property
    def score(self) -> float | None:
        base = self.auto if self.manual is None else self.manual
        return None if base is None else base + self.extra_credit


@dataclass
class SubmissionRecord:
    """One student's submitted notebook in the gradebook. The dicts are by cell id."""

    notebook_id: str
    submitted_at: datetime | None
    extension: timedelta
    penalty: float
    # Of the files that the marks belong to.
    submission_digest: str = ""
    marks: dict[str, Mark] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    archived_marks: dict[str, ArchivedMark] = field(default_factory=dict)

    def matches(self, result: GradingResult) -> bool:
        """False after a kill between the two writes, or if either came from a backup."""
        scores = {cell: mark.auto for cell, mark in self.marks.items() if mark.auto is not None}
        digest = result.inputs and result.inputs.submission
        return (digest, result.scores) == (self.submission_digest, scores)


def get_query_parameters(
    assignment: Assignment, student: str | None = None
) -> dict[str, str | None]:
    notebook = assignment.master_path.stem
    return {"assignment": assignment.name, "notebook": notebook, "student": student}


def check_gradebook(assignment: Assignment) -> None:
    """Refuse a gradebook that is missing or empty beside graded work: it held the manual marks."""
    course = assignment.course
    pattern = f"*/*/{RESULT_FILE}" if not course.gradebook_path.exists() else None
    if pattern is None and not list_graded_notebooks(assignment):
        pattern = f"*/{assignment.name}/{RESULT_FILE}"
    if pattern and (example := next(course.get_directory("autograded").glob(pattern), None)):
        raise StorageError(
            f"{course.gradebook_path} is missing or has no record of graded work such as "
            f"{example.parent}. It holds the manual marks, so restore it from a backup. "
            "To start again without them, delete the students' directories in autograded/."
        )


@contextmanager
def _open_if_initialized(assignment: Assignment) -> Iterator[sqlite3.Connection | None]:
    if not assignment.course.gradebook_path.exists():
        yield None
        return
    with open_transaction(assignment.course) as db:
        yield db if has_table(db, "alembic_version") else None


def _select(assignment: Assignment, query: str) -> list[sqlite3.Row]:
    with _open_if_initialized(assignment) as db:
        return db.execute(query, get_query_parameters(assignment)).fetchall() if db else []


def load_registered_points(assignment: Assignment) -> dict[str, float]:
    cells = _select(assignment, CELLS_QUERY)
    return {cell["name"]: cell["points"] for cell in cells if cell["points"] is not None}


def list_graded_notebooks(assignment: Assignment) -> set[str]:
    """The names of this assignment's notebooks that have submissions."""
    query = """
        SELECT n.name FROM notebook AS n JOIN assignment AS a ON a.id = n.assignment_id
        WHERE a.name = :assignment
            AND EXISTS (SELECT 1 FROM submitted_notebook WHERE notebook_id = n.id)
    """
    return {name for (name,) in _select(assignment, query)}


def load_due_date(assignment: Assignment) -> datetime | None:
    """The due date that Formgrader or `nbgrader db` set, as naive UTC."""
    rows = _select(assignment, "SELECT duedate FROM assignment WHERE name = :assignment")
    return _parse_time(rows[0][0]) if rows else None


def load_roster(assignment: Assignment) -> dict[str, tuple[str, str]]:
    """Each student's name and e-mail address."""
    students = _select(assignment, "SELECT id, first_name, last_name, email FROM student")
    return {
        student: (" ".join(filter(None, [first_name, last_name])), email or "")
        for student, first_name, last_name, email in students
    }


def load_submission_records(
    assignment: Assignment, student: str | None = None
) -> dict[str, SubmissionRecord]:
    """The records of `student`, or of every student, from one snapshot."""
    parameters = get_query_parameters(assignment, student)
    with _open_if_initialized(assignment) as db:
        if db is None:
            return {}
        names = {cell["id"]: cell["name"] for cell in db.execute(CELLS_QUERY, parameters)}
        condition = f"""notebook_id IN (SELECT id FROM ({SUBMISSIONS_QUERY}))
            AND cell_id IN (SELECT id FROM ({CELLS_QUERY}))"""
        marks: dict[str, dict[str, Mark]] = defaultdict(dict)
        columns = "notebook_id, cell_id, auto_score, manual_score, extra_credit, needs_manual_grade"
        query = f"SELECT {columns} FROM grade WHERE {condition}"
        for notebook_id, cell_id, auto, manual, extra, flag in db.execute(query, parameters):
            marks[notebook_id][names[cell_id]] = Mark(auto, manual, extra or 0.0, bool(flag))
        comments: dict[str, dict[str, str]] = defaultdict(dict)
        query = f"""SELECT notebook_id, cell_id, manual_comment FROM comment
            WHERE manual_comment != '' AND {condition}"""
        for notebook_id, cell_id, comment in db.execute(query, parameters):
            comments[notebook_id][names[cell_id]] = comment
        archived_marks = marked_work.load_archived_marks(db)
        digests = marked_work.load_submission_digests(db)
        return {
            student_id: SubmissionRecord(
                notebook_id,
                _parse_time(timestamp),
                (_parse_time(extension) or EPOCH) - EPOCH,
                penalty or 0.0,
                digests.get(notebook_id, ""),
                marks[notebook_id],
                comments[notebook_id],
                archived_marks.get(notebook_id, {}),
            )
            for notebook_id, student_id, timestamp, extension, penalty in db.execute(
                SUBMISSIONS_QUERY, parameters
            )
        }


def record_submission(
    assignment: Assignment, student: str, name: str, result: GradingResult, submission_digest: str
) -> None:
    """Store one submission's automatic scores in one transaction."""
    with open_transaction(assignment.course, write=True) as db:
        marked_work.create_tables(db)
        cells = db.execute(CELLS_QUERY, get_query_parameters(assignment)).fetchall()
        _get_or_create_row(db, "student", id=student)
        if name:
            db.execute(
                """UPDATE student SET last_name = ?, first_name = ''
                WHERE id = ? AND last_name IS NULL AND first_name IS NULL""",
                [name, student],
            )
        submission_id = _get_or_create_row(
            db, "submitted_assignment", assignment_id=cells[0]["assignment"], student_id=student
        )
        notebook_id = _get_or_create_row(
            db, "submitted_notebook", notebook_id=cells[0]["notebook"], assignment_id=submission_id
        )
        grade_ids = {}
        for cell in cells:
            key = {"cell_id": cell["id"], "notebook_id": notebook_id}
            if cell["type"] != "GradeCell":
                _get_or_create_row(db, "comment", **key)
            if cell["type"] != "SolutionCell":
                grade_ids[cell["name"]] = _get_or_create_row(db, "grade", **key)
        work_digests = marked_work.compute_work_digests(assignment.master, result)
        cell_ids = {cell["name"] for cell in cells}
        marked_work.bind_marks(db, notebook_id, cell_ids, work_digests, submission_digest)
        # A score that a marker overrode for other work may need the override again.
        overridden = marked_work.list_archived_cells(db, notebook_id)
        lost = {cell for cell, task in result.tasks.items() if task.score < task.points}
        scores, doubtful_cells = result.scores, result.doubtful_cells | (overridden & lost)
        db.executemany(
            """UPDATE grade SET auto_score = :score,
                needs_manual_grade = manual_score IS NULL AND (:doubtful OR :score IS NULL)
            WHERE id = :id""",
            [
                {"id": grade_id, "score": scores.get(cell), "doubtful": cell in doubtful_cells}
                for cell, grade_id in grade_ids.items()
            ],
        )


def store_lateness(
    assignment: Assignment, lateness: dict[str, tuple[datetime | None, float]]
) -> None:
    """Store the submission time and the penalty of each submitted notebook, by its id."""
    with open_transaction(assignment.course, write=True) as db:
        for notebook_id, (submitted_at, penalty) in lateness.items():
            db.execute(
                "UPDATE submitted_notebook SET late_submission_penalty = ? WHERE id = ?",
                [penalty, notebook_id],
            )
            db.execute(
                """UPDATE submitted_assignment SET timestamp = ?
                WHERE id = (SELECT assignment_id FROM submitted_notebook WHERE id = ?)""",
                [submitted_at and submitted_at.isoformat(" ", "microseconds"), notebook_id],
            )


def _parse_time(stored: str | None) -> datetime | None:
    return datetime.fromisoformat(stored) if stored else None


def _get_or_create_row(db: sqlite3.Connection, table: str, **key: str) -> str:
    """The id of the row with this unique key."""
    condition = " AND ".join(f"{column} = :{column}" for column in key)
    if row := db.execute(f"SELECT id FROM {table} WHERE {condition}", key).fetchone():
        return str(row[0])
    values = {"id": uuid4().hex, **key} | ROW_DEFAULTS.get(table, {})
    placeholders = ", ".join(f":{column}" for column in values)
    db.execute(f"INSERT INTO {table} ({', '.join(values)}) VALUES ({placeholders})", values)
    return values["id"]
