"""Float32 tiles among sparse points whose stored values are all equal, as one-hot and binary features are.

A dot product is then a count of shared columns, which fits a byte. A vector holds four times as many as of floats.
"""

import numpy as np

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset
from libcpp.vector cimport vector

from kernelsvm._kernels.points cimport Matrix, Points, stored_values
from kernelsvm._runtime.primitives cimport FLAG_STEP, LANES, TILE_ROWS, Index, SparseRows, round_up
from kernelsvm._kernels.tiles.tiler cimport LINK_CYCLES, Panel, Tiler, refill

cdef Index MOST_FLAGS = 255  # in a row, so that a count fits a byte
cdef Index MOST_COLUMNS = 1024  # each target takes a byte for every column
cdef double FLAG_CYCLES = 0.2, WIDENING_CYCLES = 2  # for one 32-byte vector of kernel values


def is_binary(X):
    """Tell whether a CSR matrix suits a `BinaryTiler`."""
    values = X.data[: X.nnz]
    return bool(X.shape[1] <= MOST_COLUMNS and X.nnz and (values == values[0]).all()
                and np.diff(X.indptr).max() <= MOST_FLAGS)


cdef class BinaryTiler(Tiler):
    """Kernel values among points that pass `is_binary`, for a formula whose metric is the product."""

    cdef const double[::1] norms
    cdef Index panel_bytes
    cdef vector[int32_t] starts, places  # the sources' columns, as offsets into a panel

    def __init__(self, Points points, formula, const double[::1] norms):
        super().__init__(points, True, formula)
        cdef const Matrix* matrix = &points.matrix
        self.norms = norms
        self.formula.scale *= matrix.values[0] * matrix.values[0]
        self.panel_bytes = (matrix.n_features + 1) * LANES  # the extra column is empty, and pads the lists
        self.packed_bytes += self.panel_bytes
        self.entry_cycles = (FLAG_CYCLES * stored_values(matrix) / matrix.n_rows + WIDENING_CYCLES + LINK_CYCLES) / 8

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        cdef const Matrix* points = &self.points.matrix
        cdef Index r, k, begin, length
        self.load_shifts(&self.norms[0], sources, count)
        refill(self.starts, count + 1, 0)
        for r in range(count):
            length = points.starts[sources[r] + 1] - points.starts[sources[r]]
            self.starts[r + 1] = self.starts[r] + round_up(length, FLAG_STEP)
        refill(self.places, self.starts[count], points.n_features * LANES)
        for r in range(count):
            begin = points.starts[sources[r]]
            for k in range(points.starts[sources[r] + 1] - begin):
                self.places[self.starts[r] + k] = points.columns[begin + k] * LANES
        return 0

    cdef void pack(self, Panel* panel) noexcept nogil:
        self.pack_shifts(&self.norms[0], panel)
        memset(panel.packed + 1, 0, self.panel_bytes)
        self.ops.pack_flags(SparseRows(panel.points.starts, panel.points.columns, NULL, panel.rows, panel.count),
                            <uint8_t*>(panel.packed + 1))

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        self.ops.count_tile(&self.starts[first], self.places.data(), min(<Index>TILE_ROWS, self.count - first),
                            <uint8_t*>(panel.packed + 1), <float*>panel.scratch)
        return self.link(panel, first, panel.scratch)
