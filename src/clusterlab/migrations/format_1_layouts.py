"""Release 1.0 read Brightspace, ILIAS, Gradescope and Canvas groups as other layouts.

Only the download shows whose work those directories hold, so this runs when it is collected again.
"""

from collections.abc import Collection, Sequence

from clusterlab.core.archive import list_directory_members
from clusterlab.core.course import Assignment
from clusterlab.lms.adapter import Upload
from clusterlab.storage.records import AssignmentRecords, Attempt
from clusterlab.storage.submissions import METADATA_FILES


class MisreadDirectories:
    def __init__(self, assignment: Assignment, records: AssignmentRecords) -> None:
        self._assignment, self._submissions = assignment, records.submissions
        self._by_label: dict[str, str] = {}
        for student, submission in records.submissions.items():
            if not (receipt := submission.receipt).is_complete:
                # It took the number of a Canvas group such as team_1 for a user's id.
                prefix = f"{receipt.name}_" if receipt.is_from_lms else ""
                self._by_label[prefix + receipt.lms_id] = student

    def find_students(self, uploads: Sequence[Upload]) -> list[str]:
        """The directories that were made from `uploads`, which are one submitter's."""
        labels = [
            label
            for upload in (uploads if self._by_label and uploads[0].receipt.is_from_lms else [])
            for *directories, filename in [upload.member.parts]
            for label in (upload.receipt.name, *directories, filename.rpartition(".")[0])
        ]
        return list(dict.fromkeys(self._by_label[k] for k in labels if k in self._by_label))

    def correct_attempt(self, student: str, upload: Attempt, contents: Collection[bytes]) -> None:
        """Give the stored attempt the ids of `upload`, if it has the same files by other names."""
        submission = self._submissions.get(student)
        stored = submission and submission.current
        directory = self._assignment.get_directory("submitted", student)
        if not stored or stored.receipt.is_complete or not upload.receipt.is_from_lms:
            return
        if stored.receipt.lms_id == upload.receipt.lms_id or not directory.is_dir():
            return
        members = list_directory_members(directory, directory)
        files = {m.read() for m in members if m.path not in METADATA_FILES and not m.refusal}
        if stored.digest == upload.digest or files == set(contents):
            stored.receipt, stored.order, stored.digest = (
                upload.receipt,
                upload.order,
                upload.digest,
            )
