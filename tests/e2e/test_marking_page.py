"""The marking page and its shares, in a real browser."""

import base64
import json
import re

import pytest
from helpers import edit_notebook, get_cell
from playwright.sync_api import expect
from support.sample_class import SampleClass

from clusterlab.marking.shares import ShareRequest, import_marks, read_marks_file, write_shares
from clusterlab.records.student_grade import Status

# The first question, which the page opens. It has four items of 1 point.
QUESTION = "convergence"
PIXEL = "data:image/gif;base64,R0lGODlhAQABAIAAAP///wAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw=="
SCRIPT = "window.ran=1"
SVG = base64.b64encode(f'<svg xmlns="http://www.w3.org/2000/svg" onload="{SCRIPT}"/>'.encode())
MARKUP = f'</script><script>{SCRIPT}</script><!--<script><img src=x onerror="{SCRIPT}">'
HOSTILE_ANSWER = f"""Start <script>{SCRIPT}</script> <img src=x onerror="{SCRIPT}">
[link](javascript:{SCRIPT}) $\\href{{javascript:{SCRIPT}}}{{x}}$ ![x](/tracker.png)
![x](data:image/svg+xml;base64,{SVG.decode()}) <iframe srcdoc="{MARKUP}"></iframe>
<button data-action="giveFull" id="score">Click</button> <style>main {{ display: none }}</style>

{MARKUP}
"""


@pytest.fixture
def samples(tmp_path):
    samples = SampleClass(tmp_path)
    for number in (1, 2, 3):
        samples.submit(f"sample{number}")
    return samples


@pytest.fixture(autouse=True)
def fail_on_page_error(page):
    errors = []
    page.context.on("weberror", lambda error: errors.append(error.error))
    page.context.on("dialog", lambda dialog: dialog.accept())
    yield
    assert errors == []


def press(page, *keys):
    """Press each key once the answer is on screen, as a marker would."""
    for key in keys:
        page.wait_for_selector("#work[aria-busy=false]")
        page.keyboard.press(key)


def type_comment(page, text):
    press(page, "c")
    page.keyboard.type(text)
    press(page, "Escape")


def show_student(page, samples, student):
    prefix = samples.get_submission_id(student)[:6]
    press(page, "l")
    page.keyboard.type(prefix)
    press(page, "Enter")
    expect(page.locator("#submission-title")).to_contain_text(prefix)
    page.wait_for_selector("#work[aria-busy=false]")


def wait_until_saved(page):
    expect(page.locator("#save-status")).to_have_text(re.compile("All changes saved|Kept in this"))


def list_marks(samples, cell=QUESTION):
    """In the page's order."""
    marks = samples.read_marks(cell)
    return [marks[student] for student in sorted(marks, key=samples.get_submission_id)]


def open_second_tab(page, url):
    """It gets no focus event, which would refresh it, so it can act on a stale mark."""
    other = page.context.new_page()
    other.goto(url)
    expect(other.locator("#work")).to_contain_text("Answer")
    other.wait_for_load_state("networkidle")
    return other


def test_keyboard_marks_a_question(page, samples):
    samples.submit("sample4")
    with samples.serve() as server:
        page.goto(server.url)
        expect(page.locator("#reference")).to_contain_text("EM never lowers the log-likelihood")
        assert "token" not in page.url
        before = (samples.root / "gradebook.db").read_bytes()
        press(page, "j", "j", "n", "n", "]", "[", "?", "Escape")
        assert (samples.root / "gradebook.db").read_bytes() == before

        press(page, "1", "2", "3", "3", "Shift+Digit4")
        type_comment(page, "Not 100 steps.")
        press(page, "n", "1", "1")
        expect(page.locator("#entry-status")).to_have_text("Unmarked")
        press(page, "0", "r", "Enter", "n", "1", "o", "9", "Enter")
        expect(page.locator("#toast")).to_contain_text("give 0 to 4 points")
        press(page, "o", "3", ",", "5", "n", "f", "Delete", "u")
        page.get_by_label("Points for item 2").focus()
        press(page, "Control+a", ".", "2", "5", "Enter")
        wait_until_saved(page)
        comment = "Not 100 steps."
        assert list_marks(samples) == [(2.5, comment), (0, comment), (3.5, None), (3.25, None)]

        press(page, "e", ".", "5", "Enter")
        expect(page.locator("#score")).to_have_text("2.75 / 4")
        expect(page.locator("#mark-notices")).to_contain_text("The items total 3.5")
        assert [score for score, _ in list_marks(samples)] == [2, 0, 3.5, 2.75]
        press(page, "n")
        expect(page.locator("#question-title")).to_have_text("Question 2")


def test_identical_answers_are_marked_together(page, samples):
    for student in ("sample1", "sample2", "sample4"):
        samples.submit(student, {QUESTION: "It stops."})
    samples.set_formgrader_score("sample4", QUESTION, 4)
    with samples.serve() as server:
        page.goto(server.url)
        show_student(page, samples, "sample1")
        expect(page.locator("#together-row")).to_contain_text("2 identical answers (1 marked diff")
        press(page, "1", "g", "2")
        type_comment(page, "Why?")
        wait_until_saved(page)
    assert samples.read_marks(QUESTION) == {
        "sample1": (2, "Why?"),
        "sample2": (2, "Why?"),
        "sample3": (None, None),
        "sample4": (4, None),
    }


def test_attention_is_settled_by_keyboard(page, samples):
    samples.submit_doubtful("sample1", ["test_predict", "test_gmm_fit", "test_log_likelihood"])
    samples.submit("sample2", tasks={}, attention="the notebook is truncated")
    with samples.serve() as server:
        page.goto(server.url)
        press(page, "[")
        show_student(page, samples, "sample1")
        expect(page.locator("#work")).to_contain_text("No module named 'torch'")
        expect(page.locator("#work .code")).to_contain_text("def predict")
        expect(page.locator("#open-cells .pending")).to_have_count(3)
        press(page, "a", "n", "4", ".", "5", "Enter", "Shift+A")
        show_student(page, samples, "sample2")
        expect(page.locator("#work")).to_contain_text("the notebook is truncated")
        press(page, "1", "0", "Enter", "Shift+Z")
        wait_until_saved(page)
    doubtful, unreadable = samples.load_grade("sample1"), samples.load_grade("sample2")
    assert doubtful.status is Status.TO_MARK
    scores = [doubtful.scores[f"test_{name}"] for name in ("predict", "log_likelihood", "gmm_fit")]
    assert scores == [1, 4.5, 1]
    assert unreadable.total == 10


def test_failed_save_survives_a_reload_and_a_restart(page, samples):
    with samples.serve() as server:
        page.goto(server.url)
        press(page, "1")
        wait_until_saved(page)
        gradebook = samples.root / "gradebook.db"
        moved = gradebook.rename(samples.root / "moved.db")
        press(page, "2")
        expect(page.locator("#alert")).to_contain_text("1 mark not saved. Cannot use the gradebook")
        moved.rename(gradebook)
        wait_until_saved(page)
    press(page, "3")
    type_comment(page, "Kept.")
    expect(page.locator("#alert")).to_contain_text("does not answer")
    page.goto("about:blank")
    assert list_marks(samples)[0] == (2, None)
    with samples.serve(server.port) as restarted:
        page.goto(server.url)
        expect(page.locator("#alert")).to_contain_text("no valid token")
        page.goto(restarted.url)
        expect(page.locator("#score")).to_have_text("3 / 4")
        wait_until_saved(page)
        expect(page.locator("#items [aria-pressed=true]")).to_have_count(3)
    assert list_marks(samples)[0] == (3, "Kept.")


def test_two_tabs_and_formgrader_never_overwrite_silently(page, samples):
    student = min(samples.read_marks(QUESTION), key=samples.get_submission_id)
    with samples.serve() as server:
        page.goto(server.url)
        other = open_second_tab(page, server.url)
        press(page, "1")
        wait_until_saved(page)
        press(other, "f")
        expect(other.locator("#mark-notices")).to_contain_text("Yours: 4Stored: 1")
        assert list_marks(samples)[0] == (1, None)
        press(other, "m")
        wait_until_saved(other)
        press(page, "2")
        expect(page.locator("#alert")).to_contain_text("1 mark not saved")
        press(page, "t")
        expect(page.locator("#score")).to_have_text("4 / 4")

        samples.set_formgrader_score(student, QUESTION, 0.5)
        press(page, "j")
        page.reload()
        expect(page.locator("#alert")).to_contain_text("Formgrader or another program changed 1")
        press(page, "x", "p")
        expect(page.locator("#alert")).to_be_hidden()
        wait_until_saved(page)
    assert list_marks(samples)[0] == (4, None)


def test_regrade_shows_the_new_answer_and_the_earlier_mark(page, samples):
    with samples.serve() as server:
        page.goto(server.url)
        show_student(page, samples, "sample1")
        press(page, "1", "3")
        type_comment(page, "Vague.")
        wait_until_saved(page)
        page.wait_for_load_state("networkidle")
        samples.submit("sample1", {QUESTION: "A second version."})
        press(page, "f")
        expect(page.locator("#work")).to_contain_text("A second version.")
        expect(page.locator("#mark-notices")).to_contain_text("has changed since")
        assert samples.read_marks(QUESTION)["sample1"] == (None, None)
        press(page, "t")
        expect(page.locator("#mark-notices")).to_contain_text("earlier version of this work had 2")
        press(page, "p")
        expect(page.locator("#items [aria-pressed=true]")).to_have_count(2)
        wait_until_saved(page)
    assert samples.read_marks(QUESTION)["sample1"] == (2, "Vague.")


def test_edited_master_is_rescored_on_request(page, samples):
    with samples.serve() as server:
        page.goto(server.url)
        press(page, "1", "2")
        wait_until_saved(page)
        with edit_notebook(samples.assignment.master_path) as notebook:
            first, second = get_cell(notebook, QUESTION), get_cell(notebook, "improvement")
            first["source"] = first["source"].replace("1: a rule", "2: a rule").rpartition("\n-")[0]
            second["source"] = "A model answer.\n\n**Marking scheme**\n\nUse your judgement."
        page.reload()
        expect(page.locator("#score")).to_have_text("2 / 4")
        page.get_by_role("button", name="Re-score").click()
        expect(page.locator("#score")).to_have_text("3 / 4")
        press(page, "]", "2", "Enter")
        expect(page.locator("#guidance")).to_have_text("Use your judgement.")
        wait_until_saved(page)
    assert (list_marks(samples)[0][0], list_marks(samples, "improvement")[0][0]) == (3, 2)


def test_names_are_hidden_until_asked_for(page, samples):
    answer = f"I, Grace, get $\\frac{{a}}{{b}}$: ![plot]({PIXEL})"
    fields = {"notebook": "gracie_v2.ipynb", "notes": ["graded gracie_v2.ipynb"]}
    samples.submit(
        "sample1", {QUESTION: answer}, "Grace Sample", additions=["By sample1"], **fields
    )
    identity = re.compile("Grace|gracie|sample1")
    with samples.serve() as server:
        page.goto(server.url)
        show_student(page, samples, "sample1")
        expect(page.locator("#work mfrac")).to_be_visible()
        expect(page.locator("#work img")).to_have_js_property("naturalWidth", 1)
        assert not identity.search(page.content())
        press(page, "s")
        expect(page.locator("#submission-title")).to_have_text("Grace Sample (sample1)")
        expect(page.locator("#work")).to_contain_text(re.compile("I, Grace.*sample1.*gracie", re.S))
        press(page, "l", "Escape")
        # A quick key press still goes to the closed dialog's field.
        page.locator("#picker-filter").dispatch_event("keydown", {"key": "s"})
        expect(page.locator("#work")).to_contain_text("I, [name]")
        assert not identity.search(page.content())


def test_student_text_never_runs(page, samples):
    tasks = samples.correct_tasks
    tasks["test_predict"].code = tasks["test_predict"].symptom = MARKUP
    fields = {"notes": [MARKUP], "additions": [HOSTILE_ANSWER], "doubtful": ["test_predict"]}
    samples.submit("sample1", {QUESTION: HOSTILE_ANSWER}, attention=MARKUP, **fields)
    with samples.open_gradebook() as db:
        db.execute("UPDATE student SET last_name = ?", [MARKUP])
        db.execute("UPDATE comment SET manual_comment = ?", [MARKUP])
    [share] = write_shares(samples.start_session(), ShareRequest(["ana"], show_names=True))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with samples.serve() as server:
        for url in (share.path.as_uri(), server.url):
            page.goto(url)
            show_student(page, samples, "sample1")
            for key, text in [("s", "Start"), ("[", SCRIPT if url == server.url else "Answer")]:
                press(page, key)
                expect(page.locator("#work")).to_contain_text(text)
                active = "main :is(script, iframe, style, svg, [onerror], [href^=javascript])"
                expect(page.locator(f"{active}, #work button")).to_have_count(0)
            # The policy is a second guard: markup that got past the sanitiser would not run either.
            page.locator("#work").evaluate(
                """(work, script) => new Promise((resolve) => {
                    work.innerHTML = `<img src="data:," onerror="${script}">`;
                    work.firstChild.addEventListener("error", resolve);
                })""",
                SCRIPT,
            )
            assert page.evaluate("window.ran") is None
    assert not [url for url in requests if "tracker" in url]


def test_share_round_trip(page, browser, samples, tmp_path):
    session, marks_path = samples.start_session(), tmp_path / "marks.json"
    [share] = write_shares(session, ShareRequest(["ana"], questions=[QUESTION]))

    def save_and_import(page):
        with page.expect_download() as download:
            press(page, "Control+s")
        download.value.save_as(marks_path)
        report = import_marks(session, read_marks_file(session, marks_path))
        return report.saved_count, report.unchanged_count, len(report.rejections)

    page.context.set_offline(True)
    page.goto(share.path.as_uri())
    other = open_second_tab(page, share.path.as_uri())
    press(page, "1", "2")
    type_comment(page, "Voilà $x$.")
    press(page, "n", "f")
    page.reload()
    expect(page.locator("#score")).to_have_text("4 / 4")
    press(other, "0")
    expect(other.locator("#mark-notices")).to_contain_text("changed in another tab")
    assert save_and_import(page) == (2, 0, 0)
    assert list_marks(samples) == [(2, "Voilà $x$."), (4, None), (None, None)]

    with browser.new_context() as second_computer:
        page = second_computer.new_page()
        page.goto(share.path.as_uri())
        press(page, "?")
        page.get_by_label("Continue from a saved file").set_input_files(marks_path)
        expect(page.locator("#score")).to_have_text("2 / 4")
        press(page, "3", "n", "0")
        assert save_and_import(page) == (2, 1, 0)
    assert [score for score, _ in list_marks(samples)] == [3, 4, 0]


def test_share_without_storage_still_saves_a_file(page, samples):
    [share] = write_shares(samples.start_session(), ShareRequest(["ana"]))
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('quota') }")
    page.goto(share.path.as_uri())
    press(page, "1")
    expect(page.locator("#alert")).to_contain_text("refuses to store marks")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save marks to a file").click()
    assert len(json.loads(download.value.path().read_bytes())["changes"]) == 1
