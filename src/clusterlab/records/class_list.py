"""Who is who in one assignment. Whatever a user types, or a file names, is resolved here."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import replace

from clusterlab.core.course import Assignment
from clusterlab.core.errors import UsageError
from clusterlab.lms.groups import Notices, load_groups
from clusterlab.lms.matching import Submitter, identify_submitter, match_submitters
from clusterlab.lms.student_index import StudentIndex
from clusterlab.storage import gradebook
from clusterlab.storage.receipts import Receipt
from clusterlab.storage.records import LmsId, Records, Student, Submission


class UnknownStudentError(UsageError):
    """A name matches nobody."""


class ClassList:
    """Joins the roster, nbgrader's students, the submitters and their groups.

    Each student has one row, which carries their grade. A row's id is a directory in submitted/
    or, with no work, the student's own id. The members of a group share their row.
    """

    def __init__(self, assignment: Assignment, records: Records) -> None:
        self._submissions = records.get_assignment(assignment.name).submissions
        self._has_roster = bool(records.roster)
        self._nbgrader_students = gradebook.load_roster(assignment)
        self._earlier_submissions = {
            name: submission
            for stored in records.assignments.values()
            for name, submission in stored.submissions.items()
            if submission.current
        }
        collected = {name for name, submission in self._submissions.items() if submission.current}
        self.submitters = {
            name: self._create_submitter(name, self._submissions.get(name, Submission()).receipt)
            for name in sorted(collected.union(assignment.list_students()))
        }
        # By row id: whose row it is, and the further members of its group.
        self.students: dict[str, Student] = {}
        self.members: dict[str, list[Student]] = defaultdict(list)
        self.notices: Notices = defaultdict(list)
        self._row_ids: dict[Student, str] = {}
        # For a roster student with no work, the id that the gradebook has from earlier work.
        self._gradebook_ids: dict[Student, str] = {}
        known = self._list_known_students(records)
        self._matches = match_submitters(
            list(self.submitters.values()),
            StudentIndex(known),
            load_groups(assignment),
            self.notices,
        )
        self._without_work = set(self._matches.without_work)
        # By row id: the other rows that hold the same student's or group's work.
        self.duplicates = self._find_duplicates()
        self._add_submitters()
        self._add_members({student.id: student for student in known})
        for student in known:
            if student not in self._row_ids:
                row_id = self._gradebook_ids.get(student, student.id)
                row_id += " (roster)" if row_id in self.students else ""
                self._row_ids[student], self.students[row_id] = row_id, student
        self._index = StudentIndex(list(self._row_ids))

    def get_submission(self, row_id: str) -> Submission:
        """Until work is collected, a sheet's evidence of it is stored under the roster id."""
        student = self.students.get(row_id) if row_id not in self.submitters else None
        submission = self._submissions.get(row_id) or self._submissions.get(
            (student or Student()).id
        )
        return submission or Submission()

    def find_rows(self, text: str) -> list[str]:
        """The ids of the rows that `text` may name."""
        if text in self.submitters:
            return [text]
        rows = [self._row_ids[student] for student in self._index.find(text)]
        return list(
            dict.fromkeys([*rows, *(d for row in rows for d in self.duplicates.get(row, []))])
        )

    def resolve(self, text: str) -> str:
        """The id of the one row that `text` names. Otherwise the error lists the candidates."""
        rows = self.find_rows(text)
        if len(rows) == 1:
            return rows[0]
        if rows:
            raise UsageError(f"{text!r} names several students. Give one id: {self._format(rows)}.")
        message = f"{text!r} matches no student."
        if similar := self._index.find_similar(text):
            message += f" The nearest: {', '.join(_format_student(s.id, s) for s in similar)}."
        if not self._has_roster:
            message += " To use the names in a grade sheet, run 'clusterlab roster FILE'."
        raise UnknownStudentError(message)

    def resolve_submitter(self, text: str) -> str:
        if (row_id := self.resolve(text)) not in self.submitters:
            raise UsageError(f"{self._format([row_id])} has no submission.")
        return row_id

    def get_lasting_id(self, text: str) -> str:
        """An id that names the same student after their work is collected or removed."""
        row_id = self.resolve(text)
        students = (s for s in self._index.find(text) if self._row_ids[s] == row_id)
        return next(students, self.students[row_id]).id

    def identify(self, receipt: Receipt, label: str) -> str | None:
        """The row of the one student whose work this certainly is."""
        student = identify_submitter(Submitter(label, receipt), self._known_index).individual
        return self._row_ids.get(student) if student else None

    def may_share_work(self, row_id: str) -> bool:
        """For a row with no submission: whether one of several submissions may be the student's."""
        student = self.students[row_id]
        return student in self._row_ids and student not in self._without_work

    def list_unidentified(self) -> list[str]:
        """The submissions, and the names in groups/, that could be any student's."""
        return [*(self._matches.unmatched if self._has_roster else []), *self._matches.unknown_keys]

    def list_unknown_submitters(self) -> list[str]:
        """Those whom an existing roster does not have."""
        own = self._matches.own if self._has_roster else {}
        return [name for name, match in own.items() if not (match.students or self.members[name])]

    def get_earlier_receipt(self, student_id: str) -> Receipt:
        """From the student's work on any assignment."""
        return self._earlier_submissions.get(student_id, Submission()).receipt

    def _create_submitter(self, name: str, receipt: Receipt) -> Submitter:
        full_name, email = self._nbgrader_students.get(name, ("", ""))
        return Submitter(name, receipt, full_name, (email,) if email else ())

    def _list_known_students(self, records: Records) -> list[Student]:
        """The roster, and those of nbgrader's students who have no directory here."""
        students = [replace(student) for student in records.roster]
        roster_index = StudentIndex(students[:])
        systems = {s.receipt.lms for s in self.submitters.values() if s.receipt.is_id_stable}
        for name in sorted(self._nbgrader_students.keys() - self.submitters.keys()):
            receipt = self.get_earlier_receipt(name)
            submitter = self._create_submitter(name, receipt)
            student = submitter.describe_student()
            if entry := identify_submitter(submitter, roster_index).individual:
                entry.aliases += (name, *student.aliases)
                if receipt.is_id_stable:
                    self._gradebook_ids[entry] = name
            elif receipt.lms and not self._has_roster:
                if receipt.is_id_stable:
                    students.append(student)
                else:  # Their work here will get another id, so nothing may be stored for this one.
                    self.students[name] = student
            elif not receipt.lms and not self.get_submission(name).attempts:
                # The instructor may have added them under the LMS's id.
                students.append(replace(student, lms_ids=tuple(LmsId(s, name) for s in systems)))
        self._known_index = StudentIndex(students)
        return students

    def _find_duplicates(self) -> dict[str, list[str]]:
        owners: dict[object, set[str]] = defaultdict(set)
        for name, submitter in self.submitters.items():
            match, receipt = self._matches.own[name], submitter.receipt
            # A group's directory is named after whoever uploaded last, so it can get a second.
            for index, names in enumerate(self._matches.competing):
                if name in names:
                    owners[index, receipt.name or name].add(name)
            if match.has_unknown_members:
                owners[None, receipt.name or name].add(name)
            owners[match.individual or name].add(name)
            for aliases in [receipt.aliases, *(member.aliases for member in receipt.members)]:
                if aliases and receipt.is_from_lms:
                    owners[receipt.lms, aliases[-1]].add(name)
        duplicates: dict[str, list[str]] = defaultdict(list)
        for names in owners.values():
            for name in names:
                duplicates[name] += sorted(names - {name, *duplicates[name]})
        return duplicates

    def _add_submitters(self) -> None:
        for name, submitter in self.submitters.items():
            student = submitter.describe_student()
            if entry := self._matches.own[name].individual:
                entry.aliases += (name, *student.aliases)
                entry.lms_ids += student.lms_ids
                entry.name = entry.name or student.name
            self.students[name] = entry or student
            self._row_ids[entry or student] = name

    def _add_members(self, known: Mapping[str, Student]) -> None:
        others: dict[str, Student] = {}
        for name in self.submitters:
            listed = [known[key] for key in self.get_submission(name).members if key in known]
            for member in self._matches.other_members[name]:
                key = (*member.aliases, member.name)[0]
                listed.append(others.setdefault(key, Student(key, member.name, member.aliases)))
            for member in self.submitters[name].receipt.members:
                for student in self._known_index.by_alias.find(*member.aliases):
                    student.name = student.name or member.name
                    student.aliases += member.aliases
            for student in [*self._matches.students[name], *listed]:
                if student not in self._row_ids and student.id not in self.submitters:
                    self._row_ids[student] = name
                    member_id = self._gradebook_ids.get(student, student.id)
                    self.members[name].append(replace(student, id=member_id))

    def _format(self, row_ids: Iterable[str]) -> str:
        return ", ".join(_format_student(row_id, self.students[row_id]) for row_id in row_ids)


def _format_student(student_id: str, student: Student) -> str:
    details = ", ".join(filter(None, [student.name, student.email]))
    return f"{student_id} ({details})" if details else student_id
