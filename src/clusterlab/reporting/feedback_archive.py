"""reports/ASSIGNMENT-feedback.zip: the class's feedback, laid out for one upload to the LMS."""

import io
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from clusterlab.core.course import Assignment
from clusterlab.core.files import remove_file, write_atomically
from clusterlab.core.formatting import format_count
from clusterlab.lms.adapter import FeedbackFiles
from clusterlab.lms.registry import DEFAULT_ADAPTER, get_adapter
from clusterlab.records.student_grade import StudentGrade
from clusterlab.reporting.paths import get_archive_path


@dataclass(frozen=True)
class StudentFeedback:
    grade: StudentGrade
    page: bytes
    # Called only for a system that needs a notebook.
    render_notebook: Callable[[], bytes]


@dataclass
class FeedbackArchive:
    # None if no feedback can be uploaded in bulk.
    path: Path | None = None
    student_count: int = 0
    # Sentences for the instructor: how to upload the archive, and who is not in it.
    notices: list[str] = field(default_factory=list)


def write_feedback_archive(
    assignment: Assignment, feedback: Sequence[StudentFeedback]
) -> FeedbackArchive:
    """Replace the archive. `feedback` is all of the class's current feedback."""
    path = get_archive_path(assignment)
    remove_file(path)
    adapter_counts = Counter(get_adapter(item.grade.receipt.lms) for item in feedback)
    adapter = max(
        adapter_counts,
        key=lambda adapter: (bool(adapter.feedback_upload), adapter_counts[adapter]),
        default=DEFAULT_ADAPTER,
    )
    result = FeedbackArchive()
    if not adapter.feedback_upload:
        if adapter is not DEFAULT_ADAPTER:
            result.notices.append(
                f"{adapter.title} takes no feedback files: {adapter.manual_feedback}."
            )
        return result
    buffer, outdated, omitted = io.BytesIO(), [], []
    with ZipFile(buffer, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for item in feedback:
            receipt = item.grade.receipt
            files = FeedbackFiles(assignment.name, item.page, item.render_notebook)
            is_same_system = receipt.lms == adapter.name
            entries = adapter.build_feedback_entries(receipt, files) if is_same_system else {}
            for name, content in entries.items():
                archive.writestr(name, content)
            if entries:
                result.student_count += 1
            elif is_same_system and not receipt.is_complete:
                outdated.append(item.grade.student)
            else:
                omitted.append(item.grade.student)
    if result.student_count:
        write_atomically(path, buffer.getvalue())
        result.path = path
        result.notices.append(
            f"Wrote {path} with {format_count(result.student_count, 'submission')}. "
            f"Upload it in {adapter.title} with {adapter.feedback_upload!r}."
        )
    if outdated:
        result.notices.append(
            f"Not in the zip, as the records lack some of {adapter.title}'s ids. Collect the "
            f"same download again, then run this again: {', '.join(outdated)}"
        )
    if omitted:
        result.notices.append(
            f"Not in the zip, as {adapter.title} has no upload of theirs to attach it to. "
            f"Send these their page: {', '.join(omitted)}"
        )
    return result
