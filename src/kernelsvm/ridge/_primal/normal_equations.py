"""The normal equations (X'X + alpha I) w = X'y, from a squared `Summary`, where they give w accurately."""

import numpy as np

from kernelsvm._linalg.blocked import least_eigenvalue_exceeds
from kernelsvm._linalg.cholesky import Cholesky, workspace
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Floats
from kernelsvm.ridge._primal.summary import Summary
from kernelsvm.ridge._problem import by_alpha

# The normal equations serve if, scaled to a unit diagonal, they have no eigenvalue below this.
LEAST_EIGENVALUE = 1e-6


def by_normal_equations(
    summary: Summary, alphas: Floats, threads: Threads, least_eigenvalue: float = LEAST_EIGENVALUE
) -> Floats | None:
    """Return w for each target, or None if the equations are too ill-conditioned."""
    d = summary.n_features
    coef = np.empty((d, len(alphas)))
    for alpha, targets in by_alpha(alphas):
        part = solve_shifted(summary.matrix[:d, :d], alpha, summary.matrix[:d, d + targets], threads, least_eigenvalue)
        if part is None:
            return None
        coef[:, targets] = part
    return coef


def solve_shifted(
    scatter: Floats, alpha: float, B: Floats, threads: Threads, least_eigenvalue: float = LEAST_EIGENVALUE
) -> Floats | None:
    """Return (scatter + alpha I)^-1 B, or None if that is ill-conditioned. Only the upper half of `scatter` counts."""
    d, scale = len(scatter), 1 / np.sqrt(scatter.diagonal() + alpha)[:, None]
    matrix = workspace(d, d)
    scaled = np.multiply(scatter, scale, out=matrix[:d, :d])
    scaled *= scale.T
    np.fill_diagonal(scaled, 1)
    factor = Cholesky(matrix, d, threads)
    is_surely_regular = alpha * scale.min() ** 2 > least_eigenvalue
    if factor.n_bad_pivots or not (is_surely_regular or least_eigenvalue_exceeds(least_eigenvalue, factor.solve, d)):
        return None
    return scale * factor.solve(scale * B)
