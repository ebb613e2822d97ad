"""Each channel by which hidden content could reach the release."""

import json

import pytest
from support.masters import (
    create_small_course,
    make_answer,
    make_cell,
    make_hidden_test,
    make_notebook,
    make_question,
    make_text,
)

from clusterlab.building.leaks import (
    list_withheld_files,
    refuse_leaking_cells,
    refuse_leaking_files,
    remove_hidden_content,
)
from clusterlab.core.errors import BuildError
from clusterlab.core.files import write_atomically
from clusterlab.core.master import Master


@pytest.mark.parametrize(
    "reference",
    [
        "![](attachment:a%20b.png)",
        "![](<attachment:a b.png>)",
        '<img src="attachment:a b.png">',
    ],
)
def test_only_attachments_in_the_released_text_remain(reference):
    names = ["a b.png", "a", "b.png", "a b.png.png", "answer.png"]
    attachments = {name: {"image/png": "AAAA"} for name in names}
    notebook = make_notebook([make_question("q", reference, 1, attachments=attachments)])
    remove_hidden_content(notebook)
    assert list(notebook["cells"][0]["attachments"]) == ["a b.png"]


def test_outputs_and_metadata_are_removed():
    output = {"output_type": "stream", "name": "stdout", "text": "SECRET"}
    cells = [
        make_cell("answer", "a", "", outputs=[output], tags=["further"]),
        make_cell("test", "t", "", 1, outputs=[output]),
        make_question("q", "YOUR ANSWER HERE", 1, attachments={"a.png": {"image/png": "SECRET"}}),
    ]
    cells[0]["metadata"]["nbTranslate"] = "SECRET"
    notebook = make_notebook(cells)
    notebook["metadata"]["widgets"] = {"state": "SECRET"}
    remove_hidden_content(notebook)
    assert "SECRET" not in json.dumps(notebook)
    assert list(notebook["cells"][0]["metadata"]) == ["nbgrader", "tags"]
    assert list(notebook["metadata"]) == ["kernelspec"]


@pytest.mark.parametrize(
    "source",
    ["### BEGIN HIDDEN TEST", "# begin solution", "**Marking scheme**", "@marks.test(1, 'a')"],
)
def test_mistyped_marker_is_refused(source):
    with pytest.raises(BuildError, match="cell slip would reach students"):
        refuse_leaking_cells(
            make_notebook([make_text("fine", "Solve it."), make_text("slip", source)])
        )


@pytest.fixture
def assignment(tmp_path):
    cells = [
        make_text("prompt", "See ![](prompt.png), and use helpers.py with lab.csv."),
        make_answer("count", "len(open('input.txt').read())"),
        make_hidden_test("count", "from reference import f\nf('expected.csv', 'table.csv')", 1),
        make_question("q", "![](figures/model%20answer.png) and ![](prompt.png)", 1),
    ]
    names = ["prompt.png", "input.txt", "expected.csv", "figures/model answer.png", "reference.py"]
    files = dict.fromkeys([*names, "unnamed.txt", "table.csv", "lab.csv"], "")
    for name, text in (files | {"helpers.py": "open('table.csv')"}).items():
        write_atomically(tmp_path / "source" / "lab" / name, text.encode())
    return create_small_course(tmp_path, cells, "c.CourseDirectory.ignore += ['notes']")


def make_release(assignment):
    return Master(
        assignment.master.replace_sources(dict.fromkeys(["count", "test_count", "q"], ""))
    )


def test_files_that_only_hidden_parts_name_are_withheld(assignment):
    assert list_withheld_files(assignment, make_release(assignment)) == [
        "expected.csv",
        "figures/model answer.png",
        "reference.py",
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lab.ipynb.bak", "looks like a copy of the master"),
        ("old/draft.txt", "would reach students with"),
        ("notes/draft.txt", None),
        ("reference.py", None),
    ],
)
def test_copy_beside_the_master_is_refused_if_released(assignment, name, message):
    write_atomically(assignment.get_directory("source") / name, assignment.master_path.read_bytes())
    if message:
        with pytest.raises(BuildError, match=message):
            refuse_leaking_files(assignment, make_release(assignment))
    else:
        assert refuse_leaking_files(assignment, make_release(assignment)) is None


@pytest.mark.parametrize(
    "cell",
    [
        make_hidden_test("extra", "open('secret.csv')", 1, tags=["further"]),
        make_answer("extra", "open('secret.csv')", tags=["further"]),
        make_question("extra", "See secret.csv.", 1, tags=["further"]),
        make_text("extra", "Text. <!-- BEGIN further -->See secret.csv.<!-- END further -->"),
    ],
    ids=["test", "answer", "question", "region"],
)
def test_file_that_only_an_omitted_part_names_is_withheld(tmp_path, cell):
    for name in ("secret.csv", "shared.csv"):
        write_atomically(tmp_path / "source" / "lab" / name, b"")
    shared = [make_text("a", "shared.csv"), make_text("b", "shared.csv", tags=["further"])]
    assignment = create_small_course(
        tmp_path, [*shared, cell], "c.Adaptation.leave_out = 'further'"
    )
    assert list_withheld_files(assignment, assignment.master) == ["secret.csv"]


def test_files_that_only_withheld_modules_name_are_withheld(tmp_path):
    files = {
        "labkit/reference.py": b"import tables",
        "tables.py": b"open('expected.csv')",
        "expected.csv": b"",
    }
    for name, content in files.items():
        write_atomically(tmp_path / "source" / "lab" / name, content)
    cells = [make_hidden_test("count", "from labkit.reference import count", 1)]
    assignment = create_small_course(tmp_path, cells)
    assert list_withheld_files(assignment, make_release(assignment)) == sorted(files)
