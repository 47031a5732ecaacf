"""The linear kernel: which solvers to try, and in what order."""

from collections.abc import Iterator

import numpy as np

from kernelsvm._linalg.blocked import has_room
from kernelsvm._runtime import costs
from kernelsvm.ridge._dual.direct import cholesky_doubles
from kernelsvm.ridge._primal.cg_solver import CGSolver
from kernelsvm.ridge._primal.condense import ready_to_square, without_empty_columns
from kernelsvm.ridge._primal.direct_solver import DirectSolver
from kernelsvm.ridge._primal.least_squares import PRIMAL_MATRICES
from kernelsvm.ridge._primal.normal_equations import LEAST_EIGENVALUE
from kernelsvm.ridge._problem import Problem, Solution


def solve_linear(problem: Problem, solver: str) -> Solution:
    """Fit the linear kernel. X may be column-major.

    The result has `dual` too, unless an alpha is 0 and "cg" was asked for, or is all that fits in memory.
    """
    narrow, widen = without_empty_columns(problem)
    if (choice := _choose(narrow) if solver == "auto" else solver) != "cg":
        # An array gets all the digits of a direct solver, even if it is squared as sparse rows.
        solver = choice if isinstance(narrow.X, np.ndarray) else solver
        narrow = ready_to_square(narrow)
    return widen(_solve(narrow, solver, DirectSolver()))


def solve_each_alpha(problem: Problem) -> Iterator[Solution]:
    """Yield a solution for each of `problem.alphas`. Each has its own choice of solver, but X is squared only once."""
    narrow, widen = without_empty_columns(problem)
    narrow, direct = ready_to_square(narrow), DirectSolver(len(problem.alphas))
    for alpha in problem.alphas:
        yield widen(_solve(narrow._replace(alphas=np.full(problem.Y.shape[1], alpha)), "auto", direct))


def _solve(problem: Problem, solver: str, direct: DirectSolver) -> Solution:
    """Try the quick solvers. Each gives up where it would be inaccurate, and leaves that to orthogonal factors."""
    is_auto = solver == "auto"
    solver = _choose(problem) if is_auto else solver
    if solver == "cg":
        solution = CGSolver(problem.by_rows()).solve(is_auto and _has_fallback(problem))
    elif is_auto and not isinstance(problem.X, np.ndarray):
        solution = next(filter(None, _tries_on_sparse_rows(problem, direct)), None)
    else:
        solution = direct.in_primal(problem) if solver == "primal" else direct.in_dual(problem)
    return solution or direct.by_orthogonal_factors(problem)


def _choose(problem: Problem) -> str:
    n, d = problem.X.shape
    direct, doubles = ("primal", PRIMAL_MATRICES * d * d) if d <= n else ("dual", cholesky_doubles(n))
    return direct if has_room(doubles) else "cg"


def _tries_on_sparse_rows(problem: Problem, direct: DirectSolver) -> Iterator[Solution | None]:
    """Yield the result of one solver after another, since conjugate gradients may well beat a factor here."""
    (n, d), alphas, cg = problem.X.shape, problem.alphas, CGSolver(problem, direct.n_solves)
    by_cholesky = direct.in_primal if d <= n else direct.in_dual
    is_slow_to_factor = min(n, d) ** 3 / 3 > costs.BRIEF_FLOPS
    if not alphas.all():
        # Without a penalty, a factor that is brief to make is worth its further digits.
        may_iterate = is_slow_to_factor and not alphas.any()
        yield cg.try_briefly(costs.BRIEF_CG_SHARE) if may_iterate else None
        yield by_cholesky(problem)
        yield cg.try_briefly(costs.LAST_CG_SHARE) if may_iterate else None
    elif is_slow_to_factor and cg.price > costs.SPARSE_CG_ITERATIONS:
        yield cg.solve(_has_fallback(problem))
    else:
        yield cg.try_briefly(costs.BRIEF_CG_SHARE)
        is_slow_to_fail = n < d and costs.ORTHOGONAL_FLOPS * n**3 > costs.BRIEF_FLOPS
        yield None if is_slow_to_fail and _has_lopsided_dual(problem, *cg.row_squares) else by_cholesky(problem)
        yield cg.solve(_has_fallback(problem)) if is_slow_to_fail else None


def _has_lopsided_dual(problem: Problem, whole_squares: float, ordinary_squares: float) -> bool:
    """Tell whether a few large columns are all but sure to make `by_dual` fail, given a row's mean squares."""
    return problem.weights is None and ordinary_squares + float(problem.alphas.min()) < LEAST_EIGENVALUE * whole_squares


def _has_fallback(problem: Problem) -> bool:
    """Tell whether orthogonal factors may take over from iterations that fall short."""
    n, d = problem.X.shape
    return not problem.max_iter and has_room(PRIMAL_MATRICES * min(n, d) * min(2 * n, d))
