"""One assignment's work to mark: which entries there are, and what each one shows."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from clusterlab.core.course import Assignment, Course
from clusterlab.core.errors import StorageError, SubmissionError, UsageError
from clusterlab.core.formatting import format_count
from clusterlab.core.grading_inputs import compute_digest
from clusterlab.core.master import CellKind, MasterCell
from clusterlab.core.rubric import AppliedRubric, Rubric
from clusterlab.marking import views
from clusterlab.marking.anonymity import Anonymizer
from clusterlab.marking.changes import get_mark_state
from clusterlab.marking.messages import ATTENTION_SECTION, Content, Entry, Index, Mark, Section
from clusterlab.records.grades import load_student_grades, store_penalties
from clusterlab.records.student_grade import MARKING_CAUSES, Status, StudentGrade
from clusterlab.storage.manual_marks import (
    MarkStore,
    StoredMark,
    create_marking_tables,
    open_mark_store,
)
from clusterlab.storage.results import GradingResult, read_result
from clusterlab.storage.rubrics import read_rubrics, read_selections
from clusterlab.storage.submissions import list_submitted_files

MAX_NOTICES = 5


def start_session(assignment: Assignment) -> MarkingSession:
    grades = load_student_grades(assignment)
    if not any(grade.result for grade in grades):
        raise UsageError(
            f"No submission has a current grade. Run 'clusterlab grade {assignment.name}' first."
        )
    create_marking_tables(assignment)
    return MarkingSession(assignment, grades)


class MarkingSession:
    """The class as it was loaded. Marks and work are read afresh for each request."""

    def __init__(self, assignment: Assignment, grades: list[StudentGrade]) -> None:
        self.assignment, self.master, self._all_grades = assignment, assignment.master, grades
        self.cells = {cell.id: cell for cell in self.master.graded_cells}
        # The ids are random, so their order is unrelated to the names.
        self.grades = dict(sorted((g.record.notebook_id, g) for g in grades if g.record))
        with open_mark_store(assignment) as store:
            self.assignment_id = store.assignment_id

    def reload(self) -> MarkingSession:
        """A session with the settings, the master and the class as they are on disk."""
        assignment = Course.find(self.assignment.course.root).get_assignment(self.assignment.name)
        return MarkingSession(assignment, load_student_grades(assignment))

    def build_index(self) -> Index:
        cell_views, entries = {}, []
        with open_mark_store(self.assignment) as store:
            rubrics = read_rubrics(store.db, self.assignment)
            for cell in self.cells.values():
                rubric, has_comment_field = rubrics[cell.id], store.has_comment_field(cell.id)
                if cell_entries := self._build_entries(store, cell, rubric):
                    entries += cell_entries
                    cell_views[cell.id] = views.build_cell_view(
                        self.master, cell, rubric, has_comment_field
                    )
        entries.sort(key=lambda entry: entry.submission)
        sections = [
            Section(cell_id, view.title)
            for cell_id, view in cell_views.items()
            if self.cells[cell_id].kind is CellKind.QUESTION
        ]
        if any(entry.needs_attention for entry in entries):
            sections.append(Section(ATTENTION_SECTION, "Needs attention"))
        return Index(self.assignment.name, cell_views, sections, entries, self._list_notices())

    def load_content(self, submission: str, cell_id: str, *, show_names: bool = False) -> Content:
        grade, cell = self.grades.get(submission), self.cells.get(cell_id)
        with open_mark_store(self.assignment) as store:
            stored = store.read_mark(cell_id, submission)
            if grade is None or cell is None or stored is None:
                raise UsageError("This answer is no longer in the class. Reload the page.")
            rubric = read_rubrics(store.db, self.assignment)[cell_id]
            earlier = _find_earlier_mark(store, stored, rubric)
        result = read_result(self.assignment.get_directory("autograded", grade.student))
        if result is None or not _is_for(result, stored):
            raise StorageError("This submission is being graded. Try again when that has finished.")
        html = views.render_work(self.master, cell, result)
        if not show_names:
            html = self._create_anonymizer(grade).redact_html(html)
        return Content(html, get_mark_state(stored, rubric), *earlier)

    def get_names(self) -> dict[str, str]:
        return {
            submission: f"{grade.name} ({grade.student})" if grade.name else grade.student
            for submission, grade in self.grades.items()
        }

    def update_penalties(self, submissions: Iterable[str]) -> None:
        """A penalty depends on the points, so nbgrader's copy of it changes with a late mark."""
        grades = [self.grades[key] for key in set(submissions) & self.grades.keys()]
        if students := [grade.student for grade in grades if grade.late or grade.penalty]:
            store_penalties(self.assignment, load_student_grades(self.assignment, students))

    def _build_entries(self, store: MarkStore, cell: MasterCell, rubric: Rubric) -> list[Entry]:
        entries, is_question = [], cell.kind is CellKind.QUESTION
        can_group = is_question and not cell.is_task
        for stored in store.read_marks(cell.id):
            grade = self.grades.get(stored.notebook_id)
            if grade is None or (result := grade.result) is None:
                continue
            if is_question:
                needs_attention = result.is_unreadable
            else:
                needs_attention = cell.points > 0 and (
                    cell.id in result.doubtful_cells or not stored.is_accepted
                )
            if is_question or needs_attention:
                group = (
                    _compute_group(result, cell.id) if can_group and _is_for(result, stored) else ""
                )
                state = get_mark_state(stored, rubric)
                entries.append(Entry(stored.notebook_id, cell.id, state, group, needs_attention))
        return entries

    def _list_notices(self) -> list[str]:
        """The faults that no mark settles."""
        reasons = Counter(
            self._create_anonymizer(grade).redact_text(grade.reason)
            for grade in self._all_grades
            if grade.blocker and grade.blocker.cause not in MARKING_CAUSES
            if grade.status is not Status.MISSING
        )
        return [
            f"{format_count(count, 'submission')} cannot be settled here: {reason}"
            for reason, count in reasons.most_common(MAX_NOTICES)
        ]

    def _create_anonymizer(self, grade: StudentGrade) -> Anonymizer:
        directory, paths = self.assignment.get_directory("submitted", grade.student), []
        with suppress(SubmissionError):
            paths = [
                m.path for m in list_submitted_files(directory, self.assignment.course.grading)
            ]
        paths = [path for path in paths if path not in self._released_paths]
        return Anonymizer(grade, paths, self._course_words)

    @cached_property
    def _released_paths(self) -> set[str]:
        files = self.assignment.list_support_files() | self.assignment.list_own_files()
        return {*files, self.assignment.master_path.name}

    @cached_property
    def _course_words(self) -> set[str]:
        text = " ".join(cell.source for cell in self.master.cells).lower()
        file_names = {path.rpartition("/")[2] for path in self._released_paths}
        return {*re.findall(r"[^\W_]+", text), *file_names}


def _is_for(result: GradingResult, stored: StoredMark) -> bool:
    """False between a regrade's write to the gradebook and its write of result.json."""
    graded = result.inputs and result.inputs.submission, result.scores.get(stored.cell_id)
    return graded == (stored.submission_digest, stored.auto_score)


def _compute_group(result: GradingResult, cell_id: str) -> str:
    """Answers are identical only if everything that the marker would read is."""
    if result.additions or result.is_unreadable:
        return ""
    text = result.answers.get(cell_id) or repr(result.answers)
    return compute_digest("\n".join(line.rstrip() for line in text.strip().splitlines()))[:16]


def _find_earlier_mark(
    store: MarkStore, stored: StoredMark, rubric: Rubric
) -> tuple[Mark | None, float | None]:
    archived = store.read_archived_mark(stored)
    if archived is None:
        return None, None
    applied, score = None, archived.manual_score
    if score is not None:
        selections = read_selections(store.db, stored.notebook_id, stored.cell_id)
        earlier = (s.rubric for s in selections if s.score == score and s != stored.selection)
        applied = next(earlier, None) or AppliedRubric(rubric.points, (), score)
    return Mark(applied and applied.convert_to(rubric), archived.comment or "", False), score
