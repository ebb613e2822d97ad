"""The notebooks in a submission, read without trusting their names or their structure."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from clusterlab.core.archive import NOTEBOOK_NAME_PATTERN, ArchiveMember
from clusterlab.core.errors import SubmissionError

MAX_NOTEBOOKS = 10
MAX_CELLS = 2000
ATTACHMENT_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
# How the saved output of a check that passed begins, in every release.
PASSED_CHECK_PREFIX = "Right."


@dataclass(frozen=True, eq=False)
class Cell:
    kind: str
    source: str
    # nbgrader's id or, if that was lost, Jupyter's.
    id: str = ""
    # PNG outputs, in base64.
    images: list[str] = field(default_factory=list)
    # By name: the MIME type, and the content in base64.
    attachments: dict[str, tuple[str, str]] = field(default_factory=dict)
    nbgrader: dict[str, Any] = field(default_factory=dict)
    # The text of each saved output of a check that passed.
    passed_checks: list[str] = field(default_factory=list)
    # As stored, and unvalidated.
    outputs: list[Any] = field(default_factory=list)


def parse_notebooks(members: Iterable[ArchiveMember]) -> tuple[dict[str, list[Cell]], list[str]]:
    """The notebooks by path, and a message for each one that cannot be read."""
    notebooks, errors = {}, []
    for member in members:
        cause = member.refusal
        try:
            if not cause:
                notebooks[member.path] = parse_notebook(member.read())
        except json.JSONDecodeError as error:
            cause = f"it is not whole JSON: {error}"
        except (ValueError, RecursionError, OSError) as error:
            cause = str(error)
        if cause and NOTEBOOK_NAME_PATTERN.search(member.path):
            errors.append(f"cannot read {member.path} ({cause})")
        if len(notebooks) > MAX_NOTEBOOKS:
            raise SubmissionError(f"more than {MAX_NOTEBOOKS} notebooks were handed in")
    return notebooks, errors


def parse_notebook(content: bytes) -> list[Cell]:
    cells = _get_field(json.loads(content), "cells")
    if not isinstance(cells, list):
        raise ValueError("it has no list of cells")
    if len(cells) > MAX_CELLS:
        raise ValueError(f"it has more than {MAX_CELLS} cells")
    return [_parse_cell(cell) for cell in cells]


def _parse_cell(cell: Any) -> Cell:
    outputs, attachments = _get_field(cell, "outputs"), _get_field(cell, "attachments")
    outputs = outputs if isinstance(outputs, list) else []
    bundles = [_get_field(output, "data") for output in outputs]
    nbgrader = _get_field(cell, "metadata", "nbgrader")
    texts = (_read_text(bundle, "text/plain") for bundle in bundles)
    return Cell(
        kind=_read_text(cell, "cell_type"),
        source=_read_text(cell, "source").replace("\r\n", "\n"),
        id=_read_text(nbgrader, "grade_id") or _read_text(cell, "id"),
        images=[image for bundle in bundles if (image := _read_text(bundle, "image/png"))],
        attachments={
            name: (mime_type, content)
            for name, bundle in (attachments.items() if isinstance(attachments, dict) else ())
            # The last type wins, so one that can be embedded is preferred.
            for mime_type in [*(bundle if isinstance(bundle, dict) else ()), *ATTACHMENT_TYPES]
            if (content := _read_text(bundle, mime_type))
        },
        nbgrader=nbgrader if isinstance(nbgrader, dict) else {},
        passed_checks=[text for text in texts if text.startswith(PASSED_CHECK_PREFIX)],
        outputs=outputs,
    )


def read_output_text(output: Any) -> str:
    """The text of a stream, an error or a displayed value."""
    texts = [_read_text(output, key) for key in ("text", "ename", "evalue")]
    bundle = _get_field(output, "data")
    texts += [_read_text(bundle, f"text/{kind}") for kind in ("plain", "markdown", "latex", "html")]
    return "\n".join(filter(None, texts)).rstrip()


def _get_field(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _read_text(mapping: Any, key: str) -> str:
    value = _get_field(mapping, key)
    if isinstance(value, list):
        value = "".join([part for part in value if isinstance(part, str)])
    text = value if isinstance(value, str) else ""
    # JSON can hold half of a surrogate pair, which no file can.
    return text if text.isascii() else text.encode(errors="replace").decode()
