"""Cholesky factors and their updates, on the vector primitives.

LAPACK would do, but its results vary with its number of threads, it cannot be interrupted, and it gives up at a bad
pivot where the solvers want only to leave that variable out.
"""

import numpy as np

from libc.math cimport sqrt

from kernelsvm._runtime.primitives cimport LANES, PRODUCT, REGISTER_ROWS, Primitives, pieces, round_up
from kernelsvm._runtime.core cimport primitives

cdef const Primitives* ops = primitives(False)
cdef Index STEP = LANES  # rows eliminated between updates of the rest
cdef double CLEARLY_NEGATIVE = 1e5  # times the least pivot, which is about the rounding error
cdef double CYCLES_PER_PRODUCT = 0.15  # near the peak of two 32-byte multiply-adds a cycle


def workspace(Index n_rows, Index n_columns):
    """Return a zeroed matrix with the padding that these routines need."""
    # One more cache line per row keeps a column from falling into a single cache set.
    return np.zeros((n_rows + REGISTER_ROWS, round_up(n_columns, LANES) + 8))


cdef struct Product:
    # out[first:n, first:width] += left[:depth]' right[:depth], in and above the diagonal tiles
    const double* left
    const double* right
    double* out
    Index stride, depth, first, n, width


cdef void add_panel(void* context, Index task, int thread) noexcept nogil:
    cdef const Product* p = <const Product*>context
    cdef Index column = p.width - (task + 1) * LANES  # the longest panels first
    cdef Index count = min(p.n, column + LANES) - p.first
    ops.add_products(p.left + p.first, p.stride, p.right + column, p.stride, p.depth, count,
                     p.out + p.first * p.stride + column, p.stride)


cdef int add_product(Product* p, Threads threads) except -1 nogil:
    cdef double cycles = CYCLES_PER_PRODUCT * p.depth * (p.n - p.first) * (p.width - p.first) / 2
    return threads.run(add_panel, p, (p.width - p.first) // LANES, cycles)


cdef int add_outer_products(const double[:, ::1] rows, Index count, double[:, ::1] A, Index n,
                            Threads threads) except -1 nogil:
    """Add rows[:count]' rows[:count] to the upper triangle of A[:n, :n]. Both are workspaces of one width."""
    cdef Product product = Product(&rows[0, 0], &rows[0, 0], &A[0, 0], A.shape[1], count, 0, n, round_up(n, LANES))
    return add_product(&product, threads)


cdef double factor_cycles(double n) noexcept nogil:
    """The nominal cost of `factorise`: the products at half their peak rate, and the eliminations between them."""
    return 2 * CYCLES_PER_PRODUCT * n * n * n / 6 + CYCLES_PER_PRODUCT * STEP * n * n / 2


cdef int factorise(double[:, ::1] A, Index n, const double[::1] least_pivot, Threads threads) except -1 nogil:
    """Overwrite the upper triangle of a `workspace` with R, where R' R = A, and any further columns b with R'^-1 b.

    A variable whose pivot is too small is left out: its row becomes zero. A clearly negative pivot changes its sign,
    which adds to the diagonal of an indefinite A.
    """
    cdef Index block, first, last, i, k, stride = A.shape[1], width = stride - stride % LANES
    cdef double[:, ::1] negated
    cdef Product product
    cdef double scale
    with gil:
        negated = np.zeros((min(n, STEP), stride))
    for block in range(pieces(n, STEP)):
        first, last = block * STEP, min(n, (block + 1) * STEP)
        for i in range(first, last):
            for k in range(first, i):
                ops.add_multiple(&A[i, i], &A[k, i], width - i, -A[k, i])
            if A[i, i] < -CLEARLY_NEGATIVE * least_pivot[i]:
                A[i, i] = -A[i, i]
            scale = 1 / sqrt(A[i, i]) if A[i, i] > least_pivot[i] else 0
            for k in range(i, width):
                A[i, k] *= scale
                negated[i - first, k] = -A[i, k]
        if last < n:
            product = Product(&negated[0, 0], &A[first, 0], &A[0, 0], stride, last - first, last, n, width)
            add_product(&product, threads)
    return 0


cdef void back_substitute(const double[:, ::1] R, Index n, double* x) noexcept nogil:
    """x = R^-1 x, with zeros for the variables left out."""
    cdef Index i
    cdef double known
    for i in range(n - 1, -1, -1):
        if R[i, i] == 0:
            x[i] = 0
        else:
            ops.dense_row(PRODUCT, x + i + 1, &R[i, i + 1], 1, n - i - 1, &known)
            x[i] = (x[i] - known) / R[i, i]


cdef class Cholesky:
    """Solves with the first n rows and columns of a `workspace`, which it overwrites. Dependent unknowns get zero."""

    cdef double[:, ::1] R
    cdef Index n

    def __init__(self, matrix, Index n, Threads threads):
        cdef const double[::1] least_pivot = np.finfo(float).eps * np.diagonal(matrix)[:n]
        self.R, self.n = matrix, n
        with nogil:
            factorise(self.R, n, least_pivot, threads)

    def solve(self, b):
        """Return A^-1 b."""
        cdef double[::1] x = np.array(b, dtype=np.float64).reshape(self.n)
        cdef Index i
        for i in range(self.n):
            x[i] = x[i] / self.R[i, i] if self.R[i, i] else 0
            ops.add_multiple(&x[i] + 1, &self.R[i, i + 1], self.n - i - 1, -x[i])
        back_substitute(self.R, self.n, &x[0])
        return np.asarray(x)
