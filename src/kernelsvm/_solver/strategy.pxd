from kernelsvm._runtime.primitives cimport Index
from kernelsvm._solver.kernel_cache cimport KernelCache
from kernelsvm._solver.limits cimport Limits
from kernelsvm._solver.turns cimport Turns
from kernelsvm._solver.variables cimport Variables


cdef class NewtonRecord:
    # These are the cycles that SMO has spent on reworking free variables since the last Newton step.
    cdef double rework_cycles
    # The next step is due when they reach this many times its price.
    cdef double patience
    # These are fading sums of the recent rounds' gains in the objective, and of their costs.
    cdef double recent_gain, recent_cycles
    # A step that leaves out some of the free variables takes this many.
    cdef Index part_size


cdef class Strategy:
    cdef Variables variables
    cdef KernelCache cache
    cdef Limits limits
    cdef NewtonRecord newton
    cdef Turns turns
    cdef double size_factor
    cdef bint may_complete, may_shrink, may_be_local
    # This says that the round under way takes one of the `turns`.
    cdef bint has_choice
    # This share of the last round's moves were of variables that were free and stayed so.
    cdef double reworked_share
    # These are the cost of the last round, and the cycles spent so far on rows that shrinking would have set aside.
    cdef double round_cycles, idle_cycles
    # These are the best figures so far, the iteration of the best gap, and the rounds since either improved.
    cdef double best_gap, best_objective
    cdef long long best_gap_iteration
    cdef Index barren_rounds

    cdef bint float32_blocks_suffice(self, double tol) except -1
    cdef Index working_set_size(self) noexcept nogil
    cdef bint is_local(self) noexcept nogil
    cdef bint local_may_pay(self) noexcept nogil
    cdef Index covering_size(self) noexcept nogil
    cdef void record_round(self, double cycles, double gain, double reworked_share) noexcept nogil
    cdef void record_selection(self, Index n_contenders) noexcept nogil
    cdef void record_extrapolation(self) noexcept nogil
    cdef void record_shrinking(self) noexcept nogil
    cdef void record_newton(self, double cycles, double gain) noexcept nogil
    cdef void record_partial_newton(self, Index n_dropped) noexcept nogil
    cdef bint has_stalled(self) noexcept nogil
    cdef bint completion_pays(self, Index n_violating) noexcept nogil
    cdef bint shrinking_pays(self, Index n_contenders) noexcept nogil
    cdef Index shrunk_size(self, Index n_contenders) noexcept nogil
    cdef Index newton_size(self) noexcept nogil
    cdef double newton_price(self, double size) noexcept nogil
