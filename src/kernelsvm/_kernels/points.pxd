from libc.stdint cimport int32_t, int64_t

from kernelsvm._runtime.primitives cimport Index


cdef struct Matrix:
    Index n_rows, n_features
    bint sparse, is_double
    const void* dense
    const double* values
    const int32_t* columns
    const int64_t* starts


cdef class Points:
    cdef Matrix matrix
    cdef object arrays


cdef inline Index stored_values(const Matrix* matrix) noexcept nogil:
    return matrix.starts[matrix.n_rows] if matrix.sparse else matrix.n_rows * matrix.n_features
