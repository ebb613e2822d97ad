"""The frozen courses of formats 1 and 2. They have graded work, and need no build."""

import csv
import tarfile
from functools import cache

from helpers import ROOT, open_course

FIXTURE_DIRECTORY = ROOT / "tests" / "fixtures" / "format_v1"
V2_DIRECTORY = ROOT / "tests" / "fixtures" / "format_v2"


@cache
def read_archive(directory):
    with tarfile.open(directory / "course.tar.xz") as archive:
        return {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}


def extract_released_course(root, settings="", directory=FIXTURE_DIRECTORY):
    for name, content in read_archive(directory).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    with (root / "nbgrader_config.py").open("a") as config:
        config.write(settings)
    return open_course(root)


def read_exported_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    # Release 1.0 showed an outdated mark, with no total, for an answer that had changed.
    return [row | {"comparison": ""} if "changed since" in row["reason"] else row for row in rows]


def read_released_totals(name, directory=FIXTURE_DIRECTORY):
    rows = read_exported_rows(directory / f"{name}.csv")
    return {row["student"]: float(row["total"]) for row in rows if row["total"]}
