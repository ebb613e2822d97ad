"""`clusterlab demo`: the whole job on a sample class, in a copy of the course."""

from pathlib import Path

from clusterlab.core.course import CONFIG_FILE, Assignment, Course
from clusterlab.core.errors import UsageError
from clusterlab.core.files import remove_tree
from clusterlab.core.samples import SampleFactory
from clusterlab.nbgrader_adapter.pipelines import build_assignment, grade_assignment
from clusterlab.records.grades import load_class_grades
from clusterlab.reporting.class_report import write_report
from clusterlab.reporting.feedback import write_feedback
from clusterlab.reporting.summary import format_closing_table
from clusterlab.scaffold.template import COURSE_PATHS, copy_course, get_template_directory
from clusterlab.status import AssignmentStatus

MARKER_FILE = ".made-by-demo"
WRONG_SUBMISSION_COUNT = 8


def create_demo_course(course: Course) -> Course:
    """Replace demo/ with a copy of `course` that has no students and the default settings."""
    root = course.root / "demo"
    if root.exists() and not (root / MARKER_FILE).exists():
        raise UsageError(f"{root} was not made by the demo. Move it away first.")
    remove_tree(root)
    root.mkdir()
    (root / MARKER_FILE).write_text("clusterlab demo replaces this directory each time it runs.\n")
    names = [name for name in COURSE_PATHS if name != CONFIG_FILE]
    copy_course(course.root, root, [*names, "release", "solutions"])
    # The course's own settings could point at the real gradebook.
    copy_course(get_template_directory(), root, [CONFIG_FILE])
    return Course.find(root)


def grade_sample_class(assignment: Assignment) -> tuple[list[str], Path]:
    """Returns the grading summary with the status, and the path of the class report."""
    build_assignment(assignment)
    _submit_samples(SampleFactory(assignment))
    graded = grade_assignment(assignment, assignment.list_students(), trust=True).graded
    grades = load_class_grades(assignment)
    write_feedback(grades)
    status, selected = AssignmentStatus(grades), [g for g in grades.grades if g.attempt]
    lines = format_closing_table(assignment, selected, graded)
    lines += [
        "",
        f"$ clusterlab status {assignment.name}",
        *status.format_lines(),
        status.format_next_step(),
    ]
    return lines, write_report(assignment, grades.grades)


def _submit_samples(samples: SampleFactory) -> None:
    solved = samples.make_notebook(samples.get_solved_sources())
    samples.submit("sample-solved", solved)
    samples.submit("sample-blank", samples.release)
    samples.submit("sample-renamed", solved, "my homework (1).ipynb")
    samples.submit("sample-cut-off", samples.release[: len(samples.release) // 2])
    for number in range(1, WRONG_SUBMISSION_COUNT + 1):
        sources = samples.draw_sources(number, wrong_share=0.15 + 0.05 * number)
        samples.submit(f"sample-wrong-{number}", samples.make_notebook(sources))
