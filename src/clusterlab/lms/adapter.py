"""The interface that each system implements: download, grade sheet and feedback upload."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from clusterlab.core.archive import ArchiveMember
from clusterlab.lms.grade_sheet import GradeSheet
from clusterlab.lms.sheet_types import StudentMatch
from clusterlab.lms.student_index import StudentIndex
from clusterlab.storage.receipts import Receipt

MAX_LABEL_NAME_LENGTH = 40


@dataclass(frozen=True)
class Download:
    members: list[ArchiveMember]
    assignment: str = ""
    # Of the zip, the directory or the single file, without its extension.
    name: str = ""


@dataclass(frozen=True)
class Upload:
    """One file of a download, and whose it is."""

    member: ArchiveMember
    receipt: Receipt
    # The path that the student gave the file.
    filename: str
    # Increases with each attempt. 0 if the download has no order.
    order: int = 0
    # A naive time is in the LMS's own zone.
    time: datetime | None = None
    # False if the names would look the same for files of several people.
    is_owner_certain: bool = True
    # Why the file cannot be collected, although the adapter recognises it.
    refusal: str = ""


@dataclass(frozen=True)
class FeedbackFiles:
    assignment: str
    page: bytes
    render_notebook: Callable[[], bytes]


class Adapter(ABC):
    # Stored in each receipt.
    name: ClassVar[str]
    title: ClassVar[str]
    sheet_class: ClassVar[type[GradeSheet] | None] = None
    # The system's own file in a download, which is not reported as left out.
    metadata_file: ClassVar[str] = ""
    # Shown under a late policy, if the download has neither times nor late flags.
    time_advice: ClassVar[str] = ""
    # Shown with work that is flagged late and has no time. ASSIGNMENT stands for its name.
    late_flag_advice: ClassVar[str] = ""
    # Where to upload the feedback archive. Empty if the system takes none.
    feedback_upload: ClassVar[str] = ""
    # How feedback reaches a student who is not in an archive.
    manual_feedback: ClassVar[str] = "send each student their page"

    @abstractmethod
    def parse_download(self, download: Download) -> Iterator[Upload]:
        """The members whose names follow this system's layout."""

    def list_download_notices(self, uploads: list[Upload]) -> list[str]:
        """What the instructor should check after collecting `uploads`."""
        return []

    def get_label(self, receipt: Receipt) -> str:
        """The student's directory name, before it is made safe."""
        name = receipt.name[:MAX_LABEL_NAME_LENGTH]
        return f"{name}_{receipt.lms_id}" if name else receipt.lms_id

    def identify_submitter(self, receipt: Receipt, index: StudentIndex) -> StudentMatch:
        """By what only this system knows. If that finds nobody, the receipt's aliases are tried."""
        students = index.find_by_lms_id(self.name, receipt.lms_id)
        return StudentMatch.require_one(students, is_id_exact=index.lms == self.name)

    def build_feedback_entries(self, receipt: Receipt, files: FeedbackFiles) -> dict[str, bytes]:
        """One submission's entries in the feedback archive. Empty if it can have none."""
        return {}
