"""Timeouts do not depend on load, and a sandbox that fails never produces a score."""

import os
import platform
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from helpers import grade_all, needs_confinement, run_module
from support.masters import (
    append_config,
    create_small_course,
    list_plain_cells,
    load_assignment,
    make_answer,
    make_cell,
)

from clusterlab.core.samples import SampleFactory
from clusterlab.core.settings import GradingSettings
from clusterlab.nbgrader_adapter.pipelines import build_assignment
from clusterlab.records.grades import load_student_grades
from clusterlab.records.student_grade import Status
from clusterlab.sandbox import confinement
from clusterlab.sandbox.watchdog import Timer, Watchdog

pytestmark = needs_confinement
# Each is imported at the start of every Python process, and breaks one layer of the sandbox.
FAULTS = {
    "the seccomp filter was refused": "confinement.SECCOMP_MODE_FILTER = 99",
    "the sandbox can read a private file": "import landlock\nlandlock.Ruleset.apply = "
    "lambda self: confinement.ctypes.CDLL(None).prctl(38, 1, 0, 0, 0)",
    "the sandbox crashed when it tried to compute": "confinement.MAX_OPEN_FILES = 1",
}


@pytest.fixture(scope="module")
def submitted_course(tmp_path_factory):
    root = tmp_path_factory.mktemp("small")
    cells = [make_cell("given", "imports", "import helpers"), *list_plain_cells()]
    cells += [make_answer("extra", "x"), make_cell("test", "test_extra", "assert extra(1) == 1", 0)]
    assignment = create_small_course(root, cells, "c.Grading.trust_submissions = False")
    (assignment.get_directory("source") / "helpers.py").write_text("FACTOR = 3")
    build_assignment(assignment, execute_solution=False)
    samples = SampleFactory(assignment)
    samples.submit("sample", samples.make_notebook(samples.get_solved_sources()))
    return root


@pytest.fixture
def assignment(submitted_course, tmp_path):
    return load_assignment(shutil.copytree(submitted_course, tmp_path / "course"))


def run_grade_command(assignment, startup_source, *options):
    directory = assignment.course.root.parent / "startup"
    directory.mkdir(exist_ok=True)
    (directory / "sitecustomize.py").write_text(startup_source)
    paths = os.pathsep.join(filter(None, [str(directory), os.environ.get("PYTHONPATH")]))
    command = ["clusterlab", "grade", "lab", *options]
    return run_module(assignment.course.root, *command, check=False, env={"PYTHONPATH": paths})


def get_points(assignment):
    [grade] = load_student_grades(assignment)
    return grade.result and grade.result.points


@pytest.mark.parametrize("message", FAULTS)
def test_failed_self_test_stores_nothing(assignment, message):
    fault = f"from clusterlab.sandbox import confinement\n{FAULTS[message]}"
    process = run_grade_command(assignment, fault)
    assert (process.returncode, get_points(assignment)) == (1, None)
    assert message in process.stderr
    if "seccomp" in message:
        run_grade_command(assignment, fault, "--trust")
        assert get_points(assignment) == 3


def test_low_file_size_limit_changes_no_score(assignment):
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (2 * 10**6,) * 2)"
    run_grade_command(assignment, limit)
    assert get_points(assignment) == 3


def test_unusual_kernel_release_is_probed(monkeypatch):
    import landlock.plumbing

    monkeypatch.setattr(platform, "release", lambda: "6.6.105+")
    landlock.landlock_abi_version.cache_clear()
    assert confinement.check_sandbox_support() == ""
    landlock.landlock_abi_version.cache_clear()
    # An invalid flag makes the system call fail, as on a kernel without Landlock.
    monkeypatch.setattr(landlock.plumbing, "CREATE_RULESET_VERSION", 1 << 20)
    assert confinement.check_sandbox_support() == "this kernel offers no Landlock"


def test_submitted_module_replaces_released_one_only_if_listed(assignment):
    samples = SampleFactory(assignment)
    answer = {"double": "def double(x): return helpers.FACTOR * x", "extra": "import absent"}
    samples.submit("sample", samples.make_notebook(answer))
    samples.submit("sample", b"FACTOR = 2", "helpers.py")
    # The further file sends the blank question to a marker.
    grade = grade_all(assignment)["sample"]
    assert (grade.raw_points, grade.status) == (0, Status.TO_MARK)
    append_config(
        assignment.course.root, "c.Autograde.exclude_overwriting = {'lab': ['helpers.py']}"
    )
    # The broken challenge is worth no points, so it raises no flag.
    grade = grade_all(load_assignment(assignment.course.root), force=True)["sample"]
    assert (grade.raw_points, grade.status) == (3, Status.TO_MARK)


def test_waiting_for_cpu_is_not_charged(tmp_path):
    """The measured process shares one core with a busy one, at the lowest priority."""
    core = [min(os.sched_getaffinity(0))]
    busy, starved = (
        psutil.Popen([sys.executable, "-c", "while True: pass"], stderr=subprocess.DEVNULL)
        for _ in range(2)
    )
    try:
        for process in (busy, starved):
            process.cpu_affinity(core)
        starved.nice(19)
        watchdog = Watchdog(starved.pid, tmp_path, GradingSettings())
        timer = watchdog.timer = Timer(0.25)
        time.sleep(2)
        watchdog.close()
        assert not timer.is_expired and starved.poll() is None
        watchdog = Watchdog(busy.pid, tmp_path, GradingSettings())
        timer = watchdog.timer = Timer(0.25)
        busy.wait(30)
        watchdog.close()
        assert timer.is_expired
    finally:
        for process in (busy, starved):
            with suppress(psutil.Error):
                process.kill()
            process.wait()


def test_endless_loop_costs_about_one_timeout(course):
    samples = SampleFactory(course.get_assignment("kmeans_gmm"))
    hanging = "def findClosestCentroids(X, centroids):\n    while True:\n        pass"
    samples.submit(
        "sample",
        samples.make_notebook(samples.get_solved_sources() | {"findClosestCentroids": hanging}),
    )
    cpu_seconds, is_finished = {}, threading.Event()

    def sample_sandbox_processes():
        while not is_finished.wait(0.05):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if Path(process.cwd()).name == "scratch":
                        cpu_seconds[process.pid] = sum(process.cpu_times()[:2])

    sampler = threading.Thread(target=sample_sandbox_processes)
    sampler.start()
    try:
        result = grade_all(samples.assignment)["sample"].result
    finally:
        is_finished.set()
        sampler.join()
    assert result.points == 80
    assert result.tasks["test_findClosestCentroids"].line == 2
    timeout = course.grading.seconds_per_call
    assert timeout < sum(cpu_seconds.values()) < 1.7 * timeout, cpu_seconds
