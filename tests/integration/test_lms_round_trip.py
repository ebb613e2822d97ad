"""The commands collect, feedback and export on graded work."""

import csv
import io
import zipfile

import nbformat
import pytest
from helpers import AUTOMATIC, grade_all
from support.lms_course import make_zip
from support.released_course import extract_released_course, read_released_totals
from support.written_work import make_colab_script

from clusterlab.core.errors import UsageError
from clusterlab.core.samples import SAMPLE_ANSWER, SampleFactory
from clusterlab.records.access import edit_records
from clusterlab.records.grades import load_student_grades
from clusterlab.storage.receipts import Receipt

LATE_POLICY = """
c.AssignLatePenalties.clear()
c.LatePolicy.due = {"gmm_cancer": "2027-03-01 17:00 Europe/Berlin"}
c.LatePolicy.percent_per_day = 10
"""


def read_column(path, header):
    rows = csv.DictReader(io.StringIO(path.read_text("utf-8-sig")))
    return [row[header] for row in rows]


def test_released_canvas_work_gets_feedback_after_recollect(tmp_path, run_command):
    course = extract_released_course(tmp_path / "course")
    assignment, archive_path = (
        course.get_assignment("gmm_cancer"),
        course.root / "reports/gmm_cancer-feedback.zip",
    )
    prefixes = {
        "sampleright_101": "sampleright_101_9001",
        "samplewrong_102": "samplewrong_LATE_102_9002",
    }
    files = {
        f"{prefix}_gmm_cancer.ipynb": (
            assignment.get_directory("submitted", student) / "gmm_cancer.ipynb"
        ).read_bytes()
        for student, prefix in prefixes.items()
    }
    (tmp_path / "download.zip").write_bytes(make_zip(files))
    assert "Collect the same download again" in run_command(course, "feedback", "gmm_cancer")
    assert not archive_path.exists()

    assert "2 unchanged" in run_command(course, "collect", "gmm_cancer", tmp_path / "download.zip")
    totals = {g.student: g.total for g in load_student_grades(assignment) if g.total is not None}
    assert totals == read_released_totals("gmm_cancer")
    run_command(course, "feedback", "gmm_cancer")
    with zipfile.ZipFile(archive_path) as archive:
        assert archive.namelist() == [f"{p}_gmm_cancer_feedback.ipynb" for p in prefixes.values()]
        for name in archive.namelist():
            nbformat.validate(nbformat.reads(archive.read(name).decode(), as_version=4))

    (assignment.get_directory("submitted", "samplewrong_102") / "notes.txt").write_text("changed")
    run_command(course, "feedback", "gmm_cancer")
    with zipfile.ZipFile(archive_path) as archive:
        assert archive.namelist() == ["sampleright_101_9001_gmm_cancer_feedback.ipynb"]


def test_moodle_worksheet_lateness_reaches_total(tmp_path, run_command):
    course = extract_released_course(tmp_path / "course", LATE_POLICY)
    with edit_records(course) as records:
        for student, submission in records.assignments["gmm_cancer"].submissions.items():
            name, number = student.split("_")
            submission.current.receipt = Receipt(name, "moodle", number)
    sheet, filled = tmp_path / "sheet.csv", course.root / "reports" / "gmm_cancer-sheet.csv"
    sheet.write_text(
        "Identifier,Full name,Status,Grade,Maximum grade,Grade can be changed,"
        "Last modified (submission)\n"
        'Participant 101,sampleright,Submitted,,50,Yes,"Monday, 1 March 2027, 4:59 PM"\n'
        "Participant 102,samplewrong,Submitted - 2 days 3 hours late,,50,Yes,"
        '"Wednesday, 3 March 2027, 8:10 PM"\n'
        "Participant 103,sampleabsent,No submission,,50,Yes,-\n"
    )
    export = ("export", "gmm_cancer", "--sheet", sheet, "--rescale", "--zero-missing")
    assert "clusterlab collect gmm_cancer DOWNLOAD --sheet" in run_command(course, *export)
    assert read_column(filled, "Grade") == ["47.5", "", "0"]
    assert "2 times from the sheet: 1 late" in run_command(
        course, "collect", "gmm_cancer", "--sheet", sheet
    )
    run_command(course, *export)
    assert read_column(filled, "Grade") == ["47.5", "26", "0"]


def test_blackboard_sheet_gets_summary(tmp_path, run_command):
    course = extract_released_course(tmp_path / "course")
    sheet, header = tmp_path / "sheet.csv", "kmeans_gmm [Total Pts: 100 Score] |6"
    sheet.write_text(f"Username,{header},Feedback to Learner\nsamplewrong,,\nsampleunmarked,,\n")
    run_command(course, "export", "kmeans_gmm", "--sheet", sheet, "--to", tmp_path / "filled.csv")
    total = f"{read_released_totals('kmeans_gmm')['samplewrong']:g}"
    assert read_column(tmp_path / "filled.csv", header) == [total, ""]
    summary, unfinished = read_column(tmp_path / "filled.csv", "Feedback to Learner")
    assert total in summary and not unfinished


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["collect", "gmm_cancer"], "Give the PATH"),
        (["collect", "gmm_cancer", "x.zip", "--timezone", "Nowhere"], "not a time zone"),
        (["export", "gmm_cancer", "--rescale"], "Give that with --sheet"),
    ],
)
def test_invalid_options(tmp_path, run_command, arguments, message):
    with pytest.raises(UsageError, match=message):
        run_command(extract_released_course(tmp_path), *arguments)


def test_colab_script_is_graded(course, tmp_path, run_command):
    assignment = course.get_assignment("kmeans_gmm")
    samples = SampleFactory(assignment)
    notebook = samples.make_notebook(samples.get_solved_sources())
    (tmp_path / "sample.py").write_text(make_colab_script(notebook), encoding="utf-8")
    run_command(course, "collect", "kmeans_gmm", tmp_path / "sample.py")
    grade = grade_all(assignment)["sample"]
    assert (grade.raw_points, grade.status) == (AUTOMATIC["kmeans_gmm"], "answers to mark")
    assert set(grade.result.answers.values()) == {SAMPLE_ANSWER}
