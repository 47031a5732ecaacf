"""A dense or sparse data matrix as compiled code reads it, and single passes over one."""

import numpy as np

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from kernelsvm._runtime.primitives cimport CACHE_LINE, pieces, real

# A sample of this many rows finds their middle as well as a pass over them all.
cdef Index MIDDLE_SAMPLE = 128


cdef aligned(array):
    # An unpickled array may lie anywhere in the message that carried it.
    return array if array.flags.aligned else array.copy()


cdef class Points:
    """A read-only view of a C-ordered float32 or float64 array, or of a canonical float64 CSR matrix.

    An array of bytes is copied to float32.
    """

    def __cinit__(self, X):
        cdef const double[:, ::1] doubles
        cdef const float[:, ::1] floats
        cdef const double[::1] values
        cdef const int32_t[::1] columns
        cdef const int64_t[::1] starts
        self.matrix.n_rows, self.matrix.n_features = X.shape
        self.matrix.sparse = not isinstance(X, np.ndarray)
        self.matrix.is_double = self.matrix.sparse or X.itemsize == sizeof(double)
        if self.matrix.sparse:
            self.arrays = (aligned(X.data), aligned(X.indices.astype(np.int32, copy=False)),
                           aligned(X.indptr.astype(np.int64, copy=False)))
            values, columns, starts = self.arrays
            self.matrix.values, self.matrix.columns, self.matrix.starts = &values[0], &columns[0], &starts[0]
        elif self.matrix.is_double:
            doubles = self.arrays = aligned(X)
            self.matrix.dense = &doubles[0, 0]
        else:
            floats = self.arrays = aligned(X.astype(np.float32) if X.itemsize == 1 else X)
            self.matrix.dense = &floats[0, 0]

    def all_finite(self):
        """Tell whether no value is NaN or infinite."""
        cdef Index count = stored_values(&self.matrix)
        cdef const void* values = self.matrix.values if self.matrix.sparse else self.matrix.dense
        if self.matrix.is_double:
            return exponents_below_max(<const uint64_t*>values, count, <uint64_t>1 << 52)
        return exponents_below_max(<const uint32_t*>values, count, <uint32_t>1 << 23)

    def middle(self):
        """Return the mean of an even sample of dense points. Any point among them will do to centre them on."""
        cdef double[::1] total = np.zeros(self.matrix.n_features)
        if self.matrix.is_double:
            add_mean(<const double*>self.matrix.dense, self.matrix.n_rows, total)
        else:
            add_mean(<const float*>self.matrix.dense, self.matrix.n_rows, total)
        return total.base

    def norms(self, const double[::1] centre, bint absolute=False):
        """Return each row's squared distance from `centre`, or if `absolute` its 1-norm. Sparse rows take None."""
        result = np.empty(self.matrix.n_rows)
        cdef double[::1] norms = result
        cdef Index row
        if self.matrix.sparse:
            for row in range(self.matrix.n_rows):
                norms[row] = sparse_norm(&self.matrix, row, absolute)
        elif self.matrix.is_double:
            dense_norms(<const double*>self.matrix.dense, centre, absolute, norms)
        else:
            dense_norms(<const float*>self.matrix.dense, centre, absolute, norms)
        return result

    def centred(self, const double[::1] origin, const double[::1] shift):
        """Return dense points less `origin`, and then less `shift`. NumPy is slow to do this to narrow rows."""
        assert not self.matrix.sparse and origin.shape[0] == shift.shape[0] == self.matrix.n_features
        cdef double[:, ::1] out = np.empty((self.matrix.n_rows, self.matrix.n_features))
        if self.matrix.is_double:
            subtract(<const double*>self.matrix.dense, &origin[0], &shift[0], out)
        else:
            subtract(<const float*>self.matrix.dense, &origin[0], &shift[0], out)
        return out.base

    def compress(self):
        """Return the CSR arrays (values, columns, starts) of dense points."""
        cdef Index count, size = stored_values(&self.matrix)
        if self.matrix.is_double:
            count = count_nonzero(<const double*>self.matrix.dense, size)
        else:
            count = count_nonzero(<const float*>self.matrix.dense, size)
        # There is one spare entry, because every value is written before it is known to count.
        cdef double[::1] values = np.empty(count + 1)
        cdef int32_t[::1] columns = np.empty(count + 1, np.int32)
        cdef int64_t[::1] starts = np.zeros(self.matrix.n_rows + 1, np.int64)
        if self.matrix.is_double:
            compress(<const double*>self.matrix.dense, self.matrix.n_features, values, columns, starts)
        else:
            compress(<const float*>self.matrix.dense, self.matrix.n_features, values, columns, starts)
        return values.base[:count], columns.base[:count], starts.base

    def take(self, const Index[::1] rows, index_type):
        """Return the CSR arrays of some rows of sparse points, with indices of the given type."""
        cdef Index r, begin, length, count = values_in_rows(&self.matrix, &rows[0], rows.shape[0])
        cdef double[::1] values = np.empty(count)
        cdef int32_t[::1] columns = np.empty(count, np.int32)
        cdef int64_t[::1] starts = np.zeros(rows.shape[0] + 1, np.int64)
        for r in range(rows.shape[0]):
            begin, length = self.matrix.starts[rows[r]], values_in_rows(&self.matrix, &rows[r], 1)
            memcpy(&values[starts[r]], self.matrix.values + begin, length * sizeof(double))
            memcpy(&columns[starts[r]], self.matrix.columns + begin, length * sizeof(int32_t))
            starts[r + 1] = starts[r] + length
        return values.base, columns.base.astype(index_type, copy=False), starts.base.astype(index_type, copy=False)


ctypedef fused bits:
    uint32_t
    uint64_t


cdef bint exponents_below_max(const bits* values, Index count, bits exponent_unit) noexcept nogil:
    # Adding one to an all-ones exponent carries into the sign bit. Compilers vectorise this form.
    cdef bits sign = <bits>1 << (8 * sizeof(bits) - 1), carried = 0
    cdef Index k
    for k in range(count):
        carried |= (values[k] & ~sign) + exponent_unit
    return not carried & sign


cdef void add_mean(const real* data, Index n_rows, double[::1] total) noexcept nogil:
    cdef Index i, k, d = total.shape[0], step = max(n_rows // MIDDLE_SAMPLE, 1), count = pieces(n_rows, step)
    cdef double share = 1.0 / count
    for i in range(count):
        for k in range(d):
            total[k] += share * data[i * step * d + k]


cdef void dense_norms(const real* data, const double[::1] centre, bint absolute, double[::1] norms) noexcept nogil:
    cdef Index row, k, lane, d = centre.shape[0], whole = d - d % 8
    # The compiler may vectorise these independent sums.
    cdef double[8] partial
    for row in range(norms.shape[0]):
        partial[:] = [0, 0, 0, 0, 0, 0, 0, 0]
        for k in range(0, whole, 8):
            for lane in range(8):
                partial[lane] += norm_term(data[row * d + k + lane] - centre[k + lane], absolute)
        for k in range(whole, d):
            partial[k - whole] += norm_term(data[row * d + k] - centre[k], absolute)
        norms[row] = 0
        for lane in range(8):
            norms[row] += partial[lane]


cdef void subtract(const real* data, const double* origin, const double* shift, double[:, ::1] out) noexcept nogil:
    cdef Index row, k, d = out.shape[1]
    for row in range(out.shape[0]):
        for k in range(d):
            out[row, k] = (data[row * d + k] - origin[k]) - shift[k]


cdef Index count_nonzero(const real* data, Index size) noexcept nogil:
    # Unlike NumPy's count, these independent sums are vectorised.
    cdef double[8] partial = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Index k, lane, count = 0
    for k in range(size // 8):
        for lane in range(8):
            partial[lane] += 1.0 if data[8 * k + lane] != 0 else 0.0
    for k in range(size - size % 8, size):
        count += data[k] != 0
    for lane in range(8):
        count += <Index>partial[lane]
    return count


cdef inline bint is_blank(const real* values) noexcept nogil:
    """Tell whether a cache line's worth of values have no bit set."""
    cdef uint64_t[8] words
    memcpy(words, values, sizeof(words))
    return not (words[0] | words[1] | words[2] | words[3] | words[4] | words[5] | words[6] | words[7])


cdef void compress(const real* data, Index d, double[::1] values, int32_t[::1] columns,
                   int64_t[::1] starts) noexcept nogil:
    cdef Index row, line, first, k, count = 0, room = values.shape[0] - 1, per_line = CACHE_LINE // sizeof(real)
    for row in range(starts.shape[0] - 1):
        for line in range(pieces(d, per_line)):
            first = line * per_line
            if first + per_line <= d and is_blank(data + row * d + first):
                continue
            for k in range(first, min(first + per_line, d)):
                values[count], columns[count] = data[row * d + k], k
                count = min(count + (data[row * d + k] != 0), room)
        starts[row + 1] = count
