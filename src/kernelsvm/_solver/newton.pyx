"""The exact minimum over the free variables, with the others held still.

One Cholesky factor gives the Newton direction. The step goes along it to the first bound, that variable is removed
from the factor by rotations, and so on until a full step fits. A small ridge makes a singular block definite: the
direction then runs almost along the null space, and removes variables as the simplex method would.
"""

import numpy as np

from libc.math cimport sqrt

from kernelsvm._solver.kernel_block cimport BlockMaker
from kernelsvm._solver.limits cimport NEWTON, RUNNING, Limits
from kernelsvm._linalg.cholesky cimport back_substitute, factor_cycles, factorise
from kernelsvm._runtime.primitives cimport Index, Primitives
from kernelsvm._runtime.core cimport primitives
from kernelsvm._solver.variables cimport Variables

from kernelsvm._linalg.cholesky import workspace
from kernelsvm._runtime import costs

cdef const Primitives* ops = primitives(False)
cdef double PIVOT_CYCLES = costs.NEWTON_PIVOT_CYCLES
# The ridge is this share of the diagonal, times the square root of the size: just above the factor's rounding error.
cdef double RIDGE = 4e-15

# After the matrix come a column for the negative gradient, and one that marks each group.
cdef enum:
    GRADIENT = 0
    GROUP = 1
    N_EXTRA = 3


def newton_step(Variables variables, Index size, BlockMaker blocks, Limits limits):
    """Return `size` of the free variables and their better values."""
    beta, bound = np.asarray(variables.beta), np.asarray(variables.bound)
    members = np.flatnonzero((beta != 0) & (beta != bound))
    # Removing a late variable is cheap, so those nearest a bound go last.
    members = members[np.argsort(-np.minimum(abs(beta[members]), abs(bound[members] - beta[members])), kind="stable")]
    # A part is spread evenly over that order, since those near a bound need others with room to move.
    members = members[np.arange(size) * len(members) // size]
    cdef Index n = len(members)
    cdef Face face = Face(exact_block(blocks, members % variables.n_rows), members, variables)
    cdef long long iterations = limits.stats.iterations
    with nogil:
        factorise(face.R, n, face.least_pivot, limits.threads)
        while limits.reached() == RUNNING and face.advance():
            limits.stats.iterations += 1
            limits.stats.lap(NEWTON)
            limits.threads.poll()
    limits.stats.cycles += factor_cycles(n) + PIVOT_CYCLES * n * n * (limits.stats.iterations - iterations)
    return members, face.beta.base


cdef exact_block(BlockMaker blocks, const Index[::1] positions):
    """Return a `workspace` that holds K[positions, positions] in float64, and room for the extra columns."""
    cdef Index n = positions.shape[0]
    matrix = workspace(n, n + N_EXTRA)
    cdef double[:, ::1] out = matrix
    if blocks.columns.ops.itemsize == sizeof(float):
        blocks = BlockMaker(blocks.cache, False)
    with nogil:
        blocks.fill(&positions[0], n, <char*>&out[0, 0], out.shape[1])
    matrix[:, n:] = 0
    return matrix


cdef class Face:
    """The free variables, and the factor R of their block. A zero row of R marks a variable that is held still."""

    cdef double[:, ::1] R
    # Each of these has an entry for each of the n free variables.
    cdef double[::1] beta, bound, direction, least_pivot
    cdef Index[::1] group
    cdef Index n
    cdef bint has_fixed_sum

    def __init__(self, double[:, ::1] matrix, const Index[::1] members, Variables variables):
        cdef Index i, j, n = members.shape[0]
        self.has_fixed_sum = variables.has_fixed_sum
        self.R, self.n, self.group = matrix, n, np.empty(n, np.intp)
        self.beta, self.bound, self.direction, self.least_pivot = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
        # Steps keep each group's sum, so a constant may be added within a group. It lifts directions that only
        # the constraint rules out.
        cdef double lift = (max(np.median(np.diagonal(matrix)[:n]), 0) or 1) * self.has_fixed_sum
        for i in range(n):
            self.group[i] = variables.group_of(members[i])
        for i in range(n):
            self.beta[i], self.bound[i] = variables.beta[members[i]], variables.bound[members[i]]
            for j in range(i, n):
                matrix[i, j] += lift if self.group[i] == self.group[j] else 0
            self.least_pivot[i] = RIDGE * sqrt(n) * abs(matrix[i, i]) / 2
            matrix[i, i] += 2 * self.least_pivot[i]
            matrix[i, n + GRADIENT] = variables.neg_gradient(members[i]) - variables.middle(self.group[i])
            matrix[i, n + GROUP + self.group[i]] = self.has_fixed_sum

    cdef bint advance(self) noexcept nogil:
        """Step towards the minimum. Return whether a bound stopped the step."""
        cdef Index i, blocker = -1
        cdef double step = 1, room, edge = 0, limit
        self.find_direction()
        for i in range(self.n):
            if self.direction[i] != 0:
                limit = max(self.bound[i], 0) if self.direction[i] > 0 else min(self.bound[i], 0)
                room = (limit - self.beta[i]) / self.direction[i]
                # NaN means that the block is beyond use.
                if not room >= 0:
                    return False
                if room < step:
                    step, blocker, edge = room, i, limit
        for i in range(self.n):
            self.beta[i] = min(max(self.beta[i] + step * self.direction[i], min(self.bound[i], 0)),
                               max(self.bound[i], 0))
            self.R[i, self.n + GRADIENT] *= 1 - step
        if blocker >= 0:
            self.beta[blocker] = edge
            self.remove(blocker)
        return blocker >= 0

    cdef void find_direction(self) noexcept nogil:
        cdef Index i, n = self.n
        cdef double[2] total = [0, 0]
        cdef double[2] weight = [0, 0]
        self.project_gradient()
        for i in range(n):
            self.direction[i] = self.R[i, n + GRADIENT]
        back_substitute(self.R, n, &self.direction[0])
        # Rounding leaves the sums slightly off. Each variable takes back its share of that.
        for i in range(n):
            total[self.group[i]] += self.direction[i]
            weight[self.group[i]] += abs(self.direction[i])
        for i in range(n):
            if self.direction[i] != 0 and self.has_fixed_sum:
                self.direction[i] -= abs(self.direction[i]) * (total[self.group[i]] / weight[self.group[i]])

    cdef void project_gradient(self) noexcept nogil:
        """Make the gradient's column orthogonal to the groups' columns, so that the direction keeps their sums."""
        cdef Index n = self.n
        reject(self.R, n, n + GROUP + 1, n + GROUP)
        reject(self.R, n, n + GRADIENT, n + GROUP)
        reject(self.R, n, n + GRADIENT, n + GROUP + 1)

    cdef void remove(self, Index k) noexcept nogil:
        """Hold variable k still, by rotating its row into those below."""
        cdef Index i, width = self.n + N_EXTRA
        cdef double a, b, length
        for i in range(k + 1, self.n):
            a, b = self.R[i, i], self.R[k, i]
            if a != 0:
                length = sqrt(a * a + b * b)
                ops.rotate(&self.R[i, i], &self.R[k, i], width - i, a / length, b / length)
        for i in range(k, width):
            self.R[k, i] = 0


cdef void reject(double[:, ::1] R, Index n, Index column, Index other) noexcept nogil:
    """Subtract from a column its projection on another."""
    cdef double product = 0, norm = 0
    cdef Index i
    for i in range(n):
        product += R[i, column] * R[i, other]
        norm += R[i, other] * R[i, other]
    if norm > 0:
        for i in range(n):
            R[i, column] -= product / norm * R[i, other]
