"""Marking between real grading and real feedback, with each kind of manually graded cell."""

import pytest
from support.masters import create_small_course, list_plain_cells, make_cell, make_text

from clusterlab.core.rubric import AppliedItem, AppliedRubric
from clusterlab.core.samples import SampleFactory
from clusterlab.marking.changes import save_changes
from clusterlab.marking.messages import Change, Mark
from clusterlab.marking.session import start_session
from clusterlab.nbgrader_adapter.pipelines import build_assignment, grade_assignment
from clusterlab.records.grades import load_class_grades, load_student_grades
from clusterlab.reporting.feedback import write_feedback

TASK = """Write tidy code.

=== BEGIN MARK SCHEME ===
- 1: names are clear
- 1: no dead code
=== END MARK SCHEME ==="""
CODE_QUESTION = """### BEGIN SOLUTION
print(double(21))
# Marking scheme
# - 1: prints the result
### END SOLUTION"""
SOURCES = {"double": "def double(x):\n    return x + x", "why": "It commutes.", "show": "print(42)"}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    task = make_cell("given", "style", TASK, 2, cell_type="markdown")
    task["metadata"]["nbgrader"]["task"] = True
    cells = [
        *list_plain_cells(),
        make_text("heading", "## Show it\n\nPrint a doubled number."),
        make_cell("question", "show", CODE_QUESTION, 1),
        task,
    ]
    assignment = create_small_course(tmp_path_factory.mktemp("course"), cells)
    build_assignment(assignment, execute_solution=False)
    factory = SampleFactory(assignment)
    for student in ("sample1", "sample2"):
        factory.submit(student, factory.make_notebook(SOURCES))
    factory.submit("sample3", b'{"cells": [')
    grade_assignment(assignment, assignment.list_students(), worker_count=1)
    return start_session(assignment)


def get_submission_id(session, student):
    return next(key for key, grade in session.grades.items() if grade.student == student)


def test_each_kind_of_cell_is_shown(session):
    index, submission = session.build_index(), get_submission_id(session, "sample1")
    assert [section.id for section in index.sections] == ["why", "show", "style", ":attention"]
    assert [len(index.cells[cell].items) for cell in ("why", "show", "style")] == [0, 1, 2]
    assert "Print a doubled number" in index.cells["show"].reference_html
    assert "print(42)" in session.load_content(submission, "show").html
    task_reference = index.cells["style"].reference_html
    assert "Write tidy code" in task_reference and "Model answer" not in task_reference
    assert "x + x" in session.load_content(submission, "style").html
    assert {entry.cell for entry in index.entries if entry.group} == {"why", "show"}
    assert sum(entry.needs_attention for entry in index.entries) == 4


def test_marks_reach_the_totals_and_the_feedback(session):
    assignment, index, changes = session.assignment, session.build_index(), []
    for entry in index.entries:
        cell, state = index.cells[entry.cell], entry.state
        items = tuple(AppliedItem(item.text, item.points, 0.5) for item in cell.items)
        rubric = AppliedRubric(cell.points, items, None if items else 1.0)
        mark = Mark(rubric, f"Comment on {entry.cell.replace('_', ' ')}.", False)
        versions = state.work_version, state.mark_version
        changes.append(Change(entry.submission, entry.cell, *versions, mark, "page", 1))
    assert {result.outcome for result in save_changes(assignment, changes).results} == {"saved"}
    grade_assignment(assignment, ["sample1"], worker_count=1, force=True)
    grades = load_student_grades(assignment)
    assert [grade.total for grade in grades] == [5.5, 5.5, 3.5]
    write_feedback(load_class_grades(assignment))
    pages = {
        student: (assignment.get_directory("feedback", student) / "lab.html").read_text("utf-8")
        for student in ("sample1", "sample3")
    }
    for text in ("names are clear", "prints the result", "Comment on style", "Comment on why"):
        assert text in pages["sample1"]
    assert "Comment on test double" in pages["sample3"]
