"""Many linear functions evaluated at dense rows, with a function in each lane of a tile.

The weights are packed once, and the rows and their values keep the order that they have in memory.
"""

import numpy as np

cimport cython

from kernelsvm._runtime.core cimport Buffer, Scratch, Threads, own_part, primitives
from kernelsvm._runtime.primitives cimport (
    IDENTITY, LANES, PRODUCT, TILE_ROWS, DenseRows, Index, KernelFormula, Primitives, pieces, real,
)

from kernelsvm._runtime import costs

cdef const Primitives* ops = primitives(False)

cdef enum:
    # A task takes a tile's rows through this many panels, so that a few rows can keep many threads busy.
    TASK_PANELS = 16


# The state of one call. It is kept apart from the functions, which many threads may call at once.
cdef struct Call:
    void* functions
    # The strides of X are in values.
    const void* X
    bint is_double
    Index n_rows, row_stride, column_stride
    double* values
    # Each thread has room for a tile, and for a copy of its rows.
    Scratch scratch


@cython.final
cdef class WeightPanels:
    """The functions ``X @ W.T + intercept``, in float64."""

    cdef const double[::1] intercept
    cdef Index d, n_panels
    cdef Buffer memory
    cdef double* panels

    def __init__(self, const double[:, ::1] W, const double[::1] intercept):
        assert W.shape[0] == intercept.shape[0]
        self.intercept, self.d, self.n_panels, self.memory = intercept, W.shape[1], pieces(W.shape[0], LANES), Buffer()
        self.panels = <double*>self.memory.reserve(self.n_panels * LANES * self.d * sizeof(double))
        cdef const Index[::1] rows = np.arange(W.shape[0], dtype=np.intp)
        cdef const double[::1] origin = np.zeros(self.d)
        cdef double[LANES] shifts, norms
        cdef Index first
        for first in range(0, W.shape[0], LANES):
            ops.pack_panel(
                KernelFormula(PRODUCT, IDENTITY, 1, 0, 0, 1),
                DenseRows(&W[0, 0], True, self.d, &origin[0], &rows[first], min(<Index>LANES, W.shape[0] - first), 1),
                self.panels + first * self.d, shifts, norms,
            )

    def values(self, const real[:, :] X, Threads threads):
        """Return a row of values for each row of X, which may be in either order. They may have overflowed."""
        assert X.shape[1] == self.d
        cdef double[:, ::1] values = np.empty((X.shape[0], self.intercept.shape[0]))
        cdef Call call = Call(<void*>self, &X[0, 0], real is double, X.shape[0], X.strides[0] // <Index>sizeof(real),
                              X.strides[1] // <Index>sizeof(real), &values[0, 0], Scratch(NULL, 0))
        cdef Buffer memory = Buffer()
        cdef double cycles = values.shape[0] * values.shape[1] * (1 + costs.MULTIPLY_ADD_CYCLES * self.d)
        cdef Index n_copied = 0 if is_as_needed(&call, self.d) else min(<Index>TILE_ROWS, call.n_rows)
        memory.divide(&call.scratch, threads.size, (TILE_ROWS * LANES + n_copied * self.d) * sizeof(double))
        with nogil:
            threads.run(tiles_task, &call, pieces(call.n_rows, TILE_ROWS) * pieces(self.n_panels, TASK_PANELS), cycles)
        return values.base

    cdef void of_rows(self, const Call* call, Index first, Index first_panel, double* tile) noexcept nogil:
        cdef Index count = min(<Index>TILE_ROWS, call.n_rows - first), n_functions = self.intercept.shape[0]
        cdef Index panel, p, n_lanes, i, lane
        cdef const double* rows = tile + TILE_ROWS * LANES
        cdef const double* intercept
        cdef double* out
        if is_as_needed(call, self.d):
            rows = <const double*>call.X + first * self.d
        elif call.is_double:
            copy_rows(call, <const double*>call.X + first * call.row_stride, count, self.d, <double*>rows)
        else:
            copy_rows(call, <const float*>call.X + first * call.row_stride, count, self.d, <double*>rows)
        for panel in range(first_panel, min(first_panel + TASK_PANELS, self.n_panels)):
            p = panel * LANES
            n_lanes, intercept = min(<Index>LANES, n_functions - p), &self.intercept[p]
            ops.dense_tile(PRODUCT, rows, NULL, count, self.d, self.panels + p * self.d, n_lanes, tile)
            for i in range(count):
                out = call.values + (first + i) * n_functions + p
                for lane in range(n_lanes):
                    out[lane] = tile[i * LANES + lane] + intercept[lane]


cdef inline bint is_as_needed(const Call* call, Index d) noexcept nogil:
    """Tell whether a tile can read the rows where they lie."""
    return call.is_double and call.column_stride == 1 and call.row_stride == d


cdef void copy_rows(const Call* call, const real* X, Index count, Index d, double* rows) noexcept nogil:
    cdef Index i, k
    if call.column_stride == 1:
        for i in range(count):
            for k in range(d):
                rows[i * d + k] = X[i * call.row_stride + k]
    else:
        for k in range(d):
            for i in range(count):
                rows[i * d + k] = X[k * call.column_stride + i * call.row_stride]


cdef void tiles_task(void* context, Index task, int thread) noexcept nogil:
    cdef const Call* call = <const Call*>context
    cdef Index n_tiles = pieces(call.n_rows, TILE_ROWS)
    (<WeightPanels>call.functions).of_rows(call, task % n_tiles * TILE_ROWS, task // n_tiles * TASK_PANELS,
                                           <double*>own_part(call.scratch, thread))
