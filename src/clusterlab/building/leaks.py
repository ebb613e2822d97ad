"""Keeps model answers, hidden tests and marking schemes out of the release, on every channel."""

import re
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from clusterlab.core.course import Assignment
from clusterlab.core.errors import BuildError
from clusterlab.core.master import CellKind, Master

# Loose, so that a mistyped marker, which nbgrader would pass over, is found too.
SOLUTION_MARKER_PATTERN = re.compile(
    r"# *(begin|end)[ _]*(solution|hidden)|mark(ing)? scheme|@marks\.test", re.IGNORECASE
)
# Editors and extensions keep outputs, widget state and copies of cells under other keys.
RELEASED_NOTEBOOK_METADATA = {"kernelspec", "language_info", "title", "authors", "rise"}
RELEASED_CELL_METADATA = {
    *("nbgrader", "tags", "deletable", "editable", "jupyter", "collapsed", "scrolled"),
    *("slideshow", "format", "raw_mimetype", "cellView"),
}


def remove_hidden_content(notebook: dict[str, Any]) -> None:
    """Remove what nbgrader leaves behind when it clears the cells' sources."""
    _keep_keys(notebook["metadata"], RELEASED_NOTEBOOK_METADATA)
    for cell, parsed in zip(notebook["cells"], Master(notebook).cells, strict=True):
        _keep_keys(cell["metadata"], RELEASED_CELL_METADATA)
        if cell["cell_type"] == "code" and parsed.kind is not CellKind.GIVEN:
            cell["outputs"], cell["execution_count"] = [], None
        attachments = cell.get("attachments", {})
        _keep_keys(attachments, {n for n in attachments if _shows_attachment(parsed.source, n)})
        if not attachments:
            cell.pop("attachments", None)


def refuse_leaking_cells(notebook: dict[str, Any]) -> None:
    for number, cell in enumerate(Master(notebook).cells, start=1):
        location = f"cell {cell.id or number}"
        _refuse_marker(cell.source, location, "Check its markers and its nbgrader type.")


def refuse_leaking_files(assignment: Assignment, release: Master) -> None:
    """nbgrader releases every file beside the master, a backup or an export of it included."""
    withheld_files = list_withheld_files(assignment, release)
    for name, path in assignment.list_own_files().items():
        if name in withheld_files or _is_ignored(assignment, name):
            continue
        location, remedy = f"source/{assignment.name}/{name}", "Move it out of that directory."
        is_data = _mentions(_join_sources(release), path.name)
        if path.name.startswith(f"{assignment.master_path.stem}.") and not is_data:
            raise BuildError(f"{location} looks like a copy of the master. {remedy}")
        _refuse_marker(path.read_bytes().decode(errors="replace"), location, remedy)


def list_withheld_files(assignment: Assignment, release: Master) -> list[str]:
    """The files that only hidden tests, written answers, marking schemes or omitted parts name."""
    master, own_files = assignment.master, assignment.list_own_files()
    files = own_files | assignment.list_support_files()
    candidates = {name for name in files if name in own_files or not name.startswith("labkit/")}
    modules = {
        name: path.read_text("utf-8", errors="replace")
        for name, path in files.items()
        if name.endswith(".py")
    }
    named = _find_named_files([_join_sources(assignment.complete_master)], candidates, modules)
    # A file that a model answer's code reads is one that the student's code needs.
    public_texts = [
        _join_sources(release),
        *(
            cell.source
            for cell, raw in zip(master.cells, master.notebook["cells"], strict=True)
            if raw["cell_type"] == "code" and cell.kind is not CellKind.TEST
        ),
        *(text for name, text in modules.items() if name not in named),
    ]
    return sorted(named - _find_named_files(public_texts, named, modules))


def _find_named_files(texts: list[str], names: set[str], modules: dict[str, str]) -> set[str]:
    """Those of `names` that `texts` name, directly or through the modules that they name."""
    text = "\n".join(texts)
    named = {name for name in names if _names_file(text, name)}
    module_texts = [modules[name] for name in named if name in modules]
    return named | _find_named_files(module_texts, names - named, modules) if named else named


def _join_sources(notebook: Master) -> str:
    return "\n".join(cell.source for cell in notebook.cells)


def _names_file(text: str, name: str) -> bool:
    path = PurePosixPath(name)
    import_pattern = rf"(?m)^\s*(from|import) .*\b{re.escape(path.stem)}\b"
    is_imported = path.suffix == ".py" and re.search(import_pattern, text) is not None
    return is_imported or _mentions(text, path.name)


def _shows_attachment(source: str, name: str) -> bool:
    pattern = rf"""(?m)attachment:{re.escape(unquote(name))} *([)>"']|$)"""
    return re.search(pattern, unquote(source)) is not None


def _mentions(text: str, name: str) -> bool:
    pattern = rf"(?<![\w.-]){re.escape(unquote(name))}(?![\w-]|\.\w)"
    return re.search(pattern, unquote(text)) is not None


def _is_ignored(assignment: Assignment, name: str) -> bool:
    patterns = assignment.course.config.CourseDirectory.get("ignore", [])
    parts = map(PurePosixPath, PurePosixPath(name).parts)
    return isinstance(patterns, list) and any(p.match(glob) for p in parts for glob in patterns)


def _keep_keys(mapping: dict[str, Any], keys: set[str]) -> None:
    for key in mapping.keys() - keys:
        del mapping[key]


def _refuse_marker(text: str, location: str, remedy: str) -> None:
    if marker := SOLUTION_MARKER_PATTERN.search(text):
        raise BuildError(f"{location} would reach students with '{marker[0]}' in it. {remedy}")
