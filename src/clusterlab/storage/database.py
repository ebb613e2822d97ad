"""Connections to nbgrader's SQLite gradebook.

clusterlab uses plain SQL, because nbgrader's classes take seconds to import, commit after every
cell, and total the whole table for each row that they load. nbgrader creates its own tables.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import PurePath
from urllib.parse import quote

from clusterlab.core.course import Course
from clusterlab.core.errors import StorageError

BUSY_TIMEOUT_SECONDS = 30


def format_sqlite_uri(path: PurePath) -> str:
    """`Path.as_uri` makes a UNC path's server the authority, which SQLite refuses."""
    encoded_path = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file:///{encoded_path.removeprefix('/')}?mode=rw"


@contextmanager
def open_transaction(course: Course, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """Open an existing gradebook. The transaction commits unless the block raises."""
    path = course.gradebook_path
    uri = format_sqlite_uri(path.absolute())
    try:
        with closing(sqlite3.connect(uri, timeout=BUSY_TIMEOUT_SECONDS, uri=True)) as db, db:
            db.row_factory = sqlite3.Row
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield db
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise StorageError(
                f"Another program, perhaps Formgrader, has kept {path.name} locked for "
                f"{BUSY_TIMEOUT_SECONDS} seconds. Close it and run this again; nothing is lost."
            ) from error
        raise StorageError(f"Cannot use the gradebook {path}: {error}.") from error


def has_table(db: sqlite3.Connection, name: str) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchone() is not None
