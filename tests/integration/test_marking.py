"""Marks, rubrics, shares and the server's guards, without a browser."""

import http.client
import itertools
import json
import os
import re
import signal
import subprocess
import sys
from datetime import datetime

import msgspec
import pytest
from helpers import edit_notebook, get_cell, open_course, run_module
from support.released_course import extract_released_course, read_released_totals
from support.sample_class import SampleClass

from clusterlab.core.errors import StorageError, UsageError
from clusterlab.core.rubric import AppliedItem, AppliedRubric
from clusterlab.marking.changes import rescore_question, save_changes
from clusterlab.marking.messages import Change, Mark, MarksFile, PageConfig, RescoreRequest
from clusterlab.marking.session import start_session
from clusterlab.marking.shares import ShareRequest, import_marks, read_marks_file, write_shares
from clusterlab.records.grades import load_student_grades
from clusterlab.records.student_grade import Status
from clusterlab.storage.results import read_result, write_result
from clusterlab.storage.rubrics import load_rubrics

# Its items are worth 1, 1 and 2 points.
QUESTION = "improvement"
CLOCK = itertools.count(1)


@pytest.fixture
def samples(tmp_path):
    samples = SampleClass(tmp_path)
    for student in ("sample1", "sample2", "sample3"):
        samples.submit(student)
    return samples


def load_content(samples, student, cell=QUESTION, **options):
    return samples.start_session().load_content(samples.get_submission_id(student), cell, **options)


def make_change(samples, student, fractions=(), override=None, comment="", **options):
    """What a page that has just loaded the answer would send."""
    cell = options.get("cell", QUESTION)
    state, rubric = (
        load_content(samples, student, cell).state,
        load_rubrics(samples.assignment)[cell],
    )
    items = [
        AppliedItem(i.text, i.points, f) for i, f in zip(rubric.items, fractions, strict=False)
    ]
    is_scored = items or override is not None
    applied = AppliedRubric(rubric.points, tuple(items), override) if is_scored else None
    return Change(
        samples.get_submission_id(student),
        cell,
        state.work_version,
        state.mark_version,
        Mark(applied, comment, options.get("accepted", False)),
        options.get("writer", f"page {next(CLOCK)}"),
        next(CLOCK),
    )


def save(samples, *changes):
    return [result.outcome for result in save_changes(samples.assignment, changes).results]


def set_mark(samples, student, *arguments, **options):
    assert save(samples, make_change(samples, student, *arguments, **options)) == ["saved"]


def get_awarded(samples, student):
    rubric = samples.load_grade(student).rubrics.get(QUESTION)
    return rubric and [item.awarded for item in rubric.items]


def get_scores(samples):
    return [score for _, (score, _) in sorted(samples.read_marks(QUESTION).items())]


def rescore(samples, old_points, new_points=None):
    request = RescoreRequest(QUESTION, old_points, new_points or old_points)
    return rescore_question(samples.assignment, request)


def edit_question(samples, old="", new="", **metadata):
    with edit_notebook(samples.assignment.master_path) as notebook:
        cell = get_cell(notebook, QUESTION)
        assert old in cell["source"]
        cell["source"] = cell["source"].replace(old, new)
        cell["metadata"]["nbgrader"] |= metadata
    samples.reopen()


def write_marks_file(samples, *changes, **fields):
    session, path = samples.start_session(), samples.root / "marks.json"
    marks_file = MarksFile(
        "clusterlab marks", 1, samples.name, session.assignment_id, "ana", changes
    )
    path.write_text(json.dumps(msgspec.to_builtins(marks_file) | fields))
    return path


def import_changes(samples, *changes):
    session = samples.start_session()
    report = import_marks(session, read_marks_file(session, write_marks_file(samples, *changes)))
    return report.saved_count, report.unchanged_count, [r.outcome for _, r in report.rejections]


def read_share(path):
    config = re.search(r'type="application/json">(.*?)</script>', path.read_text("utf-8"))[1]
    return msgspec.json.decode(config, type=PageConfig).share


def test_nbgrader_reads_the_marks(samples):
    from nbgrader.api import Gradebook

    for cell in samples.questions:
        set_mark(samples, "sample1", override=3, cell=cell)
    set_mark(samples, "sample1", [1, 0, 0.5], comment="Name the cost.")
    with Gradebook(f"sqlite:///{samples.assignment.course.gradebook_path}") as gradebook:
        submission = gradebook.find_submission(samples.name, "sample1")
        assert (submission.score, submission.needs_manual_grade) == (94, False)
        comment = gradebook.find_comment(QUESTION, samples.name, samples.name, "sample1")
        assert comment.comment == "Name the cost."
    assert samples.load_grade("sample1").total == 94
    assert get_awarded(samples, "sample1") == [1, 0, 1]


def test_comment_alone_leaves_the_answer_unmarked(samples):
    set_mark(samples, "sample1", comment="Check this later.")
    assert QUESTION in samples.load_grade("sample1").pending


def test_stale_change_is_a_conflict(samples):
    stale = make_change(samples, "sample1", [1, 1, 1])
    set_mark(samples, "sample1", [1, 0, 0])
    assert save(samples, stale) == ["conflict"]
    stale = make_change(samples, "sample2", [1, 1, 1])
    samples.set_formgrader_score("sample2", QUESTION, 0.5)
    assert save(samples, stale) == ["conflict"]
    assert get_scores(samples) == [1, 0.5, None]


def test_writer_revises_its_mark_after_a_lost_response(samples):
    first = make_change(samples, "sample1", [1, 0, 0], writer="page")
    second = make_change(samples, "sample1", [1, 1, 0], writer="page")
    assert save(samples, first, first, second, first) == ["saved", "unchanged"] * 2
    assert get_scores(samples)[0] == 2


@pytest.mark.parametrize("score", [-0.5, 4.01])
def test_score_out_of_range_is_refused(samples, score):
    assert save(samples, make_change(samples, "sample1", override=score)) == ["invalid"]
    assert get_scores(samples)[0] is None


def test_formgrader_change_detaches_the_items(samples):
    set_mark(samples, "sample1", [1, 0, 1])
    samples.set_formgrader_score("sample1", QUESTION, 1)
    state = load_content(samples, "sample1").state
    assert (state.mark.rubric, state.replaced_mark.rubric.score) == (AppliedRubric(4, (), 1), 3)
    assert get_awarded(samples, "sample1") is None
    assert rescore(samples, (1, 1, 2), (2, 1, 1)) == []
    set_mark(samples, "sample1", override=1)
    assert load_content(samples, "sample1").state.replaced_mark is None


def test_selection_follows_its_mark_through_the_archive(samples):
    set_mark(samples, "sample1", [1, 0, 1], comment="Good.")
    stale = make_change(samples, "sample1", [1, 1, 1])
    samples.submit("sample1", {QUESTION: "A second version."})
    assert save(samples, stale) == ["work changed"]
    content = load_content(samples, "sample1")
    assert (content.state.mark, get_awarded(samples, "sample1")) == (Mark(None, "", False), None)
    assert [item.awarded for item in content.earlier_mark.rubric.items] == [1, 0, 2]
    assert (content.earlier_score, content.earlier_mark.comment) == (3, "Good.")
    set_mark(samples, "sample1", [0, 1, 0])
    samples.submit("sample1")
    assert get_awarded(samples, "sample1") == [1, 0, 2]


def test_half_written_regrade_shows_no_answer(samples):
    session, directory = samples.start_session(), samples.root / "autograded/sample1" / samples.name
    old_result = read_result(directory)
    samples.submit("sample1", {QUESTION: "A second version."})
    write_result(directory, old_result)
    with pytest.raises(StorageError, match="being graded"):
        session.load_content(samples.get_submission_id("sample1"), QUESTION)


def test_item_points_rescore_every_answer_that_has_the_item(samples):
    set_mark(samples, "sample1", [1, 0, 0.5])
    set_mark(samples, "sample2", [0, 0, 1], override=3.5)
    in_flight = make_change(samples, "sample3", [0, 0, 1])
    assert rescore(samples, (1, 1, 2), (1, 1, 0)) == [samples.get_submission_id("sample1")]
    assert get_scores(samples) == [1, 3.5, None]
    with pytest.raises(UsageError, match="changed elsewhere"):
        rescore(samples, (1, 1, 2), (2, 1, 1))
    with pytest.raises(UsageError, match="between -4 and 4"):
        rescore(samples, (1, 1, 0), (1, 1, 40))
    rescore(samples, (1, 1, 0), (0.5, 0.5, 3))
    assert save(samples, in_flight) == ["saved"]
    assert get_scores(samples) == [2, 3.5, 3]


def test_master_edit_changes_no_score_until_rescoring(samples):
    set_mark(samples, "sample1", [0, 1, 1])
    edit_question(samples, "- 2: one for each", "- 1: cites the run.\n- 1: a point for each")
    assert load_content(samples, "sample1").state.outdated
    assert (get_scores(samples)[0], get_awarded(samples, "sample1")) == (3, [0, 1, 2])
    rescore(samples, (1, 1, 1, 1))
    assert (get_scores(samples)[0], get_awarded(samples, "sample1")) == (2, [0, 1, 0, 1])
    assert not load_content(samples, "sample1").state.outdated


def test_page_points_survive_rewording_but_not_new_master_points(samples):
    samples.start_session()
    rescore(samples, (1, 1, 2), (0.5, 0.5, 3))
    edit_question(samples, "- 1: a cost", "- 2: a cost")
    edit_question(samples, "- 2: one for each", "- 1: one for each")
    edit_question(samples, "the extra features separate", "extra features separate")
    assert [item.points for item in load_rubrics(samples.assignment)[QUESTION].items] == [0.5, 2, 1]


def test_changed_question_points_scale_the_marks(samples):
    set_mark(samples, "sample1", [1, 0, 1])
    set_mark(samples, "sample2", override=1)
    edit_question(samples, points=8)
    with pytest.raises(UsageError, match="clusterlab grade"):
        samples.start_session()
    for student in ("sample1", "sample2", "sample3"):
        samples.submit(student)
    assert samples.start_session().build_index().cells[QUESTION].scaled_from == 4
    for student in ("sample1", "sample2"):
        assert f"{QUESTION} (marked out of 4" in samples.load_grade(student).reason
        assert load_content(samples, student).state.needs_rescoring
    rescore(samples, (2, 2, 4))
    assert get_scores(samples) == [6, 2, None]
    assert QUESTION not in samples.load_grade("sample1").pending


def test_identical_answers_are_grouped_unless_more_was_added(samples):
    samples.submit("sample1", {QUESTION: "See below."})
    samples.submit("sample2", {QUESTION: "See below.  \n"})
    samples.submit("sample3", {QUESTION: "See below."}, additions=["The real answer."])
    session = samples.start_session()
    entries = [entry for entry in session.build_index().entries if entry.cell == QUESTION]
    groups = {session.grades[entry.submission].student: entry.group for entry in entries}
    assert groups["sample1"] == groups["sample2"] != groups["sample3"] == ""


def test_unreadable_notebooks_are_not_grouped(samples):
    for student in ("sample1", "sample2"):
        samples.submit(student, tasks={}, attention="the notebook is truncated")
    entries = [e for e in samples.start_session().build_index().entries if e.needs_attention]
    assert len(entries) == 28 and not any(entry.group for entry in entries)


def test_accepted_score_stays_automatic(samples):
    samples.submit_doubtful("sample1", ["test_predict"])
    assert samples.load_grade("sample1").status is Status.ATTENTION
    set_mark(samples, "sample1", cell="test_predict", accepted=True, comment="Use NumPy.")
    grade = samples.load_grade("sample1")
    assert (grade.status, grade.marks["test_predict"].manual) == (Status.TO_MARK, None)
    assert grade.comments == {samples.assignment.master.functions["predict"].id: "Use NumPy."}


def test_ungraded_submission_is_a_notice(samples):
    (samples.root / "submitted/sample1" / samples.name / "new.txt").write_text("A new attempt.")
    index = samples.start_session().build_index()
    assert len({entry.submission for entry in index.entries}) == 2
    assert ["1 submission" in text and "clusterlab grade" in text for text in index.notices] == [
        True
    ]


def test_marks_of_release_1_open_whole(tmp_path):
    assignment = extract_released_course(tmp_path).get_assignment("kmeans_gmm")
    session = start_session(assignment)
    totals = {g.student: g.total for g in load_student_grades(assignment) if g.total is not None}
    assert totals == read_released_totals("kmeans_gmm")
    contents = {
        (session.grades[e.submission].student, e.cell): session.load_content(e.submission, e.cell)
        for e in session.build_index().entries
    }
    changed = contents["samplechanged", "comparison"]
    assert changed.state.manual_score is None and changed.earlier_score > 0
    assert contents["sampleright", "comparison"].state.mark.rubric.override > 0
    assert "Needs attention" in contents["sampletruncated", "comparison"].html


def test_import_updates_the_stored_penalty(samples):
    with (samples.root / "nbgrader_config.py").open("a") as config:
        config.write("\ndel c.AssignLatePenalties\nc.LateSubmissionPlugin.penalty_method = 'zero'")
    with samples.open_gradebook() as db:
        db.execute("UPDATE assignment SET duedate = ?", [str(datetime(2027, 1, 1))])
    samples.reopen()
    samples.submit("sample1", files={"timestamp.txt": "2027-01-02 00:00:00 UTC"})
    import_changes(samples, make_change(samples, "sample1", override=3))
    assert samples.load_grade("sample1").record.penalty == 83


def test_shares_divide_the_unmarked_answers(samples):
    samples.submit("sample4", name="Grace Sample", notes=["Grace renamed it"])
    set_mark(samples, "sample1", override=1)
    session = samples.start_session()
    for by_question, field in [(False, "submission"), (True, "cell")]:
        written = write_shares(session, ShareRequest(["ana", "ben"], by_question))
        first, second = (read_share(share.path).index.entries for share in written)
        assert len(first) + len(second) == 19 and abs(len(first) - len(second)) <= 4
        assert {getattr(e, field) for e in first}.isdisjoint(getattr(e, field) for e in second)
        assert not any(re.search(r"sample\d|Grace", s.path.read_text("utf-8")) for s in written)
    request = ShareRequest(["ana"], False, [QUESTION], ["sample1", "sample4"], True, True)
    share = read_share(write_shares(session, request)[0].path)
    assert sorted(share.names.values()) == ["Grace Sample (sample4)", "sample1"]
    assert len(share.index.entries) == 2


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (ShareRequest(["../ana"]), "cannot name a share"),
        (ShareRequest(["ana", "Ana"]), "different name"),
        (ShareRequest(["ana"], questions=["q9"]), "Choose from: convergence"),
        (ShareRequest(["ana"], students=["nobody"]), "no graded submission"),
        (ShareRequest(list("abcd")), "3 students between 4 markers"),
    ],
)
def test_invalid_share_request(samples, request_, message):
    with pytest.raises(UsageError, match=message):
        write_shares(samples.start_session(), request_)


def test_import_is_repeatable_and_lists_what_it_skips(samples):
    changes = [make_change(samples, f"sample{n}", [1, 1, 0], writer="ana") for n in (1, 2, 3)]
    revision = make_change(samples, "sample1", [1, 1, 1], writer="ana")
    other_browser = make_change(samples, "sample1", [0, 0, 0], writer="ben")
    set_mark(samples, "sample2", override=0.5)
    samples.submit("sample3", {QUESTION: "A second version."})
    assert import_changes(samples, *changes) == (1, 0, ["conflict", "work changed"])
    assert import_changes(samples, *changes) == (0, 1, ["conflict", "work changed"])
    assert import_changes(samples, revision, changes[0], other_browser) == (1, 1, ["conflict"])
    assert get_scores(samples) == [4, 0.5, None]
    assert load_content(samples, "sample1").state.marker == "ana"
    set_mark(samples, "sample1")
    assert import_changes(samples, revision) == (0, 0, ["conflict"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is damaged"),
        (b'{"kind": "clusterlab marks", "format": 1, "assign', "is damaged"),
        (b'{"cells": [], "nbformat": 4}', "not a marks file"),
        (b"\xff\xd8\xff\xe0", "not a marks file"),
        (b"<!DOCTYPE html>", "Save marks to a file"),
        ({"format": 2}, "newer clusterlab"),
        ({"assignment": "kmeans_gmm"}, "another assignment"),
        ({"assignmentId": "0" * 32}, "another course"),
        ({"changes": [{"cell": 1}]}, "is damaged"),
    ],
)
def test_damaged_or_foreign_file_is_refused(samples, content, message):
    path = write_marks_file(samples, **content if isinstance(content, dict) else {})
    if isinstance(content, bytes):
        path.write_bytes(content)
    with pytest.raises(UsageError, match=message):
        read_marks_file(samples.start_session(), path)


def test_import_command_names_each_conflict(samples):
    changes = [make_change(samples, f"sample{n}", [1, 1, 0], comment="Why?") for n in (1, 2)]
    set_mark(samples, "sample2", override=0.5)
    path = write_marks_file(samples, *changes)
    output = run_module(samples.root, "clusterlab", "mark", samples.name, "--import", path).stdout
    assert "1 mark applied, 0 already there, 1 not applied." in output
    assert f"sample2, {QUESTION}: the mark was changed elsewhere. ana gave 2 with 'Why?'" in output
    assert "the gradebook has 0.5." in output


def test_server_needs_its_token_host_and_origin(samples):
    body = msgspec.json.encode([make_change(samples, "sample1", override=2)])
    with samples.serve() as server:

        def get_status(path, body=None, **headers):
            connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
            headers = {"Authorization": f"Bearer {server.token}"} | headers
            connection.request("POST" if body else "GET", path, body, headers)
            status = connection.getresponse().status
            connection.close()
            return status

        for request in [["/api/index"], ["/api/names"], ["/api/changes", body]]:
            assert get_status(*request, Authorization="Bearer wrong") == 401
            assert get_status(*request, Host="course.example") == 403
            assert get_status(*request, Origin="http://course.example") == 403
        assert get_status("/api/changes", b"[{") == 400
        assert get_scores(samples)[0] is None
        assert get_status("/api/changes", body, Origin=f"http://127.0.0.1:{server.port}") == 200
    assert get_scores(samples)[0] == 2


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_mark_command_serves_without_the_course_lock(samples):
    command = [sys.executable, "-m", "clusterlab", "mark", samples.name, "--no-browser"]
    with subprocess.Popen(command, cwd=samples.root, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = re.search(r"http://127\.0\.0\.1:(\d+)/#token=", process.stdout.readline())[1]
            connection = http.client.HTTPConnection("127.0.0.1", int(port), timeout=60)
            connection.request("GET", "/")
            assert b"default-src &#39;none&#39;" in connection.getresponse().read()
            connection.close()
            with open_course(samples.root).lock():
                process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert list((samples.root / "reports").iterdir()) == []
