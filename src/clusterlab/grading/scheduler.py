"""Finds the submissions that changed, has them evaluated, and stores each result."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

lazy from tqdm import tqdm

from clusterlab.core import processes
from clusterlab.core.course import Assignment
from clusterlab.core.master import Master
from clusterlab.evaluation.evaluator import Evaluator, Job, check_confinement
from clusterlab.grading.preloading import find_common_imports
from clusterlab.records.access import load_records
from clusterlab.records.class_list import ClassList
from clusterlab.records.grades import load_student_grades, store_penalties
from clusterlab.rendering.graded_notebook import build_graded_notebook
from clusterlab.storage import gradebook
from clusterlab.storage.freshness import FreshnessChecker
from clusterlab.storage.graded_work import store_graded_work
from clusterlab.storage.results import GradingInputs, GradingResult, ScoreChange, read_result
from clusterlab.storage.submissions import is_safe_student_id

type Notebook = dict[str, Any]


@dataclass
class GradingRun:
    graded: list[str] = field(default_factory=list)
    # Only for students who had been graded before.
    changes: list[ScoreChange] = field(default_factory=list)


def grade_submissions(
    assignment: Assignment,
    students: Sequence[str],
    *,
    stage: Callable[[Assignment], object],
    make_notebooks: Callable[[Assignment], tuple[Notebook, Notebook]],
    worker_count: int | None = None,
    force: bool = False,
    trust: bool = False,
) -> GradingRun:
    """Grade those of `students` whose results are not current.

    `make_notebooks` returns the release and the master, and runs while the workers warm up.
    """
    check_confinement(assignment, trust)
    with assignment.course.lock():
        gradebook.check_gradebook(assignment)
        submitters = ClassList(assignment, load_records(assignment.course)).submitters
        records = gradebook.load_submission_records(assignment)
        inputs = dict(_find_outdated(assignment, students, records, force))
        run = GradingRun(list(inputs))
        if inputs:
            stage(assignment)
            worker_count = min(worker_count or processes.count_cores(), len(inputs))
            modules = find_common_imports(assignment, list(inputs))
            with Evaluator(assignment, worker_count, trust, modules) as evaluator:
                release, master = make_notebooks(assignment)
                jobs = (Job(s, str(assignment.get_directory("submitted", s))) for s in inputs)
                evaluations = evaluator.evaluate(release, jobs, master)
                tqdm.set_lock(threading.RLock())  # The default lock starts a helper process.
                for evaluation in tqdm(
                    evaluations, assignment.name, len(inputs), False, disable=None
                ):
                    student, result = evaluation.key, evaluation.result
                    notebook = evaluation.notebook or build_graded_notebook(Master(release), result)
                    name = submitters[student].receipt.name
                    store_graded_work(assignment, student, inputs[student], result, notebook, name)
                    if student in records:
                        run.changes += _list_changes(assignment, student, records[student], result)
        store_penalties(assignment, load_student_grades(assignment, students))
    run.changes.sort(key=lambda change: change.student)
    return run


def _find_outdated(
    assignment: Assignment,
    students: Sequence[str],
    records: dict[str, gradebook.SubmissionRecord],
    force: bool,
) -> Iterator[tuple[str, GradingInputs]]:
    checker = FreshnessChecker(assignment)
    for student in filter(is_safe_student_id, students):
        directory = assignment.get_directory("autograded", student)
        result = None if force else read_result(directory)
        is_complete = (
            result and not result.retry and (directory / assignment.master_path.name).exists()
        )
        if not is_complete or checker.find_change(student, result, records.get(student)):
            yield student, checker.compute_inputs(student)


def _list_changes(
    assignment: Assignment, student: str, record: gradebook.SubmissionRecord, result: GradingResult
) -> Iterator[ScoreChange]:
    for cell in assignment.master.tests:
        before = record.marks[cell.id].auto if cell.id in record.marks else None
        if before != (after := result.scores.get(cell.id)):
            yield ScoreChange(student, cell.id, before, after)
