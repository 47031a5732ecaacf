from kernelsvm._runtime.primitives cimport Index

cdef bint snap_groups(double* beta, const double* bound, Index count, bint by_sign) noexcept nogil
