"""Tiles of kernel values from sparse features.

The sources are indexed a chunk at a time. A column that many of them use gets a slot: a row of a small dense panel,
which the targets are scattered into and the sources then read with vector arithmetic. A rarer column gets a posting
list, which each target that has the column walks.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset
from libcpp.vector cimport vector

from kernelsvm._points cimport Matrix, Points, stored_values
from kernelsvm._primitives cimport LANES, OVERLAP, TILE_ROWS, Index, Shape, pieces, real
from kernelsvm._tiles cimport Panel, Tiler

cdef Index CHUNK = 10 * TILE_ROWS  # its tiles fit the L2 cache, and share the cost of scattering the targets
cdef Index COMMON_SHARE = 24  # a slot beats a posting list once one source in this many has the column
cdef Index FEW_COLUMNS = 384  # with no more than this, all get slots and the posting lists' branches are saved
cdef Index MAX_SLOTS = 2048  # keeps the panel within the L2 cache
cdef uint32_t GOLDEN_RATIO = 2654435769U  # Knuth's multiplicative hash
cdef double TRUSTED_SHIFT = 1e3  # cancellation below this costs an exponent at most three digits
cdef double NEGLIGIBLE_EXPONENT = -64


cdef cppclass Chunk:
    # A hash table from a column to its id. Id 0 stands for every column that no source has.
    vector[int32_t] table, columns
    uint32_t multiplier
    int shift
    # By id: the slot (0 is never read), and where the posting list starts.
    vector[int32_t] slot, posted
    vector[int32_t] posted_rows
    vector[double] posted_values
    # The sources' entries in slotted columns, in CSR form. Both vectors of values hold either precision.
    vector[int32_t] starts, slots
    vector[double] values
    Index n_slots, count


cdef inline Index find(const Chunk* chunk, int32_t column) noexcept nogil:
    """Return the place in the table that holds `column`, or where it would go."""
    cdef Index place = (<uint32_t>column * chunk.multiplier) >> chunk.shift
    if chunk.multiplier != 1:
        while chunk.table[place] and chunk.columns[chunk.table[place]] != column:
            place = (place + 1) & (chunk.table.size() - 1)
    return place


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
        chunk.multiplier, chunk.shift = 1, 0
        chunk.table.assign(points.n_features, 0)
    else:
        chunk.multiplier, chunk.shift = GOLDEN_RATIO, 32 - bits
        chunk.table.assign(<Index>1 << bits, 0)
    ids.resize(n_values)
    chunk.columns.resize(1 + min(n_values, points.n_features))
    uses.assign(chunk.columns.size(), 0)
    for r in range(chunk.count):
        for k in range(points.starts[rows[r]], points.starts[rows[r] + 1]):
            place = find(chunk, points.columns[k])
            if not chunk.table[place]:
                chunk.table[place], chunk.columns[n_ids] = n_ids, points.columns[k]
                n_ids += 1
            ids[at] = chunk.table[place]
            uses[ids[at]] += 1
            at += 1
    uses.resize(n_ids)
    return 0


cdef int assign_slots(Chunk* chunk, const vector[int32_t]& uses) except -1 nogil:
    """Give slots to the common columns. `posted[id + 1]` is left at the start of each other column's list."""
    cdef Index i, n_posted = 0, n_ids = uses.size()
    cdef Index least = 1 if n_ids <= FEW_COLUMNS else max(4, chunk.count // COMMON_SHARE)
    chunk.slot.resize(n_ids)
    chunk.posted.assign(n_ids + 1, 0)
    while True:
        chunk.n_slots, n_posted = 1, 0
        for i in range(n_ids):
            chunk.posted[i + 1] = n_posted
            chunk.slot[i] = chunk.n_slots if uses[i] >= least else 0
            chunk.n_slots += uses[i] >= least
            n_posted += 0 if uses[i] >= least else uses[i]
        if chunk.n_slots <= MAX_SLOTS:
            break
        least *= 2
    chunk.posted_rows.resize(n_posted)
    chunk.posted_values.resize(n_posted)
    return 0


cdef int index_chunk(Chunk* chunk, const Matrix* points, const Index* rows, const Shape* shape,
                     real* shifts) except -1 nogil:
    cdef vector[int32_t] ids, uses
    cdef Index r, k, i, at = 0, n_slotted = 0
    count_columns(chunk, points, rows, ids, uses)
    assign_slots(chunk, uses)
    chunk.starts.assign(chunk.count + 1, 0)
    chunk.slots.resize(ids.size() - chunk.posted_rows.size())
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
                chunk.posted_rows[chunk.posted[i + 1]] = r
                (<real*>chunk.posted_values.data())[chunk.posted[i + 1]] = <real>points.values[k]
                chunk.posted[i + 1] += 1
        chunk.starts[r + 1] = n_slotted
        shifts[r] = <real>shift_of(shape, norm_of(shape, points, rows[r]))
    return 0


cdef inline double norm_of(const Shape* shape, const Matrix* points, Index row) noexcept nogil:
    cdef double total = 0
    cdef Index k
    for k in range(points.starts[row], points.starts[row + 1]):
        total += fabs(points.values[k]) if shape.metric == OVERLAP else points.values[k] * points.values[k]
    return total


cdef inline double shift_of(const Shape* shape, double norm) noexcept nogil:
    return shape.offset + (shape.norm_weight * norm if shape.norm_weight else 0)


cdef void scatter(const Chunk* chunk, const Panel* panel, bint overlap, real* slots, real* tiles) noexcept nogil:
    """Write the targets into the slots, and start the chunk's tiles off with the posted columns."""
    cdef const int32_t* columns = panel.points.columns
    cdef const double* values = panel.points.values
    cdef const int32_t* table = chunk.table.data()
    cdef const int32_t* slot = chunk.slot.data()
    cdef const int32_t* posted = chunk.posted.data()
    cdef const int32_t* posted_rows = chunk.posted_rows.data()
    cdef const real* posted_values = <const real*>chunk.posted_values.data()
    cdef bint any_posted = not chunk.posted_rows.empty(), is_hashed = chunk.multiplier != 1
    cdef Index lane, k, i, p
    cdef real z, x
    memset(slots, 0, chunk.n_slots * LANES * sizeof(real))
    if any_posted:
        memset(tiles, 0, chunk.count * LANES * sizeof(real))
    for lane in range(panel.count):
        for k in range(panel.points.starts[panel.rows[lane]], panel.points.starts[panel.rows[lane] + 1]):
            i, z = table[find(chunk, columns[k]) if is_hashed else columns[k]], <real>values[k]
            slots[slot[i] * LANES + lane] = z
            if any_posted:
                for p in range(posted[i], posted[i + 1]):
                    x = posted_values[p]
                    tiles[posted_rows[p] * LANES + lane] += <real>(fabs(x) + fabs(z) - fabs(x - z)) if overlap else x * z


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
    cdef const Index* sources
    cdef bint careful

    def __init__(self, Points points, bint single, formula, bint careful):
        super().__init__(points, single, formula)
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
                index_chunk(&self.chunks[c], &self.points.matrix, sources + c * CHUNK, &self.shape,
                            <float*>shifts + c * CHUNK)
            else:
                index_chunk(&self.chunks[c], &self.points.matrix, sources + c * CHUNK, &self.shape,
                            <double*>shifts + c * CHUNK)
            n_slots = max(n_slots, self.chunks[c].n_slots)
        self.scratch_bytes = (CHUNK + n_slots) * LANES * self.ops.itemsize
        return 0

    cdef void pack(self, Panel* panel) noexcept nogil:
        cdef Index lane
        cdef double norm
        for lane in range(LANES):
            norm = norm_of(&self.shape, panel.points, panel.rows[lane]) if lane < panel.count else 0
            panel.packed.norms[lane] = norm
            if self.ops.itemsize == sizeof(float):
                (<float*>panel.packed.shifts)[lane] = <float>shift_of(&self.shape, norm)
            else:
                panel.packed.shifts[lane] = shift_of(&self.shape, norm)

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        cdef const Chunk* chunk = &self.chunks[first // CHUNK]
        cdef Index size = self.ops.itemsize, within = first % CHUNK, count = min(<Index>TILE_ROWS, self.count - first)
        cdef bint any_posted = not chunk.posted_rows.empty(), overlap = self.shape.metric == OVERLAP
        cdef char* slots = panel.scratch + CHUNK * LANES * size
        cdef char* tile = panel.scratch + (within * LANES * size if any_posted else 0)
        if within == 0 and size == sizeof(float):
            scatter(chunk, panel, overlap, <float*>slots, <float*>panel.scratch)
        elif within == 0:
            scatter(chunk, panel, overlap, <double*>slots, <double*>panel.scratch)
        self.ops.sparse_tile(self.shape.metric, &chunk.starts[within], chunk.slots.data(), chunk.values.data(), count,
                             slots, any_posted, tile)
        if self.careful:
            self.link_carefully(panel, first, count, <double*>tile)
        else:
            self.ops.apply_link(self.shape, self.shifts.data + first * size, panel.packed.shifts, count, tile)
        return tile

    cdef void link_carefully(self, const Panel* panel, Index first, Index count, double* tile) noexcept nogil:
        cdef double[LANES] no_shifts
        cdef Shape plain = self.shape
        cdef Index r, lane
        cdef double shift, exponent
        for r in range(count):
            for lane in range(LANES):
                shift = (<double*>self.shifts.data)[first + r] + panel.packed.shifts[lane]
                exponent = self.shape.scale * tile[r * LANES + lane] + shift
                if lane < panel.count and -shift > TRUSTED_SHIFT and not exponent - 1e-12 * shift < NEGLIGIBLE_EXPONENT:
                    exponent = self.shape.norm_weight * distance(
                        &self.points.matrix, self.sources[first + r], panel.points, panel.rows[lane],
                        self.shape.metric == OVERLAP
                    )
                tile[r * LANES + lane] = exponent
        memset(no_shifts, 0, sizeof(no_shifts))
        plain.scale = 1
        self.ops.apply_link(plain, no_shifts, no_shifts, count, tile)
