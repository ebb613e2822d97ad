"""Canvas: Download Submissions, the gradebook export, and Re-Upload Submissions."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from copy import replace
from dataclasses import dataclass
from functools import cached_property
from typing import Self
from zipfile import ZipFile

from clusterlab.core.archive import NOTEBOOK_NAME_PATTERN, ArchiveMember
from clusterlab.core.table import Row, TableView, normalize_title, parse_number
from clusterlab.lms.adapter import Adapter, Download, FeedbackFiles, Upload
from clusterlab.lms.directory import find_wrapper
from clusterlab.lms.grade_sheet import GradeSheet
from clusterlab.lms.sheet_types import GradeColumn, MatchProblem, SheetUpload, StudentMatch
from clusterlab.lms.student_index import StudentIndex, split_name
from clusterlab.storage.receipts import Receipt
from clusterlab.storage.records import LmsId, Student

ATTACHMENT = r"_(?:(?P<attachment>[1-9]\d{0,19})_(?P<file>.+)|(?P<page>(?:text|link)\.html))"
FILE_PATTERN = re.compile(
    r"(?:(?P<anonymous_late>LATE_)?(?P<anonymous>anon_[A-Za-z0-9]{5})"
    rf"|(?P<name>[^A-Z\s.-]*?)(?P<late>_LATE|_late)?_(?P<id>[1-9]\d*)){ATTACHMENT}"
)
# The same name, read as that of a group such as "Team_1".
NUMBERED_NAME_PATTERN = re.compile(rf"(?P<name>[^A-Z\s.-]*?_\d+)_(?P<id>[1-9]\d*){ATTACHMENT}")
GROUP_NUMBER_PATTERN = re.compile(r"_\d+$")
MAX_GROUP_NUMBER_DIGITS = 2
HEADER_PATTERN = re.compile(r"(?P<title>.*) \(\d+\)")
NAME_TITLES = ("student", "lastname", "firstname")
SIS_TITLES = ("sisuserid", "sisloginid", "integrationid", "rootaccount")
OWN_POLICY_ADVICE = (
    "Canvas has the times that its download lacks, so prefer its own late policy (Gradebook > "
    "Settings > Late Policies), and exempt this assignment from ours: put 'ASSIGNMENT': None in "
    "c.LatePolicy.due."
)


class CanvasSheet(GradeSheet):
    excused_value = "EX"
    output_suffix = ".csv"
    is_id_internal = True

    @classmethod
    def recognize(cls, view: TableView) -> Self | None:
        titles = [normalize_title(cell) for cell in view.header.cells]
        if "id" not in titles or not {"student", "lastname"} & set(titles):
            return None
        # An instructor's own sheet can have those two columns, and headers such as "Lab (20)".
        has_maximums = any("pointspossible" in map(normalize_title, r.cells) for r in view.body)
        has_assignment_ids = any(map(HEADER_PATTERN.fullmatch, view.header.cells))
        is_canvas = has_assignment_ids and (has_maximums or set(SIS_TITLES) & set(titles))
        return cls(view, titles.index("id")) if is_canvas else None

    @cached_property
    def key_columns(self) -> list[int]:
        return [column for column in super().key_columns if self.titles[column] != "student"]

    def get_title(self, column: int) -> str | None:
        return match["title"] if (match := HEADER_PATTERN.fullmatch(self.header[column])) else None

    def describe_column(self, index: int, title: str) -> GradeColumn:
        """The maximum is in the row that has a number and no id, whatever its label."""
        id_column = self.titles.index("id")
        numbers = (parse_number(row[index]) for row in self.body[:2] if not row[id_column])
        maximum = next((number for number in numbers if number is not None), None)
        column = super().describe_column(index, title)
        return column if maximum is None else replace(column, maximum=maximum)

    def describe_id(self, row: Row, name: str) -> LmsId:
        is_whole_export = self.find_column("section", *SIS_TITLES) is not None
        return replace(super().describe_id(row, name), names=(name,), is_certain=is_whole_export)

    def list_upload_steps(self, upload: SheetUpload) -> list[str]:
        steps = [f"In the Gradebook, choose Import, and upload {upload.path}."]
        if upload.penalized:
            steps.append(
                "If the course has a late policy in Canvas, it deducts a second time. Then set the "
                f"status of these submissions to None: {', '.join(upload.penalized)}. "
                + OWN_POLICY_ADVICE
            )
        return steps

    def encode(self, column: GradeColumn) -> bytes:
        """Canvas imports every column, so an older export would revert the other assignments."""
        kept_titles = (*NAME_TITLES, "id", *SIS_TITLES, "section")
        columns = [c for c, title in enumerate(self.titles) if title in kept_titles]
        delimiter = ";" if self.table.delimiter == ";" else ","
        return self.encode_columns([*columns, column.index], delimiter)


@dataclass(frozen=True)
class FileName:
    name: str
    user_id: str
    attachment_id: int
    filename: str

    @classmethod
    def from_match(cls, match: re.Match[str]) -> Self:
        user_id, filename = match["id"] or match["anonymous"], match["file"] or match["page"]
        return cls(match["name"] or "", user_id, int(match["attachment"] or 0), filename)


class CanvasAdapter(Adapter):
    name = "canvas"
    title = "Canvas"
    sheet_class = CanvasSheet
    late_flag_advice = OWN_POLICY_ADVICE
    feedback_upload = "Re-Upload Submissions"

    def parse_download(self, download: Download) -> Iterator[Upload]:
        # Only the top level: a student's own lab_1_2_final.ipynb fits the pattern too.
        depth = len(find_wrapper(download.members)) + 1
        readings: dict[ArchiveMember, list[FileName]] = {}
        late_members = set()
        for member in download.members:
            if len(member.parts) == depth and (match := FILE_PATTERN.fullmatch(member.parts[-1])):
                readings[member] = [FileName.from_match(match)]
                if match["late"] or match["anonymous_late"]:
                    late_members.add(member)
                elif match["id"] and (other := NUMBERED_NAME_PATTERN.fullmatch(member.parts[-1])):
                    readings[member].append(FileName.from_match(other))
        _resolve_readings(list(readings.values()))
        names = {reading.name or reading.user_id for reading, *_ in readings.values()}
        for member, (reading, *alternatives) in readings.items():
            receipt = Receipt(
                reading.name,
                self.name,
                reading.user_id,
                late=member in late_members,
                alternative_id=alternatives[0].user_id if alternatives else "",
                download_paths=(member.parts[-1],) if reading.attachment_id else (),
            )
            yield Upload(
                member,
                receipt,
                reading.filename,
                reading.attachment_id,
                is_owner_certain=len(names) > 1,
            )

    def identify_submitter(self, receipt: Receipt, index: StudentIndex) -> StudentMatch:
        if receipt.lms_id.startswith("anon_"):
            return StudentMatch(problem=MatchProblem.UNREADABLE_ID)
        students = index.find_by_lms_id(self.name, receipt.lms_id, receipt.alternative_id)
        names, is_id_exact = [receipt.name], index.lms == self.name
        if receipt.alternative_id:
            # Under the alternative reading, a number that ends the name is the user's id.
            names.append(GROUP_NUMBER_PATTERN.sub("", receipt.name))
        named = [s for s in students if any(_has_name(_get_id(s), name) for name in names)]
        if named or not students:
            candidates = named if receipt.alternative_id else students
            return StudentMatch.require_one(candidates, is_id_exact=is_id_exact)
        # A group's file has the group's name and one member's id.
        match = StudentMatch.require_one(students, is_id_exact=is_id_exact)
        if match.students and not _is_member_id(_get_id(students[0]), receipt):
            return StudentMatch(problem=MatchProblem.OTHER_NAME)
        return replace(match, is_group=True, has_unknown_members=True)

    def build_feedback_entries(self, receipt: Receipt, files: FeedbackFiles) -> dict[str, bytes]:
        """Canvas shows an uploaded file under the name of the student's own, so the types match."""
        for path in receipt.download_paths:
            if notebook_suffix := NOTEBOOK_NAME_PATTERN.search(path):
                # Canvas ignores an entry whose last word starts with "link".
                return {
                    f"{path[: notebook_suffix.start()]}_feedback.ipynb": files.render_notebook()
                }
        for path in receipt.download_paths:
            if path.lower().endswith(".zip"):
                buffer = io.BytesIO()
                with ZipFile(buffer, "w") as archive:
                    archive.writestr(f"{files.assignment}-feedback.html", files.page)
                return {f"{path[: -len('.zip')]}_feedback.zip": buffer.getvalue()}
        return {}


def _get_id(student: Student) -> LmsId:
    return next(lms_id for lms_id in student.lms_ids if lms_id.lms == CanvasAdapter.name)


def _has_name(lms_id: LmsId, name: str) -> bool:
    # Canvas joins the words. Excel writes ? for a letter that its encoding lacks.
    letters = sorted("".join(split_name(name)))
    return not lms_id.names or any(
        "?" in known or sorted("".join(split_name(known))) == letters for known in lms_id.names
    )


def _is_member_id(lms_id: LmsId, receipt: Receipt) -> bool:
    """Whether the id alone is evidence enough, for a student who has another name."""
    # The number of a group such as team_1 may have been taken for the id.
    may_be_misread = not receipt.is_complete or bool(receipt.alternative_id)
    is_short = len(lms_id.value) <= MAX_GROUP_NUMBER_DIGITS
    return lms_id.is_certain and not (may_be_misread and is_short)


def _resolve_readings(files: list[list[FileName]]) -> None:
    """Put each file's likelier reading first, and drop one that the other files contradict.

    `red_1_501_9001_x.ipynb` is either group red_1's x.ipynb or user 1's 9001_x.ipynb. In one
    download a user has one name, and an attachment id belongs to one file.
    """
    names: dict[tuple[int, str], set[str]] = defaultdict(set)
    attachments: dict[tuple[int, int], set[FileName]] = defaultdict(set)
    for readings in files:
        for kind, reading in enumerate([readings[0], readings[-1]]):
            names[kind, reading.user_id].add(reading.name)
            attachments[kind, reading.attachment_id].add(reading)
    certain_users = {(r[0].name, r[0].user_id) for r in files if len(r) == 1}

    def is_consistent(kind: int, reading: FileName) -> bool:
        is_repeated = reading.attachment_id and len(attachments[kind, reading.attachment_id]) > 1
        return len(names[kind, reading.user_id]) == 1 and not is_repeated

    for readings in files:
        if len(readings) == 1:
            continue
        as_user, as_group = readings
        fits_user, fits_group = is_consistent(0, as_user), is_consistent(1, as_group)
        has_group_number = len(as_user.user_id) <= MAX_GROUP_NUMBER_DIGITS
        if (as_user.name, as_user.user_id) in certain_users or (fits_user and not fits_group):
            readings[:] = [as_user]
        elif fits_group and not fits_user:
            readings[:] = [as_group]
        elif has_group_number and len(as_group.user_id) > len(as_user.user_id):
            readings.reverse()
