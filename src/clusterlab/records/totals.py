"""The one function that gives a total. It reads no file, and writes none."""

from copy import replace
from dataclasses import dataclass, field

from clusterlab.core.course import Assignment
from clusterlab.core.formatting import format_command, format_points
from clusterlab.core.rubric import AppliedRubric
from clusterlab.core.times import to_naive_utc
from clusterlab.lms.registry import get_adapter
from clusterlab.records.lateness import LateRules, UnknownTimeError
from clusterlab.records.student_grade import Blocker, Cause, StudentGrade
from clusterlab.storage.gradebook import SubmissionRecord
from clusterlab.storage.receipts import EMAIL_SOURCE
from clusterlab.storage.records import Attempt, Submission
from clusterlab.storage.results import GradingResult
from clusterlab.storage.submissions import is_safe_student_id


@dataclass(frozen=True)
class Facts:
    """What the stores hold on one row of the class list."""

    submission: Submission
    has_work: bool = False
    # None if submitted/ does not hold the current attempt.
    attempt: Attempt | None = None
    result: GradingResult | None = None
    record: SubmissionRecord | None = None
    rubrics: dict[str, AppliedRubric] = field(default_factory=dict)
    # Why `result` and `record` are not those of these files and this master, if they are not.
    change: str = ""
    # The student's other submissions, and an extension that may be another student's.
    duplicates: list[str] = field(default_factory=list)
    ambiguous_key: str = ""


def compute_grade(identity: StudentGrade, facts: Facts, rules: LateRules) -> StudentGrade:
    """`identity` says whose grade it is, and holds their extensions."""
    grade, assignment = replace(identity, attempt=facts.attempt), rules.assignment
    name, student = assignment.name, grade.student
    uncollected = _find_uncollected_upload(name, facts.submission)
    if not facts.has_work and not facts.record:
        missing = Blocker(Cause.NO_SUBMISSION, "excused" if grade.excused else "")
        grade.blocker = uncollected or missing
    elif facts.attempt is None:
        grade.blocker = Blocker(
            Cause.OTHER_FILES,
            "submitted/ does not hold the current attempt, as after a restored backup. Unless you "
            "want to 'remove' that attempt, collect it again",
            format_command("collect", name, "DOWNLOAD"),
        )
    elif not is_safe_student_id(student):
        grade.blocker = Blocker(Cause.UNSAFE_ID, 'rename the directory without <, > or "')
    elif facts.change or not (facts.result and facts.record):
        grade.blocker = Blocker(Cause.UNGRADED, facts.change, format_command("grade", name))
    else:
        unmarked = _set_marks(grade, assignment, facts.result, facts.record, facts.rubrics)
        unknown_time = _set_penalty(grade, facts.attempt, facts.record, rules)
        grade.blocker = uncollected or _find_ambiguity(name, grade, facts) or unknown_time
        grade.blocker = grade.blocker or unmarked
    return grade


def _find_uncollected_upload(name: str, submission: Submission) -> Blocker | None:
    if submission.sheet_time is None or not submission.has_uncollected_upload:
        return None
    return Blocker(
        Cause.UNCOLLECTED_UPLOAD,
        f"the LMS's sheet shows an upload or a lateness ({submission.sheet_time.text}) that was "
        "not collected. If it has no files, 'remove' it. Otherwise download both again",
        format_command("collect", name, "DOWNLOAD", "--sheet", "FILE"),
    )


def _find_ambiguity(name: str, grade: StudentGrade, facts: Facts) -> Blocker | None:
    student = grade.student
    if _may_precede_email(grade, facts.submission):
        confirmation = format_command("extend", name, student, "--submitted", "TIME")
        return Blocker(
            Cause.DUPLICATE,
            f"this upload may be older than the e-mailed work. To keep it, run {confirmation}. "
            "For the e-mailed work",
            format_command("remove", name, student),
        )
    if facts.duplicates:
        return Blocker(
            Cause.DUPLICATE,
            f"the same student or group handed in {', '.join(facts.duplicates)}. Set one aside",
            format_command("remove", name, "STUDENT"),
        )
    if facts.ambiguous_key:
        return Blocker(
            Cause.AMBIGUOUS_EXTENSION,
            f"the extension for {facts.ambiguous_key!r} is ambiguous. Give it by id, and clear it",
            format_command("extend", name, facts.ambiguous_key, "--clear"),
        )
    return None


def _may_precede_email(grade: StudentGrade, submission: Submission) -> bool:
    if not grade.attempt or grade.attempt.given_time or grade.attempt.receipt.lms == EMAIL_SOURCE:
        return False
    emails = (a for a in submission.active_attempts if a.receipt.lms == EMAIL_SOURCE)
    times = filter(None, (email.given_time or email.downloaded_at for email in emails))
    return any(not grade.submitted_at or grade.submitted_at < to_naive_utc(t) for t in times)


def _set_penalty(
    grade: StudentGrade, attempt: Attempt, record: SubmissionRecord, rules: LateRules
) -> Blocker | None:
    try:
        rules.set_penalty(grade, attempt, record.extension)
    except UnknownTimeError as error:
        arguments = (rules.assignment.name, grade.student, "--submitted", "TIME")
        is_in_sheet = attempt.receipt.is_from_lms and get_adapter(attempt.receipt.lms).time_advice
        advice = (
            ". Collect the worksheet with --sheet, or give it"
            if is_in_sheet and not attempt.sheet_time
            else ""
        )
        return Blocker(Cause.UNKNOWN_TIME, f"{error}{advice}", format_command("extend", *arguments))
    return None


def _set_marks(
    grade: StudentGrade,
    assignment: Assignment,
    result: GradingResult,
    record: SubmissionRecord,
    rubrics: dict[str, AppliedRubric],
) -> Blocker | None:
    grade.result, grade.record, grade.archived_marks = result, record, record.archived_marks
    grade.marks, grade.comments, grade.scores, grade.pending = record.marks, record.comments, {}, []
    grade.rubrics = {cell_id: rubric for cell_id, rubric in rubrics.items() if rubric.items}
    reasons = []
    for cell in assignment.master.graded_cells:
        mark = grade.marks.get(cell.id)
        grade.scores[cell.id] = mark.score if mark else None
        if mark is None or (mark.manual is None and (mark.auto is None or mark.needs_marking)):
            if cell.points == 0:
                grade.scores[cell.id] = grade.scores[cell.id] or 0.0
                continue
            was_marked = cell.id in record.archived_marks
            reasons.append(f"{cell.id} (changed since it was marked)" if was_marked else cell.id)
        elif cell.id in rubrics and rubrics[cell.id].points != cell.points:
            points = format_points(rubrics[cell.id].points)
            reasons.append(f"{cell.id} (marked out of {points}: press Re-score in clusterlab mark)")
        elif (mark.manual or 0) > cell.points:
            reasons.append(f"{cell.id} (marked above its {format_points(cell.points)} points)")
        else:
            continue
        grade.pending.append(cell.id)
    if not reasons:
        return None
    command = format_command("mark", assignment.name)
    if result.attention and (not result.tasks or result.doubtful_cells & set(grade.pending)):
        return Blocker(Cause.DOUBTFUL_RESULT, result.attention, command)
    return Blocker(Cause.UNMARKED, f"to mark: {', '.join(reasons)}", command)
