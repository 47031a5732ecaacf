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
    # This is None unless the passes are over a design in memory, which may be too wide for a whole Gram matrix.
    cdef Design design
    # Conjugate gradients may take so many more steps before that matrix is formed after all.
    cdef double cg_steps
    cdef double[:, ::1] hessian
    # This is None unless the penalty is the 1-norm, and that matrix can be formed.
    cdef Lasso lasso

    cdef find(self, State state)
    cdef bint finds_without_gram(self, State state) except -1
    cdef bint moves_few(self, State state) except -1
    cdef solve_system(self, State state)
