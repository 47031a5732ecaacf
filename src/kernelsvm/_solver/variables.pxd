from libc.math cimport isfinite

from kernelsvm._runtime.primitives cimport Index


cdef class Variables:
    # These are the `Dual`, its arrays, and sqrt(K[i, i]) for each row.
    cdef readonly object dual
    cdef const double[::1] linear_term, bound, sqrt_diagonal
    cdef double[::1] beta, K_beta
    # These hold the linear term of a variable in I_up, or else -inf, and that of one in I_low, or else +inf.
    # Less K beta, they are negative gradients that a maximum or a minimum can be taken over without a branch.
    cdef double[::1] up_term, low_term
    # The variables form two runs, which meet at `split`: the two sides of a regression, or the two signs.
    cdef Index count, n_rows, split
    # These say whether the two runs are separate groups, each with its own fixed sum, and whether any sum is fixed.
    cdef bint by_sign, has_fixed_sum
    # These count the variables that are at neither bound, and those that are not zero.
    cdef readonly Index n_free, n_support
    # These set the size of rounding errors: sum beta^2 K[v, v], the largest sqrt(K[v, v]) and the largest linear term.
    cdef double squared_size, longest, largest_term
    # These are each group's largest negative gradient in I_up and smallest in I_low: LIBSVM's m(alpha) and M(alpha).
    cdef double max_up[2]
    cdef double min_low[2]
    # This is the largest violation of the KKT conditions.
    cdef readonly double kkt_gap

    cdef void tally(self, Index begin, Index end) noexcept nogil
    cdef void assign(self, Index v, double value) noexcept nogil
    cdef void set_kkt_gap(self) noexcept nogil
    cdef double middle(self, int group) noexcept nogil
    cdef double objective(self) noexcept nogil
    cdef double coefficient_size(self) noexcept nogil
    cdef double rounding(self, double size, bint float32) noexcept nogil
    cdef double least_gap(self, bint float32) noexcept nogil
    cdef clearances_from(self, const double* multipliers)

    cdef inline int group_of(self, Index v) noexcept nogil:
        return self.by_sign and v >= self.split

    cdef inline Index row_of(self, Index v) noexcept nogil:
        return v if v < self.n_rows else v - self.n_rows

    cdef inline double neg_gradient(self, Index v) noexcept nogil:
        return self.linear_term[v] - self.K_beta[self.row_of(v)]

    cdef inline bint is_free(self, Index v) noexcept nogil:
        return self.beta[v] != 0 and self.beta[v] != self.bound[v]


cdef inline double middle_of(double max_up, double min_low) noexcept nogil:
    """Return the point halfway between a group's extremes, or at the only one it has."""
    if isfinite(max_up) and isfinite(min_low):
        return (max_up + min_low) / 2
    return max_up if isfinite(max_up) else min_low if isfinite(min_low) else 0
