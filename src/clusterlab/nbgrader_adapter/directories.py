"""Writing release/, solutions/ and handouts/. Each is skipped while its inputs are unchanged."""

import hashlib
import logging
from collections.abc import Collection
from pathlib import Path

from clusterlab.building.cache import compute_key, read_cached, write_cached
from clusterlab.building.staging import list_staged_files, uses_labkit
from clusterlab.core.course import Assignment
from clusterlab.core.errors import BuildError
from clusterlab.core.files import remove_file
from clusterlab.core.master import CellKind, Master
lazy from clusterlab.building.experiments import write_recorded_experiments
lazy from clusterlab.building.handout import write_handouts
lazy from clusterlab.nbgrader_adapter import converters

CONVERTER_SECTIONS = ("BaseConverter", "GenerateAssignment", "CourseDirectory")
# These say which command runs where, and not what it writes.
INVOCATION_KEYS = {"root", "force", "assignment_id", "create_assignment", "no_database"}
logger = logging.getLogger(__name__)


def write_release_directory(
    assignment: Assignment, master: Master, notebook_text: str, withheld_files: Collection[str]
) -> None:
    directory, notebook_name = assignment.get_directory("release"), assignment.master_path.name
    names = (list_staged_files(assignment) | assignment.list_own_files().keys()) - {*withheld_files}
    has_experiments = uses_labkit(assignment) and is_solution_current(assignment, master)
    key = compute_key(
        notebook_text,
        _describe_converter_settings(assignment),
        _compute_digests(assignment.get_directory("source"), sorted(names)),
        has_experiments and _compute_digests(assignment.get_directory("solution"), [notebook_name]),
    )
    if read_cached(assignment, "release_files", key, dict[str, str]) == _digest_tree(directory):
        return
    logger.debug("writing %s", directory)
    converters.ReleaseConverter(assignment).write_directory(notebook_text)
    # nbgrader copies every file that the course's `ignore` patterns let through.
    for name in _digest_tree(directory).keys() - names - {notebook_name}:
        remove_file(directory / name)
    if has_experiments:
        write_recorded_experiments(assignment)
    write_cached(assignment, "release_files", key, _digest_tree(directory))


def update_handouts(assignment: Assignment) -> list[Path]:
    """Write the handouts, unless they are those of this release."""
    root, key = (
        assignment.course.root,
        compute_key(_digest_tree(assignment.get_directory("release"))),
    )
    digests = read_cached(assignment, "handout_files", key, dict[str, str])
    if digests and digests == _compute_digests(root, digests):
        return [root / name for name in digests]
    paths = write_handouts(assignment)
    names = [path.relative_to(root).as_posix() for path in paths]
    write_cached(assignment, "handout_files", key, _compute_digests(root, names))
    return paths


def write_solution_directory(assignment: Assignment, master: Master) -> None:
    logger.debug("executing the solution of %s", assignment.name)
    converters.SolutionConverter(assignment).write_directory(master)


def is_solution_current(assignment: Assignment, master: Master) -> bool:
    directory = assignment.get_directory("solution")
    try:
        solution = Master.read(directory / assignment.master_path.name)
    except FileNotFoundError, BuildError:
        return False
    digest = solution.notebook["metadata"].get("clusterlab", {}).get("source_digest")
    code_kinds = (CellKind.GIVEN, CellKind.ANSWER, CellKind.TEST)
    return (
        digest == assignment.source_digest
        and solution.get_cells(*code_kinds) == master.get_cells(*code_kinds)
        and all((directory / name).exists() for name in list_staged_files(assignment))
    )


def _describe_converter_settings(assignment: Assignment) -> dict[str, object]:
    return {
        f"{section}.{key}": value
        for section in CONVERTER_SECTIONS
        for key, value in assignment.course.config[section].items()
        if key not in INVOCATION_KEYS
    }


def _digest_tree(directory: Path) -> dict[str, str]:
    names = [path.relative_to(directory).as_posix() for path in sorted(directory.rglob("*"))]
    return _compute_digests(directory, names)


def _compute_digests(directory: Path, names: Collection[str]) -> dict[str, str]:
    paths = {name: directory / name for name in names}
    return {n: hashlib.sha256(p.read_bytes()).hexdigest() for n, p in paths.items() if p.is_file()}
