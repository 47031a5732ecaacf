"""The linear kernel: which solvers to try, and in what order."""

from collections.abc import Callable, Iterator

import numpy as np

from kernelsvm._linalg.blocked import has_room, require_memory
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm.ridge._dual.direct import cholesky_doubles
from kernelsvm.ridge._primal.cg_solver import CGSolver
from kernelsvm.ridge._primal.condense import without_empty_columns
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.duals import by_dual, with_coef
from kernelsvm.ridge._primal.least_squares import PRIMAL_MATRICES, checked
from kernelsvm.ridge._primal.normal_equations import LEAST_EIGENVALUE
from kernelsvm.ridge._primal.orthogonal import OrthogonalSolver
from kernelsvm.ridge._primal.squared import by_squares
from kernelsvm.ridge._primal.summary import Summary, summarise
from kernelsvm.ridge._problem import Problem, Solution

ADVICE = "Use solver='cg'."


def solve_linear(problem: Problem, solver: str) -> Solution:
    """Fit the linear kernel. X may be column-major.

    The result has `dual` too, unless an alpha is 0 and "cg" was asked for, or is all that fits in memory.
    """
    narrow, widen = without_empty_columns(problem)
    return widen(_solve(narrow, solver))


def _solve(problem: Problem, solver: str) -> Solution:
    """Try the quick solvers. Each gives up where it would be inaccurate, and leaves that to orthogonal factors."""
    direct, is_auto = DirectSolver(problem), solver == "auto"
    solver = _choose(problem) if is_auto else solver
    by_cholesky = direct.in_primal if solver == "primal" else direct.in_dual
    if solver == "cg":
        solution = CGSolver(_by_rows(problem)).solve(is_auto and _has_fallback(problem))
    elif is_auto and not isinstance(problem.X, np.ndarray):
        solution = next(filter(None, _tries_on_sparse_rows(problem, by_cholesky)), None)
    else:
        solution = by_cholesky()
    return solution or direct.by_orthogonal_factors()


def _choose(problem: Problem) -> str:
    n, d = problem.X.shape
    direct, doubles = ("primal", PRIMAL_MATRICES * d * d) if d <= n else ("dual", cholesky_doubles(n))
    return direct if has_room(doubles) else "cg"


def _tries_on_sparse_rows(problem: Problem, by_cholesky: Callable[[], Solution | None]) -> Iterator[Solution | None]:
    """Yield the result of one solver after another, since conjugate gradients may well beat a factor here."""
    (n, d), alphas, cg = problem.X.shape, problem.alphas, CGSolver(problem)
    is_slow_to_factor = min(n, d) ** 3 / 3 > costs.BRIEF_FLOPS
    if not alphas.all():
        # Without a penalty, a factor that is brief to make is worth its further digits.
        may_iterate = is_slow_to_factor and not alphas.any()
        yield cg.try_briefly(costs.BRIEF_CG_SHARE) if may_iterate else None
        yield by_cholesky()
        yield cg.try_briefly(costs.LAST_CG_SHARE) if may_iterate else None
    elif is_slow_to_factor and cg.price > costs.SPARSE_CG_ITERATIONS:
        yield cg.solve(_has_fallback(problem))
    else:
        yield cg.try_briefly(costs.BRIEF_CG_SHARE)
        is_slow_to_fail = n < d and costs.ORTHOGONAL_FLOPS * n**3 > costs.BRIEF_FLOPS
        yield None if is_slow_to_fail and _has_lopsided_dual(problem, *cg.row_squares) else by_cholesky()
        yield cg.solve(_has_fallback(problem)) if is_slow_to_fail else None


def _has_lopsided_dual(problem: Problem, whole_squares: float, ordinary_squares: float) -> bool:
    """Tell whether a few large columns are all but sure to make `by_dual` fail, given a row's mean squares."""
    return problem.weights is None and ordinary_squares + float(problem.alphas.min()) < LEAST_EIGENVALUE * whole_squares


def _has_fallback(problem: Problem) -> bool:
    """Tell whether orthogonal factors may take over from iterations that fall short."""
    n, d = problem.X.shape
    return not problem.max_iter and has_room(PRIMAL_MATRICES * min(n, d) * min(2 * n, d))


def _by_rows(problem: Problem) -> Problem:
    return problem._replace(X=np.ascontiguousarray(problem.X)) if isinstance(problem.X, np.ndarray) else problem


class DirectSolver:
    """The factorisations of one problem, which square X at most once between them."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._summary: Summary | None = None

    def in_primal(self) -> Solution | None:
        """Solve by a Cholesky factor of X'X + alpha I, or return None."""
        X, Y, weights, alphas, fit_intercept, threads, *_ = self._problem
        n, d = X.shape
        if not (d <= 2 * n if alphas.all() else d <= n and not alphas.any() and is_on("ordinary")):
            return None
        require_memory(PRIMAL_MATRICES * min(n, d) * d, f"The primal solver on {d:,} features", ADVICE)
        self._summary = checked(summarise(X, Y, weights, fit_intercept, rooted=False, threads=threads))
        return by_squares(self._problem, self._summary)

    def in_dual(self) -> Solution | None:
        """Solve by a Cholesky factor of X X' + alpha I, or return None."""
        self._problem = problem = _by_rows(self._problem)
        return (found := by_dual(problem)) and with_coef(problem, found)

    def by_orthogonal_factors(self) -> Solution:
        """Solve, however ill-conditioned the problem is."""
        problem = _by_rows(self._problem)
        return OrthogonalSolver(problem, CentredDesign(problem, self._summary), ADVICE).solve(problem.alphas)
