"""Shares of the marking as self-contained pages, and the import of the marks that they save."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from clusterlab.core.errors import UsageError
from clusterlab.core.files import write_atomically
from clusterlab.core.formatting import format_count
from clusterlab.marking.changes import save_changes
from clusterlab.marking.messages import (
    ATTENTION_SECTION,
    MARKS_FILE_FORMAT,
    MARKS_FILE_KIND,
    Change,
    Entry,
    Index,
    MarksFile,
    MarksFileHeader,
    PageConfig,
    SaveOutcome,
    SaveResult,
    Share,
)
from clusterlab.marking.page import render_page
from clusterlab.marking.session import MarkingSession
from clusterlab.records.access import edit_records
from clusterlab.storage.records import SharedAnswer

MARKER_NAME_PATTERN = re.compile(r"\w[\w .-]{0,63}")
MAX_MARKS_FILE_MEGABYTES = 50


@dataclass(frozen=True)
class ShareRequest:
    markers: Sequence[str]
    by_question: bool = False
    # Empty means all.
    questions: Sequence[str] = ()
    students: Sequence[str] = ()
    include_marked: bool = False
    show_names: bool = False


@dataclass(frozen=True)
class WrittenShare:
    path: Path
    answer_count: int


@dataclass
class ImportReport:
    marker: str
    saved_count: int = 0
    unchanged_count: int = 0
    # Saved marks whose items are not those of the master's scheme any more.
    outdated_count: int = 0
    rejections: list[tuple[Change, SaveResult]] = field(default_factory=list)


def write_shares(session: MarkingSession, request: ShareRequest) -> list[WrittenShare]:
    """Divide the selected answers between the markers, and write one page for each."""
    for marker in request.markers:
        if not MARKER_NAME_PATTERN.fullmatch(marker):
            raise UsageError(f"'{marker}' cannot name a share: use up to 64 letters and digits.")
    if len({marker.casefold() for marker in request.markers}) < len(request.markers):
        raise UsageError("Each share needs a different name.")
    index = session.build_index()
    parts = _divide_entries(_select_entries(session, index, request), request)
    with edit_records(session.assignment.course) as records:
        records.get_assignment(session.assignment.name).shares |= {
            marker: [SharedAnswer(e.submission, e.cell, e.state.work_version) for e in entries]
            for marker, entries in zip(request.markers, parts, strict=True)
        }
    return [
        _write_share(session, index, marker, entries, request.show_names)
        for marker, entries in zip(request.markers, parts, strict=True)
    ]


def read_marks_file(session: MarkingSession, path: Path) -> MarksFile:
    if path.stat().st_size > MAX_MARKS_FILE_MEGABYTES * 1_000_000:
        raise UsageError(f"{path} is not a marks file: it is over {MAX_MARKS_FILE_MEGABYTES} MB.")
    try:
        text = path.read_text("utf-8-sig")
        if text.lstrip().startswith("<"):
            raise UsageError(
                f"{path} is a page, which holds no marks. Ask the marker to press "
                "'Save marks to a file' in it, and to send that .json file."
            )
        header = msgspec.json.decode(text, type=MarksFileHeader)
        if header.kind != MARKS_FILE_KIND:
            raise UsageError(f"{path} is not a marks file that a share saved.")
        if header.format > MARKS_FILE_FORMAT:
            raise UsageError(f"{path} has format {header.format}. Install a newer clusterlab.")
        marks_file = msgspec.json.decode(text, type=MarksFile)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UsageError(
            f"{path} is damaged, or is not a marks file that a share saved ({error}). "
            "Ask the marker to save it again."
        ) from None
    if marks_file.assignment != session.assignment.name:
        raise UsageError(f"{path} holds marks for {marks_file.assignment!r}, another assignment.")
    if marks_file.assignment_id != session.assignment_id:
        raise UsageError(f"{path} holds marks for another course's gradebook.")
    return marks_file


def import_marks(session: MarkingSession, marks_file: MarksFile) -> ImportReport:
    report, changes = ImportReport(marks_file.marker), []
    for change in marks_file.changes:
        if change.submission in session.grades:
            changes.append(change)
        else:
            reason = "the submission has no current grade: run clusterlab grade, and import again"
            report.rejections.append((change, SaveResult(SaveOutcome.INVALID, None, reason)))
    results = save_changes(session.assignment, changes, marks_file.marker).results
    for change, result in zip(changes, results, strict=True):
        if result.outcome is SaveOutcome.SAVED:
            report.saved_count += 1
            report.outdated_count += bool(result.state and result.state.outdated)
        elif result.outcome is SaveOutcome.UNCHANGED:
            report.unchanged_count += 1
        else:
            report.rejections.append((change, result))
    session.update_penalties(change.submission for change in changes)
    return report


def _select_entries(session: MarkingSession, index: Index, request: ShareRequest) -> list[Entry]:
    questions = [section.id for section in index.sections if section.id != ATTENTION_SECTION]
    if unknown := sorted(set(request.questions) - set(questions)):
        raise UsageError(
            f"There is no question '{unknown[0]}'. Choose from: {', '.join(questions)}."
        )
    if unknown := sorted(set(request.students) - {g.student for g in session.grades.values()}):
        raise UsageError(f"The student '{unknown[0]}' has no graded submission.")
    entries = [
        entry
        for entry in index.entries
        if entry.cell in (request.questions or questions) and not entry.needs_attention
        if not request.students or session.grades[entry.submission].student in request.students
        if request.include_marked or not (entry.state.mark.rubric or entry.state.mark.accepted)
    ]
    if not entries:
        raise UsageError("None of these answers is left to mark. Add --include-marked for all.")
    return entries


def _divide_entries(entries: list[Entry], request: ShareRequest) -> list[list[Entry]]:
    """Give each question or student, the largest first, to the marker who has the least."""
    units: dict[str, list[Entry]] = {}
    for entry in entries:
        units.setdefault(entry.cell if request.by_question else entry.submission, []).append(entry)
    if len(units) < len(request.markers):
        unit_count = format_count(len(units), "question" if request.by_question else "student")
        raise UsageError(f"Cannot divide {unit_count} between {len(request.markers)} markers.")
    parts: list[list[Entry]] = [[] for _ in request.markers]
    for unit in sorted(units.values(), key=len, reverse=True):
        min(parts, key=len).extend(unit)
    return [sorted(part, key=lambda entry: entry.submission) for part in parts]


def _write_share(
    session: MarkingSession, index: Index, marker: str, entries: list[Entry], show_names: bool
) -> WrittenShare:
    assignment = session.assignment
    cell_ids, submissions = {e.cell for e in entries}, {e.submission for e in entries}
    cells = {cell_id: view for cell_id, view in index.cells.items() if cell_id in cell_ids}
    sections = [section for section in index.sections if section.id in cell_ids]
    share = Share(
        marker,
        Index(index.assignment, cells, sections, entries, []),
        [session.load_content(e.submission, e.cell, show_names=show_names) for e in entries],
        {
            key: name
            for key, name in session.get_names().items()
            if key in submissions and show_names
        },
    )
    path = assignment.course.root / "reports" / f"{assignment.name}-marking-{marker}.html"
    write_atomically(path, render_page(assignment.name, PageConfig(session.assignment_id, share)))
    return WrittenShare(path, len(entries))
