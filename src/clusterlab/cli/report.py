"""The commands `feedback`, `report` and `explain`."""

from argparse import Namespace

from clusterlab.cli.common import Commands, Lines, add_command, conclude, load_submitted_assignment
from clusterlab.core.errors import UsageError
lazy from clusterlab.records.grades import load_class_grades
lazy from clusterlab.reporting.class_report import write_report
lazy from clusterlab.reporting.explanation import format_explanation
lazy from clusterlab.reporting.feedback import write_feedback
lazy from clusterlab.reporting.summary import format_feedback_run
lazy from clusterlab.status import AssignmentStatus


def add_commands(commands: Commands) -> None:
    for name, purpose, run in [
        ("report", "write a page on the whole class in reports/", run_report),
        ("feedback", "write a page for each student, and a zip for the LMS", run_feedback),
        ("explain", "show the inputs and values of one student's failed tests", run_explain),
    ]:
        command = add_command(commands, name, purpose, run)
        command.add_argument("assignment", metavar="ASSIGNMENT")
        if run is run_explain:
            command.add_argument("student", metavar="STUDENT", help="an id, e-mail or name")


def run_feedback(options: Namespace) -> Lines:
    assignment = load_submitted_assignment(options.assignment)
    grades = load_class_grades(assignment)
    run = write_feedback(grades)
    yield from format_feedback_run(assignment, run)
    yield from conclude(grades)
    if not run.written:
        raise UsageError(f"No page was written. Run 'clusterlab grade {assignment.name}' first.")


def run_report(options: Namespace) -> Lines:
    grades = load_class_grades(load_submitted_assignment(options.assignment))
    yield f"Wrote {write_report(grades.assignment, grades.grades)}"
    yield from conclude(grades)


def run_explain(options: Namespace) -> Lines:
    grades = load_class_grades(load_submitted_assignment(options.assignment))
    student = grades.class_list.resolve_submitter(options.student)
    [grade] = [grade for grade in grades.grades if grade.student == student]
    yield from format_explanation(grades.assignment, grade)
    yield from ["", AssignmentStatus(grades).format_next_step()]
