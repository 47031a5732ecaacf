"""C-SVC on pairs of small classes, one after another without the GIL.

A small pair fits in one working set, so it needs no selection, cache or shrinking: only its block of K and SMO's steps.
Its KKT gap is then recomputed from scratch. A pair that is slow to converge, or in which rounding could matter, is left
for the full solver to finish.

The fits of a search differ only in their bounds. They share each block, and start from the solution for the last C.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs, isfinite
from libc.string cimport memset
from libcpp.vector cimport vector

from kernelsvm._kernels.columns cimport KernelColumns, Sink
from kernelsvm._runtime.primitives cimport SCAN_STEP, Index, round_up
from kernelsvm._smo cimport run_steps
from kernelsvm._solver.kernel_cache cimport charged_sweep
from kernelsvm._solver.limits cimport BLOCK, STEPS, Limits
from kernelsvm._solver.working_set cimport DIAGONAL, NEG_GRADIENT, WorkingSet, set_masks
from kernelsvm._training.platt cimport Sigmoid, sigmoid_for

from kernelsvm._runtime import costs
from kernelsvm._runtime.core import TIER
from kernelsvm._solver import dual
from kernelsvm._training import calibration, dual_solver

cdef Index FOLDS = calibration.FOLDS, SPARE_STEPS = costs.SMALL_PAIR_STEPS
cdef Index STEPS_PER_ROW = costs.SMALL_PAIR_STEPS_PER_ROW, TINY_ROWS = dual_solver.TINY_ROWS
cdef double FOLD_TOL = calibration.FOLD_TOL, SNAP = dual.SNAP, TINY_TIGHTENING = dual_solver.TINY_TIGHTENING
cdef double ROUNDOFF = dual_solver.ROUNDOFF, TRIVIAL_ERROR = dual_solver.TRIVIAL_ERROR
cdef double MOST_IMBALANCE = dual_solver.MOST_IMBALANCE
cdef bint VECTORISED = TIER != "baseline"
# The steps aim at this share of tol, which leaves room for the rounding of their running gradient.
cdef double AIM = 0.9
# Tiny pairs are solved far past tol, as in the full solver, unless there are more pairs than this.
cdef Index FEW_PAIRS = 10


# This is a record of `function_table.FIGURES`.
cdef packed struct Figures:
    double is_fitted, intercept, kkt_gap, objective, duality_gap, squared_norm, iterations, A, B


# This points into the arrays of a `SmallFit`.
cdef struct Fit:
    const double* bounds
    double* coef
    Figures* figures
    double growth


@cython.final
cdef class SmallPairSolver:
    """Fills in the fits' tables for the pairs of at most `most_rows` rows. One thread at a time may use it.

    Parameters
    ----------
    K : KernelMatrix
    pairs : Pairs
    fits : list of SmallFit
        The caller must keep them for as long as the solver is in use.
    folding : tuple or None
        If probabilities are wanted: each row's place in a random order of its class, and its sample weight.
    """

    cdef KernelColumns columns
    cdef WorkingSet work
    cdef Limits limits
    cdef const Index[::1] members, starts, ranks
    cdef const double[::1] sample_weights
    cdef vector[Fit] fits
    cdef double tol
    cdef Index most_rows, n_training_rows
    cdef bint calibrates, has_few_pairs
    # The pair under way has `count` rows, of which the first `n_positive` are of the first class.
    cdef Index count, n_positive
    cdef vector[Index] rows, folds
    cdef vector[char*] block_rows
    # These hold a number for each of its rows.
    cdef double[::1] y, K_beta, held_out_values, counts

    def __init__(self, K, pairs, fits, double tol, Index most_rows, folding, Limits limits):
        self.columns, self.work, self.limits = K.columns(None, limits.threads), WorkingSet(None), limits
        self.members, self.starts, self.tol, self.most_rows = pairs.members, pairs.starts, tol, most_rows
        cdef const double[::1] bounds
        cdef double[:, ::1] coef
        cdef Figures[::1] figures
        for bounds, table, growth in fits:
            coef, figures = table.coef, table.figures
            self.fits.push_back(Fit(&bounds[0], &coef[0, 0], &figures[0], growth))
            self.n_training_rows, self.has_few_pairs = coef.shape[1], figures.shape[0] <= FEW_PAIRS
        self.calibrates = folding is not None
        if self.calibrates:
            self.ranks, self.sample_weights = folding
        cdef double[:, ::1] vectors = np.empty((4, most_rows))
        self.y, self.K_beta, self.held_out_values, self.counts = vectors[0], vectors[1], vectors[2], vectors[3]
        self.work.grow(most_rows)
        self.rows.resize(most_rows)
        self.folds.resize(most_rows)
        cdef Index v
        for v in range(self.work.capacity):
            self.block_rows.push_back(self.work.address(v))

    def solve(self, Index begin, Index step):
        """Solve each pair whose first class is in ``range(begin, n_classes, step)``, until the deadline."""
        cdef Index second, index, first = begin, n_classes = self.starts.shape[0] - 1
        with nogil:
            while first < n_classes and self.limits.stats.mark <= self.limits.deadline:
                index = first * (2 * n_classes - first - 1) // 2
                for second in range(first + 1, n_classes):
                    self.solve_pair(first, second, index + second - first - 1)
                first += step

    cdef int solve_pair(self, Index first, Index second, Index index) except -1 nogil:
        cdef Index k
        cdef bint is_fitted = False
        self.n_positive = self.starts[first + 1] - self.starts[first]
        self.count = self.n_positive + self.starts[second + 1] - self.starts[second]
        if self.count > self.most_rows or self.limits.stats.mark > self.limits.deadline:
            return 0
        self.load(first, second)
        cdef double tightening = TINY_TIGHTENING if self.count <= TINY_ROWS and self.has_few_pairs else 1
        for k in range(<Index>self.fits.size()):
            self.limits.threads.poll()
            if is_fitted and self.fits[k].growth:
                self.start_from_last(self.fits[k].bounds, self.fits[k].growth)
            else:
                self.start_from_zero(self.fits[k].bounds, -1)
            is_fitted = self.optimise(self.tol, tightening, &self.fits[k].figures[index])
            if is_fitted or self.fits[k].figures[index].iterations:
                self.store(first, second, self.fits[k].coef)
            if is_fitted and self.calibrates:
                is_fitted = self.calibrate(self.fits[k].bounds, tightening, &self.fits[k].figures[index])
            self.fits[k].figures[index].is_fitted = is_fitted
        self.limits.stats.lap(STEPS)
        return 0

    cdef int load(self, Index first, Index second) except -1 nogil:
        """Gather a pair's rows and its block of K."""
        cdef Index v, size = round_up(self.count, SCAN_STEP)
        for v in range(self.count):
            if v < self.n_positive:
                self.y[v], self.rows[v] = 1, self.members[self.starts[first] + v]
            else:
                self.y[v], self.rows[v] = -1, self.members[self.starts[second] + v - self.n_positive]
        self.columns.set_targets(self.rows.data(), self.count)
        charged_sweep(self.columns, self.rows.data(), self.count, Sink(NULL, NULL, self.block_rows.data(), size, True),
                      self.limits.stats)
        for v in range(self.count, size):
            memset(self.block_rows[v], 0, size * sizeof(double))
            self.work.beta[v] = self.work.lower[v] = self.work.upper[v] = 0
        self.work.edges[1] = self.work.edges[2] = size
        self.limits.stats.lap(BLOCK)
        return 0

    cdef void start_from_zero(self, const double* bounds, Index fold) noexcept nogil:
        """Take up new bounds, holding out a fold unless it is -1."""
        cdef Index v
        cdef double bound
        for v in range(self.count):
            bound = self.y[v] * bounds[self.rows[v]] if fold < 0 or self.folds[v] != fold else 0
            self.work.beta[v], self.work.lower[v], self.work.upper[v] = 0, min(bound, 0), max(bound, 0)
            self.K_beta[v] = 0

    cdef void start_from_last(self, const double* bounds, double growth) noexcept nogil:
        """Take up wider bounds. The last solution grows with them if most of its support vectors are bounded."""
        cdef Index v, n_support = 0, n_bounded = 0
        cdef double beta, bound
        for v in range(self.count):
            beta = self.work.beta[v]
            n_support += beta != 0
            n_bounded += beta != 0 and beta == self.work.lower[v] + self.work.upper[v]
        cdef bint is_bounded, grows = 2 * n_bounded > n_support
        for v in range(self.count):
            beta, bound = self.work.beta[v], self.y[v] * bounds[self.rows[v]]
            if grows:
                # Rounding must neither free a bounded variable nor take one past its bound.
                is_bounded = beta == self.work.lower[v] + self.work.upper[v] or fabs(growth * beta) > fabs(bound)
                self.work.beta[v], self.K_beta[v] = bound if is_bounded else growth * beta, growth * self.K_beta[v]
            self.work.lower[v], self.work.upper[v] = min(bound, 0), max(bound, 0)

    cdef bint optimise(self, double tol, double tightening, Figures* figures) noexcept nogil:
        """Take SMO's steps from the start. Tell whether the result is surely optimal."""
        cdef double[:, ::1] block = self.work.float64_block
        cdef Index v, vectors = self.work.capacity
        for v in range(self.work.edges[2]):
            block[vectors + NEG_GRADIENT, v] = self.y[v] - self.K_beta[v] if v < self.count else 0
            block[vectors + DIAGONAL, v] = block[v, v]
            set_masks(self.work, block, v)
        cdef long long most = min(SPARE_STEPS + STEPS_PER_ROW * self.count, self.limits.max_iterations)
        cdef long long steps = run_steps(self.work, AIM * tightening * tol, most, VECTORISED)
        figures[0] = Figures(1, 0, 0, 0, 0, 0, steps, 0, 0)
        if steps == most or not self.recompute(tol):
            return False
        self.summarise(figures)
        return figures.kkt_gap <= tol and isfinite(figures.intercept + figures.duality_gap)

    cdef bint recompute(self, double tol) noexcept nogil:
        """Snap beta to its bounds, and compute K beta afresh. Tell whether rounding is far too small to matter."""
        cdef double* beta = &self.work.beta[0]
        cdef double* K_beta = &self.K_beta[0]
        cdef const double* row
        cdef double bound, total = 0, size = 0, largest = 0, largest_diagonal = 0
        cdef Index v
        for v in range(self.count):
            largest, K_beta[v] = max(largest, fabs(beta[v])), 0
        for v in range(self.count):
            bound, row = self.work.lower[v] + self.work.upper[v], <const double*>self.block_rows[v]
            if min(fabs(beta[v]), fabs(bound - beta[v])) <= SNAP * largest:
                beta[v] = bound if fabs(bound - beta[v]) < fabs(beta[v]) else 0
            total, size, largest_diagonal = total + beta[v], size + fabs(beta[v]), max(largest_diagonal, fabs(row[v]))
            if beta[v]:
                self.work.ops.add_multiple(K_beta, row, self.count, beta[v])
        return fabs(total) <= MOST_IMBALANCE * size and ROUNDOFF * (size * largest_diagonal + 1) <= TRIVIAL_ERROR * tol

    cdef void summarise(self, Figures* figures) noexcept nogil:
        """Do for one pair what `Variables.summarise` does."""
        cdef double beta, g, max_up = -INFINITY, min_low = INFINITY, free_total = 0
        cdef Index v, n_free = 0
        for v in range(self.count):
            beta, g = self.work.beta[v], self.y[v] - self.K_beta[v]
            max_up = max(max_up, g if beta < self.work.upper[v] else -INFINITY)
            min_low = min(min_low, g if beta > self.work.lower[v] else INFINITY)
            if self.work.lower[v] < beta < self.work.upper[v]:
                free_total, n_free = free_total + g, n_free + 1
        figures.kkt_gap = max(max_up - min_low, 0)
        figures.intercept = free_total / n_free if n_free else (max_up + min_low) / 2
        for v in range(self.count):
            beta, g = self.work.beta[v], self.y[v] - self.K_beta[v] - figures.intercept
            figures.squared_norm += beta * self.K_beta[v]
            figures.objective += beta * (self.K_beta[v] / 2 - self.y[v])
            figures.duality_gap += max((self.work.lower[v] + self.work.upper[v]) * g, 0) - beta * g

    cdef void store(self, Index first, Index second, double* coef) noexcept nogil:
        """Copy beta to a table's coefficients."""
        cdef Index v, row_of_coef
        for v in range(self.count):
            row_of_coef = second - 1 if v < self.n_positive else first
            coef[row_of_coef * self.n_training_rows + self.rows[v]] = self.work.beta[v]

    cdef bint calibrate(self, const double* bounds, double tightening, Figures* figures) noexcept nogil:
        """Fit the sigmoid to `calibration.held_out_values`. Tell whether every fold could be solved here."""
        cdef Index v, fold, held_positive, held_negative, n_negative = self.count - self.n_positive
        cdef Figures part
        for v in range(self.count):
            self.folds[v] = (self.ranks[self.rows[v]] + (n_negative if v < self.n_positive else 0)) % FOLDS
            self.held_out_values[v] = self.K_beta[v] + figures.intercept
            self.counts[v] = self.sample_weights[self.rows[v]]
        for fold in range(min(FOLDS, self.count)):
            held_positive = held_negative = 0
            for v in range(self.count):
                held_positive += self.folds[v] == fold and v < self.n_positive
                held_negative += self.folds[v] == fold and v >= self.n_positive
            if held_positive == self.n_positive or held_negative == n_negative:
                continue
            self.start_from_zero(bounds, fold)
            if not self.optimise(max(self.tol, FOLD_TOL), tightening, &part):
                return False
            for v in range(self.count):
                if self.folds[v] == fold:
                    self.held_out_values[v] = self.K_beta[v] + part.intercept
        cdef Sigmoid sigmoid = sigmoid_for(&self.held_out_values[0], &self.y[0], &self.counts[0], self.count)
        figures.A, figures.B = sigmoid.A, sigmoid.B
        return True
