"""Regrading, interruptions and failures of the grader."""

import logging
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from copy import replace

import pytest
from helpers import (
    edit_notebook,
    get_cell,
    get_lost_points,
    grade_all,
)
from support.masters import create_small_course, list_plain_cells, load_assignment

from clusterlab.core.errors import CourseError
from clusterlab.core.samples import SampleFactory
from clusterlab.evaluation.worker_handle import WorkerHandle
from clusterlab.nbgrader_adapter.pipelines import build_assignment, grade_assignment
from clusterlab.records.grades import load_student_grades
from clusterlab.records.student_grade import Status
from clusterlab.storage import database
from clusterlab.storage.results import ScoreChange


@pytest.fixture(scope="module")
def small_course(tmp_path_factory):
    root = tmp_path_factory.mktemp("small")
    build_assignment(create_small_course(root, list_plain_cells()), execute_solution=False)
    return root


@pytest.fixture
def create_samples(small_course, tmp_path):
    return lambda name: SampleFactory(
        load_assignment(shutil.copytree(small_course, tmp_path / name))
    )


@pytest.fixture
def samples(create_samples):
    return create_samples("course")


@pytest.fixture
def course(samples):
    return samples.assignment.course


def submit_class(samples, size, delay=0):
    """The students with odd numbers are right."""
    for number in range(size):
        answer = f"import time\ntime.sleep({delay})\ndef double(x): return {1 + number % 2} * x"
        samples.submit(f"sample-{number}", samples.make_notebook({"double": answer, "why": "So."}))


def regrade(course):
    assignment = course.get_assignment("lab")
    return grade_assignment(assignment, assignment.list_students(), trust=True).graded


def test_only_changed_work_is_regraded(course, samples):
    submit_class(samples, 3)
    assert len(regrade(course)) == 3
    submit_class(samples, 3)
    assert regrade(course) == []

    path = samples.assignment.get_directory("submitted", "sample-1") / "lab.ipynb"
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"return 2", b"return 3"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_student_grades(samples.assignment, ["sample-1"])[0].status is Status.UNGRADED
    run = grade_assignment(samples.assignment, ["sample-0", "sample-1"], trust=True)
    assert run.graded == ["sample-1"]
    assert run.changes == [ScoreChange("sample-1", "test_double", 3, 0)]

    with edit_notebook(samples.assignment.master_path) as master:
        test = get_cell(master, "test_double")
        test["source"] = test["source"] + "\nassert double(0) == 0"
    assert len(regrade(course)) == 3


def test_scores_survive_interruption_and_worker_count(create_samples):
    reference, interrupted = map(create_samples, ("reference", "interrupted"))
    for samples in (reference, interrupted):
        submit_class(samples, 10, delay=0.3)
    expected = {
        s: grade.scores for s, grade in grade_all(reference.assignment, worker_count=1).items()
    }
    course = interrupted.assignment.course
    command = [sys.executable, "-m", "clusterlab", "grade", "lab", "--trust", "--workers=2"]
    for stop_signal in (signal.SIGINT, signal.SIGKILL):
        result_count = len(list(course.root.glob("autograded/*/*/result.json")))
        deadline = time.monotonic() + 120
        grader = subprocess.Popen(command, cwd=course.root, stderr=subprocess.PIPE, text=True)
        while len(list(course.root.glob("autograded/*/*/result.json"))) == result_count:
            assert grader.poll() is None and time.monotonic() < deadline
            time.sleep(0.01)
        grader.send_signal(stop_signal)
        assert "Traceback" not in grader.communicate()[1]
        assert grader.returncode != 0
    with closing(sqlite3.connect(course.gradebook_path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    assert 0 < len(regrade(course)) < 10
    assert {s.student: s.scores for s in load_student_grades(interrupted.assignment)} == expected


def test_worker_failure_is_flagged_logged_and_retried(course, samples, monkeypatch, caplog):
    submit_class(samples, 3)
    evaluate = WorkerHandle.evaluate

    def fail_first_job(worker, assignment, job):
        if job.key == "sample-0":
            assignment = replace(assignment, master={})
        return evaluate(worker, assignment, job)

    with monkeypatch.context() as patch, caplog.at_level(logging.DEBUG, "clusterlab"):
        patch.setattr(WorkerHandle, "evaluate", fail_first_job)
        graded = grade_all(samples.assignment, worker_count=1)
    assert [s.status for s in graded.values()] == [Status.ATTENTION, *[Status.TO_MARK] * 2]
    assert graded["sample-0"].reason == "the grader failed: KeyError: 'cells'"
    assert "Traceback (most recent call last)" in caplog.text and "master.py" in caplog.text
    assert regrade(course) == ["sample-0"]


def test_locked_course_or_gradebook_is_reported(course, samples, monkeypatch):
    samples.submit("sample", samples.make_notebook(samples.get_solved_sources()))
    with course.lock(), pytest.raises(CourseError, match="Another command is"):
        regrade(course)
    monkeypatch.setattr(database, "BUSY_TIMEOUT_SECONDS", 0.2)
    with closing(sqlite3.connect(course.gradebook_path)) as db:
        db.execute("BEGIN IMMEDIATE")
        with pytest.raises(CourseError, match="perhaps Formgrader"):
            regrade(course)
    assert get_lost_points(grade_all(samples.assignment)["sample"]) == {}
