"""Ill-conditioned normal equations, whose solution is corrected by residuals from X itself.

Squaring X costs twice the digits that orthogonal factors lose. Each correction wins back as many as the factor has,
for two passes over X.
"""

import numpy as np

from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.normal_equations import factor_shifted, needs_penalty
from kernelsvm.ridge._primal.summary import Summary
from kernelsvm.ridge._problem import Problem, Solution

# With no eigenvalue below this, a factor has about five digits, and so many corrections give all the others.
LEAST_REFINED_EIGENVALUE = 1e-10
CORRECTIONS = 2


def by_refinement(problem: Problem, summary: Summary) -> Solution | None:
    """Solve for one alpha, with `dual` too, or return None."""
    d, alphas = summary.n_features, problem.alphas
    is_sound = not np.ptp(alphas) and (alphas[0] or not needs_penalty(summary))
    if not (is_sound and d >= costs.REFINED_FEATURES and is_on("refinement")):
        return None
    if not (factor := factor_shifted(summary.matrix[:d, :d], alphas[0], problem.threads, LEAST_REFINED_EIGENVALUE)):
        return None
    design, coef = CentredDesign(problem), factor.solve(summary.matrix[:d, d:])
    for _ in range(CORRECTIONS):
        coef -= factor.solve(design.gradient(coef, alphas))
    with np.errstate(over="ignore", invalid="ignore"):
        if alphas[0]:
            dual = (design.Y - design.project(coef)) / alphas
        else:
            pull = factor.solve(coef)
            dual = design.project(pull + factor.solve(coef - design.scatter_times(pull)))
        return design.solution("primal", coef, design.weights[:, None] * dual)
