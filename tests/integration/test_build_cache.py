"""A cached step runs again when any of its inputs changes."""

import json
import shutil
from zipfile import ZipFile

import pytest
from helpers import ROOT, run_module
from support.masters import (
    append_config,
    create_small_course,
    list_plain_cells,
    load_assignment,
    make_cell,
)

from clusterlab.building.staging import stage_assignment
from clusterlab.core.files import remove_tree, write_atomically
from clusterlab.core.staged_files import KNOWN_OUTPUTS
from clusterlab.nbgrader_adapter.pipelines import build_assignment

EXAMPLES = b"EXAMPLES = {'double': {'a quarter': lambda f: {'result': f(0.25)}}}"


def test_edit_to_the_tool_rebuilds_the_handout(tmp_path):
    # `python -m` puts the working directory first, so this copy of the tool is the one that runs.
    shutil.copytree(ROOT / "src" / "clusterlab", tmp_path / "clusterlab")
    build_assignment(create_small_course(tmp_path, list_plain_cells()))
    (tmp_path / "clusterlab" / "building" / "student_guide.md").write_text("# A new guide")
    run_module(tmp_path, "clusterlab", "build")
    with ZipFile(tmp_path / "handouts" / "lab.zip") as archive:
        assert archive.read("lab/README.txt") == b"# A new guide"


@pytest.fixture
def outputs_path(tmp_path):
    """The known outputs of a staged course, which release/ has too."""
    write_atomically(tmp_path / "catalogue" / "lab" / "examples.py", EXAMPLES)
    cells = [make_cell("given", "imports", "import labkit.runtime"), *list_plain_cells()]
    write_atomically(tmp_path / "labkit" / "__init__.py", b"")
    stage_assignment(create_small_course(tmp_path, cells))
    path = tmp_path / "source" / "lab" / KNOWN_OUTPUTS
    write_atomically(tmp_path / "release" / "lab" / KNOWN_OUTPUTS, path.read_bytes())
    return path


@pytest.mark.parametrize("is_clone", [False, True])
def test_changed_stub_is_recorded_in_the_known_outputs(tmp_path, outputs_path, is_clone):
    if is_clone:
        remove_tree(tmp_path / ".clusterlab")
    before = json.loads(outputs_path.read_bytes())["outline"]
    append_config(tmp_path, "c.ClearSolutions.text_stub = 'Write here.'")
    stage_assignment(load_assignment(tmp_path))
    assert json.loads(outputs_path.read_bytes())["outline"] != before


def test_released_outputs_are_reused_only_within_rounding_error(tmp_path, outputs_path):
    recorded = outputs_path.read_bytes()
    rounded, incorrect = (recorded.replace(b"0.5", value) for value in (b"0.5000001", b"0.6"))
    assert rounded != recorded
    for released, expected in [(rounded, rounded), (incorrect, recorded)]:
        remove_tree(outputs_path.parent)
        write_atomically(tmp_path / "release" / "lab" / KNOWN_OUTPUTS, released)
        stage_assignment(load_assignment(tmp_path))
        assert outputs_path.read_bytes() == expected
