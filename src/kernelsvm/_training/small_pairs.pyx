"""C-SVC and nu-SVC on pairs of small classes, one after another without the GIL.

The fits of a search differ only in their bounds. They share each block, and start from the solution for the last C.
"""

cimport cython
from libcpp.vector cimport vector

from kernelsvm._runtime.primitives cimport LANES, Index, round_up
from kernelsvm._solver.limits cimport STEPS, Limits
from kernelsvm._training.small_dual cimport Figures, SmallDual
from kernelsvm._training.platt cimport Sigmoid, sigmoid_for, tol_for_folds

from kernelsvm._solver import dual
from kernelsvm._training import calibration, dual_solver, formulations

cdef Index FOLDS = calibration.FOLDS, TINY_ROWS = dual_solver.TINY_ROWS
cdef double SNAP = dual.SNAP, TINY_TIGHTENING = dual_solver.TINY_TIGHTENING
cdef double TIGHTENING = formulations.TIGHTENING, LEAST_SEPARATION = formulations.LEAST_SEPARATION
# Outside this range, the square of a coefficient could underflow or overflow.
cdef double LEAST_MASS = 1e-100, MOST_MASS = 1e100
# Tiny pairs are solved far past tol, as in the full solver, unless there are more pairs than this.
cdef Index FEW_PAIRS = 10


# This points into the arrays of a `SmallFit`.
cdef struct Fit:
    const double* weights
    double* coef
    Figures* figures
    double C, nu, growth


def small_entries(const Index[::1] sizes, Index most_rows):
    """Return the number of entries in the blocks of all the small pairs, in whole panels, given each class's size."""
    cdef Index first, second, size, entries = 0
    for second in range(sizes.shape[0]):
        for first in range(second):
            size = sizes[first] + sizes[second]
            entries += size * round_up(size, LANES) if size <= most_rows else 0
    return entries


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

    cdef SmallDual dual
    cdef Limits limits
    cdef const Index[::1] members, starts, ranks
    cdef const double[::1] sample_weights
    cdef vector[Fit] fits
    cdef double tol
    cdef Index most_rows, n_training_rows
    cdef bint calibrates, has_few_pairs
    # The pair under way is solved to this share of tol. Its function's coefficients are beta divided by `scale`.
    cdef double tightening, scale
    # These hold a number for each of its variables. The weights are y times those of the rows in `weighted_by`.
    cdef vector[double] y, weights, held_out_values, counts
    cdef vector[Index] folds
    cdef const double* weighted_by

    def __init__(self, K, pairs, fits, double tol, Index most_rows, bint float32, folding, Limits limits):
        self.members, self.starts, self.tol, self.most_rows = pairs.members, pairs.starts, tol, most_rows
        cdef const double[::1] weights
        cdef double[:, ::1] coef, figures
        for weights, table, C, nu, growth in fits:
            coef, figures = table.coef, table.figures
            self.fits.push_back(Fit(&weights[0], &coef[0, 0], <Figures*>&figures[0, 0], C, nu, growth))
            self.n_training_rows, self.has_few_pairs = coef.shape[1], figures.shape[0] <= FEW_PAIRS
        self.dual, self.limits = SmallDual(K, most_rows, self.fits[0].nu > 0, float32, limits), limits
        self.calibrates = folding is not None
        if self.calibrates:
            self.ranks, self.sample_weights = folding
        self.y.resize(self.dual.rows.size())
        self.weights.resize(self.dual.rows.size())
        self.held_out_values.resize(self.dual.rows.size())
        self.counts.resize(self.dual.rows.size())
        self.folds.resize(self.dual.rows.size())

    def solve(self, Index begin, Index end):
        """Solve the pairs with the numbers in ``range(begin, end)``, until the deadline."""
        cdef Index index, first = 0, second = begin + 1, n_classes = self.starts.shape[0] - 1
        with nogil:
            for index in range(begin, end):
                while second >= n_classes:
                    first += 1
                    second -= n_classes - first - 1
                self.solve_pair(first, second, index)
                second += 1

    cdef int solve_pair(self, Index first, Index second, Index index) except -1 nogil:
        cdef Index n_positive = self.starts[first + 1] - self.starts[first]
        cdef Index k, v, n_negative = self.starts[second + 1] - self.starts[second]
        cdef Figures* figures
        if n_positive + n_negative > self.most_rows or self.limits.stats.mark > self.limits.deadline:
            return 0
        self.dual.load(&self.members[self.starts[first]], n_positive, &self.members[self.starts[second]], n_negative)
        for v in range(self.dual.count):
            self.y[v] = (v < n_positive) - (v >= self.dual.split)
            self.dual.linear_term[v] = self.y[v] * (not self.dual.by_sign)
        self.tightening = TINY_TIGHTENING if n_positive + n_negative <= TINY_ROWS and self.has_few_pairs else 1
        self.weighted_by = NULL
        for k in range(<Index>self.fits.size()):
            self.limits.threads.poll()
            figures = &self.fits[k].figures[index]
            self.set_bounds(&self.fits[k], -1)
            figures.is_fitted = self.optimise(self.fits[k].nu, self.fits[k].growth, self.tol, figures)
            if figures.is_fitted or figures.iterations:
                self.store(first, second, self.fits[k].coef)
            if figures.is_fitted and self.calibrates:
                figures.is_fitted = self.calibrate(&self.fits[k], figures)
        self.limits.stats.lap(STEPS)
        return 0

    cdef void set_bounds(self, const Fit* fit, Index fold) noexcept nogil:
        """State the bounds of a fit, holding out a fold unless it is -1."""
        cdef Index v
        if fit.weights != self.weighted_by:
            self.weighted_by = fit.weights
            for v in range(self.dual.count):
                self.weights[v] = fit.weights[self.dual.rows[v]] * self.y[v]
        for v in range(self.dual.count):
            self.dual.bounds[v] = fit.C * self.weights[v] if fold < 0 or self.folds[v] != fold else 0

    cdef bint optimise(self, double nu, double growth, double tol, Figures* figures) except -1 nogil:
        """Solve within those bounds. Tell whether the result is surely optimal."""
        figures[0], self.scale = Figures(0, 0, 0, 0, 0, 0, 0, 0, 0), 1
        if growth:
            self.dual.start_from_last(growth)
        else:
            self.dual.start_from_zero()
        return self.find_nearest_points(nu, tol, figures) if nu else self.reach(tol, figures)

    cdef bint reach(self, double tol, Figures* figures) except -1 nogil:
        return self.dual.optimise(tol, self.tightening, self.limits.max_iterations, figures)

    cdef bint find_nearest_points(self, double nu, double tol, Figures* figures) except -1 nogil:
        """Do as `formulations._nearest_points` does, where nu is feasible and the margin is clear of rounding."""
        cdef double[2] totals = [0, 0]
        cdef Index v
        for v in range(self.dual.count):
            totals[v >= self.dual.split] += self.y[v] * self.dual.bounds[v]
        cdef double half_width, wanted, mass = min(nu * (totals[0] + totals[1]) / 2, totals[0], totals[1])
        cdef double goal = max(tol, TIGHTENING) * min(1, self.dual.largest_value * mass)
        if not (LEAST_MASS <= mass <= MOST_MASS and nu * (totals[0] + totals[1]) / 2 <= mass * (1 + SNAP)):
            return False
        self.dual.fill(mass, goal)
        while True:
            if not self.reach(goal, figures):
                return False
            half_width = (self.dual.multipliers[1] - self.dual.multipliers[0]) / 2
            wanted = tol * min(1, half_width) / 2
            if figures.kkt_gap <= max(wanted, 0):
                break
            goal = wanted if half_width > 10 * figures.kkt_gap else max(wanted, TIGHTENING * figures.kkt_gap)
        if not (half_width > LEAST_SEPARATION * self.dual.largest_value * mass and self.dual.is_accurate(wanted)):
            return False
        self.scale = half_width
        figures.intercept /= half_width
        figures.kkt_gap *= 2 / half_width
        figures.squared_norm = figures.squared_norm / half_width / half_width
        figures.duality_gap = figures.duality_gap / half_width / half_width
        figures.objective = figures.squared_norm / 2 - 2 * mass / half_width
        return True

    cdef void store(self, Index first, Index second, double* coef) noexcept nogil:
        """Copy the coefficients that are not zero to a table."""
        cdef Index k, v, row_of_coef
        for k in range(self.dual.n_support):
            v = self.dual.support[k]
            row_of_coef = second - 1 if v < self.dual.split else first
            coef[row_of_coef * self.n_training_rows + self.dual.rows[v]] = self.dual.support_beta[k] / self.scale

    cdef bint calibrate(self, const Fit* fit, Figures* figures) except -1 nogil:
        """Fit the sigmoid to `calibration.held_out_values`. Tell whether every fold could be solved here."""
        cdef Index v, fold, held_positive, held_negative, n_negative = self.dual.count - self.dual.split
        cdef const double* y = self.y.data()
        cdef Figures part
        for v in range(self.dual.count):
            self.folds[v] = (self.ranks[self.dual.rows[v]] + (n_negative if y[v] > 0 else 0)) % FOLDS
            self.held_out_values[v] = self.dual.K_beta[v] / self.scale + figures.intercept
            self.counts[v] = self.sample_weights[self.dual.rows[v]] if y[v] else 0
        cdef double tol = tol_for_folds(self.held_out_values.data(), y, self.dual.count, self.tol)
        for fold in range(min(FOLDS, self.dual.n_first + n_negative)):
            held_positive = held_negative = 0
            for v in range(self.dual.count):
                held_positive += self.folds[v] == fold and y[v] > 0
                held_negative += self.folds[v] == fold and y[v] < 0
            if held_positive == self.dual.n_first or held_negative == n_negative:
                continue
            self.set_bounds(fit, fold)
            if not self.optimise(fit.nu, 0, tol, &part):
                return False
            for v in range(self.dual.count):
                if self.folds[v] == fold:
                    self.held_out_values[v] = self.dual.K_beta[v] / self.scale + part.intercept
        cdef Sigmoid sigmoid = sigmoid_for(self.held_out_values.data(), y, self.counts.data(), self.dual.count)
        figures.A, figures.B = sigmoid.A, sigmoid.B
        return True
