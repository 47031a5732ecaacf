cimport cython

from kernelsvm._primal.gram cimport Gram
from kernelsvm._primal.features cimport Products
from kernelsvm._primal.state cimport State
from kernelsvm._runtime.primitives cimport Index


cdef class Passes:
    cpdef measure(self, list states)
    cpdef double[:, ::1] gram(self, State state)
    cpdef set_slopes(self, list states)


@cython.final
cdef class LocalPasses(Passes):
    cdef Products products
    # These have an entry for each problem.
    cdef list losses, grams
    cdef Gram newest_gram
    # This is room for a span of rows, and their weights.
    cdef Index[::1] rows
    cdef double[:, ::1] weights

    cdef project(self, list states, bint along_lines)
    cdef tuple curved(self, State state)
