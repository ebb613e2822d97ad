"""Replacements for the converters behind nbgrader's commands and Formgrader's buttons."""

import copy
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from nbgrader import converters
from nbgrader.apps.baseapp import NbGrader
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config, LoggingConfigurable

from clusterlab.core.course import Assignment, Course
from clusterlab.core.errors import CourseError, UsageError
from clusterlab.nbgrader_adapter import pipelines
from clusterlab.nbgrader_adapter.options import refuse_unsupported_options
from clusterlab.records.grades import load_class_grades, load_student_grades
from clusterlab.reporting.feedback import write_feedback
from clusterlab.reporting.outdated import remove_outdated_files
from clusterlab.reporting.summary import format_closing_table, format_feedback_run, format_removal


class RefusingCommand(LoggingConfigurable):
    """An nbgrader command that works on a course, and explains an expected failure in its log."""

    coursedir: CourseDirectory
    has_refused = False

    def log_refusal(self, message: str) -> None:
        self.has_refused = True
        self.log.error("%s", message)

    def load_course(self) -> Course:
        # nbgrader only logs an error in the config file, and then drops all of its settings.
        course = Course.find(Path(self.coursedir.root))
        config, application = copy.deepcopy(self.config), self.coursedir.parent
        if isinstance(application, NbGrader) and application.name == "formgrade":
            # Formgrader merges each reading into the last, so a deleted setting would stay.
            config = application.load_config()
        course.config.merge(config)
        course.config.merge(self.get_options())
        return course

    def get_options(self) -> Config:
        """The options that nbgrader's API sets as attributes, or its command line as strings."""
        return Config()


class PipelineCommand(RefusingCommand, converters.BaseConverter):
    """Takes the course, the assignments and the students from nbgrader's options."""

    def start(self) -> None:
        try:
            course, pattern = self.load_course(), self.coursedir.assignment_id
            assignments = [
                assignment
                for assignment in course.list_assignments(pattern)
                if fnmatchcase(assignment.master_path.stem, self.coursedir.notebook_id)
            ]
            if not assignments:
                raise UsageError(f"No master matches {pattern}/{self.coursedir.notebook_id}.ipynb.")
            for line in self.run(assignments):
                self.log.info("%s", line)
        except CourseError as error:
            self.log_refusal(str(error))
            raise converters.NbGraderException(str(error)) from None

    def run(self, assignments: list[Assignment]) -> Iterable[str]:
        """Returns the lines to log."""
        raise NotImplementedError

    def select_students(self, assignments: list[Assignment]) -> list[tuple[Assignment, list[str]]]:
        pattern, excluded = self.coursedir.student_id, self.coursedir.student_id_exclude.split(",")
        selections = []
        for assignment in assignments:
            students = [s for s in assignment.list_students() if s not in excluded]
            if selected := [s for s in students if s == pattern or fnmatchcase(s, pattern)]:
                selections.append((assignment, selected))
        if not selections:
            raise UsageError(f"No submission matches {pattern}/{self.coursedir.assignment_id}.")
        return selections


class GenerateAssignment(PipelineCommand, converters.GenerateAssignment):
    def get_options(self) -> Config:
        options = {"create_assignment": self.create_assignment, "no_database": self.no_database}
        return Config(GenerateAssignment=options)

    def run(self, assignments: list[Assignment]) -> Iterable[str]:
        for assignment in assignments:
            if assignment.get_directory("release").exists() and not self.force:
                yield f"Skipping existing assignment {assignment.name}. To rebuild it, add --force."
                continue
            report = pipelines.build_assignment(assignment)
            yield from (f"Wrote {path}" for path in report.handouts)
            yield from report.list_notes()


class GenerateSolution(PipelineCommand, converters.GenerateSolution):
    def run(self, assignments: list[Assignment]) -> Iterable[str]:
        for assignment in assignments:
            if assignment.get_directory("solution").exists() and not self.force:
                yield f"Skipping existing solution {assignment.name}. To run it again, add --force."
                continue
            pipelines.build_solution(assignment)
            yield f"Wrote {assignment.get_directory('solution')}"


class Autograde(PipelineCommand, converters.Autograde):
    def get_options(self) -> Config:
        return Config(Autograde={"create_student": self.create_student})

    def run(self, assignments: list[Assignment]) -> Iterable[str]:
        for assignment, students in self.select_students(assignments):
            run = pipelines.grade_assignment(assignment, students, force=self.force)
            grades = load_student_grades(assignment, students)
            yield from format_closing_table(assignment, grades, run.graded, run.changes)
            yield from format_removal(remove_outdated_files(load_class_grades(assignment)))


class GenerateFeedback(PipelineCommand, converters.GenerateFeedback):
    def run(self, assignments: list[Assignment]) -> Iterable[str]:
        for assignment, students in self.select_students(assignments):
            refuse_unsupported_options(assignment.course.config, "feedback")
            run = write_feedback(load_class_grades(assignment, students))
            pipelines.apply_permissions(assignment, "GenerateFeedback", run.written)
            yield from format_feedback_run(assignment, run)
            yield from format_removal(remove_outdated_files(load_class_grades(assignment)))
            if not run.written:
                raise UsageError(f"No feedback page was written for {assignment.name}.")
