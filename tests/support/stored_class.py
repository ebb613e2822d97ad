"""A class whose results are stored directly, so that its pages can be tested without grading."""

import json

from nbgrader.api import Gradebook
from support.written_work import create_assignment, make_cell
from traitlets.config import Config

from clusterlab.core.files import write_atomically
from clusterlab.core.master import CellKind
from clusterlab.core.rubric import AppliedItem, AppliedRubric
from clusterlab.migrations.course import migrate_course
from clusterlab.nbgrader_adapter.patches import patch_schema_version
from clusterlab.runtime.verdicts import Outcome
from clusterlab.storage import marked_work, rubrics
from clusterlab.storage.database import open_transaction
from clusterlab.storage.freshness import FreshnessChecker
from clusterlab.storage.gradebook import load_submission_records
from clusterlab.storage.graded_work import store_graded_work
from clusterlab.storage.results import GradingResult, TaskResult

MODEL_ANSWER = (
    "The mean lowers the sum of squared distances, because the gradient of that sum is zero "
    "exactly where the offsets from the centre cancel, and the sum is convex."
)
SCHEME = "**Marking scheme**\n\n- 3: names the sum $\\sum_n d_n^2$.\n- 1: says why."
RIGHT_CODE = "def centre(X):\n    return X.mean(axis=0)"
WRONG_CODE = "def centre(X):\n    total = X.sum(axis=0)\n    return total"
HIDDEN_FAILURE = Outcome(
    "any <shape> of *X*",
    4,
    False,
    "SECRET problem\x1b[2J",
    "SECRET-1\nSECRET-2",
    "SECRET-3",
    "SECRET-4",
)
PASSED = Outcome("one point", 5, True)


def create_sample_assignment(root, **late_policy):
    """A task of 9 points, a challenge of 0 points and a question of 4 points."""
    model_code = "def {}(X):\n    ### BEGIN SOLUTION\n    return MODEL_CODE\n    ### END SOLUTION"
    cells = [
        make_cell("code", "import numpy as np\nimport labkit", "imports", locked=True),
        make_cell("markdown", "## Task (9 points)\n\nFind $\\mu$.", "task", locked=True),
        make_cell("code", model_code.format("centre"), "centre", solution=True),
        make_cell("code", "check(centre)", "test_centre", grade=True, points=9),
        make_cell("markdown", "## Challenge\n\nGo on.", "challenge", locked=True),
        make_cell("code", model_code.format("spread"), "spread", solution=True),
        make_cell("code", "check(spread)", "test_spread", grade=True, points=0),
        make_cell("markdown", "## Question\n\nWhy the mean?", "prompt", locked=True),
        make_cell(
            "markdown", f"{MODEL_ANSWER}\n\n{SCHEME}", "why", grade=True, solution=True, points=4
        ),
    ]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    assignment = create_assignment(root, notebook)
    assignment.course.config.merge(Config({"LatePolicy": late_policy}))
    register_cells(assignment)
    migrate_course(assignment.course)
    return assignment


def register_cells(assignment):
    patch_schema_version()
    name, notebook = assignment.name, assignment.master_path.stem
    with Gradebook(f"sqlite:///{assignment.course.gradebook_path}") as book:
        book.add_assignment(name)
        book.add_notebook(notebook, name)
        for cell in assignment.master.graded_cells:
            book.add_grade_cell(cell.id, notebook, name, max_score=cell.points, cell_type="code")
        for cell in assignment.master.get_cells(CellKind.ANSWER, CellKind.QUESTION):
            book.add_solution_cell(cell.id, notebook, name)


def make_result(answer="Because.", is_right=True, **task_fields):
    fields = {"score": 9, "outcomes": [PASSED], "code": RIGHT_CODE}
    if not is_right:
        fields = {"score": 5, "outcomes": [PASSED, HIDDEN_FAILURE], "code": WRONG_CODE}
    challenge = TaskResult("spread", 0, 0, [Outcome("spread", 0, False)], attempted=False)
    tasks = {
        "test_centre": TaskResult("centre", points=9, **fields | task_fields),
        "test_spread": challenge,
    }
    return GradingResult(tasks=tasks, answers={"why": answer}, notes=["SECRET note"])


def store_result(assignment, student, result, code_cells=(), files=None):
    directory = assignment.get_directory("submitted", student)
    content = {assignment.master_path.name: repr(result)} | (files or {})
    for name, text in content.items():
        write_atomically(directory / name, text.encode())
    notebook = json.dumps({"cells": [make_cell("code", source) for source in code_cells]})
    inputs = FreshnessChecker(assignment).compute_inputs(student)
    store_graded_work(assignment, student, inputs, result, notebook.encode())


def set_mark(assignment, student, cell_id, score=None, comment=None, extra_credit=None):
    """Do what Formgrader does."""
    notebook_id = load_submission_records(assignment, student)[student].notebook_id
    key = {"notebook": notebook_id, "cell": cell_id}
    with open_transaction(assignment.course, write=True) as db:
        db.execute(
            f"""UPDATE grade SET manual_score = :score, extra_credit = :extra,
                needs_manual_grade = 0 WHERE {marked_work.CELL_ROWS}""",
            key | {"score": score, "extra": extra_credit},
        )
        query = f"UPDATE comment SET manual_comment = :comment WHERE {marked_work.CELL_ROWS}"
        db.execute(query, key | {"comment": comment})
    return notebook_id


def set_itemised_mark(assignment, student, cell_id, fractions, override=None, comment=None):
    rubric = rubrics.load_rubrics(assignment)[cell_id]
    items = [
        AppliedItem(i.text, i.points, f) for i, f in zip(rubric.items, fractions, strict=False)
    ]
    applied = AppliedRubric(rubric.points, tuple(items), override)
    notebook_id = set_mark(assignment, student, cell_id, applied.score, comment)
    with open_transaction(assignment.course, write=True) as db:
        rubrics.create_tables(db)
        query = "SELECT work_digest FROM clusterlab_work WHERE notebook_id = ? AND cell = ?"
        [digest] = db.execute(query, [notebook_id, cell_id]).fetchone()
        rubrics.write_selection(db, notebook_id, cell_id, digest, rubrics.Selection(applied))
