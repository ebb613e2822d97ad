"""In Formgrader, only a score or the Resolve button settles a cell that needs attention."""

import json
from pathlib import Path

from nbgrader.api import Grade, MissingEntry
from nbgrader.server_extensions.formgrader import apihandlers, base, handlers
from nbgrader.server_extensions.formgrader.base import BaseHandler, check_notebook_dir, check_xsrf
from tornado import web

from clusterlab.nbgrader_adapter.formgrader_totals import TotalsApi
from clusterlab.nbgrader_adapter.patches import replace_attribute
from clusterlab.storage.results import read_result

STOCK_SCRIPTS = Path(handlers.static_path, "js")
# What formgrader.js overrides, by the script that defines it.
PATCHED_DEFINITIONS = {
    "formgrade.js": ["FormGrader.prototype.save ="],
    "formgrade_models.js": ["var GradeUI =", "render:", '"click .mark-graded"', "finished_saving"],
}


def patch_formgrader() -> None:
    for name, definitions in PATCHED_DEFINITIONS.items():
        script = (STOCK_SCRIPTS / name).read_text("utf-8")
        for definition in definitions:
            if definition not in script:
                raise AttributeError(f"nbgrader's {name} has no '{definition}' to patch")
    replace_attribute(apihandlers.GradeHandler, "put", put_grade)
    replace_attribute(base, "NbGraderAPI", TotalsApi)
    route = (r"/formgrader/static/js/formgrade\.js", ScriptHandler)
    if route not in handlers.default_handlers:
        replace_attribute(handlers, "default_handlers", [route, *handlers.default_handlers])


class ScriptHandler(web.RequestHandler):
    """Serves nbgrader's script for the marking page, followed by our overrides."""

    def get(self) -> None:
        scripts = STOCK_SCRIPTS / "formgrade.js", Path(__file__).with_suffix(".js")
        self.set_header("Content-Type", "text/javascript; charset=utf-8")
        self.set_header("Cache-Control", "no-cache")
        self.write(b"\n".join(path.read_bytes() for path in scripts))


def _put_grade(handler: BaseHandler, grade_id: str) -> None:
    """nbgrader's handler clears needs_manual_grade on any save of a cell with an auto score."""
    try:
        grade = handler.gradebook.find_grade_by_id(grade_id)
    except MissingEntry:
        raise web.HTTPError(404) from None
    handler.gradebook.db.refresh(grade)
    body = handler.get_json_body()
    had_score = grade.manual_score is not None
    grade.manual_score, grade.extra_credit = body.get("manual_score"), body.get("extra_credit")
    if grade.manual_score is not None:
        grade.needs_manual_grade = False
    elif grade.auto_score is None:
        grade.needs_manual_grade = True
    elif body.get("resolve"):
        grade.needs_manual_grade = False
    elif had_score:
        grade.needs_manual_grade = _is_doubtful(handler, grade)
    handler.gradebook.db.commit()
    handler.write(json.dumps(grade.to_dict()))


def _is_doubtful(handler: BaseHandler, grade: Grade) -> bool:
    directories = handler.coursedir
    step, student = directories.autograded_directory, grade.student.id
    result = read_result(Path(directories.format_path(step, student, grade.assignment.name)))
    return result is not None and grade.name in result.doubtful_cells


put_grade = web.authenticated(check_xsrf(check_notebook_dir(_put_grade)))
