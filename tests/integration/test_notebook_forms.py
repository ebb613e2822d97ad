"""A task whose check says Right earns all its points, or the submission needs attention."""

import asyncio
import os
import shutil
import tomllib
from concurrent.futures import ThreadPoolExecutor

import nbformat
import pytest
from helpers import (
    ASSIGNMENTS,
    ROOT,
    get_cell,
    get_cell_index,
    get_lost_points,
    grade_all,
    make_code_cell,
    make_markdown_cell,
    needs_confinement,
)
from nbclient import NotebookClient
from support.notebook_forms import SUBMITTED_FILES, generate_notebook

from clusterlab.core.samples import SampleFactory
from clusterlab.records.student_grade import Status

CASES = tomllib.loads((ROOT / "tests/fixtures/notebook_forms.toml").read_text("utf-8"))["case"]
GENERATED_COUNT = int(os.environ.get("CLUSTERLAB_GENERATED_NOTEBOOKS", 2))
RIGHT_INERTIA = "def inertia(X, c, i):\n    {}\n    return ((X - c[i]) ** 2).sum()"
# Each is saved with Right, and loses points here for the given cause.
STALE_ANSWERS = {
    "older-numpy": (RIGHT_INERTIA.format("best = np.Inf"), "np.Inf"),
    "deleted-helper": (RIGHT_INERTIA.format("validate(X)"), "name 'validate' is not defined"),
}
# Each is right on the student's machine, and cannot work here.
UNRUNNABLE_ANSWERS = {
    "shell-output": "lines = !echo 2\npower = int(lines[0])\n" + RIGHT_INERTIA.format("power"),
    "unsubmitted-script": "%run /home/student/helpers.py\n" + RIGHT_INERTIA.format("validate(X)"),
    "large-array": "table = np.zeros((3000, 3000, 20))\n" + RIGHT_INERTIA.format("table"),
    "wrapped-refusal": RIGHT_INERTIA.format("__import__('psutil').Process().memory_info()"),
    "jupyter-only": "if 'ZMQ' in str(get_ipython()):\n    import tqdm\n"
    + RIGHT_INERTIA.format("tqdm"),
}
# Only the visible check, which runs under labkit's timeout, gets the right answer.
CHECK_ONLY_ANSWER = RIGHT_INERTIA.format(
    "assert 'labkit' in map(__import__('sys').monitoring.get_tool, range(6))"
)
SLOW_CLOSEST = """
def findClosestCentroids(X, centroids):
    while len(X) >= 80:
        pass
    return ((X[:, None] - centroids) ** 2).sum(axis=2).argmin(axis=1)
"""


def build_case(samples, case):
    notebook = samples.make_notebook(samples.get_solved_sources())
    cells, index = notebook["cells"], get_cell_index(notebook, case["function"])
    cells[index]["source"] = case.get("source", cells[index]["source"])
    raw = [make_markdown_cell(s) | {"cell_type": "raw"} for s in case.get("raw_cells_before", [])]
    cells[index:index] = [*map(make_code_cell, case.get("cells_before", [])), *raw]
    cells[:0] = map(make_code_cell, case.get("cells_at_start", []))
    cells += map(make_code_cell, case.get("cells_at_end", []))
    return notebook


def save_verdict(notebook, function, text):
    output = {"output_type": "display_data", "metadata": {}, "data": {"text/plain": [text]}}
    get_cell(notebook, f"test_{function}")["outputs"] = [output]
    return notebook


@pytest.fixture(scope="module")
def graded(new_course):
    course = new_course(seconds_per_call=2)
    factories = {name: SampleFactory(course.get_assignment(name)) for name in ASSIGNMENTS}
    for case in CASES:
        samples = factories[case["assignment"]]
        samples.submit(case["label"], build_case(samples, case))
        for name, text in case.get("files", {}).items():
            samples.submit(case["label"], text.encode(), name)
    samples = factories["kmeans_gmm"]
    solved = samples.get_solved_sources()
    for student, (source, _) in STALE_ANSWERS.items():
        notebook = samples.make_notebook(solved | {"inertia": source})
        samples.submit(student, save_verdict(notebook, "inertia", "Right. inertia passes."))
        samples.submit(f"{student}-unsaved", save_verdict(notebook, "inertia", "Not yet."))
    for student, source in UNRUNNABLE_ANSWERS.items():
        samples.submit(student, samples.make_notebook(solved | {"inertia": source}))
    samples.submit("check-only", samples.make_notebook(solved | {"inertia": CHECK_ONLY_ANSWER}))
    samples.submit("forged-verdict", save_verdict(samples.make_notebook({}), "inertia", "Right."))
    slow = solved | {"findClosestCentroids": SLOW_CLOSEST}
    samples.submit("slow-on-large-input", samples.make_notebook(slow))
    for handout in (course.root / "handouts").glob("kmeans_gmm*.ipynb"):
        notebook = nbformat.read(handout, 4)
        for cell in notebook.cells:
            cell.source = solved.get(cell.id, cell.source)
        samples.submit("single-file", notebook)
    return {
        s: g for f in factories.values() for s, g in grade_all(f.assignment).items() if g.result
    }


@pytest.mark.parametrize(
    "label", [*(case["label"] for case in CASES if not case.get("is_inexact")), "single-file"]
)
def test_right_notebook_earns_all_points(graded, label):
    assert (get_lost_points(graded[label]), graded[label].result.attention) == ({}, "")


@pytest.mark.parametrize(
    "case", [c for c in CASES if c.get("is_inexact")], ids=lambda c: c["label"]
)
def test_inexact_answer_is_not_right(graded, case):
    result = graded[case["label"]].result
    task = result.tasks[f"test_{case['function']}"]
    assert task.is_passed or task.symptom
    assert result.attention == ""


@pytest.mark.parametrize("student", STALE_ANSWERS)
def test_saved_right_verdict_flags_lost_points(graded, student):
    assert (graded[student].status, graded[student].total) == (Status.ATTENTION, None)
    assert "inertia was saved with Right" in graded[student].reason
    assert STALE_ANSWERS[student][1] in graded[student].reason
    assert graded[student].result.doubtful == ["test_inertia"]
    assert graded[f"{student}-unsaved"].status is Status.TO_MARK


@needs_confinement
@pytest.mark.parametrize("student", UNRUNNABLE_ANSWERS)
def test_unrunnable_answer_is_flagged(graded, student):
    assert "inertia lost points, perhaps only on this machine" in graded[student].reason


def test_saved_verdict_earns_nothing(graded):
    assert graded["forged-verdict"].result.points == 0


def test_passing_check_flags_lost_points(graded):
    assert "inertia passes its check but lost points" in graded["check-only"].reason


def test_slow_input_costs_only_its_own_tests(graded):
    outcomes = graded["slow-on-large-input"].result.tasks["test_findClosestCentroids"].outcomes
    failed = [outcome for outcome in outcomes if not outcome.passed]
    assert 0 < len(failed) < len(outcomes)
    assert all("ran out of time" in o.problem and "..." in o.arguments for o in failed)
    assert list(get_lost_points(graded["slow-on-large-input"])) == ["findClosestCentroids"]


def run_in_kernel(notebook, directory):
    """Restart and Run All, without the figures. Errors do not stop it."""
    notebook = nbformat.from_dict(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "code" and "if ready(" in cell.source or cell.id == "progress":
            cell.metadata.tags = ["skip-execution"]
    resources = {"metadata": {"path": str(directory)}}
    client = NotebookClient(notebook, allow_errors=True, timeout=300, resources=resources)
    return asyncio.run(client.async_execute())


def test_generated_notebooks_match_real_kernel(course, tmp_path):
    factories = [SampleFactory(course.get_assignment(name)) for name in ASSIGNMENTS]

    def submit_generated(seed):
        samples, directory = factories[seed % len(factories)], tmp_path / str(seed)
        shutil.copytree(samples.assignment.get_directory("release"), directory)
        for name, content in SUBMITTED_FILES.items():
            (directory / name).write_bytes(content)
            samples.submit(f"seed-{seed}", content, name)
        notebook, forms, mistaken = generate_notebook(samples, seed)
        executed = run_in_kernel(notebook, directory)
        samples.submit(f"seed-{seed}", executed)
        texts = {
            name: [
                o.get("data", {}).get("text/plain", "")
                for o in get_cell(executed, f"test_{name}").outputs
            ]
            for name in forms
        }
        return forms, mistaken, {n for n in forms if any(t.startswith("Right.") for t in texts[n])}

    with ThreadPoolExecutor(2) as threads:
        notebooks = list(threads.map(submit_generated, range(GENERATED_COUNT)))
    graded = {s: g for f in factories for s, g in grade_all(f.assignment).items() if g.result}
    disagreements, right_count = [], 0
    for seed, (forms, mistaken, right) in enumerate(notebooks):
        lost = get_lost_points(graded[f"seed-{seed}"]).keys()
        disagreements += [(seed, name, forms[name]) for name in (right & lost) | (mistaken - lost)]
        right_count += len(right)
    task_count = sum(len(forms) for forms, _, _ in notebooks)
    mistake_count = sum(len(mistaken) for _, mistaken, _ in notebooks)
    print(f"{task_count} tasks: {right_count} Right in the kernel, {mistake_count} mistaken")
    assert disagreements == []
    assert right_count > task_count / 2
