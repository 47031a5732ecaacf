"""The update of the whole gradient: K beta += K times the change in beta, for only the variables that moved."""

import numpy as np

cimport cython

from kernelsvm._solver.kernel_cache cimport balance
from kernelsvm._solver.limits cimport UPDATE

from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._solver.dual import per_row


@cython.final
cdef class GradientUpdater:
    """Gives variables new values, and keeps K beta and the cache's knowledge of free variables in step with them."""

    def __init__(self, KernelCache cache, WorkingSet work, const double[::1] sqrt_diagonal):
        self.cache, self.work, self.sqrt_diagonal = cache, work, sqrt_diagonal
        # Float32 columns and weight vectors have more accurate ways to form their sums.
        self.reads_block = not (cache.float32 or cache.K.has_weight_vector)

    cdef void begin(self, Variables variables) noexcept:
        """Take up the variables of a new problem."""
        cdef Index v
        self.variables = variables
        self.cache.is_free[:] = False
        for v in range(variables.count):
            if variables.is_free(v):
                self.mark_free(v)

    cdef double commit(self, const Index* members, const double* values, Index count,
                       const double* multipliers) except? -1 nogil:
        """Move the members, where -1 is padding, to the values. Return the fall in the objective."""
        self.assign(members, values, count)
        cdef double rate_before = self.rate_of_gain(multipliers)
        self.update_K_beta()
        # The objective is quadratic, so its mean rate along the change is that of the two ends.
        return (rate_before + self.rate_of_gain(multipliers)) / 2

    cdef commit_shrunk(self, const Index[::1] members, const double[::1] values, positions, K_beta):
        """Commit the solution of a shrunk problem, which already has `K_beta` for its own rows `positions`."""
        self.assign(&members[0], &values[0], members.shape[0])
        whole, n_rows = np.asarray(self.variables.K_beta), self.variables.n_rows
        if self.cache.recomputing_pays(self.moved_rows.data(), self.moved.size(), n_rows - len(positions)):
            outside = np.delete(np.arange(n_rows, dtype=np.intp), positions)
            whole[outside] += self.cache.sum_rows_at(self.moved_rows.data(), self.changes.data(), self.moved.size(),
                                                     outside)
        else:
            with nogil:
                self.update_K_beta()
        whole[positions] = K_beta[:len(positions)]
        self.cache.stats.lap(UPDATE)

    cdef add_change(self, const double[::1] before, const double[::1] after, double[::1] K_beta):
        """K_beta += K @ (after - before), for two values of beta."""
        cdef Index v
        self.moved_rows.clear()
        self.changes.clear()
        for v in range(min(before.shape[0], after.shape[0])):
            if after[v] != before[v]:
                self.note_change(v % self.sqrt_diagonal.shape[0], after[v] - before[v])
        if self.symmetry_pays():
            self.add_by_symmetry(np.asarray(K_beta))
        else:
            with nogil:
                self.cache.add_rows(self.moved_rows.data(), self.changes.data(), self.changes.size(), &K_beta[0])
        self.cache.stats.lap(UPDATE)

    cdef bint symmetry_pays(self) except -1:
        """Tell whether so many rows changed that their own block matters, and no other shortcut applies."""
        if self.changes.size() < max(costs.SYMMETRIC_VARIABLES, costs.SYMMETRIC_SHARE * self.cache.rows.shape[0]):
            return False
        K = self.cache.K
        return not (self.cache.keeps_bound_rows or K.locality or K.has_weight_vector) and is_on("symmetric_start")

    cdef add_by_symmetry(self, K_beta):
        """Add the changes, computing only half of the kernel values among their own rows."""
        cdef Index k, count = self.changes.size()
        cdef vector[Index] order = range(count)
        cdef Index[::1] positions = np.empty(count, np.intp)
        cdef double[:, ::1] weights = np.empty((1, count))
        balance(order, self.changes.data())
        for k in range(count):
            positions[k], weights[0, k] = self.moved_rows[order[k]], self.changes[order[k]]
        # Float32 holds the weights whatever their size, in units of the largest.
        cache, rows, unit = self.cache, np.asarray(self.cache.rows), np.abs(weights).max()
        product = cache.K.symmetric_product(rows[positions], cache.threads, cache.float32, store=False, split=False)
        K_beta[positions] += unit * product.multiply(weights.base / unit)[0]
        cache.stats.evaluations += count * (count + 1) // 2
        cache.stats.cycles += cache.columns.sweep_cycles(count, count) / 2
        if len(others := np.delete(np.arange(len(rows), dtype=np.intp), positions)):
            K_beta[others] += cache.sum_rows_at(&positions[0], &weights[0, 0], count, others)

    cdef product_at(self, const double[::1] beta, positions):
        """Return K beta at the rows `positions`, computed afresh."""
        coef = per_row(np.asarray(beta), self.sqrt_diagonal.shape[0])
        cdef const Index[::1] support = np.flatnonzero(coef)
        cdef const double[::1] weights = coef[support]
        values = self.cache.sum_rows_at(&support[0], &weights[0], support.shape[0], positions)
        self.cache.stats.lap(UPDATE)
        return values

    cdef int assign(self, const Index* members, const double* values, Index count) except -1 nogil:
        cdef Index k, v
        cdef bint was_free
        self.moved.clear()
        self.moved_rows.clear()
        self.changes.clear()
        self.n_reworked = 0
        for k in range(count):
            v = members[k]
            if v >= 0 and values[k] != self.variables.beta[v]:
                self.moved.push_back(v)
                self.note_change(self.variables.row_of(v), values[k] - self.variables.beta[v])
                was_free = self.variables.is_free(v)
                self.variables.assign(v, values[k])
                self.n_reworked += was_free and self.variables.is_free(v)
                self.mark_free(v)
        return 0

    cdef int note_change(self, Index row, double change) except -1 nogil:
        self.moved_rows.push_back(row)
        self.changes.push_back(change)
        self.cache.stats.record_change(change * self.sqrt_diagonal[row])
        return 0

    cdef int update_K_beta(self) except -1 nogil:
        cdef double* K_beta = &self.variables.K_beta[0]
        if self.reads_block and not self.work.row_in_block.empty():
            self.work.add_rows(self.moved_rows, self.changes.data(), K_beta)
        else:
            self.cache.add_rows(self.moved_rows.data(), self.changes.data(), self.moved.size(), K_beta)
        self.cache.stats.lap(UPDATE)
        return 0

    cdef double rate_of_gain(self, const double* multipliers) noexcept nogil:
        """Return how fast the objective falls along the last change. The multipliers only keep the terms small."""
        cdef double rate = 0
        cdef Index k, v
        for k in range(<Index>self.moved.size()):
            v = self.moved[k]
            rate += self.changes[k] * (self.variables.neg_gradient(v) - multipliers[self.variables.group_of(v)])
        return rate

    cdef void mark_free(self, Index v) noexcept nogil:
        cdef Index row = self.variables.row_of(v), other_side = row + self.variables.count - self.variables.n_rows
        self.cache.is_free[row] = self.variables.is_free(row) or self.variables.is_free(other_side)
