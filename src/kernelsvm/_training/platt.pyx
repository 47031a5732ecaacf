"""Platt's sigmoid (1999), fitted by Newton's method with backtracking (Lin, Lin and Weng, 2007)."""

import numpy as np

from libc.math cimport exp, fabs, log, log1p, sqrt

cdef int NEWTON_STEPS = 100, HALVINGS = 30
# Newton's method stops once a step promises to lower the mean loss by less than this.
cdef double LEAST_GAIN = 1e-12
# With margins at -1 and 1, starting from this slope saves about half of the steps.
cdef double TYPICAL_SLOPE = -3
# Decision values this close to those of the optimum are ample for fitting a sigmoid, unless their standard deviation
# is below the second number, as with a rare class or a small C.
cdef double FOLD_TOL = 0.05, AMPLE_SPREAD = 0.5


# Row i has x = values[i] / scale, a share weights[i] / total of the loss, and one of two smoothed targets.
cdef struct Sample:
    const double* values
    const double* sign
    const double* weights
    Index count
    double scale, total, positive_target, negative_target


# The mean cross-entropy of the probabilities 1 / (1 + exp(a x + b)), and its derivatives.
cdef struct Loss:
    double a, b, value, by_a, by_b, by_aa, by_ab, by_bb


def fold_tol(values, sign, double tol):
    """Return the KKT gap to solve the folds to, given the decision values of a fit to all the rows within `tol`."""
    cdef const double[:, ::1] rows = np.array([values, sign], np.float64)
    return tol_for_folds(&rows[0, 0], &rows[1, 0], rows.shape[1], tol)


cdef double tol_for_folds(const double* values, const double* sign, Index count, double tol) noexcept nogil:
    """Do as `fold_tol` does. A row whose sign is zero does not count."""
    cdef double n = 0, total = 0, squares = 0
    cdef Index i
    for i in range(count):
        if sign[i]:
            n, total, squares = n + 1, total + values[i], squares + values[i] * values[i]
    cdef double spread = sqrt(max(n * squares - total * total, 0)) / n
    return max(tol, FOLD_TOL * min(spread / AMPLE_SPREAD, 1))


def fit_sigmoid(values, sign, weights):
    """Return A <= 0 and B such that the probability of a positive sign is ``1 / (1 + exp(A value + B))``."""
    cdef const double[:, ::1] rows = np.array([values, sign, weights], np.float64)
    cdef Sigmoid sigmoid
    with nogil:
        sigmoid = sigmoid_for(&rows[0, 0], &rows[1, 0], &rows[2, 0], rows.shape[1])
    return sigmoid.A, sigmoid.B


cdef Sigmoid sigmoid_for(const double* values, const double* sign, const double* weights, Index count) noexcept nogil:
    """Do as `fit_sigmoid` does. A row whose sign and weight are zero does not count."""
    cdef double scale = 0, total = 0
    cdef Index i, n_positive = 0, n_negative = 0
    for i in range(count):
        scale, total = max(scale, fabs(values[i])), total + weights[i]
        n_positive, n_negative = n_positive + (sign[i] > 0), n_negative + (sign[i] < 0)
    # Platt's targets are smoothed by the number of rows, so that the scale of the weights does not matter.
    cdef Sample sample = Sample(values, sign, weights, count, scale if scale else 1, total,
                                1 - 1.0 / (n_positive + 2), 1.0 / (n_negative + 2))
    cdef Loss best = minimise(&sample)
    return Sigmoid(min(best.a / sample.scale, 0), best.b)


cdef inline double target_of(const Sample* sample, Index i) noexcept nogil:
    return sample.positive_target if sample.sign[i] > 0 else sample.negative_target


cdef Loss minimise(const Sample* sample) noexcept nogil:
    cdef double prior = 0, covariance = 0, mean, da, db
    cdef Index i
    cdef int _step, _halving
    for i in range(sample.count):
        prior += sample.weights[i] / sample.total * target_of(sample, i)
    for i in range(sample.count):
        covariance += sample.weights[i] / sample.total * (target_of(sample, i) - prior) * sample.values[i]
    cdef Loss best = loss_at(0, log((1 - prior) / prior), sample)
    if covariance <= 0:
        # The loss is convex, and rises as a leaves zero downwards.
        return best
    cdef Loss tried = loss_at(TYPICAL_SLOPE * sample.scale, 0, sample)
    if tried.value < best.value:
        best = tried
    for _step in range(NEWTON_STEPS):
        # Centring x on this makes the Hessian diagonal.
        mean = best.by_ab / best.by_bb
        da = -(best.by_a - mean * best.by_b) / (best.by_aa - mean * best.by_ab)
        db = -best.by_b / best.by_bb - mean * da
        if not -(best.by_a * da + best.by_b * db) >= LEAST_GAIN:
            break
        for _halving in range(HALVINGS):
            tried = loss_at(best.a + da, best.b + db, sample)
            if tried.value < best.value:
                break
            da, db = da / 2, db / 2
        else:
            break
        best = tried
    return best


cdef Loss loss_at(double a, double b, const Sample* sample) noexcept nogil:
    cdef Loss loss = Loss(a, b, 0, 0, 0, 0, 0, 0)
    cdef double x, share, target, z, odds, residual, curvature
    cdef Index i
    for i in range(sample.count):
        x, share, target = sample.values[i] / sample.scale, sample.weights[i] / sample.total, target_of(sample, i)
        z = a * x + b
        # These are the odds of the less likely sign, so that nothing overflows.
        odds = exp(-fabs(z))
        residual = share * (target - (odds if z > 0 else 1) / (1 + odds))
        curvature = share * odds / ((1 + odds) * (1 + odds))
        loss.value += share * (max(z, 0) + log1p(odds) - (1 - target) * z)
        loss.by_a, loss.by_b = loss.by_a + residual * x, loss.by_b + residual
        loss.by_aa, loss.by_ab = loss.by_aa + curvature * x * x, loss.by_ab + curvature * x
        loss.by_bb += curvature
    return loss
