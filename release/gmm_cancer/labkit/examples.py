"""The inputs that `check` tries on each function, and how it reads each result.

An example is a description, which follows the word "With", and a trial. The trial calls the
function and returns the named arrays to compare, or raises `Wrong`. The right values are not
here: `clusterlab build` records them in known_outputs.json.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from labkit import chance
from labkit.answers import Function, array, fields, labels, probabilities, unpack
from labkit.scenes import Scene, scene, slow_kmeans

Values = dict[str, np.ndarray]
Trial = Callable[[Function], Values | None]


def each_shape(trial: Callable[[Scene, Function], Values], N: int = 14) -> dict[str, Trial]:
    """One size changes at a time, so that a hard-coded size gives itself away."""
    return {
        f"N = {N} points, D = {D} and K = {K}": partial(trial, scene(D + 10 * K, N, D, K))
        for D, K in [(2, 3), (4, 3), (2, 5)]
    }


def edges(trial: Callable[[Scene, Function], Values], one_point: bool = True) -> dict[str, Trial]:
    sizes = [(9, 1, 3), (9, 2, 1)] + [(1, 2, 3)] * one_point
    return {f"N = {N}, D = {D} and K = {K}": partial(trial, scene(7, N, D, K)) for N, D, K in sizes}


def parameters(s: Scene, mu: Any, sigma: Any, weights: Any, weights_name: str) -> Values:
    return {
        "mu": array(mu, s.mu.shape, "mu"),
        "sigma": array(sigma, s.sigma.shape, "sigma"),
        weights_name: probabilities(weights, s.pi.shape, weights_name),
    }


def closest(X: Any, centroids: Any, f: Function) -> Values:
    index = f(np.array(X, float), np.array(centroids, float))
    return {"index": labels(index, len(X), len(centroids))}


def centroids(s: Scene, f: Function) -> Values:
    return {"centroids": array(f(s.X, s.index, s.K), s.mu.shape, "centroids")}


def empty_cluster(f: Function) -> Values:
    found = array(f(WIDE.X[:5], np.array([0, 2, 2, 0, 2]), 4), (4, 4), "centroids")
    return {"centroids[[0, 2]]": found[[0, 2]]}


def kmeans(D: int, K: int, iterations: int, f: Function) -> Values:
    X, start = slow_kmeans(D, 40, D, K)
    found, index = unpack(f(X, start, iterations), "centroids", "index")
    return {"centroids": array(found, (K, D), "centroids"), "index": labels(index, 40, K)}


def e_step(s: Scene, f: Function) -> Values:
    return {"gamma": probabilities(f(s.X, s.mu, s.sigma, s.pi, s.K), s.gamma.shape, "gamma")}


def m_step(s: Scene, f: Function) -> Values:
    mu, sigma, alpha = unpack(f(s.X, s.gamma, s.K), "mu", "sigma", "alpha")
    return parameters(s, mu, sigma, alpha, "alpha")


def em(s: Scene, f: Function) -> Values:
    return {"gamma": probabilities(f(s.X, s.K, 3), s.gamma.shape, "gamma")}


def inertia(s: Scene, f: Function) -> Values:
    return {"the result": array(f(s.X, s.mu, s.index), (), "the result")}


def responsibilities(s: Scene, f: Function) -> Values:
    return {"the result": probabilities(f(s.gmm, s.X), s.gamma.shape, "the result")}


def predictions(s: Scene, f: Function) -> Values:
    return {"labels": labels(f(s.gmm, s.X), len(s.X), s.K)}


def fit_step(s: Scene, f: Function) -> Values:
    return parameters(s, *fields(f(s.gmm, s.X)), "pi")


def model_score(s: Scene, f: Function) -> Values:
    return {"the result": array(f(s.gmm, s.X), (), "the result")}


def fit(tol: float, max_iter: int, f: Function) -> Values:
    s = scene(5, 40, 2, 3)
    model, history = unpack(f(s.gmm, s.X, tol, max_iter), "model", "history")
    return {"history": array(history, None, "history")} | parameters(s, *fields(model), "pi")


def log_responsibilities(s: Scene, f: Function, stretch: float = 1.0) -> Values:
    return {"the result": array(f(s.gmm, s.X * stretch), s.gamma.shape, "the result")}


def entropy(rows: Any, f: Function) -> Values:
    return {"the result": array(f(np.array(rows, float)), (len(rows),), "the result")}


def accuracy(found: Any, truth: Any, f: Function) -> Values:
    return {"the result": array(f(np.array(found), np.array(truth)), (), "the result")}


WIDE = scene(1, 40, 4, 3)
LARGE = scene(2, 14, 4, 3, scale=1e4)
TWINS = replace(scene(4, 6, 2, 2).equal_weights().equal_covariances(), mu=np.zeros((2, 2)))
RANDOM_START: dict[str, Trial] = {
    "N = 40 points, D = 2 and K = 3": lambda f: chance.follows_seed(f, WIDE.X[:, :2], 3),
    "N = 9 points, D = 4 and K = 9": lambda f: chance.no_repeats(f, WIDE.X[:9], 9),
}

EXAMPLES: dict[str, dict[str, Trial]] = {
    "kMeansInitCentroids": RANDOM_START
    | {"N = 4 points, K = 2 and 100 seeds": lambda f: chance.any_pair(f, WIDE.X)},
    "findClosestCentroids": each_shape(lambda s, f: closest(s.X, s.mu, f), N=60)
    | edges(lambda s, f: closest(s.X, s.mu, f))
    | {
        "coordinates in the tens of thousands": partial(closest, LARGE.X, LARGE.mu),
        "the points (1, 0) and (3, 0), and centroids (0, 0), (2, 0) and (4, 0)": partial(
            closest, [[1, 0], [3, 0]], [[0, 0], [2, 0], [4, 0]]
        ),
    },
    "computeCentroids": each_shape(centroids)
    | edges(centroids, one_point=False)
    | {"K = 4 and no point in clusters 1 and 3": empty_cluster},
    "run_kmeans": {
        f"D = {D}, K = {K} and iterations = {iterations}": partial(kmeans, D, K, iterations)
        for D, K, iterations in [(2, 3, 2), (4, 3, 1), (2, 5, 4), (2, 3, 0)]
    },
    "Expectation": each_shape(e_step)
    | edges(e_step)
    | {"coordinates in the tens of thousands": partial(e_step, LARGE)},
    "Maximization": each_shape(m_step) | edges(m_step, one_point=False),
    "GMM_EM": each_shape(em, N=24)
    | {"iterations = 0": lambda f: em(WIDE, lambda X, K, _: f(X, K, 0))},
    "inertia": each_shape(inertia) | edges(inertia),
    "kmeans_plus_plus": RANDOM_START
    | {
        "N = 3 points, K = 1 and 45 seeds": lambda f: chance.any_first(f, WIDE.X),
        "nine points at equal distances and K = 3": lambda f: chance.independent_draws(f, 0),
        "four tight clumps and K = 4": lambda f: chance.one_from_each_clump(f, 0),
        "two clumps, one outlier and D = 2": lambda f: chance.outlier_half_the_time(f, 2, 0),
        "two clumps, one outlier and D = 9": lambda f: chance.outlier_half_the_time(f, 9, 0),
    },
    "cluster_probabilities": each_shape(responsibilities)
    | edges(responsibilities)
    | {"coordinates in the tens of thousands": partial(responsibilities, LARGE)},
    "predict": each_shape(predictions, N=40)
    | edges(predictions)
    | {"two identical components": partial(predictions, TWINS)},
    "gmm_fit_step": each_shape(fit_step, N=24) | edges(fit_step, one_point=False),
    "log_likelihood": each_shape(model_score)
    | edges(model_score)
    | {"coordinates in the tens of thousands": partial(model_score, scene(3, 30, 4, 3, 1e4))},
    "gmm_fit": {
        f"tol = {tol} and max_iter = {max_iter}": partial(fit, tol, max_iter)
        for tol, max_iter in [(1e-9, 3), (0.5, 8), (1000, 4), (0.5, 0)]
    },
    "log_responsibilities": each_shape(log_responsibilities)
    | edges(log_responsibilities)
    | {
        "points so far out that every density underflows to 0": partial(
            log_responsibilities, WIDE, stretch=300
        )
    },
    "assignment_entropy": {
        "the rows (0.5, 0.5), (0.9, 0.1) and (0.2, 0.8)": partial(
            entropy, [[0.5, 0.5], [0.9, 0.1], [0.2, 0.8]]
        ),
        "N = 40 points and K = 3": partial(entropy, WIDE.gamma),
        "the rows (1, 0) and (0, 1) and (0.5, 0.5)": partial(entropy, [[1, 0], [0, 1], [0.5, 0.5]]),
    },
    "bic": each_shape(model_score) | edges(model_score, one_point=False),
    "matched_accuracy": {
        f"labels {found} and truth {truth}": partial(accuracy, found, truth)
        for found, truth in [
            ([0, 0, 1, 1, 1], [0, 0, 1, 1, 0]),
            ([1, 1, 0, 0, 0], [0, 0, 1, 1, 0]),
            ([1, 1, 2, 2, 0, 0, 0], [0, 0, 1, 1, 2, 2, 1]),
            ([0, 0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0, 0]),
            ([0, 0, 1, 1, 2, 2, 2], [0, 0, 0, 0, 1, 1, 1]),
            ([0, 0, 0, 1, 1, 1, 1], [0, 0, 1, 1, 2, 2, 2]),
            ([0, 0, 5, 5, 5], [2, 2, 2, 0, 0]),
        ]
    },
}
