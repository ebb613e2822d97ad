"""`clusterlab upgrade` on the frozen course of release 1.0."""

import shutil

import pytest
from helpers import (
    ASSIGNMENTS,
    ROOT,
    edit_notebook,
    get_cell,
    grade_all,
    open_course,
    read_files,
    run_module,
)
from support.released_course import extract_released_course, read_released_totals

from clusterlab.cli.main import build_parser
from clusterlab.core.errors import CourseError
from clusterlab.core.files import write_atomically
from clusterlab.core.samples import SampleFactory
from clusterlab.nbgrader_adapter.pipelines import build_assignment
from clusterlab.records.grades import load_student_grades
from clusterlab.scaffold import upgrade
from clusterlab.scaffold.manifest import is_outdated
from clusterlab.scaffold.template import create_course
from clusterlab.scaffold.upgrade import Action, upgrade_course

RELEASED_TOTALS = {name: read_released_totals(name) for name in ASSIGNMENTS}


def load_totals(root, names=ASSIGNMENTS):
    return {
        name: {
            grade.student: grade.total
            for grade in load_student_grades(open_course(root).get_assignment(name))
            if grade.total is not None
        }
        for name in names
    }


def remove_graded_work(root):
    for directory in [root / "submitted", *root.glob("autograded/*/")]:
        shutil.rmtree(directory)
    (root / "gradebook.db").unlink()


def reset_to_unbuilt(root):
    remove_graded_work(root)
    shutil.rmtree(root / "release")


def append_comment(path):
    path.write_bytes(path.read_bytes() + b"# Edited.\n")


def test_totals_survive_and_new_work_is_graded(tmp_path):
    course = extract_released_course(tmp_path)
    samples = SampleFactory(course.get_assignment("kmeans_gmm"))
    samples.submit("sample-new", samples.make_notebook(samples.get_solved_sources()))
    with pytest.raises(CourseError, match="clusterlab upgrade"):
        grade_all(samples.assignment)
    masters = [assignment.master_path.read_bytes() for assignment in course.list_assignments()]

    output = run_module(tmp_path, "clusterlab", "upgrade").stdout
    assert "Removed labkit/diagnosis.py" in output
    assert "Kept source/kmeans_gmm/kmeans_gmm.ipynb, which has graded work" in output
    assert "Kept nbgrader_config.py, which you edited" in output
    assert [a.master_path.read_bytes() for a in course.list_assignments()] == masters
    assert load_totals(tmp_path) == RELEASED_TOTALS
    assert not is_outdated(course)

    for name in ASSIGNMENTS:
        grades = grade_all(open_course(tmp_path).get_assignment(name), force=True)
        if name == "kmeans_gmm":
            assert grades["sample-new"].result.points == 90
    # A forced run asks again about the automatic score that a marker had accepted.
    expected = {s: t for s, t in RELEASED_TOTALS["kmeans_gmm"].items() if s != "sampleresolved"}
    assert load_totals(tmp_path)["kmeans_gmm"] == expected
    assert load_totals(tmp_path)["gmm_cancer"] == RELEASED_TOTALS["gmm_cancer"]


def test_unedited_course_becomes_new_course(tmp_path):
    root, expected = tmp_path / "old", tmp_path / "new"
    course = extract_released_course(root)
    reset_to_unbuilt(root)
    config = (root / "nbgrader_config.py").read_text()
    (root / "nbgrader_config.py").write_text(config.partition("c.AssignLatePenalties")[0])
    with edit_notebook(course.get_assignment("kmeans_gmm").master_path) as master:
        get_cell(master, "load")["execution_count"] = 1
    changes = upgrade_course(course)
    assert {change.action for change in changes} == {Action.ADD, Action.REPLACE, Action.REMOVE}
    create_course(expected)
    expected_files, actual_files = read_files(expected), read_files(root)
    assert {name: actual_files[name] for name in expected_files} == expected_files
    assert upgrade_course(course) == []


def test_edited_labkit_is_kept_and_new_masters_still_build(tmp_path):
    course = extract_released_course(tmp_path)
    reset_to_unbuilt(tmp_path)
    for path in tmp_path.glob("labkit/*.py"):
        append_comment(path)
    edited = read_files(tmp_path / "labkit")
    upgrade_course(course)
    upgraded = read_files(tmp_path / "labkit")
    for name, content in edited.items():
        is_harness = f"labkit/{name}" in upgrade.V1_HARNESS_FILES
        assert upgraded[f"{name}.old" if is_harness else name] == content
    assert upgraded["plots.py.new"] == (ROOT / "labkit" / "plots.py").read_bytes()
    # Build proves that the model answers earn every point.
    assert build_assignment(course.get_assignment("kmeans_gmm"), execute_solution=False).handouts


def test_edited_master_and_deleted_assignment_are_respected(tmp_path):
    course = extract_released_course(tmp_path)
    reset_to_unbuilt(tmp_path)
    shutil.rmtree(tmp_path / "source" / "gmm_cancer")
    path = course.get_assignment("kmeans_gmm").master_path
    with edit_notebook(path) as master:
        get_cell(master, "title")["source"] += " Edited."
    edited = path.read_bytes()
    upgrade_course(course)
    assert (path.read_bytes(), (tmp_path / "source" / "gmm_cancer").exists()) == (edited, False)
    assert (tmp_path / "source" / "kmeans_gmm.ipynb.new").is_file()
    assert course.get_assignment("kmeans_gmm").list_own_files() == {}


@pytest.mark.parametrize("output", ["release/kmeans_gmm/a.ipynb", "handouts/kmeans_gmm.zip"])
def test_built_master_is_replaced_only_on_request(tmp_path, monkeypatch, output):
    def run_upgrade(*arguments):
        options = build_parser().parse_args(["upgrade", *arguments])
        return "\n".join(options.run(options))

    def read_assignment(root, name):
        master = (root / "source" / name / f"{name}.ipynb").read_bytes()
        return read_files(root / "catalogue" / name) | {"master": master}

    extract_released_course(tmp_path)
    reset_to_unbuilt(tmp_path)
    write_atomically(tmp_path / output, b"")
    monkeypatch.chdir(tmp_path)
    original = read_assignment(tmp_path, "kmeans_gmm")
    for _ in range(2):
        assert "'clusterlab upgrade --replace kmeans_gmm'" in run_upgrade()
        assert original.items() <= read_assignment(tmp_path, "kmeans_gmm").items()
    assert (tmp_path / "source" / "kmeans_gmm.ipynb.new").is_file()
    assert read_assignment(tmp_path, "gmm_cancer") == read_assignment(ROOT, "gmm_cancer")
    run_upgrade("--replace", "kmeans_gmm")
    assert read_assignment(tmp_path, "kmeans_gmm") == read_assignment(ROOT, "kmeans_gmm")
    assert run_upgrade().startswith("The course is up to date.\nNext: clusterlab build")


def test_graded_master_is_kept_despite_request(tmp_path):
    changes = upgrade_course(extract_released_course(tmp_path), ASSIGNMENTS)
    assert [c.action for c in changes if c.name.startswith("source/")] == [Action.KEEP_GRADED] * 2


def test_interrupted_upgrade_resumes(tmp_path, monkeypatch):
    course = extract_released_course(tmp_path)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(upgrade, "_carry_grades_forward", interrupt)
        upgrade_course(course)
    assert is_outdated(course)
    upgrade_course(course)
    assert load_totals(tmp_path) == RELEASED_TOTALS


def test_upgrade_does_not_revive_outdated_grades(tmp_path):
    course = extract_released_course(tmp_path)
    with edit_notebook(course.get_assignment("kmeans_gmm").master_path) as master:
        test = get_cell(master, "test_inertia")
        test["source"] = test["source"].replace("scene(803,", "scene(813,")
    upgrade_course(course)
    assert load_totals(tmp_path) == RELEASED_TOTALS | {"kmeans_gmm": {}}
