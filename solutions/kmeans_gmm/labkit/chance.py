"""Properties of the two random starts, which hold whichever generator an answer uses.

Each docstring bounds the chance that a right answer fails.
"""

from math import comb

import numpy as np

from labkit.answers import Function, Wrong, array

PAIR_DRAWS = 100
FIRST_DRAWS = 45
OUTLIER_DRAWS = 180
OUTLIER_SHARE = (0.31, 0.71)
CLUMP = 30


def chosen_rows(draw: Function, X: np.ndarray, K: int, seed: int) -> list[int]:
    """Which rows of X draw(X, K, seed) returns."""
    centroids = array(draw(X, K, seed), (K, X.shape[1]), "the result")
    matches = (centroids[:, None] == X).all(axis=2)
    if not matches.any(axis=1).all():
        raise Wrong("a centroid is not a row of X")
    return matches.argmax(axis=1).tolist()


def no_repeats(draw: Function, X: np.ndarray, K: int) -> None:
    """Never fails by chance."""
    if any(len(set(chosen_rows(draw, X, K, seed))) < K for seed in range(4)):
        raise Wrong("a row is chosen more than once")


def follows_seed(draw: Function, X: np.ndarray, K: int) -> None:
    """Fails by chance if eight seeds all agree: under 1e-11 for 40 rows."""
    first = [chosen_rows(draw, X, K, seed) for seed in range(8)]
    if any(first[seed] != chosen_rows(draw, X, K, seed) for seed in (0, 1, 7)):
        raise Wrong("the same seed gives different rows on a second call")
    if all(rows == first[0] for rows in first):
        raise Wrong("every seed gives the same rows")


def any_pair(draw: Function, X: np.ndarray) -> None:
    """Fails by chance with probability under 6 (5/6)^100 = 7e-8."""
    pairs = {frozenset(chosen_rows(draw, X[:4], 2, seed)) for seed in range(PAIR_DRAWS)}
    never = set(range(4)).difference(*pairs)
    if never:
        raise Wrong(f"these rows are never chosen: {sorted(never)}")
    if sum(len(pair) == 2 for pair in pairs) < comb(4, 2):
        raise Wrong("some pairs of rows are never chosen together")


def any_first(draw: Function, X: np.ndarray) -> None:
    """Fails by chance with probability under 3 (2/3)^45 = 4e-8."""
    never = {0, 1, 2} - {chosen_rows(draw, X[:3], 1, seed)[0] for seed in range(FIRST_DRAWS)}
    if never:
        raise Wrong(f"these rows are never chosen first: {sorted(never)}")


def independent_draws(draw: Function, seed: int) -> None:
    """With equal distances all sets of rows are equally likely, but one reused random number
    always picks neighbours. Fails by chance with probability (7/12)^40 = 4e-10.
    """
    draws = (sorted(chosen_rows(draw, np.eye(9), 3, seed + offset)) for offset in range(40))
    if not any(np.diff(rows).min() > 1 for rows in draws):
        raise Wrong("two of the chosen rows are always neighbours in X")


def outlier_half_the_time(draw: Function, D: int, seed: int) -> None:
    """Two clumps lie 1 apart, and an outlier weighs as much as a whole clump.

    The share is binomial around 0.51, and leaves its bounds with probability under 1e-7.
    """
    X = np.random.RandomState(seed).normal(0, 1e-6, (2 * CLUMP + 1, D))
    X[:CLUMP, 0] += 1
    X[-1] += [0.5, *[np.sqrt((CLUMP - 0.25) / (D - 1))] * (D - 1)]
    draws = (chosen_rows(draw, X, 2, seed + offset) for offset in range(OUTLIER_DRAWS))
    share = np.mean([2 * CLUMP in rows for rows in draws])
    if not OUTLIER_SHARE[0] <= share <= OUTLIER_SHARE[1]:
        how = "every time" if share == 1 else "too often" if share > 0.5 else "too rarely"
        raise Wrong(f"the outlier should be chosen about half the time, but is chosen {how}")


def one_from_each_clump(draw: Function, seed: int) -> None:
    """Four clumps of width 1e-8 lie far apart. Fails by chance with probability under 1e-12."""
    X = np.repeat(np.eye(4), 5, axis=0) + np.random.RandomState(seed).normal(0, 1e-8, (20, 4))
    for offset in range(12):
        if len({row // 5 for row in chosen_rows(draw, X, 4, seed + offset)}) < 4:
            raise Wrong("two centroids land in the same clump")
