"""Who is who: joining sheets, downloads and groups."""

import pytest
from support.lms_course import LmsCourse, make_zip

CANVAS = "Student,ID,SIS Login ID,Section,lab1 (70)\nPoints Possible,,,,20\n"


@pytest.fixture
def course(tmp_path):
    return LmsCourse(tmp_path)


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [
        ("Name,Email\nSample One,one@example.invalid\n", ["s1"]),
        ("Name,Login\nSample One,t1\n", ["s1", "t1"]),
        (
            "Name,Email\nSample One,a@x.invalid\nSample One,b@x.invalid\n",
            ["a@x.invalid", "b@x.invalid", "s1"],
        ),
    ],
    ids=["no id to compare", "other login", "twins"],
)
def test_sheets_are_joined_by_name_only_without_other_evidence(course, sheet, expected):
    course.read_roster(CANVAS + '"One, Sample",11,s1,A,\n')
    course.read_roster(sheet)
    assert list(course.load_totals()) == expected


def test_former_name_still_matches(course):
    course.read_roster(CANVAS + '"One, Sample",11,s1,A,\n')
    course.collect({"onesample_11_90_a.ipynb": "5"})
    sheet = CANVAS + "Renamed,11,s1,A,«¦5»\nOther,12,s2,A,«¦0»\n"
    assert list(course.assert_export(sheet, zero_missing=True)) == ["Wrote 0, nothing handed in"]


@pytest.mark.parametrize("has_list", [True, False])
def test_group_with_new_uploader_has_no_total(course, has_list):
    if has_list:
        course.write_groups("group,student\nred,104\nred,105\n")
    else:
        course.read_roster(CANVAS + "Four,104,s4,A,\nFive,105,s5,A,\n")
    course.collect({"red_104_9004_a.ipynb": "6", "other_106_9005_a.ipynb": "7"})
    course.collect({"red_105_9014_a.ipynb": "10"})
    assert course.load_totals() == {"other_106": 7, "red_104": "DUPLICATE", "red_105": "DUPLICATE"}


def test_student_who_joins_other_group_has_no_total(course):
    person = "  - {{':name': {0}, ':email': {0}@example.invalid}}\n".format
    for people in (["b"], ["a", "b"]):
        metadata = "s:\n  :submitters:\n" + "".join(map(person, people))
        course.collect({"s/a.ipynb": "5", "submission_metadata.yml": metadata})
    assert list(course.load_totals().values()) == ["DUPLICATE", "DUPLICATE"]


def test_class_download_is_not_one_students_work(course):
    course.read_roster(CANVAS + "One,11,s1,A,\n")
    download = make_zip({"one_11_90_lab1.ipynb": "5", "two_12_91_lab1.ipynb": "6"})
    assert "several people's work" in course.collect(download, student="s1")[-1]
    assert course.list_students() == []


def test_other_assignments_worksheet_extends_roster_on_export(course):
    header = "Identifier,Full name,Email address,Grade\n"
    course.read_roster(header + "Participant 5,Sample,s@example.invalid,\n")
    course.collect({"Sample_20_assignsubmission_file/a.ipynb": "5"})
    assert course.load_grades().class_list.list_unknown_submitters() == ["Sample_20"]
    course.assert_export(header + "Participant 20,Sample,s@example.invalid,«¦5»\n")
    assert course.load_totals() == {"Sample_20": 5}
