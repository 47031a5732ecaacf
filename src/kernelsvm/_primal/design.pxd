from kernelsvm._kernels.points cimport Matrix, Points
from kernelsvm._runtime.core cimport Threads
from kernelsvm._runtime.primitives cimport Index


cdef class Design:
    cdef readonly object X
    cdef Points points
    cdef readonly Threads threads
    cdef readonly double bias
    cdef readonly Index width
    cdef readonly double row_size


cdef inline const double* dense_row(const Matrix* X, Index row, double* scratch) noexcept nogil:
    """Return a dense row in float64, converting it into `scratch` if need be."""
    cdef Index j, d = X.n_features
    if X.is_double:
        return <const double*>X.dense + row * d
    for j in range(d):
        scratch[j] = (<const float*>X.dense)[row * d + j]
    return scratch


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
    cdef Index k
    for k in range(X.starts[row], X.starts[row + 1]):
        w[X.columns[k]] += weight * X.values[k]
