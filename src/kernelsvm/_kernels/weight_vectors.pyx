"""Linear functions evaluated along the rows of X as they lie in memory, or down its columns if they lie so.

Tiles pay only for many functions at many dense rows, which are left to `WeightPanels`.
"""

import numpy as np

cimport cython
from libc.string cimport memset

from kernelsvm._kernels.points cimport Matrix, Points, values_per_row
from kernelsvm._kernels.sparse_rows cimport sparse_dot, sparse_dots
from kernelsvm._runtime.core cimport Buffer, Scratch, Threads, own_part, primitives
from kernelsvm._runtime.primitives cimport LANES, PRODUCT, SIDE_BY_SIDE, Index, Primitives, pieces, real

from kernelsvm._kernels.used_columns import UsedColumns
from kernelsvm._kernels.weight_panels import WeightPanels
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on

cdef const Primitives* ops = primitives(False)

cdef enum:
    # A task takes about this many stored values, which then stay in the L1 cache from one function to the next.
    TASK_VALUES = 4096
    LEAST_TASK_ROWS = 4
    # Down the columns, a task takes this many rows. It reads few enough columns at once for the hardware to foresee.
    COLUMN_ROWS = 8 * LANES
    COLUMNS_AT_ONCE = 8


# The state of one call. It is kept apart from the functions, which many threads may call at once.
cdef struct Call:
    void* functions
    const Matrix* X
    Index task_rows
    # These are the weights `interleaved`, or NULL.
    const double* lines
    double* values
    # Each thread has room for a product with each of a task's rows and, if those are dense float32, for their copy.
    Scratch scratch


# The state of a call on columns, which begin `stride` values apart. Each thread has COLUMN_ROWS sums per function.
cdef struct ColumnCall:
    void* functions
    const char* X
    const Primitives* ops
    Index n_rows, stride
    double* values
    Scratch sums


@cython.final
cdef class WeightVectors:
    """The functions ``X @ W.T + intercept``, in float64.

    If W is read `in_place`, no other form of it outlasts a call, so its owner may go on editing it.
    """

    cdef const double[:, ::1] W
    cdef const double[::1] intercept
    cdef bint in_place
    cdef object lines, panels

    def __init__(self, W, intercept, bint in_place=False):
        self.W = W if in_place else np.array(W, np.float64, order="C")
        self.intercept, self.in_place = np.array(intercept), in_place
        assert len(W) == len(intercept)

    def values(self, X, Threads threads):
        """Return a row of values for each row of X. They may have overflowed."""
        if X.shape[1] != self.W.shape[1]:
            raise ValueError("The queries and the weight vectors differ in width.")
        if self.suits_panels(X):
            panels = self.panels or WeightPanels(self.W, self.intercept)
            self.panels = None if self.in_place else panels
            return panels.values(X, threads)
        if isinstance(X, np.ndarray) and not X.flags.c_contiguous:
            if len(X) < LANES:
                return self.values(np.ascontiguousarray(X), threads)
            return by_column[double](self, X, threads) if X.itemsize == 8 else by_column[float](self, X, threads)
        cdef const double[:, :, ::1] lines = None
        if self.suits_lines(X):
            X, lines = self.side_by_side(X)
        cdef Points points = Points(X)
        cdef const Matrix* matrix = &points.matrix
        cdef double[:, ::1] values = np.empty((matrix.n_rows, self.W.shape[0]))
        cdef double row_size = values_per_row(matrix)
        cdef double cycles = matrix.n_rows * self.W.shape[0] * (costs.LINEAR_ROW_CYCLES + row_size)
        cdef Index task_rows = min(matrix.n_rows, LEAST_TASK_ROWS + <Index>(TASK_VALUES / (SIDE_BY_SIDE + row_size)))
        cdef Index row_values = 1 if matrix.is_double or matrix.sparse else 1 + matrix.n_features
        cdef Buffer memory = Buffer()
        cdef Scratch scratch
        memory.divide(&scratch, threads.size, task_rows * row_values * sizeof(double))
        cdef Call call = Call(<void*>self, matrix, task_rows, NULL, &values[0, 0], scratch)
        if lines is not None:
            call.lines = &lines[0, 0, 0]
        with nogil:
            threads.run(rows_task, &call, pieces(matrix.n_rows, task_rows), cycles)
        return values.base

    cdef bint suits_panels(self, X):
        few_rows = costs.UNPACKED_ROWS if self.in_place else costs.ONE_BY_ONE_ROWS
        if not isinstance(X, np.ndarray) or len(X) <= few_rows:
            return False
        few = costs.FEW_WEIGHT_VECTORS if X.flags.c_contiguous else costs.FEW_WEIGHT_VECTORS_BY_COLUMN
        return is_on("weight_panels") if self.W.shape[0] > few else not is_on("few_weight_vectors")

    cdef bint suits_lines(self, X):
        if isinstance(X, np.ndarray) or 2 * self.W.shape[0] < SIDE_BY_SIDE:
            return False
        return not self.in_place or X.nnz * (self.W.shape[0] - SIDE_BY_SIDE) >= costs.INTERLEAVING_PRODUCTS

    cdef side_by_side(self, X):
        """Return sparse rows and the weights of their columns, `interleaved`."""
        if self.in_place:
            used = UsedColumns(X)
            columns = np.arange(X.shape[1], dtype=np.intp) if used.columns is None else used.columns
            return used.X, interleaved(self.W, columns)
        if self.lines is None:
            self.lines = interleaved(self.W, np.arange(X.shape[1], dtype=np.intp))
        return X, self.lines

    cdef void of_dense_rows(self, const Call* call, Index first, Index count, double* dots) noexcept nogil:
        cdef Index i, p, d = self.W.shape[1], n_functions = self.W.shape[0]
        cdef const double* rows = <const double*>call.X.dense + first * d if call.X.is_double else dots + count
        if not call.X.is_double:
            for i in range(count * d):
                dots[count + i] = (<const float*>call.X.dense)[first * d + i]
        for p in range(n_functions):
            ops.dense_row(PRODUCT, &self.W[p, 0], rows, count, d, dots)
            for i in range(count):
                call.values[(first + i) * n_functions + p] = dots[i] + self.intercept[p]

    cdef void of_columns(self, const ColumnCall* call, Index first, double* sums) noexcept nogil:
        cdef Index row, p, group, k, d = self.W.shape[1], n_functions = self.W.shape[0]
        cdef Index whole = call.n_rows - call.n_rows % LANES, start = first
        cdef Index width = min(<Index>COLUMN_ROWS, whole - first)
        if width <= 0:
            # The last task has the rows that fill no panel, so its panel reaches back over rows of the task before.
            first, start, width = whole, call.n_rows - LANES, LANES
        memset(sums, 0, n_functions * COLUMN_ROWS * sizeof(double))
        for group in range(pieces(d, COLUMNS_AT_ONCE)):
            k = group * COLUMNS_AT_ONCE
            for p in range(n_functions):
                call.ops.add_rows_in_float64(call.X + (k * call.stride + start) * call.ops.itemsize, call.stride,
                                             NULL, &self.W[p, k], min(<Index>COLUMNS_AT_ONCE, d - k), width,
                                             sums + p * COLUMN_ROWS)
        for row in range(first, start + width):
            for p in range(n_functions):
                call.values[row * n_functions + p] = sums[p * COLUMN_ROWS + row - start] + self.intercept[p]

    cdef void of_sparse_rows(self, const Call* call, Index first, Index count) noexcept nogil:
        cdef Index row, p, n_functions = self.W.shape[0]
        for p in range(n_functions):
            for row in range(first, first + count):
                call.values[row * n_functions + p] = sparse_dot(call.X, row, &self.W[p, 0]) + self.intercept[p]

    cdef void of_sparse_rows_in_groups(self, const Call* call, Index first, Index count) noexcept nogil:
        cdef Index group, row, lane, p, n_functions = self.W.shape[0]
        cdef double[SIDE_BY_SIDE] dots
        for group in range(pieces(n_functions, SIDE_BY_SIDE)):
            p = group * SIDE_BY_SIDE
            for row in range(first, first + count):
                sparse_dots(ops, call.X, row, call.lines + p * call.X.n_features, dots)
                for lane in range(min(<Index>SIDE_BY_SIDE, n_functions - p)):
                    call.values[row * n_functions + p + lane] = dots[lane] + self.intercept[p + lane]


cdef interleaved(const double[:, ::1] W, const Index[::1] columns):
    """Return an array whose [group, j] has SIDE_BY_SIDE functions' weights for columns[j], which one load can fetch."""
    cdef double[:, :, ::1] lines = np.empty((pieces(W.shape[0], SIDE_BY_SIDE), columns.shape[0], SIDE_BY_SIDE))
    cdef Index group, j, lane, p
    for group in range(lines.shape[0]):
        for j in range(columns.shape[0]):
            for lane in range(SIDE_BY_SIDE):
                p = group * SIDE_BY_SIDE + lane
                lines[group, j, lane] = W[p, columns[j]] if p < W.shape[0] else 0
    return lines.base


cdef by_column(WeightVectors functions, const real[:, :] X, Threads threads):
    """Return the `values` at a panel of rows or more, whose columns each lie in one piece."""
    assert X.strides[0] == sizeof(real)
    cdef Index n = X.shape[0], n_functions = functions.W.shape[0]
    cdef double[:, ::1] values = np.empty((n, n_functions))
    cdef Buffer memory = Buffer()
    cdef Scratch sums
    memory.divide(&sums, threads.size, n_functions * COLUMN_ROWS * sizeof(double))
    cdef ColumnCall call = ColumnCall(
        <void*>functions, <const char*>&X[0, 0], primitives(real is float), n, X.strides[1] // sizeof(real),
        &values[0, 0], sums,
    )
    with nogil:
        threads.run(columns_task, &call, pieces(n - n % LANES, COLUMN_ROWS) + 1, <double>n * n_functions * X.shape[1])
    return values.base


cdef void columns_task(void* context, Index task, int thread) noexcept nogil:
    cdef const ColumnCall* call = <const ColumnCall*>context
    (<WeightVectors>call.functions).of_columns(call, task * COLUMN_ROWS, <double*>own_part(call.sums, thread))


cdef void rows_task(void* context, Index task, int thread) noexcept nogil:
    cdef const Call* call = <const Call*>context
    cdef Index first = task * call.task_rows, count = min(call.task_rows, call.X.n_rows - first)
    if not call.X.sparse:
        (<WeightVectors>call.functions).of_dense_rows(call, first, count, <double*>own_part(call.scratch, thread))
    elif call.lines:
        (<WeightVectors>call.functions).of_sparse_rows_in_groups(call, first, count)
    else:
        (<WeightVectors>call.functions).of_sparse_rows(call, first, count)
