"""The weighted Gram matrix of chosen rows of Z = [[X, Y] - centre, bias], for a dense X.

Each row is gathered once. Threads take shares of narrow rows, with a sum for each share. They gather a slab of wide
rows together, and then take blocks of the one sum. Either way, results do not depend on the number of threads.
"""

import numpy as np

cimport cython
from libc.string cimport memset
from libcpp.vector cimport vector

from kernelsvm._kernels.points cimport Matrix, Points
from kernelsvm._linalg.cholesky cimport workspace_stride
from kernelsvm._runtime.core cimport Buffer, Threads, primitives
from kernelsvm._runtime.primitives cimport CACHE_LINE, LANES, Index, Primitives, pieces, prefetch, real, round_up

cdef const Primitives* ops = primitives(False)

cdef enum:
    # One matrix product takes a layer of so many rows. It forms a block of the sum, which has up to the second number
    # of rows. Both are multiples of REGISTER_ROWS. Narrow blocks follow the diagonal closely.
    LAYER = 96
    BLOCK_ROWS = 192
    BLOCK_WIDTH = LANES // 2
    # A slab holds about this many values, and at least two layers.
    SLAB_VALUES = 1 << 16
    # The chosen rows are scattered, so the first cache lines of each are fetched some rows early.
    ROWS_AHEAD = 4
    LINES_AHEAD = 8


cdef struct Block:
    Index row, column, height, width


def gram_row_cycles(Index width):
    """Return the nominal cost of adding one row's products."""
    return (width + BLOCK_WIDTH) * width / 16.0


@cython.final
cdef class DenseGram:
    """Z[rows]' diag(weights) Z[rows]. Y and the centre may be None."""

    cdef Points points
    cdef const double[:, ::1] Y
    cdef Threads threads
    cdef const Index[::1] rows
    cdef const double[::1] weights, centre
    cdef double bias, row_cycles
    # [X, Y] has `d` columns, and gathered rows are `stride` apart.
    cdef Index d, stride
    # These cover the upper triangle. One of no width stands for the constant column. A product adds whole REGISTER_ROWS
    # and BLOCK_WIDTH, but what spills from a block falls below the diagonal or is zero, and meets no other block.
    cdef vector[Block] blocks
    # Each share has a sum, and its constant column apart, which could otherwise need blocks of its own.
    cdef double[:, :, ::1] sums
    cdef double[:, ::1] totals
    # The slab holds the rows at the positions from `first` up to `stop`. Each thread has `scratch_size` values.
    cdef double* slab
    cdef double* scratch
    cdef Index first, stop, scratch_size

    def __init__(self, Points points, Y, centre, double bias, rows, weights, Threads threads):
        self.points, self.Y, self.bias = points, Y, bias
        self.d = points.matrix.n_features + (0 if Y is None else Y.shape[1])
        self.centre = np.zeros(self.d) if centre is None else centre
        self.rows, self.weights, self.threads = rows, weights, threads
        self.stride, self.row_cycles = workspace_stride(self.d), gram_row_cycles(self.d)
        assert len(self.centre) == self.d and (Y is None or len(Y) == points.matrix.n_rows)
        cdef Index row, column, end
        self.blocks.push_back(Block(0, self.d, self.d, 0))
        for column in range(0, self.d, BLOCK_WIDTH):
            end = min(self.d, column + BLOCK_WIDTH)
            for row in range(0, end, BLOCK_ROWS):
                self.blocks.push_back(Block(row, column, min(<Index>BLOCK_ROWS, end - row), end - column))

    def add_to(self, double[:, :, ::1] sums):
        """Add an equal share of the rows to the upper triangle of each of these Cholesky workspaces."""
        cdef Index j, share, n_shares = sums.shape[0]
        cdef Index slab_rows = LAYER * max(2, SLAB_VALUES // (LAYER * self.stride)) if n_shares == 1 else 0
        cdef Buffer memory = Buffer()
        self.sums, self.totals = sums, np.zeros((n_shares, self.stride))
        self.scratch_size = LAYER * (BLOCK_WIDTH + (0 if slab_rows else self.stride))
        self.slab = <double*>memory.reserve(
            (slab_rows * self.stride + self.threads.size * self.scratch_size) * sizeof(double)
        )
        self.scratch = self.slab + slab_rows * self.stride
        with nogil:
            if slab_rows:
                self.add_slabs(slab_rows)
            else:
                self.threads.run(share_task, <void*>self, n_shares, self.rows.shape[0] * self.row_cycles)
        for share in range(n_shares):
            for j in range(self.d):
                sums[share, j, self.d] += self.bias * self.totals[share, j]
        sums[0, self.d, self.d] += self.bias * self.bias * np.sum(self.weights)

    cdef int add_slabs(self, Index slab_rows) except -1 nogil:
        cdef Index slab, count
        for slab in range(pieces(self.rows.shape[0], slab_rows)):
            self.first, self.stop = slab * slab_rows, min((slab + 1) * slab_rows, self.rows.shape[0])
            count = self.stop - self.first
            self.threads.run(gather_task, <void*>self, count, count * self.d)
            self.threads.run(block_task, <void*>self, self.blocks.size(), count * self.row_cycles)
        return 0

    cdef void add_slab_block(self, Index block, double* panel) noexcept nogil:
        cdef Index first = self.first
        cdef const double* layer
        while first < self.stop:
            layer = self.slab + (first - self.first) * self.stride
            self.add_block(self.blocks[block], layer, first, self.stop, 0, panel)
            first += LAYER

    cdef void add_share(self, Index share, double* panel) noexcept nogil:
        cdef Block block
        cdef Index i, count = self.rows.shape[0], n_shares = self.sums.shape[0]
        cdef Index first = count * share // n_shares, stop = count * (share + 1) // n_shares
        cdef double* layer = panel + LAYER * BLOCK_WIDTH
        while first < stop:
            for i in range(min(<Index>LAYER, stop - first)):
                self.gather(first + i, layer + i * self.stride)
            for block in self.blocks:
                self.add_block(block, layer, first, stop, share, panel)
            first += LAYER

    cdef void gather(self, Index position, double* z) noexcept nogil:
        cdef const Matrix* X = &self.points.matrix
        cdef Index j, size = X.n_features * (sizeof(double) if X.is_double else sizeof(float))
        cdef Index later = self.rows[min(position + ROWS_AHEAD, self.rows.shape[0] - 1)]
        cdef const char* x = <const char*>X.dense + self.rows[position] * size
        for j in range(min(pieces(size, CACHE_LINE), <Index>LINES_AHEAD)):
            prefetch(<const char*>X.dense + later * size + j * CACHE_LINE)
        memset(z + self.d, 0, (round_up(self.d, LANES) - self.d) * sizeof(double))
        if X.is_double:
            subtract(<const double*>x, &self.centre[0], X.n_features, z)
        else:
            subtract(<const float*>x, &self.centre[0], X.n_features, z)
        for j in range(X.n_features, self.d):
            z[j] = self.Y[self.rows[position], j - X.n_features] - self.centre[j]

    cdef void add_block(self, Block block, const double* layer, Index first, Index stop, Index share,
                        double* panel) noexcept nogil:
        """Add to one block of a share's sum the layer of gathered rows that begins at the position `first`."""
        cdef Index i, count = min(<Index>LAYER, stop - first)
        cdef const double* weights = &self.weights[first]
        if not block.width:
            ops.add_rows(layer, self.stride, NULL, weights, count, round_up(self.d, LANES), &self.totals[share, 0])
            return
        for i in range(count):
            scale(layer + i * self.stride + block.column, weights[i], panel + i * BLOCK_WIDTH)
        ops.add_products(layer + block.row, self.stride, panel, BLOCK_WIDTH, count, block.height,
                         &self.sums[share, block.row, block.column], self.sums.shape[2], block.width)

    cdef inline double* scratch_of(self, int thread) noexcept nogil:
        return self.scratch + thread * self.scratch_size


cdef inline void subtract(const real* x, const double* centre, Index count, double* out) noexcept nogil:
    cdef Index j
    for j in range(count):
        out[j] = x[j] - centre[j]


cdef inline void scale(const double* x, double weight, double* out) noexcept nogil:
    cdef Index j
    for j in range(BLOCK_WIDTH):
        out[j] = weight * x[j]


cdef void share_task(void* gram, Index share, int thread) noexcept nogil:
    (<DenseGram>gram).add_share(share, (<DenseGram>gram).scratch_of(thread))


cdef void gather_task(void* gram, Index i, int thread) noexcept nogil:
    (<DenseGram>gram).gather((<DenseGram>gram).first + i, (<DenseGram>gram).slab + i * (<DenseGram>gram).stride)


cdef void block_task(void* gram, Index block, int thread) noexcept nogil:
    (<DenseGram>gram).add_slab_block(block, (<DenseGram>gram).scratch_of(thread))
