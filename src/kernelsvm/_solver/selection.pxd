from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from kernelsvm._runtime.primitives cimport Index, ViolationScan
from kernelsvm._solver.neighbours cimport Neighbours
from kernelsvm._solver.ranking cimport Ranked
from kernelsvm._solver.variables cimport Variables


cdef class Selector:
    cdef Variables variables
    cdef Neighbours neighbours
    # The working set is held sorted, in the order in which its variables were admitted, and as a bit for each variable.
    cdef vector[Index] chosen, admitted
    cdef vector[uint64_t] chosen_bits
    # This says whether the working set holds every violator.
    cdef bint covers
    # This is how many rows a shrunk problem would need.
    cdef Index n_contenders
    # These estimate the negative gradient that each group's free variables will share at the optimum.
    cdef double multipliers[2]

    # The last scan found these: the worst of each bucket in I_up and in I_low, and each group's maximal violating pair.
    # The key of a violator is minus its violation.
    cdef vector[Ranked] up_violators, low_violators
    cdef Index max_up_variable[2]
    cdef Index min_low_variable[2]
    # It counted the variables that are free or violating, and those that are within `margin` of being so.
    cdef Index n_violating, n_near
    cdef double margin

    cdef Index rounds
    # These are scratch space, kept to save allocations.
    cdef vector[Index] kept, listed
    cdef vector[double] buckets

    cdef int select(self, Index size, Index covering_size, bint is_local) except -1 nogil
    cdef void estimate_multipliers(self) noexcept nogil
    cdef int scan(self, Index wanted) except -1 nogil
    cdef int admit_neighbours(self, Index size) except -1 nogil
    cdef double violation(self, Index v) noexcept nogil
    cdef int list_near(self, double margin) except -1 nogil
    cdef Index point_at_run(self, ViolationScan* s, int run) noexcept nogil
    cdef bint is_chosen(self, Index v) noexcept nogil
    cdef int admit(self, Index v) except -1 nogil
    cdef int list_chosen(self) except -1 nogil
    cdef double cycles(self) noexcept nogil
    cdef contenders(self, Index count)
