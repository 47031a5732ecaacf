"""The variables whose points lie closest to one variable's, in the kernel's own geometry.

Close points have nearly equal rows of K. Trading weight among them hardly changes the gradient, so they must move far,
and can do so only when they are in a working set together. Among thousands of free variables, the worst violators
seldom are. A working set of neighbours settles such trades at once, as a subdomain does in a Schwarz method.
"""

cimport cython
from libc.math cimport fabs

from kernelsvm._runtime.primitives cimport LANES, round_up
from kernelsvm._solver.ranking cimport ranked


@cython.final
cdef class Neighbours:
    """Ranks variables in `nearest` by the cosine between their point and a centre's, which takes one row of K."""

    def __init__(self, Variables variables, KernelCache cache):
        self.variables, self.cache = variables, cache

    cdef int start_at(self, Index centre) except -1 nogil:
        cdef Index position = self.variables.row_of(centre)
        cdef double weight = 1, skipped_error = self.cache.stats.skipped_error
        self.centre_length = self.variables.sqrt_diagonal[position]
        self.nearest.clear()
        self.row.clear()
        self.row.resize(round_up(self.variables.n_rows, LANES))
        self.cache.add_rows(&position, &weight, 1, self.row.data())
        # This row never enters the gradient, so what a narrow kernel skips in it is no error.
        self.cache.stats.skipped_error = skipped_error
        return 0

    cdef int consider(self, Index v) except -1 nogil:
        cdef Index position = self.variables.row_of(v)
        cdef double length = self.variables.sqrt_diagonal[position]
        # A rank keeps only six digits, so its key is a multiple of 1 - cosine, in which close points still differ.
        self.nearest.push_back(ranked(self.centre_length - (fabs(self.row[position]) / length if length else 0), v))
        return 0
