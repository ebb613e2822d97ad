"""What both masters promise: a strict check, proportionate credit and independent display cells."""

import ast
import builtins
import re
import symtable
from functools import partial

import numpy as np
import pytest
from helpers import FIGURES, ROOT, open_course
from support.solved_master import load_solved_master

from clusterlab.core.adaptation import adapt_notebook
from clusterlab.core.master import CellKind, Master

ASSIGNMENTS = ["kmeans_gmm", "gmm_cancer"]
HIDDEN_REGION_PATTERN = re.compile(r"(?s)### BEGIN HIDDEN TESTS(.*)### END HIDDEN TESTS")
# Tasks whose results are labels or rows of X, which a small error cannot affect gradually.
DISCRETE_TASKS = {"kMeansInitCentroids", "kmeans_plus_plus", "findClosestCentroids", "predict"}
PERTURBATIONS = [
    *[partial(np.round, decimals=decimals) for decimals in range(1, 7)],
    *[partial(np.multiply, 1 + error) for error in (1.5e-5, 3e-5, 1e-4, 3e-4)],
    *[partial(np.add, error) for error in (1.5e-5, 3e-5, 1e-4, 3e-4)],
]
# By task: expressions in the right result `r` and the arguments `a`, each with one convention.
CONVENTIONS = {
    "kMeansInitCentroids": ["r.T", "(r[:, None] == a[0]).all(axis=2).argmax(axis=1)"],
    "findClosestCentroids": ["r + 1", "np.eye(len(a[1]))[r]", "(r, 0.5)"],
    "computeCentroids": ["r.T", "r.round(2)", "f(a[0], a[1], a[2] + 1)[1:]"],
    "run_kmeans": ["r[::-1]", "(r[0], r[1] + 1)", "(r[0].T, r[1])", "(*r, [])", "r[0]"],
    "Expectation": ["r.T", "100 * r", "r.round(4)"],
    "Maximization": [
        "(r[2], r[0], r[1])",
        "(r[0], r[2], r[1])",
        "(r[0].T, r[1].T, r[2])",
        "(r[0], r[1], r[2] * len(a[0]))",
        "(r[0], r[1] / (1 - 1 / a[1].sum(axis=0))[:, None, None], r[2])",
    ],
    "GMM_EM": ["r.T", "(0, 1, 2, r)", "r.round(2)"],
    "inertia": ["r / len(a[0])", "r**0.5", "r / 2", "f(a[0], a[1], a[2] - 1)"],
    "kmeans_plus_plus": ["r.T", "(r[:, None] == a[0]).all(axis=2).argmax(axis=1)"],
    "compute_lower_bound": ["-r", "r / len(a[0])", "r / np.log(2)"],
    "compute_silhouette": ["-r", "r.mean()", "r.round(3)"],
    "cluster_probabilities": ["r.T", "100 * r", "r.round(3)"],
    "predict": ["r + 1", "np.eye(a[0].k)[r]"],
    "gmm_fit_step": [
        "(r.pi, r.mu, r.sigma)",
        "r.from_parameters(r.pi, r.mu, (r.sigma.T / (1 - 1 / (r.pi * len(a[1])))).T)",
    ],
    "log_likelihood": ["-r", "r / len(a[1])", "r / np.log(10)", "round(r, 2)"],
    "gmm_fit": ["r[::-1]", "r[0]", "(r[0], r[1][1:])", "(r[0], np.divide(r[1], len(a[1])))"],
    "log_responsibilities": ["r.T", "r / np.log(2)", "-r"],
    "assignment_entropy": ["r / np.log(2)", "r / np.log(10)", "-r", "r.mean()"],
    "bic": [
        "-r",
        "-r / 2",
        "r + np.log(len(a[1]))",
        "r - (a[0].k - 1) * np.log(len(a[1]))",
        "r + a[0].k * a[1].shape[1] * (a[1].shape[1] - 1) / 2 * np.log(len(a[1]))",
        "r + 4 * log_likelihood(*a)",
    ],
    "matched_accuracy": ["100 * r", "round(r * len(a[0]))", "1 - r", "round(r, 2)"],
    "estimate_parameters": [
        "(r.mu, r.sigma, r.pi)",
        "r.from_parameters(r.pi, r.mu, {'full': r.sigma, 'tied': r.sigma[0], "
        "'diag': np.einsum('kii->ki', r.sigma), 'spherical': r.sigma[:, 0, 0]}[a[2]])",
    ],
    "select_model": ["r[::-1]", "(r[0], r[1] * len(a[1]))"],
}
# By assignment: the task that holds the M step, and the tasks that call it.
M_STEPS = {
    "kmeans_gmm": ("Maximization", ["GMM_EM"]),
    "gmm_cancer": ("gmm_fit_step", ["gmm_fit"]),
}


@pytest.fixture(scope="module", params=ASSIGNMENTS)
def master(built, request):
    with load_solved_master(open_course(built).get_assignment(request.param)) as master:
        yield master


def wrap_result(master, name, transform):
    """A namespace in which `name` returns transform(right result, arguments)."""
    function = master.namespace[name]
    return master.namespace | {name: lambda *arguments: transform(function(*arguments), arguments)}


def perturb_floats(perturbation, value, _=None):
    if isinstance(value, tuple):
        return tuple(perturb_floats(perturbation, item) for item in value)
    if type(value).__name__ == "GMModel":
        return value.from_parameters(*map(perturbation, (value.pi, value.mu, value.sigma)))
    return perturbation(value) if np.asarray(value).dtype.kind == "f" else value


def test_small_errors_are_never_right_and_penalised(master):
    for name in master.assignment.master.functions.keys() - DISCRETE_TASKS:
        rejected_count = 0
        for perturbation in PERTURBATIONS:
            namespace = wrap_result(master, name, partial(perturb_floats, perturbation))
            if master.is_right(name, namespace):
                assert master.compute_score(name, namespace) == 1, (name, perturbation)
            else:
                rejected_count += 1
        assert rejected_count > 0, name


@pytest.mark.parametrize("ridge", [1e-6, 5e-6, 1e-5, 2e-5, 5e-5, 1e-4])
def test_ridge_verdict_agrees_with_score(master, ridge):
    name, callers = M_STEPS[master.assignment.name]
    source = master.get_solution(name).replace(
        "/ N_k[k]", f"/ N_k[k] + {ridge} * np.eye(len(centred.T))"
    )
    namespace = master.run_answer("\n".join([source, *map(master.get_solution, callers)]))
    # Under other names, so that the hidden tests cannot substitute their reference M step.
    for caller in callers:
        namespace["m_step"] = namespace[name]
        exec(master.get_solution(caller).replace(f"{name}(", "m_step("), namespace)
    for task in [name, *callers]:
        is_right = master.is_right(task, namespace)
        assert not is_right or master.compute_score(task, namespace) == 1, task
        assert is_right or ridge > 1e-6, task
    assert ridge < 5e-5 or not master.is_right(name, namespace)


def test_one_convention_keeps_half(master):
    for name in master.assignment.master.functions:
        for expression in CONVENTIONS[name]:
            transform = eval(
                f"lambda r, a: {expression}", master.namespace | {"f": master.namespace[name]}
            )
            namespace = wrap_result(master, name, transform)
            assert 0.5 <= master.compute_score(name, namespace) < 1, (name, expression)
            assert not master.is_right(name, namespace), (name, expression)


@pytest.mark.parametrize("expression", ["0", "1.0", "a[0]", "a", "[]", "'text'", "{}"])
def test_trivial_answer_earns_under_half(master, expression):
    for name in master.assignment.master.functions:
        namespace = master.namespace | {name: eval(f"lambda *a: {expression}")}
        assert master.compute_score(name, namespace) < 0.5, name


def passes_hidden_tests(master, regions):
    namespace = dict(master.namespace)
    for region in regions:
        exec(region, namespace)
        if not all(outcome.passed for outcome in namespace["marks"].outcomes):
            return False
    return True


def test_hidden_tests_compare_every_handout_figure(master):
    """Each figure is a literal, and the model answers fail once it is changed."""
    regions = [
        ast.unparse(ast.parse(HIDDEN_REGION_PATTERN.search(cell.source)[1]))
        for cell in master.assignment.master.tests
        if "the worked example" in cell.source
    ]
    assert passes_hidden_tests(master, regions)
    for name, figure in FIGURES[master.assignment.name].items():
        changed = np.array(figure)
        changed.flat[-1] += 1 if changed.dtype.kind == "i" else 0.001
        # A scalar is ambiguous without its name.
        prefix = "= " if changed.ndim else f" {name} = "
        old, new = f"{prefix}{figure}\n", f"{prefix}{changed.tolist()}\n"
        assert old in "".join(regions), name
        assert not passes_hidden_tests(master, [r.replace(old, new) for r in regions]), name


def list_global_reads(table):
    names = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return names.union(*map(list_global_reads, table.get_children()))


def analyse_names(source):
    """The global names that `source` binds, and the others that it reads."""
    table = symtable.symtable(source, "cell", "exec")
    bound = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
    return bound, list_global_reads(table) - bound


@pytest.mark.parametrize(
    "omitted_parts", [[], ["further"], ["challenge"], ["further", "challenge"]]
)
@pytest.mark.parametrize("name", ASSIGNMENTS)
def test_cells_need_no_display_cell_or_omitted_part(name, omitted_parts):
    notebook = Master.read(open_course(ROOT).get_assignment(name).master_path).notebook
    adapted = Master(adapt_notebook(notebook, omitted_parts))
    defined, hidden_names, helper_reads = set(dir(builtins)), set(), {}
    for cell in adapted.get_cells(CellKind.GIVEN, CellKind.ANSWER, CellKind.TEST):
        bound, reads = analyse_names(cell.source)
        statements = ast.parse(cell.source).body
        if cell.kind is CellKind.TEST:
            assert reads <= defined | hidden_names, cell.id
            hidden_names |= bound
        elif "ready(" in cell.source:
            (block,) = statements
            assert reads <= defined and not bound & defined, cell.id
            reads = reads.union(*(helper_reads.get(read, ()) for read in reads))
            assert reads & adapted.functions.keys() == {n.id for n in block.test.args}, cell.id
        else:
            assert reads <= defined, cell.id
            defined |= set() if cell.id.startswith("show-") else bound
            if cell.kind is CellKind.GIVEN:
                helper_reads |= {
                    statement.name: analyse_names(ast.unparse(statement))[1]
                    for statement in statements
                    if isinstance(statement, ast.FunctionDef)
                }
    omitted_functions = Master(notebook).functions.keys() - adapted.functions.keys()
    text = "\n".join(cell.source for cell in adapted.get_cells(CellKind.TEXT))
    assert not omitted_functions & set(re.findall(r"`(\w+)`", text))


@pytest.mark.parametrize("name", ASSIGNMENTS)
def test_points_and_marking_schemes(name):
    master = open_course(ROOT).get_assignment(name).master
    assert master.points == 100
    for cell in master.get_cells(CellKind.QUESTION):
        assert sum(map(int, re.findall(r"(?m)^- (\d+): ", cell.source))) == cell.points, cell.id
