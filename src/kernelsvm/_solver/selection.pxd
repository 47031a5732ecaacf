from libc.stdint cimport uint8_t
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from kernelsvm._runtime.primitives cimport Index, Survey
from kernelsvm._solver.variables cimport Variables

ctypedef pair[double, Index] Candidate


cdef class Selector:
    cdef Variables variables
    cdef vector[Index] chosen, admitted  # the working set: sorted, and with the newest first
    cdef vector[Index] kept, listed
    cdef vector[Candidate] risers, fallers
    cdef vector[double] buckets
    cdef vector[uint8_t] is_chosen
    cdef double levels[2]
    cdef Index steepest[2]
    cdef Index flattest[2]
    cdef Index rounds, n_contenders, n_beyond, n_near
    cdef double margin
    cdef bint covers

    cdef int select(self, Index size, Index covering_size) except -1 nogil
    cdef void estimate_levels(self) noexcept nogil
    cdef int survey(self, Index wanted) except -1 nogil
    cdef int admit_beyond(self, double margin) except -1 nogil
    cdef Index aim(self, Survey* s, int run) noexcept nogil
    cdef int admit(self, Index v) except -1 nogil
    cdef contenders(self, Index count)
