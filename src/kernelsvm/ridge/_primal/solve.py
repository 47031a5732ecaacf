"""The linear kernel: which solver to use, and the steps between w and the dual coefficients."""

import contextlib

import numpy as np

from kernelsvm._kernels.functions import Linear
from kernelsvm._linalg.blocked import EPSILON, has_room, require_memory, slabs
from kernelsvm._linalg.cg import NotDefiniteError, warn_if_short
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm.ridge._dual.direct import by_cholesky, cholesky_doubles
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.iterative import iterate
from kernelsvm.ridge._primal.least_squares import LEAST_EIGENVALUE, PRIMAL_MATRICES, by_normal_equations, checked
from kernelsvm.ridge._primal.orthogonal import OrthogonalSolver
from kernelsvm.ridge._primal.summary import summarise
from kernelsvm.ridge._problem import Problem, Solution, relative_error, warn_if_inexact

# Where iterations stand in for a direct solver, they go on to this residual, whatever `tol` is.
DIRECT_TOL = 1e-11


def solve_linear(problem: Problem, solver: str) -> Solution:
    """Fit the linear kernel. The result has `dual` too, unless "cg" met an alpha of 0.

    The quick solvers each give up where they would be inaccurate, and leave the problem to orthogonal factors.
    """
    (n, d), is_auto = problem.X.shape, solver == "auto"
    solver = _choose(problem) if is_auto else solver
    if is_auto and solver != "cg" and (solution := _by_brief_cg(problem)):
        return solution
    solution = None
    if solver == "dual":
        solution = _by_dual(problem)
        is_slow = costs.ORTHOGONAL_FLOPS * min(n, d) ** 3 > costs.BRIEF_FLOPS and not isinstance(problem.X, np.ndarray)
        if solution is None and is_auto and is_slow and problem.alphas.all():
            solver = "cg"
    if solver == "cg":
        has_fallback = is_auto and not problem.max_iter and has_room(PRIMAL_MATRICES * min(n, d) * min(2 * n, d))
        solution = _by_cg(problem, has_fallback)
    if solver == "primal" and problem.alphas.all() and d <= 2 * n:
        solution = _by_normal_equations(problem)
    return solution or OrthogonalSolver(problem, "Use solver='cg'.").solve(problem.alphas)


def _choose(problem: Problem) -> str:
    X, (n, d) = problem.X, problem.X.shape
    direct, doubles = ("primal", PRIMAL_MATRICES * d * d) if d <= n else ("dual", cholesky_doubles(n))
    if not has_room(doubles):
        return "cg"
    if isinstance(X, np.ndarray) or not problem.alphas.all():
        return direct
    is_brief = min(n, d) ** 3 / 3 <= costs.BRIEF_FLOPS
    return direct if is_brief or _price_in_iterations(problem) <= costs.SPARSE_CG_ITERATIONS else "cg"


def _price_in_iterations(problem: Problem) -> float:
    """Return how many iterations of conjugate gradients on sparse rows cost as much as a direct solver."""
    X, side = problem.X, min(problem.X.shape)
    iteration_flops = costs.SPARSE_CG_FLOPS * (X.nnz + sum(X.shape)) * len(problem.alphas) + costs.CG_ITERATION_FLOPS
    return float(side**3 / 3 + costs.SPARSE_SQUARE_FLOPS * side**2) / iteration_flops


def _by_normal_equations(problem: Problem) -> Solution | None:
    X, Y, (n, d) = problem.X, problem.Y, problem.X.shape
    require_memory(PRIMAL_MATRICES * min(n, d) * d, f"The primal solver on {d:,} features", "Use solver='cg'.")
    summary = checked(summarise(X, Y, problem.weights, problem.fit_intercept, rooted=False))
    coef = by_normal_equations(summary, problem.alphas)
    if coef is None:
        return None
    return with_dual(problem, Solution("primal", summary.mean[d:] - summary.mean[:d] @ coef, coef))


def _by_dual(problem: Problem) -> Solution | None:
    system = KernelSystem(Linear(), problem)
    C = by_cholesky(system, LEAST_EIGENVALUE * system.trace / system.size)
    return None if C is None else with_coef(problem, system.solution("dual", C, problem.alphas))


def _by_brief_cg(problem: Problem) -> Solution | None:
    """Try conjugate gradients on sparse rows, for a part of the time that a direct solver would take."""
    X, side = problem.X, min(problem.X.shape)
    if isinstance(X, np.ndarray) or not (problem.alphas.all() and is_on("brief_cg")):
        return None
    # The least eigenvalues of wide rows are next to alpha, so a small one means many iterations.
    with np.errstate(over="ignore"):
        if side < X.shape[1] and problem.alphas.min() < costs.BRIEF_CG_ALPHA * np.square(X.data).sum() / side:
            return None
    most = int(costs.BRIEF_CG_SHARE * _price_in_iterations(problem))
    if most < costs.LEAST_SPARSE_CG_ITERATIONS:
        return None
    return _by_cg(problem._replace(tol=min(problem.tol, DIRECT_TOL), max_iter=most), has_fallback=True)


def _by_cg(problem: Problem, has_fallback: bool) -> Solution | None:
    design = CentredDesign(problem)
    with contextlib.suppress(*[NotDefiniteError] * has_fallback):
        result = iterate(problem, design)
        if result.residual <= problem.tol or not has_fallback:
            warn_if_short(result, problem.tol)
            # A prediction cancels each column's mean against the intercept, and loses the digits of that product.
            lost = EPSILON * np.abs(design.mean) @ np.abs(result.X)
            warn_if_inexact(
                relative_error(np.broadcast_to(lost, problem.Y.shape), problem.Y), "Centre X, or raise alpha."
            )
            return with_dual(problem, design.solution("cg", result.X, n_iter=result.n_iter))
    return None


def with_coef(problem: Problem, solution: Solution) -> Solution:
    """Add w = X'a to a dual solution."""
    assert solution.dual is not None
    design = CentredDesign(problem)
    return design.solution(solution.solver, design.combine(solution.dual), solution.dual)


def with_dual(problem: Problem, solution: Solution) -> Solution:
    """Add the dual coefficients to a primal solution. At the optimum, alpha a = W (y - f(X))."""
    if not problem.alphas.all():
        return solution
    X = problem.X
    # A product converts float32 rows, so they go a slab at a time.
    parts = [X[rows] for rows in slabs(*X.shape)] if X.dtype == np.float32 else [X]
    fitted = np.concatenate([part @ solution.coef for part in parts])
    residuals = problem.Y - solution.intercept - fitted
    weights = 1 if problem.weights is None else problem.weights[:, None]
    with np.errstate(over="ignore"):
        return solution._replace(dual=weights * residuals / problem.alphas)
