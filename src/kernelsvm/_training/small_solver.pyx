"""The `DualSolver` for a subproblem of few rows, on which the full solver would take longer to set up than to run."""

import numpy as np

cimport cython

from kernelsvm._runtime.primitives cimport LANES, Index, round_up
from kernelsvm._solver.feasible_start cimport first_group_size
from kernelsvm._solver.limits cimport RUNNING, STEPS, Limits
from kernelsvm._training.small_dual cimport Figures, SmallDual

from kernelsvm._runtime import costs
from kernelsvm._solver.dual import DualSolution
from kernelsvm._solver.feasible_start import feasible
from kernelsvm._solver.history import History
from kernelsvm._solver.limits import Outcome
from kernelsvm._training.dual_solver import TINY_ROWS, TINY_TIGHTENING
from kernelsvm._training.range_solver import RangeSolver

cdef object FRESH = History()


@cython.final
cdef class SmallSolver:
    """Solves with a `SmallDual`. From the first problem that it cannot finish, a `RangeSolver` takes over."""

    cdef readonly object K, rows
    cdef readonly Limits limits
    cdef SmallDual small
    cdef object full, n_solves

    def __init__(self, K, rows, Limits limits, n_solves):
        self.K, self.rows, self.limits, self.n_solves = K, rows, limits, n_solves

    @property
    def largest_diagonal(self):
        return self.K.largest_diagonal(self.rows)

    def solve(self, dual, double tol, start):
        """Do as `DualSolver.solve` says."""
        cdef Figures figures = Figures(0, 0, 0, 0, 0, 0, 0, 0, 0)
        cdef double tightening = TINY_TIGHTENING if len(self.rows) <= TINY_ROWS else 1
        cdef bint is_optimal
        if self.full is None and len(dual.bound) <= costs.SMALL_DUAL_VARIABLES and self.limits.reached() == RUNNING:
            self.take_up(dual, tol, start)
            with nogil:
                is_optimal = self.small.optimise(tol, tightening, self.limits.steps_left(), &figures)
            self.limits.stats.iterations += <long long>figures.iterations
            self.limits.stats.lap(STEPS)
            if is_optimal:
                return DualSolution(
                    self.beta(), self.K_beta(), (self.small.multipliers[0], self.small.multipliers[1]),
                    figures.squared_norm, figures.objective, figures.duality_gap, figures.kkt_gap, self.small.rounding,
                    Outcome.CONVERGED, False, FRESH,
                )
            start = self.beta() if self.small.is_accurate(tol) else start
        self.full, self.small = self.full or RangeSolver(self.K, self.rows, self.limits, self.n_solves), None
        return self.full.solve(dual, tol, start)

    cdef take_up(self, dual, double tol, start):
        """Give the `SmallDual` a problem and a feasible start."""
        cdef const double[::1] bound = dual.bound, linear_term = dual.linear_term, beta
        cdef Index v, n_rows = len(self.rows), count = bound.shape[0]
        self.load(bound, dual.by_sign)
        for v in range(count):
            self.small.bounds[self.place(v)], self.small.linear_term[self.place(v)] = bound[v], linear_term[v]
        self.small.total = sum(dual.totals)
        self.small.start_from_zero()
        if isinstance(start, DualSolution):
            beta = feasible(dual, start.beta, start.K_beta[:n_rows])
        elif start is not None or any(dual.totals):
            beta = feasible(dual, np.zeros(count) if start is None else start, np.zeros(n_rows))
        else:
            return
        for v in range(count):
            self.small.work.beta[self.place(v)] = beta[v]
        self.small.recompute(tol)

    cdef load(self, const double[::1] bound, bint by_sign):
        """Compute the block of K, unless the last problem's will serve."""
        cdef const Index[::1] rows = self.rows
        cdef SmallDual small
        cdef Index n_rows = rows.shape[0], count = bound.shape[0], n_first = n_rows
        if by_sign and count == n_rows:
            n_first = max(1, first_group_size(&bound[0], count))
        if self.small is None or (self.small.by_sign, self.small.n_first) != (by_sign, n_first):
            # Should the kernel raise, no block is kept.
            self.small = None
            small = SmallDual(self.K, count, by_sign, False, self.limits)
            if count > n_rows:
                small.load(&rows[0], n_rows, NULL, n_rows)
            else:
                small.load(&rows[0], n_first, &rows[0] + n_first, n_rows - n_first)
            self.small = small

    cdef inline Index place(self, Index v) noexcept:
        """Return where a variable lies in the block, which has padding between its groups."""
        return v if v < self.small.n_first else v - self.small.n_first + self.small.split

    cdef beta(self):
        cdef double[::1] beta = np.empty(self.small.count - self.small.split + self.small.n_first)
        cdef Index v
        for v in range(beta.shape[0]):
            beta[v] = self.small.work.beta[self.place(v)]
        return beta.base

    cdef K_beta(self):
        cdef Index v, n_rows = len(self.rows)
        cdef double[::1] K_beta = np.zeros(round_up(n_rows, LANES))
        for v in range(n_rows):
            K_beta[v] = self.small.K_beta[self.place(v)]
        return K_beta.base
