"""Conjugate gradients as one of the linear kernel's solvers: what they cost, and when they hand over to another."""

import math

import numpy as np

from kernelsvm._linalg.blocked import EPSILON, row_sum
from kernelsvm._linalg.cg import MOST_ITERATIONS, NotDefiniteError, warn_if_short
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._runtime.lazy import lazy
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.dominance import row_dominance
from kernelsvm.ridge._primal.duals import with_dual
from kernelsvm.ridge._primal.iterative import DOMINANT_ROW, iterate, least_dual
from kernelsvm.ridge._primal.tolerance import warn_if_hidden
from kernelsvm.ridge._problem import Problem, Solution, relative_error, warn_if_inexact

# Where iterations stand in for a direct solver, they go on to this residual, whatever `tol` is.
DIRECT_TOL = 1e-11


class CGSolver:
    """Iterates on one problem, perhaps more than once. Whatever it must know of X is measured at most once.

    A direct solver would square X for `n_solves` such problems at a time.
    """

    def __init__(self, problem: Problem, n_solves: int = 1) -> None:
        self._problem, self._n_solves = problem, n_solves

    @lazy
    def _design(self) -> CentredDesign:
        return CentredDesign(self._problem)

    @lazy
    def price(self) -> float:
        """How many iterations on sparse rows cost as much as a direct solver."""
        X, alphas, side = self._problem.X, self._problem.alphas, min(self._problem.X.shape)
        n_targets = len(alphas) / len(set(alphas.tolist()))
        entries = X.nnz * (1 + costs.SPARSE_CG_TARGET_SHARE * n_targets) + 2 * n_targets * min(X.nnz, X.shape[1])
        iteration_flops = costs.SPARSE_CG_FLOPS * entries + costs.CG_ITERATION_FLOPS
        squaring_flops = costs.SPARSE_SQUARE_FLOPS * side**2
        if side == X.shape[1]:
            n_pairs = np.square(np.diff(X.indptr), dtype=np.float64).sum() / 2
            squaring_flops += costs.SPARSE_PAIR_FLOPS * n_pairs / self._n_solves
        return float((side**3 / 3 + squaring_flops) / iteration_flops)

    @lazy
    def row_squares(self) -> tuple[float, float]:
        """The mean squared length of sparse rows, with and without the few largest columns."""
        X = self._problem.X
        with np.errstate(over="ignore"):
            squares = np.sort(np.bincount(X.indices, X.data**2)) / X.shape[0]
            return float(squares.sum()), float(squares[: -costs.LARGE_COLUMNS].sum())

    @lazy
    def _dominance(self) -> float:
        return row_dominance(self._problem)

    def solve(self, has_fallback: bool) -> Solution | None:
        """Iterate to the problem's `tol`. Return None if that fails, and another solver could take over."""
        return self._iterate(self._problem, has_fallback)

    def try_briefly(self, share: float) -> Solution | None:
        """Iterate on sparse rows for a share of a direct solver's cost, if that promises to be enough."""
        if not (is_on("brief_cg") and self._is_promising()):
            return None
        most = int(min(share * self.price, MOST_ITERATIONS))
        solution = self._iterate(self._problem._replace(tol=min(self._problem.tol, DIRECT_TOL), max_iter=most), True)
        if solution is None or solution.dual is not None:
            return solution
        assert solution.coef is not None
        dual = least_dual(self._design, solution.coef)
        return None if dual is None else solution._replace(dual=dual)

    def _is_promising(self) -> bool:
        if self.price < costs.BRIEF_CG_ITERATIONS:
            return False
        # The least eigenvalues of wide rows are next to alpha, so a small one means many iterations. Tall rows may well
        # need few, whatever alpha is. A few columns, however large, cost only a few iterations.
        (n, d), alpha = self._problem.X.shape, float(self._problem.alphas.min())
        condition = self.row_squares[1] / alpha if n < d and alpha else 0
        iterations = costs.BRIEF_CG_ITERATIONS * math.sqrt(1 + condition)
        return iterations <= self.price and self._dominance <= DOMINANT_ROW

    def _iterate(self, problem: Problem, has_fallback: bool) -> Solution | None:
        design = self._design
        try:
            result, hidden = iterate(problem, design, self._dominance)
        except NotDefiniteError:
            if has_fallback:
                return None
            raise
        if has_fallback and not (result.residual <= problem.tol and hidden <= problem.tol):
            return None
        if result.residual <= problem.tol:
            warn_if_hidden(hidden, problem.tol)
        warn_if_short(result, problem.tol)
        # A prediction cancels each column's mean against the intercept, and loses the digits of that product.
        lost = EPSILON * row_sum(np.abs(design.mean), np.abs(result.X))
        warn_if_inexact(relative_error(np.broadcast_to(lost, problem.Y.shape), problem.Y), "Centre X, or raise alpha.")
        return with_dual(problem, design.solution("cg", result.X, n_iter=result.n_iter))
