"""Tiles of kernel values: up to TILE_ROWS source points against a panel of LANES target points.

A `Tiler` hides where the values come from. Load it with sources, pack a panel, then ask for that panel's tiles in
order. Once loaded it is only read, so many threads can draw tiles from it at once. Every user has the same loop:

    targets.load_sources(sources, count)
    for each index of a panel, on any thread:
        panel = targets.panel(index, thread)
        for t in range(tiler.n_tiles()):
            use(tiler.tile(&panel, t * TILE_ROWS))
"""

import numpy as np

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from kernelsvm._runtime.core cimport own_part, primitives
from kernelsvm._runtime.primitives cimport (
    ABSOLUTE_DISTANCE, CACHE_LINE, CHI2_DISTANCE, DEPTH, EXP2, FEW_FEATURES, HARMONIC, IDENTITY, MATERN, MINIMUM,
    OVERLAP, POWER, PRODUCT, SQUARED_DISTANCE, TANH, TANIMOTO, TILE_ROWS, pieces, prefetch, prefetch_to_l2, real,
    round_up, shift_of,
)

from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on

METRICS = {
    "product": PRODUCT, "minimum": MINIMUM, "squared": SQUARED_DISTANCE, "absolute": ABSOLUTE_DISTANCE,
    "chi2": CHI2_DISTANCE, "overlap": OVERLAP, "harmonic": HARMONIC,
}
LINKS = {"identity": IDENTITY, "power": POWER, "tanh": TANH, "exp2": EXP2, "matern": MATERN, "tanimoto": TANIMOTO}
TILE_SIZE = TILE_ROWS

# This many sources are loaded at once, which is enough to pay for reading the targets.
cdef Index BATCH = 20 * TILE_ROWS
# A Python function is asked for at most this many kernel values (64 MB) at once.
cdef Index CALL_ENTRIES = 1 << 23
# The processor cannot guess which row of a stored matrix comes next, so it is told this many rows early.
cdef Index ROWS_AHEAD = 6
# A panel of more cache lines than this takes so long to use that the wait for it does not matter.
cdef Index PREFETCHED_LINES = 1024


cdef bint suits_rbf_tiles(Index n_features):
    return n_features <= FEW_FEATURES and is_on("rbf_tiles")


def summation_depth(Index n_features):
    """Return how many roundings can touch one term of a dense metric."""
    # The sum of an RBF tile starts from the shifts, so its partial sums can be twice as large.
    return (2 * n_features if suits_rbf_tiles(n_features) else min(n_features, DEPTH)) + pieces(n_features, DEPTH)


cdef KernelFormula compiled_formula(formula) except *:
    return KernelFormula(METRICS[formula.metric], LINKS[formula.link], formula.scale, formula.norm_weight,
                         formula.offset, formula.degree)


cdef class Tiler:
    """The source of tiles for one kernel, one set of points and one precision."""

    def __init__(self, Points points, bint float32, formula=None):
        self.points, self.ops, self.shifts = points, primitives(float32), Buffer()
        self.batch, self.packed_bytes = BATCH, sizeof(Packed)
        self.scratch_bytes = TILE_ROWS * LANES * self.ops.itemsize
        if formula is not None:
            self.formula = compiled_formula(formula)

    cdef void drop_link(self) noexcept:
        """Give the link's argument from now on, in place of the kernel value."""
        self.formula.link = IDENTITY

    cdef int check_queries(self, const Matrix* queries) except -1:
        """Refuse new points that cannot be targets."""
        if queries.n_features != self.points.matrix.n_features:
            raise ValueError("The queries and the centres differ in width.")
        if queries.sparse != self.points.matrix.sparse:
            raise ValueError("The queries and the centres must both be dense or both sparse.")
        return 0

    cdef int set_targets(self, const Index* targets, Index count) except -1 nogil:
        """Learn which targets the coming panels hold."""
        return 0

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        """Take rows of `self.points` as the sources. `sources` must outlive the tiles."""
        self.sources, self.count = sources, count
        return 0

    cdef void pack(self, Panel* panel) noexcept nogil:
        """Fill `panel.packed`, which serves for any sources."""

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        """Return the values for the sources from `first` on, which must count up from 0 by TILE_ROWS."""
        return NULL

    cdef Index row_bytes(self) noexcept nogil:
        """Return the scratch memory that `row` needs, or 0 if this tiler gives only tiles."""
        return 0

    cdef const double* row(self, const Matrix* points, Index row, char* scratch) noexcept nogil:
        """Return one target's values against every source, in double precision."""
        return NULL

    cdef Index n_tiles(self) noexcept nogil:
        return pieces(self.count, TILE_ROWS)

    cdef Index tile_rows(self, Index first) noexcept nogil:
        return min(<Index>TILE_ROWS, self.count - first)

    cdef const void* link(self, const Panel* panel, Index first) noexcept nogil:
        """Turn the tile of metrics in the panel's scratch memory into kernel values."""
        self.ops.apply_link(self.formula, self.shifts.data + first * self.ops.itemsize, panel.packed.shifts,
                            self.tile_rows(first), panel.count, panel.scratch)
        return panel.scratch

    cdef int load_shifts(self, const double* norms) except -1 nogil:
        """Set the shifts of the loaded sources, given every point's norm."""
        cdef Index k
        self.shifts.reserve(self.count * self.ops.itemsize)
        for k in range(self.count):
            self.set_shift(self.shifts.data, k, norms[self.sources[k]])
        return 0

    cdef void pack_shifts(self, const double* norms, Panel* panel) noexcept nogil:
        """Set a panel's shifts, given every point's norm. Spare lanes repeat the last target."""
        cdef Index lane
        for lane in range(LANES):
            self.set_shift(panel.packed.shifts, lane, norms[panel.rows[min(lane, panel.count - 1)]])

    cdef void set_shift(self, void* shifts, Index k, double norm) noexcept nogil:
        if self.ops.itemsize == sizeof(float):
            (<float*>shifts)[k] = <float>shift_of(self.formula, norm)
        else:
            (<double*>shifts)[k] = shift_of(self.formula, norm)


@cython.final
cdef class Targets:
    """Some points, by default the tiler's own, in panels. A panel is packed on first use, while it is in cache."""

    def __cinit__(self, Tiler tiler, Threads threads):
        self.tiler, self.threads, self.points = tiler, threads, tiler.points
        self.packed, self.thread_memory = Buffer(), Buffer()

    cdef int set(self, const Index* rows, Index count) except -1 nogil:
        self.rows.resize(count)
        memcpy(self.rows.data(), rows, count * sizeof(Index))
        self.count, self.n_panels = count, pieces(count, LANES)
        refill(self.is_packed, self.n_panels, False)
        return self.tiler.set_targets(rows, count)

    cdef int load_sources(self, const Index* sources, Index count) except -1 nogil:
        """Load the tiler, and make room for the panels."""
        self.tiler.load(sources, count)
        self.packed.reserve(self.n_panels * self.tiler.packed_bytes)
        return self.thread_memory.divide(&self.scratch, self.threads.size, self.tiler.scratch_bytes)

    cdef Panel panel(self, Index index, int thread) noexcept nogil:
        """Return a packed panel, for the use of the given thread alone."""
        cdef Index position = index * LANES
        cdef Panel panel = Panel(
            &self.points.matrix, &self.rows[position], min(<Index>LANES, self.count - position), position,
            <Packed*>(self.packed.data + index * self.tiler.packed_bytes), own_part(self.scratch, thread),
        )
        if not self.is_packed[index]:
            self.tiler.pack(&panel)
            self.is_packed[index] = True
        return panel

    cdef void fetch_early(self, Index index, Index part, Index n_parts) noexcept nogil:
        """Ask for a part of a panel early. A tiler may read it in an order that the processor cannot foresee."""
        cdef Index line, n_lines = self.tiler.packed_bytes // CACHE_LINE
        if index < self.n_panels and n_lines <= PREFETCHED_LINES:
            for line in range(n_lines * part // n_parts, n_lines * (part + 1) // n_parts):
                prefetch_to_l2(self.packed.data + index * self.tiler.packed_bytes + line * CACHE_LINE)


cdef class DenseTiler(Tiler):
    """Kernel values computed from dense features, less a centre."""

    def __init__(self, Points points, bint float32, formula, const double[::1] centre):
        super().__init__(points, float32, formula)
        cdef Index d = points.matrix.n_features
        self.centre, self.copies = centre, Buffer()
        self.packed_bytes += d * LANES * self.ops.itemsize
        self.entry_cycles = (d * costs.FEATURE_CYCLES[formula.metric] + costs.LINK_CYCLES) * self.ops.itemsize / 32
        self.factor, self.sums_exponents = 1, False
        if self.formula.link == EXP2 and self.formula.metric == PRODUCT and suits_rbf_tiles(d):
            self.factor, self.formula.scale, self.sums_exponents = sqrt(self.formula.scale), 1, True

    cdef void drop_link(self) noexcept:
        Tiler.drop_link(self)
        self.sums_exponents = False

    cdef DenseRows rows_of(self, const Matrix* points, const Index* rows, Index count) noexcept nogil:
        return DenseRows(points.dense, points.is_double, points.n_features, &self.centre[0], rows, count, self.factor)

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        cdef Index size = self.ops.itemsize, padded = round_up(count, LANES)
        Tiler.load(self, sources, count)
        self.copies.reserve(count * self.points.matrix.n_features * size)
        memset(self.shifts.reserve(padded * size), 0, padded * size)
        self.ops.copy_rows(self.formula, self.rows_of(&self.points.matrix, sources, count), self.copies.data,
                           self.shifts.data)
        return 0

    cdef void pack(self, Panel* panel) noexcept nogil:
        self.ops.pack_panel(self.formula, self.rows_of(panel.points, panel.rows, panel.count), panel.packed + 1,
                            panel.packed.shifts, panel.packed.norms)

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        return self.tile_from(panel, first, NULL, self.tile_rows(first))

    cdef const void* tile_from(self, Panel* panel, Index first, const int32_t* chosen, Index count) noexcept nogil:
        """Return the values for up to TILE_ROWS of the loaded sources from `first` on: the `chosen`, or the next."""
        cdef Index k, d = self.points.matrix.n_features, size = self.ops.itemsize
        cdef const char* sources = self.copies.data + first * d * size
        cdef const char* shifts = self.shifts.data + first * size
        cdef double[TILE_ROWS] gathered
        if self.sums_exponents:
            self.ops.rbf_tile(sources, chosen, shifts, count, d, panel.packed + 1, panel.packed.shifts, panel.count,
                              panel.scratch)
            return panel.scratch
        if chosen and size == sizeof(float):
            for k in range(count):
                memcpy(<char*>gathered + k * sizeof(float), shifts + chosen[k] * sizeof(float), sizeof(float))
        elif chosen:
            for k in range(count):
                gathered[k] = (<const double*>shifts)[chosen[k]]
        self.ops.dense_tile(self.formula.metric, sources, chosen, count, d, panel.packed + 1, panel.count,
                            panel.scratch)
        self.ops.apply_link(self.formula, <const char*>gathered if chosen else shifts, panel.packed.shifts, count,
                            panel.count, panel.scratch)
        return panel.scratch

    cdef Index row_bytes(self) noexcept nogil:
        return (round_up(self.count, LANES) + self.points.matrix.n_features) * sizeof(double)

    cdef const double* row(self, const Matrix* points, Index row, char* scratch) noexcept nogil:
        cdef Index piece, padded = round_up(self.count, LANES)
        cdef double* values = <double*>scratch
        cdef double* point = values + padded
        cdef double shift
        self.ops.copy_rows(self.formula, self.rows_of(points, &row, 1), point, &shift)
        self.ops.dense_row(self.formula.metric, point, self.copies.data, self.count, points.n_features, values)
        memset(values + self.count, 0, (padded - self.count) * sizeof(double))
        for piece in range(padded // LANES):
            self.ops.apply_link(self.formula, &shift, <double*>self.shifts.data + piece * LANES, 1, LANES,
                                values + piece * LANES)
        return values


cdef class StoredTiler(Tiler):
    """Kernel values read from a square matrix."""

    def __init__(self, Points matrix, bint float32):
        super().__init__(matrix, float32)
        self.entry_cycles = costs.STORED_VALUE_CYCLES

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        cdef const Matrix* matrix = &self.points.matrix
        cdef Index r, start, span = panel.rows[panel.count - 1] - panel.rows[0]
        # About this many of the targets lie in one cache line.
        cdef Index step = min(max(1, 8 * panel.count // span), 8) if span > 0 else 1
        for r in range(self.tile_rows(first)):
            if first + r + ROWS_AHEAD < self.count:
                fetch_row(matrix, self.sources[first + r + ROWS_AHEAD] * matrix.n_features, panel, step)
            start = self.sources[first + r] * matrix.n_features
            if self.ops.itemsize == sizeof(float):
                gather_row(matrix, start, panel, <float*>panel.scratch + r * LANES)
            else:
                gather_row(matrix, start, panel, <double*>panel.scratch + r * LANES)
        return panel.scratch


cdef class ProductsTiler(StoredTiler):
    """Kernel values in float64 from the square matrix of the points' products, for a formula of that metric."""

    cdef const double[::1] norms

    def __init__(self, products, formula):
        Tiler.__init__(self, Points(products), False, formula)
        self.norms, self.entry_cycles = products.diagonal().copy(), costs.STORED_VALUE_CYCLES

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        Tiler.load(self, sources, count)
        return self.load_shifts(&self.norms[0])

    cdef void pack(self, Panel* panel) noexcept nogil:
        self.pack_shifts(&self.norms[0], panel)

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        StoredTiler.tile(self, panel, first)
        return self.link(panel, first)


cdef inline void fetch_row(const Matrix* matrix, Index start, const Panel* panel, Index step) noexcept nogil:
    cdef Index k, size = sizeof(double) if matrix.is_double else sizeof(float)
    for k in range(pieces(panel.count, step)):
        prefetch(<const char*>matrix.dense + (start + panel.rows[k * step]) * size)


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
    """Kernel values from `function(X[sources], X[targets])`, which is called once per batch of sources."""

    cdef object function, X, target_rows
    # These are the values of the loaded sources against every target.
    cdef Points block

    def __init__(self, function, X):
        super().__init__(Points(np.empty((1, 1))), False)
        self.function, self.X, self.entry_cycles = function, X, costs.CALLED_VALUE_CYCLES

    cdef int set_targets(self, const Index* targets, Index count) except -1 nogil:
        self.batch = max(1, CALL_ENTRIES // count)
        with gil:
            self.target_rows = self.take(targets, count)
        return 0

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        with gil:
            # The function may then reuse the last block's memory.
            self.block = None
            self.block = Points(self.function(self.take(sources, count), self.target_rows))
        return Tiler.load(self, sources, count)

    cdef take(self, const Index* rows, Index count):
        """Return some rows of X. Copying them all can take as long as a call."""
        chosen = np.array(<Index[:count]><Index*>rows)
        return self.X if count == self.X.shape[0] and (np.diff(chosen) == 1).all() else self.X[chosen]

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        cdef const Matrix* block = &self.block.matrix
        cdef Index r, start
        for r in range(self.tile_rows(first)):
            start = (first + r) * block.n_features + panel.position
            if block.is_double:
                widen_row(<const double*>block.dense + start, panel.count, <double*>panel.scratch + r * LANES)
            else:
                widen_row(<const float*>block.dense + start, panel.count, <double*>panel.scratch + r * LANES)
        return panel.scratch


cdef inline void widen_row(const real* values, Index count, double* out) noexcept nogil:
    cdef Index lane
    # The rows of a tile are too many for the hardware to foresee the next panel's reads.
    for lane in range(0, LANES, 8):
        prefetch_to_l2(values + LANES + lane)
    for lane in range(count):
        out[lane] = values[lane]
    for lane in range(count, LANES):
        out[lane] = 0
