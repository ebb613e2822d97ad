"""Blackboard translates the word "attempt" in file names, and the text of its receipts."""

import pytest
from support.lms_course import LmsCourse

from clusterlab.analysis.submitted_files import describe_file
from clusterlab.core.archive import ArchiveMember
from clusterlab.lms.adapter import Download
from clusterlab.lms.registry import parse_download

EARLIER, LATER = "2026-01-30-09-00-00", "2026-01-31-10-00-00"


@pytest.mark.parametrize("wrapper", ["", f"gradebook_ML_Lab_{LATER}_unpacked/"])
@pytest.mark.parametrize(
    ("word", "receipt"),
    [
        ("attempt", "Name: Sample One (s_one)"),
        ("poging", "Naam: Sample One (s_one)"),
        ("tentative", "Nom : Sample One (s_one)"),
        ("尝试", "名称：Sample One（s_one）"),
        ("प्रयास", "नाम: Sample One (s_one)"),
        ("lần thử", "Tên: Sample One (s_one)"),
    ],
)
def test_attempts_belong_to_one_student(tmp_path, wrapper, word, receipt):
    course, files = LmsCourse(tmp_path), {}
    for time in (EARLIER, LATER):
        stem = f"{wrapper}Lab_1_s_one_{word}_{time}"
        files |= {f"{stem}.txt": f"{receipt}\r\n", f"{stem}_my_copy_{EARLIER}_a.ipynb": time}
        files[f"{stem}_other.ipynb"] = ""
    course.collect(files)
    assert course.list_students() == ["s_one"]
    assert course.read_work("s_one", "my_*") == {f"my_copy_{EARLIER}_a.ipynb": LATER}
    assert course.read_timestamp("s_one") == "2026-01-31 10:00:00"
    assert course.read_receipt("s_one").name == "Sample One"


def test_download_without_receipts_keeps_times(tmp_path):
    course, attempts = LmsCourse(tmp_path), [("s1", EARLIER), ("s1", LATER), ("t2", EARLIER)]
    lines = course.collect({f"Lab_{user}_poging_{time}_a.ipynb": time for user, time in attempts})
    assert "No Blackboard .txt file confirms" in lines[-1]
    actual = {student: course.read_timestamp(student) for student in course.list_students()}
    assert actual == {"s1": "2026-01-31 10:00:00", "t2": "2026-01-30 09:00:00"}


@pytest.mark.parametrize("student_count", [1, 2])
@pytest.mark.parametrize(
    ("prefix", "expected_system"),
    [
        ("{name}_1{index}_50{index}_lab", "canvas"),
        ("{name}_{index}_assignsubmission_file", "moodle"),
        ("{name}_{index}_assignsubmission_file/my_lab", "moodle"),
        ("{name}/my_lab", "folder"),
        ("{name}_lab", "folder"),
    ],
)
def test_other_layouts_are_not_captured(prefix, expected_system, student_count):
    students = [("one", 1, EARLIER), ("two", 2, LATER)][:student_count]
    members = [
        ArchiveMember(f"{prefix.format(name=name, index=index)}_run_{time}{suffix}", 0, bytes)
        for name, index, time in students
        for suffix in ("_a.ipynb", ".txt")
    ]
    assert parse_download(Download(members))[0].name == expected_system


def test_answer_in_translated_receipt_reaches_marker():
    receipt = b"Naam: S (s1)\nInzendingsveld:\nEM never lowers the likelihood.\nBestanden:\n"
    member = ArchiveMember("blackboard.txt", len(receipt), lambda: receipt)
    assert "EM never lowers the likelihood." in describe_file(member, {}, "")[0]
