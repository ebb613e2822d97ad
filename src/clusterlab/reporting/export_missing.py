"""Students who handed nothing in: who is excused, who has more time, and who gets 0."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from clusterlab.lms.groups import Notices
from clusterlab.lms.matching import Matches, Submitter, identify_submitter
from clusterlab.lms.student_index import StudentIndex
from clusterlab.records.grades import ClassGrades
from clusterlab.records.lateness import load_due_date
from clusterlab.records.student_grade import Status, StudentGrade
from clusterlab.reporting.export_sheet import SheetFiller, describe_row
from clusterlab.storage.records import Extension, Student

ZERO = "Wrote 0, nothing handed in"
EXCUSED = "No 0 written, excused"
EXTENDED = "No 0 written, the extension has not ended"
NO_ZEROS = (
    "Wrote no zeros, as a student without work may be one of these. Correct them in "
    "groups/ASSIGNMENT.csv or in the extension, or run 'clusterlab roster FILE'"
)


def list_zero_students(grades: ClassGrades, notices: Notices) -> set[str]:
    """For the plain CSV."""
    assignment, zeros = grades.assignment, set()
    doubts = dict.fromkeys(_list_exempt_keys(grades, grades.unmatched_keys))
    due = load_due_date(assignment)
    for grade in (grade for grade in grades.grades if grade.status is Status.MISSING):
        if any(_is_exempt(extension, due) for extension in grade.extensions.values()):
            notices[EXCUSED if grade.excused else EXTENDED].append(grade.student)
        elif not grades.class_list.may_share_work(grade.student):
            zeros.add(grade.student)
    doubts |= dict.fromkeys(grades.class_list.list_unidentified())
    if doubts and zeros:
        notices[NO_ZEROS] += doubts
    return set() if doubts else zeros


def fill_missing_rows(
    grades: ClassGrades, index: StudentIndex, matches: Matches, filler: SheetFiller
) -> None:
    sheet, notices = filler.sheet, filler.notices
    exemptions, unresolved = _match_exemptions(grades, index)
    unresolved += [*matches.unmatched, *matches.unknown_keys]
    if filler.options.zero_missing and unresolved:
        notices[NO_ZEROS] += dict.fromkeys(unresolved)
    for student in matches.without_work:
        row, exemption = sheet.students[student], exemptions.get(student)
        label = describe_row(row)
        if sheet.shows_submission(row, filler.column):
            notices["The sheet shows work or an extension, but nothing was collected"].append(label)
        elif exemption and exemption.excused and sheet.excused_value:
            if filler.fill_text(row, sheet.excused_value, label):
                notices[f"Wrote {sheet.excused_value}, excused"].append(label)
        elif exemption:
            notices[EXCUSED if exemption.excused else EXTENDED].append(label)
        elif filler.options.zero_missing and not unresolved:
            if filler.fill_points(row, 0, label):
                notices[ZERO].append(label)
        else:
            notices["In the sheet, but no submission matches"].append(label)


def _match_exemptions(
    grades: ClassGrades, index: StudentIndex
) -> tuple[dict[Student, Extension], list[str]]:
    """The sheet's students who may still hand in or need not, and the keys that fit no row."""
    owners: dict[str, StudentGrade] = {key: g for g in grades.grades for key in g.extensions}
    exemptions, unresolved = {}, []
    for key in _list_exempt_keys(grades, grades.records.extensions):
        students, owner = [], owners.get(key)
        if owner and owner.status is Status.MISSING:
            receipt = grades.class_list.get_earlier_receipt(owner.student)
            submitter = Submitter(owner.student, receipt, aliases=owner.aliases)
            students = identify_submitter(submitter, index).students
        if len(students := students or index.find(key)) == 1:
            exemptions[students[0]] = grades.records.extensions[key]
        elif owner is None or owner.status is Status.MISSING:
            unresolved.append(key)
    return exemptions, unresolved


def _list_exempt_keys(grades: ClassGrades, keys: Iterable[str]) -> list[str]:
    due = load_due_date(grades.assignment)
    return [key for key in keys if _is_exempt(grades.records.extensions[key], due)]


def _is_exempt(extension: Extension, due: datetime | None) -> bool:
    """Whether it is an excusal, or an extension that has not ended."""
    end = extension.until or (due and due + timedelta(days=extension.days))
    is_extended = bool(extension.until or extension.days)
    return extension.excused or (is_extended and (end is None or end > datetime.now(UTC)))
