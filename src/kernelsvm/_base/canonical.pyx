"""One pass over the index arrays of a CSR matrix, which shows whether it can be used as it is."""

from libc.stdint cimport int32_t, int64_t

ctypedef fused index:
    int32_t
    int64_t


def is_canonical(indices, indptr, int64_t n_columns):
    """Tell whether `indptr` divides all of `indices` into rows, whose columns ascend and lie within the matrix.

    Both must be contiguous, aligned vectors of one signed type, of 32 or 64 bits.
    """
    if indices.itemsize == sizeof(int32_t):
        return rows_ascend[int32_t](indices, indptr, n_columns)
    return rows_ascend[int64_t](indices, indptr, n_columns)


cdef bint rows_ascend(const index[::1] indices, const index[::1] indptr, int64_t n_columns) noexcept nogil:
    cdef Py_ssize_t row, k, begin, end = 0
    cdef int ascends = 1
    for row in range(indptr.shape[0] - 1):
        begin, end = end, indptr[row + 1]
        if not indptr[row] == begin <= end <= indices.shape[0]:
            return False
        if begin < end:
            ascends &= (indices[begin] >= 0) & (indices[end - 1] < n_columns)
        for k in range(begin + 1, end):
            ascends &= indices[k - 1] < indices[k]
    return ascends and end == indices.shape[0]
