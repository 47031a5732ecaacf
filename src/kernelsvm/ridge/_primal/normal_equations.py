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
# Below that, what a factor gives is corrected this many times, by residuals from X itself.
CORRECTIONS = 2
# Without a penalty, a column must keep this share of its squares when it is centred, or it may be a rounded constant.
LEAST_CENTRED_SQUARES = 1e-10
# Columns whose squares add up to more than this have products that cannot underflow.
LEAST_SQUARES = 1e-140


class ScaledFactor(NamedTuple):
    """The Cholesky factor of A = scatter + alpha I, once that is multiplied on both sides by the column `scale`."""

    cholesky: Cholesky
    scale: Floats
    alpha: float

    @classmethod
    def of(cls, scatter: Floats, alpha: float, threads: Threads, least_pivot: float) -> "ScaledFactor":
        """Factor the upper half of `scatter`, and leave out each column whose scaled pivot is too small.

        A column with nothing on its diagonal has a scale of 0, and does not count as left out.
        """
        d, diagonal = len(scatter), scatter.diagonal() + alpha
        scale, matrix = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))[:, None], workspace(d, d)
        scaled = np.multiply(scatter, scale, out=matrix[:d, :d])
        scaled *= scale.T
        np.fill_diagonal(scaled, 1)
        return cls(Cholesky(matrix, d, threads, least_pivot), scale, alpha)

    @property
    def is_whole(self) -> bool:
        """Whether no column was left out."""
        return not self.cholesky.n_bad_pivots

    def clears(self, least_eigenvalue: float) -> bool:
        """Tell whether the scaled A has no smaller eigenvalue than this, on the columns that were kept."""
        is_sure = self.alpha * self.scale.min() ** 2 > least_eigenvalue
        return is_sure or least_eigenvalue_exceeds(least_eigenvalue, self.cholesky.solve, len(self.scale))

    def solve(self, B: Floats) -> Floats:
        """Return A^-1 B, with zeros for the columns left out."""
        return self.scale * self.cholesky.solve(self.scale * B)

    def whitener(self) -> Floats:
        """Return W such that W W' = A^-1."""
        inverse = self.cholesky.inverse_factor()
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
    """Tell whether a column varies so little that its squares may be rounding, or may have underflowed.

    A feature with no squares at all does not count, since a factor gives it no weight.
    """
    squares, d = summary.squares(), summary.n_features
    is_faint = squares < np.maximum(LEAST_SQUARES, LEAST_CENTRED_SQUARES * summary.weight * summary.mean**2)
    return bool(squares[d:].min() < LEAST_SQUARES or squares[:d][is_faint[:d]].any())


def solve_shifted(
    scatter: Floats, alpha: float, B: Floats, threads: Threads, least_eigenvalue: float = LEAST_EIGENVALUE
) -> Floats | None:
    """Return (scatter + alpha I)^-1 B, or None if that is ill-conditioned. Only the upper half of `scatter` counts."""
    factor = factor_shifted(scatter, alpha, threads, least_eigenvalue)
    return factor.solve(B) if factor else None


def factor_shifted(scatter: Floats, alpha: float, threads: Threads, least_eigenvalue: float) -> ScaledFactor | None:
    """Factor scatter + alpha I, unless that is ill-conditioned."""
    factor = ScaledFactor.of(scatter, alpha, threads, least_eigenvalue)
    return factor if factor.is_whole and factor.clears(least_eigenvalue) else None
