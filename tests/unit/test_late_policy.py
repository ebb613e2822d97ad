"""Due dates, penalties, extensions and excusals."""

import sqlite3
from contextlib import closing
from copy import replace
from datetime import UTC, datetime

import pytest
from helpers import open_course
from support.released_course import extract_released_course

from clusterlab.core.errors import ConfigError, UsageError
from clusterlab.core.times import parse_time
from clusterlab.grading.extensions import ExtensionUpdate, read_extension_file, update_extensions
from clusterlab.migrations.course import migrate_course
from clusterlab.records.access import edit_records
from clusterlab.records.attempts import edit_attempts
from clusterlab.records.grades import load_class_grades, load_student_grades, store_penalties
from clusterlab.records.student_grade import Status
from clusterlab.storage.records import Extension, SheetTime, TimeSource

# London's clocks go forward on 28 March 2027.
POLICY = """
del c["AssignLatePenalties"]
c.LatePolicy.timezone = "Europe/London"
c.LatePolicy.due = {"kmeans_gmm": "2027-03-27 17:00", "gmm_cancer": "2027-07-01 17:00"}
c.LatePolicy.grace_minutes = 15
c.LatePolicy.percent_per_day = 10
c.LatePolicy.max_percent = 30
"""


@pytest.fixture
def open_assignment(tmp_path):
    def open_with_settings(name="kmeans_gmm", settings=POLICY):
        assignment = extract_released_course(tmp_path, settings).get_assignment(name)
        migrate_course(assignment.course)
        return assignment

    return open_with_settings


def load_grade(assignment, student="sampleright", timestamp=None):
    if timestamp:
        with edit_attempts(assignment) as edit:
            edit.submissions[student].current.timestamp = timestamp
    return load_student_grades(assignment, [student])[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-07-01 17:00 Europe/London", "2027-07-01 16:00:00"),
        ("2027-07-01T17:00+02:00", "2027-07-01 15:00:00"),
        ("1 July 2027 5pm", "2027-07-01 17:00:00"),
        ("25/07/2027 00:00", "2027-07-25 00:00:00"),
        ("7/25/2027 23:00", "2027-07-25 23:00:00"),
        ("2027-07-01", "2027-07-01 23:59:59"),
    ],
)
def test_time_is_parsed(text, expected):
    assert parse_time(text, UTC) == datetime.fromisoformat(f"{expected}Z")


@pytest.mark.parametrize(
    ("text", "zone"),
    [("01/07/2027", UTC), ("1 July", UTC), ("2027-07-01 17:00 PST", UTC), ("soon", UTC)]
    + [("2027-07-01 17:00", None), ("2027-07-01 17:00 Europe/Nowhere", UTC)],
)
def test_ambiguous_time_is_refused(text, zone):
    with pytest.raises(ValueError, match="Europe/London"):
        parse_time(text, zone)


def test_penalty_counts_each_day_begun_up_to_cap(open_assignment):
    assignment = open_assignment()
    expected = {"27 17:00": 100, "27 17:15": 100, "27 17:16": 90, "28 17:00": 90, "28 17:01": 80}
    expected["31 20:00"] = 70
    actual = {t: load_grade(assignment, timestamp=f"2027-03-{t}:00 UTC").total for t in expected}
    assert actual == expected
    assert load_grade(assignment, "sampleblank", "2027-03-31 20:00:00 UTC").total == 0


@pytest.mark.parametrize(
    ("extension", "expected_total"),
    [
        # Two days later is 17:00 in London, which is 16:00 UTC by then.
        (ExtensionUpdate(days=2), 90),
        (ExtensionUpdate(days=3), 100),
        (ExtensionUpdate(until=datetime(2027, 3, 29, 17, tzinfo=UTC)), 100),
        (ExtensionUpdate(excused=True), 100),
        (ExtensionUpdate(submitted=datetime(2027, 3, 28, tzinfo=UTC)), 90),
        (ExtensionUpdate(), 80),
    ],
)
def test_extension_applies_after_grading(open_assignment, extension, expected_total):
    assignment = open_assignment()
    update_extensions(assignment, {"SampleRight": extension})
    assert load_grade(assignment, timestamp="2027-03-29 16:30:00 UTC").total == expected_total


def test_late_flag_without_time_withholds_total(open_assignment):
    assignment = open_assignment("gmm_cancer")
    assert load_grade(assignment, "sampleright_101").total == 95
    grade = load_grade(assignment, "samplewrong_102")
    assert (grade.status, grade.total) == (Status.ATTENTION, None)
    assert "clusterlab extend gmm_cancer samplewrong_102 --submitted TIME" in grade.reason
    with edit_attempts(assignment) as edit:
        attempt = edit.submissions["samplewrong_102"].current
        attempt.sheet_time = SheetTime("", late=True, seconds_late=(2 * 24 + 3) * 3600)
        attempt.time_source = TimeSource.SHEET
    assert load_grade(assignment, "samplewrong_102").total == 82 - 30
    update_extensions(assignment, {"102": ExtensionUpdate(days=2)})
    assert load_grade(assignment, "samplewrong_102").total == 82 - 10


def test_ambiguous_extension_withholds_total(open_assignment):
    assignment = open_assignment("gmm_cancer")
    with edit_records(assignment.course) as records:
        stored = records.assignments[assignment.name]
        stored.extensions["Sample Twin"] = Extension(days=1)
        for submission in stored.submissions.values():
            submission.current.receipt = replace(submission.receipt, name="Sample Twin")
    assert "is ambiguous" in load_grade(assignment, "sampleright_101").reason
    update_extensions(assignment, {"Sample Twin": None})
    assert load_grade(assignment, "sampleright_101").total == 95


def test_edited_timestamp_withholds_total_until_time_is_given(open_assignment):
    assignment = open_assignment()
    path = assignment.get_directory("submitted", "sampleright") / "timestamp.txt"
    path.write_text("2027-03-28 16:00:00 UTC")
    assert load_grade(assignment).status is Status.ATTENTION
    update = ExtensionUpdate(submitted=datetime(2027, 3, 28, 16, tzinfo=UTC))
    update_extensions(assignment, {"sampleright": update})
    assert load_grade(assignment).total == 90


def test_penalty_goes_with_its_setting(open_assignment):
    assignment = open_assignment(settings="")
    assert load_grade(assignment, "samplelate").total == 88
    with (assignment.course.root / "nbgrader_config.py").open("a") as config:
        config.write('del c["AssignLatePenalties"]\n')
    assignment = open_course(assignment.course.root).get_assignment(assignment.name)
    grade = load_grade(assignment, "samplelate")
    assert (grade.total, grade.late, grade.record.penalty) == (98, True, 10)
    store_penalties(assignment, [grade])
    assert load_grade(assignment, "samplelate").record.penalty == 0


def test_plugin_follows_gradebook_extension(open_assignment):
    assignment = open_assignment(settings="")
    with closing(sqlite3.connect(assignment.course.gradebook_path)) as db, db:
        db.execute("UPDATE submitted_assignment SET extension = '1970-01-01 01:00:00.000000'")
    assert load_grade(assignment, "samplelate").total == 93


@pytest.mark.parametrize("timestamp", ["soon", "2027-03-27 17:00:00 PST"])
def test_unreadable_timestamp_withholds_total(open_assignment, timestamp):
    grade = load_grade(open_assignment(), timestamp=timestamp)
    assert (grade.total, "timestamp.txt" in grade.reason) == (None, True)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("c.LatePolicy.due = {}", "gmm_cancer has no due date"),
        ("c.LatePolicy.due = {'gmm': None}", "names 'gmm', which is not an assignment"),
        ("c.LatePolicy.timezone = None", "has no time zone"),
        ("c.LatePolicy.percent_per_day = 110", "percent_per_day = 110 is invalid"),
        ("c.LateSubmissionPlugin.penalty_method = 'zero'", "Remove one"),
    ],
)
def test_invalid_policy_is_refused(open_assignment, setting, message):
    with pytest.raises(ConfigError, match=message):
        load_student_grades(open_assignment("gmm_cancer", POLICY + setting))


def test_timestamp_without_zone_is_in_policy_zone(open_assignment):
    assignment = open_assignment()
    assert load_grade(assignment, timestamp="2027-03-28 17:30:00").total == 90
    assert load_grade(assignment, timestamp="2027-03-28 17:30:00 UTC").total == 80


def test_extensions_merge_across_aliases_and_clear(open_assignment):
    assignment = open_assignment("gmm_cancer")
    submitted = datetime(2027, 7, 3, tzinfo=UTC)
    update_extensions(assignment, dict.fromkeys(["102", "nobody"], ExtensionUpdate(1)), force=True)
    update_extensions(assignment, {"samplewrong_102": ExtensionUpdate(submitted=submitted)})
    grade = load_grade(assignment, "samplewrong_102")
    assert grade.extensions == {"samplewrong_102": Extension(days=1)}
    assert (grade.attempt.given_time, grade.penalty) == (submitted, 10)
    assert load_class_grades(assignment).unmatched_keys == ["nobody"]
    update_extensions(assignment, {"102": None, "Nobody": None})
    assert load_class_grades(assignment).records.extensions == {}
    assert load_grade(assignment, "samplewrong_102").attempt.given_time is None


@pytest.mark.parametrize(
    ("row", "expected", "remark"),
    [
        ("0,,no", None, "Revoked"),
        ("0,,", Extension(excused=True), ""),
        (",,no", Extension(days=2), ""),
        (",2027-04-01 12:00 UTC,", Extension(0, datetime(2027, 4, 1, 12, tzinfo=UTC), True), ""),
        (",,", Extension(days=2, excused=True), "To revoke, write 0 or no"),
    ],
)
def test_corrected_sheet_replaces_values(open_assignment, tmp_path, row, expected, remark):
    assignment, path = open_assignment(), tmp_path / "extensions.csv"
    for values in ("2,,yes", row):
        path.write_text(f"student,days,until,excused\nsampleright,{values}\nsamplelate,1,,\n")
        remarks = update_extensions(assignment, read_extension_file(path, UTC))
    assert load_grade(assignment).extensions.get("sampleright") == expected
    assert len(remarks) == bool(remark) and remark in "".join(remarks)


def test_extension_file_is_read(tmp_path):
    path = tmp_path / "extensions.csv"
    rows = ["Week 3;;;", "Student;Days;Until;Excused", "a;1,5;;", "", "b;;2027-03-05;", "c;;;Yes"]
    path.write_text("\r\n".join(rows), encoding="utf-16")
    assert read_extension_file(path, UTC) == {
        "a": ExtensionUpdate(days=1.5),
        "b": ExtensionUpdate(until=datetime(2027, 3, 5, 23, 59, 59, tzinfo=UTC)),
        "c": ExtensionUpdate(excused=True),
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("student,days\na,two", "row 2: days must be a number"),
        ("student,until\na,03/04/2027", "row 2: the date in '03/04/2027' is ambiguous"),
        ("student,days\na,1\na,2", "row 3: 'a' has another extension"),
        ("student,hours\na,2", "has no value in a column days"),
    ],
)
def test_invalid_extension_file_is_refused(tmp_path, content, message):
    (tmp_path / "extensions.csv").write_text(content)
    with pytest.raises(UsageError, match=message):
        read_extension_file(tmp_path / "extensions.csv", UTC)
