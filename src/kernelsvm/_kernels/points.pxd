from libc.stdint cimport int32_t, int64_t

from kernelsvm._runtime.primitives cimport Index


cdef struct Matrix:
    Index n_rows, n_features
    bint sparse, is_double
    # A dense matrix has its values here, row after row, as doubles or floats.
    const void* dense
    # A sparse one has row i in values[starts[i]:starts[i + 1]], and their columns beside them in ascending order.
    const double* values
    const int32_t* columns
    const int64_t* starts


cdef class Points:
    cdef Matrix matrix
    # This keeps alive the arrays that `matrix` points into.
    cdef object arrays


cdef inline Index stored_values(const Matrix* matrix) noexcept nogil:
    return matrix.starts[matrix.n_rows] if matrix.sparse else matrix.n_rows * matrix.n_features


cdef inline double values_per_row(const Matrix* matrix) noexcept nogil:
    return stored_values(matrix) / <double>matrix.n_rows


cdef inline Index values_in_rows(const Matrix* sparse, const Index* rows, Index count) noexcept nogil:
    cdef Index r, total = 0
    for r in range(count):
        total += sparse.starts[rows[r] + 1] - sparse.starts[rows[r]]
    return total


cdef inline void find_column_starts(const Matrix* sparse, const Index* rows, Index count,
                                    int64_t* starts) noexcept nogil:
    """Fill ``n_features + 1`` zeros with where each column would start, if the rows' values were sorted by column."""
    cdef Index r, k
    for r in range(count):
        for k in range(sparse.starts[rows[r]], sparse.starts[rows[r] + 1]):
            starts[sparse.columns[k] + 1] += 1
    for k in range(sparse.n_features):
        starts[k + 1] += starts[k]


cdef inline double norm_term(double value, bint absolute) noexcept nogil:
    return abs(value) if absolute else value * value


cdef inline double sparse_norm(const Matrix* sparse, Index row, bint absolute) noexcept nogil:
    """Return a row's 1-norm if `absolute`, and otherwise its squared 2-norm."""
    cdef double total = 0
    cdef Index k
    for k in range(sparse.starts[row], sparse.starts[row + 1]):
        total += norm_term(sparse.values[k], absolute)
    return total
