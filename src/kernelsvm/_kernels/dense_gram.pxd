from kernelsvm._kernels.points cimport Points
from kernelsvm._runtime.core cimport Threads
from kernelsvm._runtime.primitives cimport Index

cdef add_gram_of(Points points, const double[::1] centre, double bias, const Index[::1] rows, const double[::1] weights,
                 double[:, ::1] gram, Threads threads)
