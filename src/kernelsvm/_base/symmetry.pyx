"""Compare a square matrix with its transpose, in one pass and with no copy."""

import numpy as np

from libc.math cimport INFINITY, fabs

from kernelsvm._runtime.core cimport Threads
from kernelsvm._runtime.primitives cimport Index, pieces, real

from kernelsvm._runtime import costs


cdef enum:
    # A square of this side is transposed into a buffer that stays in the processor's cache.
    SIDE = 64

cdef double READ_CYCLES_PER_BYTE = costs.READ_CYCLES_PER_BYTE


# Each task compares a band of SIDE rows with its mirror image, and writes one entry of `agrees`.
cdef struct Comparison:
    const void* K
    Index n
    bint is_double
    double tolerance
    unsigned char* agrees


def is_symmetric(const real[:, ::1] K, double tolerance, Threads threads):
    """Tell whether every ``|K[i, j] - K[j, i]|`` is at most `tolerance`. NaN or infinity in K makes this false."""
    cdef Index n = K.shape[0]
    cdef unsigned char[::1] agrees = np.zeros(pieces(n, SIDE), np.uint8)
    cdef Comparison job = Comparison(&K[0, 0], n, real is double, tolerance, &agrees[0])
    with nogil:
        threads.run(compare_task, &job, agrees.shape[0], READ_CYCLES_PER_BYTE * sizeof(real) * n * n)
    return bool(agrees.base.all())


cdef void compare_task(void* context, Index band, int thread) noexcept nogil:
    cdef const Comparison* job = <const Comparison*>context
    if job.is_double:
        job.agrees[band] = band_agrees(<const double*>job.K, job.n, band * SIDE, job.tolerance)
    else:
        job.agrees[band] = band_agrees(<const float*>job.K, job.n, band * SIDE, job.tolerance)


cdef bint band_agrees(const real* K, Index n, Index top, double tolerance) noexcept nogil:
    cdef real[SIDE][SIDE + 1] mirror
    cdef Index i, j, square, left, width, height = min(SIDE, n - top)
    cdef bint agree = True
    for square in range(pieces(n - top, SIDE)):
        left = top + square * SIDE
        width = min(SIDE, n - left)
        for j in range(width):
            for i in range(height):
                mirror[i][j] = K[(left + j) * n + top + i]
        for i in range(height):
            for j in range(width):
                agree &= fabs(K[(top + i) * n + left + j] - mirror[i][j]) <= tolerance
    return agree and tolerance < INFINITY
