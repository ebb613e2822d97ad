import copy
import io
import json
from zipfile import ZipFile

import pytest
from helpers import ASSIGNMENTS, ROOT
from support.released_handouts import read_released_files, read_released_notebook
from support.written_work import (
    PNG,
    PNG_URI,
    SOLVED,
    STUB,
    convert_cells,
    create_assignment,
    edit_notebook,
    get_cell_id,
    make_cell,
    make_colab_script,
    make_files,
    make_release,
)

from clusterlab.analysis.images import MAX_EMBEDDED_LENGTH, MAX_IMAGE_COUNT
from clusterlab.analysis.notebook import parse_notebook
from clusterlab.analysis.submitted_files import MAX_FILE_SIZE, read_handout_files
from clusterlab.analysis.written_answers import MAX_ADDITION_COUNT, WrittenWorkReader
from clusterlab.core.master import CellKind, Master
from clusterlab.core.setup_cell import FIRST_LINE, LAST_LINE
from clusterlab.lms.colab import convert_script

README = b"How to start\n\nOpen the notebook.\n"
ANSWER = "Each cluster has a covariance"
ANSWERED = {"why": "Because.", "how": "Like so."}
OUTPUTS = {"outputs": [{"output_type": "stream", "text": ["Three ", "clusters"]}]}
CODE_FORMS = {
    "markdown-magic": f"%%markdown\n{ANSWER}",
    "latex-magic": f"%%latex\n{ANSWER}",
    "string": f'"""\n{ANSWER}\n"""',
    "assigned-string": f"reply = '{ANSWER}'",
    "print": f"print('{ANSWER}')",
    "display": f"from IPython.display import Markdown\ndisplay(Markdown(r'{ANSWER} $\\mu$'))",
    "comment": f"# {ANSWER}",
    "comment-beside-code": f"y = abs(3)  # {ANSWER}",
    "comment-beside-magic": f"%matplotlib inline\ny = abs(3)\n# {ANSWER}",
    "plot-title": f"plt.title('{ANSWER}')",
    "not-python": f"{ANSWER}, doesn't it?",
}


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    assignment = create_assignment(tmp_path_factory.mktemp("course"), make_release())
    (assignment.course.root / "handouts").mkdir()
    with ZipFile(assignment.course.root / "handouts" / "sample.zip", "w") as archive:
        archive.writestr("sample/README.txt", README)
        archive.writestr("sample/data/points.csv", "1,2\n3,4\n")
        archive.writestr("sample/data/README.md", "Another build's text.")
    return assignment


@pytest.fixture(scope="module")
def read_work(assignment):
    reader = WrittenWorkReader(Master(make_release()), read_handout_files(assignment))

    def read(sources=None, inserted=None, files=None, fields=None):
        notebook = edit_notebook(make_release(), sources, inserted)
        for cell in notebook["cells"]:
            cell.update((fields or {}).get(get_cell_id(cell), {}))
        cells = convert_cells(notebook)
        return reader.read({"work.ipynb": cells}, make_files({"work.ipynb": b"{}"} | (files or {})))

    return read


def assert_added(work, text):
    assert work.unanswered == []
    assert text in "\n".join(work.additions)


def make_zip(contents):
    content = io.BytesIO()
    with ZipFile(content, "w") as archive:
        for path, data in contents.items():
            archive.writestr(path, data)
    return content.getvalue()


def test_solved_functions_and_outputs_leave_questions_unanswered(read_work):
    scratch = "%matplotlib inline\nimport os\ny = np.einsum('ij,jk->ik', a, b)\nprint(y)\ny.shape"
    setup = make_cell("code", f"{FIRST_LINE}\n# Generated code.\ndata = 'a b'\n{LAST_LINE}")
    solved = STUB.replace("    raise", "    return 2 * x\n    # raise")
    work = read_work(
        {"double": f"{solved}\n{scratch}", "why": ""},
        {"title": [setup | OUTPUTS], "end": [make_cell("code", " \n")]},
        fields={"test_double": OUTPUTS, "imports": {"images": [PNG]}},
    )
    assert (work.unanswered, work.additions, work.notes) == (["why", "how"], [], [])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"inserted": {"end": [make_cell("code", "k = 3")]}}, "+k = 3"),
        ({"inserted": {"double": [make_cell("code", SOLVED)]}}, "+def double"),
        ({"inserted": {"why": [make_cell("markdown", "Be brief.")]}}, "+Be brief."),
        ({"inserted": {"end": [make_release()["cells"][2]]}}, "Double it."),
        ({"inserted": {"end": [make_cell("code", "") | OUTPUTS]}}, "Three clusters"),
        ({"fields": {"prompt-why": {"source": "## Why\n\nSay why."}}}, "-Be brief."),
        ({"fields": {"prompt-why": {"source": "## Why\n\nSay why.\n\n  Be brief."}}}, "+  Be"),
        ({"fields": {"test_double": {"source": "check(double)\nk = 3"}}}, "+k = 3"),
        ({"fields": {"imports": {"source": ""} | OUTPUTS}}, "Three clusters"),
        ({"fields": {"double": {"source": SOLVED, "images": [PNG]}}}, PNG_URI),
        ({"fields": {"task": {"source": "", "metadata": {}}}}, "-Double it."),
        ({"fields": {"why": {"attachments": {"a.png": ("image/png", PNG)}}}}, PNG_URI),
        ({"files": {"helpers.py": b"k = 3"}}, "k = 3"),
        ({"files": {"choice.txt": b"Be brief."}}, "Be brief."),
        ({"files": {"three.txt": b"\n"}}, "three.txt"),
    ],
)
def test_any_difference_is_shown_only_while_an_answer_is_blank(read_work, change, expected):
    assert_added(read_work(**change), expected)
    assert_added(read_work({"how": "Like so."}, **change), expected)
    assert read_work(ANSWERED, **change).additions == []


def test_blank_optional_question_does_not_show_scratch_code():
    release = make_release()
    release["cells"][8]["metadata"]["nbgrader"]["points"] = 0
    notebook = edit_notebook(release, {"why": "Because."}, {"end": [make_cell("code", "k = 3")]})
    work = WrittenWorkReader(Master(release), {}).read({"work.ipynb": convert_cells(notebook)})
    assert (work.unanswered, work.additions) == ([], [])


def make_notes(texts):
    return {"inserted": {"end": [make_cell("markdown", text) for text in texts]}}


OMITTED_CONTENT = {
    "pdf": lambda v: {"files": {"a.pdf": f"%PDF {v}".encode()}},
    "zip": lambda v: {"files": {"a.zip": make_zip({"a.pdf": v})}},
    "large-image": lambda v: {"files": {"a.png": bytes(MAX_FILE_SIZE) + v.encode()}},
    "named-script": lambda v: {"files": {"a.py": f"k = {v}".encode()}},
    "long-text": lambda v: make_notes(["Note. " * 3000 + v]),
    "many-cells": lambda v: make_notes([*(f"Note {n}" for n in range(50)), f"Last {v}"]),
    "many-files": lambda v: {"files": {f"{n}.md": b"x" for n in range(50)} | {"z": v.encode()}},
    "svg": lambda v: {"fields": {"how": {"attachments": {"a.svg": ("image/svg+xml", v)}}}},
    "many-plots": lambda v: {
        "inserted": {"why": [make_cell("code", "f()") | {"images": [PNG] * MAX_IMAGE_COUNT + [v]}]}
    },
}


@pytest.mark.parametrize("make_change", OMITTED_CONTENT.values(), ids=OMITTED_CONTENT)
def test_omitted_content_determines_the_text(read_work, make_change):
    sources = {"why": "See a.py and ![](a.png).", "how": "![](attachment:a.svg)"}
    change = make_change("1")
    first, repeated, second = (read_work(sources, **c) for c in (change, change, make_change("2")))
    assert first == repeated != second


def test_attachment_of_any_type_is_read():
    attachments = {"a": {"image/png": PNG, "text/plain": "a"}, "b": {"image/svg+xml": "b"}, "c": 1}
    [cell] = parse_notebook(json.dumps({"cells": [{"attachments": attachments}]}).encode())
    assert cell.attachments == {"a": ("image/png", PNG), "b": ("image/svg+xml", "b")}


@pytest.mark.parametrize("name", ASSIGNMENTS)
@pytest.mark.parametrize("form", ["zip", "script", "earlier-build"])
def test_handout_with_solved_functions_is_unanswered(name, form):
    release = Master.read(ROOT / "release" / name / f"{name}.ipynb")
    reader = WrittenWorkReader(release, {"README.txt": README})
    handout = Master(read_released_notebook(name)) if form == "earlier-build" else release
    stubs, stub_line = handout.get_cells(CellKind.ANSWER), "raise NotImplementedError()"
    notebook = handout.replace_sources({c.id: c.source.replace(stub_line, "pass") for c in stubs})

    def read(extra_text):
        content, path = json.dumps(notebook).encode(), "work/lab.ipynb"
        files = {"work.zip": make_zip({"lab.ipynb": content, "README.txt": README + extra_text})}
        if form == "script":
            script = make_colab_script(notebook).encode()
            content = convert_script(script, [cell.source for cell in release.cells])
            files = {"work/lab.py": script + extra_text}
        return reader.read({path: parse_notebook(content)}, make_files(files))

    work = read(b"")
    assert (work.unanswered, work.additions) == (list(work.answers), [])
    assert read(b"k = 3").unanswered == []


@pytest.mark.parametrize("source", CODE_FORMS.values(), ids=CODE_FORMS)
def test_code_cell_beside_question_is_its_answer(read_work, source):
    for anchor in ("prompt-why", "why"):
        work = read_work(inserted={anchor: [make_cell("code", source)]})
        assert ANSWER in work.answers["why"]
        assert (work.answers["how"], work.unanswered) == ("", [])


@pytest.mark.parametrize("source", CODE_FORMS.values(), ids=CODE_FORMS)
def test_prose_in_any_code_cell_is_an_addition(read_work, source):
    assert_added(read_work(inserted={"end": [make_cell("code", source)]}), ANSWER)
    for cell_id, original in [("double", SOLVED), ("imports", "import math"), ("test_double", "")]:
        assert_added(read_work({cell_id: f"{original}\n{source}"}), ANSWER)


@pytest.mark.parametrize("source", ["print(3)", "answer = 3", "K is three", "'No'", "f('聚类')"])
def test_short_answer_in_code_is_an_addition(read_work, source):
    assert_added(read_work(inserted={"end": [make_cell("code", source)]}), source)


def test_computation_beside_question_is_an_addition(read_work):
    assert_added(read_work(inserted={"why": [make_cell("code", "y = f(1)")]}), "y = f(1)")


def test_text_typed_into_given_cells(read_work):
    prompt = "## Why\n\nSay why.\n\nBecause\n$$\nx\n$$\n\nBe brief."
    work = read_work(
        {"prompt-why": prompt, "how": "Thus.", "end": "## The end\n\nUpload the file. So!"}
    )
    assert work.answers["why"] == "Because\n$$\nx\n$$"
    assert work.additions == ["**Added under \u201cThe end\u201d:**\n\nSo!"]


def test_one_answer_keeps_other_blanks_open(read_work):
    work = read_work({"why": "YOUR ANSWER HERE\nBoth answers are here."})
    assert (work.answers, work.unanswered) == ({"why": "Both answers are here.", "how": ""}, [])


@pytest.mark.parametrize(
    ("path", "content", "expected"),
    [
        ("README.md", ANSWER.encode("utf-8-sig"), ANSWER),
        ("sample/README.txt", README + ANSWER.encode(), f"README.txt:**\n\n{ANSWER}"),
        ("helpers.py", f"x = 1\n# {ANSWER}".encode(), ANSWER),
        ("answers.pdf", b"%PDF", "answers.pdf"),
        ("answers.txt", ANSWER.encode("utf-16"), "answers.txt"),
        ("data/answers.txt", ANSWER.encode(), ANSWER),
        ("labkit/answer.md", ANSWER.encode(), ANSWER),
        ("photo.PNG", b"abc", "data:image/png;base64,YWJj"),
        ("blackboard.txt", f"Submission Field:\n{ANSWER}\nComments:\nFiles:\n".encode(), ANSWER),
    ],
)
def test_submitted_file_is_an_addition(read_work, path, content, expected):
    assert_added(read_work(files={path: content}), expected)


def test_handout_files_are_not_additions(read_work):
    blackboard = (
        "Name: Sample\nSubmission Field:\nThere is no student submission text data for this "
        "assignment.\n\nComments:\nThere are no student comments for this assignment.\n\nFiles:\n"
    )
    files = {
        "work/README.txt": README.replace(b"\n", b"\r\n"),
        "work/data/points.csv": b"1,2\r\n3,4\r\n",
        "work/labkit/plots.py": b"# Another build's comment.",
        "data/README.md": read_released_files()["kmeans_gmm/data/README.md"],
        "blackboard.txt": blackboard.encode(),
    }
    work = read_work(files=files)
    assert (work.unanswered, work.additions) == (["why", "how"], [])


@pytest.mark.parametrize(
    "reference",
    [
        "![a](attachment:é%20(1).png)",
        "![a](attachment:%C3%A9%20%281%29.png)",
        "![a](<attachment:é (1).png>)",
        '![a](attachment:é (1).png "title")',
        '<img src="attachment:é (1).png" width=200>',
    ],
)
def test_attachment_is_embedded(read_work, reference):
    cell = make_cell("markdown", reference) | {"attachments": {"é (1).png": ("image/png", PNG)}}
    answer = read_work(inserted={"why": [cell]}).answers["why"]
    assert PNG_URI in answer
    assert "attachment:" not in answer


def test_plot_and_image_file_are_embedded(read_work):
    plot = make_cell("code", "plt.plot(x)") | {"images": [f"{PNG}\n"]}
    work = read_work({"how": "![](./a.png)"}, {"why": [plot]}, {"a.png": b"abc"})
    assert work.answers["why"].endswith(f"![plot]({PNG_URI})")
    assert work.answers["how"] == "![](data:image/png;base64,YWJj)"


def test_other_notebooks_add_their_answers():
    notebooks = {
        "final.ipynb": edit_notebook(make_release(), {"why": "Final."}),
        "copy.ipynb": edit_notebook(make_release(), {"why": "Final."}),
        "draft.ipynb": edit_notebook(make_release(), {"why": "Draft."}),
        "notes.ipynb": {"cells": [make_cell("markdown", ANSWER)]},
    }
    reader = WrittenWorkReader(Master(make_release()), {})
    work = reader.read({name: convert_cells(notebook) for name, notebook in notebooks.items()})
    assert work.answers["why"] == "Final.\n\n*In draft.ipynb:*\n\nDraft."
    assert work.additions == [f"**Added in notes.ipynb:**\n\n{ANSWER}"]


def test_additions_are_bounded(read_work):
    cells = [make_cell("markdown", f"Note {number}. " * 5000) for number in range(60)]
    additions = read_work(inserted={"end": cells}).additions
    assert len(additions) == MAX_ADDITION_COUNT + 1
    assert max(map(len, additions)) < 16_000


def test_embedded_images_are_bounded(read_work):
    cells = [make_cell("markdown", f"{number} " + "![](a.png)" * 20) for number in range(20)]
    answer = read_work(inserted={"why": cells}, files={"a.png": bytes(1_000_000)}).answers["why"]
    assert MAX_EMBEDDED_LENGTH / 2 < len(answer) < MAX_EMBEDDED_LENGTH + 10_000


def rewrite_release(notebook):
    """The same cells, with every line of prose and every docstring reworded."""
    rewritten = copy.deepcopy(notebook)
    for cell in rewritten["cells"]:
        if cell["source"] != "YOUR ANSWER HERE":
            cell["source"] = f"# New text of {get_cell_id(cell)}"
    return Master(rewritten)


@pytest.mark.parametrize("name", ["kmeans_gmm", "gmm_cancer"])
@pytest.mark.parametrize("has_metadata", [True, False])
def test_released_prose_is_not_an_answer(name, has_metadata):
    notebook = read_released_notebook(name)
    release = rewrite_release(notebook)
    questions = [cell.id for cell in release.get_cells(CellKind.QUESTION)]
    for cell in notebook["cells"]:
        cell["source"] = cell["source"].replace("    raise NotImplementedError()", "    return 0")
        if not has_metadata:
            cell["metadata"] = {}
    reader = WrittenWorkReader(release, {})
    work = reader.read({"work.ipynb": convert_cells(notebook)})
    assert (work.unanswered, work.additions) == (questions, [])

    index = [cell["id"] for cell in notebook["cells"]].index(questions[0])
    notebook["cells"][index - 1]["source"] += f"\n\n{ANSWER}"
    assert reader.read({"work.ipynb": convert_cells(notebook)}).answers[questions[0]] == ANSWER


def test_prose_of_any_earlier_build_is_not_an_answer():
    notebook = make_release()
    prompt = notebook["cells"][5]
    prompt["source"] = "## Why\n\nAn earlier wording."
    # The value of nbgrader.utils.compute_checksum for this cell.
    prompt["metadata"]["nbgrader"]["checksum"] = "8e7fc4006f5fce1c3c7448ea85ad4709"
    reader = WrittenWorkReader(Master(make_release()), {})
    assert reader.read({"work.ipynb": convert_cells(notebook)}).unanswered == ["why", "how"]

    prompt["source"] += f"\n\n{ANSWER}"
    work = reader.read({"work.ipynb": convert_cells(notebook)})
    assert work.answers["why"] == ""
    assert_added(work, ANSWER)
