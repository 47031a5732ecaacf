"""Cholesky factors, on the vector primitives.

LAPACK would do, but its results vary with its number of threads, it cannot be interrupted, and it gives up at a bad
pivot where the solvers want only to leave that variable out.
"""

import numpy as np

from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from kernelsvm._runtime.primitives cimport LANES, PRODUCT, REGISTER_ROWS, Primitives, Task, pieces, round_up
from kernelsvm._runtime.core cimport Buffer, Scratch, own_part, primitives

from kernelsvm._runtime import costs
from kernelsvm._runtime.core import aligned_matrix

cdef const Primitives* ops = primitives(False)
cdef double CYCLES_PER_PRODUCT = costs.MULTIPLY_ADD_CYCLES
# This is the cost of finding one column of a band.
cdef double BAND_CYCLES = CYCLES_PER_PRODUCT * LANES * LANES
cdef Index PANEL_STRIDE = workspace_stride(LANES)
# A pivot is clearly negative if it is this many times the least pivot, which is about the rounding error.
cdef double CLEARLY_NEGATIVE = 1e5

cdef enum:
    # This many right-hand sides share each read of a row of the factor.
    SOLVED_TOGETHER = 8


def workspace(Index n_rows, Index n_columns):
    """Return a zeroed matrix with the padding that these routines need."""
    return aligned_matrix(np.zeros, n_rows + REGISTER_ROWS, workspace_stride(n_columns))


cdef Index workspace_stride(Index n_columns) noexcept nogil:
    # One more cache line per row keeps a column from falling into a single cache set.
    return round_up(n_columns, LANES) + 8


# This is the job out[first:n, first:width] += left[:depth]' right[:depth], in and above the diagonal tiles.
cdef struct Product:
    const Primitives* ops
    const char* left
    const char* right
    char* out
    Index stride, depth, first, n, width


cdef void add_panel(void* context, Index task, int thread) noexcept nogil:
    cdef const Product* p = <const Product*>context
    # The longest panels go first, so that the threads finish together.
    cdef Index column = p.width - (task + 1) * LANES, size = p.ops.itemsize
    cdef Index count = min(p.n, column + LANES) - p.first
    p.ops.add_products(p.left + p.first * size, p.stride, p.right + column * size, p.stride, p.depth, count,
                       p.out + (p.first * p.stride + column) * size, p.stride, LANES)


cdef int run_product(Product* p, Threads threads) except -1 nogil:
    cdef double cycles = CYCLES_PER_PRODUCT * p.depth * (p.n - p.first) * (p.width - p.first) / 2
    return run(add_panel, p, (p.width - p.first) // LANES, cycles, threads)


cdef int run(Task task, void* context, Index count, double cycles, Threads threads) except -1 nogil:
    cdef Index index
    if threads is not None:
        return threads.run(task, context, count, cycles)
    for index in range(count):
        task(context, index, 0)
    return 0


cdef double factor_cycles(double n) noexcept nogil:
    """The nominal cost of `factorise`: the products at half their peak rate, and the eliminations between them."""
    return 2 * CYCLES_PER_PRODUCT * n * n * n / 6 + CYCLES_PER_PRODUCT * LANES * n * n / 2


cdef Index factorise(real* A, Index stride, Index n, const double* least_pivot, real* scratch,
                     Threads threads) except -1 nogil:
    """Overwrite the upper triangle of a `workspace` with R, where R' R = A, and any further columns b with R'^-1 b.

    A variable whose pivot is too small is left out: its row becomes zero. A clearly negative pivot changes its sign,
    which adds to the diagonal of an indefinite A. Return the number of pivots of both kinds.

    `scratch` has room for LANES rows, or n if that is fewer. If `threads` is None, the caller does all the work.
    """
    cdef const Primitives* own_ops = primitives(real is float)
    cdef Index number, first, last, end, i, k, n_bad = 0, width = stride - stride % LANES
    cdef Product product
    cdef Band band
    cdef real* row
    cdef real scale
    # Each band of rows is eliminated on its own, and then one product takes it out of all the later rows.
    for number in range(pieces(n, LANES)):
        first, last, end = number * LANES, min(n, (number + 1) * LANES), (number + 1) * LANES
        for i in range(first, last):
            row = A + i * stride
            for k in range(first, i):
                own_ops.add_multiple(row + i, A + k * stride + i, end - i, -A[k * stride + i])
            n_bad += not row[i] > least_pivot[i]
            if row[i] < -CLEARLY_NEGATIVE * least_pivot[i]:
                row[i] = -row[i]
            scale = <real>(1 / sqrt(row[i])) if row[i] > least_pivot[i] else 0
            band.scales[i - first] = scale
            for k in range(i, end):
                row[k] *= scale
        band.ops, band.corner, band.negated = own_ops, A + first * stride + first, scratch + first
        band.stride, band.height = stride, last - first
        run(solve_panel, &band, (width - end) // LANES, BAND_CYCLES * (width - end), threads)
        if last < n:
            product = Product(own_ops, <char*>scratch, <char*>(A + first * stride), <char*>A, stride, last - first,
                              last, n, width)
            run_product(&product, threads)
    return n_bad


# This is a band whose square `corner` has been factored, with the scale of each of its rows. The rest of the band's
# rows are found from that, and are also written to `negated`.
cdef struct Band:
    const Primitives* ops
    void* corner
    void* negated
    Index stride, height
    double[LANES] scales


cdef void solve_panel(void* context, Index task, int thread) noexcept nogil:
    cdef const Band* band = <const Band*>context
    cdef Index column = (task + 1) * LANES
    if band.ops.itemsize == sizeof(float):
        substitute(band, <float*>band.corner + column, <float*>band.negated + column, band.stride)
    else:
        substitute(band, <double*>band.corner + column, <double*>band.negated + column, band.stride)


cdef void substitute(const Band* band, real* panel, real* negated, Index stride) noexcept nogil:
    """panel = corner'^-1 panel, and negated = -panel. The rows of both are `stride` apart."""
    cdef double[LANES] weights, sums
    cdef Index i, k
    for i in range(band.height):
        for k in range(i):
            weights[k] = -(<const real*>band.corner)[k * band.stride + i]
        for k in range(LANES):
            sums[k] = panel[i * stride + k]
        band.ops.add_rows(panel, stride, NULL, weights, i, LANES, sums)
        for k in range(LANES):
            panel[i * stride + k] = <real>(band.scales[i] * sums[k])
            negated[i * stride + k] = -panel[i * stride + k]


cdef void back_substitute(const double* R, Index stride, Index n, double* X, Index count) noexcept nogil:
    """x = R^-1 x for each of the `count` rows of X, with zeros for the variables left out."""
    cdef Index i, k
    cdef double known
    cdef double* x
    for i in range(n - 1, -1, -1):
        for k in range(count):
            x = X + k * n
            ops.dense_row(PRODUCT, x + i + 1, R + i * stride + i + 1, 1, n - i - 1, &known)
            x[i] = (x[i] - known) / R[i * stride + i] if R[i * stride + i] else 0


# This is the job x = (R' R)^-1 x for each of the `count` rows of X.
cdef struct Solves:
    const double* R
    Index stride, n
    double* X
    Index count


cdef void solve_group(void* context, Index task, int thread) noexcept nogil:
    cdef const Solves* job = <const Solves*>context
    cdef Index i, k, count = min(<Index>SOLVED_TOGETHER, job.count - task * SOLVED_TOGETHER)
    cdef double* X = job.X + task * SOLVED_TOGETHER * job.n
    cdef const double* pivot
    cdef double* x
    for i in range(job.n):
        pivot = job.R + i * job.stride + i
        for k in range(count):
            x = X + k * job.n + i
            x[0] = x[0] / pivot[0] if pivot[0] else 0
            ops.add_multiple(x + 1, pivot + 1, job.n - i - 1, -x[0])
    back_substitute(job.R, job.stride, job.n, X, count)


# Each task finds a panel of the columns of R'^-1 in its thread's scratch memory, and keeps their squared lengths. If
# there is an `inverse`, with rows of `n` values, the columns are also written there.
cdef struct Inversion:
    double* R
    Index stride, n
    double* squared_lengths
    double* inverse
    Scratch scratch


cdef void invert_panel(void* context, Index task, int thread) noexcept nogil:
    cdef const Inversion* job = <const Inversion*>context
    cdef double* negated = <double*>own_part(job.scratch, thread)
    cdef double* columns = negated + LANES * PANEL_STRIDE
    cdef double* corner
    cdef Band band
    # The rows above the panel's diagonal are zero, so only the `n` from there on take part.
    cdef Index number, first, i, k, n = job.n - task * LANES
    memset(columns, 0, (n + REGISTER_ROWS) * PANEL_STRIDE * sizeof(double))
    for i in range(min(n, <Index>LANES)):
        columns[i * PANEL_STRIDE + i] = 1
    for number in range(pieces(n, LANES)):
        first, corner = number * LANES, job.R + (task + number) * LANES * (job.stride + 1)
        band.ops, band.corner, band.stride, band.height = ops, corner, job.stride, min(<Index>LANES, n - first)
        for i in range(band.height):
            band.scales[i] = 1 / corner[i * job.stride + i]
        substitute(&band, columns + first * PANEL_STRIDE, negated, PANEL_STRIDE)
        for i in range(band.height):
            for k in range(LANES):
                job.squared_lengths[task * LANES + k] += negated[i * PANEL_STRIDE + k] * negated[i * PANEL_STRIDE + k]
        for i in range(first, first + band.height if job.inverse else first):
            memcpy(job.inverse + (task * LANES + i) * job.n + task * LANES, columns + i * PANEL_STRIDE,
                   min(n, <Index>LANES) * sizeof(double))
        ops.add_products(corner + band.height, job.stride, negated, PANEL_STRIDE, band.height, n - first - band.height,
                         columns + (first + band.height) * PANEL_STRIDE, PANEL_STRIDE, LANES)


cdef Index factorise_workspace(double[:, ::1] A, Index n, Threads threads, double least_share) except -1:
    """Do as `factorise`, where a pivot is too small if it is within the given share of its diagonal entry."""
    cdef Buffer memory = Buffer()
    cdef Index i, n_bad, scratch_size = min(n, <Index>LANES) * A.shape[1]
    cdef double* scratch = <double*>memory.reserve((scratch_size + n) * sizeof(double))
    cdef double* least_pivot = scratch + scratch_size
    memset(scratch, 0, scratch_size * sizeof(double))
    for i in range(n):
        least_pivot[i] = least_share * A[i, i]
    with nogil:
        n_bad = factorise(&A[0, 0], A.shape[1], n, least_pivot, scratch, threads)
    return n_bad


cdef int solve_once(double[:, ::1] A, Index n, double* x, Threads threads) except -1:
    """x = A^-1 x, as a `Cholesky` would find it."""
    cdef Solves job = Solves(&A[0, 0], A.shape[1], n, x, 1)
    factorise_workspace(A, n, threads, DBL_EPSILON)
    solve_group(&job, 0, 0)
    return 0


cdef class Cholesky:
    """Solves with the first n rows and columns of a `workspace`, which it overwrites.

    An unknown is left out, and gets zero, if its pivot is within `least_share` of its diagonal entry.
    """

    cdef double[:, ::1] R
    cdef Index n
    cdef Threads threads
    # This counts the pivots that were too small or negative.
    cdef readonly Index n_bad_pivots

    def __init__(self, matrix, Index n, Threads threads, double least_share=DBL_EPSILON):
        self.R, self.n, self.threads = matrix, n, threads
        self.n_bad_pivots = factorise_workspace(self.R, n, threads, least_share)

    def left_out(self):
        """Return the numbers of the unknowns that were left out."""
        return np.flatnonzero(np.diagonal(self.R)[:self.n] == 0)

    def solve(self, B):
        """Return A^-1 B, for a vector or a matrix."""
        solutions = np.array(np.transpose(B), np.float64, order="C")
        cdef double[:, ::1] X = np.atleast_2d(solutions)
        assert X.shape[1] == self.n
        cdef Solves job = Solves(&self.R[0, 0], self.R.shape[1], self.n, &X[0, 0], X.shape[0])
        with nogil:
            run(solve_group, &job, pieces(job.count, SOLVED_TOGETHER), <double>job.count * job.n * job.n, self.threads)
        return solutions.T

    def inverse_diagonal(self):
        """Return the diagonal of A^-1, which holds the squared lengths of the columns of R'^-1. No pivot may be bad."""
        return self.invert(NULL)

    def inverse_factor(self):
        """Return R'^-1, which is lower triangular. No pivot may be bad."""
        cdef double[:, ::1] inverse = np.zeros((self.n, self.n))
        self.invert(&inverse[0, 0])
        return inverse.base

    cdef invert(self, double* inverse):
        assert not self.n_bad_pivots and self.threads is not None
        cdef double[::1] diagonal = np.zeros(round_up(self.n, LANES))
        cdef Buffer memory = Buffer()
        cdef Scratch scratch
        memory.divide(&scratch, self.threads.size, (LANES + self.n + REGISTER_ROWS) * PANEL_STRIDE * sizeof(double))
        cdef Inversion job = Inversion(&self.R[0, 0], self.R.shape[1], self.n, &diagonal[0], inverse, scratch)
        with nogil:
            self.threads.run(invert_panel, &job, pieces(self.n, LANES), factor_cycles(self.n))
        return diagonal.base[:self.n]
