"""The errors of leaving out each row in turn, for many alphas from one decomposition.

If the fit is H y, then leaving out row i gives the error (y - H y)[i] / (1 - H[i, i]). In the dual that is
c[i] / G[i, i], where G is the inverse of the system's matrix and c = G y (Rifkin and Lippert, 2007).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelsvm._exceptions import warn
from kernelsvm._kernels.functions import Kernel, Linear
from kernelsvm._linalg.blocked import require_memory, slabs
from kernelsvm._types import Floats, Indices
from kernelsvm.ridge._dual.direct import SINGULAR, Spectrum
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._primal.centres import on_centres, problem_basis
from kernelsvm.ridge._primal.least_squares import LEAST_EIGENVALUE
from kernelsvm.ridge._primal.orthogonal import OrthogonalSolver
from kernelsvm.ridge._primal.solve import with_coef
from kernelsvm.ridge._problem import Problem, Solution

ADVICE = "Pass cv to refit on folds."
# The errors are unreliable for an alpha that leaves an eigenvalue within this factor of the noise.
CLEAR_OF_NOISE = 100


class Path(NamedTuple):
    """The errors, of shape (n_rows, n_targets, n_alphas), and a function that fits with an alpha per target."""

    errors: Floats
    fit: Callable[[Floats], Solution]


def leave_one_out(kernel: Kernel, problem: Problem, drawn: Indices | None = None) -> Path:
    """Return y less the prediction of a model fitted without that row, for each of `problem.alphas`.

    If rows are `drawn` as centres, they stay centres when they are left out.
    """
    if drawn is not None:
        return _on_centres(kernel, problem, drawn)
    alphas = problem.alphas
    n = len(problem.Y) if problem.weights is None else np.count_nonzero(problem.weights)
    if n < 2:
        raise ValueError("Leave-one-out needs at least 2 samples with weight, but there is 1 sample.")
    if not kernel.is_linear or problem.X.shape[1] + 1 >= n:
        path = _dual_path(KernelSystem(kernel, problem), alphas)
        if path is not None:
            return path
    solver = OrthogonalSolver(problem, ADVICE, may_square=True)
    return Path(solver.leave_one_out(alphas), solver.solve)


def _on_centres(kernel: Kernel, problem: Problem, drawn: Indices) -> Path:
    basis, n = problem_basis(kernel, problem, drawn), len(problem.Y)
    require_memory(n * len(basis.root), f"Leave-one-out on {n:,} rows and {len(basis.root):,} centres", ADVICE)
    features = np.empty((n, len(basis.root)))
    for rows in slabs(*features.shape):
        features[rows] = basis.features(problem.X[rows], problem.threads)
    errors, fit = leave_one_out(Linear(), problem._replace(X=features))
    return Path(errors, lambda chosen: on_centres(basis, fit(chosen)))


def _dual_path(system: KernelSystem, alphas: Floats) -> Path | None:
    """Return None for a linear problem that is too ill-conditioned for the dual."""
    spectrum, is_linear = Spectrum.of(system, ADVICE), system.K.kernel.is_linear
    shifted = spectrum.shifted(alphas)
    least = np.abs(shifted).min(axis=0, initial=np.inf)
    if is_linear and least.min() <= LEAST_EIGENVALUE * system.trace / system.size:
        return None
    if not least.all():
        raise ValueError("K + alpha I is singular for one of the alphas. Choose others.")
    if (is_unclear := least < CLEAR_OF_NOISE * spectrum.noise).any():
        warn(f"The leave-one-out errors for alpha={alphas[is_unclear].max():g} or less are unreliable. {SINGULAR}")

    def fit(chosen: Floats) -> Solution:
        solution = system.solution("dual", spectrum.solve(chosen), chosen)
        return with_coef(system.given, solution) if is_linear else solution

    # The eigenvalues of alpha G, which maps y to the residuals, stay in range however small alpha is.
    shrinkage, (n, n_targets) = alphas / shifted, system.given.Y.shape
    shrunk = (spectrum.vectors.T @ system.B)[:, :, None] * shrinkage[:, None]
    shrunk = shrunk.reshape(len(shifted), n_targets * len(alphas))
    residuals, diagonal = np.zeros((n, n_targets * len(alphas))), np.ones((n, len(alphas)))
    for rows in slabs(system.size, system.size):
        residuals[system.rows[rows]] = spectrum.vectors[rows] @ shrunk / system.scale[rows]
        diagonal[system.rows[rows]] = spectrum.vectors[rows] ** 2 @ shrinkage
    if system.given.weights is not None and len(unused := np.flatnonzero(system.given.weights == 0)):
        with np.errstate(over="ignore", invalid="ignore"):
            coefficients = system.scale**2 * residuals[system.rows] / np.tile(alphas, n_targets)
            targets = np.repeat(system.given.Y[unused] - system.y_mean, len(alphas), axis=1)
            residuals[unused] = targets - system.centred_values(unused, coefficients)
    # A repeated row has its share of the merged row's leverage, and its own distance from their mean target.
    share, deviations = system.share[:, None], system.given.Y - system.problem.Y[system.first]
    errors = residuals[system.first].reshape(n, n_targets, -1)
    errors += deviations[:, :, None]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        errors /= (1 - share + share * diagonal[system.first])[:, None]
    return Path(errors, fit)
