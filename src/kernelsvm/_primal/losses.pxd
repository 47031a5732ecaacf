cimport cython
from libc.stdint cimport int8_t
from libcpp.vector cimport vector

from kernelsvm._primal.state cimport State, Terms
from kernelsvm._runtime.core cimport Threads
from kernelsvm._runtime.primitives cimport Index


@cython.final
cdef class RowLosses:
    cdef Terms terms
    cdef Threads threads
    cdef const Index[::1] rows
    cdef const double[::1] y, costs
    # The share is `middle` where the excess is zero, and at most `cap`.
    cdef double middle, cap
    # These are the rows' values at the point, and their change along the line. Each is worked out when it is needed.
    cdef double[::1] f, change
    cdef bint has_f, has_change
    cdef double[::1] beta
    # For each row, this is how many of its hinges are where their slope changes.
    cdef vector[int8_t] n_curved

    cdef Index update(self, State state, Index first, Index stop, Index* changed, double[:, ::1] weights) except -1
    cdef set_slopes(self, State state)
