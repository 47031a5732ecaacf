"""Data for ridge regression, and its optimality conditions solved in plain NumPy."""

from decimal import Decimal, localcontext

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


def exact(values):
    """Return floats as decimals, in which `precisely` then computes."""
    return np.vectorize(lambda value: Decimal(float(value)), otypes=[object])(values)


def precisely():
    """Return a context in which decimals have so many digits that no test's problem exhausts them."""
    return localcontext(prec=160)


def exact_dual(K, Y, alpha, weights, fit_intercept):
    """Solve the optimality conditions in decimals, for a and b. An alpha of 0 is taken as its limit."""
    n, weights = len(Y), exact(weights)[:, None]
    S = np.block(
        [
            [weights * K, weights, weights * exact(Y)],
            [exact([fit_intercept] * n + [not fit_intercept]), 0 * exact(Y[0])],
        ]
    )
    S[range(n), range(n)] += Decimal(alpha or 1e-70)
    for i in range(n + 1):
        pivot = i + np.abs(S[i:, i]).argmax()
        S[[i, pivot]] = S[[pivot, i]]
        row = S[i] / S[i, i]
        S -= np.outer(S[:, i], row)
        S[i] = row
    return S[:n, n + 1 :], S[n, n + 1 :]
