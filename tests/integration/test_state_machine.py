"""Random sequences of an instructor's commands, against a model of what each total should be.

After each step every total is the model's or absent, and no outdated delivery goes unreported.
At the end, doing what the commands advise gives every total. Only the evaluator is replaced.
Set CLUSTERLAB_SEED_COUNT for a longer sweep.
"""

import csv
import json
import math
import os
import random
import re
import shutil
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
from helpers import edit_notebook, open_course
from support.lms_course import make_zip
from support.masters import append_config
from support.sample_lms import DUE, STUDENTS, SampleLms, Upload, Work
from support.stored_class import create_sample_assignment, make_result, set_mark

from clusterlab.evaluation.messages import Evaluation
from clusterlab.grading import scheduler
from clusterlab.nbgrader_adapter import pipelines
from clusterlab.records.grades import load_class_grades
from clusterlab.status import AssignmentStatus

SEED_COUNT, STEP_COUNT = int(os.environ.get("CLUSTERLAB_SEED_COUNT", "6")), 45
STORES = ("gradebook.db", "submitted", "autograded", "feedback")
MAX_POINTS = 13


class Model:
    def __init__(self):
        # By student: the uploads that were collected, and the last that a sheet has shown.
        self.collected = {student: [] for student in STUDENTS}
        self.shown = {}
        self.marks, self.days, self.bonus = {}, dict.fromkeys(STUDENTS, 0), 0

    def collect(self, uploads):
        for student, upload in uploads.items():
            if upload not in self.collected[student]:
                self.collected[student].append(upload)

    def get_mark_key(self, student):
        work = self.collected[student][-1].work
        return student, work.answer, work.attachment

    def has_uncollected(self, student):
        shown = self.shown.get(student)
        return shown and all(shown.time > upload.time for upload in self.collected[student])

    def compute_total(self, student):
        """None where no total may be given."""
        if not (uploads := self.collected[student]) or self.has_uncollected(student):
            return None
        if (mark := self.marks.get(self.get_mark_key(student))) is None:
            return None
        days_late = math.ceil((uploads[-1].time - DUE) / timedelta(days=1)) - self.days[student]
        penalty = MAX_POINTS * min(max(days_late, 0) * 2, 100) / 100
        return round(max(0, uploads[-1].work.score + self.bonus + mark - penalty), 2)


class FakeEvaluator:
    def __init__(self, assignment, *_):
        self.bonus = int(re.search(r"bonus = (\d)", assignment.master_path.read_text())[1])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def evaluate(self, release, jobs, master):
        for job in jobs:
            work = json.loads(Path(job.directory, "work.ipynb").read_bytes())
            result = make_result(work["answer"], score=work["score"] + self.bonus)
            result.additions = [Path(job.directory, "answer.txt").read_text()]
            yield Evaluation(job.key, result, notebook=b"{}")


class Machine:
    def __init__(self, course, lms, seed, run_command, monkeypatch):
        self.course, self.lms, self.random = course, SampleLms(lms), random.Random(seed)
        self.model, self.run_command, self.monkeypatch = Model(), run_command, monkeypatch
        self.directory, self.log, self.downloads = course.root.parent, [], []
        self.backup_marks = None

    def run(self, command, *arguments):
        self.log.append(" ".join(map(str, ["  $", command, *arguments])))
        output = self.run_command(self.course, command, "sample", *arguments)
        assert output.splitlines()[-1].startswith("Next: ")
        assert not AssignmentStatus(self.load_grades()).outdated_files
        return output

    def load_grades(self):
        return load_class_grades(open_course(self.course.root).get_assignment("sample"))

    def get_grade(self, student):
        grades = self.load_grades()
        return next(g for g in grades.grades if g.student == grades.class_list.resolve(student))

    def write_file(self, name, content):
        path = self.directory / f"{len(self.log)}-{name}"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        return path

    def write_sheet(self):
        if self.lms.name == "moodle":
            self.model.shown |= self.lms.list_current_uploads()
        return self.write_file("sheet.csv", self.lms.format_sheet().encode())

    def draw_work(self):
        choose = self.random.choice
        return Work(choose([3, 7]), choose(["Because.", "See answer.txt."]), choose("ab"))

    def check(self, *other_totals):
        """`other_totals` are allowed too, as after an interruption."""
        grades = self.load_grades()
        reported = {file.path for file in AssignmentStatus(grades).outdated_files}
        for student in STUDENTS:
            allowed = {None, self.model.compute_total(student), *(t[student] for t in other_totals)}
            total = self.get_grade(student).total
            assert (total and round(total, 2)) in allowed, student
            for path, delivered in self.list_delivered_totals(student):
                assert delivered in allowed or path in reported, path

    def list_delivered_totals(self, student):
        for path in self.course.root.glob(f"feedback/{student}*/sample/*.html"):
            if match := re.search(rf"([\d.]+) of {MAX_POINTS} points\.", path.read_text("utf-8")):
                yield path, float(match[1])
        for path in self.course.root.glob("reports/*.csv"):
            for row in csv.DictReader(path.read_text("utf-8-sig").splitlines()):
                cell = next(v for k, v in row.items() if k == "total" or k.startswith("Grade"))
                if cell and any(value.partition("_")[0] == student for value in row.values()):
                    yield path, float(cell)

    def step_upload(self, student):
        self.lms.upload(student, self.draw_work())

    def step_revert(self, student):
        if uploads := self.lms.uploads[student]:
            self.lms.upload(student, self.random.choice(uploads).work)

    def step_reopen(self, student):
        uploads = self.lms.uploads[student]
        if self.lms.name == "moodle" and uploads and uploads[-1] in self.model.collected[student]:
            self.lms.reopened_at[student] = self.lms.advance_clock()

    def step_collect(self, student=None):
        if files := self.lms.list_download_files():
            arguments = [self.write_file("download.zip", make_zip(files))]
            arguments += ["--sheet", self.write_sheet()] if self.lms.name == "moodle" else []
            self.model.collect(self.lms.list_current_uploads())
            self.downloads.append(arguments)
            self.run("collect", *arguments)

    def step_collect_old_download(self, student):
        if self.downloads:
            self.run("collect", *self.random.choice(self.downloads))

    def step_email(self, student):
        upload = Upload(self.draw_work(), self.lms.advance_clock(), is_emailed=True)
        self.model.collected[student].append(upload)
        self.collect_email(student, upload)

    def collect_email(self, student, upload):
        for name, text in upload.work.list_files().items():
            path = self.write_file(f"mail/{name}", text.encode())
        self.run("collect", path.parent, "--student", student, "--submitted", upload.time)

    def step_remove(self, student):
        if not (uploads := self.model.collected[student]) or self.model.has_uncollected(student):
            return
        row_id, upload = self.get_grade(student).student, uploads[-1]
        self.run("remove", student)
        # Two uploads of the same files in a row are one attempt, so the model is not consulted.
        assert self.get_grade(student).attempt is None or len(uploads) > 1
        self.run("remove", row_id, "--undo")
        if upload.is_emailed and sum(other.is_emailed for other in uploads) == 1:
            self.run("remove", student)
            uploads.pop()

    def step_grade(self, student=None):
        if self.load_grades().assignment.list_students():
            self.run("grade")

    def step_mark(self, student):
        if (grade := self.get_grade(student)).result:
            score = self.model.marks[self.model.get_mark_key(student)] = self.random.randrange(5)
            set_mark(self.load_grades().assignment, grade.student, "why", score)

    def step_extend(self, student):
        self.model.days[student] = days = self.random.randrange(3)
        self.run("extend", student, "--days", days)

    def step_give_time(self, student):
        if self.get_grade(student).attempt:
            self.run("extend", student, "--submitted", self.model.collected[student][-1].time)

    def step_edit_master(self, student):
        self.model.bonus = bonus = self.random.randrange(3)
        set_bonus(self.course, bonus)

    def step_back_up(self, student):
        self.backup_marks = dict(self.model.marks)
        shutil.rmtree(self.directory / "backup", ignore_errors=True)
        shutil.copytree(self.course.root, self.directory / "backup")

    def step_restore(self, student):
        name = self.random.choice(STORES)
        backup, path = self.directory / "backup" / name, self.course.root / name
        self.log.append(f"  {name}")
        if backup.is_dir():
            shutil.rmtree(path, ignore_errors=True)
            shutil.copytree(backup, path)
        elif backup.exists() and (self.directory / "backup" / "autograded").exists():
            shutil.copyfile(backup, path)
            self.model.marks = dict(self.backup_marks)

    def step_interrupt(self, student):
        """Stop a command at one of its renames, and run it again."""
        step = self.random.choice([self.step_collect, self.step_grade, self.step_deliver])
        before = {name: self.model.compute_total(name) for name in STUDENTS}
        remaining = iter(range(self.random.randrange(8)))

        def limit_calls(function):
            def call(*arguments):
                if next(remaining, None) is None:
                    raise KeyboardInterrupt
                return function(*arguments)

            return call

        state = self.random.getstate()
        with self.monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            for name in ("rename", "replace"):
                patch.setattr(os, name, limit_calls(getattr(os, name)))
            step(student)
        self.check(before)
        self.random.setstate(state)
        step(student)

    def step_deliver(self, student):
        if any(grade.result for grade in self.load_grades().grades):
            command = self.random.choice([["feedback"], ["export"], ["export", "--sheet"]])
            self.run(*command, *([self.write_sheet()] if "--sheet" in command else []))

    def finish(self):
        """Resolve each cause as its message says."""
        for student in STUDENTS:
            if student in self.lms.reopened_at or not self.lms.uploads[student]:
                self.step_upload(student)
        self.step_collect()
        for student in STUDENTS:
            if (upload := self.model.collected[student][-1]).is_emailed:
                self.collect_email(student, upload)
        self.step_grade()
        for student in STUDENTS:
            if self.get_grade(student).pending:
                self.step_mark(student)
            if "--submitted TIME" in self.get_grade(student).reason:
                self.step_give_time(student)
            grade = self.get_grade(student)
            assert grade.total == pytest.approx(self.model.compute_total(student)), grade.reason
        self.run("feedback")
        assert "needs nothing more" in self.run("export", "--sheet", self.write_sheet())
        self.check()


STEPS = [name for name in vars(Machine) if name.startswith("step_")]
# Most steps only matter once work has been collected, graded and marked.
STEPS += ["step_collect", "step_grade", "step_mark"] * 3 + ["step_upload", "step_deliver"]


def set_bonus(course, bonus):
    with edit_notebook(course.get_assignment("sample").master_path) as master:
        master["cells"][3]["source"] = f"bonus = {bonus}\ncheck(centre)"


@pytest.fixture(scope="module")
def empty_course(tmp_path_factory):
    course = create_sample_assignment(tmp_path_factory.mktemp("course")).course
    settings = {"due": {"sample": str(DUE)}, "timezone": "UTC", "percent_per_day": 2}
    append_config(course.root, f"c.LatePolicy.update({settings})")
    set_bonus(course, 0)
    return course


@pytest.mark.parametrize("seed", range(SEED_COUNT))
@pytest.mark.parametrize("lms", ["moodle", "canvas", "blackboard"])
def test_totals_follow_model(empty_course, tmp_path, run_command, monkeypatch, lms, seed):
    monkeypatch.setattr(scheduler, "Evaluator", FakeEvaluator)
    monkeypatch.setattr(scheduler, "check_confinement", lambda *_: True)
    monkeypatch.setattr(pipelines, "stage_assignment", lambda _: None)
    monkeypatch.setattr(pipelines, "_make_validated_notebooks", lambda _: ({}, {}))
    course = open_course(shutil.copytree(empty_course.root, tmp_path / "course"))
    machine = Machine(course, lms, f"{lms} {seed}", run_command, monkeypatch)
    run_command(course, "roster", machine.write_sheet())
    try:
        for _ in range(STEP_COUNT):
            name, student = machine.random.choice(STEPS), machine.random.choice([*STUDENTS])
            machine.log.append(f"{name} {student}")
            getattr(machine, name)(student)
            machine.check()
        machine.finish()
    finally:
        print(*machine.log, sep="\n")
