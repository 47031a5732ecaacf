from libc.stdint cimport int32_t
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from kernelsvm._kernels.points cimport Matrix
from kernelsvm._runtime.primitives cimport Index, KernelFormula, Sources

# This is told which sources are near a panel, and how large the sum of all the other terms can be at any of its points.
ctypedef void (*Visitor)(void* context, Index panel, const int32_t* near, Index n_near, double skipped,
                         int thread) noexcept nogil


cdef class Axes:
    cdef KernelFormula formula
    cdef const Index[::1] columns
    cdef const double[::1] centre
    cdef Index count

    cdef float coordinate(self, const Matrix* points, Index row, Index axis) noexcept nogil
    cdef void surround(self, const Matrix* points, const Index* rows, Index count, float* box) noexcept nogil
    cdef Index source_bytes(self, Index count) noexcept nogil
    cdef Sources locate(self, const Matrix* points, const Index* rows, const double* sizes, Index count,
                        char* memory) noexcept nogil


cdef class Cells:
    cdef Axes axes
    # Each panel has LANES rows, of which the first `filled[panel]` count. `places` are their places among the targets.
    cdef vector[Index] rows, places, filled
    # Cell c has the panels from first_panel[c] up to first_panel[c + 1].
    cdef vector[Index] first_panel
    cdef Index n_panels, n_cells
    # A box has the lowest and the highest coordinate along each axis.
    cdef vector[float] panel_boxes, cell_boxes
    # While the tree is built, each target's place lies beside its coordinate along the axis of the split.
    cdef vector[pair[float, Index]] order

    cdef int build(self, const Matrix* points, const Index* targets, Index count) except -1 nogil
    cdef int divide(self, const Matrix* points, const Index* targets, Index begin, Index end,
                    bint in_cell) except -1 nogil
    cdef Index split(self, const Matrix* points, const Index* targets, Index begin, Index end) noexcept nogil
    cdef Index scratch_bytes(self, Index n_sources) noexcept nogil
    cdef void visit(self, Index cell, const Sources* sources, double negligible, char* scratch, Visitor visitor,
                    void* context, int thread) noexcept nogil
    cdef double near_share(self, const Matrix* points, double negligible) except -1
