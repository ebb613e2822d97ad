"""Results of slow build steps, stored under one key that covers all of their inputs."""

import json
import os
import re
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec

from clusterlab.core.course import Assignment
from clusterlab.core.files import write_atomically
from clusterlab.core.grading_inputs import compute_digest

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# The config sections of nbgrader's preprocessors and converters that make the release.
RELEASE_SECTIONS = (
    *("NbGraderPreprocessor", "InstantiateTests", "LockCells", "ClearSolutions", "ClearOutput"),
    *("CheckCellMetadata", "ComputeChecksums", "ClearHiddenTests", "ClearMarkScheme"),
    *("BaseConverter", "GenerateAssignment", "CourseDirectory"),
)
# These select what a command runs on, and do not change the files that it writes.
INVOCATION_KEYS = {
    *("root", "db_url", "force", "create_assignment", "no_database"),
    *("assignment_id", "notebook_id", "student_id", "student_id_exclude"),
}
# The values of these are code, which the config file or a module beside it defines.
CODE_KEYS = {"preprocessors", "exporter_class", "pre_convert_hook", "post_convert_hook"}


class CacheEntry[T](msgspec.Struct):
    key: str
    value: T


def compute_input_digest(assignment: Assignment) -> str:
    """Covers everything that the handouts are built from, the tool's own files included."""
    root, config = assignment.course.root, assignment.course.config
    settings = [
        (section, key, value)
        for section in RELEASE_SECTIONS
        for key, value in sorted(config[section].items())
        if key not in INVOCATION_KEYS
    ]
    paths = [root / config.InstantiateTests.get("autotest_filename", "autotests.yml")]
    if any(key in CODE_KEYS for _, key, _ in settings):
        paths += root.glob("*.py")
    inputs = [
        _compute_tool_digests(),
        assignment.source_digest,
        assignment.master_path.name,
        assignment.complete_master.notebook,
        settings,
        compute_file_digests(root, paths),
    ]
    return compute_digest(json.dumps(inputs, default=_serialize_setting))


def compute_file_digests(root: Path, paths: Iterable[Path]) -> dict[str, str]:
    """By path relative to `root`, so that a course can be moved. Missing files are omitted."""
    return {
        os.path.relpath(path, root): compute_digest(path.read_bytes())
        for path in sorted(paths)
        if path.is_file()
    }


def compute_key(assignment: Assignment, *step_inputs: object) -> str:
    """Covers the installed packages too: a new NumPy can break a test that used to pass."""
    inputs = [compute_input_digest(assignment), _describe_environment(), step_inputs]
    return compute_digest(json.dumps(inputs, default=_serialize_setting))


def read_cached[T](assignment: Assignment, name: str, key: str, schema: type[T]) -> T | None:
    """None if the entry is missing, corrupt or for other inputs."""
    try:
        content = (assignment.cache_directory / f"{name}.json").read_bytes()
        entry = msgspec.json.decode(content, type=CacheEntry[msgspec.Raw])
        return msgspec.json.decode(entry.value, type=schema) if entry.key == key else None
    except FileNotFoundError, msgspec.DecodeError, UnicodeError:
        return None


def write_cached(assignment: Assignment, name: str, key: str, value: object) -> None:
    content = msgspec.json.encode(CacheEntry(key, value))
    write_atomically(create_cache_directory(assignment) / f"{name}.json", content)


def create_cache_directory(assignment: Assignment) -> Path:
    # The cache holds hidden tests, so keep it out of version control in every course.
    write_atomically(assignment.cache_directory.parent / ".gitignore", b"*\n")
    assignment.cache_directory.mkdir(exist_ok=True)
    return assignment.cache_directory


def _serialize_setting(value: object) -> object:
    """Set order and memory addresses differ between processes."""
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return re.sub(r" at 0x\w+", "", repr(value))


@cache
def _compute_tool_digests() -> dict[str, str]:
    paths = [*PACKAGE_DIRECTORY.rglob("*.py"), *PACKAGE_DIRECTORY.glob("building/*.md")]
    return compute_file_digests(PACKAGE_DIRECTORY, paths)


@cache
def _describe_environment() -> list[str]:
    packages = Path(sysconfig.get_path("purelib")).glob("*.dist-info")
    return [sys.version, *sorted(path.name for path in packages)]
