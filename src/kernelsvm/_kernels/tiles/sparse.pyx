"""Tiles of kernel values from sparse features.

The sources are indexed a chunk at a time. A column that many of them use gets a slot: a row of a small dense panel,
which the targets are scattered into and the sources then read with vector arithmetic. A rarer column gets a posting
list, which each target that has the column walks.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset
from libcpp.vector cimport vector

from kernelsvm._kernels.points cimport Matrix, Points, norm_term, sparse_norm, values_in_rows, values_per_row
from kernelsvm._kernels.tiles.tiler cimport Panel, Tiler, refill
from kernelsvm._runtime.primitives cimport (
    EXP2, HARMONIC, LANES, OVERLAP, POSTING_STEP, PRODUCT, TILE_ROWS, ColumnIndex, Index, KernelFormula, Metric,
    SparseRows, pieces, place_of, real, round_up,
)

from kernelsvm._runtime import costs

cdef Index ROWS_PER_SLOT_USE = costs.ROWS_PER_SLOT_USE
cdef Index ALL_SLOTTED_COLUMNS = costs.ALL_SLOTTED_COLUMNS
# The tiles of a chunk share the cost of scattering the targets. They and the slots fit the L2 cache.
cdef Index CHUNK = 10 * TILE_ROWS
cdef Index MAX_SLOTS = 2048
# This is the multiplier of Knuth's multiplicative hash.
cdef uint32_t GOLDEN_RATIO = 2654435769U
# A distance that is this many times smaller than the norms that it came from has lost three digits.
cdef double MOST_CANCELLATION = 1e3
# The shifts are exact to within this share of their size.
cdef double SHIFT_ERROR = 1e-12
# Below these arguments, the links give less than 1e-19.
cdef double NEGLIGIBLE_EXP2 = -64, NEGLIGIBLE_MATERN = -2700


# The index of `count` sources. Both vectors of values hold either precision.
cdef cppclass Chunk:
    Index count, n_slots
    # `index` points into the vectors of the same names.
    ColumnIndex index
    vector[int32_t] table, columns, slot, posted, posted_rows
    vector[double] posted_values
    # These are the sources' values in slotted columns, in CSR form.
    vector[int32_t] starts, slots
    vector[double] values


cdef int count_columns(Chunk* chunk, const Matrix* points, const Index* rows, vector[int32_t]& ids,
                       vector[int32_t]& uses) except -1 nogil:
    """Give each column an id. List the id of every stored value, and how often each id is used."""
    cdef Index r, k, place, n_values = values_in_rows(points, rows, chunk.count), n_ids = 1, at = 0
    cdef int bits = 1
    while (<Index>1 << bits) < 4 * n_values:
        bits += 1
    if points.n_features <= 2 * (<Index>1 << bits):
        chunk.index.multiplier, chunk.index.shift = 1, 0
        refill(chunk.table, points.n_features, 0)
    else:
        chunk.index.multiplier, chunk.index.shift = GOLDEN_RATIO, 32 - bits
        refill(chunk.table, <Index>1 << bits, 0)
    ids.resize(n_values)
    chunk.columns.resize(1 + min(n_values, points.n_features))
    chunk.index.table, chunk.index.columns = chunk.table.data(), chunk.columns.data()
    refill(uses, chunk.columns.size(), 0)
    for r in range(chunk.count):
        for k in range(points.starts[rows[r]], points.starts[rows[r] + 1]):
            place = place_of(chunk.index, points.columns[k])
            if not chunk.table[place]:
                chunk.table[place], chunk.columns[n_ids] = n_ids, points.columns[k]
                n_ids += 1
            ids[at] = chunk.table[place]
            uses[ids[at]] += 1
            at += 1
    uses.resize(n_ids)
    return 0


cdef int assign_slots(Chunk* chunk, const vector[int32_t]& uses) except -1 nogil:
    """Give slots to the common columns, and room for a posting list to the others. Slot 0 is never read."""
    cdef Index i, n_posted, n_ids = uses.size()
    cdef Index least = 1 if n_ids <= ALL_SLOTTED_COLUMNS else max(POSTING_STEP + 1, chunk.count // ROWS_PER_SLOT_USE)
    chunk.slot.resize(n_ids)
    refill(chunk.posted, n_ids + 1, 0)
    while True:
        chunk.n_slots, n_posted = 1, 0
        for i in range(n_ids):
            chunk.slot[i] = chunk.n_slots if uses[i] >= least else 0
            chunk.n_slots += uses[i] >= least
            n_posted += 0 if uses[i] >= least else round_up(uses[i], POSTING_STEP)
            chunk.posted[i + 1] = n_posted
        if chunk.n_slots <= MAX_SLOTS:
            break
        least *= 2
    # The postings that pad a list go to a spare row.
    refill(chunk.posted_rows, n_posted, chunk.count)
    chunk.posted_values.clear()
    chunk.posted_values.resize(n_posted)
    chunk.index.slot, chunk.index.posted = chunk.slot.data(), chunk.posted.data()
    chunk.index.posted_rows, chunk.index.posted_values = chunk.posted_rows.data(), chunk.posted_values.data()
    if not n_posted:
        chunk.index.posted = NULL
    return 0


cdef int index_chunk(Chunk* chunk, const Matrix* points, const Index* rows, real precision) except -1 nogil:
    """Index the sources `rows`, and store their values in the type of `precision`."""
    cdef vector[int32_t] ids, uses
    cdef Index r, k, i, at = 0, n_slotted = 0
    count_columns(chunk, points, rows, ids, uses)
    assign_slots(chunk, uses)
    refill(chunk.starts, chunk.count + 1, 0)
    chunk.slots.resize(ids.size())
    chunk.values.resize(chunk.slots.size())
    for r in range(chunk.count):
        for k in range(points.starts[rows[r]], points.starts[rows[r] + 1]):
            i = ids[at]
            at += 1
            if chunk.slot[i]:
                chunk.slots[n_slotted] = chunk.slot[i]
                (<real*>chunk.values.data())[n_slotted] = <real>points.values[k]
                n_slotted += 1
            else:
                uses[i] -= 1
                chunk.posted_rows[chunk.posted[i] + uses[i]] = r
                (<real*>chunk.posted_values.data())[chunk.posted[i] + uses[i]] = <real>points.values[k]
        chunk.starts[r + 1] = n_slotted
    return 0


cdef double distance(const Matrix* a, Index row_a, const Matrix* b, Index row_b, Metric metric) noexcept nogil:
    """Return the distance between two rows that a sparse metric stands for, computed from their differences."""
    cdef int64_t i = a.starts[row_a], i_end = a.starts[row_a + 1], j = b.starts[row_b], j_end = b.starts[row_b + 1]
    cdef double total = 0, x, z
    cdef bint take_a, take_b
    while i < i_end or j < j_end:
        take_a = j == j_end or (i < i_end and a.columns[i] <= b.columns[j])
        take_b = i == i_end or (j < j_end and b.columns[j] <= a.columns[i])
        x = a.values[i] if take_a else 0
        z = b.values[j] if take_b else 0
        if x != z:
            total += (x - z) * ((x - z) / (x + z)) if metric == HARMONIC else norm_term(x - z, metric == OVERLAP)
        i, j = i + take_a, j + take_b
    return total


cdef class SparseTiler(Tiler):
    """Kernel values computed from CSR features.

    Sparse points cannot be centred, so a distance formed from large norms may cancel. With `careful`, which needs
    double precision, each such distance that matters is computed again directly.
    """

    cdef vector[Chunk] chunks
    cdef bint careful

    def __init__(self, Points points, bint float32, formula, bint careful):
        super().__init__(points, float32, formula)
        self.careful = careful
        cycles = costs.SPARSE_VALUE_CYCLES * values_per_row(&points.matrix) + costs.SPARSE_ROW_CYCLES
        self.entry_cycles = cycles * self.ops.itemsize / 32

    cdef double norm(self, const Matrix* points, Index row) noexcept nogil:
        return sparse_norm(points, row, self.formula.metric != PRODUCT)

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        cdef Index r, c, n_slots = 0
        Tiler.load(self, sources, count)
        self.shifts.reserve(count * self.ops.itemsize)
        for r in range(count):
            self.set_shift(self.shifts.data, r, self.norm(&self.points.matrix, sources[r]))
        if <Index>self.chunks.size() < pieces(count, CHUNK):
            self.chunks.resize(pieces(count, CHUNK))
        for c in range(pieces(count, CHUNK)):
            self.chunks[c].count = min(CHUNK, count - c * CHUNK)
            if self.ops.itemsize == sizeof(float):
                index_chunk(&self.chunks[c], &self.points.matrix, sources + c * CHUNK, <float>0)
            else:
                index_chunk(&self.chunks[c], &self.points.matrix, sources + c * CHUNK, <double>0)
            n_slots = max(n_slots, self.chunks[c].n_slots)
        self.scratch_bytes = (CHUNK + 1 + n_slots) * LANES * self.ops.itemsize
        return 0

    cdef void pack(self, Panel* panel) noexcept nogil:
        cdef Index lane
        for lane in range(LANES):
            panel.packed.norms[lane] = self.norm(panel.points, panel.rows[lane]) if lane < panel.count else 0
            self.set_shift(panel.packed.shifts, lane, panel.packed.norms[lane])

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        cdef const Chunk* chunk = &self.chunks[first // CHUNK]
        cdef Index size = self.ops.itemsize, within = first % CHUNK, count = self.tile_rows(first)
        cdef bint any_posted = not chunk.posted_rows.empty()
        # The scratch memory holds the tiles of a chunk, a spare row, and then the slots.
        cdef char* slots = panel.scratch + (CHUNK + 1) * LANES * size
        cdef char* tile = panel.scratch + (within * LANES * size if any_posted else 0)
        cdef SparseRows targets = SparseRows(panel.points.starts, panel.points.columns, panel.points.values, panel.rows,
                                             panel.count)
        if within == 0:
            memset(slots, 0, chunk.n_slots * LANES * size)
            if any_posted:
                memset(panel.scratch, 0, (chunk.count + 1) * LANES * size)
            self.ops.scatter(self.formula.metric, chunk.index, targets, slots, panel.scratch)
        self.ops.sparse_tile(self.formula.metric, &chunk.starts[within], chunk.slots.data(), chunk.values.data(), count,
                             slots, any_posted, tile)
        if self.careful:
            self.link_carefully(panel, first, count, <double*>tile)
        else:
            self.ops.apply_link(self.formula, self.shifts.data + first * size, panel.packed.shifts, count, panel.count,
                                tile)
        return tile

    cdef void link_carefully(self, const Panel* panel, Index first, Index count, double* tile) noexcept nogil:
        """Form the link's arguments here, where those that cancelled can be replaced. Shifts are negative."""
        cdef double[LANES] no_shifts
        cdef KernelFormula plain = self.formula
        cdef Index r, lane
        cdef double shift, argument, negligible = NEGLIGIBLE_EXP2 if plain.link == EXP2 else NEGLIGIBLE_MATERN
        for r in range(count):
            for lane in range(panel.count):
                shift = (<double*>self.shifts.data)[first + r] + panel.packed.shifts[lane]
                argument = plain.scale * tile[r * LANES + lane] + shift
                # An overflow gives NaN, which fails both tests.
                if not (-shift <= MOST_CANCELLATION * fabs(argument) or argument - SHIFT_ERROR * shift < negligible):
                    argument = plain.norm_weight * distance(
                        &self.points.matrix, self.sources[first + r], panel.points, panel.rows[lane], plain.metric
                    )
                tile[r * LANES + lane] = argument
        memset(no_shifts, 0, sizeof(no_shifts))
        plain.scale = 1
        self.ops.apply_link(plain, no_shifts, no_shifts, count, panel.count, tile)
