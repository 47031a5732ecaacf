from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from kernelsvm._solver.limits cimport Effort
from kernelsvm._kernels.columns cimport KernelColumns, Sink
from kernelsvm._runtime.primitives cimport Index, Primitives


cdef class KernelCache:
    cdef object K
    cdef KernelColumns columns
    cdef Effort effort
    cdef const Primitives* ops
    cdef const Index[::1] rows
    cdef bint float32, is_expensive
    cdef double budget
    cdef Index capacity, used, hand, row_bytes
    cdef int64_t clock
    cdef uint8_t[:, ::1] store
    cdef int32_t[::1] slot_of, owner
    cdef int64_t[::1] last_use
    cdef uint8_t[::1] is_free
    # The sum of cached rows that is under way.
    cdef vector[int32_t] hit_slots
    cdef vector[double] hit_weights
    cdef double* sums

    cdef int add_rows(self, const Index* positions, const double* weights, Index count, double* sums) except -1 nogil
    cdef sum_rows_at(self, const Index* positions, const double* weights, Index count, targets)
    cdef int add_computed(self, KernelColumns columns, const vector[Index]& order, const Index* positions,
                          const double* weights, double* sums, char** destinations) except -1 nogil
    cdef int add_cached(self, const vector[Index]& order, const Index* positions, const double* weights,
                        double* sums) except -1 nogil
    cdef int sweep(self, KernelColumns columns, const Index* sources, Index count, Sink sink) except -1 nogil
    cdef Index claim_slot(self, Index position) noexcept nogil
    cdef inherit(self, KernelCache parent, const Index[::1] positions)
    cdef bint recomputing_pays(self, const Index* positions, Index count, Index n_targets) noexcept nogil
    cdef double row_cycles(self) noexcept nogil
    cdef double refill_cycles(self, Index n_free, Index n_rows) noexcept nogil
    cdef bint is_crowded(self) noexcept nogil
    cdef double lend(self) except -1
    cdef empty(self)

    cdef inline char* row(self, Index position) noexcept nogil:
        """The cached row, or NULL."""
        return <char*>&self.store[self.slot_of[position], 0] if self.slot_of[position] >= 0 else NULL
