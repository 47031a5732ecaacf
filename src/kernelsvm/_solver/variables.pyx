"""The variables of a dual problem: their values, how far they are from optimal, and how far rounding can mislead.

_smo.pyx defines I_up, I_low and the KKT gap.
"""

import numpy as np

from libc.math cimport INFINITY, fabs, sqrt
from libcpp.algorithm cimport pop_heap, push_heap
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from kernelsvm._runtime.primitives cimport LANES, round_up

# A sum of terms beta[v] K[i, v] is off by about this share of the root sum of their squares, since the terms' errors
# are independent. A float32 kernel value takes several roundings of 2^-24 to make.
cdef double FLOAT32_ROUNDING = 8 * 2.0 ** -24
cdef double FLOAT64_ROUNDING = 2.0 ** -53
# Many independent errors stay within this many standard deviations.
cdef double RANDOM_WALK = 8


cdef inline double square(double x) noexcept nogil:
    return x * x


cdef inline double term_if_up(double beta, double bound, double linear_term) noexcept nogil:
    return linear_term if (beta < 0) | (beta < bound) else -INFINITY


cdef inline double term_if_low(double beta, double bound, double linear_term) noexcept nogil:
    return linear_term if (beta > 0) | (beta > bound) else INFINITY


cdef class Variables:
    """The state of a `Dual`. It works in place on `beta` and on `K_beta`, which is padded to whole panels."""

    def __init__(self, dual, double[::1] beta, double[::1] K_beta, const double[::1] sqrt_diagonal):
        self.dual, self.linear_term, self.bound = dual, dual.linear_term, dual.bound
        self.beta, self.K_beta, self.sqrt_diagonal = beta, K_beta, sqrt_diagonal
        self.count, self.n_rows = beta.shape[0], sqrt_diagonal.shape[0]
        if not (self.linear_term.shape[0] == self.bound.shape[0] == self.count
                and self.count in (self.n_rows, 2 * self.n_rows) and K_beta.shape[0] >= round_up(self.n_rows, LANES)):
            raise ValueError("The arrays of a dual problem do not match in size.")
        self.up_term, self.low_term = np.empty(self.count), np.empty(self.count)
        self.by_sign, self.has_fixed_sum, self.split = dual.by_sign, bool(dual.totals), self.n_rows
        if self.by_sign and self.count == self.n_rows:
            self.split = 0
            while self.split < self.count and self.bound[self.split] >= 0:
                self.split += 1
        if self.by_sign and dual.bound[self.split:].max(initial=0) > 0:
            raise ValueError("The positive variables must come first.")
        self.max_up[:], self.min_low[:] = [-INFINITY, -INFINITY], [INFINITY, INFINITY]
        self.tally(0, self.split)
        self.tally(self.split, self.count)
        self.set_kkt_gap()

    cdef void tally(self, Index begin, Index end) noexcept nogil:
        """Tally one run. A search does this for every fit, so the totals are kept in registers."""
        cdef const double[::1] linear_term = self.linear_term, bound = self.bound, beta = self.beta
        cdef const double* sqrt_diagonal = &self.sqrt_diagonal[0] + self.row_of(begin)
        cdef const double* K_beta = &self.K_beta[0] + self.row_of(begin)
        cdef double[::1] up_term = self.up_term, low_term = self.low_term
        cdef int group = self.group_of(begin)
        cdef double max_up = self.max_up[group], min_low = self.min_low[group], longest = self.longest
        cdef double largest_term = self.largest_term, squared_size = 0, up, low
        cdef Index v, n_free = 0, n_support = 0
        for v in range(begin, end):
            up, low = term_if_up(beta[v], bound[v], linear_term[v]), term_if_low(beta[v], bound[v], linear_term[v])
            max_up, min_low = max(max_up, up - K_beta[v - begin]), min(min_low, low - K_beta[v - begin])
            longest, largest_term = max(longest, sqrt_diagonal[v - begin]), max(largest_term, fabs(linear_term[v]))
            n_support, n_free = n_support + (beta[v] != 0), n_free + ((beta[v] != 0) & (beta[v] != bound[v]))
            squared_size += square(beta[v] * sqrt_diagonal[v - begin])
            up_term[v], low_term[v] = up, low
        self.max_up[group], self.min_low[group] = max_up, min_low
        self.longest, self.largest_term = longest, largest_term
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
        self.up_term[v] = term_if_up(value, self.bound[v], self.linear_term[v])
        self.low_term[v] = term_if_low(value, self.bound[v], self.linear_term[v])

    cdef void set_kkt_gap(self) noexcept nogil:
        self.kkt_gap = max(self.max_up[0] - self.min_low[0], self.max_up[1] - self.min_low[1], 0)
        if not self.has_fixed_sum:
            # The gradients must then lie within half of the gap from zero, on either side.
            self.kkt_gap = 2 * max(self.max_up[0], -self.min_low[0], 0)

    cdef double middle(self, int group) noexcept nogil:
        """Return the negative gradient in the middle of a group."""
        return middle_of(self.max_up[group], self.min_low[group]) if self.has_fixed_sum else 0

    cdef double objective(self) noexcept nogil:
        cdef double total = 0
        cdef Index v
        for v in range(self.count):
            total += self.beta[v] * (self.K_beta[self.row_of(v)] / 2 - self.linear_term[v])
        return total

    cdef double coefficient_size(self) noexcept nogil:
        return sqrt(max(self.squared_size, 0))

    cdef double rounding(self, double size, bint float32) noexcept nogil:
        return (FLOAT32_ROUNDING if float32 else FLOAT64_ROUNDING) * (self.longest * size)

    cdef double least_gap(self, bint float32) noexcept nogil:
        """Return the typical rounding error in a gradient. A smaller KKT gap would mean nothing."""
        return self.rounding(self.coefficient_size(), float32) + FLOAT64_ROUNDING * self.largest_term

    def size(self):
        """Return the root sum of squares of beta[v] sqrt(K[v, v])."""
        return self.coefficient_size()

    def rounding_of(self, double size, bint float32):
        """Return the typical error that terms of the given `size` leave in K beta."""
        return self.rounding(size, float32)

    def imbalance(self):
        """Return how far the sum of all the variables is from what it should be, as a share of their sizes."""
        cdef double excess = -sum(self.dual.totals), sizes = 0
        cdef Index v
        for v in range(self.count):
            excess, sizes = excess + self.beta[v], sizes + fabs(self.beta[v])
        return fabs(excess) / sizes if sizes and self.has_fixed_sum else 0

    cdef clearances_from(self, const double* multipliers):
        cdef double[::1] clearance = np.empty(self.n_rows)
        cdef const double[::1] up_term = self.up_term, low_term = self.low_term, K_beta = self.K_beta
        cdef Index v, row
        cdef double multiplier, own
        for v in range(self.count):
            row = self.row_of(v)
            multiplier = K_beta[row] + multipliers[self.group_of(v)]
            own = min(multiplier - up_term[v], low_term[v] - multiplier)
            clearance[row] = own if v == row else min(clearance[row], own)
        return clearance.base

    def clearances(self, multipliers=None):
        """Return how far each row's gradients are from the multiplier, on their safe side. Free rows get at most 0."""
        cdef double[2] levels = [self.middle(0), self.middle(1)]
        if multipliers:
            levels[0], levels[1] = multipliers
        return self.clearances_from(levels)

    def riskiest_rows(self, const double[::1] error_scale, double near, Index count):
        """Return `count` rows whose rounding errors could matter most, and as many spread over those `near` violating.

        A row's error grows with its `error_scale` and its coefficient, and matters less the clearer the row is.
        """
        cdef const double[::1] clearance = self.clearances()
        # The risks are negated, so that this heap has the least at its front.
        cdef vector[pair[double, Index]] risks
        cdef vector[Index] margin
        cdef double largest = 0, least = -1, size, distance
        cdef Index v, row
        for v in range(self.count):
            largest = max(largest, fabs(self.beta[v]))
        for row in range(self.n_rows):
            size = fabs(self.beta[row] + (self.beta[row + self.n_rows] if self.count > self.n_rows else 0))
            size, distance = error_scale[row] * (size + largest / 4), max(clearance[row], near)
            if size > least * distance:
                risks.push_back(pair[double, Index](-size / distance, row))
                push_heap(risks.begin(), risks.end())
                if <Index>risks.size() > count:
                    pop_heap(risks.begin(), risks.end())
                    risks.pop_back()
                    least = -risks.front().first
            if clearance[row] <= near:
                margin.push_back(row)
        count = risks.size()
        cdef Index n_spread = min(count, <Index>margin.size())
        cdef Index[::1] rows = np.empty(count + n_spread, np.intp)
        for v in range(count):
            rows[v] = risks[v].second
        for v in range(n_spread):
            rows[count + v] = margin[v * margin.size() // n_spread]
        return rows.base

    def summarise(self, given=None):
        """Return each group's Lagrange multiplier, beta' K beta, the objective and the duality gap.

        Unless they are `given`, a multiplier is the mean negative gradient of the group's free variables or, without
        any, the middle of the range that the others allow.
        """
        cdef double[2] multipliers = [self.middle(0), self.middle(1)]
        cdef double[2] excess = [0, 0]
        cdef Index[2] n_free = [0, 0]
        cdef double squared_norm = 0, duality_gap = 0, violation
        cdef Index v
        for v in range(self.count):
            if self.is_free(v) and self.has_fixed_sum:
                excess[self.group_of(v)] += self.neg_gradient(v) - multipliers[self.group_of(v)]
                n_free[self.group_of(v)] += 1
        for v in range(2):
            multipliers[v] = given[v] if given else multipliers[v] + excess[v] / max(n_free[v], 1)
        for v in range(self.count):
            violation = self.neg_gradient(v) - multipliers[self.group_of(v)]
            squared_norm += self.beta[v] * self.K_beta[self.row_of(v)]
            duality_gap += max(self.bound[v] * violation, 0) - self.beta[v] * violation
        return (multipliers[0], multipliers[1]), squared_norm, self.objective(), duality_gap

    def worst_rounding(self):
        """Return a generous estimate of how far rounding could move the KKT gap, were it recomputed in float64.

        A sum's error is at most the roundoff times the sizes of its terms, and seldom beyond RANDOM_WALK times their
        root sum of squares. The factor 4 allows for two gradients, each with a rounded kernel value and a rounded sum.
        """
        cdef double size = 0
        cdef Index v
        for v in range(self.count):
            size += fabs(self.beta[v]) * self.sqrt_diagonal[self.row_of(v)]
        size = min(size, RANDOM_WALK * self.coefficient_size())
        return 4 * FLOAT64_ROUNDING * (size * self.longest + self.largest_term)
