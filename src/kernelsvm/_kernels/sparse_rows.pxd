# Products of one sparse row with a dense vector, or with SIDE_BY_SIDE vectors whose entries are interleaved.

from kernelsvm._kernels.points cimport Matrix
from kernelsvm._runtime.primitives cimport Index, Primitives


cdef inline double sparse_dot(const Matrix* X, Index row, const double* w) noexcept nogil:
    # Two sums halve the wait for each addition.
    cdef double even = 0, odd = 0
    cdef Index k = X.starts[row], stop = X.starts[row + 1]
    while k + 1 < stop:
        even += X.values[k] * w[X.columns[k]]
        odd += X.values[k + 1] * w[X.columns[k + 1]]
        k += 2
    if k < stop:
        even += X.values[k] * w[X.columns[k]]
    return even + odd


cdef inline void sparse_add(const Matrix* X, Index row, double weight, double* w) noexcept nogil:
    add_values(X, X.starts[row], X.starts[row + 1], weight, w)


cdef inline void add_values(const Matrix* X, Index begin, Index end, double weight, double* w) noexcept nogil:
    """Add a multiple of the stored values from `begin` up to `end`."""
    cdef Index k
    for k in range(begin, end):
        w[X.columns[k]] += weight * X.values[k]


cdef inline void sparse_dots(const Primitives* ops, const Matrix* X, Index row, const double* W,
                             double* dots) noexcept nogil:
    ops.sparse_dots(X.columns + X.starts[row], X.values + X.starts[row], X.starts[row + 1] - X.starts[row], W, dots)


cdef inline void sparse_adds(const Primitives* ops, const Matrix* X, Index row, const double* weights,
                             double* W) noexcept nogil:
    ops.sparse_adds(X.columns + X.starts[row], X.values + X.starts[row], X.starts[row + 1] - X.starts[row], weights, W)
