from libcpp.vector cimport vector

from kernelsvm._runtime.primitives cimport Index
from kernelsvm._solver.kernel_cache cimport KernelCache
from kernelsvm._solver.ranking cimport Ranked
from kernelsvm._solver.variables cimport Variables


cdef class Neighbours:
    cdef Variables variables
    cdef KernelCache cache
    # This is the row of K of the variable whose neighbours are sought.
    cdef vector[double] row
    cdef double centre_length
    cdef vector[Ranked] nearest

    cdef int start_at(self, Index centre) except -1 nogil
    cdef int consider(self, Index v) except -1 nogil
