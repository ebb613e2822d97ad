"""ILIAS exercises: Download All Submissions, and Multi-Feedback. ILIAS has no grade import."""

import re
from collections import defaultdict
from collections.abc import Iterator
from copy import replace

from clusterlab.core.archive import ArchiveMember
from clusterlab.lms.adapter import Adapter, Download, FeedbackFiles, Upload
from clusterlab.lms.sheet_types import MatchProblem, StudentMatch
from clusterlab.lms.student_index import StudentIndex, split_name
from clusterlab.storage.receipts import GroupMember, Receipt

# TITLE/SUBMISSIONS/[TEAM/]LASTNAME_FIRSTNAME_LOGIN_USERID/FILE
PATH_PATTERN = re.compile(
    r"(?:[^/]+/){2,}?(?:(?P<team>(?:Team|Equipe|Equipo|Equipa)[ _](?P<team_id>\d+))/)?"
    r"(?P<directory>(?P<name>(?:[^/_]*_){2}[^/]+)_(?P<id>\d+))/(?P<file>.+)"
)
# The prefix is a localised phrase, and only its word for "late" is known.
LATE_PREFIX_PATTERN = re.compile(
    r"^([^\W\d_]+[ _]){0,2}(late|versp[aä]e?tete?|retard|tard[ií][ao]|ritardo|laat)"
    r"([ _][^\W\d_]+){0,2}[ _]-[ _]",
    re.IGNORECASE,
)
PEER_FEEDBACK_DIRECTORY = "Feedback_files"
TEAM_ID_PREFIX = "team"


class IliasAdapter(Adapter):
    name = "ilias"
    title = "ILIAS"
    feedback_upload = "Multi-Feedback"

    def parse_download(self, download: Download) -> Iterator[Upload]:
        submissions: dict[str, list[tuple[ArchiveMember, re.Match[str]]]] = defaultdict(list)
        directories: dict[str, str] = {}
        for member in download.members:
            match = PATH_PATTERN.fullmatch(member.path)
            if not match or PEER_FEEDBACK_DIRECTORY in member.parts:
                continue
            if directories.setdefault(match["id"], match["directory"]) != match["directory"]:
                return  # Two names end in this number, so it is not a user id.
            lms_id = TEAM_ID_PREFIX + match["team_id"] if match["team"] else match["id"]
            submissions[lms_id].append((member, match))
        for lms_id, files in submissions.items():
            team = files[0][1]["team"]
            people = {match["directory"]: _parse_person(match["name"]) for _, match in files}
            person = GroupMember(team) if team else next(iter(people.values()))
            receipt = Receipt(
                person.name,
                self.name,
                lms_id,
                late=any(LATE_PREFIX_PATTERN.match(member.parts[-1]) for member, _ in files),
                is_id_stable=not team,
                aliases=person.aliases,
                download_paths=tuple(sorted(people)),
                members=tuple(people[directory] for directory in sorted(people)) if team else (),
            )
            for member, match in files:
                filename = LATE_PREFIX_PATTERN.sub("", match["file"], count=1) or match["file"]
                yield Upload(member, receipt, filename)

    def get_label(self, receipt: Receipt) -> str:
        is_team = receipt.lms_id.startswith(TEAM_ID_PREFIX)
        return receipt.name if is_team else super().get_label(receipt)

    def identify_submitter(self, receipt: Receipt, index: StudentIndex) -> StudentMatch:
        if receipt.lms_id.startswith(TEAM_ID_PREFIX):
            # The download names only the members who uploaded a file.
            return StudentMatch(is_group=True, has_unknown_members=True)
        if receipt.aliases:
            return super().identify_submitter(receipt, index)
        # Try each start of the login, for a student whose name holds the word before it.
        words = receipt.name.split(" ")
        students = [
            student
            for start in range(2, len(words))
            for student in index.by_alias.find("_".join(words[start:]))
            if words[start - 1].casefold() in split_name(student.name)
        ]
        match = StudentMatch.require_one(students)
        return match if students else replace(match, problem=MatchProblem.UNREADABLE_ID)

    def build_feedback_entries(self, receipt: Receipt, files: FeedbackFiles) -> dict[str, bytes]:
        root, filename = f"multi_feedback_{files.assignment}", f"{files.assignment}-feedback.html"
        return {f"{root}/{path}/{filename}": files.page for path in receipt.download_paths}


def _parse_person(text: str) -> GroupMember:
    """The login is certain only if neither it nor the names hold an underscore."""
    words = text.split("_")
    if len(words) == 3:
        last_name, first_name, login = words
        return GroupMember(f"{first_name} {last_name}", (login,))
    return GroupMember(" ".join(words))
