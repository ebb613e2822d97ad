"""Writing release/, solutions/ and handouts/. Each is skipped while its inputs are unchanged."""

import logging
from collections.abc import Collection

from clusterlab.building.cache import compute_file_digests, compute_key, read_cached, write_cached
from clusterlab.building.handout_state import list_handout_paths, record_handouts
from clusterlab.building.staging import list_staged_files, uses_labkit
from clusterlab.core.course import Assignment
from clusterlab.core.errors import BuildError
from clusterlab.core.files import remove_file
from clusterlab.core.master import CellKind, Master
lazy from clusterlab.building.experiments import write_recorded_experiments
lazy from clusterlab.building.handout import write_handouts
lazy from clusterlab.nbgrader_adapter import converters

logger = logging.getLogger(__name__)


def write_release_and_handouts(
    assignment: Assignment, master: Master, notebook_text: str, withheld_files: Collection[str]
) -> None:
    has_experiments = uses_labkit(assignment) and is_solution_current(assignment, master)
    key = compute_key(assignment, notebook_text, has_experiments)
    if read_cached(assignment, "outputs", key, dict[str, str]) != _digest_outputs(assignment):
        _write_release_directory(assignment, notebook_text, withheld_files)
        if has_experiments:
            write_recorded_experiments(assignment)
        write_handouts(assignment)
        write_cached(assignment, "outputs", key, _digest_outputs(assignment))
    record_handouts(assignment)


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


def _write_release_directory(
    assignment: Assignment, notebook_text: str, withheld_files: Collection[str]
) -> None:
    directory = assignment.get_directory("release")
    logger.debug("writing %s", directory)
    converters.ReleaseConverter(assignment).write_directory(notebook_text)
    names = {*list_staged_files(assignment), *assignment.list_own_files()} - {*withheld_files}
    names.add(assignment.master_path.name)
    # nbgrader copies every file that the course's `ignore` patterns let through.
    for path in list(directory.rglob("*")):
        if path.is_file() and path.relative_to(directory).as_posix() not in names:
            remove_file(path)


def _digest_outputs(assignment: Assignment) -> dict[str, str]:
    """The solution is included, because the release holds its experiments' outputs."""
    paths = [
        *assignment.get_directory("release").rglob("*"),
        *list_handout_paths(assignment),
        assignment.get_directory("solution") / assignment.master_path.name,
    ]
    return compute_file_digests(assignment.course.root, paths)
