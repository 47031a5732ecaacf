from kernelsvm._runtime.primitives cimport Index, real
from kernelsvm._runtime.core cimport Threads

cdef Index workspace_stride(Index n_columns) noexcept nogil
cdef double factor_cycles(double n) noexcept nogil
cdef Index factorise(real* A, Index stride, Index n, const double* least_pivot, real* scratch,
                     Threads threads) except -1 nogil
cdef void back_substitute(const double* R, Index stride, Index n, double* X, Index count) noexcept nogil
cdef int solve_once(double[:, ::1] A, Index n, double* x, Threads threads) except -1
