"""The release notebook, from the cache where possible: importing nbgrader takes seconds."""

import json
from typing import Any

import msgspec

from clusterlab.building.cache import compute_key, read_cached, write_cached
from clusterlab.core.course import Assignment
from clusterlab.core.master import Master
from clusterlab.storage.database import open_transaction
from clusterlab.storage.gradebook import get_query_parameters, load_registered_points
lazy from clusterlab.nbgrader_adapter import converters, registration

SOURCE_CELLS_QUERY = """
    SELECT cell.name, cell.source, cell.checksum FROM source_cell AS cell
    JOIN notebook ON notebook.id = cell.notebook_id
    JOIN assignment ON assignment.id = notebook.assignment_id
    WHERE assignment.name = :assignment AND notebook.name = :notebook
"""


class Release(msgspec.Struct):
    """Three stages of one pass through nbgrader's preprocessors, each as a notebook file."""

    # The master, with its AUTOTEST lines instantiated.
    expanded: str
    # Without solutions, as the gradebook stores it.
    registered: str
    # Without hidden tests and marking schemes too.
    text: str

    def parse_master(self) -> Master:
        return Master(json.loads(self.expanded))

    def parse_release(self) -> Master:
        return Master(json.loads(self.text))


def load_release(assignment: Assignment) -> Release:
    """Make the release unless it is cached. The assignment must be staged."""
    key = compute_key(assignment)
    if (release := read_cached(assignment, "release", key, Release)) is None:
        release = Release(*converters.ReleaseConverter(assignment).convert_master())
        write_cached(assignment, "release", key, release)
    return release


def register_release(assignment: Assignment, release: Release) -> None:
    """Store the master's cells in the gradebook, unless it has exactly those."""
    notebook = json.loads(release.registered)
    if not _is_registered(assignment, notebook):
        registration.register_cells(assignment, notebook)


def _is_registered(assignment: Assignment, notebook: dict[str, Any]) -> bool:
    master = Master(notebook)
    points = {cell.id: cell.points for cell in master.graded_cells}
    if not points or load_registered_points(assignment) != points:
        return False
    expected = {
        (cell.id, cell.source, metadata.get("checksum"))
        for cell, raw in zip(master.cells, notebook["cells"], strict=True)
        if (metadata := raw["metadata"].get("nbgrader"))
        if any(metadata.get(flag) for flag in ("grade", "solution", "locked", "task"))
    }
    with open_transaction(assignment.course) as db:
        rows = db.execute(SOURCE_CELLS_QUERY, get_query_parameters(assignment))
        return set(map(tuple, rows)) == expected
