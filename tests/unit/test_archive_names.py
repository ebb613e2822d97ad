"""File names in a download that are not UTF-8."""

import io
import os
import struct
import sys
import zlib
from zipfile import ZipFile, ZipInfo

import pytest
from support.lms_course import LmsCourse, make_zip

from clusterlab.cli.main import build_parser
from clusterlab.core.errors import UsageError


@pytest.fixture
def course(tmp_path):
    return LmsCourse(tmp_path)


def make_legacy_zip(names, encoding, *, has_unicode_path=False):
    """zipfile flags each non-ASCII name, so the bytes replace a placeholder afterwards."""
    buffer, stored_names = io.BytesIO(), {}
    with ZipFile(buffer, "w") as archive:
        for index, name in enumerate(names):
            stored = name.encode(encoding)
            info = ZipInfo(str(index).ljust(len(stored), "X"))
            if has_unicode_path:
                field = struct.pack("<BL", 1, zlib.crc32(stored)) + name.encode()
                info.extra = struct.pack("<HH", 0x7075, len(field)) + field
            archive.writestr(info, str(index))
            stored_names[info.filename.encode()] = stored
    content = buffer.getvalue()
    for placeholder, stored in stored_names.items():
        content = content.replace(placeholder, stored)
    return content


@pytest.mark.parametrize(
    ("encoding", "students"),
    [
        ("gbk", ["样本", "陆"]),  # The second is also valid UTF-8.
        ("shift_jis", ["表本"]),  # Its second byte is a backslash.
        ("cp866", ["Образец"]),
        ("cp850", ["Prøve"]),
    ],
)
def test_undeclared_encoding_needs_option(course, encoding, students):
    content = make_legacy_zip([f"{student}/a.ipynb" for student in students], encoding)
    before = course.snapshot_files()
    with pytest.raises(UsageError, match=f"--encoding {encoding} gives '{students[0]}/a.ipynb'"):
        course.collect(content)
    assert course.snapshot_files() == before
    course.collect(content, encoding=encoding)
    assert course.list_students() == students
    assert course.read_work(students[0]) == {"a.ipynb": "0"}


@pytest.mark.parametrize("option", [None, "cp866"])
@pytest.mark.parametrize(("student", "encoding"), [("样本", "gbk"), ("Échantillon", "cp437")])
def test_declared_name_takes_precedence(course, student, encoding, option):
    content = make_legacy_zip([f"{student}.ipynb"], encoding, has_unicode_path=True)
    course.collect(content, encoding=option)
    course.collect({"标本.ipynb": "flagged"}, encoding=option)
    assert set(course.list_students()) == {student, "标本"}


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("ascii", "not ascii.*--encoding gbk gives"), ("chinese-windows", "is unknown.*gbk")],
)
def test_wrong_encoding_is_refused(course, encoding, message):
    with pytest.raises(UsageError, match=message):
        course.collect(make_legacy_zip(["样本.ipynb"], "gbk"), encoding=encoding)


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not Unicode")
def test_command_decodes_unpacked_directory(course, tmp_path, monkeypatch):
    directory = tmp_path / "unpacked"
    directory.mkdir()
    (directory / os.fsdecode("样本.ipynb".encode("gbk"))).write_text("work")
    with pytest.raises(UsageError, match="--encoding gbk gives '样本.ipynb'"):
        course.collect(directory)
    (course.root / "nbgrader_config.py").touch()
    monkeypatch.chdir(course.root)
    options = build_parser().parse_args(["collect", "lab1", str(directory), "--encoding", "gbk"])
    list(options.run(options))
    assert course.read_work("样本") == {"样本.ipynb": "work"}


@pytest.mark.parametrize("option", [None, "gbk"])
@pytest.mark.parametrize("has_unicode_path", [False, True])
def test_student_zip_keeps_released_names(course, option, has_unicode_path):
    inner = make_legacy_zip(["样本.ipynb"], "gbk", has_unicode_path=has_unicode_path)
    course.collect(make_zip({"s1/work.zip": inner, "s2/a.ipynb": ""}), encoding=option)
    assert course.read_work("s1") == {"work/╤∙▒╛.ipynb": "0"}
