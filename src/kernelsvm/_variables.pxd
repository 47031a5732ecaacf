from libc.stdint cimport uint8_t, uint32_t
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from kernelsvm._primitives cimport Index

ctypedef pair[double, Index] Candidate


cdef class Variables:
    cdef readonly object dual
    cdef const double[::1] target, bound, lengths
    cdef double[::1] beta, fitted, rise, fall
    cdef uint8_t[::1] group, is_chosen
    cdef Index count, n_rows
    cdef readonly Index n_free, n_support
    cdef double squared_size, longest, largest_target
    cdef readonly double gap
    cdef double top[2]
    cdef double bottom[2]
    cdef Index steepest[2]
    cdef Index flattest[2]
    cdef Index n_contenders
    cdef uint32_t seed
    cdef vector[Candidate] risers, fallers

    cdef void assign(self, Index v, double value) noexcept nogil
    cdef void tally(self, Index v, int sign) noexcept nogil
    cdef double survey(self) noexcept nogil
    cdef double middle(self, int group) noexcept nogil
    cdef int rank(self, Index wanted) except -1 nogil
    cdef int choose(self, vector[Index]& chosen, Index size) except -1 nogil
    cdef double objective(self) noexcept nogil
    cdef double rounding(self, bint single) noexcept nogil

    cdef inline Index row_of(self, Index v) noexcept nogil:
        return v if v < self.n_rows else v - self.n_rows

    cdef inline double slope(self, Index v) noexcept nogil:
        return self.target[v] - self.fitted[self.row_of(v)]

    cdef inline bint is_free(self, Index v) noexcept nogil:
        return self.beta[v] != 0 and self.beta[v] != self.bound[v]
