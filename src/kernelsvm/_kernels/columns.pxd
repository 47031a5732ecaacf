from kernelsvm._kernels.tiles.tiler cimport Panel, Targets, Tiler
from kernelsvm._runtime.core cimport Buffer, Threads
from kernelsvm._runtime.primitives cimport Index, Primitives


# Where the kernel rows of a sweep go.
cdef struct Sink:
    # If there are weights, sums[target] += weights[source] * K(source, target).
    const double* weights
    double* sums
    # If there are rows, each source's values are copied to its address here, unless that is NULL.
    char** rows
    # This many values are copied: at least the targets, and at most the whole panels that hold them.
    Index width
    # The sources are the targets, and every row is wanted but no sum. So half of the values are copied from the rest.
    bint is_square


cdef class KernelColumns:
    cdef Tiler tiler
    cdef Targets targets
    cdef Threads threads
    # These two are the tiler's, so that the solver need not know about tiles.
    cdef const Primitives* ops
    cdef double entry_cycles
    # These have the precision of a sink's rows. That is the tiler's, unless the owner asks for rounding to float32.
    cdef const Primitives* row_ops
    # The batch under way begins at `first_source`. Its sink's weights lie in `weights`, in units of `weight_unit`.
    cdef Index first_source
    cdef Sink sink
    cdef Buffer weights
    cdef double weight_unit
    cdef Index n_targets
    cdef readonly long long evaluations, skipped
    cdef readonly double cycles, cost_share, skipped_error
    cdef public double negligible

    cdef int set_targets(self, const Index* targets, Index count) except -1 nogil
    cdef int sweep(self, const Index* sources, Index count, Sink sink) except -1 nogil
    cdef double sweep_cycles(self, Index n_sources, Index n_targets) noexcept nogil
    cdef bint suits_one_core(self, Index count) noexcept nogil
    cdef int rescale_weights(self, const double* weights, Index count) except -1 nogil
    cdef void sweep_panel(self, Index index, int thread) noexcept nogil
    cdef void store_tile(self, const char* tile, const Panel* panel, Index first, Index count) noexcept nogil
