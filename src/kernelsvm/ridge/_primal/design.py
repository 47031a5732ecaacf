"""The centred rows of a linear problem, and how far some coefficients are from solving it."""

from collections.abc import Callable

import numpy as np

from kernelsvm._kernels.csr import with_values
from kernelsvm._kernels.design import Design
from kernelsvm._kernels.points import Points
from kernelsvm._kernels.weight_vectors import WeightVectors
from kernelsvm._linalg.blocked import require_columns, row_sum, thin_slabs
from kernelsvm._linalg.products import add_product
from kernelsvm._runtime.lazy import lazy
from kernelsvm._types import Array, Floats, Indices
from kernelsvm.ridge._primal.sparse_product import SparseProduct
from kernelsvm.ridge._primal.summary import Summary, summarise
from kernelsvm.ridge._problem import Problem, Solution, coordinate_error

# The design and its products hold about this many vectors with an entry for each column.
WIDE_VECTORS = 5


class CentredDesign:
    """X less its weighted mean, which only `weighted_columns` forms in full.

    A `squared` summary spares squaring it again.
    """

    def __init__(self, problem: Problem, squared: Summary | None = None) -> None:
        X, (n, d), self._squared = problem.X, problem.X.shape, squared
        require_columns(d, WIDE_VECTORS + problem.Y.shape[1])
        self.weights = np.ones(n) if problem.weights is None else problem.weights
        self.slabs, self.threads = thin_slabs(n, d), problem.threads
        self._is_dense, self.is_centred = isinstance(X, np.ndarray), problem.fit_intercept
        self.is_weighted = problem.weights is not None
        origin, heaviest = np.zeros(d), int(self.weights.argmax())
        if problem.fit_intercept and not self._is_dense:
            # A column without zeros may have a large offset, which would cancel if it were taken off after a product.
            is_full = np.bincount(X.indices, minlength=d) == n
            if is_full.any():
                origin = is_full * X[[heaviest]].toarray()[0]
                X = with_values(X, X.data - origin[X.indices])
        elif problem.fit_intercept:
            origin = X[heaviest].astype(np.float64)
        # The centred rows are `_X` less `_origin`, and then less `_shift`. The sum of those two would be rounded at the
        # size of an offset, and a row of high leverage magnifies that. Sparse rows have lost their origin already.
        self._X, self._origin, self._shift = X, origin if self._is_dense else np.zeros(d), np.zeros(d)
        shares = self.weights[:, None] / self.weights.sum()
        if problem.fit_intercept:
            self._shift = self.combine(shares)[:, 0]
            if not self._is_dense:
                # Sparse columns have no first guess, so the mean of what is left is added.
                self._shift = self._shift + self.combine(shares)[:, 0]
        self.mean = origin + self._shift
        y_origin = problem.Y[heaviest] * problem.fit_intercept
        self.Y = problem.Y - y_origin
        y_shift = row_sum(shares[:, 0], self.Y) * problem.fit_intercept
        self.Y -= y_shift
        self.y_mean = y_origin + y_shift

    def _slab(self, rows: slice | Indices) -> Floats:
        """Return some centred rows, dense."""
        slab = np.ascontiguousarray(self._X[rows]) if self._is_dense else self._X[rows].toarray()
        return Points(slab).centred(self._origin, self._shift)

    def project(self, W: Floats, rows: slice | Indices | None = None) -> Floats:
        """Return (X - mean) W, for all the rows or for a slab of them."""
        if not self._is_dense:
            return (self._X if rows is None else self._X[rows]) @ W - row_sum(self._shift, W)
        parts = list(map(self.projector(W), self.slabs if rows is None else [rows]))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def projector(self, W: Floats) -> Callable[[slice | Indices], Floats]:
        """Return what does as `project` for one slab after another, with W laid out just once."""
        # NumPy's BLAS would stall here after a call to SciPy's, whose threads go on spinning.
        functions = WeightVectors(W.T, np.zeros(W.shape[1]) if self._is_dense else -row_sum(self._shift, W))
        return lambda rows: functions.values(self._slab(rows) if self._is_dense else self._X[rows], self.threads)

    def combine(self, A: Floats) -> Floats:
        """Return (X - mean)' A."""
        if not self._is_dense:
            return self._X.T @ A - self._shift[:, None] * A.sum(axis=0)
        # This often follows a call to SciPy's BLAS, whose spinning threads would stall those of NumPy's.
        sums = np.zeros((A.shape[1], len(self._shift)))
        for rows in self.slabs:
            add_product(sums, np.ascontiguousarray(A[rows]), self._slab(rows), self.threads)
        return sums.T

    def scatter_times(self, V: Floats) -> Floats:
        """Return Z' W Z V, where Z = X - mean."""
        if self._is_dense:
            return self.combine(self.weights[:, None] * self.project(V))
        return self._sparse_product.multiply(V)

    @lazy
    def _sparse_product(self) -> SparseProduct:
        return SparseProduct(self._X, self._shift, self.weights, self.threads)

    def weighted_columns(self) -> Floats:
        """Return a dense copy of (X - mean)', with each row of X times the root of its weight."""
        columns = np.empty(self._X.shape[::-1])
        for rows in self.slabs:
            np.multiply(self._slab(rows).T, np.sqrt(self.weights[rows]), out=columns[:, rows])
        return columns

    def sparse_rows(self) -> Design:
        """Return sparse rows that are centred only in part, with a column of ones if there is an intercept."""
        return Design(self._X, self.is_centred, self.threads)

    @lazy
    def scatter(self) -> tuple[Floats, Floats]:
        """The upper half of Z' W Z, and Z' W Y, where Z = X - mean."""
        X, d = self._X, self._X.shape[1]
        summary = self._squared or summarise(X, self.Y, self.weights, self.is_centred, False, threads=self.threads)
        return summary.matrix[:d, :d], summary.matrix[:d, d:]

    def has_own_column(self) -> Array:
        """Tell for each row whether some column sets it alone apart from the other rows with weight."""
        X, has_weight = self._X, self.weights > 0
        if self._is_dense:
            usual = X[self.weights.argmax()] * self.is_centred
            counts = sum(((X[rows] != usual) & has_weight[rows, None]).sum(axis=0) for rows in self.slabs)
            own = np.flatnonzero(counts == 1)
            return np.concatenate([(X[rows][:, own] != usual[own]).any(axis=1) for rows in self.slabs])
        pattern = (X != 0).astype(np.intp)
        return pattern @ (pattern.T @ has_weight == 1) > 0

    def squares(self) -> Floats:
        """Return the weighted sum of squares of each centred column."""
        with np.errstate(over="ignore", invalid="ignore"):
            if self._is_dense:
                squares = sum((self.weights[rows] @ self._slab(rows) ** 2 for rows in self.slabs), np.zeros(1))
            else:
                X = with_values(self._X, np.square(self._X.data))
                squares = np.maximum(0, X.T @ self.weights - self.weights.sum() * self._shift**2)
            if not (np.isfinite(squares).all() and np.isfinite(row_sum(self.weights, self.Y**2)).all()):
                raise ValueError("The sums of squares overflow. Scale X, y or sample_weight.")
        return squares

    def solution(self, solver: str, coef: Floats, dual: Floats | None = None, n_iter: int = 1) -> Solution:
        """Return the model with these coefficients and the best intercept for them."""
        return Solution(solver, self.y_mean - row_sum(self.mean, coef), coef, dual, n_iter)

    def gradient(self, coef: Floats, alphas: Floats) -> Floats:
        """Return half the gradient of each target's objective."""
        return alphas * coef - self.combine(self.weights[:, None] * (self.Y - self.project(coef)))

    def error(self, gradient: Floats, alphas: Floats) -> float:
        """Return the `coordinate_error` of the coefficients that have this gradient."""
        return coordinate_error(gradient, self.squares()[:, None] + alphas, np.sqrt(self.weights)[:, None] * self.Y)
