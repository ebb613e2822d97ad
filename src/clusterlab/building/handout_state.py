"""Whether the handouts were built from the present inputs. Only build writes this record."""

from enum import StrEnum
from pathlib import Path

from clusterlab.building.cache import (
    compute_file_digests,
    compute_input_digest,
    read_cached,
    write_cached,
)
from clusterlab.core.course import Assignment


class HandoutState(StrEnum):
    NOT_BUILT = "not built"
    OUTDATED = "outdated"
    CURRENT = "current"


def list_handout_paths(assignment: Assignment) -> list[Path]:
    """The zip, and the notebook that runs alone."""
    directory = assignment.course.root / "handouts"
    return [directory / f"{assignment.name}.{suffix}" for suffix in ("zip", "ipynb")]


def get_handout_state(assignment: Assignment) -> HandoutState:
    digests = compute_file_digests(assignment.course.root, list_handout_paths(assignment))
    if not digests:
        return HandoutState.NOT_BUILT
    recorded = read_cached(assignment, "handouts", compute_input_digest(assignment), dict[str, str])
    return HandoutState.CURRENT if recorded == digests else HandoutState.OUTDATED


def record_handouts(assignment: Assignment) -> None:
    digests = compute_file_digests(assignment.course.root, list_handout_paths(assignment))
    write_cached(assignment, "handouts", compute_input_digest(assignment), digests)
