from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from kernelsvm._effort cimport Effort
from kernelsvm._gram cimport Gram
from kernelsvm._primitives cimport Index, Primitives
from kernelsvm._runtime cimport Buffer


cdef class KernelCache:
    cdef Gram gram, block_gram
    cdef Effort effort
    cdef const Primitives* ops
    cdef const Index[::1] rows
    cdef bint is_dear
    cdef double budget
    cdef Index capacity, used, hand, row_bytes
    cdef int64_t clock
    cdef uint8_t[:, ::1] store
    cdef int32_t[::1] slot_of, owner
    cdef int64_t[::1] last_use
    cdef uint8_t[::1] is_free
    cdef Buffer fresh_block
    cdef vector[Index] missed, places  # a place is a row's number among the missed, or -1
    cdef vector[char*] destinations
    cdef vector[int32_t] hit_slots
    cdef vector[double] missed_weights, hit_weights
    cdef double* sums

    cdef int add_rows(self, const Index* positions, const double* weights, Index count, double* sums) except -1 nogil
    cdef int add_rows_at(self, const Index* positions, const double* weights, Index count, const Index* targets,
                         Index n_targets, double* sums) except -1 nogil
    cdef bint recomputing_pays(self, const Index* positions, Index count, Index n_targets) noexcept nogil
    cdef int add_hits(self, double* sums) except -1 nogil
    cdef Index claim_slot(self, Index position) noexcept nogil
    cdef int block(self, const Index* positions, Index count, char* out, Index stride) except -1 nogil
    cdef int square(self, char* out, Index stride) except -1 nogil
    cdef double row_cycles(self) noexcept nogil
    cdef double refill_cycles(self, Index n_free, Index n_rows) noexcept nogil
    cdef double lend(self) except -1
    cdef empty(self)
