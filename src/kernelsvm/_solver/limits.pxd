from kernelsvm._runtime.primitives cimport Index
from kernelsvm._runtime.core cimport Threads

cdef enum Phase:
    SELECT
    BLOCK
    STEPS
    UPDATE
    NEWTON
    INTERIOR
    VERIFY
    N_PHASES


cdef class Effort:
    cdef readonly Threads threads
    cdef readonly bint shrinking
    cdef readonly double cache_bytes
    cdef public long long max_iterations
    cdef public double max_cycles
    cdef public double deadline
    cdef public long long iterations, evaluations, rows_wanted, rows_found
    cdef Index n_support, support_set_aside
    cdef public double cycles
    cdef double rework_cycles, patience, recent_gain, recent_cycles
    cdef double seconds[N_PHASES]
    cdef double mark, next_report
    cdef object progress
    cdef bint reports

    cdef void lap(self, Phase phase) noexcept nogil
    cdef bint is_spent(self) noexcept nogil
    cdef int check_in(self, double gap, Index n_support) except -1 nogil
