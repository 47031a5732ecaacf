"""The matrix products of a conjugate-gradient iteration, on the library's own threads.

Vectors are the rows of float64 arrays. Sums are formed in a fixed order, whatever the number of threads.
"""

import numpy as np

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from kernelsvm._primitives cimport LANES, PRODUCT, TILE_ROWS, Index, Primitives, pieces, round_up
from kernelsvm._runtime cimport Buffer, Team, primitives
from kernelsvm._tiles cimport Packed, Panel, Tiler

cdef int32_t[TILE_ROWS] EVERY_ROW = list(range(TILE_ROWS))
cdef Index PANELS_PER_TASK = 4  # each task has its own sums for the sources, which must be few to add up
cdef Index ROWS_PER_TASK = 8 * TILE_ROWS


cdef inline void add_to(double* sums, const void* values, Index count, Index itemsize) noexcept nogil:
    cdef Index k
    for k in range(count):
        sums[k] += (<const float*>values)[k] if itemsize == sizeof(float) else (<const double*>values)[k]


cdef class SymmetricKernel:
    """The kernel matrix of `rows`, of which a product visits only the lower half, using each tile both ways.

    With `store`, the first product keeps its tiles for the later ones.
    """

    cdef Tiler tiler
    cdef Team team
    cdef const Index[::1] rows
    cdef Buffer packed, scratch
    cdef object dtype
    cdef unsigned char[::1] store
    cdef bint stores, is_stored
    cdef Index tile_bytes, n_packed
    # The product under way: a batch of sources meets the targets up to its own end.
    cdef const double[:, ::1] vectors
    cdef const unsigned char[:, ::1] earlier  # the vectors in the tiler's precision, zero from the batch on
    cdef double[:, ::1] sums
    cdef double[:, :, ::1] source_sums
    cdef Index first, count, offset

    def __init__(self, Tiler tiler, Team team, const Index[::1] rows, bint store):
        self.tiler, self.team, self.rows, self.stores = tiler, team, rows, store
        self.dtype = np.float32 if tiler.ops.itemsize == sizeof(float) else np.float64
        self.tile_bytes = TILE_ROWS * LANES * tiler.ops.itemsize
        self.packed, self.scratch = Buffer(), Buffer()
        self.packed.reserve(pieces(rows.shape[0], LANES) * tiler.packed_bytes)
        tiler.aim(&rows[0], rows.shape[0])
        if store:
            n_tiles = 0
            for first in range(0, rows.shape[0], tiler.batch):
                count = min(tiler.batch, rows.shape[0] - first)
                n_tiles += pieces(count, TILE_ROWS) * pieces(first + count, LANES)
            self.store = np.empty(n_tiles * self.tile_bytes, np.uint8)

    def multiply(self, vectors):
        """Return vectors @ K."""
        cdef Index n = self.rows.shape[0], n_panels, n_tasks
        if vectors.shape[1] != n:
            raise ValueError("The vectors must have one entry for each row.")
        self.vectors = vectors
        earlier = np.zeros((len(vectors), round_up(n, LANES)), self.dtype)
        result = np.zeros((len(vectors), n))
        self.earlier, self.sums, self.offset = earlier.view(np.uint8), result, 0
        for first in range(0, n, self.tiler.batch):
            self.first, self.count = first, min(self.tiler.batch, n - first)
            n_panels = pieces(self.first + self.count, LANES)
            n_tasks = pieces(n_panels, PANELS_PER_TASK)
            source_sums = np.zeros((n_tasks, len(vectors), self.count))
            self.source_sums = source_sums
            with nogil:
                if not self.is_stored:
                    self.tiler.load(&self.rows[self.first], self.count)
                    self.scratch.reserve(self.team.size * self.tiler.scratch_bytes)
                self.team.run(sweep_task, <void*>self, n_tasks, self.tiler.entry_cycles * self.count * n_panels * LANES)
            batch = slice(first, first + self.count)
            result[:, batch] += source_sums.sum(axis=0)
            earlier[:, batch] = vectors[:, batch]
            self.n_packed = max(self.n_packed, n_panels)
            self.offset += n_panels * pieces(self.count, TILE_ROWS)
        self.is_stored = self.stores
        return result

    cdef void sweep_panel(self, Index index, Index task, int thread) noexcept nogil:
        cdef const Primitives* ops = self.tiler.ops
        cdef Index t, v, lane, row, count, position = index * LANES, n_tiles = pieces(self.count, TILE_ROWS)
        cdef Index width = min(<Index>LANES, self.first + self.count - position)
        cdef const void* tile
        cdef unsigned char* kept = NULL
        cdef double[LANES] sums
        cdef Panel panel = Panel(
            &self.tiler.points.matrix, &self.rows[position], min(<Index>LANES, self.rows.shape[0] - position), position,
            <Packed*>(self.packed.data + index * self.tiler.packed_bytes),
            self.scratch.data + thread * self.tiler.scratch_bytes,
        )
        if index >= self.n_packed:
            self.tiler.pack(&panel)
        for t in range(n_tiles):
            row = t * TILE_ROWS
            count = min(<Index>TILE_ROWS, self.count - row)
            if self.stores:
                kept = &self.store[(self.offset + index * n_tiles + t) * self.tile_bytes]
            tile = <const void*>kept if self.is_stored else self.tiler.tile(&panel, row)
            if self.stores and not self.is_stored:
                memcpy(kept, tile, count * LANES * ops.itemsize)
            for v in range(self.vectors.shape[0]):
                if position < self.first:
                    ops.dense_row(PRODUCT, &self.earlier[v, position * ops.itemsize], tile, count, LANES, sums)
                    add_to(&self.source_sums[task, v, row], sums, count, ops.itemsize)
                memset(sums, 0, sizeof(sums))
                ops.add_rows(tile, LANES, EVERY_ROW, &self.vectors[v, self.first + row], count, LANES, sums)
                for lane in range(width):
                    self.sums[v, position + lane] += sums[lane]


cdef void sweep_task(void* kernel, Index task, int thread) noexcept nogil:
    cdef Index index, n_panels = pieces((<SymmetricKernel>kernel).first + (<SymmetricKernel>kernel).count, LANES)
    for index in range(task * PANELS_PER_TASK, min((task + 1) * PANELS_PER_TASK, n_panels)):
        (<SymmetricKernel>kernel).sweep_panel(index, task, thread)


cdef class Dense:
    """A C-ordered float32 or float64 matrix M, whose width is a multiple of PANEL_SIZE."""

    cdef const unsigned char[:, ::1] matrix
    cdef const Primitives* ops
    cdef Team team
    cdef object dtype
    cdef Index width
    cdef const unsigned char[:, ::1] given
    cdef unsigned char[:, ::1] dots
    cdef double[:, :, ::1] sums

    def __init__(self, matrix, Team team):
        if matrix.shape[1] % LANES:
            raise ValueError(f"The matrix must be padded to a multiple of {LANES} columns.")
        self.matrix, self.team, self.dtype, self.width = matrix.view(np.uint8), team, matrix.dtype, matrix.shape[1]
        self.ops = primitives(matrix.dtype == np.float32)

    def project(self, vectors):
        """Return vectors @ M'."""
        result = np.empty((len(vectors), self.matrix.shape[0]), self.dtype)
        self.dots, self.sums = result.view(np.uint8), None
        self.run(vectors, self.width, self.dtype)
        return result

    def combine(self, vectors):
        """Return vectors @ M."""
        sums = np.zeros((pieces(self.matrix.shape[0], ROWS_PER_TASK), len(vectors), self.width))
        self.sums = sums
        self.run(vectors, self.matrix.shape[0], np.float64)
        return sums.sum(axis=0)

    cdef run(self, vectors, Index length, dtype):
        cdef Index n = self.matrix.shape[0]
        if vectors.shape[1] != length:
            raise ValueError("The vectors do not match the matrix.")
        self.given = np.ascontiguousarray(vectors, dtype).view(np.uint8)
        with nogil:
            self.team.run(rows_task, <void*>self, pieces(n, ROWS_PER_TASK), 0.5 * n * self.width)

    cdef void sweep_rows(self, Index task) noexcept nogil:
        cdef Index v, count, row = task * ROWS_PER_TASK, stop = min(row + ROWS_PER_TASK, self.matrix.shape[0])
        while row < stop:
            count = min(<Index>TILE_ROWS, stop - row)
            for v in range(self.given.shape[0]):
                if self.sums is None:
                    self.ops.dense_row(PRODUCT, &self.given[v, 0], &self.matrix[row, 0], count, self.width,
                                       &self.dots[v, row * self.ops.itemsize])
                else:
                    self.ops.add_rows(&self.matrix[row, 0], self.width, EVERY_ROW,
                                      <const double*>&self.given[v, 0] + row, count, self.width, &self.sums[task, v, 0])
            row += count


cdef void rows_task(void* matrix, Index task, int thread) noexcept nogil:
    (<Dense>matrix).sweep_rows(task)
