"""Tall rows, solved with one Cholesky factor of X'X + alpha I.

Squaring X costs twice the digits that orthogonal factors lose. Where that matters, w is corrected by residuals from X
itself. Each correction wins back as many digits as the factor has, for two passes over X.
"""

import numpy as np

from kernelsvm._kernels.weight_vectors import WeightVectors
from kernelsvm._linalg.blocked import column_peaks, row_sum
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Floats
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.dominance import warn_if_hidden
from kernelsvm.ridge._primal.duals import with_dual
from kernelsvm.ridge._primal.normal_equations import (
    CORRECTIONS,
    LEAST_EIGENVALUE,
    ScaledFactor,
    by_normal_equations,
    needs_penalty,
)
from kernelsvm.ridge._primal.null_space import least_norm_map
from kernelsvm.ridge._primal.summary import Summary
from kernelsvm.ridge._problem import Problem, Solution

# Ordinary least squares is held against certified values, so it keeps about twelve digits.
LEAST_ORDINARY_EIGENVALUE = 1e-4
# With no eigenvalue below this, a factor has about five digits, and the corrections give all the others.
LEAST_REFINED_EIGENVALUE = 1e-10


def by_squares(problem: Problem, summary: Summary) -> Solution | None:
    """Return w and the dual coefficients, or None if the summary is too ill-conditioned.

    If the targets' alphas differ, all must be positive, and only well-conditioned equations are solved.
    """
    d, alpha = summary.n_features, problem.alphas[0]
    if (problem.alphas != alpha).any():
        coef = by_normal_equations(summary, problem.alphas, problem.threads)
        return None if coef is None else with_dual(problem, summary.solution(coef))
    if not alpha and needs_penalty(summary):
        return None
    factor = ScaledFactor.of(summary.matrix[:d, :d], alpha, problem.threads, LEAST_REFINED_EIGENVALUE)
    is_sharp = factor.clears(LEAST_EIGENVALUE if alpha else LEAST_ORDINARY_EIGENVALUE)
    if factor.is_whole and is_sharp:
        return _with_quick_dual(problem, summary, factor, factor.solve(summary.matrix[:d, d:]))
    may_go_on = (d >= costs.REFINED_FEATURES and is_on("refinement")) if factor.is_whole else is_on("null_vectors")
    if not (may_go_on and (is_sharp or factor.clears(LEAST_REFINED_EIGENVALUE))):
        return None
    return _with_help_of_rows(problem, summary, factor, is_sharp)


def _with_help_of_rows(problem: Problem, summary: Summary, factor: ScaledFactor, is_sharp: bool) -> Solution | None:
    """Solve with a factor that left out some columns, or that is not sharp enough to do without corrections."""
    design, d = CentredDesign(problem), summary.n_features
    coef = factor.solve(summary.matrix[:d, d:])
    if not (shortest := least_norm_map(design, summary, factor)):
        return None
    if not factor.is_whole:
        warn_if_hidden(problem)
    if is_sharp and not factor.alpha:
        # The second step removes what rounding left of the first.
        return _with_quick_dual(problem, summary, factor, shortest(shortest(coef)))
    for _ in range(CORRECTIONS):
        coef = shortest(coef)
        coef -= factor.solve(design.gradient(coef, problem.alphas))
    return _with_corrected_dual(design, factor, shortest(coef))


def _with_quick_dual(problem: Problem, summary: Summary, factor: ScaledFactor, coef: Floats) -> Solution:
    """Add the dual coefficients a. Without a penalty, the least with X'a = w are W X (X'W X)^+ w, for centred X."""
    if factor.alpha:
        return with_dual(problem, summary.solution(coef))
    with np.errstate(over="ignore", invalid="ignore"):
        pull = factor.solve(coef / (peaks := column_peaks(coef)))
        dual = WeightVectors(pull.T, -row_sum(summary.mean[: len(pull)], pull)).values(problem.X, problem.threads)
        dual *= peaks if problem.weights is None else peaks * problem.weights[:, None]
    return summary.solution(coef)._replace(dual=dual)


def _with_corrected_dual(design: CentredDesign, factor: ScaledFactor, coef: Floats) -> Solution:
    """Do as `_with_quick_dual` for an ill-conditioned problem, which would magnify the rounding of uncentred rows."""
    with np.errstate(over="ignore", invalid="ignore"):
        if factor.alpha:
            dual = (design.Y - design.project(coef)) / factor.alpha
        else:
            pull = factor.solve(unit := coef / (peaks := column_peaks(coef)))
            dual = design.project(pull + factor.solve(unit - design.scatter_times(pull))) * peaks
        return design.solution("primal", coef, design.weights[:, None] * dual)
