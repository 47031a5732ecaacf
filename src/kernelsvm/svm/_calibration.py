"""Probabilities from decision values.

Each pair of classes gets a sigmoid fitted to cross-validated decision values (Platt, 1999), by Newton's method with
backtracking (Lin, Lin and Weng, 2007). The pairs are coupled by the second method of Wu, Lin and Weng (2004).
"""

from collections.abc import Callable

import numpy as np

from .._types import Floats, Indices
from ._formulations import Result

FOLDS = 5
NEWTON_STEPS = 100
HALVINGS = 30
LEAST_PROBABILITY = 1e-7  # LIBSVM's floor on a pair's probability
COUPLING_ENTRIES = 1 << 20  # of the linear systems solved at once


def stratified_folds(sign: Floats, shuffle: Indices) -> Indices:
    """Deal each class's rows into folds, in the order of their `shuffle` keys."""
    folds = np.empty(len(sign), np.intp)
    folds[np.lexsort((shuffle, sign))] = np.arange(len(sign)) % FOLDS
    return folds


def held_out_values(full: Result, sign: Floats, folds: Indices, refit: Callable[[Floats], Result]) -> Floats:
    """Return each row's decision value under a model fitted without its fold.

    `refit` takes a mask of the rows to train on. Where the rest cannot be fitted, because a class has run out or nu
    has become infeasible, the full model's values stand in.
    """
    values = full.values
    for fold in range(FOLDS):
        held = folds == fold
        if held.any() and np.ptp(sign[~held]) > 0:
            try:
                values[held] = refit(1.0 * ~held).values[held]
            except ValueError:
                continue
    return values


def fit_sigmoid(values: Floats, sign: Floats, weights: Floats) -> tuple[float, float]:
    """Return A <= 0 and B such that the probability of a positive sign is ``1 / (1 + exp(A value + B))``."""
    positive, negative = weights[sign > 0].sum(), weights[sign < 0].sum()
    # Platt's smoothed targets, by the number of rows, so that the scale of the weights does not matter.
    n_positive = np.count_nonzero(sign > 0)
    target = np.where(sign > 0, (n_positive + 1) / (n_positive + 2), 1 / (len(sign) - n_positive + 2))
    share = weights / (positive + negative)
    prior = float((share * target).sum())
    flat = np.log((1 - prior) / prior)
    scale = np.abs(values).max()
    # The loss is convex, so if it rises as A leaves zero downwards, the best A <= 0 is zero.
    if not scale or (share * (target - prior) * values).sum() <= 0:
        return 0.0, float(flat)
    x = values / scale

    def loss(a: float, b: float) -> float:
        z = a * x + b
        return float((share * (np.logaddexp(0, z) - (1 - target) * z)).sum())

    a, b, best = 0.0, flat, loss(0.0, flat)
    for _ in range(NEWTON_STEPS):
        p = sigmoid(a * x + b)
        residual, curvature = share * (target - p), share * p * (1 - p)
        mean = (curvature * x).sum() / curvature.sum()  # centring x makes the Hessian diagonal
        da = -(residual * (x - mean)).sum() / ((curvature * (x - mean) ** 2).sum() + 1e-300)
        db = -residual.sum() / curvature.sum() - mean * da
        if -(residual * (da * x + db)).sum() < 1e-12:
            break
        for _ in range(HALVINGS):
            if (reached := loss(a + da, b + db)) < best:
                break
            da, db = da / 2, db / 2
        else:
            break
        a, b, best = a + da, b + db, reached
    return min(float(a / scale), 0.0), float(b)


def sigmoid(z: Floats) -> Floats:
    """Return ``1 / (1 + exp(z))``, without overflow."""
    return 1 / (1 + np.exp(np.minimum(z, 700)))


def probabilities(values: Floats, A: Floats, B: Floats, n_classes: int) -> Floats:
    """Return the class probabilities, from each pair's decision values and sigmoid."""
    pairwise = np.clip(sigmoid(A * values + B), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    if n_classes == 2:
        return np.hstack([pairwise, 1 - pairwise])
    step = max(1, COUPLING_ENTRIES // n_classes**2)
    return np.concatenate([_couple(pairwise[row : row + step], n_classes) for row in range(0, len(values), step)])


def coupling_matrices(pairwise: Floats, k: int) -> Floats:
    """Return each row's Q, where p'Qp is the sum over the pairs of ``(r[j, i] p[i] - r[i, j] p[j])^2``."""
    first, second = np.triu_indices(k, 1)
    r = np.zeros((len(pairwise), k, k))
    r[:, first, second], r[:, second, first] = pairwise, 1 - pairwise
    Q = -r * r.transpose(0, 2, 1)
    Q[:, np.arange(k), np.arange(k)] = (r * r).sum(axis=1)
    return Q


def _couple(pairwise: Floats, k: int) -> Floats:
    """Minimise p'Qp over p that sums to one."""
    Q = coupling_matrices(pairwise, k)
    # Q p is constant at the optimum. Adding a constant to Q keeps that so, and makes Q definite.
    p = np.maximum(np.linalg.solve(Q + 1, np.ones((len(pairwise), k, 1)))[..., 0], np.finfo(float).tiny)
    return p / p.sum(axis=1, keepdims=True)
