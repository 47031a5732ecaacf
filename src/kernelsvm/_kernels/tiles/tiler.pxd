from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from kernelsvm._kernels.points cimport Matrix, Points
from kernelsvm._runtime.primitives cimport LANES, Index, Primitives, KernelFormula
from kernelsvm._runtime.core cimport Buffer


cdef enum:
    LINK_CYCLES = 5  # for one 32-byte vector; a multiply-add takes half a cycle


# What is worked out once for a panel of targets. Their dense features, if any, follow it in memory.
cdef struct Packed:
    double norms[LANES]
    double shifts[LANES]  # room for either precision


cdef struct Panel:
    const Matrix* points
    const Index* rows  # the panel's targets, as rows of `points`
    Index count
    Index position  # of its first target among all the targets
    Packed* packed
    char* scratch  # the running thread's own


cdef class Tiler:
    cdef Points points
    cdef const Primitives* ops
    cdef KernelFormula formula
    cdef readonly double entry_cycles
    cdef Index count, batch, packed_bytes, scratch_bytes
    cdef const Index* sources
    cdef Buffer shifts

    cdef int set_targets(self, const Index* targets, Index count) except -1 nogil
    cdef int load(self, const Index* sources, Index count) except -1 nogil
    cdef void pack(self, Panel* panel) noexcept nogil
    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil
    cdef const void* link(self, const Panel* panel, Index first, char* tile) noexcept nogil
    cdef int load_shifts(self, const double* norms, const Index* sources, Index count) except -1 nogil
    cdef void pack_shifts(self, const double* norms, Panel* panel) noexcept nogil


cdef class DenseTiler(Tiler):
    cdef const double[::1] centre
    cdef Buffer copies

    cdef Index row_bytes(self) noexcept nogil
    cdef const double* row(self, const Matrix* points, Index row, char* scratch) noexcept nogil


cdef inline int refill(vector[int32_t]& values, Index count, int32_t value) except -1 nogil:
    """Do what `vector.assign` does. Cython declares that without `except +`, so a failed allocation would abort."""
    values.clear()
    values.resize(count, value)
    return 0
