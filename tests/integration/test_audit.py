"""The tests of the tests, through the real grader."""

from collections import Counter

import pytest
from helpers import ASSIGNMENTS, FIGURES, get_lost_points, grade_all, run_module
from support.masters import create_small_course, make_answer, make_cell

from clusterlab.building.variant_grading import evaluate_variants
from clusterlab.cli.build import format_audit
from clusterlab.core.catalogue import AnswerVariant
from clusterlab.core.files import write_atomically
from clusterlab.core.master import Master
from clusterlab.core.samples import SampleFactory
from clusterlab.nbgrader_adapter.pipelines import audit_assignment

# Mutants that are right answers too, as (function, text in the mutant's name).
EQUIVALENT_MUTANTS = [
    # Any finite point will do for an empty cluster.
    ("computeCentroids", "np.zeros -> np.ones"),
    # Every entry is overwritten.
    ("Maximization", "np.zeros -> np.ones"),
    # A common factor changes no ranking and no probability.
    ("findClosestCentroids", ").mean"),
    ("kmeans_plus_plus", "** 2).mean"),
    # This stands in for a probability of 0, which multiplies its logarithm.
    ("assignment_entropy", "1 -> 2"),
    # An unused label changes nothing.
    ("matched_accuracy", "1 -> 2"),
    # The weighted deviations sum to 0, so a shift of the other factor cancels.
    ("estimate_parameters", "X - mu[k] -> X"),
    ("estimate_parameters", "mu[k] -> mu[0]"),
    # This only avoids 0 / 0 for a cluster of one point, whose score is set to 0 afterwards.
    ("compute_silhouette", "1 -> 0 in: a = "),
]


@pytest.fixture(scope="module", params=ASSIGNMENTS)
def assignment(request, new_course):
    return new_course().get_assignment(request.param)


@pytest.fixture(scope="module")
def report(assignment):
    report = audit_assignment(assignment)
    print(*format_audit(assignment.name, report), sep="\n")
    return report


def test_catalogue_covers_every_function(assignment, report):
    for results, minimum in [(report.styles, 2), (report.mistakes, 3), (report.mutants, 1)]:
        counts = Counter(result.variant.function for result in results)
        assert [name for name in assignment.master.functions if counts[name] < minimum] == []
    assert None not in {result.state for result in report.styles}


def test_audit_finds_no_fault(report):
    assert sum(not result.is_passed for result in report.near_misses) >= 20
    assert report.list_faults() == []


def test_every_surviving_mutant_is_a_right_answer(report):
    survivors = [(result.variant.function, result.variant.name) for result in report.survivors]
    assert len(report.mutants) > 60
    assert [
        (function, name)
        for function, name in survivors
        if not any(function == known and text in name for known, text in EQUIVALENT_MUTANTS)
    ] == []


def test_mistake_costs_points_only_in_its_own_task(assignment, report):
    """Every third function is wrong in a notebook, so most have right neighbours to harm."""
    samples, functions = SampleFactory(assignment), list(assignment.master.functions)
    expected = {}
    for start in range(3):
        for index in range(3):
            results = [
                [r for r in report.mistakes if r.variant.function == function][index]
                for function in functions[start::3]
            ]
            sources = {result.variant.function: result.variant.source for result in results}
            student = f"sample-{start}-{index}"
            samples.submit(student, samples.make_notebook(samples.get_solved_sources() | sources))
            expected[student] = {
                r.variant.function: r.lost_points for r in results if r.lost_points
            }
    grades = grade_all(assignment)
    assert {student: get_lost_points(grade) for student, grade in grades.items()} == expected


def test_returning_the_published_figures_earns_nothing(assignment):
    constants = {
        "findClosestCentroids": "F['first_10_labels']",
        "computeCentroids": "F['centroids_after_one_update']",
        "Expectation": "F['first_10_gamma_' + ('at_start' if arguments[2][0, 0, 0] == 1 "
        "else 'after_100_iterations')]",
        "Maximization": "[F[p + '_after_one_step'] for p in ('mu', 'sigma', 'alpha')]",
        "cluster_probabilities": "F['cluster_probabilities']",
        "gmm_fit_step": "GMModel.from_parameters("
        "[0.5, 0.5], F['mu_after_one_step'], F['sigma_after_one_step'])",
    }
    header = f"F = {FIGURES[assignment.name]}"
    variants = [
        AnswerVariant(name, "constant", f"{header}\ndef {name}(*arguments):\n    return {value}")
        for name, value in constants.items()
        if name in assignment.master.functions
    ]
    release = Master.read(assignment.get_directory("release") / assignment.master_path.name)
    points = {function: cell.points for cell, function in assignment.master.tests.items()}
    results = evaluate_variants(assignment, assignment.master, release, variants)
    assert [r.lost_points for r in results] == [points[v.function] for v in variants] != []
    assert [title for r in results for title in r.failed_tests if "worked example" in title] == []


WEAK_TEST = """check(halve)
### BEGIN HIDDEN TESTS
from labkit.marking import Marks, expect
marks = Marks(halve)
marks.test(1, "a small number")(lambda run: expect(run(0.001), 0.0005))
marks.total()
### END HIDDEN TESTS"""
WEAK_EXAMPLES = """import numpy as np
EXAMPLES = {"halve": {"x = 4": lambda f: {"the result": np.asarray(f(4.0))}}}
"""
WEAK_CATALOGUE = """
right = { product = "return 0.5 * x", floor = "return x // 2" }
mistake = [
    { name = "the sign is dropped", hint = "?", change = [["* x", "* abs(x)"]] },
    { name = "it subtracts", hint = "?", change = [["0.5 * x", "x - 2"]] },
]
"""


def test_audit_command_reports_each_kind_of_fault(tmp_path):
    cells = [
        make_cell("given", "imports", "from labkit import check"),
        make_answer("halve", "1 * x / 2"),
        make_cell("test", "test_halve", WEAK_TEST, 2),
    ]
    create_small_course(tmp_path, cells, labkit=True)
    write_atomically(tmp_path / "catalogue/lab/examples.py", WEAK_EXAMPLES.encode())
    write_atomically(tmp_path / "catalogue/lab/halve.toml", WEAK_CATALOGUE.encode())
    process = run_module(tmp_path, "clusterlab", "audit", check=False)
    assert process.returncode == 1
    for text in [
        "lab: 1 of 2 right styles accepted, 1 of 2 mistakes caught, 0 of 2 named",
        "'floor': loses 2 points (a small number)",
        "'the sign is dropped': passes every hidden test",
        "'it subtracts': is Right in its check, but loses 2 points",
        "np.round(x, 2)': is Right in its check, but loses 2 points",
        "  halve, model answer, 1 * x -> x in: return 1 * x / 2",
    ]:
        assert text in process.stdout
