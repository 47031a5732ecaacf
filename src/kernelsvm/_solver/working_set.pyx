"""The small dual problem of one round, laid out for the SMO steps."""

cimport cython
from libc.math cimport INFINITY, frexp, ldexp

from kernelsvm._runtime.core cimport primitives
from kernelsvm._runtime.primitives cimport LANES, MAX_SCAN, SCAN_STEP, real, round_up
from kernelsvm._solver.kernel_cache cimport KernelCache
from kernelsvm._solver.stored_kernel cimport StoredKernel

from kernelsvm._runtime import costs

cdef double STEP_CYCLES = costs.SMO_STEP_CYCLES, SCAN_CYCLES_PER_BYTE = costs.SMO_SCAN_CYCLES_PER_BYTE


@cython.final
cdef class WorkingSet:
    """A few variables and their block of K. Each group is padded for the vector scans, with variables that cannot move.

    Float32 can hold the gradient only if it is small. So each group's is measured from its middle, which changes no
    step, and the whole problem is divided by a power of two near the KKT gap, which rounds nothing.

    If the problem has no fixed sum, the last variable is a reservoir. It has no bounds, and its gradient and its row of
    K are zero, so a step with it moves the other variable alone.
    """

    def __init__(self, KernelCache cache, bint float32, StoredKernel stored=None):
        self.float32, self.ops, self.memory = float32, primitives(float32), Buffer()
        # Without a cache, the owner fills the block itself.
        self.blocks = None if cache is None else BlockMaker(cache, stored, float32)

    cdef int load(self, const vector[Index]& chosen, Variables variables) except -1 nogil:
        cdef Index k, v
        cdef int group, exponent
        self.members.clear()
        self.positions.clear()
        self.row_in_block.clear()
        for group in range(2):
            for k in range(<Index>chosen.size()):
                v = chosen[k]
                if variables.group_of(v) == group:
                    self.members.push_back(v)
                    self.positions.push_back(variables.row_of(v))
            self.edges[group + 1] = round_up(self.members.size() + (group == 0 and not variables.has_fixed_sum),
                                             SCAN_STEP)
            self.members.resize(self.edges[group + 1], -1)
            self.positions.resize(self.edges[group + 1], variables.row_of(chosen[0]))
        if self.edges[2] > self.capacity:
            with gil:
                self.grow(self.edges[2])
        if self.positions != self.loaded_positions:
            # Should the kernel raise, the block holds nothing.
            self.loaded_positions.clear()
            self.blocks.fill(self.positions.data(), self.edges[2], self.address(0), self.capacity + SCAN_STEP)
            for k in self.positions:
                self.loaded_positions.push_back(k)
        if <Index>chosen.size() == variables.count:
            self.row_in_block.resize(variables.n_rows)
            for k in range(self.edges[2]):
                if self.members[k] >= 0:
                    self.row_in_block[self.positions[k]] = k
        frexp(variables.kkt_gap, &exponent)
        self.unit = ldexp(1, exponent - 1)
        if self.float32:
            read_variables(self, variables, self.float32_block)
        else:
            read_variables(self, variables, self.float64_block)
        return 0

    cdef grow(self, Index size):
        if size > MAX_SCAN:
            raise RuntimeError("The working set is too large for the scans.")
        # Each row is a little longer than it must be, so that a column does not fall in one set of the CPU's cache.
        cdef Index capacity = round_up(size, LANES), n_rows = capacity + N_VECTORS, stride = capacity + SCAN_STEP
        self.capacity = 0
        self.loaded_positions.clear()
        cdef char* memory = self.memory.reserve(n_rows * stride * self.ops.itemsize)
        if self.float32:
            self.float32_block = <float[:n_rows, :stride]><float*>memory
        else:
            self.float64_block = <double[:n_rows, :stride]><double*>memory
        self.beta.resize(capacity)
        self.lower.resize(capacity)
        self.upper.resize(capacity)
        self.capacity = capacity

    cdef char* address(self, Index row) noexcept nogil:
        return <char*>&self.float32_block[row, 0] if self.float32 else <char*>&self.float64_block[row, 0]

    cdef double step_cycles(self) noexcept nogil:
        """Return the nominal cost of one of SMO's steps."""
        return STEP_CYCLES + SCAN_CYCLES_PER_BYTE * self.edges[2] * self.ops.itemsize

    cdef const double* values(self, Variables variables) noexcept nogil:
        """Return the members' values in the units of the whole problem. The working set is then spent."""
        cdef Index k
        for k in range(self.edges[2]):
            if self.members[k] >= 0 and self.lower[k] == self.upper[k]:
                # Its bound is zero, or so far below the KKT gap that the division left nothing of it.
                self.beta[k] = variables.beta[self.members[k]]
            else:
                self.beta[k] *= self.unit
        return &self.beta[0]

    cdef int add_rows(self, const vector[Index]& positions, const double* weights, double* K_beta) except -1 nogil:
        """K_beta += K[:, positions] @ weights, from a block that is the whole of K."""
        cdef vector[int32_t] rows
        cdef vector[double] sums
        cdef size_t k
        rows.resize(positions.size())
        sums.resize(round_up(self.edges[2], LANES))
        for k in range(positions.size()):
            rows[k] = self.row_in_block[positions[k]]
        self.ops.add_rows(self.address(0), self.capacity + SCAN_STEP, rows.data(), weights, rows.size(), sums.size(),
                          sums.data())
        for k in range(self.row_in_block.size()):
            K_beta[k] += sums[self.row_in_block[k]]
        return 0


cdef void read_variables(WorkingSet work, Variables variables, real[:, ::1] block) noexcept nogil:
    cdef double[2] middle = [variables.middle(0), variables.middle(1)]
    cdef double neg_gradient
    cdef Index k, v, vectors = work.capacity
    for k in range(work.edges[2]):
        v = work.members[k]
        work.beta[k] = work.lower[k] = work.upper[k] = neg_gradient = 0
        if v >= 0:
            work.beta[k] = variables.beta[v] / work.unit
            work.lower[k] = min(variables.bound[v], 0) / work.unit
            work.upper[k] = max(variables.bound[v], 0) / work.unit
            neg_gradient = (variables.neg_gradient(v) - middle[variables.group_of(v)]) / work.unit
        block[vectors + NEG_GRADIENT, k], block[vectors + DIAGONAL, k] = <real>neg_gradient, block[k, k]
        set_masks(work, block, k)
    if not variables.has_fixed_sum:
        v = work.edges[2] - 1
        work.lower[v], work.upper[v] = -INFINITY, INFINITY
        block[vectors + DIAGONAL, v] = 0
        for k in range(work.edges[2]):
            block[k, v] = block[v, k] = 0
        set_masks(work, block, v)
