"""`collect --sheet`: the times of submission that a download lacks."""

from datetime import tzinfo
from pathlib import Path

from clusterlab.collection.report import CollectionReport
from clusterlab.core.course import Assignment
from clusterlab.core.errors import UsageError
from clusterlab.lms.grade_sheet import GradeSheet
from clusterlab.lms.registry import read_grade_sheet
from clusterlab.records.attempts import AttemptEdit
from clusterlab.records.class_list import ClassList
from clusterlab.records.lateness import load_deadline
from clusterlab.records.sheet_times import SheetReading, record_sheet_times


def collect_sheet(
    assignment: Assignment,
    sheet: GradeSheet,
    reading: SheetReading,
    edit: AttemptEdit,
    report: CollectionReport,
) -> None:
    known_times = {a: a.sheet_time for s in edit.submissions.values() for a in s.attempts}
    report.sheet_times = record_sheet_times(assignment, edit.records, sheet, reading)
    if not report.sheet_times:
        raise UsageError(
            "No row of the sheet matches a submission, so nothing was collected. "
            + sheet.no_match_advice
        )
    class_list = ClassList(assignment, edit.records)
    for row_id in sorted(class_list.students):
        submission = class_list.get_submission(row_id)
        if submission.has_uncollected_upload:
            report.uncollected.append(row_id)
        for attempt in submission.attempts:
            before, after = known_times.get(attempt), attempt.sheet_time
            if before and after and before.upload_id != after.upload_id:
                report.redated.append(row_id)


def read_worksheet(
    assignment: Assignment, path: Path, zone: tzinfo | None, report: CollectionReport
) -> GradeSheet:
    sheet = read_grade_sheet(path)
    times = [time for row in sheet.student_rows if (time := sheet.read_time([row]))]
    if not times:
        raise UsageError(f"{path} has no times of submission. Moodle's worksheet has.")
    if not zone and any(time.time for time in times):
        refuse_zoneless_times(assignment)
        report.has_zoneless_times = True
    return sheet


def refuse_zoneless_times(assignment: Assignment) -> None:
    if load_deadline(assignment):
        raise UsageError(
            "The LMS's times have no zone, and late penalties depend on it. "
            "Add --timezone, as in --timezone Europe/London, or set c.LatePolicy.timezone."
        )
