"""Blackboard's Original course view: Assignment File Download, and the Grade Center's sheet."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress
from copy import replace
from datetime import datetime
from typing import Self

from clusterlab.core.archive import ARCHIVE_ERRORS, ArchiveMember
from clusterlab.core.errors import UsageError
from clusterlab.core.table import Row, TableView, escape_formula, normalize_title, parse_number
from clusterlab.lms.adapter import Adapter, Download, Upload
from clusterlab.lms.directory import find_common_prefix
from clusterlab.lms.grade_sheet import PERCENT_PATTERN, GradeSheet
from clusterlab.lms.sheet_types import GradeColumn, NumberFormat, SheetUpload
from clusterlab.storage.receipts import Receipt

# WORD is "attempt" in the language of the user who made the download.
PATH_TEMPLATE = (
    r"(?=.*_\d{4}-)(?:.*?/)??(?P<head>[^/]+?_[^/]+?)_(?P<word>WORD)_"
    r"(?P<time>\d{4}(?:-\d\d){5})(?:_(?P<file>.+)|\.txt)"
)
FILE_NAME_PATTERN = re.compile(PATH_TEMPLATE.replace("WORD", r"[^\d_]+"))
NAME_LINE_PATTERN = re.compile(r"[^:：\n]*[:：] *(?P<name>.*)(?: \(|（)(?P<username>.+)[)）]")
HEADER_PATTERN = re.compile(r"(?P<title>.*?) *(\[[^\[:]*:(?P<points>[^\[]*)\])? *\|\d+")
NON_NUMERIC_PATTERN = re.compile(r"\b(letter|text|complete)", re.IGNORECASE)
# The number after "Needs Grading" is an earlier attempt's score.
UNGRADED_PATTERN = re.compile(r"needs (grading|marking) ?(?P<earlier>\(.*\))?|in progress", re.I)
FEEDBACK_TITLES = ("feedbacktolearner", "feedbacktouser")


class BlackboardSheet(GradeSheet):
    @classmethod
    def recognize(cls, view: TableView) -> Self | None:
        if not any(map(HEADER_PATTERN.fullmatch, view.header.cells)):
            return None
        titles = [normalize_title(cell) for cell in view.header.cells]
        # In other languages the username still follows the two names.
        first_column = next(column for column, title in enumerate(titles) if title)
        return cls(view, titles.index("username") if "username" in titles else first_column + 2)

    def get_title(self, column: int) -> str | None:
        match = HEADER_PATTERN.fullmatch(self.header[column])
        # "up to" marks a calculated total.
        return match["title"] if match and ": up to " not in match[0] else None

    def describe_column(self, index: int, title: str) -> GradeColumn:
        header = self.header[index]
        points = (match["points"] or "") if (match := HEADER_PATTERN.fullmatch(header)) else ""
        if NON_NUMERIC_PATTERN.search(points):
            raise UsageError(
                f"{header!r} does not take numbers. Set its primary display to Score, and "
                "download the sheet again."
            )
        maximum = next(map(parse_number, re.findall(r"\d[\d.,]*", points)), None)
        return GradeColumn(index, header, title, maximum, bool(PERCENT_PATTERN.search(points)))

    def get_number_format(self, column: GradeColumn) -> NumberFormat:
        number_format = super().get_number_format(column)
        has_numbers = any(parse_number(row[column.index]) is not None for row in self.body)
        # With no example in the column, the sign keeps a percentage from being read as points.
        needs_sign = column.is_percentage and not has_numbers
        return replace(number_format, suffix="%") if needs_sign else number_format

    def is_ungraded(self, cell: str) -> bool:
        return super().is_ungraded(cell) or bool(UNGRADED_PATTERN.fullmatch(cell))

    def shows_submission(self, row: Row, column: GradeColumn) -> bool:
        return bool(UNGRADED_PATTERN.fullmatch(row[column.index]))

    def find_warning(self, row: Row, column: GradeColumn, value: float) -> str:
        match = UNGRADED_PATTERN.fullmatch(row[column.index])
        is_regrade = match and match["earlier"]
        return "an earlier attempt has a grade; check that the latest was collected" * bool(
            is_regrade
        )

    def list_upload_steps(self, upload: SheetUpload) -> list[str]:
        return [f"In the Grade Center, choose Work Offline > Upload, and upload {upload.path}."]

    def find_feedback_column(self, column: GradeColumn) -> int | None:
        for index in range(column.index + 1, len(self.titles)):
            if HEADER_PATTERN.fullmatch(self.header[index]):
                break
            if self.titles[index] in FEEDBACK_TITLES:
                return index
        return None

    def set_feedback(self, row: Row, feedback_column: int, summary: str) -> None:
        """Blackboard shows the cell as HTML, so references carry what the encoding may lack."""
        text = html.escape(" ".join(summary.split()), quote=False)
        text = text.encode("ascii", "xmlcharrefreplace").decode()
        self.table.set_cell(row, feedback_column, escape_formula(text))
        if normalize_title(self.header[feedback_column + 1]) == "feedbackformat":
            self.table.set_cell(row, feedback_column + 1, row[feedback_column + 1] or "SMART_TEXT")


class BlackboardAdapter(Adapter):
    name = "blackboard"
    title = "Blackboard"
    sheet_class = BlackboardSheet
    manual_feedback = "'export --sheet' puts a summary in the sheet's feedback column"

    def parse_download(self, download: Download) -> Iterator[Upload]:
        words = "|".join(map(re.escape, _find_attempt_words(download.members)))
        pattern = re.compile(PATH_TEMPLATE.replace("WORD", words))
        matches = [(m, match) for m in download.members if (match := pattern.fullmatch(m.path))]
        # Titles and usernames both hold underscores. Each attempt's .txt shows the boundary.
        names, titles = {}, set()
        for member, match in matches:
            if line := _read_name_line(member, match):
                names[match["head"]] = line["name"].strip()
                titles.add(match["head"].removesuffix(line["username"]))
        if len(titles) > 1:
            listed = ", ".join(sorted(title[:-1] for title in titles))
            raise UsageError(f"This download mixes assignments ({listed}). Collect one at a time.")
        prefix = find_common_prefix([match["head"][:-1].split("_")[:-1] for _, match in matches])
        title = titles.pop() if titles else "".join(f"{word}_" for word in prefix)
        for member, match in matches:
            try:
                time = datetime.strptime(match["time"], "%Y-%m-%d-%H-%M-%S")
            except ValueError:
                continue
            if match["head"].startswith(title):
                name, username = names.get(match["head"], ""), match["head"].removeprefix(title)
                receipt = Receipt(name, self.name, username, aliases=(username,))
                order = int(match["time"].replace("-", ""))
                yield Upload(member, receipt, match["file"] or "blackboard.txt", order, time)

    def list_download_notices(self, uploads: list[Upload]) -> list[str]:
        if any(upload.receipt.name for upload in uploads):
            return []
        username = uploads[0].receipt.lms_id
        return [f"No Blackboard .txt file confirms the usernames. Check that {username} is whole."]

    def get_label(self, receipt: Receipt) -> str:
        return receipt.lms_id


def _find_attempt_words(members: list[ArchiveMember]) -> set[str]:
    """Any file name can hold a word and a time, so a translation needs further evidence."""
    words = {"attempt"}
    matches = [(m, match) for m in members if (match := FILE_NAME_PATTERN.fullmatch(m.parts[-1]))]
    for member, match in matches:
        if match["word"] not in words and _read_name_line(member, match):
            words.add(match["word"])
    # Without receipts: all notebooks share a directory, a title and the word, and differ in time.
    notebooks = [(member, match) for member, match in matches if member.is_notebook]
    layouts = {
        (*m.parts[:-1], match["head"].split("_")[0], match["word"]) for m, match in notebooks
    }
    has_all_notebooks = len(notebooks) == sum(member.is_notebook for member in members)
    if has_all_notebooks and len(layouts) == 1 and len({m["time"] for _, m in notebooks}) > 1:
        words.add(notebooks[0][1]["word"])
    return words


def _read_name_line(member: ArchiveMember, match: re.Match[str]) -> re.Match[str] | None:
    """None unless `member` is a receipt whose first line confirms the username in its name."""
    if not match["file"] and not member.refusal:
        with suppress(*ARCHIVE_ERRORS):
            line = NAME_LINE_PATTERN.match(member.read().decode(errors="replace"))
            if line and match["head"].endswith("_" + line["username"]):
                return line
    return None
