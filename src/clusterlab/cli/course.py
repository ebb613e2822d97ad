"""The commands `init`, `upgrade`, `new-term` and `demo`."""

import shlex
from argparse import Namespace
from pathlib import Path

from clusterlab.cli.common import Commands, Lines, add_command, conclude_course, load_course
from clusterlab.core.formatting import format_count
lazy from clusterlab.core.course import Course
lazy from clusterlab.demo import create_demo_course, grade_sample_class
lazy from clusterlab.scaffold.new_term import create_term
lazy from clusterlab.scaffold.template import create_course
lazy from clusterlab.scaffold.upgrade import KEEP_ACTIONS, Action, upgrade_course


def add_commands(commands: Commands) -> None:
    init = add_command(commands, "init", "make a new course directory", run_init)
    init.add_argument("directory", type=Path, metavar="DIR")
    purpose = "update a course that an earlier release made"
    add_command(commands, "upgrade", purpose, run_upgrade).add_argument(
        "--replace",
        action="extend",
        nargs="+",
        default=[],
        metavar="ASSIGNMENT",
        help="replace its master although its handout is built, unless it is edited or graded",
    )
    purpose = "copy the course with no student's data and no past due dates"
    new_term = add_command(commands, "new-term", purpose, run_new_term)
    new_term.add_argument("directory", type=Path, metavar="DIRECTORY")
    add_command(commands, "demo", "build a copy of the course and grade a sample class", run_demo)


def run_init(options: Namespace) -> Lines:
    create_course(options.directory)
    yield f"Made a course in {options.directory}."
    yield f"Next: cd {shlex.quote(options.directory.as_posix())} && clusterlab build"


def run_upgrade(options: Namespace) -> Lines:
    changes = upgrade_course(Course.find(Path.cwd()), options.replace)
    descriptions = {
        Action.ADD: "Added {name}",
        Action.REPLACE: "Replaced {name}",
        Action.REMOVE: "Removed {name}",
        Action.KEEP_EDITED: "Kept {name}, which you edited. The new version is {other}",
        Action.KEEP_GRADED: "Kept {name}, which has graded work. The new version is {other}",
        Action.KEEP_BUILT: "Kept {name}, whose handout is built. The new version is {other}",
        Action.RETIRE_EDITED: "Moved your edited {name} to {other}: the tool supplies it",
    }
    for action, description in descriptions.items():
        for change in changes:
            if change.action is action:
                yield description.format(name=change.name, other=change.other_version)
    if built := sorted({c.assignment for c in changes if c.action is Action.KEEP_BUILT}):
        yield (
            "Students may be working on a built handout. If none is, run "
            f"'clusterlab upgrade --replace {' '.join(built)}'."
        )
    if written := sum(change.action not in KEEP_ACTIONS for change in changes):
        yield f"Updated {format_count(written, 'file')}."
        yield "Next: clusterlab build"
    else:
        yield "Nothing else needs an update." if changes else "The course is up to date."
        yield from conclude_course(Course.find(Path.cwd()).list_assignments())


def run_new_term(options: Namespace) -> Lines:
    term = create_term(Course.find(Path.cwd()), options.directory)
    yield f"Copied the course to {options.directory}, with no student's data."
    yield from term.notices
    upgrade = "clusterlab upgrade && " if term.needs_upgrade else ""
    yield f"Next: cd {shlex.quote(options.directory.as_posix())} && {upgrade}clusterlab build"


def run_demo(options: Namespace) -> Lines:
    course, reports = create_demo_course(load_course()), []
    for assignment in course.list_assignments():
        yield f"Building {assignment.name} and grading a sample class..."
        summary, report = grade_sample_class(assignment)
        reports.append(report)
        yield from ["", *summary, ""]
    yield f"Graded notebooks: {course.get_directory('autograded')}"
    yield f"Feedback pages:   {course.get_directory('feedback')}"
    yield from (f"Class report:     {report}" for report in reports)
    yield f"Next: cd {shlex.quote(str(course.root))} && clusterlab status"
