"""Which students, of the roster or of a grade sheet, get which submission's grade."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from clusterlab.lms.groups import Groups, Notices, assign_groups
from clusterlab.lms.registry import DEFAULT_ADAPTER, get_adapter
from clusterlab.lms.sheet_types import MatchProblem, StudentMatch
from clusterlab.lms.student_index import StudentIndex
from clusterlab.storage.receipts import GroupMember, Receipt
from clusterlab.storage.records import LmsId, Student

UNKNOWN_MEMBERS = "Looks like a group's work; list its members in groups/ASSIGNMENT.csv"


@dataclass(frozen=True)
class Submitter:
    """A directory in submitted/, and what is known of whose it is."""

    id: str
    receipt: Receipt
    # What the gradebook or the roster adds.
    name: str = ""
    aliases: tuple[str, ...] = ()

    def describe_student(self) -> Student:
        receipt = self.receipt
        lms_id = LmsId(receipt.lms, receipt.lms_id, names=(receipt.name,))
        lms_ids = (lms_id,) if receipt.is_from_lms else ()
        aliases = (*self.aliases, *receipt.aliases)
        return Student(self.id, self.name or receipt.name, aliases, lms_ids)


@dataclass
class Matches:
    """The dicts are by submitter id."""

    # What each submission's own name and ids give.
    own: dict[str, StudentMatch]
    # The students who certainly get each submission's grade. A group has several.
    students: dict[str, list[Student]] = field(default_factory=lambda: defaultdict(list))
    # The members whom the download or groups/ names, and who were not found.
    other_members: dict[str, list[GroupMember]] = field(default_factory=lambda: defaultdict(list))
    # The students whom no submission can belong to, unless it is one of the next two lists'.
    without_work: list[Student] = field(default_factory=list)
    # The submissions that may belong to students who were not found.
    unmatched: list[str] = field(default_factory=list)
    # The submissions of each listed group that has several.
    competing: list[set[str]] = field(default_factory=list)
    # The names in groups/ that do not name one student.
    unknown_keys: list[str] = field(default_factory=list)


def identify_submitter(submitter: Submitter, index: StudentIndex) -> StudentMatch:
    """By the LMS's own ids, else by the directory's name, the aliases and the e-mail address."""
    receipt, adapter = submitter.receipt, get_adapter(submitter.receipt.lms)
    match = adapter.identify_submitter(receipt, index)
    if adapter.name == index.lms or match.students or match.candidates or match.has_unknown_members:
        return match
    # Only the instructor can have named a directory after an LMS's own id.
    keys = index.by_key if adapter is DEFAULT_ADAPTER else index.by_alias
    students = keys.find(submitter.id, *submitter.aliases, *receipt.aliases)
    return StudentMatch.require_one(students) if students else match


def match_submitters(
    submitters: Sequence[Submitter], index: StudentIndex, groups: Groups, notices: Notices
) -> Matches:
    """Whatever is not certain goes into `notices`."""
    result = Matches({s.id: identify_submitter(s, index) for s in submitters})
    listed_members, undecided = _assign_groups(groups, submitters, result, index, notices)
    result.competing = list(undecided.values())
    contested = {s for group in undecided for key in groups[group] for s in index.find(key)}
    claims: dict[Student, dict[str, None]] = defaultdict(dict)
    for submitter in submitters:
        name, own_match = submitter.id, result.own[submitter.id]
        matches = {name: own_match}
        for member in submitter.receipt.members:
            students = index.by_alias.find(*member.aliases)
            matches[" ".join([member.name, *member.aliases[:1]])] = StudentMatch.require_one(
                students
            )
            result.other_members[name] += [] if students else [member]
        if is_listed := name in listed_members:
            # The list stands in for whatever the download did not identify.
            matches = {label: match for label, match in matches.items() if not match.problem}
            for key in listed_members[name]:
                if students := index.find(key):
                    matches[key] = StudentMatch.require_one(students)
                elif key in result.unknown_keys:
                    matches[key] = StudentMatch.require_one([], is_id_exact=True)
                    result.other_members[name].append(GroupMember(aliases=(key,)))
            # Listed under its own name and no other: the student has left the class.
            matches = matches or {name: StudentMatch.require_one([], is_id_exact=True)}
        elif own_match.has_unknown_members:
            notices[UNKNOWN_MEMBERS].append(name)
            result.unmatched.append(name)
        for label, match in matches.items():
            contested.update(match.candidates)
            for student in match.students:
                claims[student][name] = None
            if match.problem:
                notices[match.problem].append(label if label == name else f"{label} in {name}")
                if not match.is_id_exact:
                    result.unmatched.append(name)
            elif match.is_by_name and not is_listed:
                notices["Matched by name, as the download has no id of the sheet's"].append(name)
    for student, names in claims.items():
        if len(names) == 1:
            result.students[next(iter(names))].append(student)
        else:
            notices[MatchProblem.SAME_ROW] += names
    result.without_work = [s for s in index.students if s not in claims and s not in contested]
    return result


def _assign_groups(
    groups: Groups,
    submitters: Sequence[Submitter],
    result: Matches,
    index: StudentIndex,
    notices: Notices,
) -> tuple[dict[str, Sequence[str]], dict[str, set[str]]]:
    if not groups:
        return {}, {}
    submitters_by_student = defaultdict(set)
    for name, match in result.own.items():
        for student in match.students:
            submitters_by_student[student].add(name)
    submitter_index = StudentIndex([submitter.describe_student() for submitter in submitters])
    submitters_by_key: dict[str, set[str]] = {}
    for key in (key for members in groups.values() for key in members):
        students = index.find(key) or submitter_index.find(key)
        if len(students) != 1:
            # It may be the uploader's, so the group is not known to have handed nothing in.
            result.unknown_keys.append(key)
            submitters_by_key[key] = set()
        elif index.find(key):
            submitters_by_key[key] = submitters_by_student[students[0]]
        else:
            submitters_by_key[key] = {students[0].id}
    names = {s.id: [s.id, s.receipt.name] for s in submitters if not result.own[s.id].individual}
    return assign_groups(groups, submitters_by_key, names, notices)
