"""Probabilities from decision values.

Each pair of classes gets a sigmoid fitted to cross-validated decision values. The pairs are coupled by the second
method of Wu, Lin and Weng (2004).
"""

import contextlib
from collections.abc import Callable

import numpy as np

from kernelsvm._training.formulations import Result
from kernelsvm._types import Array, Floats, Indices

FOLDS = 5
LEAST_PROBABILITY = 1e-7  # LIBSVM's floor on a pair's probability
COUPLING_ENTRIES = 1 << 20  # of the linear systems solved at once


def stratified_folds(sign: Floats, shuffle: Indices) -> Indices:
    """Deal each class's rows into folds, in the order of their `shuffle` keys."""
    folds = np.empty(len(sign), np.intp)
    folds[np.lexsort((shuffle, sign))] = np.arange(len(sign)) % FOLDS
    return folds


def held_out_values(full: Result, sign: Floats, folds: Indices, refit: Callable[[Array], Result]) -> Floats:
    """Return each row's decision value under a model fitted without its fold.

    `refit` takes a mask of the rows to train on. Where the rest cannot be fitted, because a class has run out or nu
    has become infeasible, the full model's values stand in.
    """
    values, is_positive = full.values, sign > 0
    positives, negatives = (np.bincount(folds[side], minlength=FOLDS).tolist() for side in (is_positive, ~is_positive))
    for fold, (n_positive, n_negative) in enumerate(zip(positives, negatives, strict=True)):
        if n_positive + n_negative and n_positive < sum(positives) and n_negative < sum(negatives):
            held = folds == fold
            with contextlib.suppress(ValueError):
                np.copyto(values, refit(~held).values, where=held)
    return values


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
