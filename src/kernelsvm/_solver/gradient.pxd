from libcpp.vector cimport vector

from kernelsvm._runtime.primitives cimport Index
from kernelsvm._solver.kernel_cache cimport KernelCache
from kernelsvm._solver.variables cimport Variables
from kernelsvm._solver.working_set cimport WorkingSet


cdef class GradientUpdater:
    cdef KernelCache cache
    cdef WorkingSet work
    cdef Variables variables
    cdef const double[::1] sqrt_diagonal
    # This says whether a block that is the whole of K may serve for the update.
    cdef bint reads_block
    # The last commit moved these variables, on these rows, by these changes. So many of them were and stayed free.
    cdef vector[Index] moved, moved_rows
    cdef vector[double] changes
    cdef Index n_reworked

    cdef void begin(self, Variables variables) noexcept
    cdef double commit(self, const Index* members, const double* values, Index count,
                       const double* multipliers) except? -1 nogil
    cdef commit_shrunk(self, const Index[::1] members, const double[::1] values, positions, K_beta)
    cdef add_change(self, const double[::1] before, const double[::1] after, double[::1] K_beta)
    cdef bint symmetry_pays(self) except -1
    cdef add_by_symmetry(self, K_beta)
    cdef product_at(self, const double[::1] beta, positions)
    cdef int assign(self, const Index* members, const double* values, Index count) except -1 nogil
    cdef int note_change(self, Index row, double change) except -1 nogil
    cdef int update_K_beta(self) except -1 nogil
    cdef double rate_of_gain(self, const double* multipliers) noexcept nogil
    cdef void mark_free(self, Index v) noexcept nogil
