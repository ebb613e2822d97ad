"""A plain directory, with one file or one subdirectory for each student."""

import re
from collections.abc import Iterator
from itertools import takewhile

from clusterlab.core.archive import ArchiveMember
from clusterlab.lms.adapter import Adapter, Download, Upload
from clusterlab.lms.colab import is_colab_member
from clusterlab.storage.receipts import DIRECTORY_SOURCE, Receipt

STUDENT_FILE_PATTERN = re.compile(r"(?P<student>.+?)\.(ipynb(\.txt|\.json)?|zip|pdf)", re.I)
HANDOUT_DIRECTORIES = ("labkit", "data")


class DirectoryAdapter(Adapter):
    name = DIRECTORY_SOURCE
    title = "a plain directory"
    time_advice = (
        "A plain directory has no times, so this work counts as on time. "
        "To give one, run 'clusterlab extend ASSIGNMENT STUDENT --submitted TIME'."
    )

    def parse_download(self, download: Download) -> Iterator[Upload]:
        wrapper = find_wrapper(download.members)
        depth = len(wrapper)
        notebooks = [member for member in download.members if member.is_notebook]
        work = notebooks or [m for m in download.members if m.path.lower().endswith(".py")]
        if [member.parts[:-1] for member in work] == [wrapper]:
            # The directory around a lone notebook is more likely a student than a wrapper.
            wrapper_names = (download.assignment, download.name)
            indices = (i for i, name in enumerate(wrapper) if name not in wrapper_names)
            depth = max(indices, default=depth)
        members = [m for m in download.members if m.parts[:-1][:depth] == wrapper[:depth]]
        with_notebook = {_get_student(m, depth) for m in members if m.is_notebook}
        for member in members:
            student = _get_student(member, depth)
            if not student and is_colab_member(member):
                script_owner = member.parts[-1][: -len(".py")]
                student = "" if script_owner in with_notebook else script_owner
            if student and not student.startswith("."):
                receipt = Receipt(student, self.name, student, aliases=(student,))
                filename = "/".join(member.parts[depth + 1 :]) or member.parts[-1]
                # Everybody's copy of the handout has these names.
                is_shared_name = student in (download.assignment, *HANDOUT_DIRECTORIES)
                refusal = (
                    "it is named after the handout; name it after its student" * is_shared_name
                )
                yield Upload(member, receipt, filename, is_owner_certain=False, refusal=refusal)

    def get_label(self, receipt: Receipt) -> str:
        return receipt.lms_id


def find_wrapper(members: list[ArchiveMember]) -> list[str]:
    """The directories that enclose all the work."""
    work = [m for m in members if len(m.parts) > 1 or STUDENT_FILE_PATTERN.fullmatch(m.path)]
    return find_common_prefix([member.parts[:-1] for member in work])


def find_common_prefix(sequences: list[list[str]]) -> list[str]:
    columns = zip(*sequences, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def _get_student(member: ArchiveMember, depth: int) -> str:
    top, *rest = member.parts[depth:]
    match = STUDENT_FILE_PATTERN.fullmatch(top)
    return top if rest else match["student"] if match else ""
