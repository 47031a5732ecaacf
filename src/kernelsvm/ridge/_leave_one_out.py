"""The errors of leaving out each row in turn, for many alphas from one decomposition.

If the fit is H y, then leaving out row i gives the error (y - H y)[i] / (1 - H[i, i]). In the dual that is
c[i] / G[i, i], where G is the inverse of the system's matrix and c = G y (Rifkin and Lippert, 2007).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelsvm._kernels.functions import Kernel
from kernelsvm._linalg.blocked import require_memory, row_blocks
from kernelsvm._types import Floats
from kernelsvm.ridge._dual.direct import Spectrum
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._primal.least_squares import Reduced, checked
from kernelsvm.ridge._primal.solve import PRIMAL_MATRICES, Design, with_coef, with_dual
from kernelsvm.ridge._primal.summary import summarise
from kernelsvm.ridge._problem import Problem, Solution

ADVICE = "Use fewer rows, or pass cv to refit on folds."
LEAST_SLACK = 1e-6  # 1 - H[i, i] has lost too many digits below this


class Path(NamedTuple):
    """The errors, of shape (n_rows, n_targets, n_alphas), and a function that fits with an alpha per target."""

    errors: Floats
    fit: Callable[[Floats], Solution]


def leave_one_out(kernel: Kernel, problem: Problem, alphas: Floats) -> Path:
    """Return y less the prediction of a model fitted without that row; zero for a row without weight."""
    n = len(problem.Y) if problem.weights is None else np.count_nonzero(problem.weights)
    if n < 2:
        raise ValueError("Leave-one-out needs at least 2 samples with weight, but there is 1 sample.")
    if kernel.is_linear and problem.X.shape[1] + 1 < n:
        return _primal_path(problem, alphas)
    return _dual_path(kernel, problem, alphas)


def _primal_path(problem: Problem, alphas: Floats) -> Path:
    (n, d), n_targets = problem.X.shape, problem.Y.shape[1]
    require_memory(PRIMAL_MATRICES * d * d, f"Leave-one-out on {d:,} features", "Pass cv to refit on folds.")
    summary = checked(summarise(problem.X, problem.Y, problem.weights, problem.fit_intercept))
    reduced, design = Reduced.of(summary, n_targets), Design(problem)
    values, vectors, loadings = reduced.spectrum()
    inverses = 1 / (values[:, None] ** 2 + alphas)
    path = ((values[:, None] * loadings)[:, :, None] * inverses[:, None]).reshape(len(values), n_targets * len(alphas))
    errors, slack = np.empty((n, n_targets, len(alphas))), np.empty((n, len(alphas)))
    for rows in row_blocks(n, d):
        scores = design.block(rows) @ vectors
        slack[rows] = 1 - design.weights[rows, None] * (scores**2 @ inverses + problem.fit_intercept / summary.weight)
        errors[rows] = (problem.Y[rows] - design.y_mean)[:, :, None] - (scores @ path).reshape(errors[rows].shape)
    errors /= np.maximum(slack, LEAST_SLACK)[:, None]
    errors[design.weights == 0] = 0
    for row in np.flatnonzero(slack.min(axis=1) < LEAST_SLACK).tolist():
        errors[row] = _refit_without(row, problem, design.weights, alphas)

    def fit(chosen: Floats) -> Solution:
        coef = reduced.solve(chosen)
        solution = Solution("primal", design.y_mean - design.mean @ coef, coef)
        return with_dual(problem._replace(alphas=chosen), solution)

    return Path(errors, fit)


def _refit_without(row: int, problem: Problem, weights: Floats, alphas: Floats) -> Floats:
    """Return the errors at a row that all but decides its own fit, such as the only one with some feature."""
    n_targets, weights = problem.Y.shape[1], np.where(np.arange(len(weights)) == row, 0, weights)
    summary = summarise(problem.X, problem.Y, weights, problem.fit_intercept)
    reduced, X = Reduced.of(summary, n_targets), problem.X[row : row + 1]
    x = (X if isinstance(X, np.ndarray) else X.toarray())[0] - summary.mean[:-n_targets]
    fitted = np.column_stack([x @ reduced.solve(np.full(n_targets, alpha)) for alpha in alphas])
    return (problem.Y[row] - summary.mean[-n_targets:])[:, None] - fitted


def _dual_path(kernel: Kernel, problem: Problem, alphas: Floats) -> Path:
    system = KernelSystem(kernel, problem)
    spectrum = Spectrum.of(system, ADVICE)
    shifted = spectrum.values[:, None] + alphas
    if not shifted.all():
        raise ValueError("K + alpha I is singular for one of the alphas. Choose others.")
    inverses = np.abs(shifted).min(axis=0) / shifted  # only their ratios matter
    path = ((spectrum.vectors.T @ system.B)[:, :, None] * inverses[:, None]).reshape(len(inverses), -1)
    errors = np.zeros((*problem.Y.shape, len(alphas)))
    for rows in row_blocks(system.size, system.size):
        vectors = spectrum.vectors[rows]
        diagonal = system.scale[rows] * (vectors**2 @ inverses)
        errors[system.rows[rows]] = (vectors @ path).reshape(len(vectors), -1, len(alphas)) / diagonal[:, None]

    def fit(chosen: Floats) -> Solution:
        solution = system.solution("dual", spectrum.solve(system.B, chosen))
        return with_coef(problem, solution) if kernel.is_linear else solution

    return Path(errors, fit)
