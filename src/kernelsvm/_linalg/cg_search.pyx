"""The steps of conjugate gradients. Each right-hand side is a contiguous column, and has a course of its own."""

import numpy as np

from libc.math cimport sqrt
from libc.string cimport memcpy

from kernelsvm._linalg.vectors cimport dot
from kernelsvm._runtime.core cimport primitives
from kernelsvm._runtime.primitives cimport Index, Primitives

cdef const Primitives* ops = primitives(False)


cdef class Search:
    """The solution `X` of A X = B so far, and each column's last direction with its image under A.

    `multiply` and `precondition` are given some of the columns, and must return a new array of their shape.
    """

    cdef readonly object X
    cdef object multiply, precondition
    cdef double[::1, :] solution, direction, image
    cdef double[::1] curvature

    def __init__(self, shape, multiply, precondition):
        self.multiply, self.precondition = multiply, precondition
        self.solution = self.X = np.zeros(shape, order="F")
        self.direction, self.image = np.zeros(shape, order="F"), np.zeros(shape, order="F")
        self.curvature = np.ones(shape[1])

    def run(self, residuals, const double[::1] goals, Index most_steps):
        """Step until each column of `residuals`, which are kept up to date, is no longer than its goal.

        Return the number of steps, or None at a direction without positive curvature.
        """
        cdef double[::1, :] R = residuals
        cdef Index k, steps = 0
        while steps < most_steps:
            active = [k for k in range(R.shape[1]) if sqrt(dot(&R[0, k], &R[0, k], R.shape[0])) > goals[k]]
            if not active:
                break
            directions = self.turn(residuals if len(active) == R.shape[1] else residuals[:, active], active)
            if not self.advance(R, np.asfortranarray(self.multiply(directions), np.float64), active):
                return None
            steps += 1
        return steps

    cdef turn(self, residuals, list active):
        """Choose the active columns' next directions, and return them."""
        directions = np.asfortranarray(self.precondition(residuals), np.float64)
        cdef double[::1, :] Z = directions
        cdef Index place, k, n = self.solution.shape[0]
        assert Z.shape[0] == n and Z.shape[1] == len(active)
        for place, k in enumerate(active):
            # Conjugacy is imposed directly, which tolerates a preconditioner that rounds ("flexible" CG).
            ops.add_multiple(&Z[0, place], &self.direction[0, k], n,
                             -dot(&Z[0, place], &self.image[0, k], n) / self.curvature[k])
            memcpy(&self.direction[0, k], &Z[0, place], n * sizeof(double))
        return directions

    cdef bint advance(self, double[::1, :] R, const double[::1, :] images, list active) except -1:
        """Move to the minimum along each direction, given its image. Tell whether all of them have one."""
        cdef Index place, k, n = self.solution.shape[0]
        cdef double length
        assert images.shape[0] == n and images.shape[1] == len(active)
        for place, k in enumerate(active):
            memcpy(&self.image[0, k], &images[0, place], n * sizeof(double))
            self.curvature[k] = dot(&self.direction[0, k], &self.image[0, k], n)
            if not self.curvature[k] > 0:
                return False
            length = dot(&self.direction[0, k], &R[0, k], n) / self.curvature[k]
            ops.add_multiple(&self.solution[0, k], &self.direction[0, k], n, length)
            ops.add_multiple(&R[0, k], &self.image[0, k], n, -length)
        return True
