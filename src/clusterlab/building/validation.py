"""What builds, grades: the grader gives the model answers every point, and the release none."""

import json
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from clusterlab.building.cache import compute_key, read_cached, write_cached
from clusterlab.core.course import Assignment
from clusterlab.core.errors import BuildError
from clusterlab.core.formatting import format_points
from clusterlab.core.master import CellKind, Master
from clusterlab.evaluation.evaluator import Evaluation, Evaluator, Job
from clusterlab.runtime.verdicts import State


def validate_master(assignment: Assignment, master: Master, release: Master) -> dict[str, str]:
    """Returns the ids of the test cells that run inside the sandbox, each with the reason."""
    course = assignment.course
    key = compute_key(
        assignment,
        replace(course.grading, trust_submissions=False),
        course.config.Autograde.get("exclude_overwriting"),
    )
    if (sandboxed_tests := read_cached(assignment, "validation", key, dict[str, str])) is not None:
        return sandboxed_tests
    jobs = [
        Job("model", notebook=make_solved_notebook(master, release), diagnose_all=True),
        Job("release", notebook=json.dumps(release.notebook).encode(), explain=False),
    ]
    # The instructor's own code needs no confinement, but gets it wherever submissions would.
    with Evaluator(assignment, worker_count=1, trust=True) as evaluator:
        evaluations = {
            e.key: e for e in evaluator.evaluate(release.notebook, jobs, master.notebook)
        }
    faults = [
        *_find_model_faults(master, evaluations["model"]),
        *_find_release_faults(evaluations["release"]),
    ]
    if faults:
        raise BuildError("; ".join(faults))
    write_cached(assignment, "validation", key, evaluations["model"].sandboxed_tests)
    return evaluations["model"].sandboxed_tests


def make_solved_notebook(
    master: Master, release: Master, replacements: Mapping[str, str] | None = None
) -> bytes:
    """The release with the model answers, or with `replacements` for some cells, by id."""
    sources = {
        cell.id: cell.source
        for cell, raw in zip(master.cells, master.notebook["cells"], strict=True)
        if raw["metadata"].get("nbgrader", {}).get("solution")
    }
    return json.dumps(release.replace_sources(sources | dict(replacements or {}))).encode()


def _find_model_faults(master: Master, evaluation: Evaluation) -> Iterator[str]:
    result = evaluation.result
    for cell in master.get_cells(CellKind.TEST):
        task, verdict = result.tasks.get(cell.id), evaluation.verdicts.get(cell.id)
        if task is not None and not task.is_passed:
            causes = [f"{outcome.title}: {outcome.problem}" for outcome in task.failed]
            cause = task.error or ", ".join(causes) or "the cell's last value is partial credit"
            score, points = format_points(task.score), format_points(cell.points)
            yield f"the model answer earns {score} of {points} in {cell.id} ({cause})"
        elif verdict is not None and verdict.state != State.RIGHT:
            yield f"the model answer fails the visible check in {cell.id} ({verdict.symptom})"
    if result.attention or len(result.tasks) < len(master.tests):
        yield f"the model answers would need attention: {result.attention}"


def _find_release_faults(evaluation: Evaluation) -> Iterator[str]:
    if evaluation.result.retry:
        yield f"the untouched release cannot be graded: {evaluation.result.attention}"
    for cell_id, task in evaluation.result.tasks.items():
        if task.score > 0:
            score, points = format_points(task.score), format_points(task.points)
            yield (
                f"the untouched release earns {score} of {points} in {cell_id} "
                "(make its tests depend on an answer, or give it 0 points)"
            )
