"""Tiles of kernel values: up to TILE_ROWS source points against a panel of LANES target points.

A `Tiler` hides where the values come from. Load it with sources, pack a panel, then ask for that panel's tiles in
order. Once loaded it is only read, so many threads can draw tiles from it at once.

Costs are in nominal CPU cycles. They steer choices, and are fixed so that results do not depend on the clock.
"""

import numpy as np

from libc.string cimport memset

from kernelsvm._runtime.primitives cimport (
    ABSOLUTE_DISTANCE, DEPTH, EXP2, IDENTITY, OVERLAP, POWER, PRODUCT, SQUARED_DISTANCE, TANH, TILE_ROWS, DenseRows,
    pieces, real, round_up,
)
from kernelsvm._runtime.core cimport primitives

METRICS = {"product": PRODUCT, "squared": SQUARED_DISTANCE, "absolute": ABSOLUTE_DISTANCE, "overlap": OVERLAP}
LINKS = {"identity": IDENTITY, "power": POWER, "tanh": TANH, "exp2": EXP2}
TILE_SIZE = TILE_ROWS

cdef Index BATCH = 20 * TILE_ROWS  # sources loaded at once: enough to pay for reading the targets
cdef Index CALL_ENTRIES = 1 << 21  # kernel values asked of a Python function at once (16 MB)
cdef double GATHER_CYCLES = 3
cdef double CALL_CYCLES = 100  # unknown, so taken as dear


def summation_depth(Index n_features):
    """Return how many roundings can touch one term of a dense metric."""
    return min(n_features, DEPTH) + pieces(n_features, DEPTH)


cdef class Tiler:
    """The source of tiles for one kernel, one set of points and one precision."""

    def __init__(self, Points points, bint float32, formula=None):
        self.points, self.ops, self.shifts = points, primitives(float32), Buffer()
        self.batch, self.packed_bytes = BATCH, sizeof(Packed)
        self.scratch_bytes = TILE_ROWS * LANES * self.ops.itemsize
        if formula is not None:
            self.formula = KernelFormula(METRICS[formula.metric], LINKS[formula.link], formula.scale,
                                         formula.norm_weight, formula.offset, formula.degree)

    cdef int set_targets(self, const Index* targets, Index count) except -1 nogil:
        """Learn which targets the coming panels hold."""
        return 0

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        """Take rows of `self.points` as the sources. `sources` must outlive the tiles."""
        return 0

    cdef void pack(self, Panel* panel) noexcept nogil:
        """Fill `panel.packed`, which serves for any sources."""

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        """Return the values for the sources from `first` on, which must count up from 0 by TILE_ROWS."""
        return NULL

    cdef const void* link(self, const Panel* panel, Index first, char* tile) noexcept nogil:
        """Turn a tile of metrics into kernel values."""
        self.ops.apply_link(self.formula, self.shifts.data + first * self.ops.itemsize, panel.packed.shifts,
                            min(<Index>TILE_ROWS, self.count - first), tile)
        return tile

    cdef int load_shifts(self, const double* norms, const Index* sources, Index count) except -1 nogil:
        """Take the sources, for a float32 tiler that knows every point's norm."""
        self.sources, self.count = sources, count
        fill_shifts(&self.formula, norms, sources, count, <float*>self.shifts.reserve(count * sizeof(float)), count)
        return 0

    cdef void pack_shifts(self, const double* norms, Panel* panel) noexcept nogil:
        fill_shifts(&self.formula, norms, panel.rows, panel.count, <float*>panel.packed.shifts, LANES)


cdef void fill_shifts(const KernelFormula* formula, const double* norms, const Index* rows, Index count, float* shifts,
                      Index width) noexcept nogil:
    cdef Index k
    for k in range(width):
        shifts[k] = <float>(formula.offset + formula.norm_weight * norms[rows[min(k, count - 1)]])


cdef class DenseTiler(Tiler):
    """Kernel values computed from dense features, less a centre."""

    def __init__(self, Points points, bint float32, formula, const double[::1] centre):
        super().__init__(points, float32, formula)
        cdef Index d = points.matrix.n_features
        self.centre, self.copies = centre, Buffer()
        self.packed_bytes += d * LANES * self.ops.itemsize
        self.entry_cycles = (d * (0.5 if self.formula.metric == PRODUCT else 1) + LINK_CYCLES) * self.ops.itemsize / 32

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        cdef Index size = self.ops.itemsize, padded = round_up(count, LANES)
        self.count = count
        self.copies.reserve(count * self.points.matrix.n_features * size)
        memset(self.shifts.reserve(padded * size), 0, padded * size)
        self.ops.copy_rows(self.formula, dense_rows(&self.points.matrix, &self.centre[0], sources, count),
                           self.copies.data, self.shifts.data)
        return 0

    cdef void pack(self, Panel* panel) noexcept nogil:
        self.ops.pack_panel(self.formula, dense_rows(panel.points, &self.centre[0], panel.rows, panel.count),
                            panel.packed + 1, panel.packed.shifts, panel.packed.norms)

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        cdef Index d = self.points.matrix.n_features, size = self.ops.itemsize
        cdef Index count = min(<Index>TILE_ROWS, self.count - first)
        self.ops.dense_tile(self.formula.metric, self.copies.data + first * d * size, count, d, panel.packed + 1,
                            panel.scratch)
        return self.link(panel, first, panel.scratch)

    cdef Index row_bytes(self) noexcept nogil:
        return (round_up(self.count, LANES) + self.points.matrix.n_features) * sizeof(double)

    cdef const double* row(self, const Matrix* points, Index row, char* scratch) noexcept nogil:
        """Return one target's values against every source, in double precision, using `row_bytes` of scratch."""
        cdef Index piece, padded = round_up(self.count, LANES)
        cdef double* values = <double*>scratch
        cdef double* point = values + padded
        cdef double shift
        self.ops.copy_rows(self.formula, dense_rows(points, &self.centre[0], &row, 1), point, &shift)
        self.ops.dense_row(self.formula.metric, point, self.copies.data, self.count, points.n_features, values)
        memset(values + self.count, 0, (padded - self.count) * sizeof(double))
        for piece in range(padded // LANES):
            self.ops.apply_link(self.formula, &shift, <double*>self.shifts.data + piece * LANES, 1,
                                values + piece * LANES)
        return values


cdef inline DenseRows dense_rows(const Matrix* points, const double* centre, const Index* rows,
                                 Index count) noexcept nogil:
    return DenseRows(points.dense, points.is_double, points.n_features, centre, rows, count)


cdef class StoredTiler(Tiler):
    """Kernel values read from a square matrix."""

    def __init__(self, Points matrix, bint float32):
        super().__init__(matrix, float32)
        self.entry_cycles = GATHER_CYCLES

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        self.sources, self.count = sources, count
        return 0

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        cdef const Matrix* matrix = &self.points.matrix
        cdef Index r, start
        for r in range(min(<Index>TILE_ROWS, self.count - first)):
            start = self.sources[first + r] * matrix.n_features
            if self.ops.itemsize == sizeof(float):
                gather_row(matrix, start, panel, <float*>panel.scratch + r * LANES)
            else:
                gather_row(matrix, start, panel, <double*>panel.scratch + r * LANES)
        return panel.scratch


cdef inline void gather_row(const Matrix* matrix, Index start, const Panel* panel, real* out) noexcept nogil:
    cdef Index lane
    if matrix.is_double:
        for lane in range(panel.count):
            out[lane] = <real>(<const double*>matrix.dense)[start + panel.rows[lane]]
    else:
        for lane in range(panel.count):
            out[lane] = (<const float*>matrix.dense)[start + panel.rows[lane]]
    for lane in range(panel.count, LANES):
        out[lane] = 0


cdef class CalledTiler(Tiler):
    """Kernel values from `function(source_rows, target_rows)`, which is called once per batch of sources."""

    cdef object function, targets
    cdef const double[:, ::1] block

    def __init__(self, function):
        super().__init__(Points(np.empty((1, 1))), False)
        self.function, self.entry_cycles = function, CALL_CYCLES

    cdef int set_targets(self, const Index* targets, Index count) except -1 nogil:
        self.batch = max(1, min(BATCH, CALL_ENTRIES // count))
        with gil:
            self.targets = np.array(<Index[:count]><Index*>targets)
        return 0

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        self.count = count
        with gil:
            self.block = self.function(np.array(<Index[:count]><Index*>sources), self.targets)
        return 0

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        cdef double* tile = <double*>panel.scratch
        cdef Index r, lane
        for r in range(min(<Index>TILE_ROWS, self.count - first)):
            for lane in range(LANES):
                tile[r * LANES + lane] = self.block[first + r, panel.position + lane] if lane < panel.count else 0
        return tile
