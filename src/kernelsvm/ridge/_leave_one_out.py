"""The errors of leaving out each row in turn, for several alphas.

If the fit is H y, then leaving out row i gives the error (y - H y)[i] / (1 - H[i, i]). In the dual that is
c[i] / G[i, i], where G is the inverse of the system's matrix and c = G y (Rifkin and Lippert, 2007).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelsvm._exceptions import warn
from kernelsvm._kernels.functions import Kernel, Linear
from kernelsvm._linalg.blocked import has_room, require_memory, slabs
from kernelsvm._linalg.cholesky import Cholesky, workspace
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Floats, Indices, Matrix
from kernelsvm.ridge._dual.direct import EIGEN_MATRICES, SINGULAR, Spectrum
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._primal.centres import on_centres, problem_basis
from kernelsvm.ridge._primal.least_squares import LEAST_EIGENVALUE
from kernelsvm.ridge._primal.orthogonal import OrthogonalSolver
from kernelsvm.ridge._primal.solve import with_coef
from kernelsvm.ridge._problem import Problem, Solution, warn_if_inexact

ADVICE = "Pass cv to refit on folds."
# The errors are unreliable for an alpha that leaves an eigenvalue within this factor of the noise.
CLEAR_OF_NOISE = 100
# A difference keeps enough digits if it is this share of what was taken off. A row with nearly all the weight fails.
LEAST_REMAINDER = 1e-3
# No product of two values up to this size comes near overflow.
MODEST_VALUE = 1e100


class Path(NamedTuple):
    """The errors, of shape (n_rows, n_targets, n_alphas), and a function that fits with an alpha per target."""

    errors: Floats
    fit: Callable[[Floats], Solution]


class _Inverses(NamedTuple):
    """What the errors need of alpha G, which maps a dual system's right-hand sides to its residuals.

    Attributes
    ----------
    residuals : ndarray of shape (size, n_targets * n_alphas)
    diagonal : ndarray of shape (size, n_alphas)
    solve : callable
        Returns c, given one of the alphas for each target.
    """

    residuals: Floats
    diagonal: Floats
    solve: Callable[[Floats], Floats]


def leave_one_out(kernel: Kernel, problem: Problem, drawn: Indices | None = None) -> Path:
    """Return y less the prediction of a model fitted without that row, for each of `problem.alphas`.

    If rows are `drawn` as centres, they stay centres when they are left out.
    """
    if drawn is not None:
        return _on_centres(kernel, problem, drawn)
    alphas = problem.alphas
    n = len(problem.Y) if problem.weights is None else int(np.count_nonzero(problem.weights))
    if n < 2:
        raise ValueError("Leave-one-out needs at least 2 samples with weight, but there is 1 sample.")
    is_tall = kernel.is_linear and problem.X.shape[1] + 1 < n
    if not is_tall or _suits_factors(problem.X, n, len(alphas)):
        system = KernelSystem(kernel, problem)
        if inverses := _by_cholesky(system, alphas) or (None if is_tall else _by_eigenvalues(system, alphas)):
            return _dual_path(system, alphas, inverses)
    solver = OrthogonalSolver(problem, ADVICE, may_square=True)
    return Path(solver.leave_one_out(alphas), solver.solve)


def _suits_factors(X: Matrix, n: int, n_alphas: int) -> bool:
    """Tell whether the dual's Cholesky factors can serve n tall rows, and sooner than a decomposition of X'X."""
    d = X.shape[1]
    is_quicker = n_alphas * n**3 <= costs.FACTORED_ALPHAS * d**2 * (d + n / 2)
    return is_quicker and has_room(EIGEN_MATRICES * n * n) and float(max(X.max(), -X.min())) < MODEST_VALUE


def _on_centres(kernel: Kernel, problem: Problem, drawn: Indices) -> Path:
    basis, n = problem_basis(kernel, problem, drawn), len(problem.Y)
    require_memory(n * len(basis.root), f"Leave-one-out on {n:,} rows and {len(basis.root):,} centres", ADVICE)
    features = np.empty((n, len(basis.root)))
    for rows in slabs(*features.shape):
        features[rows] = basis.features(problem.X[rows], problem.threads)
    errors, fit = leave_one_out(Linear(), problem._replace(X=features))
    return Path(errors, lambda chosen: on_centres(basis, fit(chosen)))


def _by_cholesky(system: KernelSystem, alphas: Floats) -> _Inverses | None:
    """Factor the matrix for each alpha. Return None if they are many, or if one may leave it ill-conditioned."""
    n, n_targets = system.B.shape
    least = max(LEAST_EIGENVALUE * system.mean_diagonal, CLEAR_OF_NOISE * system.noise)
    is_regular = system.K.kernel.is_positive_definite and alphas.min() > least
    affordable = costs.FACTORED_ALPHAS * n / (n + costs.FACTORED_ROWS_PER_TARGET * n_targets)
    if not (is_regular and len(alphas) <= affordable and is_on("factored_alphas")):
        return None
    # This takes less memory than eigenvalues do, but whether a fit is refused should not depend on its alphas.
    require_memory(EIGEN_MATRICES * n * n, f"Leave-one-out on {n:,} rows", ADVICE)
    panels, matrix = system.lower_half().panels, workspace(n, n)
    along_intercept = system.given.fit_intercept * system.unit[:, 0] ** 2
    C, diagonal = np.empty((n, n_targets, len(alphas))), np.empty((n, len(alphas)))
    for k, alpha in enumerate(alphas):
        for rows, panel in panels:
            matrix[: rows.stop, rows] = panel.T
        np.fill_diagonal(matrix[:n, :n], matrix.diagonal()[:n] + alpha)
        factor = Cholesky(matrix, n, system.given.threads)
        if factor.n_bad_pivots:
            return None
        C[:, :, k] = np.transpose([factor.solve(b) for b in system.B.T])
        # The direction that an intercept removes was lifted, and is no part of G.
        lifted = along_intercept / (system.mean_diagonal + alpha)
        diagonal[:, k] = factor.inverse_diagonal() - lifted
        if not (diagonal[:, k] > LEAST_REMAINDER * lifted).all():
            return None

    def solve(chosen: Floats) -> Floats:
        solutions = C[:, np.arange(len(chosen)), (chosen[:, None] == alphas).argmax(axis=1)]
        warn_if_inexact(system.error(solutions, system.B, chosen), SINGULAR)
        return solutions

    return _Inverses((alphas * C).reshape(n, -1), alphas * diagonal, solve)


def _by_eigenvalues(system: KernelSystem, alphas: Floats) -> _Inverses | None:
    """Decompose the matrix once for all the alphas. Return None for a linear problem that is too ill-conditioned."""
    spectrum = Spectrum.of(system, ADVICE)
    shifted = spectrum.shifted(alphas)
    least = np.abs(shifted).min(axis=0, initial=np.inf)
    if system.K.kernel.is_linear and least.min() <= LEAST_EIGENVALUE * system.mean_diagonal:
        return None
    if not least.all():
        raise ValueError("K + alpha I is singular for one of the alphas. Choose others.")
    if (is_unclear := least < CLEAR_OF_NOISE * spectrum.noise).any():
        warn(f"The leave-one-out errors for alpha={alphas[is_unclear].max():g} or less are unreliable. {SINGULAR}")
    # The eigenvalues of alpha G stay in range however small alpha is.
    shrinkage, vectors = alphas / shifted, spectrum.vectors
    shrunk = (vectors.T @ system.B)[:, :, None] * shrinkage[:, None]
    residuals = vectors @ shrunk.reshape(len(shifted), system.B.shape[1] * len(alphas))
    diagonal = np.concatenate([vectors[rows] ** 2 @ shrinkage for rows in slabs(system.size, system.size)])
    return _Inverses(residuals, diagonal, spectrum.solve)


def _dual_path(system: KernelSystem, alphas: Floats, inverses: _Inverses) -> Path:
    def fit(chosen: Floats) -> Solution:
        solution = system.solution("dual", inverses.solve(chosen), chosen)
        return with_coef(system.given, solution) if system.K.kernel.is_linear else solution

    n, n_targets = system.given.Y.shape
    residuals, diagonal = np.zeros((n, n_targets * len(alphas))), np.ones((n, len(alphas)))
    residuals[system.rows], diagonal[system.rows] = inverses.residuals / system.scale, inverses.diagonal
    if system.given.weights is not None and len(unused := np.flatnonzero(system.given.weights == 0)):
        with np.errstate(over="ignore", invalid="ignore"):
            coefficients = system.scale**2 * residuals[system.rows] / np.tile(alphas, n_targets)
            targets = np.repeat(system.given.Y[unused] - system.y_mean, len(alphas), axis=1)
            residuals[unused] = targets - system.centred_values(unused, coefficients)
    # A repeated row has its share of the merged row's leverage, and its own distance from their mean target.
    share = system.share[:, None]
    errors = residuals[system.first].reshape(n, n_targets, -1)
    errors += system.deviations[:, :, None]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        errors /= (1 - share + share * diagonal[system.first])[:, None]
    return Path(errors, fit)
