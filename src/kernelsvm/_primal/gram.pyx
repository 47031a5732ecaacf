"""The Gram matrix of the rows whose loss is curved, kept up to date by adding and taking away those that change."""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.string cimport memset

from kernelsvm._linalg.vectors cimport is_same
from kernelsvm._primal.features cimport SPAN_ROWS
from kernelsvm._runtime.primitives cimport pieces

from kernelsvm._linalg.cholesky import workspace

# It is summed afresh once the rows that left it may have put this relative error into its diagonal.
cdef double GRAM_ERROR = 1e-8


@cython.final
cdef class Gram:
    """A Cholesky workspace for a problem's `losses`. It begins with no rows."""

    def __init__(self, RowLosses losses, Index width):
        self.losses, self.matrix = losses, workspace(width, width)
        self.n_curved.resize(losses.rows.shape[0])
        self.peaks.resize(width)

    cdef go_on_from(self, Gram other):
        """Copy the matrix of a problem that has the same rows and costs, as the two tend to begin alike."""
        if is_same(other.losses.rows, self.losses.rows) and &other.losses.costs[0] == &self.losses.costs[0]:
            self.matrix[...] = other.matrix
            self.n_curved, self.peaks = other.n_curved, other.peaks

    cdef update(self, Products products, Index[::1] rows, double[::1] weights):
        """Make this the matrix of the rows that are curved now. `rows` and `weights` are room for a span."""
        cdef const int8_t* now = self.losses.n_curved.data()
        cdef const int8_t* before = self.n_curved.data()
        cdef Index i, n_changed = 0, n_now = 0, n_before = 0
        for i in range(self.losses.rows.shape[0]):
            n_changed += now[i] != before[i]
            n_now += now[i] != 0
            n_before += before[i] != 0
        if n_changed < n_now or not n_before:
            self.add_changes(products, rows, weights)
            if self.is_accurate() or not n_before:
                return
        memset(&self.matrix[0, 0], 0, self.matrix.shape[0] * self.matrix.strides[0])
        self.n_curved.assign(self.n_curved.size(), 0)
        self.peaks.assign(self.peaks.size(), 0)
        self.add_changes(products, rows, weights)

    cdef add_changes(self, Products products, Index[::1] rows, double[::1] weights):
        cdef RowLosses losses = self.losses
        cdef Index span, i, j, count, n_rows = losses.rows.shape[0]
        cdef int change
        for span in range(pieces(n_rows, SPAN_ROWS)):
            count = 0
            for i in range(span * SPAN_ROWS, min((span + 1) * SPAN_ROWS, n_rows)):
                change = losses.n_curved[i] - self.n_curved[i]
                rows[count], weights[count] = losses.rows[i], change * losses.costs[i]
                count += change != 0
            if count:
                products.add_gram(rows[:count], weights[:count], self.matrix)
        self.n_curved = losses.n_curved
        for j in range(<Index>self.peaks.size()):
            self.peaks[j] = max(self.peaks[j], self.matrix[j, j])

    cdef bint is_accurate(self) noexcept:
        cdef Index j
        for j in range(<Index>self.peaks.size()):
            # The penalty adds about 1 to the diagonal.
            if not DBL_EPSILON / GRAM_ERROR * self.peaks[j] - self.matrix[j, j] <= 1:
                return False
        return True
