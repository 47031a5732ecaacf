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


cdef class PairDual:
    cdef KernelColumns columns
    cdef WorkingSet work
    cdef BlockNewton newton
    cdef Limits limits
    cdef const double[::1] sqrt_diagonal
    cdef bint by_sign
    # There are `count` variables. The first class has those before `n_positive`, and the second those from `split` on.
    # Any between the two are padding, whose y is zero.
    cdef Index count, n_positive, split
    cdef vector[Index] rows
    cdef vector[char*] block_rows
    cdef vector[double] y, K_beta
    # No value of the block is larger than this.
    cdef double largest_value
    # These are the variables that are not zero and their values, as of the last time that K beta was computed.
    cdef Index n_support
    cdef vector[int32_t] support
    cdef vector[double] support_beta
    # Whether beta is unchanged since then, and how far float64's rounding may have moved the KKT gap.
    cdef bint is_fresh
    cdef double rounding
    cdef double multipliers[2]

    cdef int load(self, const Index* positives, Index n_positive, const Index* negatives,
                  Index n_negative) except -1 nogil
    cdef void start_from_zero(self, const double* bounds) noexcept nogil
    cdef void start_from_last(self, const double* bounds, double growth) noexcept nogil
    cdef int fill(self, double mass, double tol) except -1 nogil
    cdef bint optimise(self, double tol, double tightening, Figures* figures) except -1 nogil
    cdef int recompute(self, double tol) except -1 nogil
    cdef int add_support(self, bint in_float64) except -1 nogil
    cdef double measure_gap(self, int group, Index begin, Index end) noexcept nogil
    cdef void summarise(self, Figures* figures) noexcept nogil
