"""`clusterlab export`: a plain CSV, or a filled copy of the LMS's grade sheet."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clusterlab.core.course import Assignment
from clusterlab.core.errors import UsageError
from clusterlab.core.files import write_atomically
from clusterlab.core.late_policy import load_late_policy
from clusterlab.lms.grade_sheet import GradeSheet
from clusterlab.lms.groups import Notices, load_groups
from clusterlab.lms.matching import Matches, Submitter, match_submitters
from clusterlab.lms.registry import get_adapter, read_grade_sheet
from clusterlab.lms.sheet_types import GradeColumn, MatchProblem, SheetUpload
from clusterlab.lms.student_index import StudentIndex
from clusterlab.records.access import edit_records
from clusterlab.records.attempts import edit_attempts
from clusterlab.records.deliveries import SourceDigests, record_deliveries
from clusterlab.records.grades import ClassGrades, expand_groups
from clusterlab.records.sheet_times import SheetReading, record_sheet_times
from clusterlab.records.student_grade import MARKING_CAUSES, Cause, Status, StudentGrade
from clusterlab.reporting.export_csv import HEADER_START, encode_csv
from clusterlab.reporting.export_missing import ZERO, fill_missing_rows, list_zero_students
from clusterlab.reporting.export_sheet import ExportOptions, SheetFiller
from clusterlab.reporting.paths import get_archive_path
from clusterlab.storage.records import DeliveryKind


@dataclass(frozen=True)
class CsvExport:
    path: Path
    total_count: int
    student_count: int
    notices: Notices


@dataclass(frozen=True)
class SheetExport:
    path: Path
    column: GradeColumn
    filled_count: int
    notices: Notices
    upload_steps: list[str]


def export_csv(
    grades: ClassGrades, destination: Path | None = None, *, zero_missing: bool = False
) -> CsvExport:
    assignment = grades.assignment
    path = _choose_destination(assignment, destination, f"{assignment.name}.csv")
    if path.is_file() and HEADER_START not in path.read_bytes()[:20]:
        raise UsageError(f"{path} is not an earlier export. To fill it in, use --sheet.")
    notices: Notices = defaultdict(list)
    notices |= {h: n for h, n in grades.class_list.notices.items() if h not in MatchProblem}
    rows, zeros = expand_groups(grades.grades), set[str]()
    if zero_missing:
        zeros = list_zero_students(grades, notices)
    for grade in rows:
        if grade.student in zeros:
            notices[ZERO].append(grade.student)
        elif grade.total is None:
            _report_missing_total(grade, notices)
    _write_export(grades, path, encode_csv(rows, assignment.master.points, zeros))
    total_count = len(zeros) + sum(grade.total is not None for grade in rows)
    return CsvExport(path, total_count, len(rows), notices)


def open_sheet(assignment: Assignment, path: Path) -> GradeSheet:
    """Read a sheet, and record any upload that it shows. Load the grades afterwards."""
    sheet = read_grade_sheet(path)
    with edit_attempts(assignment) as edit:
        reading = SheetReading(load_late_policy(assignment).zone)
        record_sheet_times(assignment, edit.records, sheet, reading)
    return sheet


def export_sheet(
    grades: ClassGrades,
    sheet: GradeSheet,
    sheet_path: Path,
    options: ExportOptions,
    destination: Path | None = None,
) -> SheetExport:
    """`sheet` comes from `open_sheet`."""
    assignment = grades.assignment
    name = f"{assignment.name}-{sheet_path.stem}{sheet.output_suffix or sheet_path.suffix}"
    path = _choose_destination(assignment, destination, name)
    if sheet.output_suffix and path.resolve() == sheet_path.resolve():
        raise UsageError(f"The filled copy has fewer columns than {path}. Give --to another name.")
    notices: Notices = defaultdict(list)
    filler = SheetFiller(assignment, grades.records, sheet, options, notices)
    submitted = [grade for grade in grades.grades if grade.status is not Status.MISSING]
    submitters = [Submitter(g.student, g.receipt, g.name, g.aliases) for g in submitted]
    index = StudentIndex(list(sheet.students), sheet.lms)
    matches = match_submitters(submitters, index, load_groups(assignment), notices)
    if submitters and len(matches.without_work) == len(sheet.students):
        raise _create_no_match_error(submitters[0], matches, sheet)
    penalized = []
    for grade in submitted:
        rows = [sheet.students[student] for student in matches.students[grade.student]]
        if grade.total is None:
            _report_missing_total(grade, notices)
            for row in rows:
                filler.report_kept_cell(row, grade)
            continue
        if grade.late and not grade.penalty:
            notices["Late, with no penalty taken off"].append(grade.student)
        for row in rows:
            label = grade.student if len(rows) == 1 else f"{grade.student} (row {row.number})"
            if filler.fill_points(row, grade.total, label):
                filler.fill_feedback(row, grade, label)
                penalized += [label] if grade.penalty else []
    fill_missing_rows(grades, index, matches, filler)
    _write_export(grades, path, sheet.encode(filler.column))
    upload = SheetUpload(str(path), filler.zeros, penalized)
    steps = _list_upload_steps(assignment, sheet, upload, submitted) if filler.filled_count else []
    return SheetExport(path, filler.column, filler.filled_count, notices, steps)


def _report_missing_total(grade: StudentGrade, notices: Notices) -> None:
    """With the reason, where the status alone does not say what to do."""
    usual_causes = (Cause.UNGRADED, Cause.NO_SUBMISSION, *MARKING_CAUSES)
    is_usual = grade.blocker is None or grade.blocker.cause in usual_causes
    label = grade.student if is_usual else f"{grade.student} ({grade.reason})"
    notices[f"No grade written, {grade.status}"].append(label)


def _write_export(grades: ClassGrades, path: Path, content: bytes) -> None:
    """The records come first, so that no exported value is missing from them."""
    with edit_records(grades.assignment.course) as records:
        stored, loaded = records.get_assignment(grades.assignment.name), grades.records
        stored.exported_cells, stored.grade_column = loaded.exported_cells, loaded.grade_column
    delivery = SourceDigests(grades.grades).describe_file(DeliveryKind.EXPORT, content)
    record_deliveries(grades, {path: delivery})
    write_atomically(path, content)


def _list_upload_steps(
    assignment: Assignment, sheet: GradeSheet, upload: SheetUpload, grades: Sequence[StudentGrade]
) -> list[str]:
    steps, adapter = sheet.list_upload_steps(upload), get_adapter(sheet.lms)
    if steps and adapter.feedback_upload and any(g.receipt.lms == sheet.lms for g in grades):
        steps.append(
            f"Then upload {get_archive_path(assignment)}, which 'clusterlab feedback' writes, with "
            f"{adapter.feedback_upload!r}."
        )
    return steps


def _create_no_match_error(submitter: Submitter, matches: Matches, sheet: GradeSheet) -> UsageError:
    receipt, adapter = submitter.receipt, get_adapter(submitter.receipt.lms)
    is_own_sheet = sheet.lms == adapter.name
    keys = ", ".join(
        f"{sheet.header[column]} {row[column]!r}"
        for row in sheet.student_rows[:1]
        for column in sheet.key_columns
    )
    advice = sheet.no_match_advice if is_own_sheet else GradeSheet.no_match_advice
    if matches.own[submitter.id].problem is MatchProblem.UNREADABLE_ID:
        advice = (
            "The download's names, anonymous ones for example, hold no id of the sheet's: export "
            "without --sheet, or list the students in groups/ASSIGNMENT.csv."
        )
    elif adapter.sheet_class and not is_own_sheet and not receipt.aliases:
        advice = (
            f"Use {adapter.title}'s own sheet, with its id column and no rows added, here or in "
            "'clusterlab roster FILE'."
        )
    return UsageError(
        f"No row of the sheet matches a submission: the first row has {keys or 'no id'}, and the "
        f"first submission is from {receipt.lms_id or submitter.id!r} ({submitter.id}). {advice}"
    )


def _choose_destination(assignment: Assignment, destination: Path | None, name: str) -> Path:
    path = destination or assignment.course.root / "reports" / name
    if path.is_dir():
        raise UsageError(f"{path} is a directory. Give --to a file name.")
    return path
