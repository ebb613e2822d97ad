"""nbgrader's own commands, with our settings and with none."""

import csv
import getpass
import json
import os
import shutil
import sys
from pathlib import Path

import nbgrader
import pytest
from helpers import (
    ASSIGNMENTS,
    edit_notebook,
    get_cell,
    grade_all,
    read_files,
    run_module,
    set_manual_mark,
)
from nbgrader.api import Gradebook
from support.masters import (
    create_small_course,
    list_plain_cells,
    load_assignment,
    make_answer,
    make_cell,
    make_hidden_test,
)

from clusterlab.core.master import Master
from clusterlab.core.samples import SampleFactory
from clusterlab.nbgrader_adapter.pipelines import build_assignment

STOCK_GRADING_SCRIPT = """
import sys
from nbgrader.apps import NbGraderAPI
from nbgrader.coursedir import CourseDirectory
api, (name, *students) = NbGraderAPI(CourseDirectory()), sys.argv[1:]
for result in [api.generate_assignment(name), *(api.autograde(name, s) for s in students)]:
    assert result["success"], result
"""


def load_scores(assignment):
    """By student and test cell."""
    with Gradebook(f"sqlite:///{assignment.course.gradebook_path}") as gradebook:
        return {
            notebook.student.id: {
                g.name: g.auto_score for g in notebook.grades if "test_" in g.name
            }
            for notebook in gradebook.notebook_submissions(assignment.name, assignment.name)
        }


def grade_with_stock_nbgrader(assignment):
    root = assignment.course.root
    (root / "nbgrader_config.py").write_text("")
    (root / "nbgrader_config.json").unlink(missing_ok=True)
    assignment.course.gradebook_path.unlink()
    (root / "stock_grading.py").write_text(STOCK_GRADING_SCRIPT)
    # Stock nbgrader runs `alembic` from PATH.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    run_module(
        root, "stock_grading", assignment.name, *assignment.list_students(), env={"PATH": path}
    )
    assert not list(root.glob("autograded/*/*/result.json"))
    return load_scores(assignment)


def test_round_trip_through_the_exchange(tmp_path):
    root, home, user = tmp_path / "course", tmp_path / "student", getpass.getuser()
    cells = [*list_plain_cells(), make_hidden_test("hidden", "assert double(123) == 246", 4)]
    assignment = create_small_course(root, cells)
    home.mkdir()
    exchange = ["lab", "--course=clusterlab", f"--Exchange.root={root / 'exchange'}"]
    for command in ("generate_assignment", "release_assignment"):
        run_module(root, "nbgrader", command, "lab")
    assert (root / "handouts/lab.zip").exists() and (root / "solutions/lab/lab.ipynb").exists()

    run_module(root, "nbgrader", "fetch_assignment", *exchange, cwd=home)
    samples = SampleFactory(assignment)
    work = samples.make_notebook(samples.get_solved_sources())
    # Stock nbgrader stops at a duplicate grade id, so a score shows that our grader ran.
    work["cells"].append(get_cell(work, "double") | {"id": "copy"})
    (home / "lab/lab.ipynb").write_text(json.dumps(work))
    run_module(root, "nbgrader", "submit", *exchange, cwd=home)
    run_module(root, "nbgrader", "collect", "lab")
    samples.submit("=truncated", b"{")
    run_module(root, "nbgrader", "autograde", "lab", "--notebook=lab")
    run_module(root, "nbgrader", "generate_feedback", "lab")
    release = run_module(root, "nbgrader", "release_feedback", "lab", check=False)
    assert "Released 1 of 2 pages" in release.stderr
    assert "Traceback" not in release.stderr
    run_module(root, "nbgrader", "fetch_feedback", *exchange, cwd=home)
    [page] = home.glob("lab/feedback/*/lab.html")
    assert page.read_bytes() == (root / "feedback" / user / "lab/lab.html").read_bytes()
    assert "double(123)" not in str(read_files(root / "feedback"))

    run_module(root, "nbgrader", "export")
    with (root / "grades.csv").open() as file:
        rows = {row["student_id"]: (row["score"], row["status"]) for row in csv.DictReader(file)}
    assert rows == {"'=truncated": ("", "needs attention"), user: ("7.0", "answers to mark")}

    # A page that a new mark contradicts is withdrawn from the exchange.
    [released] = root.glob("exchange/*/feedback/*.html")
    set_manual_mark(assignment, user, "why", 2)
    assert "Deleted the outdated feedback" in run_module(root, "clusterlab", "export", "lab").stdout
    assert not released.exists()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--no-execute", "--no-execute is not supported"),
        ("--notebook=other", "No master matches lab/other.ipynb"),
        ("--Autograde.create_student=False", "the gradebook has no student sample"),
    ],
)
def test_autograde_option_is_not_ignored(tmp_path, option, message):
    assignment = create_small_course(tmp_path, list_plain_cells())
    shutil.copytree(tmp_path / "source/lab", assignment.get_directory("submitted", "sample"))
    process = run_module(tmp_path, "nbgrader", "autograde", "lab", option, check=False)
    assert (process.returncode, message in process.stderr) == (1, True)
    assert not (tmp_path / "autograded").exists()


def test_autotest_scores_equal_stock_nbgrader(tmp_path):
    cells = [
        make_answer("square", "x * x"),
        make_cell("test", "test_visible", "### AUTOTEST square(2)", 1),
        make_hidden_test("hashed", "### HASHED AUTOTEST square(3); square(-4)", 2),
    ]
    assignment = create_small_course(tmp_path, cells)
    shutil.copy(Path(nbgrader.__file__).parent / "docs/source/user_guide/autotests.yml", tmp_path)
    build_assignment(assignment, execute_solution=False)
    samples = SampleFactory(assignment)
    samples.submit("blank", samples.release)
    samples.submit("right", samples.make_notebook({"square": "def square(x): return x**2"}))
    samples.submit("wrong", samples.make_notebook({"square": "def square(x): return x + x"}))
    grade_all(assignment)
    scores = load_scores(assignment)
    assert {student: sum(cells.values()) for student, cells in scores.items()} == {
        "blank": 0,
        "right": 3,
        "wrong": 1,
    }
    assert grade_with_stock_nbgrader(assignment) == scores
    assert (assignment.get_directory("release") / "lab.ipynb").read_bytes() == samples.release


@pytest.mark.parametrize("name", ASSIGNMENTS)
def test_reweighted_scores_equal_stock_nbgrader(course, name):
    """Every other answer is a mistake. One challenge gets points, and the other keeps 0."""
    assignment = course.get_assignment(name)
    tests = list(assignment.master.tests)
    new_points = {tests[0].id: 2.5, tests[1].id: 30, tests[-1].id: 5}
    assert tests[-1].points == tests[-2].points == 0
    with edit_notebook(assignment.master_path) as master:
        for cell_id, points in new_points.items():
            get_cell(master, cell_id)["metadata"]["nbgrader"]["points"] = points
    assignment = load_assignment(course.root, name)
    build_assignment(assignment, execute_solution=False)
    release = Master.read(assignment.get_directory("release") / f"{name}.ipynb")
    text = "\n".join(cell.source for cell in release.cells)
    for cell in release.graded_cells:
        assert f"{cell.title} ({cell.points:g} points)" in text

    samples = SampleFactory(assignment)
    functions = list(assignment.master.functions)
    mistakes = {f: samples.list_variants(f, wrong=True)[1].source for f in functions[1::2]}
    variants = samples.list_variants(functions[1], wrong=True)
    mistakes[functions[1]] = next(v.source for v in variants if v.name == "labels count from 1")
    samples.submit("sample", samples.make_notebook(samples.get_solved_sources() | mistakes))
    tasks = grade_all(assignment)["sample"].result.tasks
    scores = load_scores(assignment)["sample"]
    assert (scores[tests[0].id], scores[tests[-1].id]) == (2.5, 5)
    assert 0 < scores[tests[1].id] < 30
    assert sum(outcome.points for outcome in tasks[tests[1].id].outcomes) == pytest.approx(30)
    assert grade_with_stock_nbgrader(assignment) == {"sample": scores}
