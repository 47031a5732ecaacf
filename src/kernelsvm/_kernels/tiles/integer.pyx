"""Float32 tiles among dense points whose values are small multiples of one step, as pixels and counts are.

Their dot products are formed exactly from 16-bit integers, of which a vector holds twice as many as of floats.
"""

import numpy as np

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int16_t, int32_t

from kernelsvm._kernels.points cimport Points
from kernelsvm._kernels.tiles.tiler cimport Panel, Tiler
from kernelsvm._runtime.core cimport Threads
from kernelsvm._runtime.primitives cimport LANES, PAIR_STEP, Index, PairRows, pieces, real, round_up

from kernelsvm._runtime import costs

# A value of up to this many steps still fits 16 bits once the centre is subtracted.
cdef double MOST_STEPS = 2 ** 14 - 1
# The rows' squared norms bound every partial sum of a dot product, so they must fit 32 bits.
cdef double MOST_NORM = 2 ** 31 - 1
# A value may miss a multiple by this share of itself, as float32 may have rounded both it and the step.
cdef double MOST_MISS = 3 * 2.0 ** -24
# A difference of less than this share of the largest value is rounding error, and not a step.
cdef double LEAST_STEP = 1e-6
# Adding this to a number leaves it no fraction.
cdef double ROUNDER = 1.5 * 2.0 ** 52
# The step is guessed from this many values.
cdef Index SAMPLE = 2048
cdef Index ROWS_PER_TASK = 64


def find_integer_points(X, centre, Threads threads):
    """Return the dense points X as `IntegerPoints`, or None if they are not small multiples of one step."""
    values = X.ravel()
    levels = np.sort(np.abs(np.append(values[:: len(values) // SAMPLE | 1], 0), dtype=np.float64))
    gaps = np.diff(levels)
    step = gaps[gaps > LEAST_STEP * levels.max()].min(initial=np.inf)
    if not max(levels.max(), np.abs(centre).max()) / MOST_STEPS <= step < np.inf:
        return None
    step = levels.max() / round(levels.max() / step)
    cdef IntegerPoints integers = IntegerPoints(Points(X), step, centre, threads)
    return integers if np.max(integers.norms) <= MOST_NORM else None


cdef class IntegerPoints:
    """Dense points, less a centre, as 16-bit multiples of `step`."""

    cdef Points points
    cdef double step
    # The centre, the rows and their squared norms are all measured in steps.
    cdef const double[::1] centre
    cdef int16_t[:, ::1] multiples
    cdef double[::1] norms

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


cdef void convert_task(void* integers, Index task, int thread) noexcept nogil:
    (<IntegerPoints>integers).convert_rows(task * ROWS_PER_TASK)


cdef double convert_row(IntegerPoints integers, const real* values, Index row) noexcept nogil:
    """Return the row's squared norm, or infinity if a value is not a small multiple of the step."""
    cdef const double* centre = &integers.centre[0]
    cdef int16_t* multiples = &integers.multiples[row, 0]
    cdef double given, nearest, per_step = 1 / integers.step
    cdef long long norm = 0
    cdef Index k
    for k in range(integers.centre.shape[0]):
        given = values[k] * per_step
        nearest = (given + ROUNDER) - ROUNDER
        if fabs(given - nearest) > MOST_MISS * fabs(given) or fabs(given) > MOST_STEPS:
            return INFINITY
        multiples[k] = <int16_t>(nearest - centre[k])
        norm += multiples[k] * multiples[k]
    return norm


cdef class IntegerTiler(Tiler):
    """Kernel values among `IntegerPoints`, for a formula whose metric is the product."""

    cdef IntegerPoints integers

    def __init__(self, IntegerPoints integers, formula):
        super().__init__(integers.points, True, formula)
        self.integers = integers
        self.formula.scale *= integers.step * integers.step
        self.formula.norm_weight *= integers.step * integers.step
        self.packed_bytes += integers.multiples.shape[1] * LANES * sizeof(int16_t)
        self.entry_cycles = (costs.INTEGER_FEATURE_CYCLES * integers.multiples.shape[1] + costs.LINK_CYCLES) / 8

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        Tiler.load(self, sources, count)
        return self.load_shifts(&self.integers.norms[0])

    cdef void pack(self, Panel* panel) noexcept nogil:
        self.pack_shifts(&self.integers.norms[0], panel)
        self.ops.pack_pairs(self.pairs_of(panel.rows, panel.count), <int32_t*>(panel.packed + 1))

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        self.ops.pair_tile(self.pairs_of(self.sources + first, self.tile_rows(first)),
                           <int32_t*>(panel.packed + 1), <float*>panel.scratch)
        return self.link(panel, first)

    cdef PairRows pairs_of(self, const Index* rows, Index count) noexcept nogil:
        return PairRows(<int32_t*>&self.integers.multiples[0, 0], self.integers.multiples.shape[1] // 2, rows, count)
