"""A submission's written answers, and everything else in it that could be one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from clusterlab.analysis.added_text import (
    PLACEHOLDER,
    extract_added_text,
    is_from_unknown_version,
    is_unedited,
)
from clusterlab.analysis.alignment import CellAlignment
from clusterlab.analysis.code_prose import convert_to_markdown, find_prose
from clusterlab.analysis.differences import find_differences
from clusterlab.analysis.images import ImageEmbedder, format_omission, format_output_images
from clusterlab.analysis.notebook import Cell
from clusterlab.analysis.submitted_files import (
    describe_file,
    describe_omitted_file,
    is_notebook_container,
    read_image,
)
from clusterlab.core.archive import ArchiveMember
from clusterlab.core.markdown import IMAGE_URI_PATTERN, escape_markdown, format_code_block
from clusterlab.core.master import CellKind, Master
from clusterlab.core.setup_cell import remove_setup_code

MAX_ADDITION_COUNT = 40
MAX_ADDITION_LENGTH = 15_000
BLANK_ANSWER_NOTE = "a written answer is blank: see whether it was put elsewhere"


@dataclass
class WrittenWork:
    """The fields of `GradingResult` that have these names."""

    answers: dict[str, str]
    unanswered: list[str] = field(default_factory=list)
    additions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class WrittenWorkReader:
    def __init__(self, release: Master, handout_files: Mapping[str, bytes]) -> None:
        """`handout_files` comes from `submitted_files.read_handout_files`."""
        self._release, self._handout_files = release, handout_files
        # A student may copy any cell's text into a new cell or a file.
        self._release_text = "\n".join(cell.source for cell in release.cells)
        raw_cells = release.notebook["cells"]
        questions = {i: c for i, c in enumerate(release.cells) if c.kind is CellKind.QUESTION}
        self._question_ids = [cell.id for cell in questions.values()]
        # An nbgrader task cell is marked on other work, and has no answer of its own.
        self._answerable = {
            index: cell.id
            for index, cell in questions.items()
            if raw_cells[index]["metadata"]["nbgrader"].get("solution")
        }
        self._optional_ids = {cell.id for cell in questions.values() if not cell.points}
        # The question that text at each index answers. Text after a question's cell is its own.
        self._owners = {index - 1: cell.id for index, cell in questions.items()}
        self._owners |= {index: cell.id for index, cell in questions.items()}

    def read(
        self, notebooks: Mapping[str, Sequence[Cell]], files: Sequence[ArchiveMember] = ()
    ) -> WrittenWork:
        """`notebooks` starts with the graded one. `files` may include the notebooks' own."""
        work = WrittenWork(dict.fromkeys(self._question_ids, ""))
        other_files = [member for member in files if member.path not in notebooks]
        images = {m.parts[-1]: i for m in other_files[:MAX_ADDITION_COUNT] if (i := read_image(m))}
        embedder = ImageEmbedder(images)
        # By Markdown: its heading.
        additions: dict[str, str] = {}
        shown_cells = set[Cell]()
        has_every_question = bool(notebooks)
        for position, (name, cells) in enumerate(notebooks.items()):
            alignment, parts = CellAlignment(cells, self._release), defaultdict(list)
            if position == 0:
                has_every_question = self._answerable.keys() <= alignment.copies.keys()
            for index, cell, text, is_answer in self._find_texts(alignment):
                text = embedder.embed(text, cell.attachments)
                if cell in alignment.added.get(index, ()) or index in self._answerable:
                    shown_cells.add(cell)
                if is_answer and index in self._owners:
                    parts[self._owners[index]].append(text)
                else:
                    location = self._format_location(index if alignment.copies else None)
                    additions.setdefault(
                        text, f"Added in {name}" if position else f"Added {location}"
                    )
            for question, texts in parts.items():
                answer = "\n\n".join(dict.fromkeys(texts))
                if answer not in work.answers[question]:
                    heading = f"\n\n*In {escape_markdown(name)}:*\n\n" if position else ""
                    work.answers[question] = f"{work.answers[question]}{heading}{answer}".strip()

        blank = [question for question in self._answerable.values() if not work.answers[question]]
        answers = "\n".join(filter(None, work.answers.values()))
        # Scratch code must not affect the marks of work that lacks only optional answers.
        shows_all = bool(set(blank) - self._optional_ids or (blank and not answers))
        found = [(heading, text) for text, heading in additions.items()]
        for member in other_files:
            if len(found) > MAX_ADDITION_COUNT:
                found.append((member.path, describe_omitted_file(member)))
            elif not is_notebook_container(member, notebooks, self._handout_files):
                text, has_prose = describe_file(member, self._handout_files, self._release_text)
                if text and (has_prose or shows_all or member.parts[-1] in answers):
                    found.append((f"Added in the file {member.path}", text))
        for position, (name, cells) in enumerate(notebooks.items() if shows_all else ()):
            for index, text in find_differences(cells, self._release, shown_cells, not position):
                location = f"in {name}" if position else self._format_location(index)
                found.append((f"Changed {location}", text))
        work.additions = _format_additions(found)

        # The answer to one question may hold the answer to another.
        if has_every_question and not found and not answers:
            work.unanswered = blank
        elif blank:
            work.notes.append(BLANK_ANSWER_NOTE)
        return work

    def _format_location(self, index: int | None) -> str:
        title = "" if index is None else self._release.cells[index].title
        return f"under \u201c{title}\u201d" if title else "in the notebook"

    def _find_texts(self, alignment: CellAlignment) -> Iterator[tuple[int, Cell, str, bool]]:
        """Each index and cell with the student's text, and whether a question there can own it."""
        for index in sorted(alignment.copies.keys() | alignment.added.keys()):
            for cell in alignment.copies.get(index, []):
                text, is_answer = self._read_copy(index, cell)
                if text:
                    yield index, cell, text, is_answer
            for cell in alignment.added.get(index, []):
                if text := _read_own_cell(cell, self._release_text):
                    yield index, cell, text, True
                elif index in self._owners and cell.kind == "code" and _get_source(cell):
                    yield index, cell, format_code_block(_get_source(cell), "python"), False

    def _read_copy(self, index: int, cell: Cell) -> tuple[str, bool]:
        original = self._release.cells[index]
        if cell.source == original.source or is_unedited(cell):
            return "", False
        is_code = self._release.notebook["cells"][index]["cell_type"] == "code"
        if is_code and index not in self._answerable:
            prose = find_prose(cell.source, original.source)
            return prose and format_code_block(prose, "python"), False
        if is_code:
            code = format_code_block(cell.source, "python")
            return f"{code}\n\n{format_output_images(cell.images)}".strip(), True
        if index in self._answerable:
            text = _remove_template(cell.source, original.source)
            if text and cell.kind == "code":
                text = f"{convert_to_markdown(text)}\n\n{format_output_images(cell.images)}"
            return text.strip(), True
        text = extract_added_text(cell.source, original.source)
        return text, not is_from_unknown_version(cell, original.source)


def _get_source(cell: Cell) -> str:
    return remove_setup_code(cell.source).strip("\n").rstrip()


def _remove_template(source: str, template: str) -> str:
    """Only this question's own template, so that an answer can quote the handout."""
    return source.removeprefix(template).replace(PLACEHOLDER, "").strip()


def _read_own_cell(cell: Cell, release_text: str) -> str:
    source = _get_source(cell)
    # Without its id, a cell of the handout looks like the student's own.
    if is_unedited(cell) or not extract_added_text(source, release_text):
        return ""
    if cell.kind != "code":
        return source.replace(PLACEHOLDER, "").strip()
    plots = format_output_images(cell.images)
    if not plots and not find_prose(source, release_text):
        return ""
    return f"{convert_to_markdown(source)}\n\n{plots}".strip()


def _format_additions(found: list[tuple[str, str]]) -> list[str]:
    additions = []
    for heading, text in found[:MAX_ADDITION_COUNT]:
        if len(IMAGE_URI_PATTERN.sub("", text)) > MAX_ADDITION_LENGTH:
            note = format_omission("The rest is in the student's directory in submitted/.", text)
            text = f"{format_code_block(text[:MAX_ADDITION_LENGTH])}\n\n{note}"
        additions.append(f"**{escape_markdown(heading)}:**\n\n{text}")
    if rest := found[MAX_ADDITION_COUNT:]:
        message = "There are more additions in the student's directory in submitted/."
        additions.append(format_omission(message, repr(rest)))
    return additions
