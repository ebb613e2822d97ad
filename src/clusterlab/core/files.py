"""File operations that survive a kill, and that behave alike on POSIX and Windows."""

import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.partial")
    temporary_path.write_bytes(content)
    try:
        os.replace(temporary_path, path)
    except PermissionError:  # Windows does not replace a read-only file.
        remove_file(path)
        os.replace(temporary_path, path)


def write_if_changed(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)


def remove_file(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except PermissionError:  # Windows does not delete a read-only file.
        path.chmod(stat.S_IWRITE)
        path.unlink()


def remove_tree(directory: Path) -> None:
    """Delete a directory, if it exists, including read-only files."""

    def retry_removal(function: Callable[..., object], path: str, error: BaseException) -> None:
        if function is not os.unlink:
            raise error
        remove_file(Path(path))

    with suppress(FileNotFoundError):
        shutil.rmtree(directory, onexc=retry_removal)
