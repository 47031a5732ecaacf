"""The errors of leaving out each row in turn, for several alphas.

If the fit is H y, then leaving out row i gives the error (y - H y)[i] / (1 - H[i, i]). In the dual that is
c[i] / G[i, i], where G is the inverse of the system's matrix and c = G y (Rifkin and Lippert, 2007).
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from kernelsvm._kernels.functions import Kernel, Linear
from kernelsvm._linalg.blocked import has_room, require_memory, slabs
from kernelsvm._runtime import costs
from kernelsvm._types import Floats, Indices, Matrix
from kernelsvm.ridge._dual.bordered import residuals_with_intercept, solution_with_intercept, with_ones
from kernelsvm.ridge._dual.direct import EIGEN_MATRICES
from kernelsvm.ridge._dual.inverses import ADVICE, Inverses, from_eigenvalues, from_factors
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._primal.centres import on_centres, problem_basis
from kernelsvm.ridge._primal.condense import ready_to_square, without_empty_columns
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.duals import with_coef
from kernelsvm.ridge._primal.factored_alphas import factor_alphas
from kernelsvm.ridge._primal.normal_equations import LEAST_EIGENVALUE
from kernelsvm.ridge._primal.orthogonal import OrthogonalSolver
from kernelsvm.ridge._problem import Errors, Problem, Solution

# No product of two values up to this size comes near overflow.
MODEST_VALUE = 1e100


class Path(NamedTuple):
    """The errors, which may be computed as they are read, and a function that fits with an alpha per target."""

    errors: Iterable[Errors]
    fit: Callable[[Floats], Solution]


def leave_one_out(kernel: Kernel, problem: Problem, drawn: Indices | None = None) -> Path:
    """Return y less the prediction of a model fitted without that row, for each of `problem.alphas`.

    If rows are `drawn` as centres, they stay centres when they are left out.
    """
    if drawn is not None:
        return _on_centres(kernel, problem, drawn)
    if not kernel.is_linear:
        return _on_rows(kernel, problem)
    narrow, widen = without_empty_columns(problem)
    errors, fit = _on_rows(kernel, ready_to_square(narrow))
    return Path(errors, lambda chosen: widen(fit(chosen)))


def _on_rows(kernel: Kernel, problem: Problem) -> Path:
    alphas = problem.alphas
    n = len(problem.Y) if problem.weights is None else int(np.count_nonzero(problem.weights))
    if n < 2:
        raise ValueError("Leave-one-out needs at least 2 samples with weight, but there is 1 sample.")
    is_tall = kernel.is_linear and problem.X.shape[1] + 1 < n
    if not is_tall or _suits_factors(problem.X, n, len(alphas)):
        system = KernelSystem(kernel, problem)
        if problem.fit_intercept and system.is_lopsided() and (path := _bordered_path(kernel, problem)):
            return path
        least = LEAST_EIGENVALUE * system.mean_diagonal
        inverses = from_factors(system, alphas, least)
        if inverses is None and not is_tall:
            inverses = from_eigenvalues(system, alphas, least if kernel.is_linear else -math.inf)
        if inverses:
            return _dual_path(system, alphas, inverses)
    design, is_broad = CentredDesign(problem), is_tall and problem.X.shape[1] >= costs.FACTORED_FEATURES
    if is_broad and _is_modest(problem.X) and (factored := factor_alphas(problem, design)):
        return Path(factored.errors(), factored.solve)
    solver = OrthogonalSolver(problem, design, ADVICE)
    return Path(solver.leave_one_out(alphas), solver.solve)


def _suits_factors(X: Matrix, n: int, n_alphas: int) -> bool:
    """Tell whether the dual's Cholesky factors can serve n tall rows, and sooner than a decomposition of X'X."""
    d = X.shape[1]
    is_quicker = n_alphas * n**3 <= costs.FACTORED_ALPHAS * d * (d**2 + X.size / 2)
    return is_quicker and has_room(EIGEN_MATRICES * n * n) and _is_modest(X)


def _is_modest(X: Matrix) -> bool:
    return float(max(X.max(), -X.min())) < MODEST_VALUE


def _on_centres(kernel: Kernel, problem: Problem, drawn: Indices) -> Path:
    basis, n = problem_basis(kernel, problem, drawn), len(problem.Y)
    require_memory(n * len(basis.root), f"Leave-one-out on {n:,} rows and {len(basis.root):,} centres", ADVICE)
    features = np.empty((n, len(basis.root)))
    for rows in slabs(*features.shape):
        features[rows] = basis.features(problem.X[rows], problem.threads)
    errors, fit = leave_one_out(Linear(), problem._replace(X=features))
    return Path(errors, lambda chosen: on_centres(basis, fit(chosen)))


def _dual_path(system: KernelSystem, alphas: Floats, inverses: Inverses) -> Path:
    def fit(chosen: Floats) -> Solution:
        solution = system.solution("dual", inverses.solve(chosen), chosen)
        return with_coef(system.given, solution) if system.K.kernel.is_linear else solution

    return Path([_errors(*_of_given_rows(system, alphas, inverses))], fit)


def _bordered_path(kernel: Kernel, problem: Problem) -> Path | None:
    """Do as `_dual_path` without centring K, or return None if it cannot be factored."""
    system = KernelSystem(kernel, with_ones(problem))
    if not (inverses := from_factors(system, problem.alphas, 0)):
        return None

    def fit(chosen: Floats) -> Solution:
        twice = np.tile(chosen, 2)
        return solution_with_intercept(problem, system.solution("dual", inverses.solve(twice), twice))

    return Path([_errors(*residuals_with_intercept(problem, *_of_given_rows(system, problem.alphas, inverses)))], fit)


def _errors(residuals: Floats, diagonal: Floats) -> Errors:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        residuals /= diagonal[:, None]
    return Errors(slice(diagonal.shape[1]), residuals)


def _of_given_rows(system: KernelSystem, alphas: Floats, inverses: Inverses) -> tuple[Floats, Floats]:
    """Return the residuals and the diagonal of `inverses` without the rows' weights, and for every row of X."""
    if system.problem.weights is None:
        return inverses.residuals, inverses.diagonal
    given, shape = system.given, inverses.residuals.shape[:2]
    residuals, diagonal = np.zeros((*shape, len(given.Y))), np.ones((len(alphas), len(given.Y)))
    residuals[:, :, system.rows], diagonal[:, system.rows] = inverses.residuals / system.scale.T, inverses.diagonal
    if given.weights is not None and len(unused := np.flatnonzero(given.weights == 0)):
        with np.errstate(over="ignore", invalid="ignore"):
            coefficients = (system.scale.T * inverses.residuals / alphas[:, None, None]).reshape(-1, system.size)
            values = system.centred_values(unused, coefficients.T).T.reshape(*shape, -1)
            residuals[:, :, unused] = (given.Y[unused] - system.y_mean).T - values
    if system.problem is given:
        return residuals, diagonal
    # A repeated row has its share of the merged row's leverage, and its own distance from their mean target.
    share = system.share
    return residuals.take(system.first, 2) + system.deviations.T, 1 - share + share * diagonal[:, system.first]
