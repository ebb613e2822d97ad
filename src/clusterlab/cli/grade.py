"""The command `grade`."""

from argparse import Namespace

from clusterlab.cli.common import (
    Commands,
    Lines,
    add_command,
    conclude,
    load_submitted_assignment,
    parse_positive_integer,
    resolve_submitters,
)
lazy from clusterlab.nbgrader_adapter.pipelines import grade_assignment
lazy from clusterlab.records.grades import load_class_grades
lazy from clusterlab.reporting.summary import format_closing_table
lazy from clusterlab.status import list_late_flag_advice


def add_commands(commands: Commands) -> None:
    command = add_command(commands, "grade", "grade what has changed in submitted/", run_grade)
    command.add_argument("assignment", metavar="ASSIGNMENT")
    command.add_argument("--student", help="grade only this student: an id, e-mail or name")
    command.add_argument(
        "--workers", type=parse_positive_integer, help="default: one for each core"
    )
    command.add_argument("--force", action="store_true", help="grade unchanged work too")
    command.add_argument(
        "--trust",
        action="store_true",
        help="where code cannot be confined, run it with all your own rights",
    )


def run_grade(options: Namespace) -> Lines:
    assignment = load_submitted_assignment(options.assignment)
    students = assignment.list_students()
    if options.student:
        students = sorted({*resolve_submitters(assignment, [options.student])} & {*students})
    run = grade_assignment(
        assignment, students, worker_count=options.workers, force=options.force, trust=options.trust
    )
    grades, names = load_class_grades(assignment), set(students)
    selected = [grade for grade in grades.grades if grade.student in names]
    yield from format_closing_table(assignment, selected, run.graded, run.changes)
    yield from list_late_flag_advice(assignment.name, selected)
    yield from conclude(grades)
