"""Float32 tiles among sparse points, from an index of the targets that lasts for as long as they do.

A column that many targets use gets a slot: a row of each panel, which the sources read with vector arithmetic. A
rarer one gets a posting list over all the targets. Each source walks its lists when it is loaded.
"""

import numpy as np

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from kernelsvm._kernels.points cimport Matrix, Points, stored_values
from kernelsvm._runtime.primitives cimport CACHE_LINE, LANES, POSTING_STEP, PRODUCT, TILE_ROWS, Index, round_up
from kernelsvm._runtime.core cimport Buffer, Threads
from kernelsvm._kernels.tiles.tiler cimport Packed, Panel, Tiler, refill


cdef extern from *:
    void __builtin_prefetch(const void*) nogil


cdef Index COMMON_SHARE = 12  # a slot beats a posting list once one target in this many has the column
cdef Index BATCH_BYTES = 2 << 20  # of the sources' sums over rare columns, which should stay in a CPU cache
cdef double POSTING_CYCLES = 2


cdef struct Column:
    int32_t slot  # 0 for none; that row of a panel is written but never read
    int32_t begin, end  # of its postings


cdef struct Posting:
    int32_t target
    float value


def can_invert(X):
    """Tell whether a table of the CSR matrix's columns is no larger than it is, and 32 bits can count its values."""
    return X.shape[1] <= X.nnz < 2 ** 31 // POSTING_STEP


cdef class InvertedTiler(Tiler):
    """Kernel values among sparse points that pass `can_invert`, for a formula whose metric is the product."""

    cdef Threads threads
    cdef const double[::1] norms
    cdef object table
    cdef Column* columns
    cdef vector[int32_t] used
    cdef Buffer postings, rare_sums
    cdef Index n_slots, n_postings, stride, most_batch
    # The sources' entries in slotted columns, in CSR form.
    cdef vector[int32_t] starts, slots
    cdef vector[float] values

    def __init__(self, Points points, formula, const double[::1] norms, Threads threads):
        super().__init__(points, True, formula)
        self.norms, self.threads, self.postings, self.rare_sums = norms, threads, Buffer(), Buffer()
        self.table, self.most_batch = np.zeros(points.matrix.n_features * sizeof(Column), np.uint8), self.batch
        self.columns = <Column*><size_t>self.table.ctypes.data
        self.entry_cycles = (stored_values(&points.matrix) / <double>points.matrix.n_rows + 8) / 8

    cdef int set_targets(self, const Index* targets, Index count) except -1 nogil:
        self.count_uses(targets, count)
        self.assign_slots(max(2, count // COMMON_SHARE))
        self.post(targets, count)
        self.packed_bytes = sizeof(Packed) + self.n_slots * LANES * sizeof(float)
        self.stride = round_up(count, LANES) + CACHE_LINE // sizeof(float)  # or a tile could fall in one cache set
        self.batch = min(self.most_batch, round_up(1 + BATCH_BYTES // sizeof(float) // self.stride, TILE_ROWS))
        return 0

    cdef int count_uses(self, const Index* targets, Index count) except -1 nogil:
        """List the columns that the targets use, and count those uses in each one's `end`."""
        cdef const Matrix* points = &self.points.matrix
        cdef Index t, k, n_used = 0
        cdef int32_t column
        for column in self.used:
            self.columns[column] = Column(0, 0, 0)
        for t in range(count):
            self.used.resize(max(<Index>self.used.size(),
                                 n_used + points.starts[targets[t] + 1] - points.starts[targets[t]]))
            for k in range(points.starts[targets[t]], points.starts[targets[t] + 1]):
                self.used[n_used] = column = points.columns[k]
                n_used += self.columns[column].end == 0
                self.columns[column].end += 1
        self.used.resize(n_used)
        return 0

    cdef void assign_slots(self, Index least_uses) noexcept nogil:
        """Give each column a slot or room for its postings. Posting 0 is written for every slot, and never read."""
        cdef int32_t column, uses
        self.n_slots = self.n_postings = 1
        for column in self.used:
            uses = self.columns[column].end
            if uses >= least_uses:
                self.columns[column] = Column(self.n_slots, 0, 0)
                self.n_slots += 1
            else:
                self.columns[column] = Column(0, self.n_postings, self.n_postings)
                self.n_postings += round_up(uses, POSTING_STEP)

    cdef int post(self, const Index* targets, Index count) except -1 nogil:
        cdef const Matrix* points = &self.points.matrix
        cdef Posting* postings = <Posting*>self.postings.reserve(self.n_postings * sizeof(Posting))
        cdef Column* column
        cdef Index t, k
        for k in range(self.n_postings):
            postings[k] = Posting(round_up(count, LANES), 0)  # padding goes to a spare target
        for t in range(count):
            for k in range(points.starts[targets[t]], points.starts[targets[t] + 1]):
                column = self.columns + points.columns[k]
                postings[column.end] = Posting(t, <float>points.values[k])
                column.end += column.slot == 0
        return 0

    cdef void pack(self, Panel* panel) noexcept nogil:
        cdef const Matrix* points = &self.points.matrix
        cdef float* slots = <float*>(panel.packed + 1)
        cdef Index lane, k
        self.pack_shifts(&self.norms[0], panel)
        memset(slots, 0, self.n_slots * LANES * sizeof(float))
        for lane in range(panel.count):
            for k in range(points.starts[panel.rows[lane]], points.starts[panel.rows[lane] + 1]):
                slots[self.columns[points.columns[k]].slot * LANES + lane] = <float>points.values[k]

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        cdef const Matrix* points = &self.points.matrix
        cdef Index r, k, n_values = 0, n_slotted = 0, n_walked = 0
        cdef Column column
        self.load_shifts(&self.norms[0], sources, count)
        for r in range(count):
            n_values += points.starts[sources[r] + 1] - points.starts[sources[r]]
        refill(self.starts, count + 1, 0)
        self.slots.resize(n_values)
        self.values.resize(n_values)
        for r in range(count):
            for k in range(points.starts[sources[r]], points.starts[sources[r] + 1]):
                column = self.columns[points.columns[k]]
                self.slots[n_slotted], self.values[n_slotted] = column.slot, <float>points.values[k]
                n_slotted += column.slot != 0
                n_walked += column.end - column.begin
            self.starts[r + 1] = n_slotted
        self.rare_sums.reserve(round_up(count, TILE_ROWS) * self.stride * sizeof(float))
        return self.threads.run(walk_task, <void*>self, count, POSTING_CYCLES * (n_walked + n_values))

    cdef void walk_postings(self, Index r) noexcept nogil:
        cdef const Matrix* points = &self.points.matrix
        cdef const Posting* postings = <const Posting*>self.postings.data
        cdef float* sums = <float*>self.rare_sums.data + r * self.stride
        cdef Column column
        cdef Index[POSTING_STEP] targets
        cdef float[POSTING_STEP] totals
        cdef Index k, p, u
        cdef float value
        memset(sums, 0, self.stride * sizeof(float))
        for k in range(points.starts[self.sources[r]], points.starts[self.sources[r] + 1]):
            column, value = self.columns[points.columns[k]], <float>points.values[k]
            p = column.begin
            while p < column.end:  # loads go before stores, which they would otherwise have to wait for
                for u in range(POSTING_STEP):
                    targets[u] = postings[p + u].target
                    totals[u] = sums[targets[u]] + value * postings[p + u].value
                for u in range(POSTING_STEP):
                    sums[targets[u]] = totals[u]
                p += POSTING_STEP

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        cdef Index r, line, count = min(<Index>TILE_ROWS, self.count - first)
        cdef const float* sums
        for r in range(count):
            sums = <const float*>self.rare_sums.data + (first + r) * self.stride + panel.position
            memcpy(<float*>panel.scratch + r * LANES, sums, LANES * sizeof(float))
            for line in range(<Index>(LANES * sizeof(float) // CACHE_LINE)):  # too many rows for hardware to follow
                __builtin_prefetch(<const char*>(sums + LANES) + line * CACHE_LINE)
        self.ops.sparse_tile(PRODUCT, &self.starts[first], self.slots.data(), self.values.data(), count,
                             panel.packed + 1, True, panel.scratch)
        return self.link(panel, first, panel.scratch)


cdef void walk_task(void* tiler, Index task, int thread) noexcept nogil:
    (<InvertedTiler>tiler).walk_postings(task)
