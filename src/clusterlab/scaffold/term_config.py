"""Edits a copied nbgrader_config.py, so that it has no past due dates and shares no store."""

import ast
import re
import tokenize
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from clusterlab.core.course import CONFIG_FILE, Course
from clusterlab.core.errors import ConfigError
from clusterlab.core.late_policy import load_late_policy

STEPS = "source source_with_tests release solution submitted autograded feedback".split()  # noqa: SIM905


def list_stores(course: Course) -> dict[str, Path]:
    """The paths that commands write to, by setting."""
    paths = {f"CourseDirectory.{step}_directory": course.get_directory(step) for step in STEPS}
    paths["CourseDirectory.db_url"] = course.gradebook_path
    paths["CourseDirectory.root"] = course.root / course.config.CourseDirectory.get("root", "")
    paths["Exchange.root"] = course.root / course.config.Exchange.get("root", "exchange")
    return {setting: path.resolve() for setting, path in paths.items()}


def adapt_config(original: Course, root: Path) -> tuple[Course, list[str]]:
    """Returns the copy in `root`, loaded with its new config, and a notice for each change."""
    shared = _list_external_stores(Course.find(root))
    notices = [
        f"Removed c.{setting}, so that the terms do not share {path}. The default applies."
        for setting, path in shared.items()
    ]
    if shared:
        _rewrite_config(root, shared)
    due, now = dict(original.config.LatePolicy.get("due", {})), datetime.now(UTC)
    for assignment in original.list_assignments():
        if (time := load_late_policy(assignment).due) and time < now:
            notices.append(
                f"Removed the due date of {assignment.name}, {due.pop(assignment.name)}."
            )
    if due != original.config.LatePolicy.get("due", {}):
        # The last assignment also overrides dates that were set through an alias.
        addition = f"\n# Add this term's due dates here.\nc.LatePolicy.due = {due!r}\n"
        _rewrite_config(root, ["LatePolicy.due"], addition)
    copy = Course.find(root)
    for setting, path in _list_external_stores(copy).items():
        raise ConfigError(
            f"c.{setting} would make both terms use {path}. Make it relative to the course"
        )
    if copy.config.LatePolicy.get("due", {}) != due:
        raise ConfigError("c.LatePolicy.due would keep a past date. Remove it")
    return copy, notices


def _list_external_stores(course: Course) -> dict[str, Path]:
    stores = list_stores(course)
    return {name: path for name, path in stores.items() if not path.is_relative_to(course.root)}


def _rewrite_config(root: Path, settings: Iterable[str], addition: str = "") -> None:
    """Delete each statement that sets or modifies one of `settings`, and append `addition`."""
    with tokenize.open(root / CONFIG_FILE) as file:
        text, encoding = file.read(), file.encoding
    pattern = re.compile(rf"(del )?\w+\.({'|'.join(map(re.escape, settings))})\b")
    statements = [
        node
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.stmt) and pattern.match(ast.unparse(node))
    ]
    lines = text.encode().splitlines(keepends=True)  # Column offsets count UTF-8 bytes.
    for node in sorted(statements, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
        needs_statement = before or after.lstrip().startswith(b";")
        lines[first : last + 1] = [before + b"pass" + after] if needs_statement else []
    (root / CONFIG_FILE).write_text(b"".join(lines).decode() + addition, encoding)
