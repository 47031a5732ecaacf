from libcpp.vector cimport vector

from kernelsvm._runtime.primitives cimport Index
from kernelsvm._solver.gradient cimport GradientUpdater
from kernelsvm._solver.limits cimport SolveStats
from kernelsvm._solver.variables cimport Variables


cdef class Extrapolator:
    cdef Variables variables
    cdef GradientUpdater updater
    cdef SolveStats stats
    cdef bint is_on
    # An epoch ends when its moves that reworked a free variable reach this many for each of those.
    cdef double epoch_length
    # These count such moves in the epoch under way, and all its moves.
    cdef Index n_reworked, n_moved
    # This says that few of the last epoch's moves changed which variables are free.
    cdef bint has_settled
    # These hold beta and K beta at the ends of the last `n_kept` epochs, with the latest first.
    cdef vector[vector[double]] betas, K_betas
    cdef Index n_kept
    # The drift is the size of the rounding errors in K beta, measured like the path in `History`, and is extrapolated
    # as they are. It has taken in the path up to `squared_path`.
    cdef double drift, squared_path
    cdef vector[double] drifts
    # A step is a sum of the displacements since the earlier epochs, with these weights.
    cdef double[::1] weights
    # It takes these variables to these targets. Those that are put right afterwards end at other values.
    cdef vector[Index] members
    cdef vector[double] targets, values

    cdef bint ends_epoch(self) noexcept nogil
    cdef void forget(self) noexcept nogil
    cdef bint extrapolate(self, const double* multipliers) except -1
    cdef int keep_snapshot(self) except -1
    cdef double find_weights(self, const double* multipliers) except? -1
    cdef double find_values(self) except? -1
    cdef bint restore_sum(self, int group) noexcept
    cdef int commit(self, const double* multipliers) except -1 nogil
