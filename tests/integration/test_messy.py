"""Right answers keep their points, whatever damage the notebook has."""

import copy
import json

import nbformat
import pytest
from helpers import (
    get_cell,
    get_cell_index,
    get_lost_points,
    grade_all,
    make_code_cell,
    make_markdown_cell,
    needs_confinement,
    read_files,
)

from clusterlab.core.master import CellKind
from clusterlab.core.samples import SAMPLE_ANSWER, SampleFactory
from clusterlab.records.student_grade import Status

NAME = "kmeans_gmm.ipynb"
WRONG = "def inertia(X, centroids, index):\n    return 0.0"
WITH_HELPER = "def inertia(X, centroids, index):\n    return total(X - centroids[index])"
HELPER = "def total(offsets):\n    return (offsets**2).sum()"


def insert_cells(cell_id, *sources, answer=None):
    def change(notebook):
        if answer:
            get_cell(notebook, "inertia")["source"] = answer
        index = get_cell_index(notebook, cell_id)
        notebook["cells"][index:index] = map(make_code_cell, sources)

    return change


def replace_answer(source):
    return insert_cells("inertia", answer=source)


def prepend_lines(lines):
    return lambda notebook: get_cell(notebook, "inertia").update(
        source=lines + get_cell(notebook, "inertia")["source"]
    )


def replace_closest(line):
    return lambda notebook: get_cell(notebook, "findClosestCentroids").update(
        source=f"import os, signal\ndef findClosestCentroids(X, c):\n    {line}"
    )


def duplicate_cells(notebook):
    notebook["cells"] = [copy.deepcopy(cell) for cell in notebook["cells"] for _ in range(2)]


def split_cell(key, *markers):
    def change(notebook):
        cell, index = get_cell(notebook, key), get_cell_index(notebook, key)
        cuts = [0, *map(cell["source"].index, markers), None]
        pieces = [cell["source"][a:b].rstrip() for a, b in zip(cuts, cuts[1:], strict=False)]
        notebook["cells"][index : index + 1] = [cell | {"source": piece} for piece in pieces]

    return change


def remove_metadata(notebook):
    notebook["metadata"] = {}
    for cell in notebook["cells"]:
        cell["metadata"] = {}
        del cell["id"]


def keep_answer_cells(notebook):
    notebook["cells"] = [c for c in notebook["cells"] if c["metadata"]["nbgrader"]["solution"]]


def move_answer_to_new_cell(notebook):
    get_cell(notebook, "comparison")["source"] = "YOUR ANSWER HERE"
    notebook["cells"].insert(
        get_cell_index(notebook, "comparison") + 1, make_markdown_cell(SAMPLE_ANSWER)
    )


def move_answer_into_question(notebook):
    get_cell(notebook, "question-comparison")["source"] += f"\n\n{SAMPLE_ANSWER}"
    del notebook["cells"][get_cell_index(notebook, "comparison")]


def reuse_helper_name(notebook):
    get_cell(notebook, "inertia")["source"] = f"{HELPER}\n{WITH_HELPER}"
    get_cell(notebook, "kmeans_plus_plus")["source"] += "\ndef total(a, b):\n    return a + b"


def add_raw_helper(notebook):
    insert_cells("inertia", HELPER, answer=WITH_HELPER)(notebook)
    old = make_markdown_cell("def total(offsets): return 0") | {"cell_type": "raw"}
    notebook["cells"].insert(get_cell_index(notebook, "inertia"), old)


SCRATCH = [
    "!pip install torch",
    "%matplotlib inline\n%load_ext autoreload",
    "%%bash\nls -l",
    "from google.colab import drive\ndrive.mount('/content/drive')",
    "name = input('Name? ')",
    "exit()",
    "import os; os._exit(1)",
    "while True: pass",
    "print('x' * 30_000_000)",
    "this is not Python (",
    "   print('indented')",
]
HARMLESS = {
    "untouched": lambda notebook: None,
    "duplicated": duplicate_cells,
    "split": split_cell("Maximization", "    N_k = ", "        centred ="),
    "split-after-signature": split_cell("inertia", '    """Sum'),
    "split-answer": split_cell("comparison", "EM raises"),
    "reversed": lambda notebook: notebook["cells"].reverse(),
    "only-answers": keep_answer_cells,
    "no-metadata": remove_metadata,
    "retyped-markdown": lambda notebook: get_cell(notebook, "inertia").update(cell_type="markdown"),
    "retyped-raw": lambda notebook: get_cell(notebook, "GMM_EM").update(cell_type="raw"),
    "answer-retyped-code": lambda notebook: get_cell(notebook, "comparison").update(
        cell_type="code"
    ),
    "answer-in-new-cell": move_answer_to_new_cell,
    "answer-under-question": move_answer_into_question,
    "new-cell-above-stub": insert_cells(
        "inertia", HELPER, WITH_HELPER, answer="def inertia(*a):\n    raise NotImplementedError()"
    ),
    "fixed-at-the-end": insert_cells("progress", HELPER, WITH_HELPER, answer=WRONG),
    "experiment-at-the-end": insert_cells("progress", WRONG),
    "helper-below": insert_cells("progress", HELPER, answer=WITH_HELPER),
    "helpers-share-a-name": reuse_helper_name,
    "alias": replace_answer(f"{HELPER}\ninertia = lambda X, c, i: total(X - c[i])"),
    "star-import": insert_cells(
        "load", "from numpy import *", answer=f"def total(o): return square(o).sum()\n{WITH_HELPER}"
    ),
    "table-filled-later": insert_cells(
        "load",
        "P = {}",
        "P['power'] = 2",
        "def total(o): return (o ** P['power']).sum()",
        answer=WITH_HELPER,
    ),
    "late-library-import": replace_answer(
        "import sqlite3, scipy.signal\n"
        f"from sklearn.utils.extmath import squared_norm as total\n{WITH_HELPER}"
    ),
    "rebound": insert_cells("show-elbow", "X = K = np = mul_normal = None", "inertia = 3.5"),
    "scratch": insert_cells("inertia", *SCRATCH),
    "input-before-definition": prepend_lines("name = input()\n%time 1\n!ls\n"),
    "timed-cell": prepend_lines("%%time\n"),
    "noisy": replace_answer(
        "def inertia(X, c, i):\n    print('x' * 30_000_000); np.log(0); display(X)\n"
        "    open('log.txt', 'a').write('hi')\n    return ((X - c[i]) ** 2).sum()"
    ),
    "needed-cell-hangs-later": insert_cells("progress", "while True: np = np"),
    "method-added": replace_answer(
        f"{HELPER}\nnp.total = total\ndef inertia(X, c, i):\n    inertia.calls += 1\n"
        "    return np.total(X - c[i])\ninertia.calls = 0"
    ),
    "filled-by-a-helper": replace_answer(
        "P, Q = {}, []\ndef fill(p): p[0] = 1; Q.append(1)\nfill(P)\n"
        f"def total(o): return (o ** (P[0] + Q[0])).sum()\n{WITH_HELPER}"
    ),
    "import-undone-by-a-given-cell": insert_cells(
        "imports", "from numpy.random import multivariate_normal"
    ),
    "builtin-shadowed-later": insert_cells(
        "progress", "sum = 0", answer="def inertia(X, c, i): return sum(((X - c[i]) ** 2).flat)"
    ),
    "right-between-wrong": insert_cells(
        "progress", f"{WRONG} + 1", answer=f"{WRONG}\n{HELPER}\n{WITH_HELPER}"
    ),
    "old-helper-switched-off": add_raw_helper,
    "timed-lines": replace_answer(
        "%time P = 2\ndef inertia(X, c, i):\n    J = %time ((X - c[i]) ** P).sum()\n    return J"
    ),
    "display-variable": replace_answer(
        "def inertia(X, c, i): return ((X - c[i]) ** 2).sum() + 0 * len(first_index)"
    ),
    "many-questions": lambda notebook: notebook["cells"].append(make_markdown_cell("Why?\n" * 501)),
    "other-kernel": lambda notebook: notebook["metadata"].update(kernelspec={"name": "conda-base"}),
    "broken-given-cells": lambda notebook: get_cell(notebook, "given-mixture").update(
        source="oops("
    ),
}
FATAL = {
    "endless-loop": replace_closest("while True: pass"),
    "swallows-interrupts": replace_closest(
        "while True:\n        try:\n            while True: pass\n        except: pass"
    ),
    "segfault": replace_closest("import ctypes; ctypes.string_at(0)"),
    "exits": replace_closest("os._exit(0)"),
    "allocates": replace_closest("return [bytearray(10**8) for _ in iter(int, 1)]"),
    "recursion": replace_closest("return findClosestCentroids(X, c)"),
    "syntax-error": replace_closest("return (1"),
}
UNREADABLE = {
    "empty-file": ({NAME: b""}, "not whole JSON"),
    "cut-off": ({NAME: b'{"cells": [{"cell_'}, "not whole JSON"),
    "deep": ({NAME: b"[" * 100_000}, "cannot read"),
    "only-a-pdf": ({"work.pdf": b"%PDF-1.7\xff"}, "no notebook"),
    "other-assignment": ({NAME: b'{"cells": [7, {"source": 1}]}'}, "none of this assignment's"),
    "too-large": ({NAME: b" " * 2_000_001}, "larger than 2 MB"),
}


@pytest.fixture(scope="module")
def samples(new_course):
    samples = SampleFactory(
        new_course(seconds_per_call=1, notebook_megabytes=2).get_assignment("kmeans_gmm")
    )

    def make_variant(change):
        notebook = samples.make_notebook(samples.get_solved_sources())
        change(notebook)
        return notebook

    for student, change in (HARMLESS | FATAL).items():
        samples.submit(student, make_variant(change))
    solved = json.dumps(make_variant(lambda notebook: None))
    submitted_files = {student: contents for student, (contents, _) in UNREADABLE.items()} | {
        "renamed": {"work/hw (1).IPYNB.txt": solved.encode()},
        "no-extension": {"homework": solved.encode()},
        "byte-order-mark": {NAME: solved.encode("utf-8-sig")},
        "copy-beside-blank": {NAME: samples.release, "kmeans_gmm-Copy1.ipynb": solved.encode()},
        "stray-files": {NAME: solved.encode(), "numpy.py": b"1/0", "labkit/__init__.py": b"1/0"},
        "blank": {NAME: samples.release},
        "blank-beside-cut-off": {NAME: samples.release, "final.ipynb": solved[:99].encode()},
        "answer-in-a-file": {NAME: samples.release, "answers.pdf": b"%PDF"},
        "with-a-draft": {
            NAME: solved.encode(),
            "draft.ipynb": solved.replace("A sample answer", "An older, longer answer").encode(),
        },
        "bad-time": {NAME: solved.encode(), "timestamp.txt": b"soon"},
    }
    for student, contents in submitted_files.items():
        for name, content in contents.items():
            samples.submit(student, content, name)
    samples.submit(
        "missing-package", make_variant(replace_answer(f"from nowhere import total\n{WITH_HELPER}"))
    )
    refused = f"def total(o): __import__('os').chmod('.', 0o700); return 0\n{WITH_HELPER}"
    samples.submit("blocked", make_variant(replace_answer(refused)))
    merged = samples.make_notebook({})
    get_cell(merged, "hand-in")["source"] += "\n聚类"
    samples.submit("answer-in-a-given-cell", merged)
    stray = samples.make_notebook({})
    stray["cells"].append(
        make_markdown_cell("My answer is that the mixture has a covariance for each cluster.")
    )
    samples.submit("answer-elsewhere", stray)
    samples.assignment.get_directory("submitted", "link").mkdir(parents=True)
    (samples.assignment.get_directory("submitted", "link") / NAME).symlink_to(
        samples.assignment.master_path
    )
    return samples


@pytest.fixture(scope="module")
def graded(samples):
    before = read_files(samples.assignment.course.get_directory("submitted"))
    graded = grade_all(samples.assignment)
    assert read_files(samples.assignment.course.get_directory("submitted")) == before
    return graded


@pytest.mark.parametrize(
    "student",
    [*HARMLESS, "renamed", "no-extension", "byte-order-mark", "copy-beside-blank", "stray-files"],
)
def test_damaged_notebook_keeps_points_and_answer(graded, student):
    result = graded[student].result
    assert (result.points, graded[student].status) == (90, Status.TO_MARK), result.notes
    assert result.answers["comparison"].split() == SAMPLE_ANSWER.split()


@pytest.mark.parametrize("student", FATAL)
def test_hang_or_crash_costs_one_task(graded, student):
    assert get_lost_points(graded[student]) == {"findClosestCentroids": 10}
    assert graded[student].result.tasks["test_findClosestCentroids"].symptom


@pytest.mark.parametrize(
    ("student", "note"),
    [
        ("duplicated", "inertia is defined more than once"),
        ("split", "was joined to"),
        ("retyped-raw", "is not a code cell"),
        ("no-metadata", "inertia was found by its name"),
        ("renamed", "graded work/hw (1).IPYNB.txt"),
        ("copy-beside-blank", "graded kmeans_gmm-Copy1.ipynb, the best of 2"),
        ("endless-loop", "findClosestCentroids ran out of time"),
        ("segfault", "findClosestCentroids crashed"),
        ("syntax-error", "has a syntax error"),
        ("answer-elsewhere", "whether it was put elsewhere"),
    ],
)
def test_repair_is_noted(graded, student, note):
    assert note in "; ".join(graded[student].result.notes)
    assert graded["untouched"].result.notes == []


@pytest.mark.parametrize(
    ("student", "cause"),
    [
        *((student, cause) for student, (_, cause) in UNREADABLE.items()),
        ("link", "it is a link"),
        ("blank-beside-cut-off", "cannot read final.ipynb"),
        ("missing-package", "No module named 'nowhere'"),
        pytest.param("blocked", "PermissionError", marks=needs_confinement),
        ("bad-time", "timestamp.txt"),
    ],
)
def test_ungradable_submission_is_flagged(graded, student, cause):
    assert (graded[student].status, graded[student].total) == (Status.ATTENTION, None)
    assert cause in graded[student].reason


def test_only_certain_blank_scores_zero(graded):
    assert (graded["blank"].status, graded["blank"].total) == (Status.GRADED, 0)
    for student in ("answer-elsewhere", "answer-in-a-file", "answer-in-a-given-cell"):
        assert graded[student].status is Status.TO_MARK


def test_final_answer_precedes_draft(graded):
    answer = graded["with-a-draft"].result.answers["comparison"]
    assert answer.startswith(SAMPLE_ANSWER)
    assert "*In draft.ipynb:*\n\nAn older" in answer


def test_answers_are_matched_to_questions(course):
    samples = SampleFactory(course.get_assignment("gmm_cancer"))
    notebook = samples.make_notebook({"convergence": "One."})
    pasted = get_cell(notebook, "convergence") | {"source": "Two."}
    notebook["cells"][get_cell_index(notebook, "improvement")] = pasted
    notebook["cells"].insert(
        get_cell_index(notebook, "uncertainty"), make_code_cell("print('Three.')")
    )
    samples.submit("sample", notebook)
    grade = grade_all(samples.assignment)["sample"]
    answers = grade.result.answers
    assert (answers["convergence"], answers["improvement"]) == ("One.", "Two.")
    assert "Three." in answers["uncertainty"]
    assert sum(map(bool, answers.values())) == 3
    assert len(grade.pending) == sum(
        cell.points > 0 for cell in samples.master.get_cells(CellKind.QUESTION)
    )


def test_slow_cells_count_toward_submission_limit(new_course):
    limits = {"seconds_per_submission": 2}
    samples = SampleFactory(new_course(**limits).get_assignment("kmeans_gmm"))
    slow = "import time\n" + "inertia = time.sleep(0.3)\n" * 99
    samples.submit("sample", samples.make_notebook({"inertia": slow}))
    assert "exceeded seconds_per_submission (2)" in grade_all(samples.assignment)["sample"].reason


def test_graded_notebook_is_valid(samples, graded):
    for student in graded:
        notebook = nbformat.read(samples.assignment.get_directory("autograded", student) / NAME, 4)
        nbformat.validate(notebook)
        ids = [c.metadata.nbgrader.grade_id for c in notebook.cells if "nbgrader" in c.metadata]
        assert ids == [cell.id for cell in samples.master.cells]
