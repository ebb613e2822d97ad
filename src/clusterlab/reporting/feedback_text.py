"""Feedback as a short plain text, for a column of an LMS's grade sheet."""

import html
import textwrap

from clusterlab.core.archive import CONTROL_CHARACTER_PATTERN
from clusterlab.core.course import Assignment
from clusterlab.core.markdown import IMAGE_URI_PATTERN
from clusterlab.records.student_grade import StudentGrade
from clusterlab.reporting.feedback_content import FeedbackBuilder, Section

MAX_SUMMARY_LENGTH = 1000
MIN_DETAIL_LENGTH = 20


def format_feedback_summary(assignment: Assignment, grade: StudentGrade) -> str:
    """One line: the total, and each cell with lost points or a comment. Empty if not graded."""
    if grade.result is None:
        return ""
    feedback = FeedbackBuilder(assignment).build(grade)
    sections = [s for s in feedback.sections if s.has_lost_points or s.comments]
    parts = [feedback.headline, *feedback.notices]
    scores = [f"{section.title}: {section.score}." for section in sections]
    # The reasons share what the scores leave, so that a long comment displaces no score.
    spare_length = MAX_SUMMARY_LENGTH - len(" ".join([*parts, *scores]))
    for index, (section, score) in enumerate(zip(sections, scores, strict=True)):
        width = spare_length // (len(sections) - index) - 1
        detail = _shorten(_describe_reason(section), width) if width >= MIN_DETAIL_LENGTH else ""
        parts.append(f"{score} {detail}".strip())
        spare_length -= len(parts[-1]) - len(score)
    return _shorten(" ".join(parts), MAX_SUMMARY_LENGTH)


def _describe_reason(section: Section) -> str:
    reasons = [*section.comments, html.unescape(section.mistake)]
    # The last row is the marker's adjustment, if there is one.
    labels = [html.unescape(row.label) for row in reversed(section.rows) if not row.is_start]
    if labels and not section.is_question:
        reasons.append(f"{'. '.join(labels)}.")
    return IMAGE_URI_PATTERN.sub("", " ".join(reasons))


def _shorten(text: str, width: int) -> str:
    text = " ".join(CONTROL_CHARACTER_PATTERN.sub(" ", text).split())
    return text if len(text) <= width else textwrap.shorten(text, width, placeholder="...")
