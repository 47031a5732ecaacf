from kernelsvm._runtime.primitives cimport Index


cdef struct Sigmoid:
    double A, B


cdef double tol_for_folds(const double* values, const double* sign, Index count, double tol) noexcept nogil
cdef Sigmoid sigmoid_for(const double* values, const double* sign, const double* weights, Index count) noexcept nogil
