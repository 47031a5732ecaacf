"""Products of vectors with a dense matrix, on the library's own threads.

Vectors are rows. Sums are formed in a fixed order, whatever the number of threads.
"""

import numpy as np

from libc.stdint cimport int32_t

from kernelsvm._primitives cimport LANES, PRODUCT, TILE_ROWS, Index, Primitives, pieces
from kernelsvm._runtime cimport Team, primitives

cdef int32_t[TILE_ROWS] EVERY_ROW = list(range(TILE_ROWS))
cdef Index ROWS_PER_TASK = 8 * TILE_ROWS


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
