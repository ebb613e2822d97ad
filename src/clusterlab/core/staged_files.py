"""Tells the copies that staging wrote beside a master from the instructor's own files."""

import hashlib
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import msgspec

from clusterlab.core.files import write_atomically
lazy from clusterlab.core.course import Assignment

KNOWN_OUTPUTS = "labkit/known_outputs.json"
# Beside the copies, so that it is copied and renamed with them.
MANIFEST = ".clusterlab/staged.json"
WRITE_PERMISSIONS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


class StagingManifest(msgspec.Struct):
    # The digest of each copy, by path relative to the master.
    files: dict[str, str]
    format: Literal[1] = 1


def write_staging_manifest(source_directory: Path, originals: Mapping[str, Path]) -> None:
    manifest = StagingManifest({name: _digest_file(path) for name, path in originals.items()})
    if manifest != _read_manifest(source_directory):
        path = source_directory / MANIFEST
        # Git ignores the copies, so another checkout's manifest would not describe them.
        write_atomically(path.with_name(".gitignore"), b"*\n")
        write_atomically(path, msgspec.json.encode(manifest))


def find_staged_copies(assignment: Assignment) -> dict[str, bool]:
    """The copies by relative path, each with whether it can be deleted without a backup."""
    source = assignment.get_directory("source")
    paths = {
        path.relative_to(source).as_posix(): path
        for directory, pattern in [(source / "data", "*"), (source / "labkit", "**/*.py")]
        for path in directory.glob(pattern)
        if path.is_file() and not (path.is_symlink() or directory.is_symlink())
    }
    if (manifest := _read_manifest(source)) is None:
        return _infer_copies(assignment, paths)
    return {
        name: name.startswith("labkit/") or (assignment.course.root / name).exists()
        for name, path in paths.items()
        if name in manifest.files and manifest.files[name] == _digest_file(path)
    }


def has_same_content(path: Path, other: Path) -> bool:
    return path.is_file() and other.is_file() and path.read_bytes() == other.read_bytes()


def _infer_copies(assignment: Assignment, paths: Mapping[str, Path]) -> dict[str, bool]:
    """Earlier releases kept no manifest. Any one indicator can also be true of an own file."""
    root, source = assignment.course.root, assignment.get_directory("source")
    originals, text = assignment.list_course_files(), assignment.master_text
    was_staged = (source / KNOWN_OUTPUTS).exists() or any(
        has_same_content(source / name, root / name)
        for name in ("data/README.md", "labkit/__init__.py")
    )
    copies = {}
    for name, path in paths.items():
        is_identical = has_same_content(path, originals.get(name, root / name))
        is_read_only = not path.stat().st_mode & WRITE_PERMISSIONS
        is_released = any(
            has_same_content(path, assignment.get_directory(step) / name)
            for step in ("release", "solution")
        )
        indicator_count = was_staged + is_identical + is_read_only + is_released
        if name.startswith("labkit/"):
            # Each build overwrote these, and a copied course may have lost its permissions.
            is_copy = indicator_count >= 2 or (was_staged and name in originals)
        elif name in originals:
            is_copy = indicator_count >= 2
        else:
            is_copy = is_read_only and (root / name).is_file() and path.name not in text
        if is_copy:
            copies[name] = is_identical or (is_read_only and is_released)
    return copies


def _read_manifest(source_directory: Path) -> StagingManifest | None:
    try:
        return msgspec.json.decode((source_directory / MANIFEST).read_bytes(), type=StagingManifest)
    except FileNotFoundError, msgspec.DecodeError, UnicodeError:
        return None


def _digest_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
