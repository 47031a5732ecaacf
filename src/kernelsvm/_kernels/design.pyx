"""Products with chosen rows of a design matrix Z = [X, bias], in float64 and without a copy of X.

Rows are dealt into shares whose number depends only on the size of the work. Each share has its own sum, so results
do not depend on the number of threads.
"""

import numpy as np

from libc.string cimport memcpy, memset

from kernelsvm._kernels.dense_gram cimport add_gram_of
from kernelsvm._kernels.points cimport stored_values
from kernelsvm._kernels.sparse_gram cimport add_gram_by_lines
from kernelsvm._kernels.sparse_rows cimport add_values, sparse_add, sparse_dot
from kernelsvm._runtime.core cimport Buffer, Scratch, count_shares, own_part, primitives, share_size, spaced
from kernelsvm._runtime.primitives cimport LANES, pieces, round_up

from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on

cdef const Primitives* ops = primitives(False)

cdef enum:
    # The most partial sums of one product.
    MAX_SHARES = 16
    # A share does this many times the work of clearing its sum and adding it to the others.
    SHARE_WORK = 32
    # Rows that are gathered for one matrix product. It is a multiple of REGISTER_ROWS.
    GATHERED = 96
    # The fixed costs of visiting a row, and of handing out a share.
    ROW_CYCLES = 10
    SHARE_CYCLES = 500


cdef struct Job:
    const Matrix* X
    double bias
    # The chosen rows, and how many of them make a share.
    const Index* rows
    Index count, share
    # What they are multiplied by: `n_given` vectors, or a matrix, with rows `given_stride` apart.
    const double* given
    Index n_given, given_stride
    # The result. Its rows are `stride` apart, and the shares' sums are `share_stride` apart.
    double* out
    Index stride, share_stride
    # A product that is `in_place` keeps the numbers of its rows.
    bint in_place
    Scratch scratch


ctypedef void (*JobTask)(void* job, Index task, int thread) noexcept nogil


cdef class Design:
    """The rows of a checked matrix X, each followed by the constant `bias`.

    Attributes
    ----------
    X : Matrix
    width : int
        The number of columns, with the constant one.
    row_size : float
        The mean number of stored values in a row.
    """

    def __init__(self, X, double bias, Threads threads):
        self.X, self.points = X, Points(X)
        self.bias = bias
        self.threads = threads
        self.width = X.shape[1] + 1
        self.row_size = 1 + stored_values(&self.points.matrix) / <double>max(X.shape[0], 1)

    def project(self, const Index[::1] rows, const double[:, ::1] W):
        """Return W Z[rows]'."""
        out = np.empty((W.shape[0], rows.shape[0]))
        self.project_into(rows, W, out)
        return out

    def combine(self, const Index[::1] rows, const double[:, :] weights):
        """Return weights Z[rows]. Each row of the weights must be contiguous."""
        out = np.empty((weights.shape[0], self.width))
        self.combine_into(rows, weights, out)
        return out

    cdef project_into(self, const Index[::1] rows, const double[:, ::1] W, double[:, :] out):
        """Do as `project`. Each row of `out` must be contiguous."""
        assert W.shape[1] == self.width
        cdef double cycles = W.shape[0] * (self.row_size + ROW_CYCLES)
        cdef Job job = new_job(self, rows, share_size(cycles))
        job.given, job.n_given = &W[0, 0], W.shape[0]
        job.out, job.stride = &out[0, 0], out.strides[0] // <Index>sizeof(double)
        run(self, &job, project_task, self.width, cycles)

    cdef combine_into(self, const Index[::1] rows, const double[:, :] weights, double[:, ::1] out):
        assert weights.shape[1] == rows.shape[0] and (rows.shape[0] < 2 or weights.strides[1] == sizeof(double))
        cdef double work = rows.shape[0] * self.row_size
        cdef Index n_shares = count_shares(work, SHARE_WORK * (self.width + SHARE_CYCLES), MAX_SHARES)
        cdef Index size = weights.shape[0] * self.width
        cdef Job job = new_job(self, rows, pieces(rows.shape[0], n_shares))
        job.given, job.n_given = &weights[0, 0], weights.shape[0]
        job.given_stride = weights.strides[0] // <Index>sizeof(double)
        memset(&out[0, 0], 0, size * sizeof(double))
        add_shares(self, &job, combine_task, self.row_size + ROW_CYCLES, n_shares, &out[0, 0], size)

    cpdef add_gram(self, const Index[::1] rows, const double[::1] weights, double[:, ::1] gram, centre=None):
        """Add Z[rows]' diag(weights) Z[rows] to the upper triangle of `gram`, which is a Cholesky workspace.

        A dense X may first have a `centre` taken off.
        """
        if not self.points.matrix.sparse:
            add_gram_of(self.points, centre, self.bias, rows, weights, gram, self.threads)
            return
        assert weights.shape[0] == rows.shape[0] and gram.shape[0] >= self.width and gram.shape[1] >= self.width
        if self.width >= costs.GRAM_LINE_FEATURES and self.row_size >= costs.GRAM_LINE_VALUES and is_on("gram_lines"):
            add_gram_by_lines(&self.points.matrix, self.bias, rows, weights, gram, self.threads)
            return
        cdef double cycles = self.row_size ** 2
        cdef Index size = gram.shape[0] * gram.shape[1]
        cdef Index n_shares = count_shares(rows.shape[0] * cycles, SHARE_WORK * 2 * size, MAX_SHARES)
        cdef Job job = new_job(self, rows, pieces(rows.shape[0], n_shares))
        job.given, job.stride = &weights[0], gram.shape[1]
        add_shares(self, &job, sparse_gram_task, cycles, n_shares, &gram[0, 0], size)

    def times_triangle(self, const Index[::1] rows, const double[:, ::1] triangle, bint in_place=False):
        """Return X[rows] T, for a dense X and an upper triangular T in a Cholesky workspace.

        With `in_place`, the product replaces those rows of X, which must be distinct and float64, and X is returned.
        """
        cdef Index d = self.width - 1
        assert not self.points.matrix.sparse and triangle.shape[0] >= d and triangle.shape[1] >= round_up(d, LANES)
        cdef double[:, ::1] product = self.X if in_place else np.empty((rows.shape[0], d))
        cdef Job job = new_job(self, rows, GATHERED)
        job.given, job.given_stride = &triangle[0, 0], triangle.shape[1]
        job.out, job.in_place = &product[0, 0], in_place
        run(self, &job, triangle_task, d + GATHERED * (d + LANES), d * d / 16.0)
        return product.base


cdef Job new_job(Design design, const Index[::1] rows, Index share) noexcept:
    cdef Job job
    job.X, job.bias = &design.points.matrix, design.bias
    job.rows, job.count, job.share = &rows[0], rows.shape[0], max(share, 1)
    return job


cdef int run(Design design, Job* job, JobTask task, Index scratch_size, double row_cycles) except -1:
    cdef Buffer memory = Buffer()
    memory.divide(&job.scratch, design.threads.size, 0 if job.X.sparse else scratch_size * sizeof(double))
    with nogil:
        design.threads.run(task, job, pieces(job.count, job.share), job.count * row_cycles)
    return 0


cdef int add_shares(Design design, Job* job, JobTask task, double row_cycles, Index n_shares, double* total,
                    Index size) except -1:
    """Run a job whose shares each add to a sum of their own, and add those to the `total`."""
    if n_shares == 1:
        job.out, job.share_stride = total, 0
        return run(design, job, task, design.width, row_cycles)
    cdef double[:, ::1] sums = np.zeros((n_shares, spaced(size * sizeof(double)) // sizeof(double)))
    job.out, job.share_stride = &sums[0, 0], sums.shape[1]
    run(design, job, task, design.width, row_cycles)
    cdef Index share
    for share in range(n_shares):
        ops.add_multiple(total, &sums[share, 0], size, 1)
    return 0


cdef void project_task(void* context, Index share, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Index i, v, d = job.X.n_features
    cdef double dot
    cdef const double* x = NULL
    cdef const double* w
    for i in range(share * job.share, min((share + 1) * job.share, job.count)):
        if not job.X.sparse:
            x = dense_row(job.X, job.rows[i], <double*>own_part(job.scratch, thread))
        for v in range(job.n_given):
            w = job.given + v * (d + 1)
            dot = sparse_dot(job.X, job.rows[i], w) if job.X.sparse else dense_dot(ops, x, w, d)
            job.out[v * job.stride + i] = dot + job.bias * w[d]


cdef void combine_task(void* context, Index share, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Index i, v, d = job.X.n_features
    cdef double weight
    cdef double* total
    cdef const double* x = NULL
    for i in range(share * job.share, min((share + 1) * job.share, job.count)):
        if not job.X.sparse:
            x = dense_row(job.X, job.rows[i], <double*>own_part(job.scratch, thread))
        for v in range(job.n_given):
            weight = job.given[v * job.given_stride + i]
            if weight != 0:
                total = job.out + share * job.share_stride + v * (d + 1)
                total[d] += weight * job.bias
                if job.X.sparse:
                    sparse_add(job.X, job.rows[i], weight, total)
                else:
                    ops.add_multiple(total, x, d, weight)


cdef void sparse_gram_task(void* context, Index share, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Matrix* X = job.X
    cdef Index i, a, stop, d = X.n_features
    cdef double weighted
    cdef double* gram = job.out + share * job.share_stride
    cdef double* line
    for i in range(share * job.share, min((share + 1) * job.share, job.count)):
        stop = X.starts[job.rows[i] + 1]
        for a in range(X.starts[job.rows[i]], stop):
            weighted = job.given[i] * X.values[a]
            line = gram + X.columns[a] * job.stride
            add_values(X, a, stop, weighted, line)
            line[d] += weighted * job.bias
        gram[d * job.stride + d] += job.given[i] * job.bias * job.bias


cdef void triangle_task(void* context, Index share, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Index first = share * GATHERED, count = min(<Index>GATHERED, job.count - first), d = job.X.n_features
    cdef Index i, j, row, panel, block, column, stop
    cdef double* tile = <double*>own_part(job.scratch, thread)
    cdef double* transposed = tile + GATHERED * LANES
    cdef const double* x
    for i in range(count):
        x = dense_row(job.X, job.rows[first + i], transposed + GATHERED * d)
        for j in range(d):
            transposed[j * GATHERED + i] = x[j]
    for panel in range(pieces(d, LANES)):
        column = panel * LANES
        stop = min(d, column + LANES)
        memset(tile, 0, GATHERED * LANES * sizeof(double))
        for block in range(pieces(stop, GATHERED)):
            j = block * GATHERED
            ops.add_products(transposed + j * GATHERED, GATHERED, job.given + j * job.given_stride + column,
                             job.given_stride, min(<Index>GATHERED, stop - j), count, tile, LANES, LANES)
        for i in range(count):
            row = job.rows[first + i] if job.in_place else first + i
            memcpy(job.out + row * d + column, tile + i * LANES, (stop - column) * sizeof(double))
