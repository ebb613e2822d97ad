"""Sample students written straight through storage, so that marking tests need no grading."""

import asyncio
import sqlite3
import threading
from asyncio import CancelledError
from contextlib import closing, contextmanager, suppress
from copy import deepcopy

from helpers import open_course
from support.released_course import extract_released_course

from clusterlab.core.files import remove_tree, write_atomically
from clusterlab.marking.server import MarkingServer
from clusterlab.marking.session import start_session
from clusterlab.migrations.course import migrate_course
from clusterlab.records.grades import load_student_grades
from clusterlab.storage.freshness import FreshnessChecker
from clusterlab.storage.graded_work import store_graded_work
from clusterlab.storage.results import GradingResult, read_result

STUDENT_TABLES = ("grade", "comment", "submitted_notebook", "submitted_assignment", "student")


class SampleClass:
    """The frozen course, whose gradebook knows the cells, without its students."""

    name = "gmm_cancer"

    def __init__(self, root):
        self.root = root
        extract_released_course(root)
        self.reopen()
        self.correct_tasks = read_result(root / "autograded" / "sampleright_101" / self.name).tasks
        for step in ("submitted", "autograded"):
            remove_tree(root / step)
        with self.open_gradebook() as db:
            for table in STUDENT_TABLES:
                db.execute(f"DELETE FROM {table}")
        migrate_course(self.assignment.course)

    def reopen(self):
        """Call it after editing the master."""
        self.assignment = open_course(self.root).get_assignment(self.name)
        self.checker = FreshnessChecker(self.assignment)
        cells = self.assignment.master.graded_cells
        self.questions = [cell.id for cell in cells if cell.kind == "question"]

    @contextmanager
    def open_gradebook(self):
        with closing(sqlite3.connect(self.root / "gradebook.db")) as db, db:
            yield db

    def submit(self, student, answers=None, name="", files=None, **fields):
        """Store a graded attempt. Its code is right, and each answer unique, unless given."""
        defaults = {cell: f"Answer {student.encode().hex()} to {cell}." for cell in self.questions}
        fields = {"tasks": deepcopy(self.correct_tasks), "notebook": f"{self.name}.ipynb"} | fields
        answers = defaults | (answers or {}) if fields["tasks"] else dict.fromkeys(defaults, "")
        result = GradingResult(answers=answers, **fields)
        directory = self.assignment.get_directory("submitted", student)
        for path, text in ({result.notebook: repr(answers)} | (files or {})).items():
            write_atomically(directory / path, text.encode())
        inputs = self.checker.compute_inputs(student)
        store_graded_work(self.assignment, student, inputs, result, b"{}", name)

    def submit_doubtful(self, student, cell_ids, cause="points were lost: No module named 'torch'"):
        tasks = deepcopy(self.correct_tasks)
        for cell_id in cell_ids:
            tasks[cell_id].score, tasks[cell_id].outcomes = 1.0, []
        self.submit(student, tasks=tasks, attention=cause)

    def load_grade(self, student):
        return load_student_grades(self.assignment, [student])[0]

    def read_marks(self, cell_id):
        """Each student's manual score and comment, as nbgrader's tables have them."""
        query = """
            SELECT a.student_id, g.manual_score, (
                SELECT manual_comment FROM comment JOIN base_cell ON base_cell.id = cell_id
                WHERE comment.notebook_id = n.id AND name = :cell)
            FROM grade AS g JOIN base_cell AS c ON c.id = g.cell_id AND c.name = :cell
            JOIN submitted_notebook AS n ON n.id = g.notebook_id
            JOIN submitted_assignment AS a ON a.id = n.assignment_id
        """
        with self.open_gradebook() as db:
            return {row[0]: row[1:] for row in db.execute(query, {"cell": cell_id})}

    def set_formgrader_score(self, student, cell_id, score):
        """The write of Formgrader's handler, without the seconds that importing nbgrader takes."""
        with self.open_gradebook() as db:
            db.execute(
                """UPDATE grade SET manual_score = :score, needs_manual_grade = :score IS NULL
                WHERE notebook_id = :notebook
                    AND cell_id IN (SELECT id FROM base_cell WHERE name = :cell)""",
                {"score": score, "notebook": self.get_submission_id(student), "cell": cell_id},
            )

    def get_submission_id(self, student):
        query = """SELECT n.id FROM submitted_notebook AS n
            JOIN submitted_assignment AS a ON a.id = n.assignment_id WHERE a.student_id = ?"""
        with self.open_gradebook() as db:
            return db.execute(query, [student]).fetchone()[0]

    def start_session(self):
        return start_session(self.assignment)

    @contextmanager
    def serve(self, port=0):
        """Run the marking server in a thread."""
        server, loop = MarkingServer(self.start_session(), port), asyncio.new_event_loop()
        task = loop.create_task(server.serve())

        def run_server():
            with asyncio.Runner(loop_factory=lambda: loop) as runner, suppress(CancelledError):
                runner.get_loop().run_until_complete(task)

        thread = threading.Thread(target=run_server, daemon=True)
        thread.start()
        try:
            yield server
        finally:
            loop.call_soon_threadsafe(task.cancel)
            thread.join(60)
