"""The command line, as a new instructor meets it."""

import csv
import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from zipfile import ZipFile

import pytest
from helpers import ROOT, read_files, run_module, set_manual_mark

from clusterlab.core.samples import SampleFactory
from clusterlab.scaffold.template import copy_course, create_course


def test_wheel_runs_init_build_and_demo(tmp_path):
    run_module(tmp_path, "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    # A second environment, which shares this one's libraries but has its own clusterlab.
    venv.create(tmp_path / "env", symlinks=True)
    [site] = tmp_path.glob("env/lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    [wheel] = tmp_path.glob("*.whl")
    with ZipFile(wheel) as archive:
        archive.extractall(site)
    root = tmp_path / "my course"

    def run_command(*arguments, cwd=root):
        command = [tmp_path / "env/bin/python", "-m", "clusterlab", *arguments]
        env = {"HOME": str(tmp_path), "JUPYTER_PATH": f"{sys.prefix}/share/jupyter"}
        env["OPENBLAS_NUM_THREADS"] = "1"
        return subprocess.run(
            command, cwd=cwd, env=env, capture_output=True, text=True, timeout=240
        )

    assert run_command("init", root, cwd=tmp_path).returncode == 0
    create_course(tmp_path / "from the repository")
    before = read_files(root)
    assert before == read_files(tmp_path / "from the repository")
    assert "nothing was written" in run_command("init", root).stderr
    assert read_files(root) == before

    shutil.rmtree(root / "source" / "gmm_cancer")  # The files are equal, so one will do.
    # With these current, build need not record the outputs or execute the solution again.
    copy_course(ROOT, root, ["release/kmeans_gmm", "solutions/kmeans_gmm"])
    build = run_command("build")
    assert (build.returncode, build.stderr) == (0, "")
    gradebook = (root / "gradebook.db").read_bytes()
    lines = run_command("demo").stdout.splitlines()
    rows = {tuple(line.split()[:2]) for line in lines}
    assert rows >= {("sample-solved", "90"), ("sample-blank", "0")}
    assert {"$ clusterlab status kmeans_gmm", "Next: clusterlab mark kmeans_gmm"} <= set(lines)
    assert lines[-2].endswith("demo/reports/kmeans_gmm.html")
    assert (root / "gradebook.db").read_bytes() == gradebook
    assert not (root / "submitted").exists()


def test_canvas_round_trip(course):
    samples = SampleFactory(course.get_assignment("kmeans_gmm"))
    with ZipFile(course.root / "submissions.zip", "w") as download:
        solved = json.dumps(samples.make_notebook(samples.get_solved_sources()))
        download.writestr("sampleone_11_501_kmeans_gmm.ipynb", solved)
        download.writestr("sampletwo_LATE_12_502_kmeans_gmm-1.ipynb", solved)
        download.writestr("samplethree_13_503_kmeans_gmm.ipynb", solved[:500])
    (course.root / "sheet.csv").write_text(
        "Student,ID,Section,kmeans_gmm (7)\nPoints Possible,,,100\n"
        "Sample One,11,A,\nSample Two,12,A,\nSample Three,13,A,\n"
    )
    with (course.root / "nbgrader_config.py").open("a") as config:
        config.write("c.LatePolicy.due = {'kmeans_gmm': '2027-03-01 17:00 Europe/London'}\n")
        config.write("c.LatePolicy.percent_per_day = 10\n")

    def run_command(command, *arguments):
        return run_module(course.root, "clusterlab", command, "kmeans_gmm", *arguments).stdout

    def export_grades():
        run_command("export", "--sheet", "sheet.csv")
        with (course.root / "reports/kmeans_gmm-sheet.csv").open(encoding="utf-8-sig") as file:
            return {row["ID"]: row["kmeans_gmm (7)"] for row in csv.DictReader(file) if row["ID"]}

    assert "Collected 3 students" in run_command("collect", "submissions.zip")
    assert "samplethree_13: NEEDS ATTENTION, cannot read" in run_command("grade", "--trust")
    assert "ran 0, left 3" in run_command("grade", "--trust")
    for student in ("sampleone_11", "sampletwo_12"):
        set_manual_mark(samples.assignment, student, "comparison", 7.5)
    assert {key: grade for key, grade in export_grades().items() if grade} == {"11": "97.5"}
    assert "late penalty 20" in run_command("extend", "12", "--submitted", "2027-03-02 18:00")
    assert export_grades()["12"] == "77.5"

    run_module(course.root, "nbgrader", "db", "student", "add", "11", "--email=one@example.org")
    run_command("export")
    with (course.root / "reports/kmeans_gmm.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["email"], row["late"], row["total"]) for row in csv.DictReader(file)]
    assert rows == [("one@example.org", "no", "97.5"), ("", "no", ""), ("", "yes", "77.5")]
    assert "Wrote 3 pages" in run_command("feedback")
    assert (course.root / "reports/kmeans_gmm-feedback.zip").is_file()
    assert "reports/kmeans_gmm.html" in run_command("report")


@pytest.mark.parametrize(
    ("arguments", "setting", "message"),
    [
        (["grade", "kmeans"], "", "no assignment 'kmeans'. Choose from: gmm_cancer, kmeans_gmm"),
        (["report", "kmeans_gmm"], "", "Nothing has been handed in"),
        (["collect", "kmeans_gmm", "nowhere.zip"], "", "nowhere.zip does not exist"),
        (["grade", "gmm_cancer", "--student=x"], "", "'x' matches no student"),
        (["grade", "gmm_cancer", "--trust"], "c.Grading.seconds = 3", "has no setting 'seconds'"),
        (["grade", "gmm_cancer"], "c.Grading.trust_submissions = 'no'", "Expected `bool`"),
        (["extend", "gmm_cancer", "sample"], "", "Give a STUDENT with --days"),
        (["build"], "oops(", "nbgrader_config.py raised SyntaxError"),
        (["build"], None, "not a course directory"),
    ],
)
def test_failure_is_one_line(tmp_path, arguments, setting, message):
    create_course(tmp_path)
    config = tmp_path / "nbgrader_config.py"
    config.unlink() if setting is None else config.write_text(config.read_text() + setting)
    (tmp_path / "submitted/sample/gmm_cancer").mkdir(parents=True)
    process = run_module(tmp_path, "clusterlab", *arguments, check=False)
    assert (process.returncode, len(process.stderr.splitlines())) == (1, 1)
    assert message in process.stderr


def test_verbose_failure_has_traceback(tmp_path):
    assert "Traceback" in run_module(tmp_path, "clusterlab", "build", "-v", check=False).stderr


def test_output_survives_ascii_console(tmp_path):
    process = run_module(tmp_path, "clusterlab", "init", "课程", env={"PYTHONIOENCODING": "ascii"})
    assert "Made a course in \\u8bfe" in process.stdout
