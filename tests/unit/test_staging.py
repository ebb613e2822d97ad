"""Staging replaces and removes only its own copies."""

import pytest
from helpers import read_files
from support.masters import create_small_course, load_assignment, make_text, write_master

from clusterlab.building import staging
from clusterlab.building.staging import stage_assignment
from clusterlab.core.files import remove_tree, write_atomically
from clusterlab.core.grading_inputs import compute_course_inputs

DATA, MODULE = "data/table.csv", "labkit/plots.py"


@pytest.fixture
def source(tmp_path):
    """Without labkit/__init__.py there are no known outputs, which are slow to record."""
    for name in (DATA, MODULE, "data/README.md"):
        write_atomically(tmp_path / name, b"course")
    create_small_course(tmp_path, [make_text("text", f"Use {DATA} and labkit.")])
    return tmp_path / "source" / "lab"


def stage_course(root):
    stage_assignment(load_assignment(root))


def list_files(root):
    assignment = load_assignment(root)
    return assignment.list_own_files() | assignment.list_support_files()


def stage_without_manifest(root, *, is_released=True, is_writable=False):
    """What releases that kept no manifest left behind."""
    stage_course(root)
    source = root / "source" / "lab"
    remove_tree(source / ".clusterlab")
    write_atomically(source / "labkit" / "known_outputs.json", b"{}")
    for name in (DATA, MODULE):
        if is_released:
            write_atomically(root / "release" / "lab" / name, b"course")
        if is_writable:
            (source / name).chmod(0o644)


@pytest.mark.parametrize("is_staged", [False, True])
@pytest.mark.parametrize("name", [DATA, MODULE, "labkit/extra.py"])
def test_own_file_is_kept_and_used(tmp_path, source, name, is_staged):
    if is_staged:
        stage_course(tmp_path)
    write_atomically(source / name, b"own")
    (source / name).chmod(0o444)
    for _ in range(2):
        assert list_files(tmp_path)[name] == source / name
        stage_course(tmp_path)
        assert (source / name).read_bytes() == b"own"


def test_own_data_is_the_grading_input_until_it_is_deleted(tmp_path, source):
    original_inputs = compute_course_inputs(load_assignment(tmp_path))
    write_atomically(source / DATA, b"own")
    stage_course(tmp_path)
    assert compute_course_inputs(load_assignment(tmp_path))[DATA] != original_inputs[DATA]
    assert "data/README.md" not in list_files(tmp_path)
    (source / DATA).unlink()
    stage_course(tmp_path)
    assert compute_course_inputs(load_assignment(tmp_path)) == original_inputs


def test_copies_follow_the_course_and_the_master(tmp_path, source):
    stage_course(tmp_path)
    write_atomically(tmp_path / DATA, b"edited")
    stage_course(tmp_path)
    assert (source / DATA).read_bytes() == b"edited"
    write_master(tmp_path, [make_text("text", "No files.")])
    assert list_files(tmp_path) == {}
    stage_course(tmp_path)
    assert read_files(source / "data") == read_files(source / "labkit") == {}


def test_own_file_that_equals_the_course_file_is_kept(tmp_path, source):
    write_atomically(source / DATA, b"course")
    stage_course(tmp_path)
    write_atomically(tmp_path / DATA, b"edited")
    stage_course(tmp_path)
    assert (source / DATA).read_bytes() == b"course"


def test_last_copy_of_deleted_data_is_backed_up(tmp_path, source):
    stage_course(tmp_path)
    (tmp_path / DATA).unlink()
    stage_course(tmp_path)
    (backup,) = tmp_path.glob(f".clusterlab/lab/backup-*/{DATA}")
    assert backup.read_bytes() == b"course" and not (source / DATA).exists()


def test_interrupted_staging_resumes(tmp_path, source, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    stage_course(tmp_path)
    write_atomically(tmp_path / DATA, b"edited")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(staging, "_copy_read_only", interrupt)
        stage_course(tmp_path)
    stage_course(tmp_path)
    assert (source / DATA).read_bytes() == b"edited"


def test_link_to_the_course_data_is_not_a_copy(tmp_path, source):
    (source / "data").symlink_to(tmp_path / "data")
    stage_course(tmp_path)
    write_master(tmp_path, [make_text("text", "No files.")])
    stage_course(tmp_path)
    assert (tmp_path / DATA).read_bytes() == b"course"


@pytest.mark.parametrize(
    ("options", "expected_backups"),
    [({}, 0), ({"is_released": False}, 2), ({"is_writable": True}, 2)],
)
def test_outdated_copies_without_manifest(tmp_path, source, caplog, options, expected_backups):
    stage_without_manifest(tmp_path, **options)
    for name in (DATA, MODULE):
        write_atomically(tmp_path / name, b"edited")
    files = list_files(tmp_path)
    stage_course(tmp_path)
    assert list_files(tmp_path) == files
    assert (source / DATA).read_bytes() == (source / MODULE).read_bytes() == b"edited"
    backups = sorted(tmp_path.glob(".clusterlab/lab/backup-*/*/*"))
    assert [path.read_bytes() for path in backups] == [b"course"] * expected_backups
    assert ("move it back" in caplog.text) == bool(backups)
    if backups:
        backups[0].replace(source / DATA)
        stage_course(tmp_path)
        assert (source / DATA).read_bytes() == b"course"


@pytest.mark.parametrize("name", [DATA, "data/other.csv", "labkit/extra.py"])
def test_own_file_among_copies_without_manifest(tmp_path, source, name):
    stage_without_manifest(tmp_path)
    write_atomically(tmp_path / "data" / "other.csv", b"own")
    write_atomically(source / name, b"own")
    stage_course(tmp_path)
    assert list_files(tmp_path)[name] == source / name


def test_unused_copy_without_manifest_is_removed(tmp_path, source):
    stage_without_manifest(tmp_path)
    write_master(tmp_path, [make_text("text", "No files.")])
    stage_course(tmp_path)
    assert read_files(source / "data") == read_files(source / "labkit") == {}
