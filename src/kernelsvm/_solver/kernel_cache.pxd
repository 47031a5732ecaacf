from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from kernelsvm._kernels.columns cimport KernelColumns, Sink
from kernelsvm._runtime.core cimport Threads
from kernelsvm._runtime.primitives cimport Index, Primitives
from kernelsvm._solver.limits cimport SolveStats


cdef class KernelCache:
    # The cache serves K[rows, rows], whose columns compute the rows that it lacks.
    cdef object K
    cdef const Index[::1] rows
    cdef KernelColumns columns
    cdef bint float32, skips
    cdef bint is_expensive
    cdef readonly bint keeps_bound_rows
    cdef const Primitives* ops
    cdef Threads threads
    cdef SolveStats stats

    # Each slot holds one row, padded to whole panels. Only the array of the cache's precision exists.
    cdef float[:, ::1] float32_slots
    cdef double[:, ::1] float64_slots
    # The budget, in bytes, allows `capacity` slots, of which the first `used` have been touched.
    cdef double budget
    cdef readonly Index capacity, used
    cdef Index row_bytes
    # These map a position to its slot or -1, and a used slot to its position.
    cdef int32_t[::1] slot_of, owner
    # The row of a free variable is never evicted, and nor is one that the current call has used.
    cdef uint8_t[::1] is_free
    cdef int64_t[::1] last_call
    # After a search that found nothing to evict, the rest of that call need not search.
    cdef int64_t calls, fruitless_call
    # The search for a slot to evict goes round like the hand of a clock.
    cdef Index hand

    cdef int add_rows(self, const Index* positions, const double* weights, Index count, double* sums) except -1 nogil
    cdef sum_rows_at(self, const Index* positions, const double* weights, Index count, targets)
    cdef int add_computed(self, KernelColumns columns, const vector[Index]& order, const Index* positions,
                          const double* weights, double* sums, char** destinations) except -1 nogil
    cdef int add_cached(self, const vector[Index]& order, const Index* positions, const double* weights,
                        double* sums) except -1 nogil
    cdef Index claim_slot(self, Index position) noexcept nogil
    cdef Index evict(self) noexcept nogil
    cpdef inherit(self, KernelCache parent, const Index[::1] positions)
    cdef bint recomputing_pays(self, const Index* positions, Index count, Index n_targets) noexcept nogil
    cdef double row_cycles(self) noexcept nogil
    cdef double refill_cycles(self, Index n_free, Index n_rows) noexcept nogil
    cdef bint is_crowded(self) noexcept nogil
    cpdef double spare_bytes(self) except -1
    cpdef empty(self)

    cdef inline bint is_short_of(self, Index n_rows) noexcept nogil:
        """Tell whether expensive rows must be computed again and again, if so many are in use."""
        return self.is_expensive and 0 < self.capacity < n_rows

    cdef inline bint holds(self, Index position) noexcept nogil:
        return self.slot_of[position] >= 0

    cdef inline char* address(self, Index slot) noexcept nogil:
        return <char*>&self.float32_slots[slot, 0] if self.float32 else <char*>&self.float64_slots[slot, 0]


cdef int charged_sweep(KernelColumns columns, const Index* sources, Index count, Sink sink,
                       SolveStats stats) except -1 nogil
cdef int balance(vector[Index]& order, const double* weights) except -1 nogil
