from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from kernelsvm._solver.face cimport Face
from kernelsvm._solver.working_set cimport WorkingSet


cdef class BlockNewton:
    cdef WorkingSet work
    cdef Face face
    cdef bint is_on
    # These are the cycles that SMO's steps have taken since the last Newton step, and the cycles that it took.
    cdef double waited, last_cycles
    # These are the members that the last step moved, by how much, and K times that.
    cdef vector[int32_t] moved
    cdef vector[double] moves, K_moves

    cdef void begin(self) noexcept nogil
    cdef long long steps_to_wait(self) noexcept nogil
    cdef long long step_if_due(self, long long steps_taken, long long most) except -1 nogil
