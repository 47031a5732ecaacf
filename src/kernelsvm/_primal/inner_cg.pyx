"""Conjugate gradients within a Newton step, which needs only a rough direction and decides for itself when to stop."""

import numpy as np

cimport cython

from kernelsvm._linalg.vectors cimport dot


@cython.final
cdef class InnerCg:
    """The iterates `x` for a system A x = b of up to `room` unknowns, from zero on.

    The caller sets `residual` to b and `scale` to the preconditioner's diagonal, and calls `start`. Before each call
    of `advance`, it sets `image` to A times `search`.
    """

    def __init__(self, Index room):
        cdef double[:, ::1] vectors = np.empty((5, room))
        self.scale, self.x, self.residual = vectors[0], vectors[1], vectors[2]
        self.search, self.image = vectors[3], vectors[4]

    cpdef void start(self, Index n) noexcept:
        cdef Index j
        for j in range(n):
            self.x[j], self.search[j] = 0, self.scale[j] * self.residual[j]
        self.n, self.size = n, dot(&self.residual[0], &self.search[0], n)

    cpdef bint advance(self) noexcept:
        """Take a step. Return False if there is no residual or no curvature left."""
        cdef double* x = &self.x[0]
        cdef double* residual = &self.residual[0]
        cdef double* search = &self.search[0]
        cdef double* image = &self.image[0]
        cdef const double* scale = &self.scale[0]
        cdef double last = self.size, curvature = dot(search, image, self.n), length = last / curvature
        cdef Index j
        if not (last > 0 and curvature > 0):
            return False
        for j in range(self.n):
            x[j] += length * search[j]
            residual[j] -= length * image[j]
            # The image has been used, so its memory takes the preconditioned residual.
            image[j] = scale[j] * residual[j]
        self.size = dot(residual, image, self.n)
        length = self.size / last
        for j in range(self.n):
            search[j] = image[j] + length * search[j]
        return True
