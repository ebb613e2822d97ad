"""Storing one graded submission, in an order that survives a kill."""

import re

from clusterlab.core.course import Assignment
from clusterlab.core.files import write_atomically
from clusterlab.storage import gradebook
from clusterlab.storage.results import GradingInputs, GradingResult, write_result

# Formgrader puts a student's name into its pages unescaped.
MARKUP_PATTERN = re.compile(r"[^\w ,.\-\u00a0-\U0010ffff]|[\ud800-\udfff]")
MAX_NAME_LENGTH = 128


def store_graded_work(
    assignment: Assignment,
    student: str,
    inputs: GradingInputs,
    result: GradingResult,
    notebook: bytes,
    name: str = "",
) -> None:
    """result.json is written last: until then, the next run grades `student` again."""
    directory, result.inputs = assignment.get_directory("autograded", student), inputs
    name = MARKUP_PATTERN.sub("", name.replace("'", "\u2019"))[:MAX_NAME_LENGTH]
    gradebook.record_submission(assignment, student, name, result, inputs.submission)
    write_atomically(directory / assignment.master_path.name, notebook)
    write_result(directory, result)
