"""Copies labkit, the data and the checks' known outputs beside a master."""

import json
import logging
import math
from pathlib import Path
from tempfile import mkdtemp

from clusterlab.building.cache import (
    compute_file_digests,
    compute_key,
    create_cache_directory,
    read_cached,
    write_cached,
)
from clusterlab.building.outline import build_outline
from clusterlab.building.recording import record_expected_outputs
from clusterlab.core.course import Assignment
from clusterlab.core.errors import BuildError, UsageError
from clusterlab.core.files import remove_file, write_atomically
from clusterlab.core.staged_files import (
    KNOWN_OUTPUTS,
    WRITE_PERMISSIONS,
    find_staged_copies,
    has_same_content,
    write_staging_manifest,
)
from clusterlab.storage.gradebook import check_gradebook, list_graded_notebooks

logger = logging.getLogger(__name__)


def stage_assignment(assignment: Assignment) -> None:
    if assignment.course.needs_upgrade:
        raise UsageError("An earlier release made this course: run 'clusterlab upgrade' first.")
    check_gradebook(assignment)
    for name in list_graded_notebooks(assignment) - {assignment.master_path.stem}:
        raise BuildError(
            f"Work has been graded under the name {name}.ipynb: keep it for the master."
        )
    source, copies = assignment.get_directory("source"), find_staged_copies(assignment)
    originals = {n: p for n, p in assignment.list_support_files().items() if p != source / n}
    outdated = [
        name
        for name in sorted(copies)
        if name not in originals or not has_same_content(source / name, originals[name])
    ]
    if uncertain := [name for name in outdated if not copies[name]]:
        _back_up_files(assignment, uncertain)
    # In this order, an interruption leaves no copy that the manifest does not list.
    for name in outdated:
        remove_file(source / name)
    write_staging_manifest(source, originals)
    for name, original in originals.items():
        _copy_read_only(original, source / name)
    if uses_labkit(assignment):
        _stage_known_outputs(assignment)
    else:
        remove_file(source / KNOWN_OUTPUTS)


def uses_labkit(assignment: Assignment) -> bool:
    return "labkit/__init__.py" in assignment.list_support_files()


def list_staged_files(assignment: Assignment) -> set[str]:
    """The relative paths of the support files and the known outputs."""
    recorded_names = {KNOWN_OUTPUTS} if uses_labkit(assignment) else set()
    return assignment.list_support_files().keys() | recorded_names


def list_overriding_files(assignment: Assignment) -> list[str]:
    """The instructor's own files that are used instead of the course's."""
    source = assignment.get_directory("source")
    return [name for name, path in assignment.list_support_files().items() if path == source / name]


def _back_up_files(assignment: Assignment, names: list[str]) -> None:
    source = assignment.get_directory("source")
    directory = Path(mkdtemp(prefix="backup-", dir=create_cache_directory(assignment)))
    for name in names:
        write_atomically(directory / name, (source / name).read_bytes())
    logger.warning(
        "moved %s from %s to %s. Each appears to be an outdated staged copy, but may be your own "
        "file. If it is, move it back: it is then used, and never replaced.",
        ", ".join(names),
        source,
        directory,
    )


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
    if not has_same_content(original, copy):
        write_atomically(copy, original.read_bytes())
        copy.chmod(copy.stat().st_mode & ~WRITE_PERMISSIONS)
