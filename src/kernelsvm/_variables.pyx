"""The variables of a dual problem: how far they are from optimal, and which to work on next.

A variable's slope is its target less the fitted value of its row. At the optimum, no variable that can rise is
steeper than one of its group that can fall. The largest such excess is the gap, LIBSVM's measure of convergence.
"""

import os
import numpy as np

from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libcpp.algorithm cimport nth_element

from kernelsvm._primitives cimport LANES, round_up

# Neighbours violate together, and moving one mends the rest. Blurring the ranks by this share of the gap spreads
# a working set out, so that more of it moves.
cdef double BLUR = float(os.environ.get("K_BLUR", 0.1))
cdef double KEPT_SHARE = float(os.environ.get("K_KEPT", 0.5))
cdef double REACH = float(os.environ.get("K_REACH", 0.5))
cdef double SINGLE_ROUNDING = float(os.environ.get("K_NOISE", 8)) * 2.0 ** -24
cdef double DOUBLE_ROUNDING = 2.0 ** -53
cdef double RANDOM_WALK = 8  # standard deviations: many rounding errors mostly cancel


cdef class Variables:
    """The state of a `Dual`. It works in place on `beta` and on `fitted`, which is K beta padded to whole panels."""

    def __init__(self, dual, double[::1] beta, double[::1] fitted, const double[::1] lengths):
        self.dual, self.target, self.bound = dual, dual.target, dual.bound
        self.beta, self.fitted, self.lengths = beta, fitted, lengths
        self.count, self.n_rows = beta.shape[0], lengths.shape[0]
        if not (self.target.shape[0] == self.bound.shape[0] == self.count
                and self.count in (self.n_rows, 2 * self.n_rows) and fitted.shape[0] >= round_up(self.n_rows, LANES)):
            raise ValueError("The arrays of a dual problem do not match in size.")
        self.rise, self.fall = np.empty(self.count), np.empty(self.count)
        self.group, self.is_chosen = np.empty(self.count, np.uint8), np.zeros(self.count, np.uint8)
        cdef bint by_sign = dual.by_sign
        cdef Index v
        for v in range(self.count):
            self.group[v] = by_sign and self.bound[v] < 0
            self.longest = max(self.longest, lengths[self.row_of(v)])
            self.largest_target = max(self.largest_target, fabs(self.target[v]))
            self.tally(v, 1)
        self.survey()

    cdef void assign(self, Index v, double value) noexcept nogil:
        self.tally(v, -1)
        self.beta[v] = value
        self.tally(v, 1)

    cdef void tally(self, Index v, int sign) noexcept nogil:
        cdef double beta = self.beta[v], size = beta * self.lengths[self.row_of(v)]
        self.n_free += sign * self.is_free(v)
        self.n_support += sign * (beta != 0)
        self.squared_size += sign * size * size
        self.rise[v] = self.target[v] if beta < max(self.bound[v], 0) else -INFINITY
        self.fall[v] = self.target[v] if beta > min(self.bound[v], 0) else INFINITY

    cdef double survey(self) noexcept nogil:
        """Find each group's most violating pair, and return the gap."""
        cdef double[2] top = [-INFINITY, -INFINITY]
        cdef double[2] bottom = [INFINITY, INFINITY]
        cdef const double* rise = &self.rise[0]
        cdef const double* fall = &self.fall[0]
        cdef const double* fitted = &self.fitted[0]
        cdef const uint8_t* group = &self.group[0]
        cdef Index side, row, v, n_rows = self.n_rows
        for side in range(self.count // n_rows):
            for row in range(n_rows):
                v = side * n_rows + row
                if rise[v] - fitted[row] > top[group[v]]:
                    top[group[v]], self.steepest[group[v]] = rise[v] - fitted[row], v
                if fall[v] - fitted[row] < bottom[group[v]]:
                    bottom[group[v]], self.flattest[group[v]] = fall[v] - fitted[row], v
        self.top, self.bottom = top, bottom
        self.gap = max(top[0] - bottom[0], top[1] - bottom[1], 0)
        return self.gap

    cdef double middle(self, int group) noexcept nogil:
        """The slope halfway between a group's extremes, or at the only one it has."""
        cdef double top = self.top[group], bottom = self.bottom[group]
        if isfinite(top) and isfinite(bottom):
            return (top + bottom) / 2
        return top if isfinite(top) else bottom if isfinite(bottom) else 0

    cdef int rank(self, Index wanted) except -1 nogil:
        """Find the `wanted` worst violators each way, and count the variables near enough to matter."""
        cdef double[2] middle = [self.middle(0), self.middle(1)]
        cdef double reach = -REACH * self.gap, blur = BLUR * self.gap / 2.0 ** 32
        cdef double least_rise = -self.gap / 2, least_fall = least_rise, level, up, down, bonus
        cdef const double* rise = &self.rise[0]
        cdef const double* fall = &self.fall[0]
        cdef const double* fitted = &self.fitted[0]
        cdef const uint8_t* group = &self.group[0]
        cdef Index side, row, v, n_rows = self.n_rows, n_contenders = 0
        cdef uint32_t noise = self.seed
        self.risers.clear()
        self.fallers.clear()
        for side in range(self.count // n_rows):
            for row in range(n_rows):
                v = side * n_rows + row
                level = fitted[row] + middle[group[v]]
                up, down = rise[v] - level, level - fall[v]
                n_contenders += max(up, down) >= reach
                noise += 2654435769U  # the golden ratio's steps spread evenly
                bonus = blur * noise
                if up + bonus > least_rise:
                    least_rise = offer(self.risers, Candidate(-up - bonus, v), wanted, least_rise)
                if down + bonus > least_fall:
                    least_fall = offer(self.fallers, Candidate(-down - bonus, v), wanted, least_fall)
        self.seed, self.n_contenders = self.seed * 1664525U + 1013904223U, n_contenders
        trim(self.risers, wanted)
        trim(self.fallers, wanted)
        return 0

    cdef int choose(self, vector[Index]& chosen, Index size) except -1 nogil:
        """Replace the last working set with the next: the worst violators, then its own free variables."""
        cdef vector[Index] kept
        cdef Index k, v
        cdef int group
        if self.count <= size:
            chosen.resize(self.count)
            for v in range(self.count):
                chosen[v] = v
            self.n_contenders = self.count
            return 0
        for v in chosen:
            if self.is_free(v) and kept.size() < KEPT_SHARE * size:
                kept.push_back(v)
        self.rank((size - <Index>kept.size()) // 2 - 2)
        chosen.clear()
        for group in range(2):
            if self.top[group] > self.bottom[group]:
                admit(self, chosen, self.steepest[group])
                admit(self, chosen, self.flattest[group])
        for k in range(<Index>max(self.risers.size(), self.fallers.size())):
            if k < <Index>self.risers.size():
                admit(self, chosen, self.risers[k].second)
            if k < <Index>self.fallers.size():
                admit(self, chosen, self.fallers[k].second)
        for v in kept:
            admit(self, chosen, v)
        for v in chosen:
            self.is_chosen[v] = False
        return 0

    cdef double objective(self) noexcept nogil:
        cdef double total = 0
        cdef Index v
        for v in range(self.count):
            total += self.beta[v] * (self.fitted[self.row_of(v)] / 2 - self.target[v])
        return total

    cdef double rounding(self, bint single) noexcept nogil:
        """The typical rounding error in a slope: a smaller gap would mean nothing."""
        cdef double size = self.longest * sqrt(max(self.squared_size, 0))
        return (SINGLE_ROUNDING if single else DOUBLE_ROUNDING) * size + DOUBLE_ROUNDING * self.largest_target

    def clearances(self):
        """Return how far each row's slopes are from the middle, on their safe side. Free rows get at most 0."""
        result = np.full(self.n_rows, np.inf)
        cdef double[::1] clearance = result
        cdef double[2] middle = [self.middle(0), self.middle(1)]
        cdef Index v, row
        cdef double level
        for v in range(self.count):
            row = self.row_of(v)
            level = self.fitted[row] + middle[self.group[v]]
            clearance[row] = min(clearance[row], level - self.rise[v], self.fall[v] - level)
        return result

    def contenders(self):
        """Return the rows that are near enough to violating to matter."""
        return np.flatnonzero(self.clearances() <= REACH * self.gap)

    def summarise(self):
        """Return each group's Lagrange multiplier, beta' K beta, the objective and the duality gap.

        A multiplier is the mean slope of the group's free variables or, without any, the middle of their range.
        """
        cdef double[2] levels = [self.middle(0), self.middle(1)]
        cdef double[2] excess = [0, 0]
        cdef Index[2] n_free = [0, 0]
        cdef double squared_norm = 0, duality_gap = 0, slope
        cdef Index v
        for v in range(self.count):
            if self.is_free(v):
                excess[self.group[v]] += self.slope(v) - levels[self.group[v]]
                n_free[self.group[v]] += 1
        for v in range(2):
            levels[v] += excess[v] / max(n_free[v], 1)
        for v in range(self.count):
            slope = self.slope(v) - levels[self.group[v]]
            squared_norm += self.beta[v] * self.fitted[self.row_of(v)]
            duality_gap += max(self.bound[v] * slope, 0) - self.beta[v] * slope
        return (levels[0], levels[1]), squared_norm, self.objective(), duality_gap

    def worst_rounding(self):
        """Return a generous estimate of how far rounding could move the gap, were it recomputed in float64."""
        cdef double size = 0
        cdef Index v
        for v in range(self.count):
            size += fabs(self.beta[v]) * self.lengths[self.row_of(v)]
        size = min(size, RANDOM_WALK * sqrt(max(self.squared_size, 0)))
        return 4 * DOUBLE_ROUNDING * (size * self.longest + self.largest_target)


cdef inline double offer(vector[Candidate]& best, Candidate candidate, Index wanted, double least) except? -1 nogil:
    """Add a candidate, whose score is negated, and return the score that the next must beat."""
    best.push_back(candidate)
    if <Index>best.size() < 3 * wanted:
        return least
    trim(best, wanted)
    return -best.back().first


cdef inline int trim(vector[Candidate]& best, Index wanted) except -1 nogil:
    if <Index>best.size() > wanted:
        nth_element(best.begin(), best.begin() + wanted - 1, best.end())
        best.resize(wanted)
    return 0


cdef inline int admit(Variables variables, vector[Index]& chosen, Index v) except -1 nogil:
    if not variables.is_chosen[v]:
        variables.is_chosen[v] = True
        chosen.push_back(v)
    return 0
