"""The weighted Gram matrix of chosen rows of Z = [[X, Y] - centre, bias], for a dense X in either order.

Each row is gathered once. Threads take shares of narrow rows, with a sum for each share. They gather a slab of wide
rows together, and then take blocks of the one sum. Either way, results do not depend on the number of threads.
"""

import numpy as np

cimport cython
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from kernelsvm._linalg.cholesky cimport workspace_stride
from kernelsvm._runtime.core cimport Buffer, Scratch, count_shares, own_part, primitives
from kernelsvm._runtime.primitives cimport (
    CACHE_LINE, LANES, REGISTER_ROWS, Primitives, pieces, prefetch, real, round_up,
)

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
    # Columns lie far apart too. A task gathers enough rows to use whole cache lines of them.
    COLUMNS_AHEAD = 4
    TASK_ROWS = 32
    # The rows are dealt into at most so many shares, each with this many cycles of work for each entry of its sum.
    MOST_SHARES = 16
    CYCLES_PER_ENTRY = 64
    # A matrix of more columns than this is too large to have a sum for each share.
    SHARED_WIDTH = 320


cdef struct Block:
    Index row, column, height, width


def add_dense_gram(X, rows, weights, gram, double bias, Threads threads, centre=None, Y=None):
    """Add ``Z[rows]' diag(weights) Z[rows]`` to the upper triangle of `gram`, which is a Cholesky workspace."""
    is_by_column = not X.flags.c_contiguous
    assert Y is None or len(Y) == len(X)
    add_gram_of(Points(X.T if is_by_column else X), is_by_column, Y, centre, bias, rows, weights, gram, threads)


cdef add_gram_of(Points points, bint is_by_column, const double[:, ::1] Y, const double[::1] centre, double bias,
                 const Index[::1] rows, const double[::1] weights, double[:, ::1] gram, Threads threads):
    """Do as `add_dense_gram`, where the points are X's rows or its columns."""
    cdef DenseGram task = DenseGram.__new__(DenseGram)
    task.points, task.is_by_column, task.Y, task.bias = points, is_by_column, Y, bias
    task.rows, task.weights, task.threads = rows, weights, threads
    task.lay_out()
    assert weights.shape[0] == rows.shape[0] and (centre is None or centre.shape[0] == task.d)
    assert gram.shape[0] > task.d + REGISTER_ROWS and gram.shape[1] >= round_up(task.d + 1, LANES)
    task.centre.assign(task.d, 0)
    if centre is not None:
        memcpy(task.centre.data(), &centre[0], task.d * sizeof(double))
    cdef Index size = gram.shape[0] * gram.shape[1], most_shares = MOST_SHARES if task.d < SHARED_WIDTH else 1
    cdef Index n_shares = count_shares(rows.shape[0] * task.row_cycles, CYCLES_PER_ENTRY * size, most_shares)
    if n_shares == 1:
        task.add_to(gram[None, :, :])
    else:
        sums = np.zeros((n_shares, gram.shape[0], gram.shape[1]))
        task.add_to(sums)
        np.asarray(gram)[:] += sums.sum(axis=0)


@cython.final
cdef class DenseGram:
    """Z[rows]' diag(weights) Z[rows]. Y may be None."""

    # The points are the columns of X, if it is column-major.
    cdef Points points
    cdef bint is_by_column
    cdef const double[:, ::1] Y
    cdef Threads threads
    cdef const Index[::1] rows
    cdef const double[::1] weights
    cdef vector[double] centre
    cdef double bias, row_cycles
    # X has `n_features` columns and [X, Y] has `d`. Gathered rows are `stride` apart.
    cdef Index n_features, d, stride
    # These cover the upper triangle. One of no width stands for the constant column. A product adds whole REGISTER_ROWS
    # and BLOCK_WIDTH, but what spills from a block falls below the diagonal or is zero, and meets no other block.
    cdef vector[Block] blocks
    # Each share has a sum, and its constant column apart, which could otherwise need blocks of its own.
    cdef double[:, :, :] sums
    cdef vector[double] totals
    # The slab holds the rows at the positions from `first` up to `stop`.
    cdef double* slab
    cdef Index first, stop
    cdef Scratch scratch

    cdef lay_out(self):
        self.n_features = self.points.matrix.n_rows if self.is_by_column else self.points.matrix.n_features
        self.d = self.n_features + (0 if self.Y is None else self.Y.shape[1])
        self.stride, self.row_cycles = workspace_stride(self.d), (self.d + BLOCK_WIDTH) * self.d / 16.0
        cdef Index row, column, end
        self.blocks.push_back(Block(0, self.d, self.d, 0))
        for column in range(0, self.d, BLOCK_WIDTH):
            end = min(self.d, column + BLOCK_WIDTH)
            for row in range(0, end, BLOCK_ROWS):
                self.blocks.push_back(Block(row, column, min(<Index>BLOCK_ROWS, end - row), end - column))

    cdef add_to(self, double[:, :, :] sums):
        """Add an equal share of the rows to the upper triangle of each of these Cholesky workspaces."""
        cdef Index j, share, n_shares = sums.shape[0]
        cdef Index slab_rows = LAYER * max(2, SLAB_VALUES // (LAYER * self.stride)) if n_shares == 1 else 0
        cdef Buffer slab_memory = Buffer(), thread_memory = Buffer()
        self.sums = sums
        self.totals.assign(n_shares * self.stride, 0)
        self.slab = <double*>slab_memory.reserve(min(slab_rows, self.rows.shape[0]) * self.stride * sizeof(double))
        thread_memory.divide(&self.scratch, self.threads.size,
                             LAYER * (BLOCK_WIDTH + (0 if slab_rows else self.stride)) * sizeof(double))
        with nogil:
            if slab_rows:
                self.add_slabs(slab_rows)
            else:
                self.threads.run(share_task, <void*>self, n_shares, self.rows.shape[0] * self.row_cycles)
        for share in range(n_shares):
            for j in range(self.d + 1):
                sums[share, j, self.d] += self.bias * self.totals[share * self.stride + j]

    cdef int add_slabs(self, Index slab_rows) except -1 nogil:
        cdef Index slab, count
        for slab in range(pieces(self.rows.shape[0], slab_rows)):
            self.first, self.stop = slab * slab_rows, min((slab + 1) * slab_rows, self.rows.shape[0])
            count = self.stop - self.first
            self.threads.run(gather_task, <void*>self, pieces(count, TASK_ROWS), count * self.d)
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
        cdef Index count = self.rows.shape[0], n_shares = self.sums.shape[0]
        cdef Index first = count * share // n_shares, stop = count * (share + 1) // n_shares
        cdef double* layer = panel + LAYER * BLOCK_WIDTH
        while first < stop:
            self.gather(first, min(<Index>LAYER, stop - first), layer)
            for block in self.blocks:
                self.add_block(block, layer, first, stop, share, panel)
            first += LAYER

    cdef void gather_slab_rows(self, Index offset) noexcept nogil:
        cdef Index first = self.first + offset
        self.gather(first, min(<Index>TASK_ROWS, self.stop - first), self.slab + offset * self.stride)

    cdef void gather(self, Index first, Index count, double* Z) noexcept nogil:
        """Write the centred rows of [X, Y] at some positions, padded with zeros."""
        cdef Index i, j
        if self.points.matrix.is_double:
            gather_features(self, <const double*>self.points.matrix.dense, first, count, Z)
        else:
            gather_features(self, <const float*>self.points.matrix.dense, first, count, Z)
        for i in range(count):
            for j in range(self.n_features, self.d):
                Z[i * self.stride + j] = self.Y[self.rows[first + i], j - self.n_features] - self.centre[j]
            memset(Z + i * self.stride + self.d, 0, (round_up(self.d, LANES) - self.d) * sizeof(double))

    cdef void add_block(self, Block block, const double* layer, Index first, Index stop, Index share,
                        double* panel) noexcept nogil:
        """Add to one block of a share's sum the layer of gathered rows that begins at the position `first`."""
        cdef Index i, count = min(<Index>LAYER, stop - first)
        cdef const double* weights = &self.weights[first]
        cdef double* totals = &self.totals[share * self.stride]
        cdef double weight = 0
        if not block.width:
            ops.add_rows(layer, self.stride, NULL, weights, count, round_up(self.d, LANES), totals)
            for i in range(count):
                weight += weights[i]
            totals[self.d] += self.bias * weight
            return
        for i in range(count):
            scale(layer + i * self.stride + block.column, weights[i], panel + i * BLOCK_WIDTH)
        ops.add_products(layer + block.row, self.stride, panel, BLOCK_WIDTH, count, block.height,
                         &self.sums[share, block.row, block.column], self.sums.shape[2], block.width)


cdef void gather_features(DenseGram gram, const real* X, Index first, Index count, double* Z) noexcept nogil:
    cdef const Index* rows = &gram.rows[first]
    cdef const double* centre = gram.centre.data()
    cdef Index i, j, d = gram.n_features, stride = gram.stride, length = gram.points.matrix.n_features
    cdef Index per_line = CACHE_LINE // sizeof(real), last = gram.rows.shape[0] - 1 - first
    cdef const real* x
    if gram.is_by_column:
        for j in range(d):
            for i in range(pieces(count, per_line)):
                prefetch(X + min(j + COLUMNS_AHEAD, d - 1) * length + rows[i * per_line])
            for i in range(count):
                Z[i * stride + j] = X[j * length + rows[i]] - centre[j]
    else:
        for i in range(count):
            for j in range(min(pieces(d, per_line), <Index>LINES_AHEAD)):
                prefetch(X + rows[min(i + ROWS_AHEAD, last)] * d + j * per_line)
            x = X + rows[i] * d
            for j in range(d):
                Z[i * stride + j] = x[j] - centre[j]


cdef inline void scale(const double* x, double weight, double* out) noexcept nogil:
    cdef Index j
    for j in range(BLOCK_WIDTH):
        out[j] = weight * x[j]


cdef void share_task(void* gram, Index share, int thread) noexcept nogil:
    (<DenseGram>gram).add_share(share, <double*>own_part((<DenseGram>gram).scratch, thread))


cdef void gather_task(void* gram, Index task, int thread) noexcept nogil:
    (<DenseGram>gram).gather_slab_rows(task * TASK_ROWS)


cdef void block_task(void* gram, Index block, int thread) noexcept nogil:
    (<DenseGram>gram).add_slab_block(block, <double*>own_part((<DenseGram>gram).scratch, thread))
