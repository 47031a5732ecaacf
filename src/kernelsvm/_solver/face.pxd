from libcpp.vector cimport vector

from kernelsvm._runtime.core cimport Buffer, Threads
from kernelsvm._runtime.primitives cimport Index


# This is a free variable, with the number that the face's owner knows it by.
cdef struct Member:
    Index number
    int group
    double beta, lower, upper, neg_gradient


cdef class Face:
    cdef vector[Member] members
    cdef bint has_fixed_sum
    # The factor of the members' block has n rows, `stride` values apart. A zero row marks a member that is held still.
    cdef double* R
    cdef Index n, stride
    cdef Buffer memory
    cdef vector[double] direction, least_pivot

    cdef int arrange(self, Index size) except -1 nogil
    cdef int begin(self, bint has_fixed_sum, double roundoff, Threads threads) except -1 nogil
    cdef bint advance(self) noexcept nogil


cdef double pivot_cycles(double n) noexcept nogil
