"""The small factorisation that makes one patch of the sparse factor W.

A patch has a kernel block A and rows F of the low-rank factor, its own group of rows last. With A - F F' = U'U,
its rows of W are the last columns of U^-1. BLAS would share each patch among its threads, which is slow at this size.
"""

import numpy as np

from libc.string cimport memcpy, memset

from kernelsvm._linalg.cholesky cimport factorise
from kernelsvm._linalg.products cimport add_strided_product
from kernelsvm._runtime.primitives cimport LANES, REGISTER_ROWS, TILE_ROWS, Index, pieces, real, round_up
from kernelsvm._runtime.core cimport primitives

from kernelsvm._runtime.core import aligned_matrix

cdef enum:
    # This is added to a stride that is a power of two, lest a column fall into one cache set.
    SKEW = 16
    # Back substitution takes this many rows at a time.
    BAND = 4 * REGISTER_ROWS
    # A matrix is transposed in squares of this side, whose rows and columns both stay in cache.
    SQUARE = 16


def whiten(const real[:, ::1] F, const real[:, ::1] A, const Index[::1] rows, Index n_own):
    """Return a patch's rows of W, transposed, and of W F; or None if A - F F' is not positive definite.

    F is a multiple of PANEL_SIZE wide, and the patch has its `rows`.
    """
    cdef Index size = rows.shape[0], rank = F.shape[1], stride = round_up(size, LANES) + SKEW, i, n_bad_pivots
    if rank % LANES:
        raise ValueError(f"F must be padded to a multiple of {LANES} columns.")
    dtype = np.float32 if real is float else np.float64
    W = aligned_matrix(np.zeros, size + REGISTER_ROWS, round_up(n_own, LANES), dtype)
    whitened = aligned_matrix(np.zeros, n_own + REGISTER_ROWS, rank, dtype)
    cdef real[:, ::1] U = aligned_matrix(np.zeros, size + TILE_ROWS, stride, dtype), patch = W, product = whitened
    cdef real[:, ::1] scratch = aligned_matrix(np.zeros, rank + SKEW, stride, dtype)
    cdef const double[::1] least_pivot = np.zeros(size)
    cdef double[::1] sums = np.empty(patch.shape[1])
    cdef real* gathered = &scratch[0, 0]
    with nogil:
        subtract_low_rank(F, A, rows, U, scratch)
        n_bad_pivots = factorise[real](&U[0, 0], stride, size, &least_pivot[0], gathered, None)
    if n_bad_pivots:
        return None
    with nogil:
        invert_last_columns(U, size, n_own, patch, gathered, &sums[0])
        for i in range(size):
            memcpy(gathered + i * (rank + SKEW), &F[rows[i], 0], rank * sizeof(real))
        add_strided_product(&patch[0, 0], patch.shape[1], gathered, rank + SKEW, size, n_own, rank,
                            &product[0, 0], rank)
    return W[:size, :n_own], whitened[:n_own]


cdef void subtract_low_rank(const real[:, ::1] F, const real[:, ::1] A, const Index[::1] rows, real[:, ::1] out,
                            real[:, ::1] transposed) noexcept nogil:
    """Write the upper half of A - F F' to `out`, which starts as zeros."""
    cdef Index i, k, piece, first, left, size = rows.shape[0], rank = F.shape[1], stride = out.shape[1]
    for piece in range(pieces(size, SQUARE)):
        for k in range(rank):
            for i in range(piece * SQUARE, min(size, (piece + 1) * SQUARE)):
                transposed[k, i] = F[rows[i], k]
    for piece in range(pieces(size, TILE_ROWS)):
        first = piece * TILE_ROWS
        left = first - first % LANES
        add_strided_product(&transposed[0, first], stride, &transposed[0, left], stride, rank,
                            min(<Index>TILE_ROWS, size - first), size - left, &out[first, left], stride)
    for i in range(size):
        for k in range(i, size):
            out[i, k] = A[i, k] - out[i, k]
        memset(&out[i, size], 0, (stride - size) * sizeof(real))


cdef void invert_last_columns(const real[:, ::1] U, Index size, Index own, real[:, ::1] out, real* scratch,
                              double* sums) noexcept nogil:
    """Write the last `own` columns of U^-1 to `out`, which starts as zeros, by back substitution."""
    cdef Index band, first, last, i, k, width = out.shape[1]
    cdef double[BAND] weights
    for band in range(pieces(size, BAND) - 1, -1, -1):
        first, last = band * BAND, min((band + 1) * BAND, size)
        # One product brings in all the rows after the band.
        for i in range(first, last):
            for k in range(last, size):
                scratch[(k - last) * BAND + i - first] = -U[i, k]
        add_strided_product(scratch, BAND, &out[last, 0], width, size - last, last - first, width,
                            &out[first, 0], width)
        for i in range(last - 1, first - 1, -1):
            for k in range(width):
                sums[k] = out[i, k]
            if i >= size - own:
                sums[i - (size - own)] += 1
            for k in range(i + 1, last):
                weights[k - i - 1] = -U[i, k]
            primitives(real is float).add_rows(&out[i + 1, 0], width, NULL, weights, last - i - 1, width, sums)
            for k in range(own):
                out[i, k] = <real>sums[k] * (1 / U[i, i])
