"""The command `extend`."""

from argparse import Namespace
from datetime import datetime
from pathlib import Path

from clusterlab.cli.common import Commands, Lines, add_command, conclude, load_assignment
from clusterlab.core.errors import UsageError
from clusterlab.core.formatting import format_points
lazy from clusterlab.core.late_policy import load_late_policy
lazy from clusterlab.grading import extensions
lazy from clusterlab.records.grades import ClassGrades, load_class_grades, store_penalties
lazy from clusterlab.storage.records import Extension

TIME_FORMAT = "%Y-%m-%d %H:%M %Z"


def add_commands(commands: Commands) -> None:
    command = add_command(commands, "extend", "give or list extensions and excusals", run_extend)
    command.add_argument("assignment", metavar="ASSIGNMENT")
    source = command.add_mutually_exclusive_group()
    source.add_argument("student", metavar="STUDENT", nargs="?", help="an id, e-mail or name")
    source.add_argument("--from", dest="path", type=Path, metavar="CSV", help="one row a student")
    command.add_argument("--days", default="", help="extend the due date by this many days")
    command.add_argument("--until", default="", metavar="TIME", help="the student's own due date")
    command.add_argument("--excuse", action="store_true", help="no penalty, and no 0 if missing")
    command.add_argument(
        "--submitted", default="", metavar="TIME", help="when the current upload was handed in"
    )
    command.add_argument("--clear", action="store_true", help="remove the student's extension")
    command.add_argument("--force", action="store_true", help="accept a name that matches nobody")


def run_extend(options: Namespace) -> Lines:
    assignment = load_assignment(options.assignment)
    zone = load_late_policy(assignment).zone
    values = {"days": options.days, "until": options.until, "submitted": options.submitted}
    values["excused"] = "yes" if options.excuse else ""
    if any(values.values()) + options.clear != bool(options.student):
        raise UsageError(
            "Give a STUDENT with --days, --until, --excuse or --submitted, or --clear."
        )
    if options.path:
        updates = extensions.read_extension_file(options.path, zone)
        yield from extensions.update_extensions(assignment, updates, force=options.force)
    elif options.student:
        try:
            update = None if options.clear else extensions.parse_extension(values, zone)
        except ValueError as error:
            raise UsageError(f"Invalid extension: {error}.") from None
        yield from extensions.update_extensions(
            assignment, {options.student: update}, force=options.force
        )
    grades = load_class_grades(assignment)
    store_penalties(assignment, grades.grades)
    yield from list(format_extensions(grades)) or [f"{assignment.name} has no extensions."]
    yield from conclude(grades)


def format_extensions(grades: ClassGrades) -> Lines:
    for grade in grades.grades:
        given_time = grade.attempt.given_time if grade.attempt else None
        if terms := _format_terms(list(grade.extensions.values()), given_time):
            penalty = f"late penalty {format_points(grade.penalty)}"
            yield f"{grade.student}: {terms} ({penalty if grade.result else grade.status})"
    for key in grades.unmatched_keys:
        yield f"{key}: {_format_terms([grades.records.extensions[key]])} (matches no student yet)"


def _format_terms(extensions: list[Extension], given_time: datetime | None = None) -> str:
    terms = []
    for extension in extensions:
        terms += (
            [f"{extension.days:g} day{'s' * (extension.days != 1)} more"] if extension.days else []
        )
        terms += [f"due {extension.until:{TIME_FORMAT}}"] if extension.until else []
        terms += ["excused"] if extension.excused else []
    terms += [f"submitted {given_time:{TIME_FORMAT}}"] if given_time else []
    return ", ".join(terms)
