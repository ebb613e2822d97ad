"""Build, audit and grade, as both clusterlab's commands and nbgrader's run them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clusterlab.building.handout_state import list_handout_paths
from clusterlab.building.leaks import list_withheld_files, refuse_leaking_files
from clusterlab.building.staging import list_overriding_files, stage_assignment
from clusterlab.building.validation import validate_master
from clusterlab.core.course import Assignment
from clusterlab.core.errors import BuildError, UsageError
from clusterlab.grading.scheduler import GradingRun, grade_submissions
from clusterlab.nbgrader_adapter.directories import (
    is_solution_current,
    write_release_and_handouts,
    write_solution_directory,
)
from clusterlab.nbgrader_adapter.options import refuse_unsupported_options
from clusterlab.nbgrader_adapter.release import Release, load_release, register_release
from clusterlab.storage.gradebook import load_roster
lazy from clusterlab.building.audit import AuditReport, run_audit
lazy from clusterlab.nbgrader_adapter import converters

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class BuildReport:
    handouts: list[Path]
    # The ids of the test cells that run inside the sandbox, each with the reason.
    sandboxed_tests: dict[str, str]
    # Files beside the master that are left out of the release.
    withheld_files: list[str]
    # Files beside the master that are used instead of the course's.
    overriding_files: list[str]

    def list_notes(self) -> list[str]:
        notes = [f"  {cell_id} {reason}" for cell_id, reason in self.sandboxed_tests.items()]
        if notes:
            heading = (
                "These test cells run inside the sandbox, where a submission could alter them:"
            )
            notes.insert(0, heading)
        if self.withheld_files:
            names = ", ".join(self.withheld_files)
            notes.append(f"Not released, since only hidden or omitted parts name them: {names}")
        if self.overriding_files:
            names = ", ".join(self.overriding_files)
            notes.append(
                "Using your own files beside the master instead of the course's "
                f"(delete one to use the course's): {names}"
            )
        return notes


def build_assignment(assignment: Assignment, *, execute_solution: bool = True) -> BuildReport:
    """A master that fails leaves the release, the handouts and the gradebook as they were."""
    with _open_build(assignment) as release:
        master, notebook = release.parse_master(), release.parse_release()
        refuse_leaking_files(assignment, notebook)
        sandboxed_tests = validate_master(assignment, master, notebook)
        # Figures differ in their bytes between machines, so execute only after a change.
        if execute_solution and not is_solution_current(assignment, master):
            write_solution_directory(assignment, master)
        if not assignment.course.config.GenerateAssignment.get("no_database"):
            register_release(assignment, release)
        withheld_files = list_withheld_files(assignment, notebook)
        write_release_and_handouts(assignment, master, release.text, withheld_files)
        return BuildReport(
            list_handout_paths(assignment),
            sandboxed_tests,
            withheld_files,
            list_overriding_files(assignment),
        )


def build_solution(assignment: Assignment) -> None:
    with _open_build(assignment) as release:
        write_solution_directory(assignment, release.parse_master())


def audit_assignment(assignment: Assignment, *, mutate: bool = True) -> AuditReport:
    with _open_build(assignment) as release:
        master, notebook = release.parse_master(), release.parse_release()
        validate_master(assignment, master, notebook)
        return run_audit(assignment, master, notebook, mutate=mutate)


def grade_assignment(
    assignment: Assignment,
    students: Sequence[str],
    *,
    worker_count: int | None = None,
    force: bool = False,
    trust: bool = False,
) -> GradingRun:
    config = assignment.course.config
    refuse_unsupported_options(config, "grading")
    may_create = config.Autograde.get("create_student", True)
    if not may_create and (unknown := sorted(set(students) - load_roster(assignment).keys())):
        raise UsageError(
            f"create_student is False, and the gradebook has no student {', '.join(unknown)}. "
            "Add each with 'nbgrader db student add'."
        )
    run = grade_submissions(
        assignment,
        list(students),
        stage=stage_assignment,
        make_notebooks=_make_validated_notebooks,
        worker_count=worker_count,
        force=force,
        trust=trust,
    )
    apply_permissions(assignment, "Autograde", run.graded)
    return run


def apply_permissions(assignment: Assignment, converter_name: str, students: Sequence[str]) -> None:
    """Honour nbgrader's `permissions` and `groupshared`, if the course sets them."""
    config = assignment.course.config
    options = {*config.BaseConverter, *config[converter_name]}
    if "permissions" in options or config.CourseDirectory.get("groupshared"):
        converters.set_permissions(assignment, converter_name, students)


def _make_validated_notebooks(assignment: Assignment) -> tuple[dict[str, Any], dict[str, Any]]:
    with _prefix_errors(f"Cannot grade {assignment.name}"):
        release = load_release(assignment)
        master, notebook = release.parse_master(), release.parse_release()
        validate_master(assignment, master, notebook)
    register_release(assignment, release)
    return notebook.notebook, master.notebook


@contextmanager
def _open_build(assignment: Assignment) -> Iterator[Release]:
    refuse_unsupported_options(assignment.course.config, "build")
    with assignment.course.lock():
        logger.debug("staging %s", assignment.name)
        stage_assignment(assignment)
        with _prefix_errors(f"Cannot build {assignment.name}"):
            yield load_release(assignment)


@contextmanager
def _prefix_errors(prefix: str) -> Iterator[None]:
    try:
        yield
    except BuildError as error:
        raise BuildError(f"{prefix}: {str(error).removesuffix('.')}.") from error
