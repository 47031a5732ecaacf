from kernelsvm._kernels.points cimport Matrix
from kernelsvm._runtime.core cimport Threads
from kernelsvm._runtime.primitives cimport Index

cdef add_gram_by_lines(const Matrix* X, double bias, const Index[::1] rows, const double[::1] weights,
                       double[:, ::1] gram, Threads threads)
