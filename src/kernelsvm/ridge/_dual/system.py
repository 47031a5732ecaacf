"""The dual problem as one symmetric linear system.

With S = diag(sqrt(weights)), and P the projection that removes the direction S 1 if there is an intercept,

    (P S K S P + alpha I) c = P S y,    a = S c,    b = the weighted mean of y - K a.

Rows without weight are left out. Repeated rows with different targets get coefficients of size 1 / alpha that cancel
in every prediction, so under a tiny alpha they are merged into one row with their total weight and their mean target.
"""

from collections.abc import Callable

import numpy as np

from kernelsvm._kernels.columns import KernelColumns
from kernelsvm._kernels.functions import Kernel
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._linalg.blocked import (
    EPSILON,
    PANEL,
    PanelCholesky,
    column_dots,
    least_eigenvalue_exceeds,
    row_sum,
    spans,
)
from kernelsvm._types import Array, Floats, Indices
from kernelsvm.ridge._problem import ACCURACY, Problem, Solution, fingerprint, relative_error, target_means

# Eigenvalues within this factor of the matrix's rounding error cannot be told from zero.
NOISE_MARGIN = 4
# An alpha below this share of the mean diagonal is tiny: coefficients of size 1 / alpha would cost half the digits.
TINY_ALPHA = 1e-8
# A few rows dwarf the others if the matrix's rounding error is more than this share of its median diagonal.
LOPSIDED_NOISE = 1e-6


class KernelSystem:
    """The matrix A = P S K S P and the right-hand sides `B`.

    Attributes
    ----------
    given, problem : Problem
        The problem before and after repeated rows are merged. If they are the same object, there is no `first`, `share`
        or `deviations`.
    rows : ndarray
        The rows of X that the system has.
    first, share : ndarray
        For each row of X, the row that it is merged into, and its share of that row's weight.
    deviations : ndarray
        How far each row's targets are from those of the merged row.
    scale, unit : ndarray
        The diagonal of S as a column, and that column scaled to length 1.
    trace : float
        A bound on the trace of S K S.
    noise : float
        How far rounding may have moved an eigenvalue.
    tiny_alpha : float
        Up to this alpha, repeated rows are merged.
    """

    def __init__(self, kernel: Kernel, problem: Problem, may_merge: bool = True) -> None:
        self.given = self.problem = problem
        self.K = KernelMatrix(kernel, problem.X, centre_linear=problem.fit_intercept)
        if self.K.is_wide():
            self.K = self.K.stored(problem.threads)
        weights = np.ones(len(problem.Y)) if problem.weights is None else problem.weights
        self.rows = np.flatnonzero(weights)
        self.size = len(self.rows)
        with np.errstate(over="ignore", invalid="ignore"):
            self.total_weight = float(weights.sum())
            self.trace = float((weights * self.K.sqrt_diagonal**2)[self.rows].sum())
            self.tiny_alpha = TINY_ALPHA * self.trace / self.size
            if may_merge and problem.alphas.min() <= self.tiny_alpha:
                weights = self._merge_repeats(weights)
            self.scale = np.sqrt(weights[self.rows, None])
            self.unit = self.scale / np.sqrt(self.total_weight)
            self.y_mean = target_means(problem)
            self.B = self.problem.Y.take(self.rows, axis=0)
            self.B -= self.y_mean
            self.B *= self.scale
            self.B = self.project(self.B)
        if not np.isfinite([self.trace, self.total_weight, *column_dots(self.B, self.B)]).all():
            raise ValueError("The sums of squares overflow. Scale X, y or sample_weight.")
        if kernel.is_precomputed:
            # The diagonal bounds the other values only if the kernel is positive definite.
            self.trace = max(self.trace, float(max(self.K.X.max(), -self.K.X.min()) * weights.max()))
        self.noise = NOISE_MARGIN * EPSILON * self.trace
        # These are the weighted means of K's rows, by which the intercept centres it.
        self._kernel_means = np.zeros(self.size)
        if problem.fit_intercept:
            self._kernel_means = self.columns(self.rows).multiply(self.rows, self.unit[:, 0] ** 2)

    def _merge_repeats(self, weights: Floats) -> Floats:
        """Give each set of equal rows to the first of them, and return the new weights."""
        X, Y, seen, suspects = self.given.X, self.given.Y, dict[bytes | int, int](), self.rows
        if self.K.kernel.is_builtin:
            # Reading wide rows takes longer than the fit, and only those of equal norms can be equal.
            _, numbers, counts = np.unique(self.K.norms[self.rows], return_inverse=True, return_counts=True)
            suspects = self.rows[counts[numbers] > 1]
        self.first, self.share = np.arange(len(Y), dtype=np.intp), np.ones(len(Y))
        self.first[suspects] = [seen.setdefault(fingerprint(X, row), row) for row in suspects.tolist()]
        totals = np.bincount(self.first, weights, len(weights)).astype(np.float64)
        self.share[self.rows] = weights[self.rows] / totals[self.first[self.rows]]
        # The deviations are divided by alpha, and then must cancel, so they are kept clear of any offset in Y.
        differences, shifts = Y - Y[self.first], np.zeros(Y.shape)
        np.add.at(shifts, self.first, self.share[:, None] * differences)
        self.deviations = differences - shifts[self.first]
        self.problem = self.given._replace(Y=Y + shifts, weights=totals)
        self.rows = np.flatnonzero(totals)
        self.size = len(self.rows)
        return totals

    def columns(self, targets: Indices) -> KernelColumns:
        """Make some columns of K, numbered as in X."""
        return self.K.columns(targets, self.problem.threads)

    def block(self, rows: Indices, columns: Indices, float32: bool) -> Array:
        """Return a block of K, numbered as in the system, and in float32 if `float32`."""
        return self.K.columns(self.rows[columns], self.problem.threads, float32).rows(self.rows[rows])

    def project(self, V: Floats) -> Floats:
        """Return P V."""
        if not self.problem.fit_intercept:
            return V
        along = self.unit * row_sum(self.unit[:, 0], V)
        return np.subtract(V, along, out=along)

    def panel(self, rows: slice, lift: float = 0.0) -> Floats:
        """Return some rows of A, up to the diagonal. The direction that P removes gets the eigenvalue `lift`."""
        panel, columns = self.columns(self.rows[rows]).rows(self.rows[: rows.stop]).T, slice(rows.stop)
        if self.problem.fit_intercept:
            means = self._kernel_means
            panel -= means[columns]
            panel -= means[rows, None] - (means * self.unit[:, 0] ** 2).sum() - lift / self.total_weight
        if self.problem.weights is not None:
            panel *= self.scale[rows]
            panel *= self.scale[columns].T
        return panel

    @property
    def mean_diagonal(self) -> float:
        """The size of a typical eigenvalue, from the `trace`."""
        return self.trace / self.size

    def is_lopsided(self, diagonal: Floats | None = None) -> bool:
        """Tell whether a few rows dwarf the others, so that errors of their size would show in the fit.

        The linear kernel never counts, as X itself can be factored. The `diagonal` is `row_squares` unless it is given.
        """
        if self.K.kernel.is_linear or not 0 < self.problem.alphas.min() < self.noise / ACCURACY:
            return False
        return bool(self.noise > LOPSIDED_NOISE * np.median(self.row_squares() if diagonal is None else diagonal))

    def row_squares(self) -> Floats:
        """Return each row's part of the `trace`."""
        return (self.scale[:, 0] * self.K.sqrt_diagonal[self.rows]) ** 2

    def clears(self, solve: Callable[[Floats], Floats], diagonal: Floats, least_eigenvalue: float) -> bool:
        """Tell whether a matrix with this diagonal, factored by Cholesky, has no eigenvalue below the given one.

        The rounding errors of a row are in proportion to its size, unless it was centred. So the small rows of a
        lopsided matrix are judged as if they were scaled up to the mean.
        """
        sizes = np.ones((self.size, 1))
        if not self.problem.fit_intercept and self.is_lopsided(diagonal):
            sizes = np.sqrt(np.minimum(diagonal / self.mean_diagonal, 1))[:, None]
        return least_eigenvalue_exceeds(least_eigenvalue, lambda V: sizes * solve(sizes * V), self.size)

    def lower_half(self) -> PanelCholesky:
        """Return A, lifted so that the intercept does not make it singular."""
        return PanelCholesky(self.size, lambda rows: self.panel(rows, self.mean_diagonal))

    def centred_values(self, rows: Indices, coefficients: Floats) -> Floats:
        """Return K a at some rows of X, less what the intercept takes off, for each column a of `coefficients`."""
        columns = self.columns(self.rows)
        blocks = (columns.rows(rows[part]) - self._kernel_means for part in spans(len(rows), PANEL))
        return np.concatenate([block @ coefficients for block in blocks])

    def error(self, C: Floats, B: Floats, alphas: Floats) -> float:
        """Return the residual of (A + alpha I) C = B relative to y, which bounds the error of the fitted values.

        C must come from a stable factorisation. Then the residual is only computed if its usual bound is too large.
        """
        if (bound := relative_error(self.noise * C, self.B)) <= ACCURACY:
            return bound
        K = self.K.symmetric_product(self.rows, self.problem.threads, float32=False, store=False, split=False)
        with np.errstate(over="ignore", invalid="ignore"):
            product = K.multiply(np.ascontiguousarray((self.scale * self.project(C)).T))
            return relative_error(B - self.project(self.scale * product.T) - alphas * C, self.B)

    def solution(self, solver: str, C: Array, alphas: Floats, n_iter: int = 1) -> Solution:
        """Turn the solutions c into a model."""
        dual = coefficients = self.scale * self.project(C)
        if self.size < len(self.problem.Y):
            dual = np.zeros(self.problem.Y.shape)
            dual[self.rows] = coefficients
        if self.problem is not self.given:
            weights = 1 if self.given.weights is None else self.given.weights[:, None]
            cancelling = weights * self.deviations / np.where(alphas > self.tiny_alpha, alphas, np.inf)
            dual = self.share[:, None] * dual[self.first] + cancelling
        intercept = self.y_mean - row_sum(self._kernel_means, coefficients)
        return Solution(solver, intercept, dual=dual, n_iter=n_iter)
