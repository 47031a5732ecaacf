"""The normal equations (X'X + alpha I) w = X'y, from a squared `Summary`, where they give w accurately."""

from typing import NamedTuple

import numpy as np

from kernelsvm._linalg.blocked import least_eigenvalue_exceeds
from kernelsvm._linalg.cholesky import Cholesky, workspace
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Floats
from kernelsvm.ridge._primal.summary import Summary
from kernelsvm.ridge._problem import by_alpha

# The normal equations serve if, scaled to a unit diagonal, they have no eigenvalue below this.
LEAST_EIGENVALUE = 1e-6
# Ordinary least squares is held against certified values, so it keeps about twelve digits.
LEAST_ORDINARY_EIGENVALUE = 1e-4
# Without a penalty, a column must keep this share of its squares when it is centred, or it may be a rounded constant.
LEAST_CENTRED_SQUARES = 1e-10
# Columns whose squares add up to more than this have products that cannot underflow.
LEAST_SQUARES = 1e-140


class ScaledFactor(NamedTuple):
    """The Cholesky factor of a matrix A that was multiplied on both sides by the column `scale`."""

    factor: Cholesky
    scale: Floats

    def solve(self, B: Floats) -> Floats:
        """Return A^-1 B."""
        return self.scale * self.factor.solve(self.scale * B)

    def whitener(self) -> Floats:
        """Return W such that W W' = A^-1."""
        inverse = self.factor.inverse_factor()
        return np.multiply(inverse, self.scale.T, out=inverse).T


def by_normal_equations(
    summary: Summary, alphas: Floats, threads: Threads, least_eigenvalue: float = LEAST_EIGENVALUE
) -> Floats | None:
    """Return w for each target, or None if the equations are too ill-conditioned."""
    d = summary.n_features
    scatter, cross, coef = summary.matrix[:d, :d], summary.matrix[:d, d:], np.empty((d, len(alphas)))
    for alpha, targets in by_alpha(alphas):
        part = solve_shifted(scatter, alpha, cross[:, targets], threads, least_eigenvalue)
        if part is None:
            return None
        coef[:, targets] = part
    return coef


def needs_penalty(summary: Summary) -> bool:
    """Tell whether a column varies so little that its squares may be rounding, or may have underflowed."""
    squares = summary.squares()
    is_rounding = squares < LEAST_CENTRED_SQUARES * summary.weight * summary.mean**2
    return bool(squares.min() < LEAST_SQUARES or is_rounding[: summary.n_features].any())


def without_penalty(summary: Summary, threads: Threads) -> tuple[Floats, Floats] | None:
    """Return w for an alpha of 0, and (X'X)^-1 w, or None if the equations are too ill-conditioned."""
    d = summary.n_features
    if needs_penalty(summary):
        return None
    if not (factor := factor_shifted(summary.matrix[:d, :d], 0, threads, LEAST_ORDINARY_EIGENVALUE)):
        return None
    coef = factor.solve(summary.matrix[:d, d:])
    with np.errstate(over="ignore", invalid="ignore"):
        return coef, factor.solve(coef)


def solve_shifted(
    scatter: Floats, alpha: float, B: Floats, threads: Threads, least_eigenvalue: float = LEAST_EIGENVALUE
) -> Floats | None:
    """Return (scatter + alpha I)^-1 B, or None if that is ill-conditioned. Only the upper half of `scatter` counts."""
    factor = factor_shifted(scatter, alpha, threads, least_eigenvalue)
    return factor.solve(B) if factor else None


def factor_shifted(scatter: Floats, alpha: float, threads: Threads, least_eigenvalue: float) -> ScaledFactor | None:
    """Factor scatter + alpha I, unless that is ill-conditioned."""
    d, scale = len(scatter), 1 / np.sqrt(scatter.diagonal() + alpha)[:, None]
    matrix = workspace(d, d)
    scaled = np.multiply(scatter, scale, out=matrix[:d, :d])
    scaled *= scale.T
    np.fill_diagonal(scaled, 1)
    factor = Cholesky(matrix, d, threads)
    is_surely_regular = alpha * scale.min() ** 2 > least_eigenvalue
    if factor.n_bad_pivots or not (is_surely_regular or least_eigenvalue_exceeds(least_eigenvalue, factor.solve, d)):
        return None
    return ScaledFactor(factor, scale)
