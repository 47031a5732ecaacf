from kernelsvm._kernels.columns cimport KernelColumns
from kernelsvm._runtime.core cimport Buffer, Threads
from kernelsvm._runtime.primitives cimport Index
from kernelsvm._solver.kernel_cache cimport KernelCache
from kernelsvm._solver.limits cimport SolveStats


cdef class StoredKernel:
    cdef const Index[::1] rows
    cdef double budget
    cdef Threads threads
    cdef SolveStats stats
    # These are the cycles that blocks have cost since the last purchase.
    cdef double rent
    # The values have `itemsize` bytes, which is 0 until there are any. A row of the data has its place among them.
    cdef Buffer values
    cdef Index itemsize, stride
    cdef Index[::1] place_of

    cdef bint serves(self, KernelColumns columns, Index count) except -1 nogil
    cdef int store(self, KernelColumns columns) except -1
    cdef int fill(self, const Index* rows, Index count, char* out, Index stride, Index itemsize) except -1 nogil


cdef StoredKernel stored_kernel_for(KernelCache cache)
