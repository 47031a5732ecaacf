from libcpp.vector cimport vector

from kernelsvm._solver.kernel_cache cimport KernelCache
from kernelsvm._kernels.columns cimport KernelColumns
from kernelsvm._runtime.primitives cimport Index
from kernelsvm._runtime.core cimport Buffer


cdef class BlockMaker:
    cdef KernelCache cache
    cdef KernelColumns columns
    cdef Buffer fresh
    cdef vector[Index] missed, places  # a place is a row's number among the missed, or -1
    cdef vector[char*] destinations
    # The block under way.
    cdef const Index* positions
    cdef char* out
    cdef Index count, stride

    cdef int fill(self, const Index* positions, Index count, char* out, Index stride) except -1 nogil
    cdef int compute_missed(self, char* out) except -1 nogil
