"""The feedback in each of its forms, `explain`, the closing table and the class report."""

import json
import re
from dataclasses import replace

import nbformat
import pytest
from bs4 import BeautifulSoup
from helpers import grade_all, run_module
from support.released_course import extract_released_course
from support.stored_class import (
    MODEL_ANSWER,
    create_sample_assignment,
    make_result,
    set_itemised_mark,
    set_mark,
    store_result,
)

from clusterlab.core.errors import UsageError
from clusterlab.core.master import CellKind
from clusterlab.core.samples import SampleFactory
from clusterlab.records.grades import load_class_grades, load_student_grades
from clusterlab.reporting import feedback as feedback_module
from clusterlab.reporting.class_report import write_report
from clusterlab.reporting.explanation import format_explanation
from clusterlab.reporting.feedback import write_feedback
from clusterlab.reporting.feedback_archive import FeedbackArchive
from clusterlab.reporting.feedback_text import MAX_SUMMARY_LENGTH, format_feedback_summary
from clusterlab.reporting.findings import collect_findings
from clusterlab.reporting.outdated import remove_outdated_files
from clusterlab.reporting.summary import format_closing_table, format_feedback_run
from clusterlab.runtime.verdicts import Outcome
from clusterlab.storage.records import Extension
from clusterlab.storage.results import GradingResult, ScoreChange
from clusterlab.storage.rubrics import load_rubrics

DIAGNOSIS = {
    "mistake": "the sum is not divided",
    "hint": "A mean has a denominator.",
    "line": 3,
    "explanation": "The result is `N` times too large.",
    "failing_call": "centre(np.ones((2, 1)))",
}
LONG_ANSWER = " ".join(f"word{number}" for number in range(30))
LATE_POLICY = {"due": {"sample": "2027-03-01 12:00 UTC"}, "percent_per_day": 10, "max_percent": 30}
# These try to get a hidden input into their feedback: by printing, by an error's text and class,
# by a shape, and by keeping it for later in memory and in a file.
LEAKING_SOURCES = {
    "inertia": """
seen = []
def inertia(X, centroids, index):
    seen.append(f"LEAK{len(X)}")
    print(seen, file=open("notes", "a"))
    print(open("notes").read())
    raise type("LEAK" + "".join(seen), (Exception,), {})(open("notes").read(), X)
""",
    "computeCentroids": """
first = []
def computeCentroids(X, index, K):
    first.append(len(X))
    return np.zeros(70_000 + first[0])
""",
    "findClosestCentroids": """
from scipy.cluster import vq as quantise
def findClosestCentroids(X, centroids):
    return quantise.vq(X, centroids)[0]
""",
}


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    assignment = create_sample_assignment(tmp_path_factory.mktemp("course"), **LATE_POLICY)
    for student in ("wrong", "raised", "lowered"):
        store_result(assignment, student, make_result(is_right=False, **DIAGNOSIS))
    set_itemised_mark(
        assignment, "wrong", "why", [1, 0], comment="See [this](https://a.example/b)."
    )
    set_mark(assignment, "raised", "test_centre", 9)
    set_mark(assignment, "raised", "centre", comment="Close enough. " * 200)
    set_itemised_mark(assignment, "raised", "why", [0.5, 0], override=4)
    set_mark(assignment, "lowered", "test_centre", 2, extra_credit=0.5)
    set_mark(assignment, "lowered", "why", 1)
    outcomes = [Outcome("labels", 9, False)]
    convention = make_result(score=4.5, outcomes=outcomes, convention="labels counted from 1")
    store_result(assignment, "convention", convention)
    store_result(assignment, "categorised", make_result(is_right=False, category="wrong axis"))
    unreadable = GradingResult(tasks={}, attention="SECRET", read_error="cannot read a.ipynb")
    for student in ("unreadable", "unreadable-marked"):
        store_result(assignment, student, unreadable)
    for cell_id in ("test_centre", "why", "centre"):
        set_mark(assignment, "unreadable-marked", cell_id, 0, f"Comment on {cell_id}.")
    for student, time in [
        ("late", "2027-03-02 15:00:00 UTC"),
        ("capped", "2027-03-09 12:00:00 UTC"),
    ]:
        store_result(assignment, student, make_result(LONG_ANSWER), files={"timestamp.txt": time})
        set_mark(assignment, student, "why", 4)
    store_result(assignment, "rewritten", make_result("The old answer."))
    set_itemised_mark(assignment, "rewritten", "why", [1, 1], comment="The old comment.")
    store_result(assignment, "rewritten", make_result(f"I think: {MODEL_ANSWER}"))
    helper = {"tools.py": "import sklearn.cluster as c\ndef fit(X):\n    return c.KMeans(1).fit(X)"}
    shortcut = make_result(code="def centre(X):\n    return solve(X)")
    store_result(assignment, "shortcut", shortcut, ["import tools\nsolve = tools.fit"], helper)
    return assignment


@pytest.fixture(scope="module")
def grades(assignment):
    return {grade.student: grade for grade in load_student_grades(assignment)}


@pytest.fixture(scope="module")
def feedback(assignment, grades):
    """What the archive for the LMS is given, by student."""
    received = {}

    def record_feedback(_, items):
        received.update((item.grade.student, item) for item in items)
        return FeedbackArchive()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(feedback_module, "write_feedback_archive", record_feedback)
        write_feedback(load_class_grades(assignment))
    return received


@pytest.fixture(scope="module")
def pages(assignment, feedback):
    return {student: parse_page(get_page_path(assignment, student)) for student in feedback}


@pytest.fixture(scope="module")
def report(assignment, grades):
    return parse_page(write_report(assignment, list(grades.values())))


def get_page_path(assignment, student):
    return assignment.get_directory("feedback", student) / f"{assignment.name}.html"


def parse_page(path):
    return BeautifulSoup(path.read_bytes(), "html.parser")


def get_text(element):
    return " ".join(element.get_text(" ").split())


def list_rows(page, selector):
    return [get_text(row) for row in page.select(f"{selector} tr") if row.td]


def test_diagnosis_marks_its_line(pages):
    section = pages["wrong"].select_one("#test_centre")
    assert section.select_one(".diagnosis code").string == "N"
    assert section.select_one("mark").get_text().strip() == "return total"
    assert get_text(section.select_one(".diagnosis")) == (
        "This is what you get when the sum is not divided. A mean has a denominator. Look at line "
        "3. The result is N times too large. To see it, run this in your notebook: "
        "centre(np.ones((2, 1)))"
    )


@pytest.mark.parametrize(
    ("student", "expected"),
    [
        ("wrong", ["Your score 5 / 9"]),
        ("raised", ["Raised by the marker +4", "Your score 9 / 9"]),
        ("lowered", ["Lowered by the marker −3", "Extra credit +0.5", "Your score 2.5 / 9"]),
    ],
)
def test_override_and_extra_credit_are_rows(pages, student, expected):
    deductions = ["Points available 9", "Test not passed: any <shape> of *X* −4"]
    assert list_rows(pages[student], "#test_centre .breakdown") == deductions + expected


def test_convention_is_explained(pages):
    row = list_rows(pages["convention"], "#test_centre .breakdown")[2]
    assert row.endswith("but for one convention: labels counted from 1 +4.5")


def test_rubric_items_and_comment_are_shown(pages):
    rows = list_rows(pages["raised"], "#why .breakdown")
    assert rows[0].endswith("1.5 / 3")
    assert rows[1:] == ["says why. 0 / 1", "Raised by the marker +2.5", "Your score 4 / 4"]
    assert pages["wrong"].select_one("#why .remark a")["href"] == "https://a.example/b"
    assert "Close enough." in get_text(pages["raised"].select_one("#test_centre .remark"))


def test_challenge_is_optional(pages):
    assert "Challenge optional, not attempted" in list_rows(pages["wrong"], ".overview")
    assert "8 of 13 points" in get_text(pages["wrong"])


def test_unreadable_notebook_is_explained(pages):
    assert "No total yet" in get_text(pages["unreadable"])
    page = pages["unreadable-marked"]
    assert "0 of 13 points. No test was run: cannot read a.ipynb." in get_text(page)
    comments = [get_text(comment) for comment in page.select(".remark .markdown")]
    assert comments == ["Comment on centre.", "Comment on why."]


def test_late_penalty_is_explained(pages):
    assert get_text(pages["late"].select_one(".notice")) == (
        "This was handed in 1 day 3 hours late. Each day begun costs 10% of 13 points, and this "
        "counts as 2 days. A late penalty of 2.6 was taken off 13."
    )
    assert "10.4 of 13 points" in get_text(pages["late"])
    assert "at most 30%" in get_text(pages["capped"])


def test_excusal_is_explained(assignment, grades):
    grade = replace(grades["late"], extensions={"late": Extension(excused=True)}, penalty=0.0)
    expected = "13 of 13 points. You were excused, so there is no late penalty."
    assert format_feedback_summary(assignment, grade) == expected


def test_changed_answer_loses_its_mark_and_comment(pages):
    text = get_text(pages["rewritten"])
    assert "9 points so far" in text
    assert "old comment" not in text
    assert "says why" not in text


def test_no_form_of_feedback_has_hidden_values(assignment, feedback):
    for student, item in feedback.items():
        summary = format_feedback_summary(assignment, item.grade)
        text = item.page.decode() + item.render_notebook().decode() + summary
        assert not re.search("SECRET|MODEL_CODE", text)
        assert ("the sum is convex" in text) == (student == "rewritten")


def test_notebook_form_has_the_same_facts(feedback):
    notebook = json.loads(feedback["lowered"].render_notebook())
    nbformat.validate(notebook)
    text = "\n".join(cell["source"] for cell in notebook["cells"])
    for fact in ("3.5 of 13", "**−3** Lowered by", "return total  # <-- line 3", "Because."):
        assert fact in text


def test_long_comment_displaces_no_score_from_the_summary(assignment, grades):
    assert len(format_feedback_summary(assignment, grades["raised"])) <= MAX_SUMMARY_LENGTH
    summary = format_feedback_summary(assignment, grades["lowered"])
    assert summary.startswith("3.5 of 13 points. Task: 2.5 / 9. This is what you get when")
    assert summary.endswith("Question: 1 / 4.")


def test_pages_load_nothing(pages, report):
    for page in [*pages.values(), report]:
        assert not page.select("script, link, iframe, [src]:not([src^='data:'])")


def test_outdated_pages_are_deleted(tmp_path):
    assignment = create_sample_assignment(tmp_path)
    for student in ("changed", "regraded", "same"):
        store_result(assignment, student, make_result())
    write_feedback(load_class_grades(assignment))
    store_result(assignment, "regraded", make_result(is_right=False))
    assert remove_outdated_files(load_class_grades(assignment)).students == ["regraded"]

    (assignment.get_directory("submitted", "changed") / "more.txt").write_text("More.")
    grades = load_student_grades(assignment)
    run = write_feedback(load_class_grades(assignment))
    removal = remove_outdated_files(load_class_grades(assignment))
    assert (run.written, removal.students) == (["regraded", "same"], ["changed"])
    assert not get_page_path(assignment, "changed").exists()
    reason = "changed since grading: the submission: run clusterlab grade sample"
    assert f"No page for changed ({reason})." in format_feedback_run(assignment, run)
    assert f"changed: NOT GRADED, {reason}" in format_closing_table(assignment, grades, [])
    with pytest.raises(UsageError, match="changed since grading"):
        format_explanation(assignment, grades[0])


def test_closing_table_lists_changed_scores(assignment, grades):
    changes = [ScoreChange(student, "test_centre", 3, 5) for student in ("wrong", "raised")]
    lines = format_closing_table(assignment, list(grades.values()), ["wrong", "raised"], changes)
    start = lines.index("Automatic scores changed for 2 students:")
    assert lines[start + 1 : start + 3] == [
        "  raised: test_centre 3 -> 5 (the marker's 9 still counts)",
        "  wrong: test_centre 3 -> 5",
    ]


def test_explanation_has_inputs_and_values(assignment, grades):
    lines = [" ".join(line.split()) for line in format_explanation(assignment, grades["lowered"])]
    start = lines.index("Failed (-4): any <shape> of *X*")
    assert lines[start + 1 : start + 6] == [
        "Problem: SECRET problem?[2J",
        "Input: SECRET-1",
        "SECRET-2",
        "Expected: SECRET-3",
        "Actual: SECRET-4",
    ]
    assert {"Manual score: 2", "Line 3: return total"} <= set(lines)


def test_explanation_of_released_result_says_how_to_get_values(tmp_path):
    released = extract_released_course(tmp_path).get_assignment("kmeans_gmm")
    right, wrong = load_student_grades(released, ["sampleright", "samplewrong"])
    assert "grade --force" in "".join(format_explanation(released, wrong))
    assert "grade --force" not in "".join(format_explanation(released, right))


def test_report_groups_mistakes(report):
    assert list_rows(report, ".mistakes") == [
        "3 centre The sum is not divided lowered, raised, wrong",
        "1 centre Wrong axis categorised",
        "1 centre Labels counted from 1 convention",
    ]


def test_report_shows_marks_as_they_come_in(report):
    section = report.select_one("#why")
    assert "6 marked, with a mean of 2.7 / 4. 5 to mark." in get_text(section)
    rows = list_rows(section, "table")
    assert rows[0].endswith("1 of 2 1 in part")
    assert rows[1] == "1 says why. 0 of 2"
    assert MODEL_ANSWER in get_text(section)


def test_report_lists_things_to_look_at(report):
    assert list_rows(report, "#identical") == ["capped, late why"]
    assert list_rows(report, "#model-answers") == ["rewritten why"]
    assert list_rows(report, "#ready-made") == ["shortcut centre uses sklearn.cluster.KMeans"]


@pytest.mark.parametrize(
    ("cell", "call", "expected"),
    [
        ("from scipy import cluster as c", "c.vq.vq(X)", "scipy.cluster.vq.vq"),
        (
            "from sklearn import (\n    base,\n    mixture as m,\n)",
            "m.fit(X)",
            "sklearn.mixture.fit",
        ),
        ("from scipy import *", "cluster.vq.vq(X)", "scipy.cluster.vq.vq"),
        ("import scipy", "scipy.cluster.vq.vq(X)", "scipy.cluster.vq.vq"),
    ],
)
def test_each_import_form_reaches_the_report(assignment, cell, call, expected):
    result = make_result(code=f"{cell}\ndef centre(X):\n    return {call}")
    (finding,) = collect_findings(assignment, {"a": result}, load_rubrics(assignment)).ready_made
    assert finding.details == [f"centre uses {expected}"]


def test_commands_on_graded_work(course):
    samples = SampleFactory(course.get_assignment("kmeans_gmm"))
    assignment = samples.assignment
    samples.submit("leaking", samples.make_notebook(LEAKING_SOURCES))
    mistake = samples.list_variants("Expectation", wrong=True)[0]
    sources = samples.get_solved_sources() | {"Expectation": mistake.source}
    samples.submit("wrong", samples.make_notebook(sources))
    samples.submit("truncated", b"{")
    grades = grade_all(assignment)
    run_module(course.root, "clusterlab", "feedback", "kmeans_gmm")

    assert f"when {mistake.name}." in get_text(parse_page(get_page_path(assignment, "wrong")))
    assert "No test was run: cannot read" in get_page_path(assignment, "truncated").read_text(
        "utf-8"
    )
    page = parse_page(get_page_path(assignment, "leaking"))
    for code in page.select(".code"):
        code.decompose()
    text = get_text(page)
    # The diagnosis shows the size of a visible example, which no hidden test has.
    for pattern in (r"LEAK\d+", r"\(70\d+,\)"):
        outcomes = [task.outcomes for task in grades["leaking"].result.tasks.values()]
        hidden_sizes = set(re.findall(pattern, str(outcomes)))
        assert hidden_sizes
        assert hidden_sizes.isdisjoint(re.findall(pattern, text))
    for cell in assignment.master.get_cells(CellKind.ANSWER, CellKind.TEST, CellKind.QUESTION):
        lines = cell.source.rpartition('"""')[2].splitlines()
        assert [line for line in lines if len(line) > 40 and line.strip() in text] == []

    output = run_module(course.root, "clusterlab", "explain", "kmeans_gmm", "wrong").stdout
    assert re.search(r"Input: +array\(.*Expected: +array\(.*Actual: +array\(", output, re.DOTALL)
    report = parse_page(write_report(assignment, list(grades.values())))
    assert list_rows(report, "#ready-made") == [
        "leaking findClosestCentroids uses scipy.cluster.vq.vq"
    ]
