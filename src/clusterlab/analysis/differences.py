"""Every difference between a notebook and the handout, other than the functions' code."""

from collections.abc import Collection, Iterator, Sequence
from difflib import unified_diff
from urllib.parse import unquote

from clusterlab.analysis.added_text import extract_added_text, has_released_line, is_unedited
from clusterlab.analysis.alignment import CellAlignment
from clusterlab.analysis.images import format_attachment, format_output_images
from clusterlab.analysis.notebook import Cell, read_output_text
from clusterlab.core.markdown import format_code_block
from clusterlab.core.master import DEFINITION_PATTERN, CellKind, Master
from clusterlab.core.setup_cell import remove_setup_code


def find_differences(
    cells: Sequence[Cell], release: Master, shown_cells: Collection[Cell], is_graded: bool
) -> Iterator[tuple[int, str]]:
    """Pairs of a release index and Markdown. The source and plots of `shown_cells` are left out.

    Only the graded notebook is expected to have every cell.
    """
    alignment = CellAlignment(cells, release)
    originals = ["" if i is None else release.cells[i].source for i in alignment.indexes]
    diffs = list(map(_format_diff, originals, (cell.source for cell in cells), strict=True))
    release_text = "\n".join(cell.source for cell in release.cells)
    # Without checksums, only its lines identify a handout of release 1.0.
    is_released = not any("checksum" in cell.nbgrader for cell in cells) and any(
        cell.kind == "markdown" and has_released_line(cell.source, release_text) for cell in cells
    )
    # Another build can have other cells, in another order.
    is_other_build = is_released or any(
        diff and is_unedited(cell) for cell, diff in zip(cells, diffs, strict=True)
    )
    missing = {i: cell for i, cell in enumerate(release.cells) if i not in alignment.copies}
    missing_stubs = "\n".join(c.source for c in missing.values() if c.kind is CellKind.ANSWER)
    missing_functions = set(DEFINITION_PATTERN.findall(missing_stubs))
    previous = 0
    for cell, index, diff in zip(cells, alignment.indexes, diffs, strict=True):
        parts = []
        if index is None:
            # The answer cell lost its id, or its task is no longer in the release.
            is_answer = bool(cell.nbgrader.get("solution")) or not missing_functions.isdisjoint(
                DEFINITION_PATTERN.findall(cell.source)
            )
        else:
            is_answer = release.cells[index].kind is CellKind.ANSWER or (
                release.cells[index].kind is CellKind.QUESTION and not cell.source.strip()
            )
            if cell is not alignment.copies[index][0] or (index < previous and not is_other_build):
                parts.append(f"*Repeated or out of order:*\n\n{format_code_block(cell.source)}")
            previous = index
        is_original = bool(cell.source.strip()) and (
            not diff
            or is_unedited(cell)
            or (is_released and not extract_added_text(cell.source, ""))
        )
        if not is_original:
            if cell not in shown_cells:
                parts += ["" if is_answer else diff, format_output_images(cell.images)]
            if cell.outputs:
                text = "\n".join(map(read_output_text, cell.outputs))
                parts.append(f"*Output:*\n\n{format_code_block(text)}")
        parts += [
            format_attachment(*attachment)
            for name, attachment in cell.attachments.items()
            if f"attachment:{unquote(name)}" not in unquote(cell.source)
        ]
        if any(parts):
            yield previous, "\n\n".join(filter(None, parts))
    for index, deleted in missing.items() if is_graded else ():
        is_expected = is_other_build or deleted.kind is CellKind.ANSWER
        if not is_expected and (diff := _format_diff(deleted.source, "")):
            yield index, diff


def _format_diff(original: str, text: str) -> str:
    """The removed and added lines as Markdown, or an empty string if there are none."""
    lines = list(unified_diff(_list_lines(original), _list_lines(text), n=1, lineterm=""))
    # The first three lines are the file header and the first hunk header.
    return format_code_block("\n".join(lines[3:]), "diff") if lines else ""


def _list_lines(text: str) -> list[str]:
    """Without the whitespace that Colab changes."""
    return [line.rstrip() for line in remove_setup_code(text).strip().splitlines() if line.strip()]
