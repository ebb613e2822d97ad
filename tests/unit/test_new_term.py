"""`clusterlab new-term` copies the instructor's work, and nothing of the students."""

import pytest
from helpers import grade_all, open_course, read_files
from support.lms_course import make_zip
from support.masters import create_small_course, list_plain_cells, load_assignment
from support.released_course import extract_released_course
from support.stored_class import create_sample_assignment

from clusterlab.cli.main import build_parser
from clusterlab.collection.collector import CollectOptions, collect_submissions
from clusterlab.core.errors import UsageError
from clusterlab.core.files import write_atomically
from clusterlab.nbgrader_adapter.pipelines import build_assignment
from clusterlab.scaffold.upgrade import Action, upgrade_course
from clusterlab.storage import rubrics
from clusterlab.storage.database import open_transaction

PAST, FUTURE = "2020-03-01 17:00 UTC", "2999-03-01 17:00 UTC"
BASIC_FILES = {".clusterlab-manifest.json", "nbgrader_config.py", "source/lab/lab.ipynb"}


@pytest.fixture
def old(tmp_path):
    return tmp_path / "old"


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new"


@pytest.fixture
def run_new_term(old, monkeypatch):
    def run(destination="../new"):
        monkeypatch.chdir(old)
        options = build_parser().parse_args(["new-term", destination])
        return "\n".join(options.run(options))

    return run


def write_files(root, names):
    for name in names:
        write_atomically(root / name, b"")


def test_only_authored_files_are_copied(old, new, run_new_term):
    create_small_course(
        old,
        list_plain_cells(),
        "c.AssignLatePenalties.plugin_class = 'penalty.Hourly'",
        "c.IncludeHeaderFooter.header = 'parts/header.ipynb'",
        "c.InstantiateTests.autotest_filename = 'tests.yml'",
        "c.CourseDirectory.feedback_directory = 'data/feedback'",
    )
    authored = {"data/points.csv", "source/lab/data/own.zip", "catalogue/lab/double.toml"}
    authored |= {"tests.yml", "README.md", "rates/__init__.py", "rates/hourly.py"}
    write_files(old, authored)
    write_atomically(old / "parts/header.ipynb", b'{"cells": [], "metadata": {}}')
    (old / "penalty.py").write_text("from rates import RATE")
    directories = "records submitted attempts autograded data/feedback reports exchange extensions"
    directories += " groups handouts release solutions .clusterlab source/lab/labkit"
    write_files(old, [f"{name}/s1/a.txt" for name in directories.split()])
    write_files(old, ["gradebook.db", "sheet.csv", "download.zip", "data/__pycache__/a.pyc"])
    write_files(old, ["regrades.md", "s1.py", "slides/a.pdf"])
    lines = run_new_term().splitlines()
    assert read_files(new).keys() == BASIC_FILES | authored | {"penalty.py", "parts/header.ipynb"}
    assert lines[1:] == [
        "Not copied; copy what the new term needs: regrades.md, s1.py, slides",
        "Next: cd ../new && clusterlab build",
    ]


@pytest.mark.parametrize(
    "setting",
    [
        "c.LatePolicy.due = {\n  'lab': PAST,  # é\n  'next': FUTURE,\n  'free': None,\n}",
        "c.LatePolicy.due = {'next': FUTURE, 'free': None}\nc.LatePolicy.due['lab'] = PAST",
        "c.LatePolicy.due = dict(next=FUTURE, free=None); x = 'é'\n"
        "if x == 'é': c.LatePolicy.due.update(lab=PAST); y = 1",
        "c.LatePolicy.due = {p.name: PAST for p in (Path(__file__).parent / 'source').iterdir()}\n"
        "c.LatePolicy.due |= dict(next=FUTURE, free=None)",
        "policy = c.LatePolicy\npolicy.due = dict(lab='2020-' + '03-01Z', next=FUTURE, free=None)",
    ],
)
def test_only_past_due_dates_are_removed(old, new, run_new_term, setting):
    setting = setting.replace("PAST", repr(PAST)).replace("FUTURE", repr(FUTURE))
    create_small_course(old, list_plain_cells(), setting, "c.LatePolicy.percent_per_day = 10")
    for name in ("next", "free"):
        (old / "source/lab").copy(old / "source" / name)
    assert "Set new dates in c.LatePolicy.due for lab:" in run_new_term()
    expected = {"due": {"next": FUTURE, "free": None}, "percent_per_day": 10}
    assert open_course(new).config.LatePolicy == expected
    assert PAST not in (new / "nbgrader_config.py").read_text()


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("CourseDirectory.db_url", "sqlite:///{old}/gradebook.db"),
        ("CourseDirectory.root", "{old}"),
        ("CourseDirectory.source_directory", "{old}/source"),
        ("CourseDirectory.autograded_directory", "../shared"),
        ("Exchange.root", "{old}/exchange"),
    ],
)
def test_shared_store_is_disabled(old, new, run_new_term, setting, value):
    create_small_course(old, list_plain_cells(), f"c.{setting} = {value.format(old=old)!r}")
    assert f"Removed c.{setting}, so that the terms do not share" in run_new_term()
    assert value.format(old=old) not in repr(open_course(new).config)
    assert read_files(new).keys() == BASIC_FILES


@pytest.mark.parametrize(
    ("destination", "setting", "message"),
    [
        (".", "", "not an empty directory"),
        ("nbgrader_config.py", "", "not an empty directory"),
        ("submitted/new", "", "is inside"),
        ("source/new", "", "is inside"),
        ("../new", "c.Exchange.update(root='../shared')", "c.Exchange.root would make both"),
        ("../new", "(Path(__file__).parent / 'roster.csv').read_text()", "roster.csv"),
    ],
)
def test_refusal_writes_nothing(old, tmp_path, run_new_term, destination, setting, message):
    write_files(old, ["roster.csv"])
    create_small_course(old, list_plain_cells(), setting)
    before = set(tmp_path.rglob("*"))
    with pytest.raises(UsageError, match=message):
        run_new_term(destination)
    assert set(tmp_path.rglob("*")) == before


def test_changed_item_points_are_reported(old, run_new_term):
    assignment = create_sample_assignment(old)
    write_files(old, ["nbgrader_config.py"])
    with open_transaction(assignment.course, write=True) as db:
        rubrics.create_tables(db)
        rubrics.write_item_points(db, assignment, "why", (2.5, 1.5))
    assert f"item points of why in {assignment.name} to 2.5, 1.5." in run_new_term()


def test_copy_with_moved_source_builds_collects_and_grades(old, new, run_new_term):
    create_small_course(old, list_plain_cells()[:-1])
    (old / "source").rename(old / "masters")
    with (old / "nbgrader_config.py").open("a") as config:
        config.write("c.CourseDirectory.source_directory = 'masters'\n")
    new.mkdir()
    run_new_term()
    assignment = load_assignment(new)
    build_assignment(assignment, execute_solution=False)
    download = new / "download.zip"
    download.write_bytes(make_zip({"s1.ipynb": (new / "masters/lab/lab.ipynb").read_bytes()}))
    collect_submissions(assignment, download, CollectOptions())
    assert {student: grade.total for student, grade in grade_all(assignment).items()} == {"s1": 3}


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_copy_takes_masters_that_upgrade_kept(old, new, run_new_term, is_upgraded):
    course = extract_released_course(old)
    if is_upgraded:
        upgrade_course(course)
    assert run_new_term().endswith("Next: cd ../new && clusterlab upgrade && clusterlab build")
    assert (new / "hourly_penalty.py").is_file()
    changes = upgrade_course(open_course(new))
    assert [c.action for c in changes if c.name.startswith("source/")] == [Action.REPLACE] * 2
