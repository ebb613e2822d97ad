"""A course with one tiny master, and sample downloads and sheets, for collect and export."""

import csv
import io
import json
import zipfile
from collections import defaultdict
from copy import replace
from datetime import timedelta

from traitlets.config import Config

from clusterlab.cli.collect import format_collection
from clusterlab.collection.collector import CollectOptions, collect_submissions
from clusterlab.core.course import Assignment, Course
from clusterlab.grading.extensions import ExtensionUpdate, update_extensions
from clusterlab.lms.registry import read_grade_sheet
from clusterlab.records.access import edit_records, load_records
from clusterlab.records.grades import load_class_grades
from clusterlab.records.lateness import LateRules
from clusterlab.records.roster import remember_students
from clusterlab.records.student_grade import Blocker, Cause, StudentGrade
from clusterlab.records.totals import Facts, compute_grade
from clusterlab.reporting.export import export_csv, export_sheet, open_sheet
from clusterlab.reporting.export_sheet import ExportOptions
from clusterlab.reporting.feedback_archive import StudentFeedback, write_feedback_archive
from clusterlab.storage.gradebook import Mark, SubmissionRecord
from clusterlab.storage.results import GradingResult


def make_zip(files, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_grade(student, total=17.5, **fields):
    return StudentGrade(student, **{"scores": {"task": total}} | fields)


def make_blocked_grade(student, cause, description="", **fields):
    return StudentGrade(student, blocker=Blocker(Cause[cause], description), **fields)


def make_blackboard_files(username, time, content):
    stem = f"Lab_1_{username}_attempt_2026-01-30-{time}"
    return {f"{stem}.txt": f"Name: Sample One ({username})\r\n", f"{stem}_my_lab.ipynb": content}


def render_sheet(template, *, filled):
    """In `template`, «before¦after» marks what export must change."""
    text, *marked = template.split("«")
    for piece in marked:
        cell, rest = piece.split("»")
        text += cell.split("¦")[filled] + rest
    return text


class LmsCourse:
    def __init__(self, directory, points=20):
        self.root, self.download = directory / "course", directory / "download.zip"
        self.sheet, self.output = directory / "sheet.csv", directory / "filled.csv"
        self.config = Config()
        self.set_points(points)
        # So that a snapshot from before a refusal has the empty records too.
        load_records(self.assignment.course)

    @property
    def assignment(self):
        return Assignment(Course(self.root, self.config), "lab1")

    def set_points(self, points):
        nbgrader = {"grade": True, "solution": True, "grade_id": "task", "points": points}
        cell = {"cell_type": "markdown", "source": "Answer", "metadata": {"nbgrader": nbgrader}}
        (self.root / "source" / "lab1").mkdir(parents=True, exist_ok=True)
        (self.root / "source/lab1/lab1.ipynb").write_text(
            json.dumps({"cells": [cell], "metadata": {}})
        )

    def write_release(self, sources):
        cells = [{"cell_type": "code", "metadata": {}, "source": source} for source in sources]
        (self.root / "release" / "lab1").mkdir(parents=True)
        (self.root / "release/lab1/lab1.ipynb").write_text(json.dumps({"cells": cells}))

    def set_policy(self, due="2027-03-01 17:00 Europe/Berlin"):
        self.config.LatePolicy.update(due={"lab1": due}, percent_per_day=10)

    def write_groups(self, text):
        (self.root / "groups").mkdir(exist_ok=True)
        (self.root / "groups" / "lab1.csv").write_text(text)

    def write_sheet(self, content):
        self.sheet.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self.sheet

    def collect(self, files=None, sheet=None, **options):
        """Returns the printed lines. `files` is a dict, the bytes of a zip, or a path."""
        if isinstance(files, dict | bytes):
            self.download.write_bytes(files if isinstance(files, bytes) else make_zip(files))
            files = self.download
        sheet_path = sheet and self.write_sheet(sheet)
        report = collect_submissions(self.assignment, files, CollectOptions(sheet_path, **options))
        return list(format_collection("lab1", report))

    def read_roster(self, sheet):
        with edit_records(self.assignment.course) as records:
            remember_students(records, read_grade_sheet(self.write_sheet(sheet)))

    def extend(self, student, force=False, **fields):
        return update_extensions(self.assignment, {student: ExtensionUpdate(**fields)}, force=force)

    def get_directory(self, student):
        return self.root / "submitted" / student / "lab1"

    def list_students(self):
        return self.assignment.list_students()

    def read_receipt(self, student):
        return self.read_submission(student).receipt

    def read_submission(self, student):
        return load_records(self.assignment.course).assignments["lab1"].submissions[student]

    def read_timestamp(self, student):
        path = self.get_directory(student) / "timestamp.txt"
        return path.read_text() if path.exists() else None

    def read_work(self, student, pattern="*.ipynb"):
        directory = self.get_directory(student)
        return {
            p.relative_to(directory).as_posix(): p.read_text() for p in directory.rglob(pattern)
        }

    def read_earlier_work(self, student):
        return sorted(p.read_text() for p in (self.root / "attempts" / student).rglob("*.ipynb"))

    def snapshot_files(self, pattern="**/*"):
        paths = (p for p in self.root.glob(pattern) if p.is_file() and not p.name.endswith(".lock"))
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}

    def load_grades(self, grades=None):
        """The class, with `grades` or else each notebook graded with the number that it holds."""
        loaded = load_class_grades(self.assignment)
        if grades is None:
            grades = [self._grade(grade, loaded.class_list) for grade in loaded.grades]
        return replace(loaded, grades=grades)

    def _grade(self, grade, class_list):
        if grade.attempt is None:
            return grade
        score = float(next(iter(self.read_work(grade.student).values())))
        mark = Mark(auto=score, manual=None, extra_credit=0, needs_marking=False)
        record = SubmissionRecord("", None, timedelta(), 0, marks={"task": mark})
        facts = Facts(
            class_list.get_submission(grade.student),
            has_work=True,
            attempt=grade.attempt,
            result=GradingResult(tasks={}),
            record=record,
            duplicates=class_list.duplicates.get(grade.student, []),
        )
        return compute_grade(grade, facts, LateRules(self.assignment))

    def load_totals(self):
        """Each row's total, or else the name of the cause."""
        grades = self.load_grades().grades
        return {g.student: g.blocker.cause.name if g.blocker else g.total for g in grades}

    def export(self, sheet, grades=None, **options):
        """Returns the filled sheet's bytes and the notices."""
        path, settings = self.write_sheet(sheet), ExportOptions(**options)
        opened = open_sheet(self.assignment, path)
        result = export_sheet(self.load_grades(grades), opened, path, settings, self.output)
        self.upload_steps = result.upload_steps
        return self.output.read_bytes(), result.notices

    def export_csv(self, grades=None, **options):
        """Returns the rows, with | between cells, and the notices."""
        result = export_csv(self.load_grades(grades), **options)
        rows = csv.reader(result.path.read_text("utf-8-sig").splitlines())
        return list(map("|".join, rows)), Notices(list, result.notices)

    def assert_export(self, template, grades=None, **options):
        """Returns the notices."""
        content, notices = self.export(render_sheet(template, filled=False), grades, **options)
        assert content.decode() == render_sheet(template, filled=True)
        return Notices(list, notices)

    def write_feedback(self):
        """Returns the archive's entries and its notices."""
        feedback = [
            StudentFeedback(
                make_grade(student, receipt=self.read_receipt(student)),
                f"page of {student}".encode(),
                f"notebook of {student}".encode,
            )
            for student in self.list_students()
        ]
        result = write_feedback_archive(self.assignment, feedback)
        if result.path is None:
            return {}, result.notices
        with zipfile.ZipFile(result.path) as archive:
            return {name: archive.read(name) for name in archive.namelist()}, result.notices


class Notices(defaultdict):
    def list_items(self, text):
        return [item for heading, items in self.items() if text in heading for item in items]
