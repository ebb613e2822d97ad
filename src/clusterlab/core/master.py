"""The structure of an assignment. It comes from the master notebook, never from a submission."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

from clusterlab.core.errors import BuildError

HEADING_PATTERN = re.compile(r"^#+ +(.*?)(?: \([\d.]+ points?\))? *$", re.MULTILINE)
DEFINITION_PATTERN = re.compile(r"^def (\w+)", re.MULTILINE)


class CellKind(StrEnum):
    TEXT = "text"
    GIVEN = "given"
    ANSWER = "answer"
    TEST = "test"
    QUESTION = "question"


@dataclass(frozen=True)
class MasterCell:
    kind: CellKind
    source: str
    id: str
    points: float
    # The last heading above the cell, and the text under that heading.
    title: str
    prompt: str
    # An nbgrader task cell is marked on work elsewhere in the notebook.
    is_task: bool = False


class Master:
    def __init__(self, notebook: dict[str, Any]) -> None:
        self.notebook = notebook
        self.cells: list[MasterCell] = []
        title = prompt = ""
        for cell in notebook["cells"]:
            metadata, source = cell["metadata"].get("nbgrader", {}), "".join(cell["source"])
            kind = _get_kind(cell["cell_type"], metadata)
            if kind is CellKind.TEXT and (headings := list(HEADING_PATTERN.finditer(source))):
                title, prompt = headings[-1][1], source[headings[-1].end() :].strip()
            is_graded = kind in (CellKind.TEST, CellKind.QUESTION)
            points = float(metadata["points"]) if is_graded else 0.0
            cell_id, is_task = metadata.get("grade_id", ""), bool(metadata.get("task"))
            self.cells.append(MasterCell(kind, source, cell_id, points, title, prompt, is_task))

    @classmethod
    def read(cls, path: Path) -> Master:
        """The notebook as it is stored. `Assignment.master` is the adapted one."""
        try:
            return cls(json.loads(path.read_bytes()))
        except (ValueError, KeyError, TypeError) as error:
            raise BuildError(f"{path} is not a readable nbgrader notebook: {error!r}") from error

    def get_cells(self, *kinds: CellKind) -> list[MasterCell]:
        return [cell for cell in self.cells if cell.kind in kinds]

    @property
    def graded_cells(self) -> list[MasterCell]:
        return self.get_cells(CellKind.TEST, CellKind.QUESTION)

    @property
    def points(self) -> float:
        return sum(cell.points for cell in self.graded_cells)

    def replace_sources(self, sources: Mapping[str, str]) -> dict[str, Any]:
        """The notebook, with the source of each cell that `sources` names by id replaced."""
        cells = [
            raw | {"source": sources.get(cell.id, cell.source)}
            for cell, raw in zip(self.cells, self.notebook["cells"], strict=True)
        ]
        return self.notebook | {"cells": cells}

    @cached_property
    def functions(self) -> dict[str, MasterCell]:
        """The functions that students write and tests call, each with its answer cell."""
        tested = _find_words("\n".join(cell.source for cell in self.get_cells(CellKind.TEST)))
        return {
            name: cell
            for cell in self.get_cells(CellKind.ANSWER)
            for name in DEFINITION_PATTERN.findall(cell.source)
            if name in tested
        }

    @cached_property
    def tests(self) -> dict[MasterCell, str]:
        """Each test cell, with the first graded function that it names."""
        return {
            cell: next((w for w in _find_words(cell.source) if w in self.functions), "")
            for cell in self.get_cells(CellKind.TEST)
        }


def _get_kind(cell_type: str, metadata: dict[str, Any]) -> CellKind:
    if metadata.get("task") or (metadata.get("grade") and metadata.get("solution")):
        return CellKind.QUESTION
    if cell_type != "code":
        return CellKind.TEXT
    if metadata.get("grade"):
        return CellKind.TEST
    return CellKind.ANSWER if metadata.get("solution") else CellKind.GIVEN


def _find_words(source: str) -> list[str]:
    """The words outside comments."""
    return re.findall(r"\w+", re.sub(r"#.*", "", source))
