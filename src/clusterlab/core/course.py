"""A course directory: its settings, its assignments and the paths of their files."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, Self
from urllib.parse import unquote

from traitlets.config import Config
from traitlets.config.loader import PyFileConfigLoader
lazy from filelock import FileLock, Timeout

from clusterlab.core.adaptation import (
    STANDARD_PARTS,
    AdaptationSettings,
    adapt_notebook,
    list_tags,
)
from clusterlab.core.errors import BuildError, ConfigError, StorageError, UsageError
from clusterlab.core.master import Master
from clusterlab.core.settings import GradingSettings, parse_section
from clusterlab.core.staged_files import KNOWN_OUTPUTS, find_staged_copies

CONFIG_FILE = "nbgrader_config.py"
MANIFEST_FILE = ".clusterlab-manifest.json"
CACHE_DIRECTORY = ".clusterlab"
RUNTIME_DIRECTORY = Path(__file__).parents[1] / "runtime"
UNRELEASED_PATH_PATTERN = re.compile(r"(^|/)(\.|__pycache__)")


def format_database_url(path: PurePath) -> str:
    """Escape only what SQLAlchemy interprets: `nbgrader db upgrade` reads the path literally."""
    return "sqlite:///" + str(path).replace("%", "%25").replace("?", "%3F")


@dataclass
class Course:
    root: Path
    config: Config

    @classmethod
    def find(cls, start: Path) -> Self:
        """Load the course that contains the directory `start`."""
        for root in [start.resolve(), *start.resolve().parents]:
            if (root / CONFIG_FILE).is_file():
                try:
                    return cls(root, PyFileConfigLoader(CONFIG_FILE, str(root)).load_config())
                except Exception as error:
                    cause = f"{type(error).__name__}: {error}"  # An OSError's repr omits the path.
                    raise ConfigError(f"{root / CONFIG_FILE} raised {cause}") from error
        raise UsageError(
            f"This is not a course directory: it has no {CONFIG_FILE}. "
            "Make one with 'clusterlab init DIR'."
        )

    def get_directory(self, step: str) -> Path:
        """The directory of an nbgrader step: source, release, submitted and so on."""
        return self.root / str(self.config.CourseDirectory.get(f"{step}_directory", step))

    @property
    def gradebook_path(self) -> Path:
        url: str = self.config.CourseDirectory.get("db_url", "sqlite:///gradebook.db")
        if not url.startswith("sqlite:///"):
            raise ConfigError("clusterlab needs an SQLite gradebook: remove the db_url setting.")
        return self.root / unquote(url.removeprefix("sqlite:///").partition("?")[0])

    @cached_property
    def grading(self) -> GradingSettings:
        """`c.Grading`. nbgrader's timeout for a cell is the default for a call and for a task."""
        section = dict(self.config.Grading)
        execution = dict(self.config.ExecutePreprocessor) | dict(self.config.Execute)
        if "timeout" in execution:
            timeout = execution["timeout"]
            # Values from nbgrader's command line are strings.
            if not re.fullmatch(r"[1-9]\d*(\.\d*)?", str(timeout)):
                raise ConfigError(
                    f"c.ExecutePreprocessor.timeout = {timeout!r} is not supported: submitted "
                    "code needs a time limit. Give a number of seconds, 1 or more."
                )
            timeout = float(timeout)
            total = max(GradingSettings().seconds_per_submission, 5 * timeout)
            defaults = {"seconds_per_call": timeout, "seconds_per_task": timeout}
            section = defaults | {"seconds_per_submission": total} | section
        return parse_section("Grading", section, GradingSettings)

    @cached_property
    def adaptation(self) -> AdaptationSettings:
        settings = parse_section("Adaptation", self.config.Adaptation, AdaptationSettings)
        if isinstance(settings.leave_out, dict):
            names = [assignment.name for assignment in self.list_assignments()]
            for name in settings.leave_out.keys() - names:
                raise ConfigError(
                    f"c.Adaptation.leave_out names '{name}', which is not an assignment. "
                    f"Choose from: {', '.join(names)}."
                )
        return settings

    @property
    def needs_upgrade(self) -> bool:
        """Release 1.0 copied its harness into each course, where later ones import the runtime."""
        # `upgrade` writes the manifest, so it always clears this condition.
        if (self.root / MANIFEST_FILE).exists():
            return False
        labkit = self.root / "labkit"
        has_harness = all((labkit / name).exists() for name in ("checks.py", "diagnosis.py"))
        return has_harness and not any(
            b"labkit.runtime" in path.read_bytes() for path in labkit.glob("*.py")
        )

    def list_assignments(self, pattern: str = "*") -> list[Assignment]:
        notebooks = self.get_directory("source").glob(f"{pattern}/*.ipynb")
        return [Assignment(self, name) for name in sorted({path.parent.name for path in notebooks})]

    def get_assignment(self, name: str) -> Assignment:
        assignments = {assignment.name: assignment for assignment in self.list_assignments()}
        if Path(name).name not in assignments:
            names = ", ".join(assignments)
            raise UsageError(f"There is no assignment '{name}'. Choose from: {names}.")
        return assignments[Path(name).name]

    def select_assignments(self, name: str | None) -> list[Assignment]:
        return [self.get_assignment(name)] if name else self.list_assignments()

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Exclude other writing commands. The operating system releases the lock after a kill."""
        try:
            acquired = FileLock(self.root / ".clusterlab.lock").acquire(timeout=1)
        except Timeout:
            raise StorageError(
                "Another command is building, collecting or grading in this course. "
                "Try again when it has finished."
            ) from None
        with acquired:
            yield


@dataclass
class Assignment:
    course: Course
    name: str

    def get_directory(self, step: str, student: str = "") -> Path:
        return self.course.get_directory(step) / student / self.name

    @cached_property
    def master_path(self) -> Path:
        notebooks = sorted(self.get_directory("source").glob("*.ipynb"))
        if len(notebooks) != 1:
            names = ", ".join(path.name for path in notebooks)
            raise BuildError(f"source/{self.name} must hold one notebook, but holds: {names}.")
        return notebooks[0]

    @cached_property
    def complete_master(self) -> Master:
        """The master with nbgrader's header and footer, and with no part left out."""
        notebook = Master.read(self.master_path).notebook
        header, footer = map(self._read_included_cells, ("header", "footer"))
        return Master(notebook | {"cells": [*header, *notebook["cells"], *footer]})

    @cached_property
    def master(self) -> Master:
        """`complete_master`, adapted as `c.Adaptation` says."""
        notebook = self.complete_master.notebook
        omitted_parts = self.course.adaptation.get_omitted_parts(self.name)
        for part in set(omitted_parts) - list_tags(notebook) - set(STANDARD_PARTS):
            raise ConfigError(
                f"c.Adaptation.leave_out names '{part}', but no cell of {self.name} has that tag. "
                f"The standard parts are: {', '.join(STANDARD_PARTS)}."
            )
        try:
            return Master(adapt_notebook(notebook, omitted_parts))
        except BuildError as error:
            raise BuildError(f"In {self.master_path.name}, {error}.") from None

    def _read_included_cells(self, setting: str) -> list[dict[str, Any]]:
        path = self.course.config.IncludeHeaderFooter.get(setting)
        return Master.read(self.course.root / path).notebook["cells"] if path else []

    @property
    def cache_directory(self) -> Path:
        return self.course.root / CACHE_DIRECTORY / self.name

    @property
    def catalogue_directory(self) -> Path:
        return self.course.root / "catalogue" / self.name

    def list_students(self) -> list[str]:
        """The students who have a directory for this assignment in submitted/."""
        directories = self.course.get_directory("submitted").glob(f"*/{self.name}")
        return sorted(path.parent.name for path in directories if path.is_dir())

    @property
    def master_text(self) -> str:
        return "".join(cell.source for cell in self.master.cells)

    def list_course_files(self) -> dict[str, Path]:
        """The course's labkit and data files that the master uses, by path relative to it."""
        root, text = self.course.root, self.master_text
        paths = [path for path in root.glob("data/*") if f"data/{path.name}" in text]
        if paths:
            paths.append(root / "data" / "README.md")
        files = {}
        if "labkit" in text:
            paths += root.glob("labkit/*.py")
            files["labkit/assignment_examples.py"] = self.catalogue_directory / "examples.py"
            for path in RUNTIME_DIRECTORY.rglob("*.py"):
                files[f"labkit/runtime/{path.relative_to(RUNTIME_DIRECTORY).as_posix()}"] = path
        files |= {path.relative_to(root).as_posix(): path for path in paths}
        return {name: path for name, path in sorted(files.items()) if path.is_file()}

    def list_support_files(self) -> dict[str, Path]:
        """`list_course_files`, but the instructor's own file beside the master takes precedence."""
        source, copies = self.get_directory("source"), find_staged_copies(self)
        files = self.list_course_files()
        overrides = {n: source / n for n in files if n not in copies and (source / n).is_file()}
        # data/README.md credits the course's data, so it is released only with some of that.
        data_names = {name for name in files if name.startswith("data/")} - {"data/README.md"}
        if data_names and data_names <= overrides.keys():
            files.pop("data/README.md", None)
        return files | overrides

    def list_own_files(self) -> dict[str, Path]:
        """The other files beside the master, which are released with it, by relative path."""
        source = self.get_directory("source")
        excluded = {*self.list_course_files(), *find_staged_copies(self), KNOWN_OUTPUTS}
        paths = {path.relative_to(source).as_posix(): path for path in source.rglob("*")}
        return {
            name: path
            for name, path in paths.items()
            if path.is_file() and path != self.master_path and name not in excluded
            if not UNRELEASED_PATH_PATTERN.search(name)
        }

    @cached_property
    def source_digest(self) -> str:
        """Changes with any input of build. Grades depend on less: see `grading_inputs`."""
        catalogue = {path.name: path for path in self.catalogue_directory.glob("*.toml")}
        files = self.list_own_files() | self.list_support_files() | catalogue
        cells = [
            (cell.source, cell.id, cell.kind, cell.points, raw.get("attachments"))
            for cell, raw in zip(self.master.cells, self.master.notebook["cells"], strict=True)
        ]
        digest = hashlib.sha256(json.dumps(cells).encode())
        for name, path in sorted(files.items()):
            digest.update(name.encode() + hashlib.sha256(path.read_bytes()).digest())
        return digest.hexdigest()
