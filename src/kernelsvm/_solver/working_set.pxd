from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from kernelsvm._solver.kernel_block cimport BlockMaker
from kernelsvm._runtime.primitives cimport Index, Primitives, Scan
from kernelsvm._runtime.core cimport Buffer
from kernelsvm._solver.variables cimport Variables


cdef class WorkingSet:
    cdef const Primitives* ops
    cdef BlockMaker blocks
    cdef vector[Index] members, positions, loaded_positions
    cdef vector[double] beta, lower, upper
    cdef vector[int32_t] places  # of each row in the block, if it has them all
    cdef Index edges[3]
    cdef Index stride
    cdef double unit
    cdef Buffer memory
    cdef Scan scan

    cdef int load(self, const vector[Index]& chosen, Variables variables) except -1 nogil
    cdef int add_rows(self, const vector[Index]& rows, const double* weights, double* fitted) except -1 nogil
