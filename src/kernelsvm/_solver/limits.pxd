from kernelsvm._runtime.core cimport Threads
from kernelsvm._runtime.primitives cimport Index

cpdef enum Outcome:
    RUNNING
    # The KKT gap is within the tolerance, or as small as rounding error allows.
    CONVERGED
    STALLED
    OUT_OF_ITERATIONS
    OUT_OF_TIME
    # SMO has spent `Limits.max_cycles`, so another method deserves a turn.
    TOO_SLOW


cdef enum Phase:
    SELECT
    BLOCK
    STEPS
    UPDATE
    NEWTON
    DESCENT
    INTERIOR
    VERIFY
    N_PHASES


cdef class SolveStats:
    # These count the steps, the kernel values computed and skipped, and the rows asked of the cache and found there.
    cdef public long long iterations, evaluations, rows_wanted, rows_found
    cdef public double skipped
    # This is the nominal cost of all the work so far.
    cdef public double cycles
    # These describe the changes that have been added into K beta, each as |change| sqrt(K[v, v]).
    cdef double largest_change, squared_path
    # The terms that were left out of K beta add up to at most `skipped_error` in any row, and may up to the allowance.
    cdef public double skipped_error, skip_allowance
    # These are the seconds spent in each phase, and the time at which the last phase ended.
    cdef double seconds[N_PHASES]
    cdef double mark

    cdef void lap(self, Phase phase) noexcept nogil
    cdef double negligible(self, Index n_terms) noexcept nogil

    cdef inline void record_change(self, double size) noexcept nogil:
        self.largest_change = max(self.largest_change, size, -size)
        self.squared_path += size * size


cdef class Limits:
    cdef readonly Threads threads
    cdef readonly SolveStats stats
    cdef readonly double cache_bytes
    cdef readonly bint shrinking
    cdef readonly long long max_iterations
    cdef public double deadline, max_cycles
    # These serve the progress report. A shrunk problem does not see the support vectors that were set aside.
    cdef object progress
    cdef double next_report
    cdef Index n_support, support_set_aside

    cdef Outcome reached(self) noexcept nogil
    cdef long long steps_left(self) noexcept nogil
    cdef int check_in(self, double kkt_gap, Index n_support) except -1 nogil
