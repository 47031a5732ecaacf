"""Tiles from sparse points whose stored values are all equal, as one-hot and binary features are.

A dot product is then a count of shared columns, which fits a byte. A vector holds four times as many as of floats.
The RBF kernel depends only on the Hamming distance, so its float32 values are looked up, without an exponential.
"""

import numpy as np

from libc.math cimport INFINITY, exp2, fmax
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset
from libcpp.vector cimport vector

from kernelsvm._kernels.points cimport Matrix, Points, values_in_rows, values_per_row
from kernelsvm._kernels.tiles.tiler cimport Panel, Tiler, refill
from kernelsvm._runtime.primitives cimport (
    BINARY_STEP, EXP2, LANES, LEAST_FLOAT_EXPONENT, MOST_COUNTED, BinaryRows, Index, SparseRows, prefetch, round_up,
)

from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on


def is_binary(X):
    """Tell whether a CSR matrix suits a `BinaryTiler`."""
    values = X.data[: X.nnz]
    return bool(X.shape[1] <= costs.BINARY_FEATURES and X.nnz and (values == values[0]).all()
                and np.diff(X.indptr).max() <= MOST_COUNTED)


cdef class BinaryTiler(Tiler):
    """Kernel values from points that pass `is_binary`, for a formula whose metric is the product.

    No point may store more than `longest` values. A query gets an infinite norm if it stores any other value than
    theirs, or too many for its distances to be counted.
    """

    cdef const double[::1] norms
    # A panel has a row for each column. An empty row follows, which pads the lists of places, and then the sizes.
    cdef Index empty_place, sizes_place
    cdef vector[int32_t] starts, places, sizes
    # This holds the kernel's value at each Hamming distance, or nothing if values come from the link.
    cdef vector[float] by_distance
    cdef Index longest_query

    def __init__(self, Points points, formula, const double[::1] norms, Index longest, bint float32=True):
        super().__init__(points, float32, formula)
        cdef const Matrix* matrix = &points.matrix
        cdef Index distance
        cdef double counting = costs.BINARY_VALUE_CYCLES * values_per_row(matrix) / 8
        self.norms, self.longest_query = norms, matrix.n_features
        self.formula.scale *= matrix.values[0] * matrix.values[0]
        self.empty_place, self.sizes_place = matrix.n_features * LANES, (matrix.n_features + 1) * LANES
        self.packed_bytes += self.sizes_place + LANES
        self.entry_cycles = counting + costs.BINARY_ROW_CYCLES * self.ops.itemsize / 32
        if float32 and self.formula.link == EXP2 and 2 * longest <= MOST_COUNTED and is_on("hamming"):
            self.longest_query = MOST_COUNTED - longest
            for distance in range(MOST_COUNTED + 1):
                self.by_distance.push_back(exp2(fmax(-self.formula.scale / 2 * distance, LEAST_FLOAT_EXPONENT)))

    cdef void drop_link(self) noexcept:
        Tiler.drop_link(self)
        self.by_distance.clear()

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        cdef const Matrix* points = &self.points.matrix
        cdef Index r, k, begin
        Tiler.load(self, sources, count)
        self.load_shifts(&self.norms[0])
        refill(self.starts, count + 1, 0)
        refill(self.sizes, count, 0)
        for r in range(count):
            prefetch(points.columns + points.starts[sources[r]])
            self.sizes[r] = values_in_rows(points, sources + r, 1)
            self.starts[r + 1] = self.starts[r] + round_up(self.sizes[r], BINARY_STEP)
        refill(self.places, self.starts[count], self.empty_place)
        for r in range(count):
            begin = points.starts[sources[r]]
            for k in range(self.sizes[r]):
                self.places[self.starts[r] + k] = points.columns[begin + k] * LANES
        return 0

    cdef void pack(self, Panel* panel) noexcept nogil:
        cdef uint8_t* flags = <uint8_t*>(panel.packed + 1)
        cdef Index lane
        if panel.points == &self.points.matrix:
            self.pack_shifts(&self.norms[0], panel)
        else:
            for lane in range(LANES):
                panel.packed.norms[lane] = self.query_norm(panel.points, panel.rows[lane]) if lane < panel.count else 0
                self.set_shift(panel.packed.shifts, lane, panel.packed.norms[lane])
        memset(flags, 0, self.sizes_place + LANES)
        self.ops.pack_binary(SparseRows(panel.points.starts, panel.points.columns, NULL, panel.rows, panel.count),
                             self.longest_query, flags, flags + self.sizes_place)

    cdef double query_norm(self, const Matrix* queries, Index row) noexcept nogil:
        cdef double value = self.points.matrix.values[0]
        cdef Index k, n_equal = 0, size = values_in_rows(queries, &row, 1)
        for k in range(queries.starts[row], queries.starts[row + 1]):
            n_equal += queries.values[k] == value
        return size * value * value if n_equal == size <= self.longest_query else INFINITY

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        cdef const uint8_t* flags = <uint8_t*>(panel.packed + 1)
        cdef BinaryRows rows = BinaryRows(&self.starts[first], self.places.data(), &self.sizes[first],
                                          self.tile_rows(first))
        if self.by_distance.empty():
            self.ops.binary_tile(rows, flags, panel.scratch)
            return self.link(panel, first)
        self.ops.hamming_tile(rows, flags, flags + self.sizes_place, self.by_distance.data(), <float*>panel.scratch)
        return panel.scratch
