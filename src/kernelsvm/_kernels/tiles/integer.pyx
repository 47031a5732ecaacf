"""Float32 tiles among dense points whose values are small multiples of one step, as pixels and counts are.

Their dot products are formed exactly from 16-bit integers, of which a vector holds twice as many as of floats.
"""

import numpy as np

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int16_t, int32_t

from kernelsvm._kernels.points cimport Points
from kernelsvm._runtime.primitives cimport LANES, PAIR_STEP, TILE_ROWS, Index, PairRows, pieces, real, round_up
from kernelsvm._runtime.core cimport Threads
from kernelsvm._kernels.tiles.tiler cimport LINK_CYCLES, Panel, Tiler

cdef double MOST_STEPS = 2 ** 14 - 1  # so that a value less the centre still fits 16 bits
cdef double MOST_NORM = 2 ** 31 - 1  # of a row, squared. It bounds every partial sum of a dot product.
cdef double OFF_GRID = 3 * 2.0 ** -24  # of a value: float32 may have rounded both it and the step
cdef double LEAST_STEP = 1e-6  # of the largest value: a smaller difference is rounding error
cdef double ROUNDER = 1.5 * 2.0 ** 52  # adding this leaves no fraction
cdef Index SAMPLE = 2048  # values that the step is guessed from
cdef Index ROWS_PER_TASK = 64
cdef double FEATURE_CYCLES = 0.3  # for one 32-byte vector of kernel values


def find_integer_points(X, centre, Threads threads):
    """Return the dense points X as a `IntegerPoints`, or None if they lie on none that is coarse enough."""
    values = X.ravel()
    levels = np.sort(np.abs(np.append(values[:: len(values) // SAMPLE | 1], 0), dtype=np.float64))
    gaps = np.diff(levels)
    step = gaps[gaps > LEAST_STEP * levels.max()].min(initial=np.inf)
    if not max(levels.max(), np.abs(centre).max()) / MOST_STEPS <= step < np.inf:
        return None
    cdef IntegerPoints grid = IntegerPoints(Points(X), levels.max() / round(levels.max() / step), centre, threads)
    return grid if np.max(grid.norms) <= MOST_NORM else None


cdef class IntegerPoints:
    """Dense points, less a centre, as 16-bit multiples of `step`."""

    cdef Points points
    cdef double step
    cdef const double[::1] centre
    cdef int16_t[:, ::1] multiples
    cdef double[::1] norms  # squared, in steps

    def __init__(self, Points points, double step, centre, Threads threads):
        cdef Index n = points.matrix.n_rows, d = points.matrix.n_features
        self.points, self.step, self.centre = points, step, np.rint(centre / step)
        self.multiples, self.norms = np.zeros((n, round_up(d, 2 * PAIR_STEP)), np.int16), np.zeros(n)
        with nogil:
            threads.run(convert_task, <void*>self, pieces(n, ROWS_PER_TASK), <double>n * d)

    cdef void convert_rows(self, Index first) noexcept nogil:
        cdef Index row, d = self.centre.shape[0]
        for row in range(first, min(first + ROWS_PER_TASK, self.norms.shape[0])):
            if self.points.matrix.is_double:
                self.norms[row] = convert_row(self, <const double*>self.points.matrix.dense + row * d, row)
            else:
                self.norms[row] = convert_row(self, <const float*>self.points.matrix.dense + row * d, row)
            if self.norms[row] > MOST_NORM:
                return


cdef void convert_task(void* grid, Index task, int thread) noexcept nogil:
    (<IntegerPoints>grid).convert_rows(task * ROWS_PER_TASK)


cdef double convert_row(IntegerPoints grid, const real* values, Index row) noexcept nogil:
    """Return the row's squared norm, or infinity if it is off the grid."""
    cdef const double* centre = &grid.centre[0]
    cdef int16_t* multiples = &grid.multiples[row, 0]
    cdef double given, nearest, per_step = 1 / grid.step
    cdef long long norm = 0
    cdef Index k
    for k in range(grid.centre.shape[0]):
        given = values[k] * per_step
        nearest = (given + ROUNDER) - ROUNDER
        if fabs(given - nearest) > OFF_GRID * fabs(given) or fabs(given) > MOST_STEPS:
            return INFINITY
        multiples[k] = <int16_t>(nearest - centre[k])
        norm += multiples[k] * multiples[k]
    return norm


cdef class IntegerTiler(Tiler):
    """Kernel values among the points of a `IntegerPoints`, for a formula whose metric is the product."""

    cdef IntegerPoints grid

    def __init__(self, IntegerPoints grid, formula):
        super().__init__(grid.points, True, formula)
        self.grid = grid
        self.formula.scale *= grid.step * grid.step
        self.formula.norm_weight *= grid.step * grid.step
        self.packed_bytes += grid.multiples.shape[1] * LANES * sizeof(int16_t)
        self.entry_cycles = (FEATURE_CYCLES * grid.multiples.shape[1] + LINK_CYCLES) / 8

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        return self.load_shifts(&self.grid.norms[0], sources, count)

    cdef void pack(self, Panel* panel) noexcept nogil:
        self.pack_shifts(&self.grid.norms[0], panel)
        self.ops.pack_pairs(self.pairs_of(panel.rows, panel.count), <int32_t*>(panel.packed + 1))

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        self.ops.pair_tile(self.pairs_of(self.sources + first, min(<Index>TILE_ROWS, self.count - first)),
                           <int32_t*>(panel.packed + 1), <float*>panel.scratch)
        return self.link(panel, first, panel.scratch)

    cdef PairRows pairs_of(self, const Index* rows, Index count) noexcept nogil:
        return PairRows(<int32_t*>&self.grid.multiples[0, 0], self.grid.multiples.shape[1] // 2, rows, count)
