"""A course stored by release 2.0 keeps its grades, marks and history, with no upgrade."""

import csv

import pytest
from support.released_course import V2_DIRECTORY, extract_released_course

NAMES = ["canvas_lab", "moodle_lab", "blackboard_lab"]


@pytest.fixture
def course(tmp_path):
    return extract_released_course(tmp_path, directory=V2_DIRECTORY)


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def export_totals(course, run_command, name):
    run_command(course, "export", name)
    rows = read_rows(course.root / "reports" / f"{name}.csv")
    return {row["student"]: row["total"] for row in rows if row["total"]}


@pytest.mark.parametrize("name", NAMES)
def test_export_matches_released_export(course, run_command, name):
    path = course.root / "again.csv"
    run_command(course, "export", name, "--to", path)
    assert read_rows(path) == read_rows(V2_DIRECTORY / f"{name}.csv")


@pytest.mark.parametrize(("name", "column"), list(zip(NAMES, [4, 4, 3], strict=True)))
def test_filled_sheet_has_released_grades(course, run_command, name, column):
    sheet, path = V2_DIRECTORY / f"{name}-sheet.csv", course.root / "again.csv"
    run_command(course, "export", name, "--sheet", sheet, "--zero-missing", "--to", path)
    actual, expected = (
        [list(row.values())[: column + 1] for row in read_rows(filled)]
        for filled in (path, V2_DIRECTORY / f"{name}-filled.csv")
    )
    assert actual == expected


@pytest.mark.parametrize("name", NAMES)
def test_totals_survive_collect_and_regrade(course, run_command, name):
    expected = export_totals(course, run_command, name)
    assert "replaced" not in run_command(course, "collect", name, V2_DIRECTORY / f"{name}.zip")
    assert export_totals(course, run_command, name) == expected
    run_command(course, "grade", name, "--force")
    assert export_totals(course, run_command, name) == expected


def test_marks_of_released_share_are_imported(course, run_command):
    output = run_command(course, "mark", "canvas_lab", "--import", V2_DIRECTORY / "marks.json")
    assert "2 marks applied" in output
    totals = export_totals(course, run_command, "canvas_lab")
    assert (totals["threesample_103"], totals["eightsample_108"]) == ("10", "7")


def test_export_history_allows_replacing(course, run_command):
    run_command(course, "extend", "blackboard_lab", "s201", "--days", "1")
    sheet = V2_DIRECTORY / "blackboard_lab-filled.csv"
    assert "s201 9 -> 10" in run_command(
        course, "export", "blackboard_lab", "--sheet", sheet, "--replace"
    )
