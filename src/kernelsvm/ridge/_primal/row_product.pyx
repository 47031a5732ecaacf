"""Products with X X' for sparse rows X. A task takes up to SIDE_BY_SIDE vectors through X' and back through X."""

import numpy as np

cimport cython
from libc.string cimport memset

from kernelsvm._kernels.points cimport Matrix, Points, stored_values
from kernelsvm._kernels.sparse_rows cimport sparse_adds, sparse_dots
from kernelsvm._runtime.core cimport Buffer, Scratch, Threads, own_part, primitives
from kernelsvm._runtime.primitives cimport SIDE_BY_SIDE, Index, Primitives, pieces

cdef const Primitives* ops = primitives(False)

cdef enum:
    # This is the nominal cost of a stored value.
    VALUE_CYCLES = 4


@cython.final
cdef class RowProduct:
    """X X' for a checked CSR matrix X. One thread at a time may use it."""

    cdef Points points
    cdef Threads threads
    cdef Buffer memory
    # The product under way turns the rows of `vectors` into those of `images`.
    cdef const double[:, ::1] vectors
    cdef double[:, ::1] images
    # Each thread has room for X' times a task's vectors, with a line for each column.
    cdef Scratch lines

    def __init__(self, X, Threads threads):
        self.points, self.threads, self.memory = Points(X), threads, Buffer()

    def multiply(self, V):
        """Return X X' V, in Fortran order."""
        cdef const Matrix* X = &self.points.matrix
        assert len(V) == X.n_rows
        images = np.empty(V.T.shape)
        self.vectors, self.images = np.ascontiguousarray(V.T), images
        cdef Index n_groups = pieces(len(images), SIDE_BY_SIDE)
        self.memory.divide(&self.lines, self.threads.size, X.n_features * SIDE_BY_SIDE * sizeof(double))
        with nogil:
            self.threads.run(group_task, <void*>self, n_groups, VALUE_CYCLES * stored_values(X) * n_groups)
        return images.T

    cdef void multiply_group(self, Index first, double* lines) noexcept nogil:
        cdef const Matrix* X = &self.points.matrix
        cdef Index row, lane, count = min(<Index>SIDE_BY_SIDE, self.vectors.shape[0] - first)
        cdef double[SIDE_BY_SIDE] values
        memset(values, 0, sizeof(values))
        memset(lines, 0, X.n_features * sizeof(values))
        for row in range(X.n_rows):
            for lane in range(count):
                values[lane] = self.vectors[first + lane, row]
            sparse_adds(ops, X, row, values, lines)
        for row in range(X.n_rows):
            sparse_dots(ops, X, row, lines, values)
            for lane in range(count):
                self.images[first + lane, row] = values[lane]


cdef void group_task(void* product, Index group, int thread) noexcept nogil:
    (<RowProduct>product).multiply_group(group * SIDE_BY_SIDE, <double*>own_part((<RowProduct>product).lines, thread))
