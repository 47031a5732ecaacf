"""Votes and probabilities exactly as LIBSVM gives them, for a classifier that has `label_order_`.

LIBSVM keeps its classes in order of appearance, and both its ties and its rough probabilities depend on that order.
Throughout, ``order[p]`` is the number of the class that comes in place p.
"""

import numpy as np
import scipy.sparse as sp

from kernelsvm._prediction.expansion import Expansion
from kernelsvm._types import Floats, Indices
from kernelsvm.svm._probability import COUPLING_ENTRIES, LEAST_PROBABILITY, coupling_matrices, sigmoid

# LIBSVM's rule for ending its coupling iteration.
COUPLING_TOL = 0.005
LEAST_SWEEPS = 100

NEGLIGIBLE = 1e-130  # outweighs our exponentials' floor of 2**-500, where LIBSVM's underflow to zero


def reorder_pairs(order: Indices) -> tuple[Indices, Floats]:
    """For each pair of places, return the number of its pair of classes, and -1 if those are swapped, else 1."""
    first, second = (order[places] for places in np.triu_indices(len(order), 1))
    low, high = np.minimum(first, second), np.maximum(first, second)
    return low * (2 * len(order) - low - 3) // 2 + high - 1, np.where(first < second, 1.0, -1.0)


def make_voter(expansion: Expansion, order: Indices) -> Expansion:
    """Return the expansion whose `winners` are the places that LIBSVM's vote picks."""
    pairs, signs = reorder_pairs(order)
    weights = sp.diags(signs) @ expansion.weights[pairs]
    return Expansion(expansion.kernel, expansion.centres, weights, just_below(signs * expansion.intercept[pairs]))


def just_below(intercept: Floats) -> Floats:
    """Lower intercepts just enough to turn a decision value of zero negative, which is how LIBSVM counts it."""
    return np.minimum(np.nextafter(intercept, -np.finfo(float).max), intercept - NEGLIGIBLE)


def probabilities(values: Floats, A: Floats, B: Floats, order: Indices) -> Floats:
    """Return the probabilities of three or more classes, with a column per class, not per place."""
    pairs, signs = reorder_pairs(order)
    pairwise = np.clip(sigmoid(signs * (A * values + B)[:, pairs]), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    step = max(1, COUPLING_ENTRIES // len(order) ** 2)
    parts = [_couple(pairwise[row : row + step], len(order)) for row in range(0, len(values), step)]
    return np.concatenate(parts)[:, np.argsort(order)]


def _couple(pairwise: Floats, k: int) -> Floats:
    """Minimise p'Qp one coordinate at a time, over p that sums to one (Wu, Lin and Weng, 2004)."""
    Q = coupling_matrices(pairwise, k)
    p = np.full((len(pairwise), k), 1 / k)
    for _ in range(max(LEAST_SWEEPS, k)):
        Qp = np.einsum("nij,nj->ni", Q, p)
        unsettled = np.abs(Qp - (p * Qp).sum(axis=1, keepdims=True)).max(axis=1) >= COUPLING_TOL / k
        if not unsettled.any():
            break
        for t in range(k):
            move = unsettled * ((p * Qp).sum(axis=1) - Qp[:, t]) / Q[:, t, t]
            p[:, t] += move
            p, Qp = p / (1 + move[:, None]), (Qp + move[:, None] * Q[:, t]) / (1 + move[:, None])
    return p
