"""Copies labkit, the data and the checks' known outputs beside a master."""

import json
import math
import stat
from pathlib import Path

from clusterlab.building.cache import compute_file_digests, compute_key, read_cached, write_cached
from clusterlab.building.outline import build_outline
from clusterlab.building.recording import KNOWN_OUTPUTS, record_expected_outputs
from clusterlab.core.course import Assignment
from clusterlab.core.errors import BuildError, UsageError
from clusterlab.core.files import remove_file, write_atomically
from clusterlab.storage.gradebook import check_gradebook, list_graded_notebooks

WRITE_PERMISSIONS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def stage_assignment(assignment: Assignment) -> None:
    if assignment.course.needs_upgrade:
        raise UsageError("An earlier release made this course: run 'clusterlab upgrade' first.")
    check_gradebook(assignment)
    for name in list_graded_notebooks(assignment) - {assignment.master_path.stem}:
        raise BuildError(
            f"Work has been graded under the name {name}.ipynb: keep it for the master."
        )
    source_directory, files = assignment.get_directory("source"), assignment.list_support_files()
    staged_names = list_staged_files(assignment)
    for path in [*source_directory.glob("labkit/**/*.py"), source_directory / KNOWN_OUTPUTS]:
        if path.relative_to(source_directory).as_posix() not in staged_names:
            remove_file(path)
    for name, original in files.items():
        _copy_read_only(original, source_directory / name)
    if uses_labkit(assignment):
        _stage_known_outputs(assignment)


def uses_labkit(assignment: Assignment) -> bool:
    return "labkit/__init__.py" in assignment.list_support_files()


def list_staged_files(assignment: Assignment) -> set[str]:
    """The relative paths of the files that staging puts beside the master."""
    recorded_names = {KNOWN_OUTPUTS} if uses_labkit(assignment) else set()
    return assignment.list_support_files().keys() | recorded_names


def _stage_known_outputs(assignment: Assignment) -> None:
    root, key = assignment.course.root, compute_key(assignment)
    path, released = (assignment.get_directory(s) / KNOWN_OUTPUTS for s in ("source", "release"))
    cached_digests = read_cached(assignment, "known_outputs", key, dict[str, str])
    if cached_digests == compute_file_digests(root, [path]):
        return
    # Recording takes seconds, so the first build of a clone uses the committed outputs.
    if not assignment.cache_directory.exists() and _has_current_outputs(assignment, released):
        _copy_read_only(released, path)
    else:
        record_expected_outputs(assignment)
        # Another machine may round a last digit differently, which must not change the release.
        if released.is_file() and _is_approximately_equal(released.read_bytes(), path.read_bytes()):
            _copy_read_only(released, path)
    write_cached(assignment, "known_outputs", key, compute_file_digests(root, [path]))


def _has_current_outputs(assignment: Assignment, path: Path) -> bool:
    """The outline depends on the stub settings, which the stamp does not cover."""
    try:
        outputs = json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:
        return False
    expected = {"stamp": assignment.source_digest, "outline": build_outline(assignment)}
    return all(outputs.get(name) == value for name, value in expected.items())


def _is_approximately_equal(first_json: bytes, second_json: bytes) -> bool:
    first_floats: list[str] = []
    second_floats: list[str] = []
    try:
        first = json.loads(first_json, parse_float=first_floats.append)
        second = json.loads(second_json, parse_float=second_floats.append)
        return first == second and all(
            math.isclose(float(a), float(b), rel_tol=1e-4, abs_tol=1e-6)
            for a, b in zip(first_floats, second_floats, strict=True)
        )
    except ValueError:
        return False


def _copy_read_only(original: Path, copy: Path) -> None:
    """The copy is read-only so that an edit goes to the original."""
    content = original.read_bytes()
    if not copy.exists() or copy.read_bytes() != content:
        write_atomically(copy, content)
        copy.chmod(copy.stat().st_mode & ~WRITE_PERMISSIONS)
