"""The penalty's part in a Newton step: in the objective and its duality gap, in the system, and along the line."""

import numpy as np

from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, copysign, fabs, isfinite

from kernelsvm._runtime.primitives cimport Index

# The diagonal is raised by this share, so that rounding cannot make dependent features look indefinite.
cdef double DAMPING = 64 * DBL_EPSILON


def value_and_gap(objective, const double[::1] w, double smoothing, sums):
    """Return the objective at w, which is NaN if the `Sums` overflowed, and the duality gap between w and their beta.

    Beta's positive and negative parts are first scaled down to be feasible.
    """
    cdef const double[:, ::1] pulls = sums.pulls
    cdef const double[::1] excesses = sums.excesses
    cdef bint l1 = objective.l1, squared = objective.squared, is_finite = True
    cdef Index j, side, last = w.shape[0] - 1, n_penalised = w.shape[0] - objective.free_intercept
    cdef double[2] scales = [1, 1]
    cdef double pull, largest = 1, penalty = 0, gap = 0
    for j in range(w.shape[0]):
        is_finite &= isfinite(pulls[0, j]) and isfinite(pulls[1, j])
        largest = max(largest, fabs(pulls[0, j] + pulls[1, j]))
    if objective.free_intercept:
        side = fabs(pulls[1, last]) > fabs(pulls[0, last])
        scales[side] = fabs(pulls[1 - side, last] / pulls[side, last]) if pulls[side, last] else 1
    elif l1:
        scales[0] = scales[1] = 1 / largest
    for j in range(n_penalised):
        pull = scales[0] * pulls[0, j] + scales[1] * pulls[1, j]
        penalty += fabs(w[j]) if l1 else w[j] * w[j] / 2
        gap += fabs(w[j]) - w[j] * pull if l1 else (w[j] - pull) * (w[j] - pull) / 2
    cdef double loss = sums.loss, dual_loss = 0
    for side in range(2):
        dual_loss += (scales[side] - squared * scales[side] * scales[side] / (4 * smoothing)) * excesses[side]
    return loss + penalty if is_finite else NAN, (loss - dual_loss) + gap


def penalise_system(double[:, ::1] hessian, const double[::1] pull, const double[::1] w, bint free_intercept):
    """Add the curvature of half of w's squared length to the loss's `hessian`, and return the right-hand side."""
    cdef double[::1] right = np.array(pull)
    cdef Index j, last = w.shape[0] - 1
    for j in range(w.shape[0] - free_intercept):
        hessian[j, j] += DAMPING * hessian[j, j] + 1
        right[j] -= w[j]
    if free_intercept:
        hessian[last, last] *= 1 + DAMPING
    return right.base


def add_slopes(objective, const double[::1] w, const double[::1] d, double high, double[::1] slopes):
    """Add the penalty's derivative along ``w + t d`` to `slopes`, for evenly spaced t from 0 to `high`."""
    cdef Index j, k, last = slopes.shape[0] - 1
    cdef double level = 0, rise = 0
    if objective.l1:
        add_norm_slopes(w, d, high / last, slopes)
        return
    for j in range(w.shape[0] - <bint>objective.free_intercept):
        level, rise = level + w[j] * d[j], rise + d[j] * d[j]
    for k in range(last + 1):
        slopes[k] += level + high * k / last * rise


cdef add_norm_slopes(const double[::1] w, const double[::1] d, double spacing, double[::1] slopes):
    """Add the derivative of the 1-norm: from the left, except at t = 0."""
    # A weight that passes through zero turns its slope round from the next t on.
    cdef double[::1] turns = np.zeros(slopes.shape[0])
    cdef double passed, level = 0
    cdef Index j, k
    for j in range(w.shape[0]):
        level += copysign(d[j], w[j] * d[j]) if w[j] * d[j] else fabs(d[j])
        passed = -w[j] / d[j] / spacing
        if w[j] * d[j] < 0 and passed < slopes.shape[0] - 1:
            turns[1 + <Index>passed] += 2 * fabs(d[j])
    for k in range(slopes.shape[0]):
        level += turns[k]
        slopes[k] += level
