"""The centred rows of a linear problem, and how far some coefficients are from solving it."""

import numpy as np

from kernelsvm._linalg.blocked import slabs
from kernelsvm._types import Floats
from kernelsvm.ridge._problem import Problem, Solution, mean_row, relative_error


class Design:
    """X less its weighted mean, which is never formed in full."""

    def __init__(self, problem: Problem) -> None:
        X, (n, d) = problem.X, problem.X.shape
        self.weights = np.ones(n) if problem.weights is None else problem.weights
        self.slabs = slabs(n, d)
        self._is_dense = isinstance(X, np.ndarray)
        origin = np.zeros(d)
        if problem.fit_intercept and not self._is_dense:
            # A column without zeros may have a large offset, which would cancel if it were taken off after a product.
            is_full = np.bincount(X.indices, minlength=d) == n
            if is_full.any():
                origin = is_full * X[[self.weights.argmax()]].toarray()[0]
                X = type(X)((X.data - origin[X.indices], X.indices, X.indptr), shape=X.shape)
        # The centred rows are `_X` less `_shift`.
        self._X, self._shift = X, np.zeros(d)
        # The second pass removes the rounding error of the first.
        for _ in range(2 if problem.fit_intercept else 0):
            self._shift = self._shift + self.combine(self.weights[:, None] / self.weights.sum())[:, 0]
        self.mean = origin + self._shift
        self.y_mean = mean_row(problem.Y, problem.weights) * problem.fit_intercept
        self.Y = problem.Y - self.y_mean

    def block(self, rows: slice) -> Floats:
        """Return some centred rows, dense."""
        return (self._X[rows] if self._is_dense else self._X[rows].toarray()) - self._shift

    def project(self, W: Floats) -> Floats:
        """Return (X - mean) W."""
        if self._is_dense:
            return np.concatenate([self.block(rows) @ W for rows in self.slabs])
        return self._X @ W - np.einsum("i,ij->j", self._shift, W)

    def combine(self, A: Floats) -> Floats:
        """Return (X - mean)' A."""
        if self._is_dense:
            return sum((self.block(rows).T @ A[rows] for rows in self.slabs), np.zeros((1, 1)))
        return self._X.T @ A - self._shift[:, None] * A.sum(axis=0)

    def squares(self) -> Floats:
        """Return the weighted sum of squares of each centred column."""
        with np.errstate(over="ignore", invalid="ignore"):
            if self._is_dense:
                squares = sum((self.weights[rows] @ self.block(rows) ** 2 for rows in self.slabs), np.zeros(1))
            else:
                squares = np.maximum(0, self._X.power(2).T @ self.weights - self.weights.sum() * self._shift**2)
            if not (np.isfinite(squares).all() and np.isfinite(self.weights @ self.Y**2).all()):
                raise ValueError("The sums of squares overflow. Scale X, y or sample_weight.")
        return squares

    def solution(self, solver: str, coef: Floats, dual: Floats | None = None, n_iter: int = 1) -> Solution:
        """Return the model with these coefficients and the best intercept for them."""
        return Solution(solver, self.y_mean - self.mean @ coef, coef, dual, n_iter)

    def error(self, coef: Floats, alphas: Floats) -> float:
        """Return how far the fit would move, relative to y, if the worst coefficient alone were made optimal.

        That does not depend on the columns' units, so a large column cannot hide the errors of the others.
        """
        weights = self.weights[:, None]
        gradient = alphas * coef - self.combine(weights * (self.Y - self.project(coef)))
        lengths = np.sqrt(self.squares()[:, None] + alphas)
        moves = np.abs(gradient) / np.where(lengths > 0, lengths, np.inf)
        return relative_error(moves.max(axis=0, keepdims=True), np.sqrt(weights) * self.Y)
