"""Tiles from sparse points whose stored values are all equal, as one-hot and binary features are.

A dot product is then a count of shared columns, which fits a byte. A vector holds four times as many as of floats.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset
from libcpp.vector cimport vector

from kernelsvm._kernels.points cimport Matrix, Points, values_in_rows, values_per_row
from kernelsvm._kernels.tiles.tiler cimport Panel, Tiler, refill
from kernelsvm._runtime.primitives cimport BINARY_STEP, LANES, Index, SparseRows, round_up

from kernelsvm._runtime import costs

# With more stored values in a row, a count might not fit a byte.
cdef Index MOST_VALUES = 255


def is_binary(X):
    """Tell whether a CSR matrix suits a `BinaryTiler`."""
    values = X.data[: X.nnz]
    return bool(X.shape[1] <= costs.BINARY_FEATURES and X.nnz and (values == values[0]).all()
                and np.diff(X.indptr).max() <= MOST_VALUES)


cdef class BinaryTiler(Tiler):
    """Kernel values from points that pass `is_binary`, for a formula whose metric is the product.

    A query that stores any other value than theirs gets an infinite norm.
    """

    cdef const double[::1] norms
    cdef Index panel_bytes
    # Source r has the columns places[starts[r]:starts[r + 1]], each given as its offset in a panel.
    cdef vector[int32_t] starts, places

    def __init__(self, Points points, formula, const double[::1] norms, bint float32=True):
        super().__init__(points, float32, formula)
        cdef const Matrix* matrix = &points.matrix
        self.norms = norms
        self.formula.scale *= matrix.values[0] * matrix.values[0]
        # One more column, which is empty, pads the lists of places.
        self.panel_bytes = (matrix.n_features + 1) * LANES
        self.packed_bytes += self.panel_bytes
        cdef double counting = costs.BINARY_VALUE_CYCLES * values_per_row(matrix) / 8
        self.entry_cycles = counting + costs.BINARY_ROW_CYCLES * self.ops.itemsize / 32

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        cdef const Matrix* points = &self.points.matrix
        cdef Index r, k, begin
        Tiler.load(self, sources, count)
        self.load_shifts(&self.norms[0])
        refill(self.starts, count + 1, 0)
        for r in range(count):
            self.starts[r + 1] = self.starts[r] + round_up(values_in_rows(points, sources + r, 1), BINARY_STEP)
        refill(self.places, self.starts[count], points.n_features * LANES)
        for r in range(count):
            begin = points.starts[sources[r]]
            for k in range(points.starts[sources[r] + 1] - begin):
                self.places[self.starts[r] + k] = points.columns[begin + k] * LANES
        return 0

    cdef void pack(self, Panel* panel) noexcept nogil:
        cdef Index lane
        if panel.points == &self.points.matrix:
            self.pack_shifts(&self.norms[0], panel)
        else:
            for lane in range(LANES):
                panel.packed.norms[lane] = self.query_norm(panel.points, panel.rows[lane]) if lane < panel.count else 0
                self.set_shift(panel.packed.shifts, lane, panel.packed.norms[lane])
        memset(panel.packed + 1, 0, self.panel_bytes)
        self.ops.pack_binary(SparseRows(panel.points.starts, panel.points.columns, NULL, panel.rows, panel.count),
                             <uint8_t*>(panel.packed + 1))

    cdef double query_norm(self, const Matrix* queries, Index row) noexcept nogil:
        cdef double value = self.points.matrix.values[0]
        cdef Index k, n_equal = 0
        for k in range(queries.starts[row], queries.starts[row + 1]):
            n_equal += queries.values[k] == value
        return n_equal * value * value if n_equal == values_in_rows(queries, &row, 1) else INFINITY

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        self.ops.binary_tile(&self.starts[first], self.places.data(), self.tile_rows(first),
                             <uint8_t*>(panel.packed + 1), panel.scratch)
        return self.link(panel, first)
