"""Keeps the gradebook's list of cells equal to the master's, also once there are submissions."""

from typing import Any

from nbformat import NotebookNode, from_dict
from nbgrader.api import Gradebook, MissingEntry, Notebook
from nbgrader.preprocessors import SaveCells
from sqlalchemy import text

from clusterlab.core.course import Assignment, format_database_url
from clusterlab.core.errors import ConfigError
from clusterlab.nbgrader_adapter.patches import patch_schema_version

# The notebook id of a removed cell, and of its marks, gets this prefix. nbgrader then does not
# see them, and they return if the cell does.
REMOVED_PREFIX = "removed:"
CELL_ID_COLUMNS = {"base_cell": "id", "grade": "cell_id", "comment": "cell_id"}


def register_cells(assignment: Assignment, notebook: dict[str, Any]) -> None:
    """`notebook` has its hidden tests and no solutions, as nbgrader stores it."""
    patch_schema_version()
    course, name = assignment.course, assignment.name
    url = format_database_url(course.gradebook_path)
    with Gradebook(url, course.config.CourseDirectory.get("course_id", "")) as gradebook:
        may_create = course.config.GenerateAssignment.get("create_assignment", True)
        if not may_create and name not in [existing.name for existing in gradebook.assignments]:
            raise ConfigError(
                f"The gradebook has no assignment {name}, and create_assignment is False. "
                f"Run 'nbgrader db assignment add {name}'."
            )
        for old_notebook in gradebook.update_or_create_assignment(name).notebooks:
            if old_notebook.name != assignment.master_path.stem:
                gradebook.remove_notebook(old_notebook.name, name)
    location = {"assignment": name, "notebook": assignment.master_path.stem, "db_url": url}
    SaveCellsKeepingGrades().preprocess(from_dict(notebook), {"nbgrader": location})


class SaveCellsKeepingGrades(SaveCells):
    """nbgrader's own step refuses to add or remove a cell once anybody has been graded."""

    def _create_notebook(self, nb: NotebookNode) -> None:
        try:
            notebook = self.gradebook.find_notebook(self.notebook_id, self.assignment_id)
        except MissingEntry:
            notebook = None
        if notebook is not None and notebook.submissions:
            self._synchronize_cells(notebook)
        super()._create_notebook(nb)

    def _synchronize_cells(self, notebook: Notebook) -> None:
        gradebook, db = self.gradebook, self.gradebook.db
        new_cells = {
            "GradeCell": (self.new_grade_cells, gradebook.update_or_create_grade_cell),
            "SolutionCell": (self.new_solution_cells, gradebook.update_or_create_solution_cell),
            "TaskCell": (self.new_task_cells, gradebook.update_or_create_task_cell),
            "SourceCell": (self.new_source_cells, gradebook.update_or_create_source_cell),
        }
        query = text("SELECT id, name, type FROM base_cell WHERE notebook_id IN (:id, :removed_id)")
        ids = {"id": notebook.id, "removed_id": REMOVED_PREFIX + notebook.id}
        for cell_id, name, cell_type in db.execute(query, ids).all():
            prefix = "" if name in new_cells[cell_type][0] else REMOVED_PREFIX
            for table, column in CELL_ID_COLUMNS.items():
                update = f"""UPDATE {table} SET notebook_id = :new || replace(notebook_id, :old, '')
                    WHERE {column} = :cell"""
                db.execute(text(update), {"new": prefix, "old": REMOVED_PREFIX, "cell": cell_id})
        for cell in notebook.source_cells:
            if cell.name not in self.new_source_cells:
                db.delete(cell)
        db.commit()
        for cells, update_or_create in new_cells.values():
            for name, details in cells.items():
                update_or_create(name, self.notebook_id, self.assignment_id, **details)


if "_create_notebook" not in vars(SaveCells):
    raise AttributeError("nbgrader's SaveCells has no method _create_notebook to override")
