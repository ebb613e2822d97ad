import hashlib
import os
import shutil

import pytest
from filelock import FileLock
from helpers import ROOT, open_course

from clusterlab.building.cache import compute_input_digest
from clusterlab.cli.main import build_parser
from clusterlab.core.files import remove_tree
from clusterlab.scaffold.template import COURSE_PATHS, copy_course
lazy from clusterlab.nbgrader_adapter.pipelines import build_assignment

# The tests already run in parallel.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
LONGEST_FILES = {"test_audit", "test_handouts", "test_editing", "test_commands", "test_upgrade"}


@pytest.fixture(scope="session")
def built(pytestconfig):
    """A read-only copy of the course after `clusterlab build`, cached until a source changes."""
    digest = hashlib.sha256()
    for assignment in open_course(ROOT).list_assignments():
        digest.update(compute_input_digest(assignment).encode())
    cache = pytestconfig.cache.mkdir("built")
    root, marker = cache / "course", cache / "digest"
    with FileLock(cache / "lock"):
        if not marker.exists() or marker.read_text() != digest.hexdigest():
            marker.unlink(missing_ok=True)
            remove_tree(root)
            copy_course(ROOT, root, [*COURSE_PATHS, "release", "solutions"])
            # nbval runs the committed solutions, so they need not run here as well.
            for assignment in open_course(root).list_assignments():
                build_assignment(assignment, execute_solution=False)
            marker.write_text(digest.hexdigest())
    return root


@pytest.fixture(scope="session")
def new_course(built, tmp_path_factory):
    def copy_built_course(**limits):
        root = tmp_path_factory.mktemp("course")
        shutil.copytree(built, root, dirs_exist_ok=True)
        with (root / "nbgrader_config.py").open("a") as config:
            config.writelines(f"c.Grading.{name} = {value}\n" for name, value in limits.items())
        return open_course(root)

    return copy_built_course


@pytest.fixture
def course(new_course):
    return new_course()


@pytest.fixture
def run_command(monkeypatch):
    """Runs a `clusterlab` command in this process, and returns its output."""

    def run(course, *arguments):
        monkeypatch.chdir(course.root)
        options = build_parser().parse_args(list(map(str, arguments)))
        return "\n".join(options.run(options))

    return run


def pytest_collection_modifyitems(items):
    """Start the longest files first and the unit tests last, so that the cores finish together."""
    items.sort(
        key=lambda item: (item.path.stem not in LONGEST_FILES, item.path.parent.name == "unit")
    )
