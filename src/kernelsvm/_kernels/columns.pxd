from kernelsvm._runtime.primitives cimport Index, Primitives
from kernelsvm._runtime.core cimport Buffer, Threads
from kernelsvm._kernels.tiles.tiler cimport Panel, Tiler


# Where the kernel rows of a sweep go.
cdef struct Sink:
    const double* weights  # if given, sums[target] += weights[source] * K(source, target)
    double* sums
    char** rows  # if given, a source's row is copied to its entry here, unless that is NULL
    Index width  # values to copy: at least the targets, at most the whole panels that hold them


cdef class KernelColumns:
    cdef Tiler tiler
    cdef const Primitives* ops
    cdef double entry_cycles
    cdef Threads threads
    cdef Buffer target_rows, packed, scratch, weights
    cdef double weight_unit
    cdef Index n_targets, panels_per_task
    cdef bint is_packed
    cdef Sink sink
    cdef readonly long long evaluations
    cdef readonly double cycles

    cdef int set_targets(self, const Index* targets, Index count) except -1 nogil
    cdef int sweep(self, const Index* sources, Index count, Sink sink) except -1 nogil
    cdef double sweep_cycles(self, Index n_sources, Index n_targets) noexcept nogil
    cdef int rescale_weights(self, const double* weights, Index count) except -1 nogil
    cdef void sweep_panel(self, Index index, int thread) noexcept nogil
