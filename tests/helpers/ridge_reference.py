"""Data for ridge regression, and its optimality conditions solved in plain NumPy."""

import numpy as np


def weighted_targets(n=60, d=5, targets=3, seed=0, density=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < density)
    Y = np.sin(X @ rng.normal(size=(d, targets))) + 0.1 * rng.normal(size=(n, targets)) + 2
    return X, Y, rng.integers(0, 4, size=n) / 2


def bordered(K, y, alpha, weights):
    """Solve the optimality conditions W (y - K a - b) = alpha a and sum(a) = 0."""
    n = len(y)
    matrix = np.block([[weights[:, None] * K + alpha * np.eye(n), weights[:, None]], [np.ones(n), 0]])
    solution = np.linalg.solve(matrix, np.r_[weights * y, 0])
    return solution[:n], solution[n]
