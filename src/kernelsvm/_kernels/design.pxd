from kernelsvm._kernels.points cimport Matrix, Points
from kernelsvm._runtime.core cimport Threads
from kernelsvm._runtime.primitives cimport PRODUCT, Index, Primitives

cdef enum:
    # On a dense row of fewer features than this, a plain loop takes less time than a call of a vector primitive.
    NARROW = 8


cdef class Design:
    cdef readonly object X
    cdef Points points
    cdef readonly Threads threads
    cdef readonly double bias
    cdef readonly Index width
    cdef readonly double row_size

    cdef project_into(self, const Index[::1] rows, const double[:, ::1] W, double[:, :] out)
    cdef combine_into(self, const Index[::1] rows, const double[:, :] weights, double[:, ::1] out)
    cpdef add_gram(self, const Index[::1] rows, const double[::1] weights, double[:, ::1] gram, centre=*)


cdef inline const double* dense_row(const Matrix* X, Index row, double* scratch) noexcept nogil:
    """Return a dense row in float64, converting it into `scratch` if need be."""
    cdef Index j, d = X.n_features
    if X.is_double:
        return <const double*>X.dense + row * d
    for j in range(d):
        scratch[j] = (<const float*>X.dense)[row * d + j]
    return scratch


cdef inline double dense_dot(const Primitives* ops, const double* x, const double* w, Index d) noexcept nogil:
    cdef double dot = 0
    cdef Index j
    if d < NARROW:
        for j in range(d):
            dot += x[j] * w[j]
    else:
        ops.dense_row(PRODUCT, x, w, 1, d, &dot)
    return dot
