"""Linear ridge regression with no negative coefficient."""

import math

import numpy as np
import scipy.sparse as sp

from kernelsvm._exceptions import warn
from kernelsvm._linalg.blocked import column_dots, row_sum
from kernelsvm._linalg.cg import MOST_ITERATIONS
from kernelsvm._linalg.triangles import mirrored
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import Threads
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._runtime.imports import LateModule
from kernelsvm._types import Floats
from kernelsvm.ridge._primal.condense import ready_to_square, without_empty_columns
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.least_squares import checked
from kernelsvm.ridge._primal.normal_equations import needs_penalty, solve_shifted
from kernelsvm.ridge._primal.positive_cg import by_projected_cg
from kernelsvm.ridge._primal.positive_dual import positive_weights
from kernelsvm.ridge._primal.summary import summarise
from kernelsvm.ridge._primal.tolerance import LEAST_TOL, SLACK, unit_scale, warn_if_hidden
from kernelsvm.ridge._problem import ACCURACY, Problem, Solution

optimize = LateModule("scipy.optimize")

# Block pivoting may take this many steps in a row that bring it no nearer.
MOST_STALLS = 5
# A gradient below this share of its terms may have the wrong sign, so its coefficient is not held at zero.
GRADIENT_ROUNDING = 1e-11


def solve_positive(problem: Problem) -> Solution:
    """Fit by an active set on few features, in the dual on few rows, or else by iterations. Warn if not optimal."""
    narrow, widen = without_empty_columns(problem, costs.USED_SHARE if sp.issparse(problem.X) else None)
    return widen(_solve(narrow))


def _solve(problem: Problem) -> Solution:
    alphas, are_few = problem.alphas, problem.X.shape[1] <= costs.ACTIVE_SET_FEATURES
    problem = ready_to_square(problem) if are_few else problem
    if are_few and is_on("block_pivoting") and (solution := _by_block_pivoting(problem)):
        return solution
    design, residual, hidden = CentredDesign(problem), 0.0, 0.0
    if are_few:
        solution = design.solution("primal", _by_active_set(problem))
    elif _suits_dual(problem) and (found := _by_dual_newton(problem, design)):
        solution = found
    else:
        solution, residual, hidden = by_projected_cg(problem, design)
    assert solution.coef is not None
    # A coefficient that is zero is optimal as long as the objective would rise with it.
    gradient = design.gradient(solution.coef, alphas)
    error = max(design.error(np.where(solution.coef > 0, gradient, np.minimum(gradient, 0)), alphas), residual)
    # Iterations must meet `tol` itself, as far as float64 can, while any solver may lose some digits to rounding.
    if residual > max(problem.tol, SLACK * LEAST_TOL) or not error <= max(ACCURACY, problem.tol):
        warn(
            f"positive=True stopped with a relative error of about {error:.0e}. "
            "Raise max_iter or alpha, or centre and scale X."
        )
    else:
        warn_if_hidden(hidden, problem.tol)
    return solution


def _suits_dual(problem: Problem) -> bool:
    """Tell whether rows are few and dense. On sparse ones, the steps of conjugate gradients are cheap."""
    X, (n, d) = problem.X, problem.X.shape
    is_wide = isinstance(X, np.ndarray) and n <= min(d / costs.POSITIVE_DUAL_WIDTH, costs.WIDE_ROWS)
    return is_wide and bool(problem.alphas.all()) and is_on("positive_dual")


def _by_dual_newton(problem: Problem, design: CentredDesign) -> Solution | None:
    coef, n_iter = np.empty((problem.X.shape[1], len(problem.alphas))), 1
    for target in range(len(problem.alphas)):
        if not (found := positive_weights(problem, design, target)):
            return None
        coef[:, target], n_iter = found[0], max(n_iter, found[1])
    return design.solution("dual", coef, n_iter=n_iter)


def _by_block_pivoting(problem: Problem) -> Solution | None:
    """Solve the normal equations on each target's positive coefficients, or return None if those are not found."""
    X, d, threads = problem.X, problem.X.shape[1], problem.threads
    summary = checked(summarise(X, problem.Y, problem.weights, problem.fit_intercept, rooted=False, threads=threads))
    if not problem.alphas.all() and needs_penalty(summary):
        return None
    scatter, coef = mirrored(summary.matrix[:d, :d]), np.empty((d, len(problem.alphas)))
    for target, alpha in enumerate(problem.alphas):
        if (w := _pivot(scatter, alpha, summary.matrix[:d, d + target], threads)) is None:
            return None
        coef[:, target] = w
    return summary.solution(coef)


def _pivot(scatter: Floats, alpha: float, cross: Floats, threads: Threads) -> Floats | None:
    """Move all the coefficients that break the KKT conditions to the other side at once.

    That takes few steps, but can cycle (Portugal, Judice and Vicente, 1994). So it gives up once the count of such
    coefficients has ceased to fall.
    """
    is_free, fewest, n_stalls = cross > 0, len(cross) + 1, 0
    while n_stalls <= MOST_STALLS:
        w, free = np.zeros(len(cross)), np.flatnonzero(is_free)
        rows = scatter[free]
        if len(free):
            if (solved := solve_shifted(rows.take(free, axis=1), alpha, cross[free, None], threads)) is None:
                return None
            w[free] = solved[:, 0]
        gradient, rounding = row_sum(w[free], rows) - cross, GRADIENT_ROUNDING * row_sum(np.abs(w[free]), np.abs(rows))
        is_wrong = np.where(is_free, w < 0, gradient < rounding)
        if not (n_wrong := int(np.count_nonzero(is_wrong))):
            return w
        fewest, n_stalls = (n_wrong, 0) if n_wrong < fewest else (fewest, n_stalls + 1)
        is_free ^= is_wrong
    return None


def _by_active_set(problem: Problem) -> Floats:
    """Run Lawson and Hanson's method on the data's root, stacked on sqrt(alpha) I."""
    d = problem.X.shape[1]
    root = checked(summarise(problem.X, problem.Y, problem.weights, problem.fit_intercept)).matrix
    coef = np.empty((d, len(problem.alphas)))
    for target, alpha in enumerate(problem.alphas):
        A = np.vstack([root[:, :d], math.sqrt(alpha) * np.eye(d)])
        y = np.concatenate([root[:, d + target], np.zeros(d)])
        scale, size = unit_scale(column_dots(A, A)), np.abs(y).max() or 1
        coef[:, target] = size * scale * optimize.nnls(A * scale, y / size, maxiter=MOST_ITERATIONS)[0]
    return coef
