"""Class probabilities from the probabilities of the class pairs, by the second method of Wu, Lin and Weng (2004).

Given r[i, j], the probability of class i against class j, it finds the p that sums to one and minimises p'Qp, the sum
over the pairs of ``(r[j, i] p[i] - r[i, j] p[j])^2``.
"""

from collections.abc import Callable

import numpy as np

from kernelsvm._types import Floats

# This is LIBSVM's floor on a pair's probability.
LEAST_PROBABILITY = 1e-7
# The matrices Q of as many rows are made at once as have this many entries in all.
COUPLING_ENTRIES = 1 << 20
# LIBSVM ends its iteration by these two limits.
LIBSVM_TOL = 0.005
LIBSVM_SWEEPS = 100


def couple(exponents: Floats, n_classes: int, minimise: Callable[[Floats], Floats]) -> Floats:
    """Return the class probabilities, where each pair gives its first class ``1 / (1 + exp(exponent))``."""
    pairwise = np.clip(1 / (1 + np.exp(np.minimum(exponents, 700))), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    if n_classes == 2:
        return np.hstack([pairwise, 1 - pairwise])
    step = max(1, COUPLING_ENTRIES // n_classes**2)
    slabs = (pairwise[row : row + step] for row in range(0, len(pairwise), step))
    return np.concatenate([minimise(_matrices(slab, n_classes)) for slab in slabs])


def _matrices(pairwise: Floats, k: int) -> Floats:
    first, second = np.triu_indices(k, 1)
    r = np.zeros((len(pairwise), k, k))
    r[:, first, second], r[:, second, first] = pairwise, 1 - pairwise
    Q = -r * r.transpose(0, 2, 1)
    Q[:, np.arange(k), np.arange(k)] = (r * r).sum(axis=1)
    return Q


def minimise_exactly(Q: Floats) -> Floats:
    """Return the best p for each row's Q, by solving a linear system."""
    # Q p is constant at the optimum. Adding a constant to Q keeps that so, and makes Q definite.
    p = np.maximum(np.linalg.solve(Q + 1, np.ones((*Q.shape[:2], 1)))[..., 0], np.finfo(float).tiny)
    return p / p.sum(axis=1, keepdims=True)


def minimise_as_libsvm(Q: Floats) -> Floats:
    """Return LIBSVM's rougher p, which it improves one coordinate at a time."""
    k = Q.shape[1]
    p = np.full((len(Q), k), 1 / k)
    for _ in range(max(LIBSVM_SWEEPS, k)):
        Qp = np.einsum("nij,nj->ni", Q, p)
        unsettled = np.abs(Qp - (p * Qp).sum(axis=1, keepdims=True)).max(axis=1) >= LIBSVM_TOL / k
        if not unsettled.any():
            break
        for t in range(k):
            move = unsettled * ((p * Qp).sum(axis=1) - Qp[:, t]) / Q[:, t, t]
            p[:, t] += move
            p, Qp = p / (1 + move[:, None]), (Qp + move[:, None] * Q[:, t]) / (1 + move[:, None])
    return p
