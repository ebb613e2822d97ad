"""Recording what the model answers and the catalogue give on the visible examples.

The work runs in a subprocess, which imports the assignment's own copy of labkit.
"""

import json
import linecache
import re
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FunctionType
from typing import Any

from clusterlab.analysis.given_code import list_setup_sources
from clusterlab.analysis.statements import convert_to_python
from clusterlab.building.outline import build_outline
from clusterlab.building.replay_recording import record_replays
from clusterlab.core import processes
from clusterlab.core.catalogue import read_catalogue
from clusterlab.core.course import Assignment, Course
from clusterlab.core.errors import BuildError, CourseError
from clusterlab.core.files import write_atomically
from clusterlab.core.master import CellKind
from clusterlab.core.staged_files import KNOWN_OUTPUTS
from clusterlab.evaluation.shell import Namespace, create_namespace

TIMEOUT_SECONDS = 600
STUB = "raise NotImplementedError()"
SOLUTION_REGION = re.compile(r"(?s)### BEGIN SOLUTION.*?### END SOLUTION")


def record_expected_outputs(assignment: Assignment) -> None:
    """Write known_outputs.json into the labkit that is staged beside the master."""
    command = processes.build_command("clusterlab.building.recording")
    try:
        process = subprocess.run(
            [*command, str(assignment.course.root), assignment.name],
            stdin=subprocess.DEVNULL,
            env=processes.build_environment(),
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise BuildError(
            f"In {assignment.name}, running the model answers and the catalogue "
            f"exceeded the {TIMEOUT_SECONDS} s timeout."
        ) from None
    if process.returncode:
        raise BuildError(f"In {assignment.name}, {processes.get_last_line(process.stderr)}")


def run_answer_cell(source: str, namespace: Namespace) -> Namespace:
    """Run a cell in `namespace`, and register its source, as IPython does, for the tracer."""
    source = convert_to_python(source)
    filename = f"<answer {len(linecache.cache)}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec"), namespace)
    return namespace


def run_model_answers(assignment: Assignment) -> tuple[Namespace, list[str]]:
    """The namespace of the solved notebook, and the names of its given helpers."""
    namespace = create_namespace(list_setup_sources(assignment.master))
    given_names = [
        name
        for name, value in namespace.items()
        if isinstance(value, FunctionType) and value.__globals__ is namespace
    ]
    for cell in assignment.master.get_cells(CellKind.ANSWER):
        run_answer_cell(cell.source, namespace)
    return namespace, given_names


def build_known_outputs(assignment: Assignment) -> dict[str, Any]:
    """Needs a copy of the source directory as the working directory and on sys.path."""
    examples = import_module("labkit.runtime.examples").load_examples()
    recorder = import_module("labkit.runtime.diagnosis.recorder")
    namespace, given_names = run_model_answers(assignment)
    names = [name for name in assignment.master.functions if name in examples]
    styles: dict[str, list[Any]] = {name: [] for name in names}
    mistakes: dict[str, list[Any]] = {name: [] for name in names}
    for variant in read_catalogue(assignment):
        if variant.function not in names:
            continue
        try:
            function = run_answer_cell(variant.source, dict(namespace))[variant.function]
        except Exception as error:
            raise BuildError(
                f"catalogue variant '{variant.name}' of {variant.function} raised {error!r}"
            ) from error
        if variant.hint:
            mistakes[variant.function].append(
                recorder.Mistake(
                    function, variant.name, variant.hint, variant.unless, variant.only_if
                )
            )
        else:
            styles[variant.function].append(function)
    tasks = {}
    for name in names:
        stub_source = SOLUTION_REGION.sub(STUB, assignment.master.functions[name].source)
        stub = run_answer_cell(stub_source, dict(namespace))[name]
        right_answers = [namespace[name], *styles[name]]
        try:
            tasks[name] = recorder.record_task(
                name, examples[name], right_answers, mistakes[name], names, given_names, stub
            )
        except ValueError as error:
            raise BuildError(f"the model answer for {name} fails an example. {error}") from error
    return {
        "stamp": assignment.source_digest,
        "given": given_names,
        "tasks": tasks,
        "replay": record_replays(assignment, namespace, names, run_answer_cell),
        "outline": build_outline(assignment),
    }


def main(root: str, name: str) -> None:
    assignment = Course.find(Path(root)).get_assignment(name)
    source_directory = assignment.get_directory("source")
    # In source/, a file that the master's code writes could replace one, and would be released.
    with TemporaryDirectory(prefix="clusterlab-", ignore_cleanup_errors=True) as parent:
        directory = Path(parent, name)
        shutil.copytree(source_directory, directory, copy_function=shutil.copyfile)
        sys.path.insert(0, str(directory))
        with chdir(directory), redirect_stdout(sys.stderr):
            text = json.dumps(build_known_outputs(assignment), separators=(",", ":"))
    write_atomically(source_directory / KNOWN_OUTPUTS, f"{text}\n".encode())


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except CourseError as error:
        sys.exit(" ".join(str(error).split()))
