"""D2L Brightspace: the assignment download, the grade export, and Add Feedback Files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from copy import replace
from typing import Self

from clusterlab.core.errors import UsageError
from clusterlab.core.table import Row, TableView, normalize_title, parse_number
from clusterlab.lms.adapter import Adapter, Download, FeedbackFiles, Upload
from clusterlab.lms.grade_sheet import GradeSheet
from clusterlab.lms.local_times import parse_local_time
from clusterlab.lms.sheet_types import GradeColumn, SheetUpload, StudentMatch
from clusterlab.lms.student_index import StudentIndex, normalize_name
from clusterlab.storage.receipts import Receipt
from clusterlab.storage.records import Student

PATH_PATTERN = re.compile(
    r"(?:.*?/)??(?P<directory>(?P<id>\d+)-(?P<assignment>\d+) - (?P<name>[^/]+?) - "
    r"(?P<time>(?=(?:(?! - )[^/])*20\d\d)(?:(?! - )[^/])+))(?:/| - )(?P<file>.+)"
)
# The file name lacks the colon: "120 AM" is 01:20.
CLOCK_PATTERN = re.compile(r"(?<=\s)(\d{1,2})_?(\d\d)(?=(\s*[ap]\.?\s?m\.?)?$)", re.IGNORECASE)
HEADER_PATTERN = re.compile(
    r"(?P<title>.+?)\s(?:(?P<points>Points Grade)|Weighted Grade|Scheme Symbol|Text Grade)"
    r"(?:\s<.*>)?",
    re.IGNORECASE,
)
END_TITLE = "endoflineindicator"


class BrightspaceSheet(GradeSheet):
    output_suffix = ".csv"
    no_match_advice = (
        "Brightspace's download has only names: export the grades with Last Name and First Name."
    )

    @classmethod
    def recognize(cls, view: TableView) -> Self | None:
        titles = [normalize_title(cell) for cell in view.header.cells]
        id_columns = [titles.index(t) for t in ("username", "orgdefinedid") if t in titles]
        return cls(view, id_columns[0]) if id_columns and END_TITLE in titles else None

    def describe_student(self, row: Row) -> Student:
        """The download's user id is not in the sheet."""
        return replace(super().describe_student(row), lms_ids=())

    def get_title(self, column: int) -> str | None:
        match = HEADER_PATTERN.fullmatch(self.header[column])
        return match["title"] if match and match["points"] else None

    def describe_column(self, index: int, title: str) -> GradeColumn:
        header = self.header[index]
        match = HEADER_PATTERN.fullmatch(header)
        if match and not match["points"]:
            raise UsageError(f"{header!r} does not take points. Export the Points grade instead.")
        maximum = re.search(r"Max ?Points: ?([\d.,]+)", header, re.IGNORECASE)
        return GradeColumn(index, header, title, parse_number(maximum[1]) if maximum else None)

    def find_warning(self, row: Row, column: GradeColumn, value: float) -> str:
        exceeds = column.maximum is not None and value > column.maximum
        return "Brightspace caps it at the maximum unless Can Exceed is set" if exceeds else ""

    def list_upload_steps(self, upload: SheetUpload) -> list[str]:
        return [f"In Grades, import {upload.path}. Students can see these grades at once."]

    def encode(self, column: GradeColumn) -> bytes:
        """The import takes no names or weighted grades, and other items would be reverted."""
        id_columns = [c for c, t in enumerate(self.titles) if t in ("orgdefinedid", "username")]
        return self.encode_columns([*id_columns, column.index, self.titles.index(END_TITLE)], ",")


class BrightspaceAdapter(Adapter):
    name = "brightspace"
    title = "Brightspace"
    sheet_class = BrightspaceSheet
    feedback_upload = "Add Feedback Files"

    def parse_download(self, download: Download) -> Iterator[Upload]:
        matches = [
            (m, match) for m in download.members if (match := PATH_PATTERN.fullmatch(m.path))
        ]
        if len(assignment_ids := {match["assignment"] for _, match in matches}) > 1:
            listed = ", ".join(sorted(assignment_ids))
            raise UsageError(f"This download mixes assignments ({listed}). Collect one at a time.")
        times, texts_by_user = {}, defaultdict(set)
        for _, match in matches:
            times[match["time"]] = parse_local_time(CLOCK_PATTERN.sub(r"\1:\2", match["time"]))
            texts_by_user[match["id"]].add(match["time"])
        for member, match in matches:
            time, texts = times[match["time"]], texts_by_user[match["id"]]
            is_unordered = len(texts) > 1 and not all(times[text] for text in texts)
            receipt = Receipt(
                match["name"],
                self.name,
                match["id"],
                download_paths=(match["directory"],),
            )
            yield Upload(
                member,
                receipt,
                match["file"],
                int(f"{time:%Y%m%d%H%M%S}") if time else 0,
                time,
                refusal="the dates of its student's attempts cannot be read; keep only the latest"
                * is_unordered,
            )

    def identify_submitter(self, receipt: Receipt, index: StudentIndex) -> StudentMatch:
        """A site's downloads give the name, with or without the username before it."""
        username, _, name = receipt.name.partition(" ")
        by_username = [
            student
            for student in index.by_alias.find(username)
            # In exact case, so that the first name Sam is not the username sam.
            if username in student.aliases and " " in name
            if normalize_name(student.name) in ("", normalize_name(name))
        ]
        match = StudentMatch.require_one(by_username or index.find_by_name(receipt.name))
        return replace(match, is_by_name=not by_username)

    def list_download_notices(self, uploads: list[Upload]) -> list[str]:
        paths = [upload.receipt.download_paths[0] for upload in uploads if not upload.time]
        return [
            f"The time in names such as {path!r} cannot be read, so that work counts as on time. "
            "Set Brightspace's language to English and download again."
            for path in paths[:1]
        ]

    def build_feedback_entries(self, receipt: Receipt, files: FeedbackFiles) -> dict[str, bytes]:
        filename = f"{files.assignment}-feedback.html"
        return {f"{directory}/{filename}": files.page for directory in receipt.download_paths[:1]}
