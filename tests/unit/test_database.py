"""The gradebook opens at any path, and only nbgrader creates it."""

from pathlib import PurePosixPath, PureWindowsPath

import pytest
from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from sqlalchemy import make_url
from support.masters import create_small_course, list_plain_cells

from clusterlab.core.course import format_database_url
from clusterlab.core.errors import StorageError
from clusterlab.nbgrader_adapter.registration import register_cells
from clusterlab.storage.database import format_sqlite_uri, open_transaction


# SQLite takes an empty authority, and a drive letter after one slash: sqlite.org/uri.html.
@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (PureWindowsPath(r"\\server\share\a b\g.db"), "file:////server/share/a%20b/g.db"),
        (PureWindowsPath(r"C:\a#b\100%\g.db"), "file:///C:/a%23b/100%25/g.db"),
        (PurePosixPath("/a?b/课/g.db"), "file:///a%3Fb/%E8%AF%BE/g.db"),
    ],
)
def test_path_is_encoded(path, expected):
    assert format_sqlite_uri(path) == f"{expected}?mode=rw"
    assert make_url(format_database_url(path)).database == str(path)


@pytest.mark.parametrize("name", ["why?", "term #1 课程", "100% a%20b"])
def test_clusterlab_and_nbgrader_share_gradebook(tmp_path, name):
    assignment = create_small_course(tmp_path / name, list_plain_cells())
    with pytest.raises(StorageError, match="Cannot use"), open_transaction(assignment.course):
        pass
    assert not list(tmp_path.rglob("*.db"))
    register_cells(assignment, assignment.master.notebook)
    with Gradebook(CourseDirectory(config=assignment.course.config).db_url) as gradebook:
        assert gradebook.find_assignment("lab").max_score == 5
    with open_transaction(assignment.course) as db:
        assert db.execute("SELECT name FROM assignment").fetchone()["name"] == "lab"
    assert list(tmp_path.iterdir()) == [tmp_path / name]
    assert (tmp_path / name / "gradebook.db").is_file()


def test_url_options_are_not_part_of_path(tmp_path):
    setting = "c.CourseDirectory.db_url = 'sqlite:///my%20grades.db?timeout=60'"
    assignment = create_small_course(tmp_path, list_plain_cells(), setting)
    assert assignment.course.gradebook_path == tmp_path / "my grades.db"
