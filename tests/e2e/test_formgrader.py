"""Formgrader in a real browser. Its messages and its flags must be true."""

import json
from contextlib import contextmanager
from zipfile import ZipFile

import pytest
from helpers import (
    edit_notebook,
    get_cell,
    grade_all,
    make_code_cell,
    make_markdown_cell,
    run_module,
    set_manual_mark,
)
from playwright.sync_api import expect
from support.jupyter_server import serve_jupyter
from support.masters import append_config, create_small_course, list_plain_cells, load_assignment

from clusterlab.core.samples import SampleFactory
from clusterlab.nbgrader_adapter.pipelines import build_assignment
from clusterlab.records.grades import load_student_grades
from clusterlab.records.student_grade import Status

PAYLOAD = "window.ran=1"
MARKUP = f"""<script>{PAYLOAD}</script> <img src=x onerror="{PAYLOAD}"> <svg onload="{PAYLOAD}">
[link](javascript:{PAYLOAD}) [other][1] <javascript:{PAYLOAD}> $\\href{{javascript:{PAYLOAD}}}{{x}}$
$\\text{{<img src=x onerror={PAYLOAD}>}}$ ![x" onerror="{PAYLOAD}](data:image/png;base64,AAAA)

[1]: javascript:{PAYLOAD}

```"><img src=x onerror={PAYLOAD}>
```

# <img src=x onerror={PAYLOAD}>
"""


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    assignment = create_small_course(tmp_path_factory.mktemp("course"), list_plain_cells())
    build_assignment(assignment, execute_solution=False)
    return assignment


@pytest.fixture(scope="module")
def get_url(assignment, tmp_path_factory):
    with serve_jupyter(assignment.course.root, tmp_path_factory.mktemp("home")) as get_url:
        yield get_url


@pytest.fixture(autouse=True)
def log_in(page, get_url):
    # Formgrader loads MathJax from the internet, and sets up its keys only if that succeeds.
    page.add_init_script("window.MathJax = {Hub: {Startup: {signal: {Interest() {}}}}}")
    page.goto(get_url("formgrader"))


def load_grade(assignment, student):
    return load_student_grades(load_assignment(assignment.course.root), [student])[0]


def press_button(page, get_url, path, row_text, column):
    """Returns the dialog that reports the result."""
    page.goto(get_url(f"formgrader/{path}"))
    page.locator("tr", has_text=row_text).locator(f"td.{column} a").click()
    return page.locator(".modal-dialog")


def open_submission(page, get_url, assignment, student):
    page.goto(
        get_url(f"formgrader/submissions/{load_grade(assignment, student).record.notebook_id}/")
    )
    page.wait_for_function("formgrader.grades?.loaded && formgrader.comments?.loaded")


@contextmanager
def wait_for_save(page):
    with page.expect_response(lambda response: response.request.method == "PUT") as response:
        yield
    assert response.value.ok


def assert_inert(page):
    page.wait_for_load_state("networkidle")
    assert page.evaluate("window.ran") is None
    assert page.locator(f"[onerror], [onload], [href$=':{PAYLOAD}']").count() == 0


def test_marking_and_feedback(assignment, get_url, page):
    samples = SampleFactory(assignment)
    notebook = samples.make_notebook(samples.get_solved_sources() | {"why": f"Sums.\n\n{MARKUP}"})
    data = {
        "text/html": MARKUP,
        "application/javascript": PAYLOAD,
        "image/png": f'"onerror="{PAYLOAD}',
    }
    output = {"output_type": "display_data", "metadata": {}, "data": data}
    get_cell(notebook, "double")["outputs"] = [output]
    notebook["cells"] += [
        make_markdown_cell(MARKUP),
        make_markdown_cell(MARKUP) | {"cell_type": "raw"},
        make_code_cell(MARKUP) | {"outputs": [output]},
    ]
    samples.submit("sample-lms", notebook, f"<img src=x onerror={PAYLOAD}>.ipynb")
    row = (page, get_url, "manage_submissions/lab", "sample-lms")

    dialog = press_button(page, get_url, "manage_assignments", "lab", "generate-feedback")
    expect(dialog).to_contain_text("No feedback page was written for lab")
    expect(dialog).not_to_contain_text("Success")
    expect(dialog).not_to_contain_text("Traceback")

    expect(press_button(*row, "autograde")).to_contain_text("Successfully autograded")
    assert_inert(page)
    open_submission(page, get_url, assignment, "sample-lms")
    expect(page.get_by_text("Sums.")).to_be_visible()
    assert_inert(page)
    with wait_for_save(page):
        page.locator("#why-comment").fill("Say more about $x$.")
        page.locator("#why-comment").blur()
    # Paging on saves a score that was typed.
    page.locator("#why").focus()
    page.keyboard.type("1.5")
    with page.expect_navigation(url="**/gradebook/**"):
        page.keyboard.press("Control+.")
    assert load_grade(assignment, "sample-lms").total == 4.5

    expect(press_button(*row, "generate-feedback")).to_contain_text("Successfully generated")
    dialog = press_button(*row, "release-feedback")
    expect(dialog).to_contain_text("this work was not: sample-lms")
    expect(dialog).not_to_contain_text("Traceback")
    page.goto((assignment.get_directory("feedback", "sample-lms") / "lab.html").as_uri())
    expect(page.locator("body")).to_contain_text("4.5 of 5 points")
    expect(page.get_by_text("Say more about")).to_be_visible()
    assert_inert(page)


def test_list_shows_total_after_penalty(assignment, get_url, page):
    root, samples = assignment.course.root, SampleFactory(assignment)
    samples.submit("sample-late", samples.make_notebook(samples.get_solved_sources()))
    settings = {"due": {"lab": "2026-03-01 17:00 UTC"}, "percent_per_day": 10}
    append_config(root, f"c.LatePolicy.update({settings})")
    run_module(
        root, "clusterlab", "extend", "lab", "sample-late", "--submitted", "2026-03-02 12:00"
    )
    grade_all(load_assignment(root))
    set_manual_mark(assignment, "sample-late", "why", 2)
    page.goto(get_url("formgrader/manage_submissions/lab"))
    row = page.locator("tr", has_text="sample-late")
    expect(row.locator(".score")).to_have_text("4.5 / 5")
    expect(row.locator(".status")).to_have_text("graded")


def test_only_resolve_or_a_score_settles_a_doubtful_cell(assignment, get_url, page):
    samples = SampleFactory(assignment)
    notebook = samples.make_notebook({"why": "An answer."})
    notebook["cells"].remove(get_cell(notebook, "double"))
    samples.submit("sample-doubtful", notebook)
    grade_all(assignment)
    submission = (page, get_url, assignment, "sample-doubtful")

    def get_status():
        return load_grade(assignment, "sample-doubtful").status

    open_submission(*submission)
    # Another marker gives this while the page is open.
    set_manual_mark(assignment, "sample-doubtful", "why", 2)
    for field in ("#why", "#test_double"):
        page.locator(field).focus()
        with page.expect_navigation(
            url=lambda url: load_grade(*submission[2:]).record.notebook_id not in url
        ):
            page.keyboard.press("Control+.")
        assert load_grade(*submission[2:]).pending == ["test_double"]
        open_submission(*submission)

    cell = page.locator(".nbgrader_cell", has=page.locator("#test_double"))
    for field, value, expected in [
        (".extra-credit", "0", Status.ATTENTION),
        (".score", "1", Status.GRADED),
        (".score", "", Status.ATTENTION),
    ]:
        with wait_for_save(page):
            cell.locator(field).fill(value)
            cell.locator(field).blur()
        assert get_status() is expected
    with wait_for_save(page):
        cell.get_by_text("Resolve").click()
    expect(cell.get_by_text("Resolve")).to_be_hidden()
    assert load_grade(*submission[2:]).total == 2


def test_generate_rebuilds_the_handout_or_names_the_fault(assignment, get_url, page):
    button = (page, get_url, "manage_assignments", "lab", "assign")
    with edit_notebook(assignment.master_path) as master:
        get_cell(master, "title")["source"] = "# Revised lab"
    expect(press_button(*button)).to_contain_text("Successfully created")
    with ZipFile(assignment.course.root / "handouts/lab.zip") as archive:
        assert json.loads(archive.read("lab/lab.ipynb"))["cells"][0]["source"] == ["# Revised lab"]

    original = assignment.master_path.read_bytes()
    with edit_notebook(assignment.master_path) as master:
        get_cell(master, "title")["source"] = "**Marking scheme**"
    dialog = press_button(*button)
    expect(dialog).to_contain_text("cell title would reach students")
    expect(dialog).not_to_contain_text("Traceback")
    assignment.master_path.write_bytes(original)
