"""Results in format 1, which release 1.0 stored with one fingerprint and no record of work."""

import hashlib
import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from clusterlab.core.course import Assignment
from clusterlab.core.errors import SubmissionError
from clusterlab.core.grading_inputs import compute_course_inputs
from clusterlab.core.master import Master
from clusterlab.storage import gradebook, marked_work
from clusterlab.storage.database import open_transaction
from clusterlab.storage.results import (
    FORMAT,
    RESULT_FILE,
    GradingInputs,
    GradingResult,
    write_result,
)
from clusterlab.storage.schemas import CorruptFileError, read_stored
from clusterlab.storage.submissions import (
    compute_stat_signature,
    compute_submission_digest,
    list_all_files,
)

NO_VALUES_NOTE = "release 1.0 stored no inputs or values of failed tests: for those, grade --force"
V1_VERSION = "1.0.0"
V1_SOURCE_DIGESTS = {
    "kmeans_gmm": "8a58e2fbddd78fbfd0ca0efe04fa51e5c10d1e34c43997210854609936c4f1bd",
    "gmm_cancer": "9174edcefca2c88d8b64ba7b7eb9c3875e31c81191f35a8b948438d1a94a5ee8",
}
V1_DEFAULT_LIMITS = {
    "seconds_per_call": 5,
    "seconds_per_task": 60,
    "seconds_per_submission": 300,
    "memory_megabytes": 1000,
    "disk_megabytes": 50,
    "result_megabytes": 8,
    "notebook_megabytes": 50,
    "threads": 8,
}


class V1Result(GradingResult, kw_only=True):
    fingerprint: str = ""
    # The cells whose work changed after it was marked.
    rewritten: list[str] = []


class V1Fingerprinter:
    """Recomputes release 1.0's fingerprints, to tell whether its results are still current."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment

    def is_current(self, student: str, result: V1Result) -> bool:
        return self._compute_fingerprint(student, self._source_digest) == result.fingerprint

    def has_same_submission(self, student: str, result: V1Result) -> bool:
        """Also true in a checkout whose masters git has updated since release 1.0."""
        source_digest = V1_SOURCE_DIGESTS.get(self.assignment.name, "")
        return self._compute_fingerprint(student, source_digest) == result.fingerprint

    def _compute_fingerprint(self, student: str, source_digest: str) -> str:
        course, digest = self.assignment.course, hashlib.sha256()
        directory = self.assignment.get_directory("submitted", student)
        try:
            for member in list_all_files(directory, course.grading):
                digest.update(f"{member.path} {member.size} {member.refusal}".encode())
                digest.update(b"" if member.refusal else member.read())
        except (SubmissionError, OSError) as error:
            digest.update(str(error).encode())
        limits = V1_DEFAULT_LIMITS | dict(course.config.Grading) | {"trust_submissions": None}
        content = json.dumps([digest.hexdigest(), [V1_VERSION, source_digest, limits]])
        return hashlib.sha256(content.encode()).hexdigest()

    @cached_property
    def _source_digest(self) -> str:
        assignment, root = self.assignment, self.assignment.course.root
        cells = Master.read(assignment.master_path).cells
        text = "".join(cell.source for cell in cells)
        data = [path for path in root.glob("data/*") if f"data/{path.name}" in text]
        shared: list[Path] = [*root.glob("labkit/*.py"), *data, *root.glob("data/README.md")]
        files = assignment.list_own_files()
        files |= {path.relative_to(root).as_posix(): path for path in shared if path.is_file()}
        files |= {path.name: path for path in assignment.catalogue_directory.glob("*.toml")}
        fields = [(cell.source, cell.id, cell.kind, cell.points) for cell in cells]
        digest = hashlib.sha256(json.dumps(fields).encode())
        for name, path in sorted(files.items()):
            digest.update(name.encode() + hashlib.sha256(path.read_bytes()).digest())
        return digest.hexdigest()


def migrate_results(assignment: Assignment) -> None:
    results = {}
    for student in assignment.list_students():
        with suppress(CorruptFileError):
            path = assignment.get_directory("autograded", student) / RESULT_FILE
            if (result := read_stored(path, V1Result, FORMAT)) and result.format == 1:
                results[student] = result
    if not results:
        return
    records, limits = gradebook.load_submission_records(assignment), assignment.course.grading
    fingerprinter, course_inputs = V1Fingerprinter(assignment), compute_course_inputs(assignment)
    with open_transaction(assignment.course, write=True) as db:
        for student, result in results.items():
            directory = assignment.get_directory("submitted", student)
            signature = compute_stat_signature(directory, limits)
            submission_digest = compute_submission_digest(directory, limits)
            if fingerprinter.is_current(student, result):
                result.inputs = GradingInputs(submission_digest, signature, course_inputs)
            elif not fingerprinter.has_same_submission(student, result):
                submission_digest = ""
            if (record := records.get(student)) is None:
                continue
            for cell in record.marks.keys() & result.rewritten:
                if record.marks[cell].needs_marking and record.marks[cell].manual is not None:
                    marked_work.archive_mark(db, record.notebook_id, cell, marked_work.UNKNOWN_WORK)
            work_digests = marked_work.compute_work_digests(assignment.master, result)
            for cell in filter(None, (cell.id for cell in assignment.master.cells)):
                work_digest = work_digests.get(cell, submission_digest or marked_work.UNKNOWN_WORK)
                marked_work.set_work(db, record.notebook_id, cell, work_digest, submission_digest)
    for student, result in results.items():
        result.format = FORMAT
        if any(task.attempted and task.failed for task in result.tasks.values()):
            result.notes.append(NO_VALUES_NOTE)
        converted = msgspec.json.decode(msgspec.json.encode(result), type=GradingResult)
        write_result(assignment.get_directory("autograded", student), converted)
