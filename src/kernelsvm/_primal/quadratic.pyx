"""A quadratic plus the 1-norm, as coordinate descent and conjugate gradients see it: one column at a time."""

import numpy as np

cimport cython
from libc.math cimport isfinite
from libc.string cimport memset

from kernelsvm._kernels.points cimport sparse_norm
from kernelsvm._kernels.sparse_rows cimport sparse_add, sparse_dot
from kernelsvm._runtime.core cimport primitives
from kernelsvm._runtime.primitives cimport Primitives

from kernelsvm._primal.problem import OVERFLOW

cdef const Primitives* ops = primitives(False)


@cython.final
cdef class Quadratic:
    """``-pull . d + d' H d / 2 + |w|_1``, where w = start + d.

    `matrix` is H, or else a sparse B for which H = B B'. The image of d is H d for the one, and B' d for the other.
    It gives any entry of H d quickly, and is quick to update when an entry of d changes.
    """

    def __init__(self, matrix, Threads threads):
        self.points, self.threads = Points(matrix), threads
        self.matrix = &self.points.matrix
        assert self.matrix.is_double
        cdef double[:, ::1] by_row = np.empty((2, self.matrix.n_rows)), images = np.empty((2, self.matrix.n_features))
        self.w, self.diagonal, self.image, self.other_image = by_row[0], by_row[1], images[0], images[1]

    cdef begin(self, const double[::1] start, const double[::1] pull):
        """Go to d = 0, for the matrix as it now is."""
        cdef const Matrix* H = self.matrix
        cdef Index j
        assert start.shape[0] == pull.shape[0] == H.n_rows
        self.pull = pull
        memset(&self.image[0], 0, H.n_features * sizeof(double))
        for j in range(H.n_rows):
            self.w[j] = start[j]
            self.diagonal[j] = sparse_norm(H, j, False) if H.sparse else (<const double*>H.dense)[j * (H.n_rows + 1)]
            if not isfinite(self.diagonal[j]):
                raise ValueError(OVERFLOW)

    cdef double sweep(self, Index n_sweeps) except -1 nogil:
        """Minimise over each weight in turn. Return the largest violation that the last sweep met."""
        cdef double* w = &self.w[0]
        cdef const double* diagonal = &self.diagonal[0]
        cdef Index _sweep, j
        cdef double pull, new, largest = 0
        for _sweep in range(n_sweeps):
            self.threads.poll()
            largest = 0
            for j in range(self.matrix.n_rows):
                pull = self.pull_on(j)
                largest = max(largest, violation(w[j], pull))
                pull += diagonal[j] * w[j]
                new = copysign(fabs(pull) - 1, pull) / diagonal[j] if fabs(pull) > 1 and diagonal[j] > 0 else 0
                if new != w[j]:
                    add(self.matrix, j, new - w[j], &self.image[0])
                    w[j] = new
        return largest

    cdef double pull_on(self, Index j) noexcept nogil:
        """Return minus an entry of the quadratic's gradient at w."""
        return self.pull[j] - entry(self.matrix, j, &self.image[0])

    cdef int multiply(self, const Index* chosen, Index count, const double* v, double* product) except -1 nogil:
        """Set `product` to ``H[chosen][:, chosen] @ v``."""
        cdef double* image = &self.other_image[0]
        cdef Index k
        self.threads.poll()
        memset(image, 0, self.matrix.n_features * sizeof(double))
        for k in range(count):
            add(self.matrix, chosen[k], v[k], image)
        for k in range(count):
            product[k] = entry(self.matrix, chosen[k], image)
        return 0

    cdef void move(self, Index j, double step) noexcept nogil:
        """Add a step to one weight."""
        add(self.matrix, j, step, &self.image[0])
        self.w[j] += step


cdef inline double entry(const Matrix* matrix, Index j, const double* image) noexcept nogil:
    return sparse_dot(matrix, j, image) if matrix.sparse else image[j]


cdef inline void add(const Matrix* matrix, Index j, double amount, double* image) noexcept nogil:
    if matrix.sparse:
        sparse_add(matrix, j, amount, image)
    else:
        ops.add_multiple(image, <const double*>matrix.dense + j * matrix.n_features, matrix.n_features, amount)
