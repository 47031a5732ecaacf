from kernelsvm._solver.kernel_cache cimport KernelCache
from kernelsvm._solver.limits cimport Effort
from kernelsvm._runtime.primitives cimport Index
from kernelsvm._solver.variables cimport Variables


cdef class Strategy:
    cdef Variables variables
    cdef KernelCache cache
    cdef Effort effort
    cdef double round_cycles, idle_cycles, best_gap, best_objective, size_factor
    cdef Index barren_rounds
    cdef long long best_gap_step

    cdef Index working_set_size(self) noexcept nogil
    cdef Index covering_size(self) noexcept nogil
    cdef void record_round(self, double cycles, double gain, double reworked_share) noexcept nogil
    cdef bint has_stalled(self) noexcept nogil
    cdef bint shrinking_pays(self, Index n_kept) noexcept nogil
    cdef Index shrunk_size(self, Index n_contenders) noexcept nogil
    cdef bint newton_pays(self) noexcept nogil
    cdef void record_newton(self, double cycles, double gain) noexcept nogil
