"""The variables of a dual problem: their values, and how far they are from optimal.

A variable's slope is its target less the fitted value of its row. At the optimum, no variable that can rise is
steeper than one of its group that can fall. The largest such excess is the gap, LIBSVM's measure of convergence.
"""

import numpy as np

from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libcpp.pair cimport pair
from libcpp.queue cimport priority_queue
from libcpp.vector cimport vector

from kernelsvm._runtime.primitives cimport LANES, round_up

cdef double FLOAT32_ROUNDING = 8 * 2.0 ** -24  # a kernel value takes several roundings
cdef double FLOAT64_ROUNDING = 2.0 ** -53
cdef double RANDOM_WALK = 8  # standard deviations: many rounding errors mostly cancel


cdef inline double square(double x) noexcept nogil:
    return x * x


cdef inline double rising(double beta, double bound, double target) noexcept nogil:
    return target if (beta < 0) | (beta < bound) else -INFINITY


cdef inline double falling(double beta, double bound, double target) noexcept nogil:
    return target if (beta > 0) | (beta > bound) else INFINITY


cdef class Variables:
    """The state of a `Dual`. It works in place on `beta` and on `fitted`, which is K beta padded to whole panels."""

    def __init__(self, dual, double[::1] beta, double[::1] fitted, const double[::1] sqrt_diagonal):
        self.dual, self.target, self.bound = dual, dual.target, dual.bound
        self.beta, self.fitted, self.sqrt_diagonal = beta, fitted, sqrt_diagonal
        self.count, self.n_rows = beta.shape[0], sqrt_diagonal.shape[0]
        if not (self.target.shape[0] == self.bound.shape[0] == self.count
                and self.count in (self.n_rows, 2 * self.n_rows) and fitted.shape[0] >= round_up(self.n_rows, LANES)):
            raise ValueError("The arrays of a dual problem do not match in size.")
        self.rise, self.fall = np.empty(self.count), np.empty(self.count)
        # The variables are two runs: the two sides of a regression, or the positive and then the negative ones.
        self.by_sign, self.split = dual.by_sign, self.n_rows
        if self.by_sign and self.count == self.n_rows:
            self.split = 0
            while self.split < self.count and self.bound[self.split] >= 0:
                self.split += 1
        if self.by_sign and dual.bound[self.split:].max(initial=0) > 0:
            raise ValueError("The positive variables must come first.")
        self.top[:], self.bottom[:] = [-INFINITY, -INFINITY], [INFINITY, INFINITY]
        self.tally(0, self.split)
        self.tally(self.split, self.count)
        self.set_gap()

    cdef void tally(self, Index begin, Index end) noexcept nogil:
        """Tally one run. A search does this for every fit, so the totals are kept in registers."""
        cdef const double[::1] target = self.target, bound = self.bound, beta = self.beta
        cdef const double* sqrt_diagonal = &self.sqrt_diagonal[0] + self.row_of(begin)
        cdef const double* fitted = &self.fitted[0] + self.row_of(begin)
        cdef double[::1] rise = self.rise, fall = self.fall
        cdef int group = self.group_of(begin)
        cdef double top = self.top[group], bottom = self.bottom[group], longest = self.longest
        cdef double largest_target = self.largest_target, squared_size = 0, up, down
        cdef Index v, n_free = 0, n_support = 0
        for v in range(begin, end):
            up, down = rising(beta[v], bound[v], target[v]), falling(beta[v], bound[v], target[v])
            top, bottom = max(top, up - fitted[v - begin]), min(bottom, down - fitted[v - begin])
            longest, largest_target = max(longest, sqrt_diagonal[v - begin]), max(largest_target, fabs(target[v]))
            n_support, n_free = n_support + (beta[v] != 0), n_free + ((beta[v] != 0) & (beta[v] != bound[v]))
            squared_size += square(beta[v] * sqrt_diagonal[v - begin])
            rise[v], fall[v] = up, down
        self.top[group], self.bottom[group], self.longest, self.largest_target = top, bottom, longest, largest_target
        self.n_free += n_free
        self.n_support += n_support
        self.squared_size += squared_size

    cdef void assign(self, Index v, double value) noexcept nogil:
        cdef double before = self.beta[v], length = self.sqrt_diagonal[self.row_of(v)]
        self.n_free -= self.is_free(v)
        self.beta[v] = value
        self.n_free += self.is_free(v)
        self.n_support += (value != 0) - (before != 0)
        self.squared_size += square(value * length) - square(before * length)
        self.rise[v] = rising(value, self.bound[v], self.target[v])
        self.fall[v] = falling(value, self.bound[v], self.target[v])

    cdef void set_gap(self) noexcept nogil:
        self.gap = max(self.top[0] - self.bottom[0], self.top[1] - self.bottom[1], 0)

    cdef double middle(self, int group) noexcept nogil:
        """The slope halfway between a group's extremes, or at the only one it has."""
        cdef double top = self.top[group], bottom = self.bottom[group]
        if isfinite(top) and isfinite(bottom):
            return (top + bottom) / 2
        return top if isfinite(top) else bottom if isfinite(bottom) else 0

    cdef double objective(self) noexcept nogil:
        cdef double total = 0
        cdef Index v
        for v in range(self.count):
            total += self.beta[v] * (self.fitted[self.row_of(v)] / 2 - self.target[v])
        return total

    cdef double rounding(self, bint float32) noexcept nogil:
        """The typical rounding error in a slope: a smaller gap would mean nothing."""
        cdef double size = self.longest * sqrt(max(self.squared_size, 0))
        return (FLOAT32_ROUNDING if float32 else FLOAT64_ROUNDING) * size + FLOAT64_ROUNDING * self.largest_target

    cdef clearances_from(self, const double* levels):
        cdef double[::1] clearance = np.empty(self.n_rows)
        cdef const double[::1] rise = self.rise, fall = self.fall, fitted = self.fitted
        cdef Index v, row
        cdef double level, own
        for v in range(self.count):
            row = self.row_of(v)
            level = fitted[row] + levels[self.group_of(v)]
            own = min(level - rise[v], fall[v] - level)
            clearance[row] = own if v == row else min(clearance[row], own)
        return clearance.base

    def clearances(self):
        """Return how far each row's slopes are from the middle, on their safe side. Free rows get at most 0."""
        cdef double[2] middle = [self.middle(0), self.middle(1)]
        return self.clearances_from(middle)

    def riskiest_rows(self, const double[::1] error_scale, double near, Index count):
        """Return `count` rows whose rounding errors could matter most, and as many spread over those `near` violating.

        A row's error grows with its `error_scale` and its coefficient, and matters less the clearer the row is.
        """
        cdef const double[::1] clearance = self.clearances()
        cdef priority_queue[pair[double, Index]] risks  # negated, so that the least is on top
        cdef vector[Index] margin
        cdef double largest = 0, least = -1, size, distance
        cdef Index v, row
        for v in range(self.count):
            largest = max(largest, fabs(self.beta[v]))
        for row in range(self.n_rows):
            size = fabs(self.beta[row] + (self.beta[row + self.n_rows] if self.count > self.n_rows else 0))
            size, distance = error_scale[row] * (size + largest / 4), max(clearance[row], near)
            if size > least * distance:
                risks.push(pair[double, Index](-size / distance, row))
                if <Index>risks.size() > count:
                    risks.pop()
                    least = -risks.top().first
            if clearance[row] <= near:
                margin.push_back(row)
        count = risks.size()
        cdef Index n_spread = min(count, <Index>margin.size())
        cdef Index[::1] rows = np.empty(count + n_spread, np.intp)
        for v in range(count):
            rows[v] = risks.top().second
            risks.pop()
        for v in range(n_spread):
            rows[count + v] = margin[v * margin.size() // n_spread]
        return rows.base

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
                excess[self.group_of(v)] += self.slope(v) - levels[self.group_of(v)]
                n_free[self.group_of(v)] += 1
        for v in range(2):
            levels[v] += excess[v] / max(n_free[v], 1)
        for v in range(self.count):
            slope = self.slope(v) - levels[self.group_of(v)]
            squared_norm += self.beta[v] * self.fitted[self.row_of(v)]
            duality_gap += max(self.bound[v] * slope, 0) - self.beta[v] * slope
        return (levels[0], levels[1]), squared_norm, self.objective(), duality_gap

    def worst_rounding(self):
        """Return a generous estimate of how far rounding could move the gap, were it recomputed in float64."""
        cdef double size = 0
        cdef Index v
        for v in range(self.count):
            size += fabs(self.beta[v]) * self.sqrt_diagonal[self.row_of(v)]
        size = min(size, RANDOM_WALK * sqrt(max(self.squared_size, 0)))
        return 4 * FLOAT64_ROUNDING * (size * self.longest + self.largest_target)
