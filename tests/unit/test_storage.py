"""Stored grades: what invalidates them, and how manual marks follow the work."""

import json
import sqlite3
from contextlib import closing
from copy import deepcopy

import pytest
from helpers import edit_notebook, get_cell, open_course, read_files
from support.released_course import extract_released_course, read_released_totals

from clusterlab.core.errors import StorageError
from clusterlab.migrations.course import migrate_course, open_without_changes
from clusterlab.records.grades import load_student_grades
from clusterlab.records.student_grade import Status
from clusterlab.storage.freshness import FreshnessChecker
from clusterlab.storage.graded_work import store_graded_work
from clusterlab.storage.results import GradingResult, read_result

NAME, STUDENT = "kmeans_gmm", "sampleright"


@pytest.fixture
def released(tmp_path):
    return extract_released_course(tmp_path).get_assignment(NAME)


@pytest.fixture
def assignment(released):
    migrate_course(released.course)
    return released


def load_grade(assignment, student=STUDENT):
    reopened = open_course(assignment.course.root).get_assignment(NAME)
    return load_student_grades(reopened, [student])[0]


def load_totals(assignment):
    return {g.student: g.total for g in load_student_grades(assignment) if g.total is not None}


def get_result(assignment):
    result = read_result(assignment.get_directory("autograded", STUDENT))
    result.format = 2
    return result


def regrade(assignment, result, answer=None, attempt=None):
    """Store `result` as grading would, after a new attempt if one is given."""
    result = deepcopy(result)
    if answer is not None:
        result.answers["comparison"] = answer
    if attempt is not None:
        (assignment.get_directory("submitted", STUDENT) / "attempt.txt").write_text(attempt)
    inputs = FreshnessChecker(assignment).compute_inputs(STUDENT)
    store_graded_work(assignment, STUDENT, inputs, result, b"{}")
    return load_grade(assignment)


def append_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def test_course_can_be_read_without_changes(released):
    before = read_files(released.course.root)
    with open_without_changes(released.course) as course:
        assert load_totals(course.get_assignment(NAME)) == read_released_totals(NAME)
    assert read_files(released.course.root) == before


def test_migration_keeps_totals_and_archives_outdated_mark(assignment):
    assert load_totals(assignment) == read_released_totals(NAME)
    changed = load_grade(assignment, "samplechanged")
    assert (changed.points_so_far, changed.comments, changed.result.format) == (90, {}, 2)
    assert changed.archived_marks["comparison"].manual_score == 7


def test_mark_follows_its_answer(assignment):
    original = get_result(assignment)
    assert regrade(assignment, original, attempt="same answer").total == 100
    changed = regrade(assignment, original, "Another answer.", attempt="second")
    assert (changed.total, changed.points_so_far, changed.comments) == (None, 90, {})
    assert "changed since it was marked" in changed.reason
    restored = regrade(assignment, original, attempt="third")
    assert restored.total == 100
    assert restored.comments == {"comparison": "Sample comment for 9 points."}


def test_mark_stays_when_same_files_are_read_differently(assignment):
    assert regrade(assignment, get_result(assignment), "The answer, with a plot.").total == 100


@pytest.mark.parametrize("content", [None, '{"tasks": 3}'])
@pytest.mark.parametrize(("answer", "expected_total"), [(None, 100), ("Another answer.", None)])
def test_lost_result_does_not_detach_mark(assignment, content, answer, expected_total):
    original = get_result(assignment)
    path = assignment.get_directory("autograded", STUDENT) / "result.json"
    path.unlink() if content is None else path.write_text(content)
    assert "result.json is missing or corrupt" in load_grade(assignment).reason
    assert regrade(assignment, original, answer, attempt="second").total == expected_total


def test_mark_is_withheld_when_released_result_is_lost(released):
    original = get_result(released)
    (released.get_directory("autograded", STUDENT) / "result.json").unlink()
    migrate_course(released.course)
    grade = regrade(released, original, "Another answer.", attempt="second")
    assert (grade.total, grade.archived_marks["comparison"].manual_score) == (None, 9)


@pytest.mark.parametrize("attempt", [None, "second"])
def test_mark_survives_grader_fault(assignment, attempt):
    original = get_result(assignment)
    fault = GradingResult(tasks={}, attention="the grader failed", retry=True)
    assert regrade(assignment, fault, attempt=attempt).status is Status.ATTENTION
    assert regrade(assignment, original).total == 100


def test_marks_survive_update_of_checkout(released):
    original = get_result(released)
    append_text(released.course.root / "labkit" / "scenes.py", "# Updated by git.\n")
    migrate_course(released.course)
    assert regrade(released, original, "The answer, read differently.").total == 100


@pytest.mark.parametrize(
    "changes",
    [
        {"labkit/plots.py": "# A comment.\nFEW = 11\n", "labkit/scenes.py": "# A comment.\n"},
        {
            "labkit/datasets.py": "import json\ndef load_other(f):\n    return json.load(f)\n",
            "labkit/__init__.py": "from labkit.datasets import load_other\n",
            "labkit/examples.py": "EXAMPLES['other'] = {}\n",
            "catalogue/other/examples.py": "EXAMPLES = {}\n",
        },
        {"catalogue/kmeans_gmm/inertia.toml": "# A comment.\n", "data/data.csv": "\n"},
        {"nbgrader_config.py": "c.Grading.trust_submissions = True\n"},
        {f"submitted/{STUDENT}/{NAME}/receipt.json": "\n"},
    ],
)
def test_unrelated_change_keeps_total(assignment, changes):
    for name, text in changes.items():
        append_text(assignment.course.root / name, text)
    assert load_grade(assignment).total == 100


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("labkit/scenes.py", "def scene(*arguments): pass\n", "labkit/scenes.py"),
        ("labkit/chance.py", "PAIR_DRAWS = 5\n", "labkit/chance.py"),
        ("labkit/model.py", "np.random.seed(1)\n", "labkit/model.py"),
        ("data/data.txt", "0 0\n", "data/data.txt"),
        ("nbgrader_config.py", "c.Grading.seconds_per_call = 1\n", "c.Grading.seconds_per_call"),
        (f"submitted/{STUDENT}/{NAME}/{NAME}.ipynb", " ", "the submission"),
    ],
)
def test_relevant_change_is_named(assignment, name, text, expected):
    append_text(assignment.course.root / name, text)
    grade = load_grade(assignment)
    assert (grade.total, grade.status) == (None, Status.UNGRADED)
    assert grade.reason == f"changed since grading: {expected}: run clusterlab grade {NAME}"


@pytest.mark.parametrize(
    ("cell_id", "old", "new", "expected"),
    [
        ("test_inertia", "scene(803,", "scene(813,", "cell test_inertia"),
        ("given-mixture", "RandomState(0)", "RandomState(1)", "the given code cells"),
        ("test_inertia", "marks.total()", "# A comment.\nmarks.total()", None),
        ("show-start", "Your draw", "Your centroids", None),
        ("title", "three hours", "an afternoon", None),
    ],
)
def test_only_graded_code_invalidates_total(assignment, cell_id, old, new, expected):
    with edit_notebook(assignment.master_path) as master:
        cell = get_cell(master, cell_id)
        assert old in cell["source"]
        cell["source"] = cell["source"].replace(old, new)
    reason = f"changed since grading: {expected}: run clusterlab grade {NAME}" if expected else ""
    assert load_grade(assignment).reason == reason


def test_receipt_that_was_corrupt_before_migration_withholds_total(released):
    (released.get_directory("submitted", STUDENT) / "receipt.json").write_text('{"late": ')
    grade = load_grade(released)
    assert (grade.status, grade.total) == (Status.ATTENTION, None)
    assert grade.reason.endswith(f"run clusterlab collect {NAME} DOWNLOAD")


@pytest.mark.parametrize("content", [None, "{"])
def test_lost_records_are_reported(assignment, content):
    path = assignment.course.root / "records" / "course.json"
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(StorageError, match="(?i)course.json is .*restore it from a backup"):
        load_grade(assignment)


def test_restored_gradebook_gives_no_mark_to_new_answer(assignment):
    original, path = get_result(assignment), assignment.course.gradebook_path
    backup = path.read_bytes()
    regrade(assignment, original, "Another answer.", attempt="second")
    path.write_bytes(backup)
    assert load_grade(assignment).status is Status.UNGRADED
    assert regrade(assignment, original, "Another answer.").status is Status.TO_MARK


@pytest.mark.parametrize("answer", ["See answer.txt.", ""])
def test_mark_belongs_to_additions_too(assignment, answer):
    result = get_result(assignment)
    result.additions = ["The file's first version."]
    assert regrade(assignment, result, answer).total == 100
    assert regrade(assignment, result, answer, attempt="another file changed").total == 100
    result.additions = ["The file's second version."]
    assert regrade(assignment, result, answer, attempt="third").status is Status.TO_MARK


def test_newer_format_is_refused(assignment):
    path = assignment.get_directory("autograded", STUDENT) / "result.json"
    path.write_text(json.dumps({"format": 99}))
    with pytest.raises(StorageError, match="has format 99"):
        load_grade(assignment)


@pytest.mark.parametrize("is_recreated", [False, True])
def test_missing_gradebook_is_reported(assignment, is_recreated):
    path = assignment.course.gradebook_path
    path.unlink()
    if is_recreated:
        with closing(sqlite3.connect(path)) as db:
            db.execute("CREATE TABLE empty (id)")
    with pytest.raises(StorageError, match="restore it from a backup"):
        load_grade(assignment)
    assert path.exists() == is_recreated
