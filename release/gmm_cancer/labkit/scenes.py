"""Inputs on which right and wrong answers part ways."""

from dataclasses import dataclass, replace

import numpy as np

from labkit.model import GMModel


@dataclass
class Scene:
    """Points, with valid but arbitrary parameters: none of them is fitted to the points."""

    X: np.ndarray  # (N, D)
    mu: np.ndarray  # (K, D)
    sigma: np.ndarray  # (K, D, D), distinct and correlated
    pi: np.ndarray  # (K,), unequal
    gamma: np.ndarray  # (N, K)
    index: np.ndarray  # (N,), with every label in use

    @property
    def K(self) -> int:
        return len(self.mu)

    @property
    def gmm(self) -> GMModel:
        return GMModel.from_parameters(self.pi, self.mu, self.sigma)

    def equal_weights(self) -> "Scene":
        return replace(self, pi=np.full(self.K, 1 / self.K))

    def equal_covariances(self) -> "Scene":
        return replace(self, sigma=self.sigma[[0] * self.K])


def scene(seed: int, N: int, D: int, K: int, scale: float = 1.0, shift: float = 0.0) -> Scene:
    # RandomState, because its numbers are the same in every NumPy release.
    random = np.random.RandomState(seed)
    X = random.normal(0.5, 1.2, (N, D))
    mu = X[np.arange(K) % N] + random.normal(0, 0.2, (K, D))
    factors = random.normal(0, 0.8 / np.sqrt(D), (K, D, D))
    sigma = factors @ factors.swapaxes(1, 2) + 0.7 * np.eye(D)
    pi = random.permutation(K) + random.uniform(0.5, 1, K)
    gamma = random.dirichlet(np.ones(K), N)
    index = random.permutation(np.arange(N) % (K + 1) % K)
    return Scene(
        X * scale + shift, mu * scale + shift, sigma * scale**2, pi / pi.sum(), gamma, index
    )


def slow_kmeans(seed: int, N: int, D: int, K: int) -> tuple[np.ndarray, np.ndarray]:
    """A long strip of points with every centroid at one end, so that each iteration matters."""
    X = np.random.RandomState(seed).uniform(0, 0.2, (N, D))
    X[:, -1] = np.linspace(0, 3, N) ** 2
    return X, X[: 2 * K : 2].copy()
