"""What leave-one-out needs of G, the inverse of a dual system's matrix, for several alphas."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelsvm._exceptions import warn
from kernelsvm._linalg.blocked import require_memory, slabs
from kernelsvm._linalg.cholesky import Cholesky, workspace
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Floats
from kernelsvm.ridge._dual.direct import EIGEN_MATRICES, SINGULAR, Spectrum
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._problem import warn_if_inexact

ADVICE = "Pass cv to refit on folds."
# The errors are unreliable for an alpha that leaves an eigenvalue within this factor of the noise.
CLEAR_OF_NOISE = 100
# A difference keeps enough digits if it is this share of what was taken off. A row with nearly all the weight fails.
LEAST_REMAINDER = 1e-3


class Inverses(NamedTuple):
    """Parts of alpha G, which maps the system's right-hand sides to its residuals.

    Attributes
    ----------
    residuals : ndarray of shape (n_alphas, n_targets, size)
    diagonal : ndarray of shape (n_alphas, size)
    solve : callable
        Returns c, given one of the alphas for each target.
    """

    residuals: Floats
    diagonal: Floats
    solve: Callable[[Floats], Floats]


def from_factors(system: KernelSystem, alphas: Floats, least_alpha: float) -> Inverses | None:
    """Factor the matrix for each alpha. Return None if they are many or too small, or if digits would be lost.

    Eigenvalues would lose the small rows of a lopsided matrix, so that is factored however many the alphas are.
    """
    (n, n_targets), is_needed = system.B.shape, not system.given.fit_intercept and system.is_lopsided()
    clear = CLEAR_OF_NOISE * system.noise
    is_regular = system.K.kernel.is_positive_definite and alphas.min() > max(least_alpha, clear)
    affordable = costs.FACTORED_ALPHAS * n / (n + costs.FACTORED_ROWS_PER_TARGET * n_targets)
    if not (is_needed or (is_regular and len(alphas) <= affordable and is_on("factored_alphas"))):
        return None
    # This takes less memory than eigenvalues do, but whether a fit is refused should not depend on its alphas.
    require_memory(EIGEN_MATRICES * n * n, f"Leave-one-out on {n:,} rows", ADVICE)
    panels, matrix = system.lower_half().panels, workspace(n, n)
    along_intercept = system.given.fit_intercept * system.unit[:, 0] ** 2
    C, diagonal = np.empty((len(alphas), n_targets, n)), np.empty((len(alphas), n))
    for k, alpha in enumerate(alphas):
        for rows, panel in panels:
            matrix[: rows.stop, rows] = panel.T
        np.fill_diagonal(matrix[:n, :n], shifted := matrix.diagonal()[:n] + alpha)
        factor = Cholesky(matrix, n, system.given.threads)
        if factor.n_bad_pivots or not (is_regular or system.clears(factor.solve, shifted, clear)):
            return None
        C[k] = factor.solve(system.B).T
        # The direction that an intercept removes was lifted, and is no part of G.
        lifted = along_intercept / (system.mean_diagonal + alpha)
        diagonal[k] = factor.inverse_diagonal() - lifted
        if not (diagonal[k] > LEAST_REMAINDER * lifted).all():
            return None

    def solve(chosen: Floats) -> Floats:
        solutions = C[(chosen[:, None] == alphas).argmax(axis=1), np.arange(len(chosen))].T
        warn_if_inexact(system.error(solutions, system.B, chosen), SINGULAR)
        return solutions

    return Inverses(alphas[:, None, None] * C, alphas[:, None] * diagonal, solve)


def from_eigenvalues(system: KernelSystem, alphas: Floats, least_eigenvalue: float) -> Inverses | None:
    """Decompose the matrix once for all the alphas. Return None if one of them leaves too small an eigenvalue."""
    spectrum = Spectrum.of(system, ADVICE)
    shifted = spectrum.shifted(alphas)
    least = np.abs(shifted).min(axis=0, initial=np.inf)
    if least.min() <= least_eigenvalue:
        return None
    if not least.all():
        raise ValueError("K + alpha I is singular for one of the alphas. Choose others.")
    if (is_unclear := least < CLEAR_OF_NOISE * spectrum.noise).any():
        warn(f"The leave-one-out errors for alpha={alphas[is_unclear].max():g} or less are unreliable. {SINGULAR}")
    # The eigenvalues of alpha G stay in range however small alpha is.
    shrinkage, vectors = alphas / shifted, spectrum.vectors
    shrunk = np.multiply(shrinkage.T[:, None], spectrum.loadings.T, order="C")
    residuals = shrunk.reshape(len(alphas) * system.B.shape[1], len(shifted)) @ vectors.T
    diagonal = np.concatenate([vectors[rows] ** 2 @ shrinkage for rows in slabs(system.size, system.size)])
    return Inverses(residuals.reshape(len(alphas), -1, system.size), diagonal.T, spectrum.solve)
