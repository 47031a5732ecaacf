"""The losses of a problem's rows: their slopes, their curvature, and their course along a line.

A row has one hinge, or two in regression, each a function of its excess e. The slope of a hinge is a share of the
row's cost. For a squared hinge the share is 2 e where e is positive. A plain hinge is smoothed: its share rises evenly
from 0 to 1 as e goes from ``-smoothing / 2`` to ``smoothing / 2``. The slopes, with their signs, are the dual
variables beta.
"""

import numpy as np

from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport int8_t

from kernelsvm._runtime.primitives cimport Index

cdef enum:
    # A line search looks at the ends of this many equal intervals at once.
    INTERVALS = 512

# The share of a squared hinge is e / smoothing, so this one leaves it as it is.
SQUARED_SMOOTHING = 0.5


cdef struct Line:
    # The slope at step t is the sum of `level - t * fall` over the entries up to t's interval.
    double[INTERVALS + 1] level
    double[INTERVALS + 1] fall


cdef class RowLosses:
    """The rows of a problem, with the beta that the last `update` gave them.

    Attributes
    ----------
    beta : memoryview
    n_curved : ndarray
        For each row, how many of its hinges are where their slope changes.
    """

    cdef const double[::1] y
    cdef const double[::1] costs
    cdef readonly double[::1] beta
    cdef readonly object n_curved
    cdef bint two_sided, squared
    cdef double epsilon
    # The share is `middle` where the excess is zero, and at most `cap`.
    cdef double middle, cap

    def __init__(self, objective, problem):
        self.y, self.costs = problem.y, problem.costs
        self.two_sided, self.squared, self.epsilon = objective.two_sided, objective.squared, objective.epsilon
        self.middle = 0.0 if self.squared else 0.5
        self.cap = INFINITY if self.squared else 1.0
        self.beta, self.n_curved = np.zeros(len(problem.y)), np.zeros(len(problem.y), np.int8)

    def update(self, const double[::1] f, double smoothing, Index first, Index stop):
        """Set beta and `n_curved` from position `first` up to `stop`.

        Returns
        -------
        sums : ndarray
            The loss without smoothing, and the sums of ``|beta| * excess`` over the positive and the negative beta.
        positions : ndarray
            The rows whose beta changed, or is on the curve of a smoothed hinge.
        weights : ndarray of shape (3, len(positions))
            The changes in beta's positive and negative parts, and the term of beta that varies as 1 / smoothing.
        """
        cdef Index[::1] positions = np.empty(stop - first + 1, np.intp)
        cdef double[:, ::1] weights = np.empty((3, stop - first + 1))
        cdef int8_t[::1] n_curved = self.n_curved
        cdef const double* y = &self.y[0]
        cdef const double* costs = &self.costs[0]
        cdef double* betas = &self.beta[0]
        cdef double steepness = 1 / smoothing, epsilon = self.epsilon, middle = self.middle, cap = self.cap
        cdef double residual, side, excess, rise, share, varying, beta, old, upward
        cdef double loss = 0, positive = 0, negative = 0
        cdef Index i, count = 0
        cdef int curved, far_curved
        cdef bint two_sided = self.two_sided, squared = self.squared
        with nogil:
            # The loop has no branch that depends on the data, which would be mispredicted for every other row.
            for i in range(first, stop):
                residual = y[i] - f[i]
                side = copysign(1, residual) if two_sided else y[i]
                excess = side * residual - epsilon
                rise = excess * steepness
                share, curved = clip(middle + rise, cap), (rise > -middle) & (rise < cap - middle)
                varying = rise * curved
                if two_sided and not squared:
                    # The hinge on the far side is curved too, if the smoothing is wider than the tube.
                    rise = -(excess + 2 * epsilon) * steepness
                    far_curved = rise > -middle
                    share -= positive_part(middle + rise)
                    varying -= rise * far_curved
                    curved += far_curved
                beta, old = side * costs[i] * share, betas[i]
                upward = positive_part(beta)
                loss += costs[i] * positive_part(excess) * (excess if squared else 1)
                positive += upward * excess
                negative += (upward - beta) * excess
                betas[i], n_curved[i] = beta, curved
                positions[count] = i
                weights[0, count] = upward - positive_part(old)
                weights[1, count] = (beta - upward) - (old - positive_part(old))
                weights[2, count] = 0 if squared else side * costs[i] * varying
                count += (beta != old) | (weights[2, count] != 0)
        return np.array([loss, positive, negative]), positions.base[:count], weights.base[:, :count]

    def slopes(self, const double[::1] f, const double[::1] change, double smoothing, double low, double high):
        """Return the derivative of the smoothed loss at f + t * change, for evenly spaced t from `low` to `high`.

        It is piecewise linear in t. Each row adds its kinks to the intervals they fall in, so one pass gives all.
        """
        cdef Line line
        cdef Index i, k
        cdef const double* y = &self.y[0]
        cdef const double* costs = &self.costs[0]
        cdef double steepness = 1 / smoothing, epsilon = self.epsilon, middle = self.middle, cap = self.cap
        cdef double side, start, end, drop, weight, level = 0, fall = 0
        cdef bint rising, full, two_sided = self.two_sided
        for k in range(INTERVALS + 1):
            line.level[k] = line.fall[k] = 0
        with nogil:
            for k in range(1 + two_sided):
                for i in range(f.shape[0]):
                    side = 1 - 2 * k if two_sided else y[i]
                    # Along the line, the share would go from `start` to `end` if it were not clipped.
                    start = middle + (side * (y[i] - f[i] - low * change[i]) - epsilon) * steepness
                    drop = side * change[i] * ((high - low) * steepness)
                    end = start - drop
                    weight = -side * change[i] * costs[i]
                    rising, full = start > 0, start > cap
                    level += weight * clip(start, cap)
                    fall += weight * drop * (rising - full)
                    if rising != (end > 0):
                        add_kink(&line, weight, start, drop)
                    if full != (end > cap):
                        add_kink(&line, -weight, start - cap, drop)
        cdef double[::1] slopes = np.empty(INTERVALS + 1)
        for k in range(INTERVALS + 1):
            level += line.level[k]
            fall += line.fall[k]
            slopes[k] = level - fall * k / <double>INTERVALS
        return slopes.base


cdef inline double positive_part(double x) noexcept nogil:
    return 0.5 * (x + fabs(x))


cdef inline double clip(double x, double cap) noexcept nogil:
    return min(positive_part(x), cap)


cdef inline void add_kink(Line* line, double weight, double start, double drop) noexcept nogil:
    """Switch the term ``weight * (start - t * drop)`` on or off at the t in [0, 1] where it is zero."""
    cdef double place = INTERVALS * start / drop
    cdef Index k = 1 + <Index>place if 0 <= place < INTERVALS else INTERVALS
    weight *= -copysign(1, drop)
    line.level[k] += weight * start
    line.fall[k] += weight * drop
