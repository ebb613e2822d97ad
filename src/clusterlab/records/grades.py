"""Loading a class's grades from the records, the gradebook, the results and submitted/."""

from collections import defaultdict
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass

from clusterlab.core.course import Assignment
from clusterlab.records.access import load_records
from clusterlab.records.attempts import find_attempt
from clusterlab.records.class_list import ClassList
from clusterlab.records.lateness import LateRules
from clusterlab.records.student_grade import StudentGrade
from clusterlab.records.totals import Facts, compute_grade
from clusterlab.storage import gradebook
from clusterlab.storage.freshness import FreshnessChecker
from clusterlab.storage.records import AssignmentRecords, Extension, Student
from clusterlab.storage.results import read_result
from clusterlab.storage.rubrics import load_applied_rubrics


@dataclass(frozen=True)
class ClassGrades:
    assignment: Assignment
    records: AssignmentRecords
    class_list: ClassList
    grades: list[StudentGrade]
    # The keys of the extensions that name nobody.
    unmatched_keys: list[str]


def load_class_grades(assignment: Assignment, students: Sequence[str] | None = None) -> ClassGrades:
    """With the grades of the rows `students`, or of everybody who is known."""
    gradebook.check_gradebook(assignment)
    records = load_records(assignment.course)
    class_list, stored = ClassList(assignment, records), records.get_assignment(assignment.name)
    only_student = students[0] if students and len(students) == 1 else None
    marks = gradebook.load_submission_records(assignment, only_student)
    rubrics = load_applied_rubrics(assignment, only_student)
    checker, rules = FreshnessChecker(assignment), LateRules(assignment)
    rows_by_key = {key: class_list.find_rows(key) for key in stored.extensions}
    unmatched_keys = [key for key, rows in rows_by_key.items() if not rows]
    extensions: dict[str, dict[str, Extension]] = defaultdict(dict)
    ambiguous_keys: dict[str, str] = {}
    for key, rows in rows_by_key.items():
        for row_id in rows:
            extensions[row_id][key] = stored.extensions[key]
            ambiguous_keys |= {row_id: key} if len(rows) > 1 else {}

    def load_grade(row_id: str) -> StudentGrade:
        student, submission = class_list.students.get(row_id), class_list.get_submission(row_id)
        identity = _describe_student(row_id, student or Student())
        identity.receipt, identity.members = submission.receipt, class_list.members.get(row_id, [])
        identity.extensions = extensions.get(row_id, {})
        if row_id not in class_list.submitters:
            # Work that was set aside keeps its marks, for when it returns.
            record = None if submission.attempts else marks.get(row_id)
            return compute_grade(identity, Facts(submission, record=record), rules)
        record = marks.get(row_id)
        attempt = find_attempt(assignment, row_id, submission)
        result = read_result(assignment.get_directory("autograded", row_id))
        facts = Facts(
            submission,
            True,
            attempt,
            result,
            record,
            rubrics.get(row_id, {}),
            checker.find_change(row_id, result, record) if attempt else "",
            class_list.duplicates.get(row_id, []),
            ambiguous_keys.get(row_id, ""),
        )
        return compute_grade(identity, facts, rules)

    grades = list(map(load_grade, sorted(class_list.students if students is None else students)))
    return ClassGrades(assignment, stored, class_list, grades, unmatched_keys)


def load_student_grades(
    assignment: Assignment, students: Sequence[str] | None = None
) -> list[StudentGrade]:
    return load_class_grades(assignment, students).grades


def expand_groups(grades: Sequence[StudentGrade]) -> list[StudentGrade]:
    """`grades`, followed by a copy of each group's grade for each further member."""
    copies = [
        replace(grade, student=member.id, name=member.name, email=member.email, members=[])
        for grade in grades
        for member in grade.members
    ]
    return [*grades, *copies]


def store_penalties(assignment: Assignment, grades: Sequence[StudentGrade]) -> None:
    """Copy each time and penalty to the gradebook, for programs that use nbgrader's API."""
    changes = {
        record.notebook_id: (grade.submitted_at, grade.penalty)
        for grade in grades
        if (record := grade.record)
        if (record.submitted_at, record.penalty) != (grade.submitted_at, grade.penalty)
    }
    if changes:
        gradebook.store_lateness(assignment, changes)


def _describe_student(row_id: str, student: Student) -> StudentGrade:
    aliases = tuple(key for key in dict.fromkeys([student.id, *student.aliases]) if key != row_id)
    return StudentGrade(row_id, student.name, student.email, aliases)
