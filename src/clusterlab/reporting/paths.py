"""Where feedback is written."""

from pathlib import Path

from clusterlab.core.course import Assignment
from clusterlab.core.files import remove_file
from clusterlab.storage.submissions import SECRET_FILE, TIMESTAMP_FILE

# `nbgrader release_feedback` identifies the submission by these, beside the page.
EXCHANGE_FILES = (TIMESTAMP_FILE, SECRET_FILE)


def get_page_path(assignment: Assignment, student: str) -> Path:
    return assignment.get_directory("feedback", student) / f"{assignment.master_path.stem}.html"


def list_page_paths(assignment: Assignment) -> dict[str, Path]:
    """The pages that exist, by student."""
    directories = assignment.course.get_directory("feedback").glob(f"*/{assignment.name}")
    paths = {d.parent.name: get_page_path(assignment, d.parent.name) for d in directories}
    return {student: path for student, path in paths.items() if path.is_file()}


def get_archive_path(assignment: Assignment) -> Path:
    return assignment.course.root / "reports" / f"{assignment.name}-feedback.zip"


def remove_page(path: Path) -> None:
    """Files that the instructor put beside it stay."""
    for name in (path.name, *EXCHANGE_FILES):
        remove_file(path.with_name(name))
    if not any(path.parent.iterdir()):
        path.parent.rmdir()
