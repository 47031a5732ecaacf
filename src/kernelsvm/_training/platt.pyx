"""Platt's sigmoid (1999), fitted by Newton's method with backtracking (Lin, Lin and Weng, 2007)."""

import numpy as np

from libc.math cimport exp, fabs, log, log1p

from kernelsvm._runtime.primitives cimport Index

cdef int NEWTON_STEPS = 100, HALVINGS = 30
cdef double LEAST_GAIN = 1e-12  # in the mean loss, as a Newton step predicts it
cdef double TYPICAL_SLOPE = -3  # a start that saves about half of the steps, for margins at -1 and 1


# The mean cross-entropy of the probabilities 1 / (1 + exp(a x + b)), and its derivatives.
cdef struct Loss:
    double a, b, value, by_a, by_b, by_aa, by_ab, by_bb


def fit_sigmoid(values, sign, weights):
    """Return A <= 0 and B such that the probability of a positive sign is ``1 / (1 + exp(A value + B))``."""
    # Platt's smoothed targets, by the number of rows, so that the scale of the weights does not matter.
    is_positive = sign > 0
    n_positive = np.count_nonzero(is_positive)
    n_negative = len(sign) - n_positive
    cdef const double[::1] target = np.where(is_positive, 1 - 1.0 / (n_positive + 2), 1.0 / (n_negative + 2))
    cdef const double[::1] share = weights / weights.sum()
    cdef double scale = np.abs(values).max() or 1
    cdef const double[::1] x = values / scale
    cdef Loss best
    with nogil:
        best = minimise(x, target, share, TYPICAL_SLOPE * scale)
    return min(best.a / scale, 0), best.b


cdef Loss minimise(const double[::1] x, const double[::1] target, const double[::1] share,
                   double likely_a) noexcept nogil:
    cdef double prior = 0, covariance = 0, mean, da, db
    cdef Index i
    cdef int _step, _halving
    for i in range(x.shape[0]):
        prior += share[i] * target[i]
    for i in range(x.shape[0]):
        covariance += share[i] * (target[i] - prior) * x[i]
    cdef Loss best = loss_at(0, log((1 - prior) / prior), x, target, share)
    if covariance <= 0:  # the loss is convex, and rises as a leaves zero downwards
        return best
    cdef Loss tried = loss_at(likely_a, 0, x, target, share)
    if tried.value < best.value:
        best = tried
    for _step in range(NEWTON_STEPS):
        mean = best.by_ab / best.by_bb  # centring x on this makes the Hessian diagonal
        da = -(best.by_a - mean * best.by_b) / (best.by_aa - mean * best.by_ab)
        db = -best.by_b / best.by_bb - mean * da
        if not -(best.by_a * da + best.by_b * db) >= LEAST_GAIN:
            break
        for _halving in range(HALVINGS):
            tried = loss_at(best.a + da, best.b + db, x, target, share)
            if tried.value < best.value:
                break
            da, db = da / 2, db / 2
        else:
            break
        best = tried
    return best


cdef Loss loss_at(double a, double b, const double[::1] x, const double[::1] target,
                  const double[::1] share) noexcept nogil:
    cdef Loss loss = Loss(a, b, 0, 0, 0, 0, 0, 0)
    cdef double z, odds, residual, curvature
    cdef Index i
    for i in range(x.shape[0]):
        z = a * x[i] + b
        odds = exp(-fabs(z))  # of the less likely sign, so that nothing overflows
        residual = share[i] * (target[i] - (odds if z > 0 else 1) / (1 + odds))
        curvature = share[i] * odds / ((1 + odds) * (1 + odds))
        loss.value += share[i] * (max(z, 0) + log1p(odds) - (1 - target[i]) * z)
        loss.by_a, loss.by_b = loss.by_a + residual * x[i], loss.by_b + residual
        loss.by_aa, loss.by_ab = loss.by_aa + curvature * x[i] * x[i], loss.by_ab + curvature * x[i]
        loss.by_bb += curvature
    return loss
