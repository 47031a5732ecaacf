"""Products with K' W K, where K has a row for each point and a column for each of a few centres.

A panel of points meets every centre, and its tiles stay in cache for the way back, so each value is computed once.
Vectors are the rows of float64 arrays. Sums are formed in a fixed order, whatever the number of threads.
"""

import numpy as np

from libc.string cimport memcpy

from kernelsvm._kernels.tiles.tiler cimport DenseTiler, Packed, Panel, Tiler
from kernelsvm._runtime.core cimport Buffer, Scratch, Threads, own_part
from kernelsvm._runtime.primitives cimport CACHE_LINE, LANES, PRODUCT, TILE_ROWS, Index, pieces, real, round_up

# Each task has sums of its own, so the points go in batches of this many tasks of so many panels.
cdef Index TASKS_PER_BATCH = 256
cdef Index PANELS_PER_TASK = 16


cdef class NormalProduct:
    """K[rows, centres], with a weight for each row. The tiler must compute its values, and not call or read them."""

    cdef Tiler tiler
    cdef Threads threads
    # A dense tiler needs no scratch but the tile itself, so it can write each one where it is to stay.
    cdef bint writes_in_place
    cdef const Index[::1] rows, centres
    cdef const double[::1] weights
    # Each thread has room for a packed panel and the tiler's scratch, then the panel's tiles and a value per centre.
    cdef Buffer memory
    cdef Scratch scratch
    cdef Index tiler_bytes, padded_centres
    # These belong to the product under way. Its batch starts at panel `first`, and adds to `sums[task, vector]`.
    cdef const double[:, ::1] vectors
    cdef const double[:, :] offsets
    cdef double[:, :, ::1] sums
    cdef Index first

    def __init__(self, Tiler tiler, Threads threads, const Index[::1] rows, const Index[::1] centres,
                 const double[::1] weights):
        if weights.shape[0] != rows.shape[0]:
            raise ValueError("There must be one weight for each row.")
        self.tiler, self.threads, self.writes_in_place = tiler, threads, type(tiler) is DenseTiler
        self.rows, self.centres, self.weights = rows, centres, weights
        tiler.load(&self.centres[0], centres.shape[0])
        self.padded_centres = round_up(round_up(centres.shape[0], TILE_ROWS), LANES)
        self.memory, self.tiler_bytes = Buffer(), round_up(tiler.packed_bytes + tiler.scratch_bytes, CACHE_LINE)
        self.memory.divide(&self.scratch, threads.size,
                           self.tiler_bytes + (LANES + 1) * self.padded_centres * tiler.ops.itemsize)

    def multiply(self, vectors, offsets):
        """Return ``((vectors @ K' + offsets) * weights) @ [K, 1]``, whose last column lets the caller centre K."""
        cdef Index n_tasks, m = self.centres.shape[0], n_panels = pieces(self.rows.shape[0], LANES)
        cdef double task_cycles = self.tiler.entry_cycles * m * LANES * PANELS_PER_TASK
        if vectors.shape[1] != m:
            raise ValueError("The vectors must have one entry for each centre.")
        self.vectors = np.ascontiguousarray(vectors)
        self.offsets = np.broadcast_to(offsets, (len(vectors), self.rows.shape[0]))
        result = np.zeros((len(vectors), m + 1))
        for first in range(0, n_panels, TASKS_PER_BATCH * PANELS_PER_TASK):
            n_tasks = min(TASKS_PER_BATCH, pieces(n_panels - first, PANELS_PER_TASK))
            sums = np.zeros((n_tasks, len(vectors), m + 1))
            self.first, self.sums = first, sums
            with nogil:
                self.threads.run(sweep_task, <void*>self, n_tasks, task_cycles * n_tasks)
            result += sums.sum(axis=0)
        return result

    cdef void sweep_panel(self, Index position, Index task, int thread) noexcept nogil:
        cdef Index t, v, lane, first, size = self.tiler.ops.itemsize, m = self.centres.shape[0]
        cdef char* memory = own_part(self.scratch, thread)
        cdef char* tiles = memory + self.tiler_bytes
        cdef char* dots = tiles + LANES * self.padded_centres * size
        cdef double[LANES] values
        cdef float[LANES] floats
        cdef Panel panel = Panel(
            &self.tiler.points.matrix, &self.rows[position], min(<Index>LANES, self.rows.shape[0] - position), position,
            <Packed*>memory, memory + self.tiler.packed_bytes,
        )
        self.tiler.pack(&panel)
        for v in range(self.vectors.shape[0]):
            for lane in range(LANES):
                values[lane] = self.offsets[v, position + lane] if lane < panel.count else 0
            for t in range(self.tiler.n_tiles()):
                first = t * TILE_ROWS
                if v == 0:
                    self.compute_tile(&panel, first, tiles + first * LANES * size)
                self.tiler.ops.add_rows(tiles + first * LANES * size, LANES, NULL, &self.vectors[v, first],
                                        self.tiler.tile_rows(first), LANES, values)
            for lane in range(LANES):
                values[lane] = values[lane] * self.weights[position + lane] if lane < panel.count else 0
                floats[lane] = <float>values[lane]
                self.sums[task, v, m] += values[lane]
            if size == sizeof(float):
                self.tiler.ops.dense_row(PRODUCT, floats, tiles, m, LANES, dots)
                add_to(&self.sums[task, v, 0], <float*>dots, m)
            else:
                self.tiler.ops.dense_row(PRODUCT, values, tiles, m, LANES, dots)
                add_to(&self.sums[task, v, 0], <double*>dots, m)

    cdef void compute_tile(self, Panel* panel, Index first, char* out) noexcept nogil:
        if self.writes_in_place:
            panel.scratch = out
            self.tiler.tile(panel, first)
        else:
            memcpy(out, self.tiler.tile(panel, first), self.tiler.tile_rows(first) * LANES * self.tiler.ops.itemsize)


cdef inline void add_to(double* sums, const real* terms, Index count) noexcept nogil:
    cdef Index k
    for k in range(count):
        sums[k] += terms[k]


cdef void sweep_task(void* product, Index task, int thread) noexcept nogil:
    cdef Index index, first = (<NormalProduct>product).first + task * PANELS_PER_TASK
    for index in range(first, min(first + PANELS_PER_TASK, pieces((<NormalProduct>product).rows.shape[0], LANES))):
        (<NormalProduct>product).sweep_panel(index * LANES, task, thread)
