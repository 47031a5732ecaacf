cimport cython
from libcpp.vector cimport vector

from kernelsvm._primal.inner_cg cimport InnerCg
from kernelsvm._primal.quadratic cimport Quadratic
from kernelsvm._runtime.core cimport Threads
from kernelsvm._runtime.primitives cimport Index


@cython.final
cdef class Lasso:
    cdef object matrix
    # This is the matrix again, or None if that is sparse.
    cdef double[:, ::1] hessian
    cdef Quadratic model
    cdef Threads threads
    cdef InnerCg cg
    # The search ends when no violation is above this.
    cdef double goal
    # These are the weights that are not zero, and each one's right-hand side and step in a linear solve.
    cdef vector[Index] used
    cdef vector[double] right, step
    # This is a Cholesky workspace that is kept for the next solve.
    cdef double[:, ::1] block

    cdef set_hessian(self, const double[:, ::1] upper, double scale, const double[::1] pull)
    cdef find(self, const double[::1] w, const double[::1] pull, double[::1] direction)
    cdef bint list_used(self) except -1
    cdef solve(self)
    cdef bint iterate(self, Index n_steps) except -1
    cdef factor(self)
    cdef bint advance(self) except -1 nogil
