"""Sparse rows without their empty columns, of which hashed features can leave a million.

Those change no kernel value, and their weights are zero. But they scatter the other weights through memory, and make
a narrow problem look too wide for the methods that suit it.
"""

import numpy as np

from libc.stdint cimport int32_t, uint64_t

from kernelsvm._kernels.points cimport Matrix, Points, stored_values
from kernelsvm._runtime.primitives cimport Index, count_ones, pieces, trailing_zeros

from kernelsvm._kernels.csr import with_arrays
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on


cdef class UsedColumns:
    """The matrix `X`, cut down to the `columns` in use. Those are None if it was left whole.

    It is cut if at most the given `share` of its columns store a value. By default, only a sparse matrix is cut,
    where that saves time. A matrix that `may_be_factored` gains from smaller cuts.
    """

    cdef readonly object X, columns
    cdef Index width

    def __init__(self, X, share=None, bint may_be_factored=False):
        self.X, self.width = X, X.shape[1]
        if isinstance(X, np.ndarray):
            if share and 0 < len(used := np.flatnonzero(X.any(axis=0))) <= share * self.width:
                self.X, self.columns = X.take(used, axis=1), used
        elif share:
            self.cut_sparse(share)
        elif self.width >= costs.CUT_FEATURES and is_on("used_columns"):
            is_crowded = not may_be_factored and X.nnz >= costs.CROWDED_VALUES_PER_COLUMN * self.width
            self.cut_sparse(costs.CROWDED_USED_SHARE if is_crowded else costs.USED_SHARE)

    cdef cut_sparse(self, double share):
        X = self.X
        cdef Points points = Points(X)
        # Each column has a bit, which is set if it is used. A word's rank counts the used columns before it.
        cdef uint64_t[::1] words = np.zeros(pieces(self.width, 64), np.uint64)
        cdef int32_t[::1] ranks = np.empty(words.shape[0], np.int32)
        cdef Index n_used = mark(&points.matrix, words, ranks)
        if 0 < n_used <= share * self.width:
            indices = renumber(&points.matrix, words, ranks).astype(X.indices.dtype, copy=False)
            self.X = with_arrays(X, X.data[:len(indices)], indices, X.indptr, (X.shape[0], n_used))
            self.columns = marked(words, n_used)

    def widen(self, W):
        """Return weights for all the columns, given those for the used ones along the last axis."""
        if self.columns is None:
            return W
        whole = np.zeros((*W.shape[:W.ndim - 1], self.width))
        whole[..., self.columns] = W
        return whole


cdef Index mark(const Matrix* X, uint64_t[::1] words, int32_t[::1] ranks) noexcept nogil:
    """Fill in the words and their ranks, and return the number of used columns."""
    cdef Index k, n_used = 0
    cdef uint64_t bit
    for k in range(stored_values(X)):
        bit = <uint64_t>1 << (X.columns[k] & 63)
        words[X.columns[k] >> 6] |= bit
    for k in range(words.shape[0]):
        ranks[k] = n_used
        n_used += count_ones(words[k])
    return n_used


cdef renumber(const Matrix* X, const uint64_t[::1] words, const int32_t[::1] ranks):
    """Return the place of each stored value's column among the used ones."""
    cdef int32_t[::1] places = np.empty(stored_values(X), np.int32)
    cdef Index k, word
    cdef uint64_t below
    for k in range(places.shape[0]):
        word, below = X.columns[k] >> 6, (<uint64_t>1 << (X.columns[k] & 63)) - 1
        places[k] = ranks[word] + count_ones(words[word] & below)
    return places.base


cdef marked(const uint64_t[::1] words, Index n_used):
    """Return the columns whose bits are set."""
    cdef Index[::1] columns = np.empty(n_used, np.intp)
    cdef Index word, k = 0
    cdef uint64_t bits
    for word in range(words.shape[0]):
        bits = words[word]
        while bits:
            columns[k] = 64 * word + trailing_zeros(bits)
            bits, k = bits & (bits - 1), k + 1
    return columns.base
