from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from kernelsvm._kernels.points cimport Matrix, Points
from kernelsvm._runtime.core cimport Buffer, Scratch, Threads
from kernelsvm._runtime.primitives cimport LANES, DenseRows, Index, KernelFormula, Primitives


# What is worked out once for a panel of targets. Their features, in the tiler's own layout, follow it in memory.
cdef struct Packed:
    double norms[LANES]
    # The shifts are in the tiler's precision, so floats fill only the first half.
    double shifts[LANES]


# Up to LANES targets.
cdef struct Panel:
    # The targets are `count` rows of `points`.
    const Matrix* points
    const Index* rows
    Index count
    # This is the place of the first of them among all the targets.
    Index position
    Packed* packed
    # This memory belongs to the running thread.
    char* scratch


cdef class Tiler:
    cdef Points points
    cdef const Primitives* ops
    cdef KernelFormula formula
    # This is the nominal cost of one kernel value.
    cdef readonly double entry_cycles
    # The loaded sources are `count` rows of `points`, and have a shift each. A load should have at most `batch`.
    cdef const Index* sources
    cdef Index count, batch
    cdef Buffer shifts
    # A panel needs this much memory. `set_targets` may change the first figure, and `load` the second.
    cdef Index packed_bytes, scratch_bytes

    cdef void drop_link(self) noexcept
    cdef int check_queries(self, const Matrix* queries) except -1
    cdef int set_targets(self, const Index* targets, Index count) except -1 nogil
    cdef int load(self, const Index* sources, Index count) except -1 nogil
    cdef void pack(self, Panel* panel) noexcept nogil
    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil
    cdef Index row_bytes(self) noexcept nogil
    cdef const double* row(self, const Matrix* points, Index row, char* scratch) noexcept nogil

    cdef Index n_tiles(self) noexcept nogil
    cdef Index tile_rows(self, Index first) noexcept nogil
    cdef const void* link(self, const Panel* panel, Index first) noexcept nogil
    cdef int load_shifts(self, const double* norms) except -1 nogil
    cdef void pack_shifts(self, const double* norms, Panel* panel) noexcept nogil
    cdef void set_shift(self, void* shifts, Index k, double norm) noexcept nogil


cdef class DenseTiler(Tiler):
    cdef const double[::1] centre
    # These are the loaded sources less the centre and times `factor`, in the tiler's precision.
    cdef Buffer copies
    # Where products are summed straight into exponents, each point is multiplied by the root of the formula's scale.
    cdef bint sums_exponents
    cdef double factor

    cdef DenseRows rows_of(self, const Matrix* points, const Index* rows, Index count) noexcept nogil
    cdef const void* tile_from(self, Panel* panel, Index first, const int32_t* chosen, Index count) noexcept nogil


cdef class Targets:
    cdef Tiler tiler
    cdef Threads threads
    # The targets are `count` rows of `points`, in `n_panels` panels.
    cdef Points points
    cdef vector[Index] rows
    cdef Index count, n_panels
    # Each panel has a flag and a part of `packed`, and each thread has a part of `scratch`.
    cdef vector[int32_t] is_packed
    cdef Buffer packed, thread_memory
    cdef Scratch scratch

    cdef int set(self, const Index* rows, Index count) except -1 nogil
    cdef int load_sources(self, const Index* sources, Index count) except -1 nogil
    cdef Panel panel(self, Index index, int thread) noexcept nogil
    cdef void fetch_early(self, Index index, Index part, Index n_parts) noexcept nogil


cdef KernelFormula compiled_formula(formula) except *


cdef inline int refill(vector[int32_t]& values, Index count, int32_t value) except -1 nogil:
    """Do what `vector.assign` does. Cython declares that without `except +`, so a failed allocation would abort."""
    values.clear()
    values.resize(count, value)
    return 0
