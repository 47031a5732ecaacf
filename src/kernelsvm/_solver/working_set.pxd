from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from kernelsvm._runtime.core cimport Buffer
from kernelsvm._runtime.primitives cimport BLOCKED, Index, Primitives, real
from kernelsvm._solver.kernel_block cimport BlockMaker
from kernelsvm._solver.variables cimport Variables

# After the rows of K, the block has a row for each of these.
cdef enum:
    NEG_GRADIENT = 0
    UP_MASK = 1
    LOW_MASK = 2
    DIAGONAL = 3
    N_VECTORS = 4


cdef class WorkingSet:
    cdef const Primitives* ops
    cdef BlockMaker blocks
    cdef bint float32
    # These are the variables, or -1 for padding, and the positions of their rows.
    cdef vector[Index] members, positions
    # Group g lies between edges[g] and edges[g + 1], so edges[2] is the size.
    cdef Index edges[3]
    # This holds K[positions, positions] and then the vectors. Only the array of the solver's precision exists.
    cdef float[:, ::1] float32_block
    cdef double[:, ::1] float64_block
    cdef Buffer memory
    # The block has room for this many variables, and holds the values of K for `loaded_positions`.
    cdef Index capacity
    cdef vector[Index] loaded_positions
    # These are the members' values and their bounds, divided by `unit` as the gradient is.
    cdef vector[double] beta, lower, upper
    cdef double unit
    # If the block is the whole of K, this is the number there of each position's row. Otherwise it is empty.
    cdef vector[int32_t] row_in_block

    cdef int load(self, const vector[Index]& chosen, Variables variables) except -1 nogil
    cdef grow(self, Index size)
    cdef char* address(self, Index row) noexcept nogil
    cdef double step_cycles(self) noexcept nogil
    cdef const double* values(self, Variables variables) noexcept nogil
    cdef int add_rows(self, const vector[Index]& positions, const double* weights, double* K_beta) except -1 nogil


cdef inline void set_masks(WorkingSet work, real[:, ::1] block, Index v) noexcept nogil:
    """Record whether v is in I_up and I_low, as terms that hide its gradient from a vector scan if it is not."""
    block[work.capacity + UP_MASK, v] = <real>-BLOCKED * (work.beta[v] >= work.upper[v])
    block[work.capacity + LOW_MASK, v] = <real>BLOCKED * (work.beta[v] <= work.lower[v])


cdef inline void reset_masks(WorkingSet work, real[:, ::1] block) noexcept nogil:
    cdef Index v
    for v in range(work.edges[2]):
        set_masks(work, block, v)
