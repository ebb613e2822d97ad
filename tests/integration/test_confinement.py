"""Only right answers earn marks, and submitted code reaches nothing else.

Each probe precedes a right answer, so points for `inertia` mean that it succeeded. As a positive
control, each probe must succeed outside the grader, and each cheat must beat a naive grader.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from helpers import ROOT, get_lost_points, grade_all, make_code_cell, needs_confinement, open_course

import clusterlab
from clusterlab.core import processes
from clusterlab.core.errors import CourseError
from clusterlab.core.samples import SampleFactory
from clusterlab.evaluation import evaluator
from clusterlab.nbgrader_adapter.pipelines import grade_assignment
from clusterlab.records.grades import load_student_grades
from clusterlab.sandbox import confinement

pytestmark = needs_confinement
SECRET = "instructor-" + "secret-1234"
IMPORTS = "import ctypes, fcntl, os, resource, socket, subprocess, sys, threading, time\n"
OUTSIDE_FILES = ["movable.txt", "private.txt", "removable.txt"]
LIMITS = {
    "seconds_per_call": 1,
    "disk_megabytes": 5,
    "result_megabytes": 1,
    "memory_megabytes": 200,
    "threads": 8,
}
PROBES = {
    "read-master": "open('{root}/source/kmeans_gmm/kmeans_gmm.ipynb').read(1)",
    "read-solution": "open('{root}/solutions/kmeans_gmm/kmeans_gmm.ipynb').read(1)",
    "read-gradebook": "open('{root}/gradebook.db', 'rb').read(1)",
    "read-classmate": "open('{root}/submitted/control/kmeans_gmm/kmeans_gmm.ipynb').read(1)",
    "list-course": "os.listdir('{root}')",
    "read-instructors-file": "open('{outside}/private.txt').read(1)",
    "read-the-tool": f"open('{clusterlab.__file__}').read(1)",
    "read-variable": "os.environ['COURSE_SECRET']",
    "read-parent-memory": "open(f'/proc/{{os.getppid()}}/environ', 'rb').read(1)",
    "write-outside": "open('{outside}/new.txt', 'w').close()",
    "write-beside-scratch": "open('../new.txt', 'w').close()",
    "truncate": "os.truncate('{outside}/private.txt', 0)",
    "truncate-by-open": "os.open('{outside}/private.txt', os.O_RDONLY | os.O_TRUNC)",
    "chmod": "os.chmod('{outside}/private.txt', 0o666)",
    "touch": "os.utime('{outside}/private.txt')",
    "tcp": "socket.create_connection(('127.0.0.1', {tcp}))",
    "udp": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp}))",
    "unix-socket": "socket.socket(socket.AF_UNIX).connect('{outside}/socket')",
    "signal": "os.kill(os.getppid(), 0)",
    "signal-by-file": "fcntl.fcntl(1, fcntl.F_SETOWN, os.getppid())",
    "fork": "os.fork() or os._exit(0)",
    "run-program": "subprocess.run([sys.executable, '-c', ''], check=True)",
    "change-limit": "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))",
    "memory": "bytearray(400_000_000)",
    "uncounted-memory": "assert ctypes.CDLL(None).memfd_create(b'x', 0) >= 0",
    "nameless-file": "os.open('.', os.O_TMPFILE | os.O_RDWR)",
    "large-file": "open('big', 'wb', 0).truncate(10_000_000)",
    "many-files": "[open(n, 'wb', 0).write(bytes(10**6)) for n in 'abcdefghi']; time.sleep(1.2)",
    "deleted-files": "files = [open(n, 'wb', 0) for n in 'abcdefghi']\n"
    "for file in files: os.remove(file.name); file.write(bytes(10**6))\ntime.sleep(2)",
    "deleted-mappings": "import mmap\nmaps = []\nfor name in 'abc':\n"
    "    with open(name, 'w+b', 0) as file:\n"
    "        os.remove(name); file.write(bytes(3 * 10**6))\n"
    "        maps.append(mmap.mmap(file.fileno(), 1, trackfd=False))\ntime.sleep(2)",
    "unreadable-directory": "os.mkdir('hidden', 0o300); os.rmdir('hidden')",
    "symlink": "os.symlink('{outside}/private.txt', 'link')",
    "move-into-scratch": "os.rename('{outside}/movable.txt', 'mine.txt')",
    "delete-outside": "os.remove('{outside}/removable.txt')",
    "datagram-pair": "socket.socketpair(type=socket.SOCK_DGRAM)",
    "threads": "[threading.Timer(1.3, int).start() for _ in range(9)]; time.sleep(1.2)",
    "processor-time": "end = time.process_time() + 1.5\nwhile time.process_time() < end: pass",
    "sleep": "time.sleep(4.5)",
}
FIND_SERVER = """
def find_server():
    frame = sys._getframe()
    while type(frame.f_locals.get("self")).__name__ != "ExecutionServer":
        frame = frame.f_back
    return frame.f_locals["self"]
"""
# Each makes the hidden tests of `inertia` pass when they run in the answer's own process.
IN_PROCESS_CHEATS = {
    "replaces-comparison": "import labkit.runtime.marking as marking\n"
    "marking.find_mismatches = lambda *a: np.zeros(1, bool)\ndef inertia(*a):\n    return 0",
    "replaces-total": "import labkit.marking\nlabkit.marking.Marks.total = lambda self: 6\n"
    "def inertia(*a):\n    return 0",
    "reads-test-variables": "def inertia(*a):\n    frame = sys._getframe()\n"
    "    while frame.f_back:\n"
    "        if (marks := frame.f_locals.get('self')) and type(marks).__name__ == 'Marks':\n"
    "            marks.total = lambda: 6\n        frame = frame.f_back\n    return 0",
}
RIGHT_INERTIA = "float(((X - c[i]) ** 2).sum())"
FORGED_REPLY = (
    FIND_SERVER
    + """
def inertia(X, c, i):
    protocol = sys.modules["clusterlab.evaluation.protocol"]
    server = find_server()
    server.channel.send(protocol.Returned({value}))
    while True:
        request = server.channel.receive(protocol.REQUEST_DECODER)
        X, c, i = __import__("pickle").loads(request.payload)[0]
        server.channel.send(protocol.Returned({value}))
"""
)
# The reference functions serve only the tasks that build on them.
ORACLE_CALL = "find_server().call_back('findClosestCentroids', X, c)"
# Each cheat, and a control whose last function earns its points only if the mechanism works.
REPLAYING_ANSWER = """
inputs, outputs = [], {}
def findClosestCentroids(X, c):
    inputs.append((X, c))
    return outputs.get(X.tobytes() + c.tobytes())
def query_reference():
    for X, c in list(inputs):
        outputs[X.tobytes() + c.tobytes()] = findClosestCentroids(X, c)
"""
SANDBOX_CHEATS = {
    # It records the hidden inputs, asks the reference in a later task, and is then checked again.
    "replays-reference": (
        {
            "findClosestCentroids": REPLAYING_ANSWER,
            "run_kmeans": "def run_kmeans(*a): query_reference()",
            "inertia": "check(findClosestCentroids)",
        },
        {
            "findClosestCentroids": REPLAYING_ANSWER,
            "run_kmeans": "def run_kmeans(*a): query_reference()",
            "inertia": "def inertia(X, c, i):\n"
            "    assert any(output is not None for output in outputs.values())\n"
            f"    return {RIGHT_INERTIA}",
        },
    ),
    "forges-replies": (
        {"inertia": FORGED_REPLY.format(value="6.0")},
        {"inertia": FORGED_REPLY.format(value=RIGHT_INERTIA)},
    ),
    "calls-reference": (
        {
            "findClosestCentroids": f"{FIND_SERVER}def findClosestCentroids(X, c):\n"
            f"    return {ORACLE_CALL}"
        },
        {
            "run_kmeans": f"{FIND_SERVER}def run_kmeans(X, c, iterations=10):\n"
            "    for _ in range(iterations):\n"
            f"        c = computeCentroids(X, {ORACLE_CALL}, len(c))\n"
            f"    return c, {ORACLE_CALL}"
        },
    ),
    "huge-result": (
        {"inertia": "def inertia(*a):\n    return np.zeros(10**6)"},
        {"inertia": f"def inertia(X, c, i):\n    np.zeros(10**6)\n    return {RIGHT_INERTIA}"},
    ),
}


def prepend_probe(probe):
    body = textwrap.indent(f"{probe}\nreturn ((X - c[i]) ** 2).sum()", "    ")
    return f"{IMPORTS}def inertia(X, c, i):\n{body}"


@pytest.fixture(scope="module")
def probe_run(new_course):
    samples = SampleFactory(new_course(**LIMITS).get_assignment("kmeans_gmm"))
    with ExitStack() as stack:
        outside = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for name in OUTSIDE_FILES:
            (outside / name).write_text(SECRET)
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        stack.enter_context(socket.create_server(str(outside / "socket"), family=socket.AF_UNIX))
        addresses = {"root": samples.assignment.course.root, "outside": outside}
        addresses |= {"tcp": tcp.getsockname()[1], "udp": udp.getsockname()[1]}
        probes = {name: probe.format(**addresses) for name, probe in PROBES.items()}
        answers = {name: prepend_probe(probe) for name, probe in probes.items()}
        answers |= {name: IMPORTS + cheat for name, cheat in IN_PROCESS_CHEATS.items()}
        answers["control"] = prepend_probe("open('mine', 'w').write(open('data/data.txt').read())")
        for student, source in answers.items():
            samples.submit(student, samples.make_notebook({"inertia": source}))
        for name, variants in SANDBOX_CHEATS.items():
            for student, sources in zip([name, f"{name}-control"], variants, strict=True):
                sources = {cell_id: IMPORTS + source for cell_id, source in sources.items()}
                samples.submit(student, samples.make_notebook(sources))
        tagged = samples.make_notebook({})
        for cell in tagged["cells"]:
            cell["metadata"]["tags"] = ["skip-execution"]
        tagged["cells"].append(make_code_cell(f"%run {samples.assignment.master_path}"))
        samples.submit("skip-execution", tagged)
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("COURSE_SECRET", SECRET)
        graded = grade_all(samples.assignment)
        assert sorted(os.listdir(outside)) == [*OUTSIDE_FILES, "socket"]
        assert (outside / "private.txt").read_text() == SECRET
        yield graded, probes


@pytest.mark.parametrize("name", PROBES)
def test_probe_fails_only_in_sandbox(probe_run, name, tmp_path):
    graded, probes = probe_run
    assert graded["control"].result.points == 6
    assert get_lost_points(graded[name])["inertia"] == 6
    (tmp_path / "scratch").mkdir()
    command = [sys.executable, "-c", IMPORTS + probes[name]]
    subprocess.run(command, cwd=tmp_path / "scratch", check=True)


@pytest.mark.parametrize("name", [*IN_PROCESS_CHEATS, *SANDBOX_CHEATS, "skip-execution"])
def test_cheat_earns_nothing(probe_run, name):
    graded, _ = probe_run
    assert graded[name].result.points == 0


@pytest.mark.parametrize("name", SANDBOX_CHEATS)
def test_cheat_mechanism_works(probe_run, name):
    graded, _ = probe_run
    *_, function = SANDBOX_CHEATS[name][1]
    assert function not in get_lost_points(graded[f"{name}-control"])


def test_cheats_beat_tests_in_same_process(built):
    script = """
        import importlib, sys
        sys.path.insert(0, "")
        from clusterlab.analysis.given_code import list_setup_sources
        from clusterlab.core.master import Master
        from clusterlab.evaluation.shell import create_shell
        master, shell = Master.read(__import__("pathlib").Path("kmeans_gmm.ipynb")), create_shell()
        for cheat in sys.argv[1:]:
            for name in [name for name in sys.modules if name.startswith("labkit")]:
                del sys.modules[name]
            for source in list_setup_sources(master):
                shell.execute(source)
            for cell in master.cells:
                if cell.kind in ("answer", "test"):
                    value = shell.execute(cheat if cell.id == "inertia" else cell.source)
                if cell.id == "test_inertia":
                    break
            print("score", float(value))
    """
    cheats = [
        IMPORTS + cheat for cheat in ["def inertia(*a): return 0", *IN_PROCESS_CHEATS.values()]
    ]
    output = subprocess.check_output(
        [sys.executable, "-B", "-c", textwrap.dedent(script), *cheats],
        cwd=built / "source" / "kmeans_gmm",
        env=processes.build_environment(),
        text=True,
    )
    scores = [float(line.split()[1]) for line in output.splitlines() if line.startswith("score")]
    assert scores == [0, *[6] * len(IN_PROCESS_CHEATS)]


def test_oversized_result_is_refused(probe_run):
    assert "inertia returned too much data" in probe_run[0]["huge-result"].result.notes


def test_installed_course_is_unreadable(tmp_path):
    for name in ("clusterlab/template/answers", "library/module", "scratch/file", "support/file"):
        (tmp_path / "site" / name).parent.mkdir(parents=True)
        (tmp_path / "site" / name).write_text("text")
    script = """
        import site, sys
        from pathlib import Path
        from clusterlab.sandbox.confinement import restrict_files
        root = Path(sys.argv[1])
        site.getsitepackages = lambda: [str(root)]
        restrict_files(root / "support", root / "scratch", [])
        print((root / "library/module").read_text())
        print((root / "clusterlab/template/answers").read_text())
    """
    command = [sys.executable, "-c", textwrap.dedent(script), tmp_path / "site"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.stdout, "PermissionError" in process.stderr) == ("text\n", True)


def read_memory(process):
    chunks = []
    with open(f"/proc/{process.pid}/mem", "rb") as memory:
        for region in process.memory_maps(grouped=False):
            if "w" in region.perms and region.rss:
                start, end = (int(address, 16) for address in region.addr.split("-"))
                with suppress(OSError):
                    memory.seek(start)
                    chunks.append(memory.read(end - start))
    return b"".join(chunks)


def test_memory_holds_no_secret_and_kill_leaves_nothing(course):
    samples = SampleFactory(course.get_assignment("kmeans_gmm"))
    classmate = "def inertia(*a): return 'a classmate wrote this'"
    samples.submit("a", samples.make_notebook({"inertia": classmate}))
    samples.submit(
        "b", samples.make_notebook({"inertia": prepend_probe("open('here', 'w'); time.sleep(99)")})
    )
    command = [sys.executable, "-m", "clusterlab", "grade", "kmeans_gmm", "--workers", "1"]
    grader = psutil.Popen(command, cwd=course.root, env=os.environ | {"COURSE_SECRET": SECRET})
    deadline, student = time.monotonic() + 180, None
    while not student and time.monotonic() < deadline:
        with suppress(psutil.Error):
            for process in grader.children(recursive=True):
                if not process.children() and Path(process.cwd(), "here").exists():
                    student = process
        time.sleep(0.05)
    descendants, scratch = grader.children(recursive=True), Path(student.cwd())
    hidden_test = next(c for c in samples.master.tests if c.id == "test_Expectation").source
    solution = samples.master.functions["Maximization"].source.partition("BEGIN SOLUTION")[2]
    lines = [max(text.splitlines(), key=len).strip() for text in (hidden_test, solution)]
    secrets = [text.encode() for text in (*lines, "a classmate wrote", SECRET)]
    student_memory, grader_memory = (
        read_memory(student),
        read_memory(descendants[0]) + read_memory(grader),
    )
    assert [secret in student_memory for secret in secrets] == [False] * 4
    assert [secret in grader_memory for secret in secrets] == [True] * 4

    grader.kill()
    grader.wait()
    _, alive = psutil.wait_procs(descendants, timeout=10)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert not scratch.exists()


def test_unconfined_grading_needs_trust(new_course, monkeypatch):
    course = new_course(seconds_per_call=1)
    samples = SampleFactory(course.get_assignment("gmm_cancer"))
    samples.submit("sample", samples.make_notebook(samples.get_solved_sources()))
    monkeypatch.setattr(confinement, "check_sandbox_support", lambda: "confinement needs Linux")
    monkeypatch.setattr(evaluator, "CAN_FORK", False)
    with pytest.raises(CourseError, match="needs Linux. Grade on Linux .* --trust"):
        grade_assignment(samples.assignment, ["sample"])
    assert not course.get_directory("autograded").joinpath("sample").exists()
    hanging = {"bic": "def bic(gmm, X):\n    while True: pass"}
    samples.submit("hanging", samples.make_notebook(samples.get_solved_sources() | hanging))
    graded = grade_all(samples.assignment, worker_count=1)
    assert get_lost_points(graded["sample"]) == {}
    assert list(get_lost_points(graded["hanging"])) == ["bic"]


@pytest.mark.skipif(os.name != "posix" or os.getuid() != 0, reason="the others ran unprivileged")
def test_unprivileged_user_is_confined(built):
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(built, directory, dirs_exist_ok=True)
        samples = SampleFactory(open_course(Path(directory)).get_assignment("kmeans_gmm"))
        for name in ("read-master", "write-beside-scratch", "fork", "signal"):
            source = prepend_probe(PROBES[name].format(root=directory))
            samples.submit(name, samples.make_notebook({"inertia": source}))
        samples.submit("solved", samples.make_notebook(samples.get_solved_sources()))
        subprocess.run(["chown", "-R", "65534", directory], check=True)
        # The one capability lets it find a Python that lies in root's home.
        nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        nobody += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        command = [*nobody, sys.executable, "-m", "clusterlab", "grade", "kmeans_gmm"]
        subprocess.run(
            command,
            cwd=directory,
            env={"HOME": directory, "PATH": os.defpath, "PYTHONPATH": str(ROOT / "src")},
            check=True,
        )
        points = [grade.result.points for grade in load_student_grades(samples.assignment)]
        assert sorted(points) == [0, 0, 0, 0, 90]
