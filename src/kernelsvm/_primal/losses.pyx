"""The losses of a problem's rows: their slopes, their curvature, and their course along a line.

A row has one hinge, or two in regression, each a function of its excess e. The slope of a hinge is a share of the
row's cost. For a squared hinge the share is 2 e where e is positive. A plain hinge is smoothed: its share rises evenly
from 0 to 1 as e goes from ``-smoothing / 2`` to ``smoothing / 2``. The slopes, with their signs, are the dual
variables beta.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, copysign, fabs
from libc.string cimport memset

from kernelsvm._primal.state cimport INTERVALS, terms_of


cdef struct Line:
    # The slope at step t is the sum of `level - t * fall` over the entries up to t's interval.
    double[INTERVALS + 1] level
    double[INTERVALS + 1] fall


@cython.final
cdef class RowLosses:
    """The rows of a problem, with the beta that the last `update` gave them."""

    def __init__(self, objective, problem):
        self.terms, self.rows, self.y, self.costs = terms_of(objective), problem.rows, problem.y, problem.costs
        self.middle = 0.0 if self.terms.squared else 0.5
        self.cap = INFINITY if self.terms.squared else 1.0
        cdef double[:, ::1] vectors = np.zeros((3, self.rows.shape[0]))
        self.f, self.change, self.beta = vectors[0], vectors[1], vectors[2]
        self.n_curved.resize(self.rows.shape[0])

    cdef Index update(self, State state, Index first, Index stop, Index* changed,
                      double[:, ::1] weights) noexcept nogil:
        """Set beta and `n_curved` from position `first` up to `stop`, and add to the state's sums.

        List the rows whose beta `changed` or is on the curve of a smoothed hinge, and return their number. Each gets a
        column of `weights`, which is its multiple in the change of each of the state's pulls. Both need one spare.
        """
        cdef int8_t* n_curved = self.n_curved.data()
        cdef const Index* rows = &self.rows[0]
        cdef const double* y = &self.y[0]
        cdef const double* f = &self.f[0]
        cdef const double* costs = &self.costs[0]
        cdef double* betas = &self.beta[0]
        cdef double steepness = 1 / state.smoothing, epsilon = self.terms.epsilon, middle = self.middle, cap = self.cap
        cdef double residual, side, excess, rise, share, varying, beta, old, upward
        cdef double loss = 0, positive = 0, negative = 0
        cdef Index i, count = 0
        cdef int curved, far_curved
        cdef bint two_sided = self.terms.two_sided, squared = self.terms.squared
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
            changed[count] = rows[i]
            weights[0, count] = upward - positive_part(old)
            weights[1, count] = (beta - upward) - (old - positive_part(old))
            weights[2, count] = 0 if squared else side * costs[i] * varying
            count += (beta != old) | (weights[2, count] != 0)
        state.sums.loss += loss
        state.sums.excesses[0] += positive
        state.sums.excesses[1] += negative
        return count

    cdef void set_slopes(self, State state) noexcept nogil:
        """Set the derivative of the smoothed loss at f + t * change, for evenly spaced t from 0 to the state's reach.

        It is piecewise linear in t. Each row adds its kinks to the intervals they fall in, so one pass gives all.
        """
        cdef Line line
        cdef Index i, k
        cdef const double* y = &self.y[0]
        cdef const double* f = &self.f[0]
        cdef const double* change = &self.change[0]
        cdef const double* costs = &self.costs[0]
        cdef double* slopes = &state.slopes[0]
        cdef double steepness = 1 / state.smoothing, epsilon = self.terms.epsilon, middle = self.middle, cap = self.cap
        cdef double side, start, end, drop, weight, reach = state.reach, level = 0, fall = 0
        cdef bint rising, full, two_sided = self.terms.two_sided
        memset(&line, 0, sizeof(Line))
        for k in range(1 + two_sided):
            for i in range(self.f.shape[0]):
                side = 1 - 2 * k if two_sided else y[i]
                # Along the line, the share would go from `start` to `end` if it were not clipped.
                start = middle + (side * (y[i] - f[i]) - epsilon) * steepness
                drop = side * change[i] * (reach * steepness)
                end = start - drop
                weight = -side * change[i] * costs[i]
                rising, full = start > 0, start > cap
                level += weight * clip(start, cap)
                fall += weight * drop * (rising - full)
                if rising != (end > 0):
                    add_kink(&line, weight, start, drop)
                if full != (end > cap):
                    add_kink(&line, -weight, start - cap, drop)
        for k in range(INTERVALS + 1):
            level += line.level[k]
            fall += line.fall[k]
            slopes[k] = level - fall * k / <double>INTERVALS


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
