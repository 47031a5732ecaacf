"""Float32 tiles among sparse points, from an index of the targets that lasts for as long as they do.

It has the slots and posting lists of sparse.pyx, but for the other side. That pays in training, where the same targets
meet many batches of sources: a source walks its columns' lists once, and no target is read again.
"""

import numpy as np

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from kernelsvm._kernels.points cimport Matrix, Points, values_in_rows, values_per_row
from kernelsvm._kernels.tiles.tiler cimport Packed, Panel, Tiler, refill
from kernelsvm._runtime.core cimport Buffer, Threads
from kernelsvm._runtime.primitives cimport (
    CACHE_LINE, LANES, POSTING_STEP, PRODUCT, TILE_ROWS, Index, prefetch, round_up,
)

from kernelsvm._runtime import costs

cdef Index ROWS_PER_SLOT_USE = costs.INVERTED_ROWS_PER_SLOT_USE
cdef double POSTING_CYCLES = costs.POSTING_CYCLES
# A batch of sources is cut to keep `rare_sums` near this size, so that it stays in a CPU cache.
cdef Index BATCH_BYTES = 2 << 20


# A column has a slot, or else the postings from `begin` to `end` and slot 0, which is written but never read.
cdef struct Column:
    int32_t slot, begin, end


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
    # `columns` has an entry for every feature, in memory that `table` owns. `used` lists those of the targets.
    cdef object table
    cdef Column* columns
    cdef vector[int32_t] used
    cdef Buffer postings
    cdef Index n_slots, n_postings
    # Each source has a row of `stride` floats here: its products with every target, over the posted columns.
    cdef Buffer rare_sums
    cdef Index stride, most_batch
    # These are the sources' values in slotted columns, in CSR form.
    cdef vector[int32_t] starts, slots
    cdef vector[float] values

    def __init__(self, Points points, formula, const double[::1] norms, Threads threads):
        super().__init__(points, True, formula)
        self.norms, self.threads = norms, threads
        self.postings, self.rare_sums = Buffer(), Buffer()
        self.most_batch = self.batch
        self.table = np.zeros(points.matrix.n_features * sizeof(Column), np.uint8)
        self.columns = <Column*><size_t>self.table.ctypes.data
        self.entry_cycles = (costs.SPARSE_VALUE_CYCLES * values_per_row(&points.matrix) + costs.SPARSE_ROW_CYCLES) / 8

    cdef int set_targets(self, const Index* targets, Index count) except -1 nogil:
        self.count_uses(targets, count)
        self.assign_slots(max(2, count // ROWS_PER_SLOT_USE))
        self.post(targets, count)
        self.packed_bytes = sizeof(Packed) + self.n_slots * LANES * sizeof(float)
        # Without the extra cache line, all the rows of a tile could fall in one set of the cache.
        self.stride = round_up(count, LANES) + CACHE_LINE // sizeof(float)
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
            self.used.resize(max(<Index>self.used.size(), n_used + values_in_rows(points, targets + t, 1)))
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
        # The postings that pad a list go to a spare target.
        for k in range(self.n_postings):
            postings[k] = Posting(round_up(count, LANES), 0)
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
        cdef Index r, k, n_values = values_in_rows(points, sources, count), n_slotted = 0, n_walked = 0
        cdef Column column
        Tiler.load(self, sources, count)
        self.load_shifts(&self.norms[0])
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
            # The loads go before the stores, which they would otherwise have to wait for.
            while p < column.end:
                for u in range(POSTING_STEP):
                    targets[u] = postings[p + u].target
                    totals[u] = sums[targets[u]] + value * postings[p + u].value
                for u in range(POSTING_STEP):
                    sums[targets[u]] = totals[u]
                p += POSTING_STEP

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        cdef Index r, line, count = self.tile_rows(first)
        cdef const float* sums
        for r in range(count):
            sums = <const float*>self.rare_sums.data + (first + r) * self.stride + panel.position
            memcpy(<float*>panel.scratch + r * LANES, sums, LANES * sizeof(float))
            # The rows are too many for the hardware to foresee the next panel's reads.
            for line in range(<Index>(LANES * sizeof(float) // CACHE_LINE)):
                prefetch(<const char*>(sums + LANES) + line * CACHE_LINE)
        self.ops.sparse_tile(PRODUCT, &self.starts[first], self.slots.data(), self.values.data(), count,
                             panel.packed + 1, True, panel.scratch)
        return self.link(panel, first)


cdef void walk_task(void* tiler, Index task, int thread) noexcept nogil:
    (<InvertedTiler>tiler).walk_postings(task)
