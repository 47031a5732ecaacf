from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from kernelsvm._kernels.columns cimport KernelColumns
from kernelsvm._runtime.primitives cimport Index
from kernelsvm._solver.block_newton cimport BlockNewton
from kernelsvm._solver.limits cimport Limits
from kernelsvm._solver.working_set cimport WorkingSet


# This is a row of `FunctionTable.figures`.
cdef struct Figures:
    double is_fitted, intercept, kkt_gap, objective, duality_gap, squared_norm, iterations, A, B


cdef class SmallDual:
    cdef KernelColumns columns
    cdef WorkingSet work
    cdef BlockNewton newton
    cdef Limits limits
    cdef const double[::1] sqrt_diagonal
    cdef bint by_sign
    # There are `count` variables, in two runs: those before `n_first`, and those from `split` on. Any between the two
    # are padding. If the problem is `by_sign`, each run is a group.
    cdef Index count, n_first, split
    # Whether the two runs have the same rows, as in regression.
    cdef bint is_repeated
    cdef vector[Index] rows
    cdef vector[char*] block_rows
    # The owner states a problem here, as in a `Dual`, before a start. All the variables must sum to `total`.
    # `load` sets all three to zero.
    cdef vector[double] linear_term, bounds
    cdef double total
    cdef vector[double] K_beta
    # No value of the block is larger than the first, and no linear term than the second.
    cdef double largest_value, largest_term
    # K beta was last computed from these rows of the block, with these coefficients.
    cdef Index n_support
    cdef vector[int32_t] support
    cdef vector[double] support_beta
    # Whether beta is unchanged since then, and how far float64's rounding may have moved the KKT gap.
    cdef bint is_fresh
    cdef double rounding
    cdef double multipliers[2]

    cdef int load(self, const Index* first, Index n_first, const Index* second, Index n_second) except -1 nogil
    cdef void start_from_zero(self) noexcept nogil
    cdef void start_from_last(self, double growth) noexcept nogil
    cdef int fill(self, double mass, double tol) except -1 nogil
    cdef bint optimise(self, double tol, double tightening, long long max_steps, Figures* figures) except -1 nogil
    cdef bint is_accurate(self, double tol) noexcept nogil
    cdef int recompute(self, double tol) except -1 nogil
    cdef int add_support(self, bint in_float64) except -1 nogil
    cdef double measure_gap(self, int group, Index begin, Index end) noexcept nogil
    cdef void summarise(self, Figures* figures) noexcept nogil
