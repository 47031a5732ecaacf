cimport cython
from libcpp.vector cimport vector

from kernelsvm._kernels.design cimport Design
from kernelsvm._runtime.primitives cimport Index

cdef enum:
    # This many rows are worked on at once, which bounds the temporary arrays.
    SPAN_ROWS = 1 << 16


@cython.final
cdef class Products:
    cdef object features
    # This is None unless the features are a Design.
    cdef Design design
    # These vectors wait to be multiplied by these rows, and each has a place for its product.
    cdef double[:, ::1] waiting
    cdef const Index[::1] rows
    cdef vector[double*] places
    cdef double[:, ::1] projections, combinations

    cdef project_soon(self, const Index[::1] rows, const double[::1] w, double[::1] out)
    cdef project_now(self)
    cdef add_combinations(self, const Index[::1] rows, const double[:, :] weights, double[:, ::1] out)
    cdef add_gram(self, const Index[::1] rows, const double[::1] weights, double[:, ::1] gram)
