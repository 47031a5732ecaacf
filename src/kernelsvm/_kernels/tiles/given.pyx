"""Tiles of kernel values that the queries hold themselves, as with a precomputed kernel."""

import numpy as np

from kernelsvm._kernels.points cimport Matrix, Points
from kernelsvm._kernels.tiles.tiler cimport Panel, Tiler
from kernelsvm._runtime.primitives cimport LANES, TILE_ROWS, Index, prefetch_to_l2, real

from kernelsvm._runtime import costs


cdef class GivenTiler(Tiler):
    """A target has its value against source k in its column ``columns[k]``. Load all the sources, in order."""

    cdef const Index[::1] columns
    cdef Index least_width

    def __init__(self, columns):
        super().__init__(Points(np.empty((1, 1))), False)
        self.columns, self.entry_cycles = np.array(columns, np.intp), costs.STORED_VALUE_CYCLES
        if np.min(self.columns, initial=0) < 0:
            raise ValueError("The model's support vectors must be numbered from 0.")
        self.least_width = np.max(self.columns, initial=0) + 1

    cdef int check_queries(self, const Matrix* queries) except -1:
        if queries.sparse or queries.n_features < self.least_width:
            raise ValueError(f"The model needs dense kernel values against {self.least_width} training rows.")
        return 0

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        if panel.points.is_double:
            transpose(self, <const double*>panel.points.dense, panel, first)
        else:
            transpose(self, <const float*>panel.points.dense, panel, first)
        return panel.scratch

    cdef Index row_bytes(self) noexcept nogil:
        return (self.count + 1) * sizeof(double)

    cdef const double* row(self, const Matrix* points, Index row, char* scratch) noexcept nogil:
        cdef Index k, place
        for k in range(self.count):
            place = row * points.n_features + self.columns[k]
            if points.is_double:
                (<double*>scratch)[k] = (<const double*>points.dense)[place]
            else:
                (<double*>scratch)[k] = (<const float*>points.dense)[place]
        return <const double*>scratch


cdef void transpose(GivenTiler tiler, const real* values, const Panel* panel, Index first) noexcept nogil:
    cdef const Index* columns = &tiler.columns[first]
    cdef double* tile = <double*>panel.scratch
    cdef const real* row
    cdef Index lane, r, count = tiler.tile_rows(first), left = tiler.count - first
    for lane in range(panel.count):
        row = values + panel.rows[lane] * panel.points.n_features
        # A panel has too many rows for the hardware to foresee the next tile's reads.
        for r in range(TILE_ROWS, min(left, 2 * TILE_ROWS), 4):
            prefetch_to_l2(row + columns[r])
        for r in range(count):
            tile[r * LANES + lane] = row[columns[r]]
    for r in range(count):
        for lane in range(panel.count, LANES):
            tile[r * LANES + lane] = 0
