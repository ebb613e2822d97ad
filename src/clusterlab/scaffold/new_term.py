"""`clusterlab new-term`: copies what the instructor wrote, and nothing of the students."""

import ast
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from clusterlab.core.archive import IGNORED_PATH_PATTERN
from clusterlab.core.course import CONFIG_FILE, MANIFEST_FILE, Course
from clusterlab.core.errors import CourseError, UsageError
from clusterlab.core.files import remove_tree
from clusterlab.core.formatting import format_points
from clusterlab.records.lateness import load_deadline
from clusterlab.scaffold.manifest import (
    Manifest,
    compute_file_digests,
    is_outdated,
    read_manifest,
    write_manifest,
)
from clusterlab.scaffold.template import COURSE_PATHS, list_template_files
from clusterlab.scaffold.term_config import adapt_config, list_stores
from clusterlab.storage.rubrics import load_rubrics

AUTHORED_PATHS = {*COURSE_PATHS, MANIFEST_FILE, "README.md", "autotests.yml"} - {"source"}
DEPENDENCY_SUFFIXES = (".py", ".yml", ".yaml", ".md")
# Students' data and build output, apart from the stores that the config can move.
DATA_DIRECTORIES = (
    *("records", "attempts", "extensions", "groups", "reports", "exchange"),
    *("handouts", "demo", "practice", ".clusterlab"),
)
DATA_FILE_PATTERN = re.compile(r"gradebook\.db.*|.*\.(csv|tsv|xlsx?|zip|lock)|\..*_cache", re.I)


@dataclass(frozen=True)
class NewTerm:
    notices: list[str]
    # Building first would keep the old masters in use.
    needs_upgrade: bool


def create_term(course: Course, destination: Path) -> NewTerm:
    """The copy is verified in a staging directory, so a refusal leaves no files."""
    destination, source = destination.resolve(), course.get_directory("source").resolve()
    if destination.exists() and (destination.is_file() or any(destination.iterdir())):
        raise UsageError(f"{destination} is not an empty directory, so nothing was written.")
    if course.root.is_relative_to(source):
        raise UsageError("c.CourseDirectory.source_directory must not contain the course itself.")
    authored = {course.root / name for name in AUTHORED_PATHS} | _list_config_dependencies(course)
    if source.is_relative_to(course.root):  # The config may read it when it loads.
        authored.add(source)
    stores = {*list_stores(course).values(), *(course.root / name for name in DATA_DIRECTORIES)}
    excluded = {path.resolve() for path in stores} - {course.root, source}
    for path in {*authored, *excluded, source}:
        if destination.is_relative_to(path.resolve()):
            raise UsageError(f"{destination} is inside {path}. Choose a directory outside it.")
    for assignment in course.list_assignments():
        staged_names = ["labkit", *assignment.list_support_files()]
        excluded |= {source / assignment.name / name for name in staged_names}
    staging = destination.with_name(f".{destination.name}.partial")
    remove_tree(staging)
    try:
        for path in authored:
            _copy_path(path, staging / path.relative_to(course.root), excluded)
        copy, notices = adapt_config(course, staging)
        _copy_path(source, copy.get_directory("source"), excluded)
        notices += _list_assignment_notices(course, copy)
        template_digests = compute_file_digests(list_template_files())
        manifest = read_manifest(copy) or Manifest(template_digests)
        write_manifest(staging, manifest)
        needs_upgrade = is_outdated(copy) or manifest.files != template_digests
        destination.mkdir(exist_ok=True)
        for path in list(staging.iterdir()):
            path.move_into(destination)
    except CourseError as error:
        cause = str(error).replace(f"{staging}{os.sep}", "").removesuffix(".")
        raise UsageError(f"Cannot copy the course, so nothing was written: {cause}.") from error
    finally:
        remove_tree(staging)
    if omitted := _list_omitted_entries(course, destination, {*excluded, source}):
        notices.append(f"Not copied; copy what the new term needs: {', '.join(omitted)}")
    return NewTerm(notices, needs_upgrade)


def _list_config_dependencies(course: Course) -> set[Path]:
    """The course's files that the config names or imports, directly or through a module."""
    root = course.root
    included = [course.config.IncludeHeaderFooter.get(key, "") for key in ("header", "footer")]
    paths = {root / name for name in included if name}
    pending = [root / CONFIG_FILE]
    while pending:
        for name in _list_referenced_names(pending.pop()):
            parts = re.findall(r"\w+", name) if re.fullmatch(r"[\w.]+", name) else []
            modules = [root.joinpath(*parts[: count + 1]) for count in range(len(parts))]
            candidates = [root / name, *(module / "__init__.py" for module in modules)]
            for path in {*candidates, *(module.with_suffix(".py") for module in modules)} - paths:
                if path.suffix in DEPENDENCY_SUFFIXES and os.path.isfile(path):
                    paths.add(path)
                    pending += [path] * (path.suffix == ".py")
    normalized = {Path(os.path.normpath(path)) for path in paths}
    # A package is copied whole, for its relative imports.
    packages = {path.parent for path in normalized if path.suffix == ".py"} - {root}
    return {path for path in normalized | packages if path.is_relative_to(root)}


def _list_referenced_names(module_path: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(module_path.read_bytes(), module_path)):
        match node:
            case ast.Constant(value=str(name)) | ast.alias(name=name):
                yield name
            case ast.ImportFrom(module=str(module)):
                yield from (f"{module}.{alias.name}" for alias in node.names)


def _copy_path(path: Path, destination: Path, excluded: set[Path]) -> None:
    if path.resolve() in excluded or IGNORED_PATH_PATTERN.fullmatch(path.name):
        return
    if path.is_dir():
        for child in path.iterdir():
            _copy_path(child, destination / child.name, excluded)
    elif path.is_file():
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, destination)


def _list_assignment_notices(original: Course, copy: Course) -> Iterator[str]:
    """Deadlines and item points that the copy lacks. Reading them also verifies its masters."""
    undated = []
    for old, new in zip(original.list_assignments(), copy.list_assignments(), strict=True):
        if load_deadline(old) and not load_deadline(new):
            undated.append(old.name)
        master_rubrics = load_rubrics(new)
        for cell_id, rubric in load_rubrics(old).items():
            if rubric != master_rubrics.get(cell_id, rubric):
                points = ", ".join(format_points(item.points) for item in rubric.items)
                yield (
                    f"The marking page changed the item points of {cell_id} in {old.name} to "
                    f"{points}. They are not copied: to keep them, edit the master's scheme."
                )
    if undated:
        yield (
            f"Set new dates in c.LatePolicy.due for {', '.join(undated)}: late penalties need "
            "them. None exempts an assignment."
        )


def _list_omitted_entries(course: Course, destination: Path, known: set[Path]) -> list[str]:
    return sorted(
        path.name
        for path in course.root.iterdir()
        if not (destination / path.name).exists() and not destination.is_relative_to(path)
        if path.resolve() not in known and not DATA_FILE_PATTERN.fullmatch(path.name)
        if path.name == ".git" or not IGNORED_PATH_PATTERN.fullmatch(path.name)
    )
