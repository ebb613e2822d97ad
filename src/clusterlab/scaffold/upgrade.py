"""`clusterlab upgrade`: brings the template's files up to date, and keeps edits and grades."""

from collections.abc import Collection
from copy import replace
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path, PurePosixPath

from clusterlab.core.course import MANIFEST_FILE, Assignment, Course
from clusterlab.core.errors import UsageError
from clusterlab.core.files import remove_file, write_atomically
from clusterlab.core.grading_inputs import compute_course_inputs
from clusterlab.core.staged_files import has_same_content
from clusterlab.migrations.course import migrate_course
from clusterlab.scaffold.manifest import (
    Manifest,
    compute_file_digests,
    read_manifest,
    write_manifest,
)
from clusterlab.scaffold.template import get_template_directory, list_template_files
from clusterlab.storage import gradebook
from clusterlab.storage.results import read_result, write_result

# Release 1.0's copy of the harness. The grader cannot use it, edited or not.
V1_HARNESS_FILES = tuple(
    f"labkit/{name}.py" for name in ("answers", "checks", "diagnosis", "marking")
)
V1_CHECKS_FORWARDER = b'''"""Keeps the import in an edited labkit/__init__.py working."""

from labkit.runtime.checks import check, progress, ready

__all__ = ["check", "progress", "ready"]
'''


class Action(Enum):
    ADD = auto()
    REPLACE = auto()
    REMOVE = auto()
    KEEP_EDITED = auto()
    KEEP_GRADED = auto()
    KEEP_BUILT = auto()
    RETIRE_EDITED = auto()


KEEP_ACTIONS = (Action.KEEP_EDITED, Action.KEEP_GRADED, Action.KEEP_BUILT)


@dataclass(frozen=True)
class FileChange:
    name: str
    action: Action

    @property
    def assignment(self) -> str:
        return _get_assignment_name(self.name)

    @property
    def other_version(self) -> str:
        """Where the version that is not in use goes."""
        if self.action is Action.RETIRE_EDITED:
            return f"{self.name}.old"
        path = PurePosixPath(self.name)
        # Every file in an assignment's directory is released, so a master must not go there.
        return f"source/{path.name}.new" if path.parts[0] == "source" else f"{self.name}.new"


def upgrade_course(course: Course, replaceable: Collection[str] = ()) -> list[FileChange]:
    """Safe to run again after an interruption.

    `replaceable` names the assignments whose masters may be replaced although they are built.
    """
    if course.root == get_template_directory():
        raise UsageError("This course is clusterlab's own checkout: update it with git.")
    replaceable = [course.get_assignment(name).name for name in replaceable]
    with course.lock():
        manifest = read_manifest(course)
        if manifest is None:
            raise UsageError(f"{MANIFEST_FILE} is missing, so edited files cannot be told apart.")
        graded = _list_graded_assignments(course)
        migrate_course(course)
        if manifest.previous_inputs is None:
            manifest.previous_inputs = {}
            for assignment in map(course.get_assignment, graded):
                manifest.previous_inputs[assignment.name] = compute_course_inputs(assignment)
            write_manifest(course.root, manifest)
        template = list_template_files()
        template_digests = compute_file_digests(template)
        built = {a.name for a in course.list_assignments() if _is_built(a)} - set(replaceable)
        in_use = dict.fromkeys(built, Action.KEEP_BUILT) | dict.fromkeys(graded, Action.KEEP_GRADED)
        changes = _plan_changes(course.root, manifest, template_digests, in_use)
        for change in changes:
            _apply_change(course.root, change, template.get(change.name))
        package = course.root / "labkit" / "__init__.py"
        if package.is_file() and b"labkit.checks" in package.read_bytes():
            write_atomically(package.with_name("checks.py"), V1_CHECKS_FORWARDER)
        for name, previous_inputs in manifest.previous_inputs.items():
            _carry_grades_forward(course, name, previous_inputs)
        # A kept file stays recognisable as unedited, so that a later upgrade can replace it.
        kept_names = [change.name for change in changes if change.action in in_use.values()]
        kept_digests = {name: manifest.files[name] for name in kept_names if name in manifest.files}
        write_manifest(course.root, Manifest(template_digests | kept_digests))
    return changes


def _list_graded_assignments(course: Course) -> list[str]:
    assignments = [
        assignment
        for assignment in course.list_assignments()
        if any(course.get_directory("autograded").glob(f"*/{assignment.name}"))
    ]
    for assignment in assignments:
        gradebook.check_gradebook(assignment)
    return [assignment.name for assignment in assignments]


def _is_built(assignment: Assignment) -> bool:
    handouts = (assignment.course.root / "handouts").glob("*")
    has_handout = any(path.stem == assignment.name for path in handouts)
    return has_handout or assignment.get_directory("release").exists()


def _get_assignment_name(file_name: str) -> str:
    directory, _, remainder = file_name.partition("/")
    return remainder.partition("/")[0] if directory in ("source", "catalogue") else ""


def _plan_changes(
    root: Path, manifest: Manifest, new_digests: dict[str, str], in_use: dict[str, Action]
) -> list[FileChange]:
    names = sorted(manifest.files.keys() | new_digests.keys())
    current_digests = compute_file_digests({name: root / name for name in names})
    shipped = {
        PurePosixPath(name).parts[1] for name in manifest.files if name.startswith("source/")
    }
    deleted = {name for name in shipped if not any((root / "source" / name).glob("*.ipynb"))}
    # A catalogue is written for one version of its master, so the two are kept together.
    kept = in_use.keys() & {
        _get_assignment_name(name)
        for name in names
        if name.startswith("source/")
        if new_digests.get(name) not in (manifest.files.get(name), current_digests.get(name))
    }
    changes = []
    for name in names:
        old, current, new = (
            manifest.files.get(name),
            current_digests.get(name),
            new_digests.get(name),
        )
        assignment = _get_assignment_name(name)
        is_harness = manifest.version == "1.0.0" and name in V1_HARNESS_FILES
        if new in (old, current) or assignment in deleted:
            continue
        if current is None:
            action = Action.ADD if old is None or is_harness else None
        elif assignment in kept:
            action = in_use[assignment] if new else None
        elif current == old:
            action = Action.REPLACE if new else Action.REMOVE
        elif is_harness:
            action = Action.RETIRE_EDITED
        else:
            action = Action.KEEP_EDITED if new else None
        if action:
            changes.append(FileChange(name, action))
    return changes


def _apply_change(root: Path, change: FileChange, template_path: Path | None) -> None:
    path, other_path = root / change.name, root / change.other_version
    if change.action in KEEP_ACTIONS:
        path = other_path
    elif change.action is Action.RETIRE_EDITED and not other_path.exists():
        write_atomically(other_path, path.read_bytes())
    if template_path is None:
        # Without their original, the copies beside the masters would pass for the instructor's.
        for copy in root.glob(f"source/*/{change.name}"):
            if has_same_content(copy, path):
                remove_file(copy)
        remove_file(path)
    else:
        write_atomically(path, template_path.read_bytes())
        if path != other_path and has_same_content(path, other_path):
            remove_file(other_path)


def _carry_grades_forward(course: Course, name: str, previous_inputs: dict[str, str]) -> None:
    """A release's labkit gives an unchanged master the same scores, so its grades stay current."""
    assignment = course.get_assignment(name)
    inputs = compute_course_inputs(assignment)
    for student in assignment.list_students() if inputs != previous_inputs else []:
        directory = assignment.get_directory("autograded", student)
        result = read_result(directory)
        if result and result.inputs and result.inputs.course == previous_inputs:
            result.inputs = replace(result.inputs, course=inputs)
            write_result(directory, result)
