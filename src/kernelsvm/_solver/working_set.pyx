"""The variables of one round, laid out for the SMO steps."""

cimport cython

from kernelsvm._solver.kernel_cache cimport KernelCache
from kernelsvm._runtime.primitives cimport LANES, MAX_SCAN, SCAN_STEP, round_up


@cython.final
cdef class WorkingSet:
    """A few variables and their block of K. Each group is a range, padded for the scans with blocked variables."""

    def __init__(self, KernelCache cache):
        self.ops, self.blocks, self.memory = cache.ops, BlockMaker(cache), Buffer()

    cdef int load(self, const vector[Index]& chosen, Variables variables) except -1 nogil:
        cdef Index k, v, size = self.ops.itemsize
        cdef int group
        if <Index>chosen.size() > MAX_SCAN - 2 * SCAN_STEP:
            with gil:
                raise RuntimeError("The working set is too large for the scans.")
        self.members.clear()
        self.positions.clear()
        for group in range(2):
            for k in range(<Index>chosen.size()):
                v = chosen[k]
                if variables.group_of(v) == group:
                    self.members.push_back(v)
                    self.positions.push_back(variables.row_of(v))
            self.edges[group + 1] = round_up(self.members.size(), SCAN_STEP)
            self.members.resize(self.edges[group + 1], -1)
            self.positions.resize(self.edges[group + 1], variables.row_of(chosen[0]))
        self.beta.assign(self.edges[2], 0)
        self.lower.assign(self.edges[2], 0)
        self.upper.assign(self.edges[2], 0)
        self.stride = round_up(self.edges[2], LANES) + SCAN_STEP  # so that a column does not fall in one cache set
        cdef Index row_bytes = self.stride * size
        cdef char* end = self.memory.reserve((self.edges[2] + 4) * row_bytes) + self.edges[2] * row_bytes
        self.scan = Scan(end, end + row_bytes, end + 2 * row_bytes, end + 3 * row_bytes)
        self.places.clear()
        if self.positions != self.loaded_positions:
            self.loaded_positions.clear()  # in case the kernel raises
            self.blocks.fill(self.positions.data(), self.edges[2], self.memory.data, self.stride)
            self.loaded_positions = self.positions
        self.places.assign(variables.n_rows if <Index>chosen.size() == variables.count else 0, 0)
        for k in range(0 if self.places.empty() else self.edges[2]):
            self.places[self.positions[k]] = k
        return 0

    cdef int add_rows(self, const vector[Index]& rows, const double* weights, double* fitted) except -1 nogil:
        """fitted += K[:, rows] @ weights, from a block that is the whole of K."""
        cdef vector[int32_t] places = vector[int32_t](rows.size())
        cdef vector[double] sums = vector[double](round_up(self.edges[2], LANES))
        cdef size_t k
        for k in range(rows.size()):
            places[k] = self.places[rows[k]]
        self.ops.add_rows(self.memory.data, self.stride, places.data(), weights, rows.size(), sums.size(), sums.data())
        for k in range(self.places.size()):
            fitted[k] += sums[self.places[k]]
        return 0
