"""Linear ridge regression by orthogonal factors of X itself, for problems that lose too much when X is squared.

With sqrt(weights) (X - mean) = U diag(s) V', the residuals of a fit are R y, where

    R = N + U diag(alpha / (s^2 + alpha)) U',

and N projects on what neither the columns nor the intercept span. Leaving out row i gives the error (R y)[i] / R[i, i].
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.functions import Linear
from kernelsvm._linalg.blocked import column_dots, has_room, require_memory
from kernelsvm._runtime import costs
from kernelsvm._types import Floats, Indices
from kernelsvm.ridge._dual.direct import Spectrum
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.least_squares import DEPENDENT, FullRankProblem, checked, root_error
from kernelsvm.ridge._primal.summary import summarise
from kernelsvm.ridge._problem import Problem, Solution, warn_if_inexact

# The root, its scaled copy, and the singular vectors with their workspace take this many matrices.
PRIMAL_MATRICES = 6
# If no more than this share of the columns hold any value, a copy without the others pays.
USED_SHARE = 0.9
# A column with this many times the squares of the others would drown them in a kernel matrix.
DOMINANCE = 1e4
# Below this, N[i, i] has lost too many digits as one less the leverage of row i, and is computed another way.
SMALL_DIAGONAL = 1e-4
# A row of N that is this many times its rounding error has enough digits.
CLEAR_OF_ROUNDING = 1e6
# A row whose penalty term in R[i, i] is below this share of the median is vastly larger or heavier than the others.
OUTLYING_ROW = 1e-4


class OrthogonalSolver:
    """One factorisation of a linear problem, which solves it for any alphas. `advice` ends an error about memory."""

    def __init__(self, problem: Problem, advice: str) -> None:
        self._given = CentredDesign(problem)
        self._problem, self._expand = _condense(problem, self._given, advice)
        X, Y, (n, d) = self._problem.X, problem.Y, self._problem.X.shape
        require_memory(PRIMAL_MATRICES * min(n, d) * d, f"The primal solver on {d:,} features", advice)
        self._design = self._given if self._problem is problem else CentredDesign(self._problem)
        self._summary = checked(summarise(X, Y, problem.weights, problem.fit_intercept))
        self._full_rank = FullRankProblem.of(self._summary, Y.shape[1])
        # If the columns and the intercept span every y, N is exactly zero.
        rank = self._full_rank.root.shape[1]
        self._interpolates = rank + problem.fit_intercept >= np.count_nonzero(self._design.weights)

    def solve(self, alphas: Floats) -> Solution:
        """Fit with an alpha for each target, and warn if the result fails the optimality conditions."""
        design, whitener = self._design, self._full_rank.whitener
        coef = self._full_rank.solve(alphas)
        # At the optimum alpha a = W (y - f(X)). Where the fit leaves no residual to divide by alpha, the least a with
        # X'a = w is W X (X'W X)^+ w.
        is_least = (alphas == 0) | self._interpolates
        with np.errstate(over="ignore", invalid="ignore"):
            projected = design.project(np.where(is_least, whitener @ (whitener.T @ coef), coef))
            dual = np.where(is_least, projected, (design.Y - projected) / np.where(is_least, 1, alphas))
            coef, dual = self._expand(coef), design.weights[:, None] * dual
        if design is self._given:
            warn_if_inexact(root_error(self._summary, coef, alphas), DEPENDENT)
        else:
            warn_if_inexact(self._given.error(self._given.gradient(coef, alphas), alphas), DEPENDENT)
        return self._given.solution("primal", coef, dual)

    def leave_one_out(self, alphas: Floats) -> Floats:
        """Return the errors, of shape (n_rows, n_targets, n_alphas)."""
        design, (n, n_targets) = self._design, self._design.Y.shape
        U, values = self._full_rank.spectrum(alphas.min())
        directions, loadings = self._full_rank.whitener @ U, U.T @ self._full_rank.Y
        shrinkage = alphas / (values[:, None] ** 2 + alphas)
        shrunk = (loadings[:, :, None] * shrinkage[:, None]).reshape(len(values), n_targets * len(alphas))
        # R y and the diagonal of R each have a term from N, and a term from the penalty.
        null_residuals, null_diagonal = np.empty((n, n_targets)), np.empty(n)
        errors, diagonal = np.empty((n, n_targets, len(alphas))), np.empty((n, len(alphas)))
        intercept_leverage = self._problem.fit_intercept / design.weights.sum()
        for rows in design.slabs:
            scores = design.project(directions, rows)
            null_residuals[rows] = design.Y[rows] - scores @ loadings
            null_diagonal[rows] = 1 - design.weights[rows] * (column_dots(scores.T, scores.T) + intercept_leverage)
            errors[rows] = (scores @ shrunk).reshape(errors[rows].shape)
            diagonal[rows] = design.weights[rows, None] * (scores**2 @ shrinkage)

        high = np.flatnonzero(null_diagonal < SMALL_DIAGONAL)
        if self._interpolates or not len(high):
            null_residuals[high], null_diagonal[high] = 0, 0
        else:
            null_residuals[high], null_diagonal[high] = self._null_terms(high, directions, null_residuals)
        errors += null_residuals[:, :, None]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            errors /= (diagonal + null_diagonal[:, None])[:, None]
        if len(unclear := high[null_diagonal[high] < (CLEAR_OF_ROUNDING * self._full_rank.rounding) ** 2]):
            least = diagonal[:, alphas.argmin()]
            for row in unclear[least[unclear] < OUTLYING_ROW * np.median(least[design.weights > 0])].tolist():
                errors[row] = self._refit_without(row, alphas)
        return errors

    def _null_terms(self, high: Indices, directions: Floats, null_residuals: Floats) -> tuple[Floats, Floats]:
        """Return N y and N[i, i] at rows of high leverage, from the entries of N beside its diagonal.

        As N N = N, ``(1 - N[i, i]) N[i, :] = sum over j != i of N[i, j] N[j, :]``, in which nothing cancels.
        """
        design, roots = self._design, np.sqrt(self._design.weights)[:, None]
        own = roots[high] * design.project(directions, high)
        along_intercept = self._problem.fit_intercept * roots[high].T / design.weights.sum()
        pulls = directions @ own.T
        residuals, squares = np.zeros((len(high), design.Y.shape[1])), np.zeros(len(high))
        for rows in design.slabs:
            N = -roots[rows] * (design.project(pulls, rows) + along_intercept)
            N[np.arange(rows.start, rows.stop)[:, None] == high] = 0
            residuals += N.T @ (roots[rows] * null_residuals[rows])
            squares += column_dots(N, N)
        # A row with a feature of its own has exact zeros, which a tiny alpha must not find replaced by rounding.
        factor = (squares > self._full_rank.rounding**2) / (0.5 + np.sqrt(np.maximum(0.25 - squares, 0)))
        return factor[:, None] * residuals / roots[high], factor * squares

    def _refit_without(self, row: int, alphas: Floats) -> Floats:
        X, Y, n_targets = self._problem.X, self._problem.Y, self._problem.Y.shape[1]
        weights = np.where(np.arange(len(Y)) == row, 0, self._design.weights)
        summary = summarise(X, Y, weights, self._problem.fit_intercept)
        reduced = FullRankProblem.of(summary, n_targets)
        x = (X[row] if isinstance(X, np.ndarray) else X[[row]].toarray()[0]) - summary.mean[:-n_targets]
        fitted = np.column_stack([x @ reduced.solve(np.full(n_targets, alpha)) for alpha in alphas])
        return (Y[row] - summary.mean[-n_targets:])[:, None] - fitted


def _condense(problem: Problem, design: CentredDesign, advice: str) -> tuple[Problem, Callable[[Floats], Floats]]:
    """Return an equivalent problem that is not too wide to factor, and the map from its w to that of `problem`.

    Empty columns go, and the largest stay. The rest give way to at most n columns with the same kernel matrix.
    """
    X, (n, d) = problem.X, problem.X.shape
    used = np.flatnonzero(X.any(axis=0)) if isinstance(X, np.ndarray) else np.unique(X.indices)
    if 0 < len(used) <= USED_SHARE * d:
        narrow = problem._replace(X=X.take(used, axis=1) if isinstance(X, np.ndarray) else X[:, used])
        condensed, expand_used = _condense(narrow, CentredDesign(narrow), advice)
        scatter = sp.csc_array((np.ones(len(used)), used, np.arange(len(used) + 1)), shape=(d, len(used)))
        return condensed, lambda coef: scatter @ expand_used(coef)
    affordable = int(costs.BRIEF_FLOPS / PRIMAL_MATRICES / n / max(n, 1000))
    if d <= max(2 * n, affordable) or (isinstance(X, np.ndarray) and has_room(PRIMAL_MATRICES * n * d)):
        return problem, lambda coef: coef
    sizes = design.squares() + design.weights.sum() * design.mean**2
    order = np.argsort(-sizes)
    count = max(affordable, np.count_nonzero(sizes / DOMINANCE > sizes[order[n]]))
    large, small = np.sort(order[:count]), np.sort(order[count:])
    rest = problem._replace(X=np.ascontiguousarray(X[:, small]) if isinstance(X, np.ndarray) else X[:, small])
    system = KernelSystem(Linear(), rest, may_merge=False)
    spectrum = Spectrum.of(system, advice)
    # The rest is U diag(s) V'. With D = sqrt(weights) U / s, its columns times V are X X' D, and V z is X' D z.
    kept = spectrum.values > spectrum.noise
    D = np.zeros((n, np.count_nonzero(kept)))
    D[system.rows] = system.scale * spectrum.vectors[:, kept] / np.sqrt(spectrum.values[kept])
    centred = CentredDesign(rest)
    columns = D * spectrum.values[kept] / np.where(design.weights > 0, design.weights, 1)[:, None]
    if len(unused := np.flatnonzero(design.weights == 0)):
        columns[unused] = system.centred_values(unused, D[system.rows])

    def expand(coef: Floats) -> Floats:
        whole = np.empty((d, coef.shape[1]))
        whole[large], whole[small] = coef[:count], centred.combine(D @ coef[count:])
        return whole

    kept_columns = X[:, large] if isinstance(X, np.ndarray) else X[:, large].toarray()
    return problem._replace(X=np.hstack([kept_columns, columns])), expand
