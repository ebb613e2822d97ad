"""Times of submission from Moodle's worksheet, and the sheet that goes back to Moodle."""

import csv
import os
from datetime import UTC, datetime, timedelta

import pytest
from helpers import ROOT
from support.lms_course import LmsCourse, make_zip

from clusterlab.collection.removal import remove_attempts, restore_attempts
from clusterlab.core.errors import UsageError
from clusterlab.lms.local_times import parse_local_time

HEADER = (
    "Identifier,Full name,Status,Grade,Maximum grade,Grade can be changed,"
    "Last modified (submission)\n"
)
GERMAN_HEADER = "ID,Name,Status,Bewertung,Bestwertung,Änderbar,Geändert (Abgabe)\n"
DOWNLOAD = {"Sample_1_assignsubmission_file/a.ipynb": "15"}
RESUBMISSION = dict.fromkeys(DOWNLOAD, "18")
ON_TIME, LATE = "Sunday, 1 March 2026, 4:00 PM", "Tuesday, 3 March 2026, 8:10 PM"
SUBMITTED = "Submitted for grading"
SUBMITTED_LATE = f"{SUBMITTED} - 2 days 3 hours late"
EXTENSION = "Extension granted until: Wednesday, 4 March 2026, 5:00 PM"
MOODLE_FILES = ROOT / "tests" / "fixtures" / "moodle"


@pytest.fixture
def course(tmp_path):
    """Each day late costs 2 of 20 points."""
    course = LmsCourse(tmp_path)
    course.set_policy("2026-03-01 17:00 Europe/Berlin")
    return course


def make_sheet(status, time, grade="", header=HEADER):
    return f'{header}Participant 1,Sample,"{status}",{grade},20,Yes,"{time}"\n'


def get_total(course):
    return course.load_totals()["Sample_1"]


@pytest.mark.parametrize(
    ("header", "status", "time", "expected"),
    [
        (HEADER, SUBMITTED, ON_TIME, (15, 0, "2026-03-01 15:00:00 UTC")),
        (HEADER, f"{SUBMITTED_LATE} - Graded", LATE, (9, 183600, "2026-03-03 19:10:00 UTC")),
        (HEADER, f"{SUBMITTED} - 1 day late", "-", (11, 86401, None)),
        (HEADER, f"{SUBMITTED} - 1 min 5 secs late", "-", (13, 65, None)),
        (HEADER, f"{SUBMITTED} - {EXTENSION}", LATE, (15, 0, None)),
        (HEADER, f"{SUBMITTED} - 5 mins late - {EXTENSION}", LATE, (13, 300, None)),
        (
            GERMAN_HEADER,
            "Abgegeben - 2 Tage 3 Stunden zu spät",
            "Dienstag, 3. März 2026, 20:10",
            (9, 184200, "2026-03-03 19:10:00 UTC"),
        ),
        (GERMAN_HEADER, "Abgegeben - 2 Tage zu spät", "03.03.2026 20:10", (None, None, None)),
    ],
    ids=range(8),
)
def test_collect_stores_sheet_time(course, header, status, time, expected):
    course.collect(DOWNLOAD, sheet=make_sheet(status, time, header=header))
    course.collect(DOWNLOAD)
    [grade] = course.load_grades().grades
    assert (grade.total, grade.seconds_late, course.read_timestamp("Sample_1")) == expected


def test_new_attempt_needs_its_own_time(course):
    old_sheet = make_sheet(SUBMITTED, ON_TIME)
    course.collect(DOWNLOAD, sheet=old_sheet)
    assert "--sheet" in course.collect(RESUBMISSION)[-1]
    assert get_total(course) == "UNKNOWN_TIME"
    course.collect(sheet=old_sheet)
    assert get_total(course) == "UNKNOWN_TIME"
    course.collect(sheet=make_sheet(SUBMITTED_LATE, LATE))
    assert get_total(course) == 12


def test_given_time_stays_with_its_upload(course):
    course.collect({"s_LATE_1_10_a.ipynb": "15"})
    course.extend("1", submitted=datetime(2026, 3, 1, 18, tzinfo=UTC))
    assert course.load_totals() == {"s_1": 13}
    course.collect({"s_LATE_1_11_a.ipynb": "18"})
    assert course.load_totals() == {"s_1": "UNKNOWN_TIME"}


def test_given_time_stays_with_files_that_were_copied_in(course):
    path = course.get_directory("s") / "a.ipynb"
    path.parent.mkdir(parents=True)
    path.write_text("15")
    course.extend("s", submitted=datetime(2026, 3, 1, 18, tzinfo=UTC))
    assert course.load_totals() == {"s": 13}
    path.write_text("18")
    assert course.load_totals() == {"s": "UNKNOWN_TIME"}
    path.with_name("timestamp.txt").write_text("2026-03-03 12:00:00 UTC")
    assert course.load_totals() == {"s": 14}


def test_time_cannot_be_given_before_upload(course):
    course.read_roster("ID,Name\ns,Sample\n")
    with pytest.raises(UsageError, match="Collect it first"):
        course.extend("s", submitted=datetime(2026, 3, 1, tzinfo=UTC))


@pytest.mark.parametrize("status", [SUBMITTED, SUBMITTED_LATE])
def test_export_withholds_total_until_lateness_is_collected(course, status):
    course.collect(DOWNLOAD)
    notices = course.assert_export(make_sheet(status, LATE))
    assert "collect lab1 DOWNLOAD --sheet FILE" in notices.list_items("needs attention")[0]
    course.collect(sheet=make_sheet(status, LATE))
    course.assert_export(make_sheet(f"{status} - Graded", LATE, "«¦9»"))


@pytest.mark.parametrize("has_policy", [True, False])
@pytest.mark.parametrize("first_use", ["collect", "export"])
def test_resubmission_after_download_withholds_total(course, has_policy, first_use):
    course.config.LatePolicy.percent_per_day = 10 * has_policy
    old_sheet, new_sheet = make_sheet(SUBMITTED, ON_TIME), make_sheet(SUBMITTED_LATE, LATE)
    course.collect(DOWNLOAD, sheet=old_sheet if first_use == "collect" else None)
    course.assert_export(make_sheet(SUBMITTED, ON_TIME, "«¦15»"))
    course.assert_export(new_sheet)
    # Neither the new time alone, nor the old download with it, nor the old sheet settles it.
    for download, sheet in [(None, new_sheet), (course.download, new_sheet), (None, old_sheet)]:
        assert "Download both again" in course.collect(download, sheet=sheet)[-1]
        assert get_total(course) == "UNCOLLECTED_UPLOAD"
    course.collect(RESUBMISSION, sheet=new_sheet)
    assert get_total(course) == (12 if has_policy else 18)


def test_time_after_download_is_not_given_to_its_files(course):
    course.download.write_bytes(make_zip(DOWNLOAD))
    os.utime(course.download, (0, datetime(2026, 3, 2, tzinfo=UTC).timestamp()))
    course.collect(course.download, sheet=make_sheet(SUBMITTED_LATE, LATE))
    assert get_total(course) == "UNCOLLECTED_UPLOAD"


def test_same_files_with_later_time_need_confirmation(course):
    """A copy of the old download looks the same as a new upload of the same files."""
    course.collect(DOWNLOAD, sheet=make_sheet(SUBMITTED, ON_TIME))
    course.extend("1", submitted=datetime(2026, 3, 1, tzinfo=UTC))
    lines = course.collect(DOWNLOAD, sheet=make_sheet(SUBMITTED_LATE, LATE))
    assert "a later time to the same files" in lines[-1]
    assert get_total(course) == "UNKNOWN_TIME"
    course.extend("1", submitted=datetime(2026, 3, 3, 19, 10, tzinfo=UTC))
    assert get_total(course) == 9


def test_worksheet_in_other_zone_is_settled_by_new_download(course):
    course.collect(DOWNLOAD, sheet=make_sheet(SUBMITTED, ON_TIME))
    course.assert_export(make_sheet(SUBMITTED, ON_TIME.replace("4:00", "4:30")))
    course.collect(DOWNLOAD, sheet=make_sheet(SUBMITTED, ON_TIME))
    assert get_total(course) == 15


def test_worksheet_of_other_assignment_records_nothing(course):
    other_row = 'Participant 2,Other,{},,20,Yes,"{}"\n'
    course.collect(DOWNLOAD, sheet=make_sheet(SUBMITTED, ON_TIME) + other_row.format("", "-"))
    sheet = make_sheet(SUBMITTED, LATE) + other_row.format(SUBMITTED, LATE)
    sheet = sheet.replace("Participant ", "Participant 9")
    for use_sheet in (course.export, lambda sheet: course.collect(DOWNLOAD, sheet=sheet)):
        with pytest.raises(UsageError, match="numbers participants anew"):
            use_sheet(sheet)
    assert course.load_totals() == {"Other_2": "NO_SUBMISSION", "Sample_1": 15}


@pytest.mark.parametrize(("day", "expected"), [(1, "DUPLICATE"), (0, 15)])
def test_only_later_upload_replaces_emailed_work(course, tmp_path, day, expected):
    (tmp_path / "a.ipynb").write_text("18")
    course.read_roster(sheet := make_sheet(SUBMITTED, ON_TIME))
    time = datetime(2026, 2, 28, 15, 30, tzinfo=UTC) + timedelta(days=day)
    course.collect(tmp_path / "a.ipynb", student="Sample", submitted=time)
    course.collect(DOWNLOAD, sheet=sheet)
    assert get_total(course) == expected
    remove_attempts(course.assignment, ["Sample"])
    assert get_total(course) == 18


def test_removed_exchange_work_leaves_no_overwritten_attempt(course):
    directory = course.get_directory("s")
    directory.mkdir(parents=True)
    (directory / "a.ipynb").write_text("15")
    course.extend("s", submitted=datetime(2026, 3, 1, tzinfo=UTC))
    (directory / "timestamp.txt").write_text("2026-03-01 12:00:00 UTC")
    remove_attempts(course.assignment, ["s"])
    assert course.load_totals() == {}
    restore_attempts(course.assignment, ["s"])
    assert course.load_totals() == {"s": 15}


@pytest.mark.parametrize(
    ("header", "status"),
    [(HEADER, "Reopened - 2 days 3 hours late"), (GERMAN_HEADER, "Erneut geöffnet - 2 Tage")],
)
@pytest.mark.parametrize("has_time", [True, False])
def test_reopening_is_not_an_upload(course, header, status, has_time):
    course.collect(DOWNLOAD, sheet=make_sheet(SUBMITTED, ON_TIME) if has_time else None)
    course.collect(DOWNLOAD, sheet=make_sheet(status, LATE, header=header))
    assert get_total(course) == (15 if has_time else "UNKNOWN_TIME")
    notices = course.assert_export(make_sheet(status, LATE, "«¦15»" * has_time, header))
    assert notices.list_items("reopened") == ["Sample_1"] * has_time


def test_upload_of_student_with_no_collected_work_gets_no_zero(course):
    sheet = make_sheet(SUBMITTED, ON_TIME) + f'Participant 2,Other,{SUBMITTED},,20,Yes,"{LATE}"\n'
    course.collect(DOWNLOAD, sheet=sheet)
    old_sheet = make_sheet(SUBMITTED, ON_TIME, "«¦15»") + "Participant 2,Other,,,20,Yes,-\n"
    course.assert_export(old_sheet, zero_missing=True)
    assert course.load_totals() == {"Other_2": "UNCOLLECTED_UPLOAD", "Sample_1": 15}
    course.collect(DOWNLOAD | {"Other_2_assignsubmission_file/a.ipynb": "10"}, sheet=sheet)
    assert course.load_totals() == {"Other_2": 4, "Sample_1": 15}


def test_upload_without_files_can_be_set_aside(course):
    course.collect(DOWNLOAD, sheet=make_sheet(SUBMITTED, ON_TIME))
    course.collect(sheet=make_sheet("Draft", LATE) + f'Participant 2,Other,Draft,,20,Yes,"{LATE}"')
    remove_attempts(course.assignment, ["Sample", "Other"])
    assert course.load_totals() == {"Other_2": "NO_SUBMISSION", "Sample_1": 15}
    restore_attempts(course.assignment, ["Sample", "Other"])
    assert set(course.load_totals().values()) == {"UNCOLLECTED_UPLOAD"}


def test_export_withholds_penalty_after_moodle_extension(course):
    course.collect(DOWNLOAD, sheet=make_sheet(f"{SUBMITTED} - 2 days late", LATE))
    course.assert_export(make_sheet(f"{SUBMITTED} - {EXTENSION}", LATE))
    course.collect(sheet=make_sheet(f"{SUBMITTED} - {EXTENSION}", LATE))
    assert get_total(course) == 15


def test_export_withholds_total_without_usable_time(course):
    sheet = make_sheet("Abgegeben - 2 Tage zu spät", "03.03.2026 20:10", header=GERMAN_HEADER)
    assert "cannot be read" in course.collect(DOWNLOAD, sheet=sheet)[-1]
    assert "--submitted TIME" in course.assert_export(sheet).list_items("needs attention")[0]


def test_export_lists_lateness_without_policy(tmp_path):
    course = LmsCourse(tmp_path)
    course.collect(DOWNLOAD)
    notices = course.assert_export(make_sheet(f"{SUBMITTED} - 2 days late", LATE, "«¦15»"))
    assert notices == {"Late, with no penalty taken off": ["Sample_1"]}


def collect_moodle_class(tmp_path, names="download.txt", sheet="worksheet.csv"):
    course = LmsCourse(tmp_path, points=100)
    course.set_policy("2027-01-01 17:00 UTC")
    files = dict.fromkeys((MOODLE_FILES / names).read_text("utf-8").splitlines(), "83")
    course.collect(files, sheet=(MOODLE_FILES / sheet).read_bytes())
    return course


def export_moodle_rows(course, name, **options):
    content, _ = course.export((MOODLE_FILES / name).read_bytes(), **options)
    return list(csv.reader(content.decode("utf-8-sig").splitlines()))[1:]


@pytest.mark.parametrize(
    "name", ["worksheet.csv", "worksheet-after-feedback-zip.csv", "worksheet-german.csv"]
)
def test_moodle_accepts_filled_rows_and_keeps_its_guard(tmp_path, name):
    """Moodle skips a row if its own time of grading is over a minute after the row's."""
    course = collect_moodle_class(tmp_path)
    rows = export_moodle_rows(course, name, zero_missing=True)
    assert [row[4] for row in rows] == ["83", "53", "83", "63", "83", "83", "83", "0", "83"]
    for row in (row for row in rows if row[4] != "0"):
        # Its upload reads English and ISO dates. A feedback zip dates a grade at the submission.
        is_english = "January" in row[8]
        time = parse_local_time(row[8]) if is_english else datetime.fromisoformat(row[8])
        assert time == parse_local_time(row[7])
    penalties, upload, zeros, feedback = course.upload_steps
    assert penalties.endswith("a second time from: Sam_Twin_1, Zoë_OMüller-Test_3.")
    assert str(course.output) in upload and "Max Missing" in zeros and "feedback.zip" in feedback


def test_reopened_attempt_keeps_its_total(tmp_path):
    course = collect_moodle_class(tmp_path)
    before = course.load_totals()
    course.collect(sheet=(MOODLE_FILES / "worksheet-reopened.csv").read_bytes())
    assert course.load_totals() == before and before["伟_测试_7"] == 83


def test_moodle_groups_get_their_grades(tmp_path):
    course = collect_moodle_class(tmp_path, "download-groups.txt", "worksheet-groups.csv")
    rows = export_moodle_rows(course, "worksheet-groups.csv", zero_missing=True)
    assert [row[5] for row in rows] == [*["83"] * 7, "0", "83"]
    totals = {row.split("|")[2]: row.split("|")[6] for row in course.export_csv()[0][1:]}
    assert totals["wei@example.invalid"] == totals["sam1@example.invalid"] == "83"
    assert totals["missing@example.invalid"] == ""
