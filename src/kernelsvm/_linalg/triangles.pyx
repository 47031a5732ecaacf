"""A whole symmetric matrix from its upper triangle, which is all that a Gram matrix is summed in."""

import numpy as np

from kernelsvm._runtime.primitives cimport Index, pieces

cdef enum:
    # This many rows are mirrored together, so that each cache line of a column is written once.
    BAND = 8


def mirrored(const double[:, :] upper):
    """Return a new symmetric matrix that has the upper triangle of this square one."""
    cdef Index band, i, j, first, n = upper.shape[0]
    assert upper.shape[1] == n
    cdef double[:, ::1] whole = np.empty((n, n))
    with nogil:
        for band in range(pieces(n, BAND)):
            first = band * BAND
            for j in range(first, n):
                for i in range(first, min(first + BAND, j + 1)):
                    whole[i, j] = whole[j, i] = upper[i, j]
    return whole.base
