"""Systems that take uploads, and write the downloads and sheets that an instructor would get."""

import json
from dataclasses import dataclass, field
from datetime import datetime, timedelta

DUE = datetime(2026, 3, 1, 17)
STUDENTS = {"ada": 11, "bo": 12}


@dataclass(frozen=True)
class Work:
    score: int
    answer: str
    attachment: str

    def list_files(self):
        notebook = json.dumps({"score": self.score, "answer": self.answer})
        return {"work.ipynb": notebook, "answer.txt": self.attachment}


@dataclass(frozen=True)
class Upload:
    work: Work
    time: datetime
    is_emailed: bool = False


@dataclass
class SampleLms:
    name: str
    uploads: dict[str, list[Upload]] = field(default_factory=lambda: {s: [] for s in STUDENTS})
    reopened_at: dict[str, datetime] = field(default_factory=dict)
    now: datetime = DUE - timedelta(days=2)

    def advance_clock(self):
        self.now += timedelta(hours=11)
        return self.now

    def upload(self, student, work):
        self.uploads[student].append(Upload(work, self.advance_clock()))
        self.reopened_at.pop(student, None)

    def list_current_uploads(self):
        """A reopened attempt is empty, so a download has nothing of that student."""
        return {s: u[-1] for s, u in self.uploads.items() if u and s not in self.reopened_at}

    def list_download_files(self):
        files = {}
        for student, upload in self.list_current_uploads().items():
            for index, (name, text) in enumerate(upload.work.list_files().items()):
                files[self._format_path(student, upload.time, index, name)] = text
            if self.name == "blackboard":
                receipt_path = self._format_path(student, upload.time, 0, "")[:-1] + ".txt"
                files[receipt_path] = f"Name: {student} ({student})"
        return files

    def format_sheet(self):
        if self.name == "canvas":
            rows = [f"{s},{number},{s},A," for s, number in STUDENTS.items()]
            header = "Student,ID,SIS Login ID,Section,Grade (7)"
        elif self.name == "blackboard":
            rows = [f"{s},,{s}," for s in STUDENTS]
            header = "Last Name,First Name,Username,Grade [Total Pts: 13 Score] |7"
        else:
            rows = [self._format_worksheet_row(student) for student in STUDENTS]
            header = "Identifier,Full name,Status,Last modified (submission),Grade"
        return "\n".join([header, *rows])

    def _format_path(self, student, time, index, name):
        number, attachment = STUDENTS[student], int(time.timestamp()) + index
        return {
            "moodle": f"{student}_{number}_assignsubmission_file/{name}",
            "canvas": f"{student}{'_LATE' * (time > DUE)}_{number}_{attachment}_{name}",
            "blackboard": f"Lab_{student}_attempt_{time:%Y-%m-%d-%H-%M-%S}_{name}",
        }[self.name]

    def _format_worksheet_row(self, student):
        status, modified = "No submission", "-"
        if uploads := self.uploads[student]:
            time = self.reopened_at.get(student, uploads[-1].time)
            status = "Reopened" if student in self.reopened_at else "Submitted for grading"
            if time > DUE:
                status += f" - {(time - DUE).days} days {(time - DUE).seconds // 3600} hours late"
            modified = f'"{time:%A, %d %B %Y, %I:%M %p}"'
        return f"Participant {STUDENTS[student]},{student},{status},{modified},"
