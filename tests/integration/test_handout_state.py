"""Which changes make a handout outdated."""

import shutil
import subprocess
import sys

import pytest
from helpers import grade_all, read_files
from support.masters import (
    append_config,
    create_small_course,
    list_plain_cells,
    load_assignment,
    make_text,
    write_master,
)

from clusterlab.building.handout_state import HandoutState, get_handout_state
from clusterlab.core.files import write_atomically
from clusterlab.core.samples import SampleFactory
from clusterlab.nbgrader_adapter.pipelines import build_assignment

CELLS = [*list_plain_cells(), make_text("data", "Read data/table.csv.")]
# The repr of each of these values differs between processes.
SETTINGS = [
    "c.ClearOutput.remove_metadata_fields = {'collapsed', 'scrolled', 'a', 'b', 'c'}",
    "c.GenerateAssignment.post_convert_hook = lambda **arguments: None",
]


@pytest.fixture(scope="module")
def built_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("built")
    write_atomically(root / "data" / "table.csv", b"1")
    build_assignment(create_small_course(root, CELLS), execute_solution=False)
    return root


@pytest.fixture
def root(built_root, tmp_path):
    return shutil.copytree(built_root, tmp_path / "course")


def get_state(root):
    return get_handout_state(load_assignment(root))


def test_missing_handouts(root):
    (root / "handouts" / "lab.zip").unlink()
    assert get_state(root) is HandoutState.OUTDATED
    (root / "handouts" / "lab.ipynb").unlink()
    assert get_state(root) is HandoutState.NOT_BUILT


@pytest.mark.parametrize(
    "name",
    ["handouts/lab.ipynb", "data/table.csv", "source/lab/new.txt", ".clusterlab/lab/handouts.json"],
)
def test_changed_file_makes_the_handout_outdated(root, name):
    write_atomically(root / name, b"2")
    assert get_state(root) is HandoutState.OUTDATED


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("c.ClearSolutions.text_stub = 'Write here.'", HandoutState.OUTDATED),
        ("c.CourseDirectory.ignore += ['*.csv']", HandoutState.OUTDATED),
        ("c.LatePolicy.percent_per_day = 5", HandoutState.CURRENT),
        ("c.Grading.seconds_per_call = 9", HandoutState.CURRENT),
    ],
)
def test_only_release_settings_make_the_handout_outdated(root, line, expected):
    append_config(root, line)
    assert get_state(root) is expected


def test_grading_does_not_make_the_handout_current(root):
    samples = SampleFactory(load_assignment(root))
    samples.submit("sample", samples.release)
    write_master(root, [*CELLS, make_text("hint", "A new hint.")])
    assert grade_all(load_assignment(root))["sample"].result
    assert get_state(root) is HandoutState.OUTDATED
    build_assignment(load_assignment(root), execute_solution=False)
    assert get_state(root) is HandoutState.CURRENT


def test_query_in_another_process_writes_nothing_and_imports_no_slow_package(root):
    append_config(root, *SETTINGS)
    build_assignment(load_assignment(root), execute_solution=False)
    script = """
import pathlib, sys
from clusterlab.building.handout_state import get_handout_state
from clusterlab.core.course import Course
state = get_handout_state(Course.find(pathlib.Path()).get_assignment("lab"))
print(state, *{"nbgrader", "numpy", "IPython"} & sys.modules.keys())
"""
    before = read_files(root)
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root).split() == [b"current"]
    assert read_files(root) == before
