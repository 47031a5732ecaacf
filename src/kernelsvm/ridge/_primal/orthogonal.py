"""Linear ridge regression by orthogonal factors of X itself, for problems that lose too much when X is squared.

With sqrt(weights) (X - mean) = U diag(s) V', the residuals of a fit are R y, where

    R = N + U diag(alpha / (s^2 + alpha)) U',

and N projects on what neither the columns nor the intercept span. Leaving out row i gives the error (R y)[i] / R[i, i].

A weak direction, whose s^2 is below alpha, may be mostly rounding error. It is counted in N instead, and then has the
small factor -s^2 / (s^2 + alpha).
"""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from kernelsvm._exceptions import warn
from kernelsvm._kernels.weight_vectors import WeightVectors
from kernelsvm._linalg.blocked import EPSILON, column_dots, column_peaks, require_memory, thin_slabs
from kernelsvm._linalg.products import product
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Array, Floats, Indices
from kernelsvm.ridge._primal.condense import condense
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.dominance import row_dominance, warn_if_hidden
from kernelsvm.ridge._primal.eigen import by_eigenvalues
from kernelsvm.ridge._primal.least_squares import (
    DEPENDENT,
    PRIMAL_MATRICES,
    FullRankProblem,
    checked,
    prediction_rounding,
    root_error,
)
from kernelsvm.ridge._primal.summary import summarise
from kernelsvm.ridge._problem import Errors, Problem, Solution, fingerprint, warn_if_inexact

# Below this, R[i, i] has lost too many digits as one less the leverage of row i, and N is computed another way.
SMALL_DIAGONAL = 1e-4
# A row of N that is this many times its rounding error has enough digits.
CLEAR_OF_ROUNDING = 1e6
# A shorter row of N than this is nothing but rounding, unless it is outlying.
ZERO_ROW = 1e-11
# A whitened column may have this much rounding error.
MOST_LEAK = 1e-5
# The rounding of a row with this many times the squares of a typical one reaches the errors of the others.
MOST_DOMINANCE = 1e12
# A refitted row's error may be off by this share.
MOST_REFIT_ERROR = 1e-3
# A row whose penalty term in R[i, i] is below this share of the median is vastly larger or heavier than the others.
OUTLYING_ROW = 1e-4

DOMINANT = "One row, with its weight, is over a million times the size of most. Check it, or pass cv."


class OrthogonalSolver:
    """One factorisation of a linear problem, which solves it for any alphas.

    The eigenvectors of X'X are tried first. `advice` ends an error about memory.
    """

    def __init__(self, problem: Problem, design: CentredDesign, advice: str) -> None:
        self._given = design
        self._problem, self._expand = condense(problem, self._given, advice)
        X, Y, (n, d) = self._problem.X, problem.Y, self._problem.X.shape
        require_memory(PRIMAL_MATRICES * min(n, d) * d, f"The primal solver on {d:,} features", advice)
        self._design = self._given if self._problem is problem else CentredDesign(self._problem)
        n_weighted = np.count_nonzero(self._design.weights)
        may_square = d + problem.fit_intercept < n_weighted and is_on("scatter_eigenvalues")
        if may_square and (factors := by_eigenvalues(self._design, problem.alphas.min())):
            self._summary, self._full_rank = factors
        else:
            self._summary = checked(summarise(X, Y, problem.weights, problem.fit_intercept))
            self._full_rank = FullRankProblem.of(self._summary)
        # If the columns and the intercept span every y, N is exactly zero.
        rank = self._full_rank.root.shape[1]
        self._interpolates = rank + problem.fit_intercept >= n_weighted

    def solve(self, alphas: Floats) -> Solution:
        """Fit with an alpha for each target, and warn if the result fails the optimality conditions."""
        design, whitener, threads = self._design, self._full_rank.whitener, self._problem.threads
        coef = self._full_rank.solve(alphas)
        # At the optimum alpha a = W (y - f(X)). Where the fit leaves no residual to divide by alpha, the least a with
        # X'a = w is W X (X'W X)^+ w.
        is_least = (alphas == 0) | self._interpolates
        with np.errstate(over="ignore", invalid="ignore"):
            peaks = column_peaks(whitened := product(whitener.T, coef, threads) if is_least.any() else coef)
            pull = product(whitener, whitened / peaks, threads) if is_least.any() else coef
            dual = design.project(np.where(is_least, pull, coef))
            dual -= design.Y * ~is_least if is_least.any() else design.Y
            dual /= np.where(is_least, 1 / peaks, -alphas)
            if self._problem.weights is not None:
                dual *= design.weights[:, None]
            coef = self._expand(coef)
        if self._full_rank.basis is not None and not self._interpolates:
            warn_if_hidden(self._problem)
        if design is self._given:
            warn_if_inexact(root_error(self._summary, coef, alphas, threads), DEPENDENT)
        else:
            warn_if_inexact(self._given.error(self._given.gradient(coef, alphas), alphas), DEPENDENT)
        return self._given.solution("primal", coef, dual)

    def leave_one_out(self, alphas: Floats) -> Iterator[Errors]:
        """Yield the errors a slab at a time, and last those of the rows of high leverage."""
        design, (n, n_targets) = self._design, self._design.Y.shape
        spectrum = directions, loadings, values = self._full_rank.spectrum(alphas.min())
        gains = values**2 / (values**2 + alphas[:, None])
        fits = (gains[:, None] * loadings.T).reshape(len(alphas) * n_targets, len(values))
        least_terms, is_high = np.empty(n), np.empty(n, bool)
        intercept_leverage = self._problem.fit_intercept / design.weights.sum()
        basis, threads = self._full_rank.basis, self._problem.threads
        # A row's fits are linear in its scores. Its leverages and its least penalty term are linear in their squares.
        score, of_scores = design.projector(directions), WeightVectors(fits, np.zeros(len(fits)))
        of_squares = WeightVectors(
            np.vstack([gains, _shrinkage(values, alphas)[alphas.argmin()]]),
            np.append(np.full(len(alphas), intercept_leverage), 0),
        )
        # NumPy is quick only along a long axis. Where the targets make one, Y need not be transposed.
        order: Literal["C", "F"] = "F" if n_targets >= costs.LONG_AXIS else "C"
        for rows in thin_slabs(n, len(directions) + len(fits), costs.SLAB_ROWS_PER_FEATURE * len(directions)):
            scores, weights = score(rows), design.weights[rows]
            if basis is not None and len(unused := np.flatnonzero(weights == 0)):
                # Such a row may lie outside the span of the others, where only the directions of least norm are right.
                scores[unused] = design.project(basis, rows.start + unused) @ (basis.T @ directions)
            errors = np.asarray(of_scores.values(scores, threads).T, order=order).reshape(len(alphas), n_targets, -1)
            np.subtract(np.asarray(design.Y[rows].T, order=order), errors, out=errors)
            terms = np.multiply(of_squares.values(np.square(scores, out=scores), threads).T, weights, order="C")
            diagonal, least_terms[rows] = 1 - terms[:-1], terms[-1]
            is_high[rows] = diagonal.min(axis=0) < SMALL_DIAGONAL
            # The rows of high leverage get zeros for now.
            diagonal[:, is_high[rows]] = np.inf
            errors *= 1 / diagonal[:, None]
            yield Errors(rows, errors)
        is_reliable = not self._is_leaky()
        if len(high := np.flatnonzero(is_high)):
            if row_dominance(self._problem) > MOST_DOMINANCE:
                warn(f"The leave-one-out errors are unreliable. {DOMINANT}")
            errors, is_unclear = self._high_errors(high, alphas, spectrum, least_terms)
            for place in np.flatnonzero(is_unclear):
                errors[:, :, place], is_clear = self._refit_without(high[place], alphas)
                is_reliable &= is_clear
            yield Errors(high, errors)
        if not is_reliable:
            warn(f"The leave-one-out errors are unreliable. {DEPENDENT}")

    def _high_errors(
        self, high: Indices, alphas: Floats, spectrum: tuple[Floats, Floats, Floats], least_terms: Floats
    ) -> tuple[Floats, Array]:
        """Return the errors of rows of high leverage, and which of them have too few digits.

        R y and the diagonal of R each have a term from N, and a term from the penalty. The latter's `least_terms` are
        those of every row under the least alpha.
        """
        design, (directions, loadings, values) = self._design, spectrum
        is_strong, shrinkage = values**2 >= alphas.min(), _shrinkage(values, alphas)
        null_residuals, null_diagonal = self._null_terms(high, directions[:, is_strong], loadings[is_strong])
        is_zero, is_unclear = self._judge(high, np.sqrt(null_diagonal), least_terms, bool(is_strong.all()))
        scores = design.project(directions, high).T
        residuals = (shrinkage[:, None] * loadings.T) @ scores + null_residuals.T * ~is_zero
        diagonal = design.weights[high] * (shrinkage @ scores**2) + null_diagonal * ~is_zero
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return residuals / diagonal[:, None], is_unclear

    def _is_leaky(self) -> bool:
        """Tell whether so much cancels in a whitened column that its rounding may have spread to the others."""
        # The bound also counts the columns' means, which the design takes off first. It only saves a pass over X.
        if self._full_rank.rounding <= MOST_LEAK:
            return False
        return bool(EPSILON * np.sqrt(self._design.squares() @ self._full_rank.whitener**2).max() > MOST_LEAK)

    def _judge(self, high: Indices, lengths: Floats, penalty_terms: Floats, all_strong: bool) -> tuple[Array, Array]:
        """Tell which rows of N, of these `lengths`, are zero, and which have too few digits beside their penalty term.

        A row with a feature of its own has exact zeros, which a tiny alpha must not find replaced by rounding.
        """
        design, rounding, terms = self._design, self._full_rank.rounding, penalty_terms[high]
        is_zero = lengths <= np.maximum(ZERO_ROW, terms / CLEAR_OF_ROUNDING)
        if all_strong and not is_zero.all():
            is_zero |= self._interpolates or design.has_own_column()[high]
        is_zero &= terms >= OUTLYING_ROW * np.median(np.abs(penalty_terms[design.weights > 0]))
        is_clear = np.maximum(lengths, terms) >= CLEAR_OF_ROUNDING * rounding
        is_clear |= lengths**2 + terms >= self._full_rank.clear_diagonal
        return is_zero, ~(is_zero | is_clear)

    def _null_terms(self, high: Indices, directions: Floats, loadings: Floats) -> tuple[Floats, Floats]:
        """Return N y and N[i, i] at rows of high leverage, from the entries of N beside its diagonal.

        As N N = N, ``(1 - N[i, i]) N[i, :] = sum over j != i of N[i, j] N[j, :]``, in which nothing cancels.
        """
        design, roots = self._design, np.sqrt(self._design.weights)[:, None]
        own = roots[high] * design.project(directions, high)
        along_intercept = self._problem.fit_intercept * roots[high].T / design.weights.sum()
        pulls, coef = directions @ own.T, directions @ loadings
        residuals, squares = np.zeros((len(high), design.Y.shape[1])), np.zeros(len(high))
        for rows in design.slabs:
            N = -roots[rows] * (design.project(pulls, rows) + along_intercept)
            N[np.arange(rows.start, rows.stop)[:, None] == high] = 0
            residuals += N.T @ (roots[rows] * (design.Y[rows] - design.project(coef, rows)))
            squares += column_dots(N, N)
        factor = 1 / (0.5 + np.sqrt(np.maximum(0.25 - squares, 0)))
        return factor[:, None] * residuals / roots[high], factor * squares

    def _refit_without(self, row: int, alphas: Floats) -> tuple[Floats, bool]:
        """Return a row's errors, and whether they are clear of rounding."""
        X, Y, n_targets = self._problem.X, self._problem.Y, self._problem.Y.shape[1]
        weights = np.where(np.arange(len(Y)) == row, 0, self._design.weights)
        summary = summarise(X, Y, weights, self._problem.fit_intercept)
        reduced = FullRankProblem.of(summary)
        x = (X[row] if isinstance(X, np.ndarray) else X[[row]].toarray()[0]) - summary.mean[:-n_targets]
        coefs, least = [reduced.solve(np.full(n_targets, alpha)) for alpha in alphas], alphas.argmin()
        errors = Y[row] - summary.mean[-n_targets:] - np.array([x @ coef for coef in coefs])
        spread = np.linalg.norm(summary.matrix[:, -n_targets:], axis=0) / math.sqrt(summary.weight)
        rounding = prediction_rounding(summary, x, coefs[least], alphas[least])
        if (rounding <= MOST_REFIT_ERROR * (np.abs(errors[least]) + spread)).all():
            return errors, True
        # If the fit passes through every distinct row, its residuals are among equal rows, whose rounding cancels.
        n_distinct = len({fingerprint(X, other) for other in np.flatnonzero(weights).tolist()})
        return errors, reduced.root.shape[1] + self._problem.fit_intercept >= n_distinct


def _shrinkage(values: Floats, alphas: Floats) -> Floats:
    """Return each direction's factor in R, with a row for each alpha."""
    return np.where(values**2 >= alphas.min(), alphas[:, None], -(values**2)) / (values**2 + alphas[:, None])
