from libcpp.vector cimport vector

from kernelsvm._kernels.columns cimport KernelColumns
from kernelsvm._runtime.core cimport Buffer
from kernelsvm._runtime.primitives cimport Index
from kernelsvm._solver.kernel_cache cimport KernelCache
from kernelsvm._solver.stored_kernel cimport StoredKernel


cdef class BlockMaker:
    cdef KernelCache cache
    cdef StoredKernel stored
    cdef KernelColumns columns
    cdef bint gathers
    # These are the block's rows that are not cached, and for each of its rows the number among those, or -1.
    cdef vector[Index] missed, missed_number
    # This holds K[missed, missed], unless that is the whole block.
    cdef Buffer fresh
    # These describe the block that is being filled.
    cdef const Index* positions
    cdef char* out
    cdef Index count, stride

    cdef int fill(self, const Index* positions, Index count, char* out, Index stride) except -1 nogil
    cdef int compute_missed(self, char* out) except -1 nogil
