"""Names for students' files that are safe on Linux, macOS and Windows."""

import ntpath
import re
import unicodedata
from collections.abc import Callable, Container

from clusterlab.storage.submissions import METADATA_FILES

MAX_NAME_BYTES = 200
RENAMED_PREFIX = "student-"


def sanitize_path(path: str) -> str:
    """Stored attempts' digests depend on the result, so it must not change."""
    return "/".join(map(_sanitize_name, filter(None, path.split("/"))))


def _sanitize_name(name: str) -> str:
    # A long name keeps its end, where the extension is.
    name = (
        re.sub(r'[<>:"|?*\x00-\x1f]', "_", name).encode()[-MAX_NAME_BYTES:].decode(errors="ignore")
    )
    name = name.rstrip(". ") or "_"
    is_reserved = name.casefold() in METADATA_FILES or name.startswith(".")
    return RENAMED_PREFIX + name if is_reserved else name


def avoid_device_names(path: str) -> str:
    """Windows opens a device for CON, NUL.txt and the like."""
    return "/".join(RENAMED_PREFIX * ntpath.isreserved(name) + name for name in path.split("/"))


def fold_case(name: str) -> str:
    """Equal for names that a case-insensitive file system takes for the same."""
    return unicodedata.normalize("NFD", name.upper().casefold())


def find_unused_path(path: str, used: Container[str], key: Callable[[str], str] = str) -> str:
    directory, separator, name = path.rpartition("/")
    copy_number = 1
    while key(path) in used:
        copy_number += 1
        path = f"{directory}{separator}{copy_number}-{name}"
    return path
