"""What several test files need."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
lazy from nbgrader.api import Gradebook

from clusterlab.core.course import Course
from clusterlab.nbgrader_adapter.pipelines import grade_assignment
from clusterlab.records.grades import load_student_grades
from clusterlab.sandbox import confinement

ROOT = Path(__file__).resolve().parents[1]
ASSIGNMENTS = ["kmeans_gmm", "gmm_cancer"]
AUTOMATIC = {"kmeans_gmm": 90, "gmm_cancer": 80}
FIGURES = json.loads((ROOT / "tests" / "fixtures" / "handout-figures.json").read_bytes())
open_course = Course.find


def require(is_available, requirement):
    return pytest.mark.skipif(
        not is_available and not os.environ.get("CI"), reason=f"needs {requirement}"
    )


needs_confinement = require(not confinement.check_sandbox_support(), "Linux with Landlock")


def run_module(root, *command, check=True, **options):
    """Run a module as a user would, in a virtual environment that is not activated."""
    home = {name: str(root / ".home") for name in ("JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR")}
    env = os.environ | home | {"PATH": os.defpath} | options.pop("env", {})
    process = subprocess.run(
        [sys.executable, "-m", *map(str, command)],
        cwd=options.pop("cwd", root),
        env=env,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert not check or process.returncode == 0, process.stdout + process.stderr
    return process


def grade_all(assignment, **options):
    grade_assignment(assignment, assignment.list_students(), trust=True, **options)
    return {grade.student: grade for grade in load_student_grades(assignment)}


def get_lost_points(grade):
    """The points lost in each function that lost any."""
    tasks = grade.result.tasks.values()
    return {task.function: task.points - task.score for task in tasks if task.score < task.points}


def make_code_cell(source):
    return {
        "cell_type": "code",
        "source": source,
        "metadata": {},
        "outputs": [],
        "execution_count": None,
    }


def make_markdown_cell(source):
    return {"cell_type": "markdown", "source": source, "metadata": {}}


def get_cell_index(notebook, cell_id):
    return [cell.get("id") for cell in notebook["cells"]].index(cell_id)


def get_cell(notebook, cell_id):
    return notebook["cells"][get_cell_index(notebook, cell_id)]


@contextmanager
def edit_notebook(path):
    notebook = json.loads(path.read_bytes())
    for cell in notebook["cells"]:
        cell["source"] = "".join(cell["source"])
    yield notebook
    path.write_text(json.dumps(notebook))


def read_files(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def set_manual_mark(assignment, student, cell_id, score, comment=None):
    """Do what Formgrader does when a marker enters a score."""
    with Gradebook(f"sqlite:///{assignment.course.gradebook_path}") as book:
        key = (cell_id, assignment.name, assignment.name, student)
        grade = book.find_grade(*key)
        grade.manual_score, grade.needs_manual_grade = score, False
        if comment:
            book.find_comment(*key).manual_comment = comment
        book.db.commit()
