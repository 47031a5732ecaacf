cimport cython
from libc.math cimport copysign, fabs

from kernelsvm._kernels.points cimport Matrix, Points
from kernelsvm._runtime.core cimport Threads
from kernelsvm._runtime.primitives cimport Index


@cython.final
cdef class Quadratic:
    cdef Points points
    cdef const Matrix* matrix
    cdef Threads threads
    cdef const double[::1] pull
    cdef double[::1] w, diagonal, image, other_image

    cdef begin(self, const double[::1] start, const double[::1] pull)
    cdef double sweep(self, Index n_sweeps) except -1 nogil
    cdef double pull_on(self, Index j) noexcept nogil
    cdef int multiply(self, const Index* chosen, Index count, const double* v, double* product) except -1 nogil
    cdef void move(self, Index j, double step) noexcept nogil


cdef inline double violation(double w, double pull) noexcept nogil:
    """Return how far a weight is from optimal. A zero that may stay zero gives at most 0."""
    return fabs(pull - copysign(1, w)) if w else fabs(pull) - 1
