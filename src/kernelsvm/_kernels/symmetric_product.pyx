"""Products with a whole kernel matrix, which visit only its lower half and use each tile both ways.

Vectors are the rows of float64 arrays. Sums are formed in a fixed order, whatever the number of threads.
"""

import numpy as np

from libc.string cimport memcpy

from kernelsvm._kernels.tiles.tiler cimport Panel, Targets, Tiler
from kernelsvm._runtime.core cimport Threads, primitives
from kernelsvm._runtime.primitives cimport LANES, TILE_ROWS, Index, Primitives, pieces, round_up

# Each task has sums of its own for the sources, and these must be few to add up.
cdef Index PANELS_PER_TASK = 4
# Smaller values are left to the low part, because products with subnormal results are slow.
cdef double LEAST_HIGH = 2.0 ** -60


cdef class SymmetricProduct:
    """The kernel matrix of `rows`.

    With `store`, the first product keeps its tiles for the later ones. With `split` too, it keeps each float64 value
    as the sum of two float32 values, so that a rough product has only half as much to read.
    """

    cdef Tiler tiler
    cdef Threads threads
    cdef Targets targets
    # Each stored tile has a row of `store`, and one of `low_parts` if it is split.
    cdef unsigned char[:, ::1] store
    cdef float[:, ::1] low_parts
    cdef bint stores, splits, is_stored
    # The product under way has the precision of `ops`, and adds vectors @ K to `sums`.
    cdef const Primitives* ops
    cdef const double[:, ::1] vectors
    cdef double[:, ::1] sums
    # The batch under way has `count` sources from `first` on. They meet the targets up to the batch's own end, which
    # fill `n_panels`. Its tiles are stored from row `offset` on.
    cdef Index first, count, n_panels, offset
    # These are the vectors in the product's precision, but zero from the batch on, so that no term counts twice.
    cdef const unsigned char[:, ::1] earlier
    # These are the earlier targets' terms in the sources' sums, by task and vector.
    cdef double[:, :, ::1] source_sums

    def __init__(self, Tiler tiler, Threads threads, const Index[::1] rows, bint store, bint split=False):
        self.tiler, self.threads = tiler, threads
        self.stores = store
        self.splits = store and split and tiler.ops.itemsize == sizeof(double)
        self.targets = Targets(tiler, threads)
        self.targets.set(&rows[0], rows.shape[0])
        n_tiles = 0
        for first in range(0, rows.shape[0] * store, tiler.batch):
            count = min(tiler.batch, rows.shape[0] - first)
            n_tiles += pieces(count, TILE_ROWS) * pieces(first + count, LANES)
        itemsize = sizeof(float) if self.splits else tiler.ops.itemsize
        self.store = np.empty((n_tiles, TILE_ROWS * LANES * itemsize), np.uint8)
        self.low_parts = np.empty((n_tiles * self.splits, TILE_ROWS * LANES), np.float32)

    def multiply(self, vectors, bint rough=False):
        """Return vectors @ K. If float32's accuracy is enough, say `rough`."""
        cdef Index n = self.targets.count
        if vectors.shape[1] != n:
            raise ValueError("The vectors must have one entry for each row.")
        self.ops = primitives(True) if rough and self.splits and self.is_stored else self.tiler.ops
        result = np.zeros((len(vectors), round_up(n, LANES)))
        earlier = np.zeros(result.shape, f"f{self.ops.itemsize}")
        self.vectors, self.earlier = vectors, earlier.view(np.uint8)
        self.sums, self.offset = result, 0
        for first in range(0, n, self.tiler.batch):
            batch = slice(first, min(first + self.tiler.batch, n))
            from_earlier = self.sweep_batch(first, batch.stop - first)
            result[:, batch] += from_earlier
            earlier[:, batch] = vectors[:, batch]
            # Lanes past the batch's end will get these terms when they are sources.
            result[:, batch.stop :] = 0
        self.is_stored = self.stores
        return result[:, :n]

    cdef sweep_batch(self, Index first, Index count):
        """Add the sources' terms to the targets' sums, and return the earlier targets' terms in the sources' sums."""
        cdef Index n_panels = pieces(first + count, LANES), n_tasks = pieces(n_panels, PANELS_PER_TASK)
        source_sums = np.zeros((n_tasks, self.vectors.shape[0], count))
        self.first, self.count = first, count
        self.n_panels, self.source_sums = n_panels, source_sums
        with nogil:
            if not self.is_stored:
                self.targets.load_sources(&self.targets.rows[first], count)
            self.threads.run(sweep_task, <void*>self, n_tasks, self.tiler.entry_cycles * count * n_panels * LANES)
        self.offset += n_panels * pieces(count, TILE_ROWS)
        return source_sums.sum(axis=0)

    cdef void sweep_panel(self, Index index, Index task, int thread) noexcept nogil:
        cdef Index t, v, row, count, position = index * LANES, n_tiles = pieces(self.count, TILE_ROWS)
        cdef const void* tile
        cdef double[TILE_ROWS * LANES] joined
        cdef Panel panel = self.targets.panel(index, thread)
        for t in range(n_tiles):
            row = t * TILE_ROWS
            count = min(<Index>TILE_ROWS, self.count - row)
            if self.is_stored:
                tile = self.recall(self.offset + index * n_tiles + t, count * LANES, joined)
            else:
                tile = self.tiler.tile(&panel, row)
                if self.stores:
                    self.keep(self.offset + index * n_tiles + t, count * LANES, tile)
            for v in range(self.vectors.shape[0]):
                self.ops.multiply_both_ways(tile, count, &self.vectors[v, self.first + row],
                                            &self.earlier[v, position * self.ops.itemsize], &self.sums[v, position],
                                            &self.source_sums[task, v, row], self.is_stored and tile != joined)

    cdef void keep(self, Index place, Index n_values, const void* tile) noexcept nogil:
        if self.splits:
            self.ops.split(<const double*>tile, n_values, LEAST_HIGH, <float*>&self.store[place, 0],
                           &self.low_parts[place, 0])
        else:
            memcpy(&self.store[place, 0], tile, n_values * self.ops.itemsize)

    cdef const void* recall(self, Index place, Index n_values, double* joined) noexcept nogil:
        if not self.splits or self.ops.itemsize == sizeof(float):
            return &self.store[place, 0]
        self.ops.join(<const float*>&self.store[place, 0], &self.low_parts[place, 0], n_values, joined)
        return joined


cdef void sweep_task(void* product, Index task, int thread) noexcept nogil:
    cdef Index index
    for index in range(task * PANELS_PER_TASK, min((task + 1) * PANELS_PER_TASK, (<SymmetricProduct>product).n_panels)):
        (<SymmetricProduct>product).sweep_panel(index, task, thread)
