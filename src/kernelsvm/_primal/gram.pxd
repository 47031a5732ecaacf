cimport cython
from libc.stdint cimport int8_t
from libcpp.vector cimport vector

from kernelsvm._primal.losses cimport RowLosses
from kernelsvm._primal.features cimport Products
from kernelsvm._runtime.primitives cimport Index


@cython.final
cdef class Gram:
    cdef RowLosses losses
    cdef double[:, ::1] matrix
    # The matrix counts each row so many times. Its diagonal has never been above the peaks.
    cdef vector[int8_t] n_curved
    cdef vector[double] peaks

    cdef go_on_from(self, Gram other)
    cdef update(self, Products products, Index[::1] rows, double[::1] weights)
    cdef add_changes(self, Products products, Index[::1] rows, double[::1] weights)
    cdef bint is_accurate(self) noexcept
