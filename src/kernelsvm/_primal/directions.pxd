cimport cython

from kernelsvm._kernels.design cimport Design
from kernelsvm._primal.lasso cimport Lasso
from kernelsvm._primal.passes cimport Passes
from kernelsvm._primal.state cimport State, Terms
from kernelsvm._runtime.core cimport Threads


@cython.final
cdef class Directions:
    cdef Passes passes
    cdef Terms terms
    cdef Threads threads
    # The caller sets this before each call of `find`.
    cdef double[::1] pull
    # This is None unless the design is too wide for a Gram matrix of all its features.
    cdef Design wide
    cdef double[:, ::1] hessian
    cdef Lasso lasso

    cdef find(self, State state)
    cdef solve_system(self, State state)
