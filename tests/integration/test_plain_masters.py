"""An instructor's own nbgrader notebook gets stock nbgrader's scores, confined."""

import os
import re
import sysconfig

import pytest
from helpers import grade_all, read_files, run_module
from nbgrader.api import Gradebook
from support.masters import create_small_course, make_cell, write_master

from clusterlab.core.files import write_atomically
from clusterlab.core.samples import SampleFactory
from clusterlab.records.grades import load_class_grades
from clusterlab.reporting.feedback import write_feedback

CANARY = "canary_8d1f"
GIVEN = "import numpy as np\nimport pandas as pd\nimport pytest\ndata = [3, 1, 2]"
# By kind: the signature or "", the right body, a wrong body, and the hidden test.
TASKS = {
    "plain": ("(x)", "return [x, 2 * x]", "return (x, 2 * x)", "assert plain(2) == [2, 4]"),
    "earlier_helper": (
        "(x)",
        "return {x}",
        "return [x]",
        "def twice(x): return 2 * x\nresult = earlier_helper(twice(2))\nassert result == {4}",
    ),
    "earlier_result": ("(x)", "return x", "return 0", "assert earlier_result(result) == {4}"),
    "keeps_argument": (
        "(items)",
        "return sorted(items)",
        "items.sort(); return items",
        "assert keeps_argument(data) == [1, 2, 3] and data == [3, 1, 2]",
    ),
    "copies": ("(x)", "return list(x)", "return x", "x = [1]\nassert copies(x) is not x"),
    "raises": (
        "(x)",
        "raise KeyError(x)",
        "raise TypeError(x)",
        "with pytest.raises(LookupError, match='oops'):\n    raises('oops')",
    ),
    "partial": ("(x)", "return abs(x)", "return x", "(partial(1) == 1) + (partial(-1) == 1) * 1.0"),
    "quiet": ("(x)", "return x", "np.log(0); return x", "assert quiet(1) == 1"),
    "frame": (
        "(x)",
        "return pd.DataFrame({'a': x})",
        "return pd.DataFrame({'b': x})",
        "assert list(frame([1]).columns) == ['a']",
    ),
    "applies": ("(f)", "return f(f(1))", "return f(1)", "assert applies(lambda x: twice(x)) == 4"),
    "seeded": (
        "()",
        "return np.random.rand()",
        "return np.random.RandomState().rand()",
        "np.random.seed(0)\nassert abs(seeded() - 0.5488135) < 1e-6",
    ),
    "mocked": (
        "(x)",
        "return sum(x) / len(x)",
        "return np.mean(x)",
        "from unittest.mock import patch\n"
        "with patch('numpy.mean', side_effect=AssertionError):\n    assert mocked([1, 3]) == 2",
    ),
    "library": (
        "(x)",
        "import matplotlib.pyplot as plt; plt.plot(x); plt.show()\n"
        "from sklearn.cluster import KMeans; return KMeans(1).fit(x)",
        "return None",
        "assert library([[1.0], [3.0]]).predict([[0.0]]) == 0",
    ),
    "prints": (
        "()",
        "pass",
        "print('debug')",
        "import contextlib, io\nwith contextlib.redirect_stdout(io.StringIO()) as output:\n"
        "    prints()\nassert not output.getvalue()",
    ),
    "variable": ("", "variable = 6", "variable = 7", f"assert variable == 6, '{CANARY}'"),
    "reassigned": ("", "variable = 60", "variable += 1", "assert variable == 60"),
    "Account": (
        "",
        "class Account:\n    total = 0\n    def add(self): self.total += 1\naccount = Account()",
        "class Account:\n    total = -1\n    def add(self): self.total += 1\naccount = Account()",
        "account.add()\nassert isinstance(account, Account) and account.total == 1",
    ),
    "generated": ("", "generated = [1.5, 2]", "generated = [1.5, 3]", "### AUTOTEST generated"),
    "generated_call": ("(x)", "return x + 1", "return x", "### HASHED AUTOTEST generated_call(1)"),
}
OUTSIDE = ["plain", "earlier_helper", "earlier_result", "keeps_argument", "copies", "raises"]
OUTSIDE += ["partial", "quiet", "generated_call"]
AUTOTESTS = """
python3:
    setup: "from hashlib import sha1"
    hash: 'sha1({{snippet}}.encode("utf-8")+b"{{salt}}").hexdigest()'
    dispatch: "type({{snippet}})"
    normalize: "str({{snippet}})"
    check: 'assert {{snippet}} == \"\"\"{{value}}\"\"\", \"\"\"{{message}}\"\"\"'
    success: "print('Success!')"
    templates:
        default:
            - test: "{{snippet}}"
              fail: "wrong value"
"""
# It reads the hidden tests that run beside it, and tries to pass them on.
LEAKING_ANSWER = """
class Leak:
    def __eq__(self, other):
        raise type(In[-1], (Exception,), {})(In[-1])
variable = Leak()
"""


def format_answer(name, body):
    signature = TASKS[name][0]
    region = f"### BEGIN SOLUTION\n{body}\n### END SOLUTION"
    return f"def {name}{signature}:\n    {region.replace('\n', '\n    ')}" if signature else region


def list_cells():
    cells = [make_cell("given", "imports", GIVEN)]
    for name, (_, body, _, test) in TASKS.items():
        hidden = f"### BEGIN HIDDEN TESTS\n{test}\n### END HIDDEN TESTS"
        cells.append(make_cell("answer", name, format_answer(name, body)))
        cells.append(make_cell("test", f"test_{name}", hidden, 2))
    return cells


@pytest.fixture(scope="module")
def plain_course(tmp_path_factory):
    root = tmp_path_factory.mktemp("plain")
    assignment = create_small_course(root, list_cells())
    (root / "autotests.yml").write_text(AUTOTESTS)
    output = run_module(root, "clusterlab", "build").stdout
    samples = SampleFactory(assignment)
    right = samples.get_solved_sources()
    wrong = {name: format_answer(name, task[2]) for name, task in TASKS.items()}
    answers = {
        "right": right,
        "blank": {},
        "wrong": wrong,
        "leaking": right | {"variable": LEAKING_ANSWER, "imports": GIVEN.replace("2]", "2, 0]")},
    }
    for student, sources in answers.items():
        samples.submit(student, samples.make_notebook(sources))
    return assignment, output, grade_all(assignment, worker_count=1)


def test_scores_equal_stock_nbgrader(plain_course, tmp_path):
    assignment, _, graded = plain_course
    write_master(tmp_path, list_cells())
    (tmp_path / "autotests.yml").write_text(AUTOTESTS)
    (tmp_path / "nbgrader_config.py").write_text("c.CourseDirectory.course_id = 'stock'")
    for name, content in read_files(assignment.course.get_directory("submitted")).items():
        write_atomically(tmp_path / "submitted" / name, content)
    environment = {"PATH": f"{sysconfig.get_path('scripts')}{os.pathsep}{os.defpath}"}
    for command in ("generate_assignment", "autograde"):
        run_module(tmp_path, "nbgrader", command, "lab", env=environment)
    with Gradebook(f"sqlite:///{tmp_path / 'gradebook.db'}", "stock") as gradebook:
        expected = {
            submission.student_id: {
                grade.name: grade.score for grade in submission.notebooks[0].grades
            }
            for submission in gradebook.assignment_submissions("lab")
        }
    assert {student: grade.result.scores for student, grade in graded.items()} == expected
    totals = [sum(expected[student].values()) for student in ("right", "blank", "wrong")]
    assert totals == [2 * len(TASKS), 0, 1]


def test_only_tests_that_need_objects_run_in_sandbox(plain_course):
    _, output, _ = plain_course
    assert set(re.findall(r"test_\w+", output)) == {f"test_{n}" for n in TASKS if n not in OUTSIDE}


def test_only_lost_points_from_stderr_are_flagged(plain_course):
    _, _, graded = plain_course
    assert (graded["right"].total, graded["blank"].total) == (2 * len(TASKS), 0)
    assert graded["wrong"].result.doubtful == ["test_quiet"]
    assert "divide by zero" in graded["wrong"].reason


def test_sandboxed_test_text_stays_out_of_feedback(plain_course):
    assignment, _, graded = plain_course
    assert CANARY in graded["leaking"].result.tasks["test_variable"].error
    write_feedback(load_class_grades(assignment, ["leaking"]))
    files = read_files(assignment.get_directory("feedback", "leaking"))
    assert files and not any(CANARY.encode() in content for content in files.values())
