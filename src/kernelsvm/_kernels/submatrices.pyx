"""Parts of a design matrix, copied out in float64. NumPy and SciPy take several times as long to do that."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from kernelsvm._kernels.design cimport Design
from kernelsvm._kernels.points cimport Matrix, find_column_starts, values_in_rows
from kernelsvm._runtime.primitives cimport Index

from kernelsvm._kernels.csr import with_arrays


def submatrix(Design design, const Index[::1] rows, const Index[::1] columns):
    """Return ``X[rows][:, columns]``, for columns in ascending order."""
    if design.points.matrix.sparse:
        return with_arrays(design.X, *sparse_block(&design.points.matrix, rows, columns), (len(rows), len(columns)))
    cdef const Matrix* X = &design.points.matrix
    cdef double[:, ::1] block = np.empty((rows.shape[0], columns.shape[0]))
    cdef Index i, k, place
    with nogil:
        for i in range(rows.shape[0]):
            for k in range(columns.shape[0]):
                place = rows[i] * X.n_features + columns[k]
                block[i, k] = (<const double*>X.dense)[place] if X.is_double else (<const float*>X.dense)[place]
    return block.base


cdef tuple sparse_block(const Matrix* X, const Index[::1] rows, const Index[::1] columns):
    """Return the CSR arrays."""
    # Every value is written before it is known to count, which saves a branch. Room that stays unused is never touched.
    cdef Index i, k, count = 0, room = values_in_rows(X, &rows[0], rows.shape[0]) + 1
    cdef double[::1] values = np.empty(room)
    cdef int32_t[::1] positions = np.empty(room, np.int32), places = np.full(X.n_features, -1, np.int32)
    cdef int64_t[::1] starts = np.zeros(rows.shape[0] + 1, np.int64)
    cdef int32_t place
    with nogil:
        for k in range(columns.shape[0]):
            places[columns[k]] = <int32_t>k
        for i in range(rows.shape[0]):
            for k in range(X.starts[rows[i]], X.starts[rows[i] + 1]):
                place = places[X.columns[k]]
                values[count], positions[count] = X.values[k], place
                count += place >= 0
            starts[i + 1] = count
    return csr_arrays(values.base[:count], positions.base[:count], starts.base)


def weighted_transpose(Design design, const Index[::1] rows, const double[::1] scales):
    """Return ``(scales[:, None] * Z[rows]).T`` as CSR, for a sparse X."""
    cdef const Matrix* X = &design.points.matrix
    cdef Index i, k, place, d = X.n_features, n_rows = rows.shape[0]
    assert X.sparse and scales.shape[0] == n_rows
    cdef int64_t[::1] ends = np.zeros(d + 2, np.int64)
    with nogil:
        # Each ends[column + 1] begins at its column's start, and advances to its end. The constant column comes last.
        find_column_starts(X, &rows[0], n_rows, &ends[1])
    cdef double[::1] values = np.empty(ends[d + 1] + n_rows)
    cdef int32_t[::1] positions = np.empty(values.shape[0], np.int32)
    with nogil:
        for i in range(n_rows):
            for k in range(X.starts[rows[i]], X.starts[rows[i] + 1]):
                place = ends[X.columns[k] + 1]
                values[place], positions[place] = scales[i] * X.values[k], <int32_t>i
                ends[X.columns[k] + 1] = place + 1
            values[ends[d + 1]], positions[ends[d + 1]] = scales[i] * design.bias, <int32_t>i
            ends[d + 1] += 1
    return with_arrays(design.X, *csr_arrays(values.base, positions.base, ends.base), (d + 1, n_rows))


cdef tuple csr_arrays(values, positions, starts):
    """Give the two index arrays one type, as SciPy expects."""
    kind = np.int32 if len(values) < 2 ** 31 else np.int64
    return values, positions.astype(kind, copy=False), starts.astype(kind, copy=False)
