cimport cython

from kernelsvm._kernels.design cimport Design
from kernelsvm._primal.lasso cimport Lasso
from kernelsvm._primal.passes cimport Passes
from kernelsvm._primal.state cimport State, Terms
from kernelsvm._runtime.core cimport Threads
from kernelsvm._runtime.primitives cimport Index


@cython.final
cdef class Directions:
    cdef Passes passes
    cdef Terms terms
    cdef Threads threads
    # The caller sets this before each call of `find`.
    cdef double[::1] pull
    # This is None unless the passes are over a design in memory, which may be too wide for a whole Gram matrix.
    cdef Design design
    cdef bint is_wide
    # Conjugate gradients may take so many more steps before a Gram matrix that would fit is formed after all.
    cdef Index trial_steps
    cdef double[:, ::1] hessian
    cdef Lasso lasso

    cdef find(self, State state)
    cdef bint finds_by_rows(self, State state) except -1
    cdef bint moves_few(self, State state) except -1
    cdef solve_system(self, State state)
