"""Attempts, student ids and file names, in any layout."""

import json
import os
import re
import shutil
import stat
import unicodedata
import zipfile
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from support.lms_course import LmsCourse, make_blackboard_files, make_zip

from clusterlab.collection.removal import remove_attempts, restore_attempts
from clusterlab.core.errors import UsageError
from clusterlab.core.settings import GradingSettings
from clusterlab.records.access import edit_records
from clusterlab.storage.submissions import compute_submission_digest

RELEASED_LAYOUTS = Path(__file__).parents[1] / "fixtures" / "collected_v1" / "layouts.zip"


@pytest.fixture
def course(tmp_path):
    return LmsCourse(tmp_path)


def make_link_info(name):
    info = zipfile.ZipInfo(name)
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    return info


def test_similar_names_get_distinct_stable_ids(course):
    names = ["S One", "S_One", "s_one", "S*One"]
    course.collect({f"{name}.ipynb": name for name in names})
    students = course.list_students()
    assert len({student.casefold() for student in students}) == 4
    assert course.collect({"S One.ipynb": "S One"})[0].endswith("1 unchanged.")
    assert course.list_students() == students


def test_identity_follows_lms_id(course):
    course.collect({"sample_1_10_a.ipynb": "a", "sample_2_11_a.ipynb": "b"})
    course.collect({"renamed_1_12_a.ipynb": "c"})
    assert course.list_students() == ["sample_1", "sample_2"]
    assert course.read_work("sample_1") == {"a.ipynb": "c"}


def test_moodle_id_of_other_assignment_is_not_reused(course):
    course.collect({"Sample One_12_assignsubmission_file/a.ipynb": ""})
    course.get_directory("Sample_One_12").rename(course.root / "submitted/Sample_One_12/lab0")
    with edit_records(course.assignment.course) as records:
        records.assignments["lab0"] = records.assignments.pop("lab1")
    course.collect({"Group B_12_assignsubmission_file/a.ipynb": ""})
    assert course.list_students() == ["Group_B_12"]


@pytest.mark.parametrize(
    ("stored", "encoding", "student"),
    [
        ("样本".encode(), None, "样本"),
        (unicodedata.normalize("NFD", "Échantillon").encode(), None, "Échantillon"),
        ("Échantillon".encode("cp437"), "cp437", "Échantillon"),
    ],
)
def test_zip_names_without_utf8_flag(course, stored, encoding, student):
    placeholder = "X" * len(stored)
    content = make_zip({f"{placeholder}.ipynb": ""}).replace(placeholder.encode(), stored)
    course.collect(content, encoding=encoding)
    assert course.list_students() == [student]


def test_collect_is_idempotent(course, tmp_path):
    files = make_blackboard_files("s1", "09-00-00", "first")
    files |= make_blackboard_files("s1", "10-00-00", "second")
    course.collect(make_zip(files, zipfile.ZIP_DEFLATED), zone=ZoneInfo("Asia/Tokyo"))
    before = course.snapshot_files("[sa]*/**/*")
    shutil.unpack_archive(course.download, tmp_path / "unpacked")
    for download in (course.download, tmp_path / "unpacked"):
        lines = course.collect(download, zone=ZoneInfo("Asia/Tokyo"))
        assert lines == ["Collected 1 student from Blackboard: 1 unchanged."]
    assert course.snapshot_files("[sa]*/**/*") == before


@pytest.mark.parametrize(
    ("student", "old", "new"),
    [
        ("s_1", {"s_1_99_a.ipynb": "old"}, {"s_LATE_1_100_a-1.ipynb": "new"}),
        (
            "s1",
            make_blackboard_files("s1", "09-00-00", "old"),
            make_blackboard_files("s1", "10-00-00", "new"),
        ),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_newer_attempt_wins_in_either_order(course, student, old, new, step):
    for files in [old, new][::step]:
        course.collect(files)
    assert list(course.read_work(student).values()) == ["new"]
    assert course.read_earlier_work(student) == ["old"]


def test_old_download_does_not_replace_newer_one(course, tmp_path):
    course.get_directory("s1").mkdir(parents=True)
    (course.get_directory("s1") / "a.ipynb").write_text("copied in")
    for age, content in enumerate(["new", "old"]):
        (tmp_path / content).write_bytes(make_zip({"s1.ipynb": content}))
        os.utime(tmp_path / content, (0, 1e9 - age))
    for content in ("old", "new", "old"):
        lines = course.collect(tmp_path / content)
    assert lines[1] == "Older or damaged, so set aside in attempts/: s1"
    assert course.read_work("s1") == {"s1.ipynb": "new"}
    assert course.read_earlier_work("s1") == ["copied in", "old"]


@pytest.mark.parametrize(
    "downloads",
    [
        [{"S_1_assignsubmission_file/a.ipynb": content} for content in ("old", "new", "old")],
        # Canvas gives a file that is handed in again its first attachment number.
        [
            {"s_1_10_a.ipynb": "old"},
            {"s_1_20_a.ipynb": "new"},
            {"s_1_10_a.ipynb": "old", "t_2_30_a.ipynb": ""},
        ],
    ],
    ids=["moodle", "canvas"],
)
def test_return_to_earlier_files_is_a_new_attempt(course, downloads):
    for files in downloads:
        course.collect(files)
    assert course.read_work(course.list_students()[0]) == {"a.ipynb": "old"}
    assert len(course.read_submission(course.list_students()[0]).attempts) == 3


def test_undo_restores_last_removal(course):
    for content in ("1", "2"):
        course.collect({"s1.ipynb": content})
        remove_attempts(course.assignment, ["s1"])
    restore_attempts(course.assignment, ["s1"])
    assert course.load_totals() == {"s1": 2}


def test_recollect_updates_late_flag_and_keeps_repair(course):
    course.collect({"s_LATE_1_10_a.ipynb": "broken"})
    (course.get_directory("s_1") / "a.ipynb").write_text("repaired")
    course.collect({"s_1_10_a.ipynb": "broken"})
    assert not course.read_receipt("s_1").late
    assert course.read_work("s_1") == {"a.ipynb": "repaired"}


def test_emailed_notebook_keeps_lms_ids(course, tmp_path):
    course.collect({"s_1_10_a.ipynb": "broken"})
    receipt = course.read_receipt("s_1")
    (tmp_path / "s_1.ipynb").write_text("e-mailed")
    course.collect(tmp_path / "s_1.ipynb")
    course.collect({"s_1_10_a.ipynb": "broken"})
    assert course.read_work("s_1") == {"s_1.ipynb": "e-mailed"}
    assert course.read_receipt("s_1") == receipt


@pytest.mark.parametrize("completed_moves", [0, 1, 2])
def test_interrupted_replacement_loses_nothing(course, monkeypatch, completed_moves):
    course.collect({"s1.ipynb": "1"})
    allowed = [shutil.move] * completed_moves
    with monkeypatch.context() as patch, pytest.raises(IndexError):
        patch.setattr(shutil, "move", lambda *paths: allowed.pop()(*paths))
        course.collect({"s1.ipynb": "2"})
    assert course.load_totals() == {"s1": "OTHER_FILES" if completed_moves else 1}
    course.collect({"s1.ipynb": "2"})
    assert course.load_totals() == {"s1": 2}
    assert course.read_earlier_work("s1") == ["1"]


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("offset", [0, 3])
def test_damaged_copy_does_not_replace_intact_one(course, compression, offset):
    download = bytearray(make_zip({"s_1_10_a.ipynb": "intact"}, compression))
    course.collect(bytes(download))
    download[download.index(b".ipynb") + len(".ipynb") + offset] ^= 0x06
    assert "cannot be read" in course.collect(bytes(download))[-1]
    assert course.read_work("s_1") == {"a.ipynb": "intact"}


@pytest.mark.parametrize("damage", [b"{", b"\xff", b'{"late": 3}', None])
@pytest.mark.parametrize(
    "name", ["Sample One_7_assignsubmission_file/a.ipynb", "sample_7_10_a.ipynb", "s1.ipynb"]
)
def test_recollect_repairs_receipt(course, name, damage):
    course.collect({name: "work"})
    [student] = course.list_students()
    path = course.get_directory(student) / "receipt.json"
    receipt = json.loads(path.read_bytes())
    assert receipt["lms_id"] in ("7", "s1") and receipt["late"] is False
    path.write_bytes(damage) if damage else path.unlink()
    assert course.collect({name: "work"})[0].endswith("1 unchanged.")
    assert course.list_students() == [student]
    assert json.loads(path.read_bytes()) == receipt


def test_identity_does_not_depend_on_receipt_file(course):
    course.collect({"sample_7_10_a.ipynb": "old", "other_8_11_a.ipynb": "old"})
    (course.get_directory("sample_7") / "receipt.json").write_text("{")
    course.collect({"renamed_7_12_a.ipynb": "new", "other_8_13_a.ipynb": "new"})
    assert course.list_students() == ["other_8", "sample_7"]
    assert course.read_work("sample_7") == {"a.ipynb": "new"}


@pytest.mark.parametrize(
    ("layout", "feedback_count"),
    [
        ("canvas", 3),
        ("canvas_groups", 2),
        ("moodle", 2),
        ("plain", 0),
        ("brightspace", 2),
        ("brightspace_flat", 2),
        ("ilias", 2),
        ("gradescope", 0),
    ],
)
def test_recollect_of_released_work_adds_only_ids(tmp_path, layout, feedback_count):
    with zipfile.ZipFile(RELEASED_LAYOUTS) as archive:
        archive.extractall(tmp_path, [n for n in archive.namelist() if n.startswith(f"{layout}/")])
    course = LmsCourse(tmp_path / layout)

    def compute_digests():
        return {
            s: compute_submission_digest(course.get_directory(s), GradingSettings())
            for s in course.list_students()
        }

    before = compute_digests()
    assert re.search(r": \d unchanged.$", course.collect(course.download)[0])
    assert compute_digests() == before
    assert len(course.write_feedback()[0]) == feedback_count


def test_metadata_names_are_reserved(course):
    names = ["timestamp.txt", "Receipt.JSON", "submission_secret.txt", ".attempt"]
    course.collect({f"s_1_10_{name}": "from the student" for name in names})
    assert {path.name for path in course.get_directory("s_1").iterdir()} == {
        "receipt.json",
        ".attempt",
        *(f"student-{name}" for name in names),
    }
    assert course.read_receipt("s_1").lms_id == "1"


def test_names_are_valid_on_windows(course):
    course.collect(
        {
            "S_1_assignsubmission_file/NUL.ipynb": "a",
            "Sample_2_assignsubmission_file/aux/Lab.ipynb": "b",
            "Sample_2_assignsubmission_file/AUX/lab.ipynb": "c",
        }
    )
    assert course.read_work("S_1") == {"student-NUL.ipynb": "a"}
    assert course.read_work("Sample_2") == {
        "student-AUX/lab.ipynb": "c",
        "student-aux/2-Lab.ipynb": "b",
    }
    for _ in range(2):
        course.collect({"con.ipynb": "", "nul.2.ipynb": ""})
    assert course.list_students()[2:] == ["student-con", "student-nul.2"]


def test_bad_files_are_listed(course, tmp_path):
    nested = make_zip({"lab/a.ipynb": "nested", "lab/.ipynb_checkpoints/a.ipynb": ""})
    lines = course.collect(
        {
            "s_1_10_work.zip": make_zip({"inner.ZIP": nested}),
            "t_2_11_work.zip": "not a zip",
            "t_3_12_work.zip": make_zip({"../../out.ipynb": "", make_link_info("a.ipynb"): "x"}),
            "t_4_13_work.zip": make_zip({f"{n}.ipynb": "" for n in range(101)}),
            "t_5_text.html": "",
            f"t_6_14_{'long' * 99}.ipynb": "long",
            "t_7_15_/": "",
            "../t_8_16_out.ipynb": "",
            "notes\x1b.txt": "",
        }
    )
    assert course.list_students() == ["s_1", *(f"t_{n}" for n in range(2, 7))]
    assert course.read_work("s_1") == {"work/inner/lab/a.ipynb": "nested"}
    assert list(course.read_work("t_6").values()) == ["long"]
    assert not list(tmp_path.rglob("*out.ipynb"))
    assert lines[1].endswith("Download .ipynb): t_2, t_3, t_4, t_5")
    assert [line.removeprefix("Not collected: ") for line in lines[2:]] == [
        "../t_8_16_out.ipynb: its path leaves the directory.",
        "notes\x1b.txt: its name shows no student.",
        "t_2_11_work.zip: the zip is kept, but was not extracted (File is not a zip file).",
        "t_3_12_work.zip/../../out.ipynb: its path leaves the directory.",
        "t_3_12_work.zip/a.ipynb: it is a link or a special file.",
        "t_4_13_work.zip: the zip is kept, but was not extracted (over 100 MB or 100 notebooks).",
    ]


def test_small_text_files_are_extracted(course):
    kept = ["lab/a.ipynb", "lab/helpers.py", "lab/README.md", "lab/answers.txt"]
    left = ["lab/labkit/plots.py", "lab/data/data.txt", "lab/.idea/notes.txt", "lab/plot.png"]
    content = dict.fromkeys(kept + left, "text") | {"lab/log.txt": "x" * 1_000_001}
    lines = course.collect({"s1.zip": make_zip(content)})
    extracted = (course.get_directory("s1") / "s1").rglob("*.*")
    assert sorted(f"lab/{path.name}" for path in extracted) == sorted(kept)
    assert "stay in the zip" in lines[-1]


def test_links_in_directory_are_not_followed(course, tmp_path):
    (tmp_path / "solution.ipynb").write_text("solution")
    (tmp_path / "plain").mkdir()
    (tmp_path / "plain/s1.ipynb").symlink_to(tmp_path / "solution.ipynb")
    assert "link" in course.collect(tmp_path / "plain")[-1]
    assert course.read_work("s1") == {}


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        (b"<html>Log in</html>", {}, "not a readable zip"),
        ({}, {}, "no submissions"),
        ({"lab1/lab1.ipynb": "", "lab1/labkit/plots.py": ""}, {}, "name it after its student"),
        ({"/s1.ipynb": ""}, {}, "leaves the directory"),
        ({"s1.ipynb": "x" * 1_100_000}, {"max_megabytes": 1}, "1.1 MB, over the limit of 1 MB"),
        ({"s1.ipynb": ""}, {"sheet": "ID,Grade\ns1,\n"}, "no times of submission"),
        (
            {"submission_metadata.yml": "a: [", "submission_1/a.ipynb": ""},
            {},
            "Cannot read submission_m",
        ),
        (
            make_blackboard_files("s1", "09-00-00", "")
            | {"B_s1_attempt_2026-01-30-09-00-00.txt": "N: S (s1)"},
            {},
            r"mixes assignments \(B, Lab_1\)",
        ),
        ({f"1-{n} - S - Mar 1, 2027 120 AM/a.ipynb": "" for n in (5, 6)}, {}, r"mixes .*\(5, 6\)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusal_writes_nothing(course, files, options, message):
    before = course.snapshot_files()
    with pytest.raises(UsageError, match=message):
        course.collect(files, **options)
    assert course.snapshot_files() == before


def test_course_directory_is_refused(course):
    with pytest.raises(UsageError, match="overlaps submitted/"):
        course.collect(course.root)
