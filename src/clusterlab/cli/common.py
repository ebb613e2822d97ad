"""What the command modules share."""

import argparse
import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from clusterlab.core.errors import CourseError, UsageError
lazy from clusterlab.core.course import Assignment, Course
lazy from clusterlab.records.access import load_records
lazy from clusterlab.records.class_list import ClassList
lazy from clusterlab.records.grades import ClassGrades, load_class_grades
lazy from clusterlab.reporting.outdated import remove_outdated_files
lazy from clusterlab.reporting.summary import format_removal
lazy from clusterlab.scaffold.manifest import is_outdated
lazy from clusterlab.status import AssignmentStatus

type Commands = argparse._SubParsersAction[argparse.ArgumentParser]
type Lines = Iterable[str]
logger = logging.getLogger(__name__)


def add_command(
    commands: Commands, name: str, purpose: str, run: Callable[[argparse.Namespace], Lines]
) -> argparse.ArgumentParser:
    """Register a command. `run` takes the parsed options and returns the lines to print."""
    command = commands.add_parser(name, help=purpose, description=purpose)
    command.set_defaults(run=run)
    return command


def parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def load_course() -> Course:
    course = Course.find(Path.cwd())
    if is_outdated(course):
        logger.warning("an earlier release made this course. Run 'clusterlab upgrade'.")
    return course


def load_assignment(name: str) -> Assignment:
    return load_course().get_assignment(name)


def load_submitted_assignment(name: str) -> Assignment:
    assignment = load_assignment(name)
    if not assignment.list_students():
        raise UsageError(f"Nothing has been handed in. Run 'clusterlab collect {name} PATH' first.")
    return assignment


def resolve_submitters(assignment: Assignment, names: Iterable[str]) -> list[str]:
    """The directory in submitted/ of each student whom the user named."""
    class_list = ClassList(assignment, load_records(assignment.course))
    return [class_list.resolve_submitter(name) for name in names]


def conclude(grades: ClassGrades) -> Lines:
    """How a command ends: it deletes what the grades now contradict, and gives the next step."""
    for key in grades.unmatched_keys:
        logger.warning("the extension for %r matches no student. Correct it, or clear it.", key)
    yield from format_removal(remove_outdated_files(grades))
    yield AssignmentStatus(grades).format_next_step()


def conclude_course(assignments: Iterable[Assignment]) -> Lines:
    """For a command on several assignments, whose own work is done whatever their state."""
    for assignment in assignments:
        try:
            yield from conclude(load_class_grades(assignment))
        except CourseError as error:
            yield f"Next: correct {assignment.name}. {error}"
