"""Solves any dual problem, by giving a `CheckedSolver` the nearest one that float64 can carry."""

import math

import numpy as np

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._solver.dual import Dual, DualSolution, padded, per_row
from kernelsvm._solver.history import History
from kernelsvm._solver.limits import Limits
from kernelsvm._solver.variables import Variables
from kernelsvm._training.dual_solver import CheckedSolver
from kernelsvm._training.float64_range import intercept_for, with_bounds_in_range, with_nearer_targets
from kernelsvm._training.precision import exact_K_beta
from kernelsvm._types import Floats, Indices

# The square of a weight vector's length, or of a coefficient, overflows soon after this.
LARGEST_SIZE = 1e140


class RangeSolver:
    """The `DualSolver` for rows of any number and size. It takes the arguments of a `CheckedSolver`."""

    def __init__(
        self, K: KernelMatrix, rows: Indices, limits: Limits, n_solves: int = 1, only_finishes: bool = False
    ) -> None:
        self.K, self.rows, self.limits = K, rows, limits
        self._inner = CheckedSolver(K, rows, limits, n_solves, only_finishes)
        self.largest_diagonal = self._inner.largest_diagonal

    def solve(self, dual: Dual, tol: float, start: DualSolution | Floats | None) -> DualSolution:
        """Do as `DualSolver.solve` says. The gaps are those of the problem that was asked."""
        if max(dual.totals, default=0) * math.sqrt(max(self.largest_diagonal, 1)) > LARGEST_SIZE:
            raise ValueError("The coefficients would overflow. Scale down sample_weight, C or the kernel's values.")
        sqrt_diagonal, largest = self._inner.sqrt_diagonal, self.largest_diagonal
        nearest = with_nearer_targets(with_bounds_in_range(dual, sqrt_diagonal, largest), largest, tol)
        if nearest is dual:
            return self._inner.solve(dual, tol, start)
        solution = self._solve_rows_with_bounds(nearest, tol, start)
        if dual.totals == (0,):
            intercept = intercept_for(nearest._replace(bound=dual.bound), solution, len(self.rows))
            solution = solution._replace(multipliers=(intercept, solution.multipliers[1]))
        variables = Variables(dual, solution.beta, solution.K_beta, sqrt_diagonal)
        *_, objective, duality_gap = variables.summarise(solution.multipliers)
        return solution._replace(objective=objective, duality_gap=duality_gap, kkt_gap=variables.kkt_gap)

    def _solve_rows_with_bounds(self, dual: Dual, tol: float, start: DualSolution | Floats | None) -> DualSolution:
        """Leave out the outliers that have lost their C, whose kernel values would upset every estimate of rounding."""
        K, rows, limits, n = self.K, self.rows, self.limits, len(self.rows)
        (kept,) = per_row(np.abs(dual.bound), n).nonzero()
        if len(kept) == n:
            return self._inner.solve(dual, tol, start)
        (part, members), beta = dual.restrict(kept, n), np.zeros(len(dual.bound))
        guess = start.beta if isinstance(start, DualSolution) else start
        solution = CheckedSolver(K, rows[kept], limits).solve(part, tol, None if guess is None else guess[members])
        beta[members], limits.stats.history = solution.beta, History()
        return solution._replace(beta=beta, K_beta=padded(exact_K_beta(K, rows, beta, rows, limits)))
