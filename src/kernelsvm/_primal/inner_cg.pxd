cimport cython

from kernelsvm._runtime.primitives cimport Index


@cython.final
cdef class InnerCg:
    cdef readonly double[::1] scale, x, residual, search, image
    # The first n entries of each are in use.
    cdef Index n
    # This is the residual's squared length under the preconditioner.
    cdef readonly double size

    cpdef void start(self, Index n) noexcept
    cpdef bint advance(self) noexcept
