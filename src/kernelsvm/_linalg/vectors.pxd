# Small helpers on vectors of values and of row numbers.

from kernelsvm._runtime.core cimport primitives
from kernelsvm._runtime.primitives cimport PRODUCT, Index


cdef inline double dot(const double* a, const double* b, Index n) noexcept nogil:
    cdef double product
    primitives(False).dense_row(PRODUCT, a, b, 1, n, &product)
    return product


cdef inline bint is_zero(const double[::1] w) noexcept nogil:
    cdef Index j
    for j in range(w.shape[0]):
        if w[j] != 0:
            return False
    return True


cdef inline bint is_same(const Index[::1] rows, const Index[::1] others) noexcept nogil:
    """Tell whether two lists of rows are the same memory."""
    return &rows[0] == &others[0] and rows.shape[0] == others.shape[0]
