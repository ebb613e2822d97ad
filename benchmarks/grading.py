"""Times clusterlab against stock nbgrader, side by side. docs/benchmark.md has the method."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import nbformat
import psutil
from nbclient import NotebookClient
from nbgrader.apps import NbGraderAPI
from sample_class import SourceDrawer, create_class, draw_mixed_sources, draw_right_sources

from clusterlab.core.course import CONFIG_FILE, Assignment, Course
from clusterlab.core.master import CellKind
from clusterlab.core.samples import SampleFactory
from clusterlab.storage import gradebook

ASSIGNMENTS = ("kmeans_gmm", "gmm_cancer")
MEMORY_SAMPLE_SECONDS = 2
Scores = dict[str, list[float | None]]


def time_modules(*jobs: tuple[Path, list[str]], **variables: str) -> tuple[float, float]:
    """Run modules in parallel. Returns the seconds, and their peak memory in megabytes."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    options["env"] = os.environ | variables | {"PATH": path}
    start, peak_bytes = time.perf_counter(), 0
    processes = [
        subprocess.Popen([sys.executable, "-m", *job], cwd=cwd, **options) for cwd, job in jobs
    ]
    for process in processes:
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(MEMORY_SAMPLE_SECONDS)
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                tree = [parent, *parent.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(p.memory_full_info().pss for p in tree))
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start, peak_bytes / 1e6


def time_command(assignment: Assignment, command: str, *options: str) -> tuple[float, float]:
    return time_modules(
        (assignment.course.root, ["clusterlab", command, assignment.name, *options])
    )


def load_scores(assignment: Assignment) -> Scores:
    return {
        student: [record.marks[cell.id].auto for cell in assignment.master.tests]
        for student, record in gradebook.load_submission_records(assignment).items()
    }


def time_nbgrader(assignment: Assignment, students: list[str], tuned: bool) -> tuple[float, Scores]:
    """`nbgrader autograde` under an empty config, less the time that it takes to start."""
    process_count = os.process_cpu_count() or 1 if tuned else 1
    copies = []
    for index in range(process_count):
        root = assignment.course.root.with_name(f"nbgrader-{tuned}-{index}")
        shutil.copytree(assignment.course.get_directory("source"), root / "source")
        (root / CONFIG_FILE).write_text("")
        copies.append(copy := Course.find(root).get_assignment(assignment.name))
        time_modules((root, ["nbgrader", "generate_assignment", assignment.name]))
        for student in students[index::process_count]:
            directories = (a.get_directory("submitted", student) for a in (assignment, copy))
            shutil.copytree(*directories)
            if tuned:
                skip_display_cells(copy, student)
    start_seconds, _ = time_modules((root, ["nbgrader", "--version"]))
    jobs = [(copy.course.root, ["nbgrader", "autograde", assignment.name]) for copy in copies]
    seconds, _ = time_modules(*jobs, **({"OPENBLAS_NUM_THREADS": "1"} if tuned else {}))
    return seconds - start_seconds, {**load_scores(copy) for copy in copies}


def skip_display_cells(assignment: Assignment, student: str) -> None:
    given_cells = assignment.master.get_cells(CellKind.GIVEN)
    skipped = {c.id for c in given_cells if "ready(" in c.source or "plt.show" in c.source}
    path = assignment.get_directory("submitted", student) / assignment.master_path.name
    notebook = json.loads(path.read_bytes())
    for cell in notebook["cells"]:
        cell["metadata"]["tags"] = ["skip-execution"] if cell["id"] in skipped else []
    path.write_text(json.dumps(notebook))


def compare_graders(
    name: str, size: int, baseline_size: int, draw_sources: SourceDrawer, tunings: list[bool]
) -> None:
    with create_class(name, size, draw_sources) as assignment:
        seconds, rerun_seconds = (time_command(assignment, "grade")[0] for _ in range(2))
        print(f"{name}: clusterlab, {size} in {seconds:.1f} s; rerun {rerun_seconds:.2f} s")
        expected, students = load_scores(assignment), assignment.list_students()[:baseline_size]
        for tuned in tunings:
            baseline_seconds, actual = time_nbgrader(assignment, students, tuned)
            equal_count = sum(scores == expected[student] for student, scores in actual.items())
            ratio = baseline_seconds / len(actual) / (seconds / size)
            print(
                f"{name}: {'tuned' if tuned else 'stock'}, {len(actual)} in "
                f"{baseline_seconds:.1f} s; ratio {ratio:.1f}; {equal_count} with equal scores"
            )


def time_round_trip(name: str, size: int) -> None:
    with create_class(name, size, draw_right_sources) as assignment:
        download = assignment.course.root / "download.zip"
        with ZipFile(download, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for number, student in enumerate(assignment.list_students(), start=1):
                notebook = assignment.get_directory("submitted", student) / f"{name}.ipynb"
                archive.write(notebook, f"sample_{number}_{number}_{name}.ipynb")
        shutil.rmtree(assignment.course.get_directory("submitted"))
        times = {
            "collect": time_command(assignment, "collect", str(download), "--max-megabytes=9000")[0]
        }
        seconds, megabytes = time_command(assignment, "grade")
        times |= {c: time_command(assignment, c)[0] for c in ("feedback", "report", "export")}
        print(
            f"{name}, {size} students: grade {seconds:.1f} s ({megabytes:.0f} MB);",
            *(f"{command} {duration:.1f} s;" for command, duration in times.items()),
            f"together {sum(times.values()) / seconds:.0%} of grade;",
            f"status {time_command(assignment, 'status')[0]:.1f} s",
        )


def time_nbgrader_interfaces(name: str, size: int) -> None:
    """The same grader through nbgrader's commands, and the calls behind Formgrader's buttons."""
    with create_class(name, size, draw_right_sources) as assignment:
        root, student = assignment.course.root, assignment.list_students()[0]
        for command in ("autograde", "generate_feedback"):
            seconds, _ = time_modules((root, ["nbgrader", command, name]))
            print(f"{name}: nbgrader {command}, {size} students in {seconds:.1f} s")
        api = NbGraderAPI(config=Course.find(root).config, log_level="ERROR")
        for button in (api.autograde, api.generate_feedback):
            start = time.perf_counter()
            if not (reply := button(name, student))["success"]:
                raise RuntimeError(reply["error"])
            print(f"{name}: button {button.__name__} in {time.perf_counter() - start:.2f} s")


def time_notebook(name: str) -> None:
    """The solution as a student runs it, challenges included, without its hidden tests."""
    with create_class(name, 0, draw_right_sources) as assignment:
        samples = SampleFactory(assignment)
        notebook = nbformat.from_dict(samples.make_notebook(samples.get_solved_sources()))
        resources = {"metadata": {"path": assignment.get_directory("release")}}
        start = time.perf_counter()
        NotebookClient(notebook, resources=resources).execute()
        seconds = time.perf_counter() - start
    checks = [
        cell.metadata.execution for cell in notebook.cells if cell.source.startswith("check(")
    ]
    slowest = max(
        datetime.fromisoformat(times["shell.execute_reply"])
        - datetime.fromisoformat(times["iopub.execute_input"])
        for times in checks
    )
    print(f"{name}: runs in {seconds:.1f} s; slowest check {slowest.total_seconds():.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "mix", "scale", "interfaces", "notebook"])
    parser.add_argument("--students", type=int, default=200)
    parser.add_argument("--baseline", type=int, help="give nbgrader only this many of them")
    parser.add_argument("--assignment", choices=ASSIGNMENTS)
    options = parser.parse_args()
    size, baseline_size = options.students, options.baseline or options.students
    for name in [options.assignment] if options.assignment else ASSIGNMENTS:
        match options.part:
            case "speed":
                compare_graders(name, size, baseline_size, draw_right_sources, [False, True])
            case "mix":
                compare_graders(name, size, baseline_size, draw_mixed_sources, [False])
            case "scale":
                time_round_trip(name, size)
            case "interfaces":
                time_nbgrader_interfaces(name, size)
            case "notebook":
                time_notebook(name)


if __name__ == "__main__":
    main()
