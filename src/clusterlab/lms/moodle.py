"""Moodle: Download all submissions, and the zip of feedback files."""

import re
from collections.abc import Iterator

from clusterlab.lms.adapter import Adapter, Download, FeedbackFiles, Upload
from clusterlab.lms.moodle_worksheet import MoodleWorksheet
from clusterlab.lms.sheet_types import MatchProblem, StudentMatch
from clusterlab.lms.student_index import StudentIndex, normalize_name
from clusterlab.storage.receipts import Receipt
from clusterlab.storage.records import Student

# The id is a participant's or a group's. The default group has none.
PATH_PATTERN = re.compile(
    r"(?:.*?/)??(?P<name>[^/]*?)(?:_(?P<id>\d+))?_assignsubmission_[a-z0-9]+(?:_?/|_)(?P<file>.+)"
)
DEFAULT_GROUP_ID = "0"


class MoodleAdapter(Adapter):
    name = "moodle"
    title = "Moodle"
    sheet_class = MoodleWorksheet
    time_advice = (
        "Moodle's download has no times. For late penalties, add its worksheet with --sheet FILE."
    )
    feedback_upload = "Upload multiple feedback files in a zip"

    def parse_download(self, download: Download) -> Iterator[Upload]:
        members = [member for member in download.members if "_assignsubmission_" in member.path]
        matches = [(m, match) for m in members if (match := PATH_PATTERN.fullmatch(m.path))]
        names_without_id = {match["name"] for _, match in matches if not match["id"]}
        for member, match in matches:
            if match["id"] or len(names_without_id) == 1:
                lms_id = match["id"] or DEFAULT_GROUP_ID
                receipt = Receipt(match["name"], self.name, lms_id, is_id_stable=False)
                yield Upload(member, receipt, match["file"])

    def identify_submitter(self, receipt: Receipt, index: StudentIndex) -> StudentMatch:
        """A group's id can equal a participant's, so an id counts only with the same name."""
        if groups := index.find_by_group(receipt.name):
            members = [student for students in groups.values() for student in students]
            if len(groups) > 1:
                return StudentMatch(problem=MatchProblem.SEVERAL_ROWS, candidates=members)
            return StudentMatch(members, is_group=True)
        match = StudentMatch.require_one(index.find_by_lms_id(self.name, receipt.lms_id))
        if match.students and not _has_name(match.students[0], receipt.name):
            return StudentMatch(problem=MatchProblem.OTHER_NAME)
        return match

    def build_feedback_entries(self, receipt: Receipt, files: FeedbackFiles) -> dict[str, bytes]:
        if receipt.lms_id == DEFAULT_GROUP_ID:
            return {}
        # Moodle reads only the id. It splits at underscores, and skips names that start with . or ~
        name = re.sub(r"[_/\\]", " ", receipt.name).lstrip(".~ ") or "Participant"
        directory = f"{name}_{receipt.lms_id}_assignsubmission_file"
        return {f"{directory}/{files.assignment}-feedback.html": files.page}


def _has_name(student: Student, name: str) -> bool:
    names = [known for lms_id in student.lms_ids for known in lms_id.names]
    if normalize_name(name) in map(normalize_name, names):
        return True
    # Excel writes ? for a letter that its encoding lacks, and then the name could be the group's.
    is_respelled = name.encode("cp1252", "replace").decode("cp1252") in names
    return is_respelled and not any("?" in group for group in student.groups)
