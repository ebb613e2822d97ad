"""The commands `status` and `roster`."""

from argparse import Namespace
from pathlib import Path

from clusterlab.cli.common import Commands, Lines, add_command, conclude_course, load_course
from clusterlab.core.errors import CourseError
from clusterlab.core.formatting import format_count, format_names
lazy from clusterlab.lms.registry import get_adapter, read_grade_sheet
lazy from clusterlab.migrations.course import open_without_changes
lazy from clusterlab.records.access import edit_records
lazy from clusterlab.records.grades import load_class_grades
lazy from clusterlab.records.roster import list_repeated_names, remember_students
lazy from clusterlab.status import AssignmentStatus


def add_commands(commands: Commands) -> None:
    purpose = "show where each assignment stands, and what to do next"
    command = add_command(commands, "status", purpose, run_status)
    command.add_argument("assignment", metavar="ASSIGNMENT", nargs="?", help="default: all")

    purpose = "remember the students of a grade sheet, so that any of their names or ids will do"
    command = add_command(commands, "roster", purpose, run_roster)
    command.add_argument("sheet", type=Path, metavar="FILE")
    command.add_argument("--replace", action="store_true", help="forget those who are not in it")


def run_status(options: Namespace) -> Lines:
    with open_without_changes(load_course()) as course:
        name = options.assignment
        for index, assignment in enumerate(course.select_assignments(name)):
            yield from [""] if index else []
            try:
                status = AssignmentStatus(load_class_grades(assignment))
            except CourseError as error:
                if name:
                    raise
                yield from [assignment.name, f"  {error}"]
            else:
                yield from [*status.format_lines(), status.format_next_step()]


def run_roster(options: Namespace) -> Lines:
    course, sheet = load_course(), read_grade_sheet(options.sheet)
    with course.lock(), edit_records(course) as records:
        before = set(records.roster)
        listed = set(remember_students(records, sheet).values())
        absent = [student.id for student in records.roster if student not in listed]
        if options.replace:
            records.roster = [student for student in records.roster if student in listed]
    source = f"{get_adapter(sheet.lms).title}'s sheet" if sheet.lms else options.sheet.name
    yield f"Read {format_count(len(listed), 'student')} from {source}: {len(listed - before)} new."
    if skipped_count := len(sheet.students) - len(listed):
        yield f"Left out {format_count(skipped_count, 'row')} with no name or id of its own."
    if repeated := list_repeated_names(records.roster, listed):
        yield (
            "The roster has another student of the same name, with other ids. If they are one "
            f"person, give a sheet that has both ids: {format_names(repeated)}"
        )
    if absent:
        action = "Forgot" if options.replace else "Kept, unless you add --replace,"
        yield f"{action} those who are not in it: {format_names(absent)}"
    yield from conclude_course(course.list_assignments())
