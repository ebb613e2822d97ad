"""Separates what a student typed from what a handout already held, in any of its versions."""

import hashlib
from functools import cache, lru_cache
from pathlib import Path

from clusterlab.analysis.alignment import normalize_whitespace
from clusterlab.analysis.notebook import Cell

PLACEHOLDER = "YOUR ANSWER HERE"
MAX_COMPARED_LINES = 20_000
# The digest of each line and each cell checksum in the handouts of release 1.0.
RELEASED_DIGESTS_PATH = Path(__file__).with_name("handout-digests-1.0.txt")


def compute_line_digest(line: str) -> str:
    content = normalize_whitespace(line).encode(errors="replace")
    return hashlib.blake2s(content, digest_size=5).hexdigest()


@cache
def _load_released_digests() -> frozenset[str]:
    return frozenset(RELEASED_DIGESTS_PATH.read_text("ascii").split())


@lru_cache(maxsize=512)
def _list_lines(text: str) -> frozenset[str]:
    return frozenset(map(normalize_whitespace, text.splitlines()))


def is_handout_line(line: str, original: str) -> bool:
    """Whether `line` is in `original`, or anywhere in the handouts of release 1.0."""
    return (
        normalize_whitespace(line) in _list_lines(original)
        or compute_line_digest(line) in _load_released_digests()
    )


def has_released_line(text: str, original: str) -> bool:
    """Whether `text` has a line that release 1.0 had and `original` does not."""
    lines = _list_lines(text) - _list_lines(original)
    return any(line and is_handout_line(line, "") for line in lines)


def extract_added_text(text: str, original: str) -> str:
    """The part of `text` that did not come with the handout, whose version of it is `original`."""
    if original.strip() and text.startswith(original):
        added = text.removeprefix(original)
    elif text.count("\n") > MAX_COMPARED_LINES:
        added = text
    else:
        lines = text.splitlines()
        is_new = [not is_handout_line(line, original) for line in lines]
        if not any(new and line.strip() for new, line in zip(is_new, lines, strict=True)):
            return ""
        # A line with no word, such as $$, belongs to the lines around it.
        added = "\n".join(
            line
            for new, line in zip(is_new, lines, strict=True)
            if new or not any(map(str.isalnum, line))
        )
    return added.replace(PLACEHOLDER, "").strip()


def is_unedited(cell: Cell) -> bool:
    """Whether the cell is as some version of the handout had it."""
    return _matches_checksum(cell, cell.source)


def is_from_unknown_version(cell: Cell, original: str) -> bool:
    """Whether the cell came from a handout whose text cannot be told from the student's."""
    checksum = cell.nbgrader.get("checksum")
    if not isinstance(checksum, str) or cell.source.startswith(original):
        return False
    is_released = compute_line_digest(checksum) in _load_released_digests()
    return not (is_released or _matches_checksum(cell, original))


def _matches_checksum(cell: Cell, source: str) -> bool:
    """nbgrader's `compute_checksum`, which would take a second to import."""
    metadata = cell.nbgrader
    if "checksum" not in metadata:
        return False
    is_graded, is_solution = bool(metadata.get("grade")), bool(metadata.get("solution"))
    is_locked = not is_solution and (is_graded or bool(metadata.get("locked")))
    fields = [source, metadata.get("cell_type", cell.kind), is_graded, is_solution, is_locked]
    fields.append(metadata.get("grade_id"))
    if is_graded:
        try:
            fields.append(float(metadata["points"]))
        except KeyError, TypeError, ValueError, OverflowError:
            return False
    content = "".join(map(str, fields)).encode(errors="replace")
    return bool(hashlib.md5(content, usedforsecurity=False).hexdigest() == metadata["checksum"])
