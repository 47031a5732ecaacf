"""Tiles of kernel values from sparse features.

The sources are indexed a chunk at a time. A column that many of them use gets a slot: a row of a small dense panel,
which the targets are scattered into and the sources then read with vector arithmetic. A rarer column gets a posting
list, which each target that has the column walks.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset
from libcpp.vector cimport vector

from kernelsvm._kernels.points cimport Matrix, Points, stored_values
from kernelsvm._runtime.primitives cimport (
    LANES, OVERLAP, POSTING_STEP, TILE_ROWS, ColumnIndex, Index, KernelFormula, SparseRows, pieces, place_of, real,
    round_up,
)
from kernelsvm._kernels.tiles.tiler cimport Panel, Tiler, refill

cdef Index CHUNK = 10 * TILE_ROWS  # its tiles fit the L2 cache, and share the cost of scattering the targets
cdef Index COMMON_SHARE = 24  # a slot beats a posting list once one source in this many has the column
cdef Index FEW_COLUMNS = 384  # with no more than this, all get slots and the posting lists' branches are saved
cdef Index MAX_SLOTS = 2048  # keeps the panel within the L2 cache
cdef uint32_t GOLDEN_RATIO = 2654435769U  # Knuth's multiplicative hash
cdef double TRUSTED_SHIFT = 1e3  # cancellation below this costs an exponent at most three digits
cdef double NEGLIGIBLE_EXPONENT = -64


cdef cppclass Chunk:
    ColumnIndex index  # points into these vectors
    vector[int32_t] table, columns, slot, posted, posted_rows
    vector[double] posted_values
    # The sources' entries in slotted columns, in CSR form. Both vectors of values hold either precision.
    vector[int32_t] starts, slots
    vector[double] values
    Index n_slots, count


cdef int count_columns(Chunk* chunk, const Matrix* points, const Index* rows, vector[int32_t]& ids,
                       vector[int32_t]& uses) except -1 nogil:
    """Give each column an id. List the id of every stored value, and how often each id is used."""
    cdef Index r, k, place, n_values = 0, n_ids = 1, at = 0
    cdef int bits = 1
    for r in range(chunk.count):
        n_values += points.starts[rows[r] + 1] - points.starts[rows[r]]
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
    cdef Index least = 1 if n_ids <= FEW_COLUMNS else max(POSTING_STEP + 1, chunk.count // COMMON_SHARE)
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
    refill(chunk.posted_rows, n_posted, chunk.count)  # padding goes to a spare row
    chunk.posted_values.clear()
    chunk.posted_values.resize(n_posted)
    chunk.index.slot, chunk.index.posted = chunk.slot.data(), chunk.posted.data()
    chunk.index.posted_rows, chunk.index.posted_values = chunk.posted_rows.data(), chunk.posted_values.data()
    if not n_posted:
        chunk.index.posted = NULL
    return 0


cdef int index_chunk(Chunk* chunk, const Matrix* points, const Index* rows, const KernelFormula* formula,
                     real* shifts) except -1 nogil:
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
        shifts[r] = <real>shift_of(formula, norm_of(formula, points, rows[r]))
    return 0


cdef inline double norm_of(const KernelFormula* formula, const Matrix* points, Index row) noexcept nogil:
    cdef double total = 0
    cdef Index k
    for k in range(points.starts[row], points.starts[row + 1]):
        total += fabs(points.values[k]) if formula.metric == OVERLAP else points.values[k] * points.values[k]
    return total


cdef inline double shift_of(const KernelFormula* formula, double norm) noexcept nogil:
    return formula.offset + (formula.norm_weight * norm if formula.norm_weight else 0)


cdef double distance(const Matrix* a, Index row_a, const Matrix* b, Index row_b, bint absolute) noexcept nogil:
    """The squared or absolute distance between two rows, free of cancellation."""
    cdef int64_t i = a.starts[row_a], i_end = a.starts[row_a + 1], j = b.starts[row_b], j_end = b.starts[row_b + 1]
    cdef double total = 0, difference
    cdef bint take_a, take_b
    while i < i_end or j < j_end:
        take_a = j == j_end or (i < i_end and a.columns[i] <= b.columns[j])
        take_b = i == i_end or (j < j_end and b.columns[j] <= a.columns[i])
        difference = (a.values[i] if take_a else 0) - (b.values[j] if take_b else 0)
        total += fabs(difference) if absolute else difference * difference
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
        # About a cycle for each stored value and vector, and as much again as eight values for the link and scatter.
        self.entry_cycles = (stored_values(&points.matrix) / <double>points.matrix.n_rows + 8) * self.ops.itemsize / 32

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        cdef Index c, n_slots = 0
        cdef char* shifts = self.shifts.reserve(count * self.ops.itemsize)
        self.sources, self.count = sources, count
        if <Index>self.chunks.size() < pieces(count, CHUNK):
            self.chunks.resize(pieces(count, CHUNK))
        for c in range(pieces(count, CHUNK)):
            self.chunks[c].count = min(CHUNK, count - c * CHUNK)
            if self.ops.itemsize == sizeof(float):
                index_chunk(&self.chunks[c], &self.points.matrix, sources + c * CHUNK, &self.formula,
                            <float*>shifts + c * CHUNK)
            else:
                index_chunk(&self.chunks[c], &self.points.matrix, sources + c * CHUNK, &self.formula,
                            <double*>shifts + c * CHUNK)
            n_slots = max(n_slots, self.chunks[c].n_slots)
        self.scratch_bytes = (CHUNK + 1 + n_slots) * LANES * self.ops.itemsize
        return 0

    cdef void pack(self, Panel* panel) noexcept nogil:
        cdef Index lane
        cdef double norm
        for lane in range(LANES):
            norm = norm_of(&self.formula, panel.points, panel.rows[lane]) if lane < panel.count else 0
            panel.packed.norms[lane] = norm
            if self.ops.itemsize == sizeof(float):
                (<float*>panel.packed.shifts)[lane] = <float>shift_of(&self.formula, norm)
            else:
                panel.packed.shifts[lane] = shift_of(&self.formula, norm)

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        cdef const Chunk* chunk = &self.chunks[first // CHUNK]
        cdef Index size = self.ops.itemsize, within = first % CHUNK, count = min(<Index>TILE_ROWS, self.count - first)
        cdef bint any_posted = not chunk.posted_rows.empty()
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
        if not self.careful:
            return self.link(panel, first, tile)
        self.link_carefully(panel, first, count, <double*>tile)
        return tile

    cdef void link_carefully(self, const Panel* panel, Index first, Index count, double* tile) noexcept nogil:
        cdef double[LANES] no_shifts
        cdef KernelFormula plain = self.formula
        cdef Index r, lane
        cdef double shift, exponent
        for r in range(count):
            for lane in range(LANES):
                shift = (<double*>self.shifts.data)[first + r] + panel.packed.shifts[lane]
                exponent = self.formula.scale * tile[r * LANES + lane] + shift
                if lane < panel.count and -shift > TRUSTED_SHIFT and not exponent - 1e-12 * shift < NEGLIGIBLE_EXPONENT:
                    exponent = self.formula.norm_weight * distance(
                        &self.points.matrix, self.sources[first + r], panel.points, panel.rows[lane],
                        self.formula.metric == OVERLAP
                    )
                tile[r * LANES + lane] = exponent
        memset(no_shifts, 0, sizeof(no_shifts))
        plain.scale = 1
        self.ops.apply_link(plain, no_shifts, no_shifts, count, tile)
