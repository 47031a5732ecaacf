"""Products of vectors with a dense matrix, on the library's own threads.

Vectors are rows. Sums are formed in a fixed order, whatever the number of threads.
"""

import numpy as np

from kernelsvm._runtime.primitives cimport LANES, PRODUCT, TILE_ROWS, Index, Primitives, pieces
from kernelsvm._runtime.core cimport Threads, primitives

cdef Index ROWS_PER_TASK = 8 * TILE_ROWS


cdef class MatVec:
    """A C-ordered float32 or float64 matrix M, whose width is a multiple of PANEL_SIZE, in blocks of rows."""

    cdef const unsigned char[:, ::1] matrix
    cdef const Primitives* ops
    cdef Threads threads
    cdef object dtype
    cdef Index width, block_rows, n_blocks
    # The product under way turns either `given` into `dots`, or `weights` into `sums`.
    cdef const unsigned char[:, :, :] given
    cdef unsigned char[:, ::1] dots
    cdef const double[:, ::1] weights
    cdef double[:, :, ::1] sums

    def __init__(self, matrix, Threads threads, Index block_rows=ROWS_PER_TASK):
        if matrix.shape[1] % LANES:
            raise ValueError(f"The matrix must be padded to a multiple of {LANES} columns.")
        self.matrix, self.threads = matrix.view(np.uint8), threads
        self.dtype, self.width = matrix.dtype, matrix.shape[1]
        self.ops = primitives(matrix.dtype == np.float32)
        self.block_rows, self.n_blocks = block_rows, pieces(len(matrix), block_rows)

    def project(self, vectors):
        """Return vectors @ M'. Vectors of shape (n_vectors, n_blocks, width) have a row for each block."""
        given = np.ascontiguousarray(vectors, self.dtype).reshape(len(vectors), -1, vectors.shape[vectors.ndim - 1])
        self.given = np.broadcast_to(given.view(np.uint8), (len(vectors), self.n_blocks, self.matrix.shape[1]))
        result = np.empty((len(vectors), self.matrix.shape[0]), self.dtype)
        self.dots, self.sums = result.view(np.uint8), None
        self.run()
        return result

    def combine(self, vectors):
        """Return vectors @ M."""
        return self.combine_by_block(vectors).sum(axis=1)

    def combine_by_block(self, vectors):
        """Return each block's part of vectors @ M, in an array of shape (n_vectors, n_blocks, width)."""
        if vectors.shape[1] != self.matrix.shape[0]:
            raise ValueError("The vectors do not match the matrix.")
        result = np.zeros((len(vectors), self.n_blocks, self.width))
        self.weights, self.sums = np.ascontiguousarray(vectors, np.float64), result
        self.run()
        return result

    cdef run(self):
        with nogil:
            self.threads.run(rows_task, <void*>self, self.n_blocks, 0.5 * self.matrix.shape[0] * self.width)

    cdef void sweep_rows(self, Index block) noexcept nogil:
        cdef Index v, count, row = block * self.block_rows, stop = min(row + self.block_rows, self.matrix.shape[0])
        while row < stop:
            count = min(<Index>TILE_ROWS, stop - row)
            if self.sums is None:
                for v in range(self.given.shape[0]):
                    self.ops.dense_row(PRODUCT, &self.given[v, block, 0], &self.matrix[row, 0], count, self.width,
                                       &self.dots[v, row * self.ops.itemsize])
            else:
                for v in range(self.weights.shape[0]):
                    self.ops.add_rows(&self.matrix[row, 0], self.width, NULL, &self.weights[v, row], count,
                                      self.width, &self.sums[v, block, 0])
            row += count


cdef void rows_task(void* matrix, Index task, int thread) noexcept nogil:
    (<MatVec>matrix).sweep_rows(task)
