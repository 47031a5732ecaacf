from kernelsvm._primal.state cimport State
from kernelsvm._runtime.primitives cimport Index


cdef class Schedule:
    # This is the smoothing's part of the duality gap, at the last point that was recorded.
    cdef double gap
    cdef bint is_settled

    cdef void record(self, State state, double whole_gap, double gain) noexcept
    cdef double next_factor(self, State state, Index n_steps, double goal) noexcept


cdef Schedule schedule_for(bint squared, bint may_ease)
