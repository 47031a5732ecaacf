"""A whole symmetric matrix from its upper triangle, which is all that a Gram matrix is summed in."""

import numpy as np

from kernelsvm._runtime.primitives cimport Index, pieces

cdef enum:
    # This many rows are mirrored together, so that each cache line of a column is written once.
    BAND = 8


def mirrored(const double[:, :] upper):
    """Return a new symmetric matrix that has the upper triangle of this square one."""
    assert upper.shape[0] == upper.shape[1]
    cdef double[:, ::1] whole = np.empty((upper.shape[0], upper.shape[0]))
    with nogil:
        mirror(upper, 1, whole)
    return whole.base


cdef void mirror(const double[:, :] upper, double scale, double[:, ::1] whole) noexcept nogil:
    """Fill a symmetric matrix with a multiple of the upper triangle of another, which is at least as large."""
    cdef Index band, i, j, first, n = whole.shape[0]
    for band in range(pieces(n, BAND)):
        first = band * BAND
        for j in range(first, n):
            for i in range(first, min(first + BAND, j + 1)):
                whole[i, j] = whole[j, i] = scale * upper[i, j]
