"""The linear kernel: which solver to use, and the steps between w and the dual coefficients."""

import math
from collections.abc import Callable

import numpy as np

from kernelsvm._kernels.functions import Linear
from kernelsvm._kernels.weight_vectors import WeightVectors
from kernelsvm._linalg.blocked import EPSILON, has_room, require_memory, row_sum
from kernelsvm._linalg.cg import MOST_ITERATIONS, STALL, NotDefiniteError, warn_if_short
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Matrix
from kernelsvm.ridge._dual.direct import by_cholesky, cholesky_doubles
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._primal.condense import without_empty_columns
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.dominance import Dominance, row_dominance
from kernelsvm.ridge._primal.iterative import DOMINANT_ROW, iterate, least_dual
from kernelsvm.ridge._primal.least_squares import PRIMAL_MATRICES, checked
from kernelsvm.ridge._primal.normal_equations import LEAST_EIGENVALUE, by_normal_equations, without_penalty
from kernelsvm.ridge._primal.orthogonal import OrthogonalSolver
from kernelsvm.ridge._primal.refinement import by_refinement
from kernelsvm.ridge._primal.summary import Summary, summarise
from kernelsvm.ridge._problem import ACCURACY, Problem, Solution, relative_error, warn_if_inexact

# Where iterations stand in for a direct solver, they go on to this residual, whatever `tol` is.
DIRECT_TOL = 1e-11
# Each refinement of the dual coefficients aims to leave this share of their error.
REFINEMENT_GAIN = 1e-3


def solve_linear(problem: Problem, solver: str) -> Solution:
    """Fit the linear kernel. X may be column-major.

    The result has `dual` too, unless an alpha is 0 and "cg" was asked for, or is all that fits in memory.
    """
    narrow, widen = without_empty_columns(problem)
    return widen(_solve(narrow, solver))


def _solve(problem: Problem, solver: str) -> Solution:
    """Try the quick solvers. Each gives up where it would be inaccurate, and leaves that to orthogonal factors."""
    (n, d), is_auto = problem.X.shape, solver == "auto"
    solver = _choose(problem) if is_auto else solver
    if is_auto and solver != "cg" and (solution := _by_brief_cg(problem, costs.BRIEF_CG_SHARE)):
        return solution
    solution = None
    if solver == "primal" and problem.alphas.all() and d <= 2 * n:
        solution = _by_normal_equations(problem)
    elif solver == "primal" and not problem.alphas.any() and d <= n and is_on("ordinary"):
        solution = _by_ordinary_equations(problem)
    if solution:
        return solution
    if isinstance(problem.X, np.ndarray):
        problem = problem._replace(X=np.ascontiguousarray(problem.X))
    if solver == "dual":
        is_slow = costs.ORTHOGONAL_FLOPS * min(n, d) ** 3 > costs.BRIEF_FLOPS and not isinstance(problem.X, np.ndarray)
        if not (is_slow and _has_lopsided_dual(problem)):
            solution = (found := by_dual(problem)) and with_coef(problem, found)
        if solution is None and is_auto and is_slow and problem.alphas.all():
            solver = "cg"
    if solver == "cg":
        doubles = PRIMAL_MATRICES * min(n, d) * min(2 * n, d)
        solution = _by_cg(
            problem, row_dominance(problem), lambda: is_auto and not problem.max_iter and has_room(doubles)
        )
    elif solution is None and is_auto and not problem.alphas.any():
        solution = _by_brief_cg(problem, costs.LAST_CG_SHARE)
    return solution or OrthogonalSolver(problem, CentredDesign(problem), "Use solver='cg'.").solve(problem.alphas)


def _choose(problem: Problem) -> str:
    X, (n, d) = problem.X, problem.X.shape
    is_large = not isinstance(X, np.ndarray) and problem.alphas.all() and _is_slow_to_factor(X)
    if is_large and _price_in_iterations(problem) > costs.SPARSE_CG_ITERATIONS:
        return "cg"
    direct, doubles = ("primal", PRIMAL_MATRICES * d * d) if d <= n else ("dual", cholesky_doubles(n))
    return direct if has_room(doubles) else "cg"


def _is_slow_to_factor(X: Matrix) -> bool:
    return bool(min(X.shape) ** 3 / 3 > costs.BRIEF_FLOPS)


def _price_in_iterations(problem: Problem) -> float:
    """Return how many iterations of conjugate gradients on sparse rows cost as much as a direct solver."""
    X, side = problem.X, min(problem.X.shape)
    n_targets = len(problem.alphas) / len(set(problem.alphas.tolist()))
    entries = X.nnz * (1 + costs.SPARSE_CG_TARGET_SHARE * n_targets) + 2 * n_targets * min(X.nnz, X.shape[1])
    iteration_flops = costs.SPARSE_CG_FLOPS * entries + costs.CG_ITERATION_FLOPS
    squaring_flops = costs.SPARSE_SQUARE_FLOPS * side**2
    if side == X.shape[1]:
        squaring_flops += costs.SPARSE_PAIR_FLOPS * np.square(np.diff(X.indptr), dtype=np.float64).sum() / 2
    return float((side**3 / 3 + squaring_flops) / iteration_flops)


def _squared(problem: Problem) -> Summary:
    X, Y, (n, d) = problem.X, problem.Y, problem.X.shape
    require_memory(PRIMAL_MATRICES * min(n, d) * d, f"The primal solver on {d:,} features", "Use solver='cg'.")
    return checked(summarise(X, Y, problem.weights, problem.fit_intercept, rooted=False, threads=problem.threads))


def _by_normal_equations(problem: Problem) -> Solution | None:
    summary = _squared(problem)
    coef = by_normal_equations(summary, problem.alphas, problem.threads)
    return by_refinement(problem, summary) if coef is None else with_dual(problem, summary.solution(coef))


def _by_ordinary_equations(problem: Problem) -> Solution | None:
    """Solve for an alpha of 0. The least dual coefficients with X'a = w are W X (X'W X)^-1 w, for centred rows X."""
    summary = _squared(problem)
    if not summary.squares()[: summary.n_features].all():
        # Even one empty column would make the equations singular.
        narrow, widen = without_empty_columns(problem, share=1 - EPSILON)
        if narrow.X is not problem.X:
            return (found := _by_ordinary_equations(narrow)) and widen(found)
    if not (solved := without_penalty(summary, problem.threads)):
        return by_refinement(problem, summary)
    coef, pull = solved
    with np.errstate(over="ignore", invalid="ignore"):
        dual = WeightVectors(pull.T, -row_sum(summary.mean[: len(pull)], pull)).values(problem.X, problem.threads)
        if problem.weights is not None:
            dual *= problem.weights[:, None]
    return summary.solution(coef)._replace(dual=dual)


def by_dual(problem: Problem) -> Solution | None:
    """Return the dual coefficients without w, or None if their system is ill-conditioned."""
    system = KernelSystem(Linear(), problem)
    C = by_cholesky(system, LEAST_EIGENVALUE * system.mean_diagonal)
    return None if C is None else system.solution("dual", C, problem.alphas)


def _has_lopsided_dual(problem: Problem) -> bool:
    """Tell whether a few large columns of sparse rows are all but sure to make `by_dual` fail."""
    whole, ordinary = _row_squares(problem.X)
    return problem.weights is None and ordinary + float(problem.alphas.min()) < LEAST_EIGENVALUE * whole


def _row_squares(X: Matrix) -> tuple[float, float]:
    """Return the mean squared length of sparse rows, with and without the few largest columns."""
    with np.errstate(over="ignore"):
        squares = np.sort(np.bincount(X.indices, X.data**2)) / X.shape[0]
        return float(squares.sum()), float(squares[: -costs.LARGE_COLUMNS].sum())


def _by_brief_cg(problem: Problem, share: float) -> Solution | None:
    """Try conjugate gradients on sparse rows for a share of a direct solver's cost, if they promise to be quicker."""
    X, (n, d) = problem.X, problem.X.shape
    # Without a penalty, a factor that is brief to make is worth its further digits.
    is_penalised = problem.alphas.all()
    is_suited = is_penalised or (not problem.alphas.any() and _is_slow_to_factor(X))
    if isinstance(X, np.ndarray) or not (is_suited and is_on("brief_cg")):
        return None
    if (price := _price_in_iterations(problem)) < costs.BRIEF_CG_ITERATIONS:
        return None
    # The least eigenvalues of wide rows are next to alpha, so a small one means many iterations. Tall rows may well
    # need few, whatever alpha is. A few columns, however large, cost only a few iterations.
    condition = _row_squares(X)[1] / float(problem.alphas.min()) if n < d and is_penalised else 0
    if not costs.BRIEF_CG_ITERATIONS * math.sqrt(1 + condition) <= price:
        return None
    if not (dominance := row_dominance(problem)).first <= DOMINANT_ROW:
        return None
    brief = problem._replace(tol=min(problem.tol, DIRECT_TOL), max_iter=int(min(share * price, MOST_ITERATIONS)))
    solution = _by_cg(brief, dominance, has_fallback=lambda: True)
    if solution is None or is_penalised:
        return solution
    assert solution.coef is not None
    dual = least_dual(CentredDesign(problem), solution.coef)
    return None if dual is None else solution._replace(dual=dual)


def _by_cg(problem: Problem, dominance: Dominance, has_fallback: Callable[[], bool]) -> Solution | None:
    """Return None if the iterations fail, and another solver could take over."""
    design = CentredDesign(problem)
    try:
        result = iterate(problem, design, dominance)
    except NotDefiniteError:
        if has_fallback():
            return None
        raise
    if not result.residual <= problem.tol and has_fallback():
        return None
    warn_if_short(result, problem.tol)
    # A prediction cancels each column's mean against the intercept, and loses the digits of that product.
    lost = EPSILON * row_sum(np.abs(design.mean), np.abs(result.X))
    warn_if_inexact(relative_error(np.broadcast_to(lost, problem.Y.shape), problem.Y), "Centre X, or raise alpha.")
    return with_dual(problem, design.solution("cg", result.X, n_iter=result.n_iter))


def with_coef(problem: Problem, solution: Solution) -> Solution:
    """Add w = X'a to a dual solution."""
    assert solution.dual is not None
    design = CentredDesign(problem)
    return design.solution(solution.solver, design.combine(solution.dual), solution.dual)


def with_dual(problem: Problem, solution: Solution) -> Solution:
    """Add the dual coefficients to a primal solution. At the optimum, alpha a = W (y - f(X))."""
    assert solution.coef is not None
    if not problem.alphas.all():
        return solution
    dual = WeightVectors(solution.coef.T, solution.intercept).values(problem.X, problem.threads)
    with np.errstate(over="ignore"):
        np.subtract(problem.Y, dual, out=dual)
        if problem.weights is not None:
            dual *= problem.weights[:, None]
        dual /= problem.alphas
    return solution._replace(dual=dual)


def with_refined_dual(problem: Problem, solution: Solution) -> Solution:
    """Make `dual` solve its own system to `tol`, for a problem without an intercept.

    Dividing residuals by a small alpha magnifies the error of an iterated w. Fits to what is left remove it.
    """
    assert solution.dual is not None and not problem.fit_intercept
    problem, _ = without_empty_columns(problem)
    design = CentredDesign(problem)
    weights, first = design.weights[:, None], solution.dual
    dual, best_error, tol = first, math.inf, problem.tol
    while True:
        with np.errstate(all="ignore"):
            fitted = design.project(design.combine(dual))
            left = np.where(weights > 0, problem.Y - fitted - problem.alphas * dual / weights, 0)
            error = relative_error(weights * left, weights * problem.Y)
        # Under an alpha that is too small for float64, a further fit only adds rounding error.
        if not error < STALL * best_error:
            break
        solution, best_error = solution._replace(dual=dual), error
        if error <= problem.tol:
            break
        # A fit's tolerance is magnified as the first one's was, so it is asked for enough digits to make up for that.
        tol = min(tol, problem.tol * REFINEMENT_GAIN / error)
        rest = problem._replace(Y=left, tol=tol)
        rest_design = CentredDesign(rest)
        coef = iterate(rest, rest_design, row_dominance(rest)).X
        step = with_dual(rest, rest_design.solution("cg", coef)).dual
        assert step is not None
        dual = dual + step
    # Large residuals give accurate coefficients, even where K times those cancels too much to show it.
    if ACCURACY * relative_error(problem.alphas * first, weights * problem.Y) < problem.tol:
        warn_if_inexact(best_error, "That is in dual_coef_, and not in the predictions. Raise alpha.")
    return solution
