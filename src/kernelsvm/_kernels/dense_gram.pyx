"""The weighted products X' [X, Y] over chosen rows, less a centre, for a dense X in either order.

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

from kernelsvm._linalg.cholesky import workspace
from kernelsvm._linalg.triangles import mirrored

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
    # A matrix of more entries than this is too large to have a sum for each share.
    SHARED_ENTRIES = 110_000


cdef struct Block:
    Index row, column, height, width


def dense_moments(X, const double[:, ::1] Y, const double[::1] centre, const double[::1] weights, Threads threads):
    """Return the weighted products and sums of the columns of ``[X, Y] - centre``.

    The products are an upper half, with a row for each column of X. A last row has the square of each column of Y.
    """
    assert Y.shape[0] == len(X)
    cdef DenseGram task = DenseGram.__new__(DenseGram)
    task.is_by_column = not X.flags.c_contiguous
    task.points, task.Y = Points(X.T if task.is_by_column else X), Y
    cdef double[:, ::1] gram = workspace(X.shape[1] + 1, X.shape[1] + Y.shape[1] + 1)
    task.add_to(gram, np.arange(len(X), dtype=np.intp), weights, centre, threads)
    gram[task.n_features, task.n_features:task.d] = task.totals[0, 1, task.n_features:task.d]
    return np.asarray(gram)[:task.n_features + 1, :task.d], np.asarray(task.totals[0, 0, :task.d])


def row_products(Points points, const double[::1] centre, Threads threads):
    """Return the products of all pairs of dense points less `centre`, without a copy of more than a slab of them."""
    cdef DenseGram task = DenseGram.__new__(DenseGram)
    cdef Index n = points.matrix.n_rows, d = points.matrix.n_features
    assert centre.shape[0] == d and not points.matrix.sparse
    # These are the products of the columns of the points' transpose, which is column-major.
    task.points, task.Y, task.is_by_column, task.row_centre = points, None, True, &centre[0]
    gram = workspace(n + 1, n + 1)
    task.add_to(gram, np.arange(d, dtype=np.intp), np.ones(d), None, threads)
    return mirrored(gram[:n, :n])


cdef add_gram_of(Points points, const double[::1] centre, double bias, const Index[::1] rows, const double[::1] weights,
                 double[:, ::1] gram, Threads threads):
    """Add ``Z[rows]' diag(weights) Z[rows]`` to the upper triangle of `gram`, where Z = [points - centre, bias]."""
    cdef DenseGram task = DenseGram.__new__(DenseGram)
    cdef Index j, d = points.matrix.n_features
    task.points, task.Y = points, None
    task.add_to(gram, rows, weights, centre, threads)
    for j in range(d):
        gram[j, d] += bias * task.totals[0, 0, j]
    gram[d, d] += bias * bias * task.totals[0, 0, d]


@cython.final
cdef class DenseGram:
    """X[rows]' diag(weights) [X, Y][rows]. Y may be None."""

    # The points are the columns of X, if it is column-major.
    cdef Points points
    cdef bint is_by_column
    cdef const double[:, ::1] Y
    cdef Threads threads
    cdef const Index[::1] rows
    cdef const double[::1] weights
    cdef vector[double] centre
    # A column-major X may lose this value from each row, in place of the centre from each column.
    cdef const double* row_centre
    cdef double row_cycles
    # X has `n_features` columns and [X, Y] has `d`. Gathered rows are `stride` apart.
    cdef Index n_features, d, stride
    # These cover the upper half. One of no width stands for the `totals`. A product adds whole REGISTER_ROWS and
    # BLOCK_WIDTH, but what spills from a block is zero or falls below the diagonal or X's rows, in no other block.
    cdef vector[Block] blocks
    cdef double[:, :, :] sums
    # Each share has two rows of these: the columns' sums followed by that of the weights, and the squares of Y.
    cdef double[:, :, ::1] totals
    # The slab holds the rows at the positions from `first` up to `stop`.
    cdef double* slab
    cdef Index first, stop
    cdef Scratch scratch

    cdef add_to(self, double[:, ::1] gram, const Index[::1] rows, const double[::1] weights, const double[::1] centre,
                Threads threads):
        """Add the products to a Cholesky workspace, and leave the `totals` of all the rows in those of share 0."""
        self.rows, self.weights, self.threads = rows, weights, threads
        self.lay_out()
        assert weights.shape[0] == rows.shape[0] and (centre is None or centre.shape[0] == self.d)
        assert gram.shape[0] > self.n_features + REGISTER_ROWS and gram.shape[1] >= round_up(self.d + 1, LANES)
        self.centre.assign(self.d, 0)
        if centre is not None:
            memcpy(self.centre.data(), &centre[0], self.d * sizeof(double))
        cdef Index share, size = gram.shape[0] * gram.shape[1]
        cdef Index most_shares = MOST_SHARES if size <= SHARED_ENTRIES else 1
        cdef Index n_shares = count_shares(rows.shape[0] * self.row_cycles, CYCLES_PER_ENTRY * size, most_shares)
        self.sums = gram[None, :, :] if n_shares == 1 else np.zeros((n_shares, gram.shape[0], gram.shape[1]))
        self.totals = np.zeros((n_shares, 2, self.stride))
        self.add_rows()
        for share in range(n_shares if n_shares > 1 else 0):
            ops.add_multiple(&gram[0, 0], &self.sums[share, 0, 0], size, 1)
        for share in range(1, n_shares):
            ops.add_multiple(&self.totals[0, 0, 0], &self.totals[share, 0, 0], 2 * self.stride, 1)

    cdef lay_out(self):
        self.n_features = self.points.matrix.n_rows if self.is_by_column else self.points.matrix.n_features
        self.d = self.n_features + (0 if self.Y is None else self.Y.shape[1])
        self.stride = workspace_stride(self.d)
        self.row_cycles = (self.n_features + BLOCK_WIDTH) * (2 * self.d - self.n_features) / 16.0
        cdef Index row, column, end, bottom
        self.blocks.push_back(Block(0, self.d, self.d, 0))
        for column in range(0, self.d, BLOCK_WIDTH):
            end = min(self.d, column + BLOCK_WIDTH)
            bottom = min(end, self.n_features)
            for row in range(0, bottom, BLOCK_ROWS):
                self.blocks.push_back(Block(row, column, min(<Index>BLOCK_ROWS, bottom - row), end - column))

    cdef add_rows(self):
        """Add an equal share of the rows to each of the sums."""
        cdef Index n_shares = self.sums.shape[0]
        cdef Index slab_rows = LAYER * max(2, SLAB_VALUES // (LAYER * self.stride)) if n_shares == 1 else 0
        cdef Buffer slab_memory = Buffer(), thread_memory = Buffer()
        self.slab = <double*>slab_memory.reserve(min(slab_rows, self.rows.shape[0]) * self.stride * sizeof(double))
        thread_memory.divide(&self.scratch, self.threads.size,
                             LAYER * (BLOCK_WIDTH + (0 if slab_rows else self.stride)) * sizeof(double))
        with nogil:
            if slab_rows:
                self.add_slabs(slab_rows)
            else:
                self.threads.run(share_task, <void*>self, n_shares, self.rows.shape[0] * self.row_cycles)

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
        cdef Index i, j, n_targets = self.d - self.n_features
        cdef const double* centre = self.centre.data() + self.n_features
        cdef const double* y
        cdef double* z
        if self.points.matrix.is_double:
            gather_features(self, <const double*>self.points.matrix.dense, first, count, Z)
        else:
            gather_features(self, <const float*>self.points.matrix.dense, first, count, Z)
        for i in range(count):
            if n_targets:
                y, z = &self.Y[self.rows[first + i], 0], Z + i * self.stride + self.n_features
                for j in range(n_targets):
                    z[j] = y[j] - centre[j]
            memset(Z + i * self.stride + self.d, 0, (round_up(self.d, LANES) - self.d) * sizeof(double))

    cdef void add_block(self, Block block, const double* layer, Index first, Index stop, Index share,
                        double* panel) noexcept nogil:
        """Add to one block of a share's sum the layer of gathered rows that begins at the position `first`."""
        cdef Index i, count = min(<Index>LAYER, stop - first)
        cdef const double* weights = &self.weights[first]
        if not block.width:
            self.add_totals(layer, weights, count, &self.totals[share, 0, 0], &self.totals[share, 1, 0])
            return
        for i in range(count):
            scale(layer + i * self.stride + block.column, weights[i], panel + i * BLOCK_WIDTH)
        ops.add_products(layer + block.row, self.stride, panel, BLOCK_WIDTH, count, block.height,
                         &self.sums[share, block.row, block.column], self.sums.shape[2], block.width)

    cdef void add_totals(self, const double* layer, const double* weights, Index count, double* sums,
                         double* squares) noexcept nogil:
        cdef Index i, j, first_target = self.n_features, d = self.d
        cdef const double* z
        cdef double weight, total = 0
        ops.add_rows(layer, self.stride, NULL, weights, count, round_up(d, LANES), sums)
        for i in range(count):
            weight, z = weights[i], layer + i * self.stride
            total += weight
            for j in range(first_target, d):
                squares[j] += weight * z[j] * z[j]
        sums[d] += total


cdef void gather_features(DenseGram gram, const real* X, Index first, Index count, double* Z) noexcept nogil:
    cdef const Index* rows = &gram.rows[first]
    cdef const double* centre = gram.centre.data()
    cdef const double* row_centre = gram.row_centre
    cdef Index i, j, d = gram.n_features, stride = gram.stride, length = gram.points.matrix.n_features
    cdef Index per_line = CACHE_LINE // sizeof(real), last = gram.rows.shape[0] - 1 - first
    cdef const real* x
    if gram.is_by_column:
        for j in range(d):
            for i in range(pieces(count, per_line)):
                prefetch(X + min(j + COLUMNS_AHEAD, d - 1) * length + rows[i * per_line])
            for i in range(count):
                Z[i * stride + j] = X[j * length + rows[i]] - (row_centre[rows[i]] if row_centre else centre[j])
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
