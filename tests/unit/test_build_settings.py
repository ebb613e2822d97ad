"""nbgrader's options, and the catalogue's format."""

import pytest
from helpers import open_course
from support.masters import create_small_course, list_plain_cells
from support.released_course import extract_released_course

from clusterlab.building.staging import stage_assignment
from clusterlab.core.catalogue import read_catalogue
from clusterlab.core.errors import BuildError, ConfigError, UsageError
from clusterlab.core.files import remove_tree, write_atomically
from clusterlab.nbgrader_adapter.options import refuse_unsupported_options
from clusterlab.scaffold.template import create_course
from clusterlab.scaffold.upgrade import upgrade_course


@pytest.mark.parametrize(
    ("step", "line", "message"),
    [
        ("grading", "c.Execute.enabled = False", "--no-execute"),
        ("grading", "c.ExecutePreprocessor.kernel_name = 'ir'", "ExecutePreprocessor.kernel_name"),
        ("grading", "c.Autograde.autograde_preprocessors = []", "autograde_preprocessors"),
        ("grading", "c.Autograde.sanitize_preprocessors = []", "sanitize_preprocessors"),
        ("grading", "c.BaseConverter.post_convert_hook = print", "post_convert_hook"),
        ("grading", "c.IgnorePattern.pattern = 'x'", "IgnorePattern.pattern"),
        ("feedback", "c.GenerateFeedback.preprocessors = []", "GenerateFeedback.preprocessors"),
        ("build", "c.CourseDirectory.directory_structure = '{student_id}'", "directory_structure"),
    ],
)
def test_unsupported_option_is_refused_by_name(tmp_path, step, line, message):
    honoured = ["c.Execute.timeout = 9", "c.OverwriteCells.add_missing_cells = True"]
    assignment = create_small_course(tmp_path / "honoured", list_plain_cells(), *honoured)
    refuse_unsupported_options(assignment.course.config, step)
    assignment = create_small_course(tmp_path / "refused", list_plain_cells(), line)
    with pytest.raises(ConfigError, match=f"{message}.* is not supported"):
        refuse_unsupported_options(assignment.course.config, step)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["c.ExecutePreprocessor.timeout = 120"], (120, 120, 600)),
        (["c.ExecutePreprocessor.timeout = 120", "c.Execute.timeout = '2'"], (2, 2, 300)),
        (["c.Execute.timeout = 20", "c.Grading.seconds_per_call = 1"], (1, 20, 300)),
    ],
)
def test_nbgrader_timeout_sets_the_default_limits(tmp_path, lines, expected):
    limits = create_small_course(tmp_path, list_plain_cells(), *lines).course.grading
    assert (limits.seconds_per_call, limits.seconds_per_task) == expected[:2]
    assert limits.seconds_per_submission == expected[2]


@pytest.mark.parametrize("timeout", [None, -1])
def test_unlimited_timeout_is_refused(tmp_path, timeout):
    assignment = create_small_course(tmp_path, list_plain_cells(), f"c.Execute.timeout = {timeout}")
    with pytest.raises(ConfigError, match="needs a time limit"):
        _ = assignment.course.grading


def test_staging_refuses_a_course_that_needs_an_upgrade(tmp_path):
    assignment = extract_released_course(tmp_path).get_assignment("kmeans_gmm")
    write_atomically(tmp_path / "labkit" / "diagnosis.py", b"# Edited.")
    with pytest.raises(UsageError, match="run 'clusterlab upgrade'"):
        stage_assignment(assignment)


@pytest.mark.parametrize("origin", ["init", "clone", "upgrade", "plain"])
def test_own_diagnosis_module_needs_no_upgrade(tmp_path, origin):
    if origin == "init":
        create_course(tmp_path)
        remove_tree(tmp_path / "labkit")
        write_atomically(tmp_path / "labkit" / "checks.py", b"")
    elif origin == "upgrade":
        upgrade_course(extract_released_course(tmp_path))
    else:
        create_small_course(tmp_path, list_plain_cells(), labkit=origin == "clone")
    write_atomically(tmp_path / "labkit" / "diagnosis.py", b"LABELS = ['benign', 'malignant']")
    assert not open_course(tmp_path).needs_upgrade


CATALOGUE = """[right]
sum = "return x + x"
[[mistake]]
name = "it squares"
hint = "Add."
change = [["+", "*"]]
"""


def read_variants(root, text):
    write_atomically(root / "catalogue" / "lab" / "double.toml", text.encode())
    return read_catalogue(create_small_course(root, list_plain_cells()))


def test_catalogue_saved_on_windows(tmp_path):
    _, mistake = read_variants(tmp_path, "\ufeff" + CATALOGUE.replace("\n", "\r\n"))
    assert (mistake.source, mistake.hint) == ("def double(x):\n    return x * x", "Add.")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hint", "hnit", "unknown field `hnit`"),
        ('"+", "*"', '"-", "*"', "changes '-', which is not in the style 'sum'"),
        ("hint =", 'of = "loop"\nhint =', r"style 'loop', which \[right\] does not have"),
        ("[right]", "[right", "line 1"),
    ],
)
def test_invalid_catalogue_names_the_cause(tmp_path, old, new, message):
    with pytest.raises(BuildError, match=f"double.toml is not a valid catalogue.*{message}"):
        read_variants(tmp_path, CATALOGUE.replace(old, new))
