"""The instructor's list of group members, for downloads that do not name them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from clusterlab.core.course import Assignment
from clusterlab.core.errors import UsageError
from clusterlab.core.table import normalize_title, read_records
from clusterlab.lms.student_index import normalize_key

FIELDS = {
    "group": ["group", "group name", "team", "team name"],
    "student": ["student", "member", "student id", "id", "username", "email"],
}
# Each group's members, as the instructor named them.
type Groups = Mapping[str, Sequence[str]]
# The items, mostly students, under each heading of a command's report.
type Notices = defaultdict[str, list[str]]


def get_groups_path(assignment: Assignment) -> Path:
    return assignment.course.root / "groups" / f"{assignment.name}.csv"


def load_groups(assignment: Assignment) -> Groups:
    path = get_groups_path(assignment)
    groups: dict[str, list[str]] = defaultdict(list)
    labels: dict[str, str] = {}
    groups_by_member: dict[str, str] = {}
    for record in read_records(path, FIELDS, required=list(FIELDS)) if path.exists() else []:
        label, member = record.values["group"], record.values["student"]
        if not member:
            continue
        if not label:
            raise UsageError(f"{path}, row {record.row_number}: {member!r} has no group.")
        group = labels.setdefault(" ".join(label.casefold().split()), label)
        if (key := normalize_key(member)) not in groups_by_member:
            groups_by_member[key] = group
            groups[group].append(member)
        elif groups_by_member[key] != group:
            raise UsageError(
                f"{path}, row {record.row_number}: {member!r} is in both "
                f"{groups_by_member[key]!r} and {group!r}."
            )
    return groups


def assign_groups(
    groups: Groups,
    submitters_by_key: Mapping[str, set[str]],
    names: Mapping[str, Sequence[str]],
    notices: Notices,
) -> tuple[dict[str, Sequence[str]], dict[str, set[str]]]:
    """The listed members of each submission, and the submissions of groups with several.

    A group's submission is that of a member, or one that has the group's name among its `names`.
    """
    submitters = {
        group: set().union(*(submitters_by_key[key] for key in members))
        for group, members in groups.items()
    }
    students_by_name = defaultdict(set)
    for student in names.keys() - set().union(*submitters.values()):
        for name in filter(None, map(normalize_title, names[student])):
            students_by_name[name].add(student)
    candidates = {g: submitters[g] | students_by_name[normalize_title(g)] for g in groups}
    group_counts = Counter(student for students in candidates.values() for student in students)
    members_by_student: dict[str, Sequence[str]] = {}
    undecided: dict[str, set[str]] = {}
    for group, students in candidates.items():
        if not students:
            notices["Groups with no submission"].append(group)
        elif len(students) == 1 and group_counts[min(students)] == 1:
            members_by_student[min(students)] = groups[group]
        else:
            heading = (
                "No grade copied to members, the group does not have one submission of its own"
            )
            notices[heading].append(f"{group} ({', '.join(sorted(students))})")
            undecided[group] = students
    return members_by_student, undecided
