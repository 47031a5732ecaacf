"""Tiles from dense points whose values are small multiples of one step, as pixels and counts are.

Their dot products are formed exactly from 16-bit integers, of which a vector holds twice as many as of floats. Where
they fit in bytes, and the CPU has instructions for those, bytes give the same products faster still.
"""

import numpy as np

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from kernelsvm._kernels.points cimport Matrix, Points
from kernelsvm._kernels.tiles.tiler cimport Panel, Tiler
from kernelsvm._runtime.core cimport Buffer, Threads, primitives
from kernelsvm._runtime.primitives cimport (
    AMX, BYTE_WORD_STEP, LANES, NO_BYTE_UNIT, TILE_ROWS, WORD_STEP, ByteUnit, Index, WordRows, pieces, real, round_up,
)

from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on

# A value of up to this many steps still fits 16 bits once the centre is subtracted.
cdef double MOST_STEPS = 2 ** 14 - 1
cdef double MOST_BYTE = 255
# The rows' squared norms bound every partial sum of a dot product, so they must fit 32 bits.
cdef double MOST_NORM = 2 ** 31 - 1
# A value may miss a multiple by the first share of itself, as float32 may have rounded both it and the step. Float64
# tiles allow only the second.
cdef double FLOAT32_MISS = 3 * 2.0 ** -24, FLOAT64_MISS = 8 * 2.0 ** -53
# A difference of less than this share of the largest value is rounding error, and not a step.
cdef double LEAST_STEP = 1e-6
# Adding this to a number leaves it no fraction, and puts the whole number in its lowest bits.
cdef double ROUNDER = 1.5 * 2.0 ** 52
# The step is guessed from this many values.
cdef Index SAMPLE = 2048
cdef Index ROWS_PER_TASK = 64
# A row is converted this many values at a time.
cdef enum:
    PIECE = 256


def find_integer_points(X, centre, Threads threads):
    """Return the dense points X as `IntegerPoints`, or None if they are not small multiples of one step."""
    values = X.ravel()
    sample = np.append(values[:: len(values) // SAMPLE | 1], 0)
    levels = np.sort(np.abs(sample, dtype=np.float64))
    gaps = np.diff(levels)
    step = gaps[gaps > LEAST_STEP * levels.max()].min(initial=np.inf)
    if not max(levels.max(), np.abs(centre).max()) / MOST_STEPS <= step < np.inf:
        return None
    n_steps = round(levels.max() / step)
    cdef ByteUnit unit = NO_BYTE_UNIT
    if sample.min() >= 0 and n_steps <= MOST_BYTE and is_on("bytes"):
        unit = primitives(True).byte_unit(is_on("amx"))
    cdef IntegerPoints integers = IntegerPoints(Points(X), levels.max() / n_steps, centre, threads, unit)
    if unit != NO_BYTE_UNIT and np.max(integers.norms) > MOST_NORM:
        integers = IntegerPoints(Points(X), integers.step, centre, threads, NO_BYTE_UNIT)
    return integers if np.max(integers.norms) <= MOST_NORM else None


cdef class IntegerPoints:
    """Dense points as multiples of `step`: bytes if there is a `unit` for them, or else 16 bits less the centre c.

    The units multiply signed bytes by unsigned ones, so a source x loses 128 and a target z is as it stands. Then
    (x - c)'(z - c) is their product plus c'(c - x), the source's term, and (128 - c)'z, the target's.
    """

    cdef Points points
    cdef double step
    cdef ByteUnit unit
    # The centre, the rows and their squared norms about the centre are all measured in steps.
    cdef const int16_t[::1] centre
    cdef int32_t[:, ::1] words
    cdef double[::1] norms
    # The terms may overflow, since only their sum with a product has to fit 32 bits.
    cdef uint32_t[::1] source_terms, target_terms
    # Each task tells here whether its rows are within FLOAT64_MISS of their multiples.
    cdef uint8_t[::1] is_close

    def __init__(self, Points points, double step, centre, Threads threads, ByteUnit unit):
        cdef Index n = points.matrix.n_rows, d = points.matrix.n_features
        cdef Index n_words = round_up(pieces(d, 4), BYTE_WORD_STEP) if unit else round_up(pieces(d, 2), WORD_STEP)
        self.points, self.step, self.unit = points, step, unit
        self.centre = np.rint(centre / step).astype(np.int16)
        self.words, self.norms = np.zeros((n, n_words), np.int32), np.zeros(n)
        self.source_terms, self.target_terms = np.zeros((2, n), np.uint32)
        self.is_close = np.ones(pieces(n, ROWS_PER_TASK), np.uint8)
        with nogil:
            threads.run(convert_task, <void*>self, pieces(n, ROWS_PER_TASK), <double>n * d)

    @property
    def suits_float64(self):
        """Whether the multiples stand for the points to within float64's rounding."""
        return self.is_close.base.all()

    def tiler(self, formula, bint float32=True):
        """Return a tiler for a formula whose metric is the product."""
        return (ByteTiler if self.unit else IntegerTiler)(self, formula, float32)

    def squared_lengths(self):
        """Return the squared norms of the rows about the centre, and that of the centre, in the points' own units."""
        return self.step ** 2 * np.asarray(self.norms), self.step ** 2 * np.square(self.centre, dtype=float).sum()

    cdef void convert_rows(self, Index first) noexcept nogil:
        cdef Index row
        cdef double miss = FLOAT64_MISS
        for row in range(first, min(first + ROWS_PER_TASK, self.norms.shape[0])):
            self.norms[row] = self.convert(&self.points.matrix, row, &self.words[row, 0], miss)
            if self.norms[row] == INFINITY and miss == FLOAT64_MISS:
                miss, self.is_close[first // ROWS_PER_TASK] = FLOAT32_MISS, False
                self.norms[row] = self.convert(&self.points.matrix, row, &self.words[row, 0], miss)
            if self.norms[row] > MOST_NORM:
                return
            if self.unit:
                self.source_terms[row] = self.source_term(&self.words[row, 0])
                self.target_terms[row] = self.target_term(&self.words[row, 0])

    cdef double convert(self, const Matrix* points, Index row, int32_t* words, double miss) noexcept nogil:
        """Write a row to zeroed words. Return its squared norm, or infinity if it is not of small multiples."""
        if points.is_double:
            return convert_row(self, <const double*>points.dense + row * points.n_features, words, miss)
        return convert_row(self, <const float*>points.dense + row * points.n_features, words, miss)

    cdef uint32_t source_term(self, const int32_t* words) noexcept nogil:
        cdef const int16_t* c = &self.centre[0]
        cdef uint32_t term = 0
        cdef Index k
        for k in range(self.centre.shape[0]):
            term += c[k] * <int16_t>(c[k] - (<const uint8_t*>words)[k])
        return term

    cdef uint32_t target_term(self, const int32_t* words) noexcept nogil:
        cdef const int16_t* c = &self.centre[0]
        cdef uint32_t term = 0
        cdef Index k
        for k in range(self.centre.shape[0]):
            term += <int16_t>(128 - c[k]) * (<const uint8_t*>words)[k]
        return term

    cdef WordRows rows_at(self, const Index* rows, Index count) noexcept nogil:
        return WordRows(&self.words[0, 0], self.words.shape[1], rows, count)


cdef void convert_task(void* integers, Index task, int thread) noexcept nogil:
    (<IntegerPoints>integers).convert_rows(task * ROWS_PER_TASK)


cdef double convert_row(IntegerPoints integers, const real* values, int32_t* words, double miss) noexcept nogil:
    cdef bint as_bytes = integers.unit != NO_BYTE_UNIT
    cdef double least = 0 if as_bytes else -MOST_STEPS, most = MOST_BYTE if as_bytes else MOST_STEPS
    cdef int16_t[PIECE] multiples
    cdef const int16_t* centre
    cdef int16_t* shorts
    cdef uint8_t* bytes
    cdef int16_t centred
    cdef int64_t norm = 0
    cdef Index k, piece, count, d = integers.centre.shape[0]
    for piece in range(pieces(d, PIECE)):
        count, centre = min(<Index>PIECE, d - piece * PIECE), &integers.centre[piece * PIECE]
        if not round_to_steps(values + piece * PIECE, count, 1 / integers.step, least, most, miss, multiples):
            return INFINITY
        for k in range(count):
            centred = multiples[k] - centre[k]
            norm += centred * centred
        if as_bytes:
            bytes = <uint8_t*>words + piece * PIECE
            for k in range(count):
                bytes[k] = <uint8_t>multiples[k]
        else:
            shorts = <int16_t*>words + piece * PIECE
            for k in range(count):
                shorts[k] = multiples[k] - centre[k]
    return norm


cdef inline bint round_to_steps(const real* values, Index count, double per_step, double least, double most,
                                double miss, int16_t* multiples) noexcept nogil:
    """Tell whether each value is a multiple of the step from `least` to `most`. With no branch, this vectorises."""
    cdef double given, rounded, nearest
    cdef int64_t signs = 0
    cdef Index k
    for k in range(count):
        given = values[k] * per_step
        rounded = given + ROUNDER
        nearest = rounded - ROUNDER
        signs |= bits_of(miss * fabs(given) - fabs(given - nearest)) | bits_of(nearest - least)
        signs |= bits_of(most - nearest)
        multiples[k] = <int16_t>bits_of(rounded)
    return signs >= 0


cdef inline int64_t bits_of(double value) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef class IntegerTiler(Tiler):
    """Kernel values from `IntegerPoints` of 16 bits. A query that is not of their form gets an infinite norm."""

    cdef IntegerPoints integers

    def __init__(self, IntegerPoints integers, formula, bint float32):
        super().__init__(integers.points, float32, formula)
        self.integers = integers
        self.formula.scale *= integers.step * integers.step
        self.formula.norm_weight *= integers.step * integers.step
        self.packed_bytes += integers.words.shape[1] * LANES * sizeof(int32_t)
        self.scratch_bytes = max(self.scratch_bytes, <Index>(integers.words.shape[1] * LANES * sizeof(int32_t)))
        word_cycles = costs.MATRIX_WORD_CYCLES if integers.unit == AMX else costs.INTEGER_WORD_CYCLES
        self.entry_cycles = word_cycles * integers.words.shape[1] / 8 + costs.LINK_CYCLES * self.ops.itemsize / 32

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        Tiler.load(self, sources, count)
        return self.load_shifts(&self.integers.norms[0])

    cdef void pack(self, Panel* panel) noexcept nogil:
        if panel.points != &self.points.matrix:
            self.pack_queries(panel)
            return
        self.pack_shifts(&self.integers.norms[0], panel)
        self.ops.pack_words(self.integers.rows_at(panel.rows, panel.count), <int32_t*>(panel.packed + 1))

    cdef void pack_queries(self, Panel* panel) noexcept nogil:
        """Pack targets that have yet to be converted. Their words stay in the scratch memory until the first tile."""
        cdef Index lane, d = self.integers.words.shape[1]
        cdef int32_t* words = <int32_t*>panel.scratch
        cdef Index[LANES] lanes
        cdef double norm, miss = FLOAT32_MISS if self.ops.itemsize == sizeof(float) else FLOAT64_MISS
        memset(words, 0, LANES * d * sizeof(int32_t))
        for lane in range(LANES):
            norm = 0
            if lane < panel.count:
                norm = self.integers.convert(panel.points, panel.rows[lane], words + lane * d, miss)
            if norm > MOST_NORM:
                memset(words + lane * d, 0, d * sizeof(int32_t))
                norm = INFINITY
            lanes[lane], panel.packed.norms[lane] = lane, norm * self.integers.step * self.integers.step
            self.set_shift(panel.packed.shifts, lane, norm)
        self.ops.pack_words(WordRows(words, d, &lanes[0], LANES), <int32_t*>(panel.packed + 1))

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        self.ops.pair_tile(self.integers.rows_at(self.sources + first, self.tile_rows(first)),
                           <int32_t*>(panel.packed + 1), panel.scratch)
        return self.link(panel, first)


cdef class ByteTiler(IntegerTiler):
    """Kernel values from `IntegerPoints` of bytes. A panel's terms follow its words."""

    # These are the loaded sources less 128, one after another, and their terms. Both have room for whole tiles.
    cdef Buffer copies, terms

    def __init__(self, IntegerPoints integers, formula, bint float32):
        super().__init__(integers, formula, float32)
        self.copies, self.terms = Buffer(), Buffer()
        self.packed_bytes += LANES * sizeof(uint32_t)

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        cdef Index r, k, d = self.integers.words.shape[1], room = round_up(count, TILE_ROWS)
        cdef uint32_t* copies = <uint32_t*>self.copies.reserve(room * d * sizeof(uint32_t))
        cdef uint32_t* terms = <uint32_t*>self.terms.reserve(room * sizeof(uint32_t))
        cdef const int32_t* words
        for r in range(count):
            words, terms[r] = &self.integers.words[sources[r], 0], self.integers.source_terms[sources[r]]
            for k in range(d):
                # Flipping a byte's top bit takes 128 from it, once it is read as signed.
                copies[r * d + k] = words[k] ^ 0x80808080U
        return IntegerTiler.load(self, sources, count)

    cdef uint32_t* target_terms(self, Panel* panel) noexcept nogil:
        return <uint32_t*>(panel.packed + 1) + self.integers.words.shape[1] * LANES

    cdef void pack(self, Panel* panel) noexcept nogil:
        cdef Index lane, d = self.integers.words.shape[1]
        IntegerTiler.pack(self, panel)
        for lane in range(LANES):
            if panel.points == &self.points.matrix:
                self.target_terms(panel)[lane] = self.integers.target_terms[panel.rows[min(lane, panel.count - 1)]]
            else:
                self.target_terms(panel)[lane] = self.integers.target_term(<int32_t*>panel.scratch + lane * d)

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        cdef Index d = self.integers.words.shape[1]
        cdef WordRows sources = WordRows(<int32_t*>self.copies.data + first * d, d, NULL, self.tile_rows(first))
        self.ops.byte_tile(self.integers.unit, sources, <uint32_t*>self.terms.data + first,
                           <int32_t*>(panel.packed + 1), self.target_terms(panel), panel.scratch)
        return self.link(panel, first)
