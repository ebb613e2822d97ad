"""What builds, grades; and what fails to build changes nothing."""

import json
from zipfile import ZipFile

import pytest
from helpers import edit_notebook, get_cell, grade_all, read_files, run_module
from support.masters import (
    append_config,
    create_small_course,
    list_plain_cells,
    load_assignment,
    make_answer,
    make_cell,
    make_hidden_test,
    make_notebook,
    make_question,
    make_text,
    write_master,
)

from clusterlab.core.errors import BuildError, UsageError
from clusterlab.core.files import write_atomically
from clusterlab.core.master import Master
from clusterlab.core.samples import SampleFactory
from clusterlab.nbgrader_adapter.pipelines import build_assignment
from clusterlab.storage.gradebook import load_registered_points

GENERATED_DIRECTORIES = ("release", "solutions", "handouts")
SECRET_IMAGE = "U0VDUkVUSU1BR0U="


def read_generated_files(root):
    return {name: read_files(root / name) for name in GENERATED_DIRECTORIES}


@pytest.fixture(scope="module")
def plain_build(tmp_path_factory):
    """A plain nbgrader assignment, with something to hide on each channel."""
    root = tmp_path_factory.mktemp("plain")
    output = {"output_type": "stream", "name": "stdout", "text": "SECRET"}
    answer = "limit = 7 # SECRET\nopen('written.txt', 'w').write('SECRET')"
    attachments = {"a.png": {"image/png": SECRET_IMAGE}}
    cells = [
        *list_plain_cells(),
        make_cell("answer", "limit", answer, outputs=[output]),
        make_hidden_test("limit", "assert limit == int(open('expected.txt').read()[0])", 4),
        make_question(
            "sketch", "![](attachment:a.png) ![](sketch.png)", 1, attachments=attachments
        ),
        make_cell("given", "demonstration", "1 / 0", tags=["raises-exception"]),
    ]
    files = {"expected.txt": "7 SECRET", "sketch.png": "SECRET", "notes.txt": "for students"}
    for name, text in files.items():
        write_atomically(root / "source" / "lab" / name, text.encode())
    header = make_notebook([make_text("header", "Your name:")])
    write_atomically(root / "source" / "header.ipynb", json.dumps(header).encode())
    config = [
        "c.IncludeHeaderFooter.header = 'source/header.ipynb'",
        "c.ClearSolutions.text_stub = 'Write here.'",
    ]
    assignment = create_small_course(root, cells, *config)
    return assignment, build_assignment(assignment)


def test_plain_assignment_builds_without_labkit(plain_build):
    assignment, report = plain_build
    release = Master.read(assignment.get_directory("release") / "lab.ipynb")
    assert [cell.source for cell in release.cells[:2]] == ["Your name:", "# Lab (10 points)"]
    assert release.graded_cells[1].source == "Write here."
    assert sum(load_registered_points(assignment).values()) == 10
    assert list(report.sandboxed_tests) == ["test_limit"]


def test_no_channel_leaks_into_the_release_or_the_handouts(plain_build):
    assignment, report = plain_build
    assert report.withheld_files == ["expected.txt", "sketch.png"]
    files = read_files(assignment.get_directory("release"))
    assert files.keys() == {"lab.ipynb", "notes.txt"}
    with ZipFile(report.handouts[0]) as archive:
        public = str(
            [files, *map(archive.read, archive.namelist()), report.handouts[-1].read_bytes()]
        )
    assert "SECRET" not in public and SECRET_IMAGE not in public
    solution = (assignment.get_directory("solution") / "lab.ipynb").read_text()
    assert "SECRET" in solution and SECRET_IMAGE in solution


def test_unchanged_rebuild_and_late_grading_import_no_nbgrader(plain_build):
    assignment, _ = plain_build
    root, samples = assignment.course.root, SampleFactory(assignment)
    before = read_generated_files(root)
    samples.submit("sample", samples.make_notebook(samples.get_solved_sources()))
    # This package shadows nbgrader, because `python -m` puts the working directory first.
    write_atomically(root / "nbgrader" / "__init__.py", b"raise ImportError('nbgrader is slow')")
    assert "test_limit" in run_module(root, "clusterlab", "build").stdout
    assert read_generated_files(root) == before
    assert " 7 " in run_module(root, "clusterlab", "grade", "lab").stdout
    (assignment.get_directory("release") / "notes.txt").write_text("edited")
    assert "nbgrader is slow" in run_module(root, "clusterlab", "build", check=False).stderr
    build_assignment(assignment)
    assert read_generated_files(root) == before


def test_failing_master_names_each_cell_and_stops_build_and_grade(tmp_path):
    assignment = create_small_course(tmp_path, list_plain_cells())
    build_assignment(assignment, execute_solution=False)
    samples, before = SampleFactory(assignment), read_generated_files(tmp_path)
    samples.submit("sample", samples.make_notebook(samples.get_solved_sources()))
    cells = [
        *list_plain_cells(),
        make_answer("half", "x // 2"),
        make_hidden_test("half", "assert half(1) == 0.5, 'it rounds'", 2),
        make_cell("test", "test_challenge", "assert half(3) == 1.5", 0),
        make_cell("test", "test_partial", "half(2)", 2),
        make_cell("test", "test_free", "assert callable(half)", 1),
    ]
    write_master(tmp_path, cells)
    for step in (build_assignment, grade_all):
        with pytest.raises(BuildError) as error:
            step(load_assignment(tmp_path))
        error.match(r"the model answer earns 0 of 2 in test_half \(.*it rounds")
        error.match("the model answer earns 0 of 0 in test_challenge")
        error.match("the model answer earns 1 of 2 in test_partial")
        error.match("the untouched release earns 1 of 1 in test_free")
        assert "test_double" not in str(error.value)
    assert read_generated_files(tmp_path) == before
    assert load_registered_points(assignment) == {"test_double": 3, "why": 2}
    assert not list(tmp_path.glob("autograded/*"))


def test_own_files_are_used_and_released_and_never_overwritten(tmp_path):
    own_files = {"data/data.csv": b"7", "labkit/extra.py": b"SEVEN = 7", "log.txt": b"own"}
    for name, content in own_files.items():
        write_atomically(tmp_path / "source" / "lab" / name, content)
    write_atomically(tmp_path / "data" / "data.csv", b"8")
    write_atomically(tmp_path / "labkit" / "__init__.py", b"")
    write_atomically(tmp_path / "catalogue" / "lab" / "examples.py", b"EXAMPLES = {}")
    given = "from labkit.extra import SEVEN\nassert int(open('data/data.csv').read()) == SEVEN"
    cells = [make_cell("given", "load", f"{given}\nopen('log.txt', 'w')"), *list_plain_cells()]
    report = build_assignment(create_small_course(tmp_path, cells), execute_solution=False)
    assert report.overriding_files == ["data/data.csv"]
    for step in ("source", "release"):
        assert own_files.items() <= read_files(tmp_path / step / "lab").items()


def test_omitted_part_does_not_release_its_hidden_files(tmp_path):
    write_atomically(tmp_path / "data" / "shared.txt", b"2")
    write_atomically(tmp_path / "source" / "lab" / "own.txt", b"2")
    test = "assert double(1) == int(open('data/shared.txt').read()) == int(open('own.txt').read())"
    cells = [*list_plain_cells(), make_hidden_test("further", test, 1, tags=["further"])]
    create_small_course(tmp_path, cells)
    for omitted_parts in ([], ["further"]):
        append_config(tmp_path, f"c.Adaptation.leave_out = {omitted_parts}")
        build_assignment(load_assignment(tmp_path), execute_solution=False)
        assert read_files(tmp_path / "release" / "lab").keys() == {"lab.ipynb"}


@pytest.mark.parametrize(
    ("cell_id", "changes", "message"),
    [
        ("test_double", {"source": "### BEGIN HIDDEN TEST\n1"}, "cell test_double would reach"),
        ("double", {"source": "### BEGIN SOLUTION\n1"}, "cell double: no end solution statement"),
        ("double", {"metadata": {}}, r"begins 'def double\(x\):': Solution region detected"),
        ("why", {"source": "**Marking scheme**", "metadata": {}}, "cell 4 would reach students"),
    ],
)
def test_invalid_cell_is_named(tmp_path, cell_id, changes, message):
    assignment = create_small_course(tmp_path, list_plain_cells())
    with edit_notebook(assignment.master_path) as master:
        get_cell(master, cell_id).update(changes)
    with pytest.raises(BuildError, match=f"Cannot build lab: .*{message}"):
        build_assignment(assignment)
    assert not (tmp_path / "release").exists()


def test_error_in_the_solved_notebook_stops_the_build(tmp_path):
    cells = [*list_plain_cells(), make_cell("given", "display", "print(double(1) / 0)")]
    with pytest.raises(BuildError, match="cell display raises ZeroDivisionError"):
        build_assignment(create_small_course(tmp_path, cells))


def test_create_student_false_refuses_an_unknown_student(tmp_path):
    assignment = create_small_course(tmp_path, list_plain_cells())
    write_atomically(assignment.get_directory("submitted", "stranger") / "lab.ipynb", b"{}")
    append_config(tmp_path, "c.Autograde.create_student = False")
    with pytest.raises(UsageError, match="the gradebook has no student stranger"):
        grade_all(load_assignment(tmp_path))
