"""The linear kernel's dual coefficients, and the steps between them and w."""

import math

import numpy as np

from kernelsvm._kernels.functions import Linear
from kernelsvm._kernels.weight_vectors import WeightVectors
from kernelsvm._linalg.cg import STALL
from kernelsvm.ridge._dual.direct import by_cholesky
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._primal.condense import without_empty_columns
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.dominance import row_dominance
from kernelsvm.ridge._primal.iterative import iterate
from kernelsvm.ridge._primal.normal_equations import LEAST_EIGENVALUE
from kernelsvm.ridge._problem import ACCURACY, Problem, Solution, relative_error, warn_if_inexact

# Each refinement of the dual coefficients aims to leave this share of their error.
REFINEMENT_GAIN = 1e-3


def by_dual(problem: Problem) -> Solution | None:
    """Return the dual coefficients without w, or None if their system is ill-conditioned."""
    system = KernelSystem(Linear(), problem)
    C = by_cholesky(system, LEAST_EIGENVALUE * system.mean_diagonal)
    return None if C is None else system.solution("dual", C, problem.alphas)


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
        coef = iterate(rest, rest_design, row_dominance(rest))[0].X
        step = with_dual(rest, rest_design.solution("cg", coef)).dual
        assert step is not None
        dual = dual + step
    # Large residuals give accurate coefficients, even where K times those cancels too much to show it.
    if ACCURACY * relative_error(problem.alphas * first, weights * problem.Y) < problem.tol:
        warn_if_inexact(best_error, "That is in dual_coef_, and not in the predictions. Raise alpha.")
    return solution
