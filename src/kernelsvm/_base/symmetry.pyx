"""Compare a square matrix with its transpose, in one pass and with no copy."""

from libc.math cimport fabs

from kernelsvm._runtime.primitives cimport Index, real


cdef enum:
    # A square of this side and its mirror image stay in the processor's cache while they are compared.
    SIDE = 128


def is_symmetric(const real[:, ::1] K, double tolerance):
    """Tell whether every ``|K[i, j] - K[j, i]|`` is at most `tolerance`. NaN or infinity in K makes this false."""
    cdef Index n = K.shape[0], n_squares = (n + SIDE - 1) // SIDE, down, across, i, j
    cdef bint agree = True
    with nogil:
        for down in range(n_squares):
            for across in range(down, n_squares):
                for i in range(down * SIDE, min((down + 1) * SIDE, n)):
                    for j in range(across * SIDE, min((across + 1) * SIDE, n)):
                        agree &= fabs(K[i, j] - K[j, i]) <= tolerance
    return agree
