"""status, roster, collect --student and remove, on the frozen course of release 2.0."""

import csv

import pytest
from helpers import read_files
from support.released_course import V2_DIRECTORY, extract_released_course

from clusterlab.core.errors import UsageError

NAME = "canvas_lab"
SHEET = V2_DIRECTORY / f"{NAME}-sheet.csv"


@pytest.fixture
def course(tmp_path):
    return extract_released_course(tmp_path / "course", directory=V2_DIRECTORY)


@pytest.fixture
def run(course, run_command):
    return lambda *arguments: run_command(course, *arguments)


def export_cells(course, run, sheet=SHEET, *options):
    """The grade cells, by the second column."""
    path = course.root.parent / "filled.csv"
    run("export", NAME, "--sheet", sheet, "--to", path, *options)
    return {row[1]: row[-1] for row in csv.reader(path.read_text().splitlines())}


def test_status_shows_state_and_changes_nothing(course, run):
    before = read_files(course.root)
    assert run("status", NAME).splitlines() == [
        NAME,
        "  Handout:     outdated",
        "  Students:    6 graded",
        "               2 answers to mark",
        "               7 no submission",
        "  Markers:     sample-marker holds 2 answers, 2 still unmarked here",
        "  Extensions:  's110' matches no student",
        "  Feedback:    current",
        "  Export:      not written",
        "Next: clusterlab mark canvas_lab --import FILE",
    ]
    assert run("status").count("Next: ") == 3
    assert read_files(course.root) == before


def test_each_command_names_next_step(course, run):
    steps = [
        (["mark", NAME, "--import", V2_DIRECTORY / "marks.json"], f"clusterlab feedback {NAME}"),
        (["feedback", NAME], f"clusterlab export {NAME} --sheet FILE"),
        (["report", NAME], f"clusterlab export {NAME} --sheet FILE"),
        (["export", NAME, "--sheet", SHEET], "upload the grades and the feedback"),
        (["extend", NAME, "102", "--days", "3"], f"clusterlab feedback {NAME}"),
        (["explain", NAME, "102"], f"clusterlab feedback {NAME}"),
    ]
    for arguments, expected in steps:
        assert run(*arguments).splitlines()[-1].startswith(f"Next: {expected}")


def test_changed_grade_deletes_or_reports_deliveries(course, run, tmp_path):
    run("feedback", NAME)
    run("export", NAME)
    run("export", NAME, "--to", tmp_path / "own.csv")
    output = run("extend", NAME, "102", "--days", "3")
    assert "Deleted the outdated feedback of twosample_102." in output
    assert f"{tmp_path / 'own.csv'} is outdated: do not upload it." in output
    deleted = ["feedback/twosample_102/canvas_lab", f"reports/{NAME}-feedback.zip"]
    assert not any((course.root / name).exists() for name in [*deleted, f"reports/{NAME}.csv"])
    assert (course.root / "feedback/onesample_101/canvas_lab/canvas_lab.html").exists()
    status = run("status", NAME)
    assert "Feedback:    incomplete" in status and f"Do not send: {tmp_path}" in status


@pytest.mark.parametrize(
    "name", ["twosample_102", "102", "S102", "Sample Two", "two, sample", "Two@example.invalid"]
)
def test_any_name_finds_student(course, run, tmp_path, name):
    (tmp_path / "own.csv").write_text("Login;Name;E-mail\ns102;Sample Two;two@example.invalid\n")
    run("roster", SHEET)
    assert "0 new" in run("roster", tmp_path / "own.csv")
    assert run("explain", NAME, name).startswith("twosample_102: 1 of 10 points")
    assert "twosample_102: 3 days more" in run("extend", NAME, name, "--days", "3")
    assert "twosample_102" in run("grade", NAME, "--student", name)
    assert "(1 answer)" in run("mark", NAME, "--share", "a", "--student", name, "--include-marked")


def test_group_member_finds_group(run):
    run("roster", SHEET)
    assert run("explain", NAME, "Sample Five").startswith("red_104: 7 of 10 points")


def test_roster_joins_lms_work_to_own_sheet(course, run, tmp_path):
    (tmp_path / "own.csv").write_text("Name,Login,Grade\nSample One,s101,\n")
    with pytest.raises(UsageError, match="clusterlab roster FILE"):
        export_cells(course, run, tmp_path / "own.csv")
    run("roster", SHEET)
    assert export_cells(course, run, tmp_path / "own.csv")["s101"] == "10"


def test_unknown_name_is_refused_with_nearest(run):
    run("roster", SHEET)
    with pytest.raises(UsageError, match=r"nearest: s102 \(Two, Sample\).*add --force"):
        run("extend", NAME, "Sample Twoo", "--days", "1")
    with pytest.raises(UsageError, match=r"s111 \(Eleven, Sample\) has no submission"):
        run("explain", NAME, "111")
    with pytest.raises(UsageError, match="matches no student"):
        run("extend", NAME, "s1o2", "--days", "0")
    assert "nobody: excused (matches no" in run("extend", NAME, "nobody", "--excuse", "--force")


def test_twins_are_listed(run, tmp_path):
    (tmp_path / "own.csv").write_text("Login,Name,ID\nt1,Sam Twin,N/A\nt2,Sam Twin,N/A\n")
    run("roster", tmp_path / "own.csv")
    with pytest.raises(UsageError, match=r"several students.*t1 \(Sam Twin\), t2 \(Sam Twin\)"):
        run("extend", NAME, "Sam Twin", "--excuse")
    assert "Forgot those who are not in it: t1, t2" in run("roster", SHEET, "--replace")


def test_emailed_work_fills_row_and_can_be_removed(course, run, tmp_path):
    path = tmp_path / "my homework.ipynb"
    path.write_bytes((course.root / "submitted/ninesample_109/canvas_lab/lab.ipynb").read_bytes())
    run("roster", SHEET)
    before = export_cells(course, run)
    run("collect", NAME, path, "--student", "Sample Eleven")
    run("collect", NAME, path, "--student", "101", "--submitted", "2027-01-02 12:00")
    assert "extend canvas_lab s111 --submitted TIME" in run("grade", NAME)
    run("extend", NAME, "111", "--submitted", "2027-01-01 12:00")
    run("collect", NAME, V2_DIRECTORY / f"{NAME}.zip")
    emailed = export_cells(course, run)
    assert emailed == before | {"101": "5", "111": "6"}

    run("remove", NAME, "101", "111")
    run("grade", NAME)
    assert export_cells(course, run) == before
    run("remove", NAME, "Sample One", "s111", "--undo")
    run("grade", NAME)
    assert export_cells(course, run) == emailed


def test_removed_upload_stays_aside_until_undo(course, run):
    run("remove", NAME, "onesample_101")
    assert "1 removed before" in run("collect", NAME, V2_DIRECTORY / f"{NAME}.zip")
    assert not (course.root / "submitted" / "onesample_101").exists()
    assert export_cells(course, run)["101"] == ""
    run("remove", NAME, "101", "--undo")
    assert export_cells(course, run)["101"] == "10"
    with pytest.raises(UsageError, match="No attempt of onesample_101 was removed"):
        run("remove", NAME, "101", "--undo")


def test_new_term_has_no_student(course, run, run_command, tmp_path):
    run("roster", SHEET)
    run("new-term", tmp_path / "next")
    assert not any(b"s102" in content for content in read_files(tmp_path / "next").values())
