"""A Newton step on the free variables of a whole problem, which may be thousands."""

import numpy as np

from libcpp.vector cimport vector

from kernelsvm._linalg.cholesky cimport factor_cycles
from kernelsvm._runtime.primitives cimport Index
from kernelsvm._solver.face cimport Face, Member, pivot_cycles
from kernelsvm._solver.kernel_block cimport BlockMaker
from kernelsvm._solver.limits cimport NEWTON, RUNNING, Limits
from kernelsvm._solver.variables cimport Variables


def newton_step(Variables variables, Index size, BlockMaker blocks, Limits limits):
    """Return `size` of the free variables and their better values."""
    cdef Face face = Face()
    cdef Index[::1] numbers = np.empty(size, np.intp)
    cdef double[::1] values = np.empty(size)
    cdef vector[Index] positions
    cdef Index k, v
    cdef int group
    cdef long long iterations = limits.stats.iterations
    if blocks.columns.ops.itemsize == sizeof(float):
        blocks = BlockMaker(blocks.cache, blocks.stored, False)
    with nogil:
        for v in range(variables.count):
            if variables.is_free(v):
                group = variables.group_of(v)
                face.members.push_back(Member(v, group, variables.beta[v], min(variables.bound[v], 0),
                                              max(variables.bound[v], 0),
                                              variables.neg_gradient(v) - variables.middle(group)))
        face.arrange(size)
        for k in range(size):
            positions.push_back(variables.row_of(face.members[k].number))
        blocks.fill(positions.data(), size, <char*>face.R, face.stride)
        face.begin(variables.has_fixed_sum, 0, limits.threads)
        while limits.reached() == RUNNING and face.advance():
            limits.stats.iterations += 1
            limits.stats.lap(NEWTON)
            limits.threads.poll()
        for k in range(size):
            numbers[k], values[k] = face.members[k].number, face.members[k].beta
    limits.stats.cycles += factor_cycles(size) + pivot_cycles(size) * (limits.stats.iterations - iterations)
    return numbers, values
