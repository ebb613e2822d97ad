"""Brings a course's stores to the current format, when a command first opens them.

Each step can be repeated, and none changes submitted/.
"""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import deepcopy
from pathlib import Path
lazy from tempfile import TemporaryDirectory

from clusterlab.core.course import Course, format_database_url
from clusterlab.core.errors import StorageError
from clusterlab.storage.database import has_table, open_transaction
from clusterlab.storage.records import FORMAT, get_records_path, lock_records, write_records
from clusterlab.storage.results import RESULT_FILE
lazy from clusterlab.migrations import format_1, format_2


def migrate_course(course: Course) -> None:
    if is_migrated(course):
        return
    with lock_records(course):
        if not (path := get_records_path(course)).exists():
            has_work = any(course.get_directory("submitted").glob("*/*/"))
            if has_work and (_read_gradebook_format(course) or format_2.has_later_receipt(course)):
                raise StorageError(
                    f"{path} is missing. It holds the attempts' times and the extensions, so "
                    "restore it from a backup. To start again without them, move submitted/ "
                    "away, and collect each download again."
                )
            write_records(course, format_2.build_records(course))
        # A gradebook that was restored from a backup may be older than the records.
        if _read_gradebook_format(course) == 0:
            format_2.add_work_versions(course)
            graded = course.get_directory("autograded")
            for assignment in course.list_assignments():
                if any(graded.glob(f"*/{assignment.name}/{RESULT_FILE}")):
                    format_1.migrate_results(assignment)
                    format_2.migrate_marks(assignment)
            with open_transaction(course, write=True) as db:
                db.execute(f"PRAGMA user_version = {FORMAT}")


def is_migrated(course: Course) -> bool:
    return get_records_path(course).exists() and _read_gradebook_format(course) != 0


@contextmanager
def open_without_changes(course: Course) -> Iterator[Course]:
    """`course` or, if opening it would migrate it, a view of it with copies of those stores."""
    if is_migrated(course):
        yield course
        return
    with TemporaryDirectory(prefix="clusterlab-") as directory:
        config, root = deepcopy(course.config), Path(directory)
        config.CourseDirectory.db_url = format_database_url(root / "gradebook.db")
        for step, pattern in [("records", "*.json"), ("autograded", f"*/*/{RESULT_FILE}")]:
            config.CourseDirectory[f"{step}_directory"] = str(root / step)
            for path in course.get_directory(step).glob(pattern):
                copy = root / step / path.relative_to(course.get_directory(step))
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
        if course.gradebook_path.exists():
            with (
                open_transaction(course) as db,
                closing(sqlite3.connect(root / "gradebook.db")) as c,
            ):
                db.backup(c)
        yield Course(course.root, config)


def _read_gradebook_format(course: Course) -> int | None:
    """0 until it is migrated, and None while nbgrader has not created it."""
    if not course.gradebook_path.exists():
        return None
    with open_transaction(course) as db:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            raise StorageError(
                f"{course.gradebook_path} has format {version}, but this clusterlab reads formats "
                f"up to {FORMAT}. Install a newer clusterlab."
            )
        return version if has_table(db, "alembic_version") else None
