"""Remembering the students of grade sheets."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from copy import replace

from clusterlab.lms.grade_sheet import GradeSheet
from clusterlab.lms.student_index import StudentIndex, normalize_key, normalize_name
from clusterlab.storage.records import Records, Student


def remember_students(records: Records, sheet: GradeSheet) -> dict[Student, Student]:
    """Add the sheet's students to the roster. Returns the roster's entry for each of them."""
    index, entries = StudentIndex(list(records.roster)), {}
    used_ids, absorbed = {normalize_key(student.id) for student in records.roster}, set[Student]()
    alias_counts = Counter(key for s in sheet.students for key in {*map(normalize_key, s.aliases)})
    name_counts = Counter(normalize_name(student.name) for student in sheet.students)
    claimed = set[Student]()
    for student in sheet.students:
        # A value that several rows share, such as N/A, identifies nobody.
        aliases = tuple(a for a in student.aliases if alias_counts[normalize_key(a)] == 1)
        if not (student.name or aliases):
            continue
        row = replace(student, aliases=aliases, groups=())
        known = _find_entries(row, index)
        if not known and name_counts[normalize_name(row.name)] == 1:
            # A name is evidence only where the two have no kind of id in common to compare.
            same_name = index.find_by_name(row.name)
            if len(same_name) == 1 and not _list_id_kinds(row) & _list_id_kinds(same_name[0]):
                known = same_name
        entry, *duplicates = [s for s in known if s not in claimed] or [Student()]
        if not entry.id:
            entry.id = _choose_id(row, used_ids)
            records.roster.append(entry)
        for other in (*duplicates, row):
            _absorb(entry, other)
        entry.name, entries[student] = row.name or entry.name, entry
        absorbed.update(duplicates)
        claimed.update(known)
    records.roster = [student for student in records.roster if student not in absorbed]
    return entries


def list_repeated_names(roster: Sequence[Student], listed: Collection[Student]) -> list[str]:
    """The names that a student in `listed` shares with one who is not: they may be one person."""
    others = StudentIndex([student for student in roster if student not in listed])
    return sorted({student.name for student in listed if others.find_by_name(student.name)})


def add_roster_keys(sheet: GradeSheet, roster: Sequence[Student]) -> None:
    """Let the sheet's students be found by whatever else the roster knows of them."""
    index = StudentIndex(roster)
    for student in sheet.students:
        for entry in entries if len(entries := _find_entries(student, index)) == 1 else []:
            # Another assignment's worksheet must not fit through this one's participant numbers.
            own_ids = {lms_id.value for lms_id in student.lms_ids}
            lms_ids = tuple(i for i in entry.lms_ids if i.lms != sheet.lms or i.value in own_ids)
            _absorb(student, replace(entry, lms_ids=lms_ids))


def _find_entries(student: Student, index: StudentIndex) -> list[Student]:
    """An id of an instructor's own may be a mere row number, so the names must agree too."""
    name = normalize_name(student.name)
    entries = [s for i in student.lms_ids for s in index.find_by_lms_id(i.lms, i.value)]
    entries += index.by_alias.find(student.email)
    entries += [
        entry
        for entry in index.by_alias.find(*student.aliases)
        if not name or normalize_name(entry.name) in ("", name)
    ]
    return list(dict.fromkeys(entries))


def _absorb(student: Student, other: Student) -> None:
    student.aliases = _join_distinct([*student.aliases, *other.aliases, other.id])
    lms_ids = {(lms_id.lms, lms_id.value): lms_id for lms_id in student.lms_ids}
    for lms_id in other.lms_ids:
        # A download may still have the student's former name.
        known = lms_ids.get(key := (lms_id.lms, lms_id.value), lms_id)
        lms_ids[key] = replace(known, names=tuple(dict.fromkeys([*known.names, *lms_id.names])))
    student.lms_ids = tuple(lms_ids.values())


def _list_id_kinds(student: Student) -> set[str]:
    kinds = {"email" if "@" in alias else "login" for alias in student.aliases}
    return kinds | {lms_id.lms for lms_id in student.lms_ids if lms_id.is_stable}


def _join_distinct(keys: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, keys)))


def _choose_id(student: Student, used_ids: set[str]) -> str:
    """A login or a student number if there is one. The id never changes afterwards."""
    stem = "_".join([*student.name.split(), *(lms_id.value for lms_id in student.lms_ids)])
    stem = student_id = min(student.aliases, key=lambda alias: "@" in alias, default=stem)
    copy_number = 1
    while normalize_key(student_id) in used_ids:
        copy_number += 1
        student_id = f"{stem}-{copy_number}"
    used_ids.add(normalize_key(student_id))
    return student_id
