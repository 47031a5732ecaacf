"""What the solvers are given, and what they return."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kernelsvm._exceptions import warn
from kernelsvm._linalg.blocked import column_dots, row_sum
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Floats, Indices, Matrix

# A direct solver warns if rounding may have moved the fitted values by more than this share of y.
ACCURACY = 1e-5
# Sums of squares within this factor of 1 are far from both overflow and underflow.
PLAIN_SQUARES = 1e100


class Problem(NamedTuple):
    """Minimise ``sum_i weights[i] (f(X[i]) + b - Y[i, t])^2 + alphas[t] ||f||^2`` for each target t."""

    X: Matrix
    Y: Floats
    weights: Floats | None
    alphas: Floats
    fit_intercept: bool
    threads: Threads
    tol: float = 1e-8
    max_iter: int | None = None

    def on_rows(self, X: Matrix, rows: Indices) -> "Problem":
        """Return the problem for some of the rows, whose features are X."""
        return self._replace(X=X, Y=self.Y[rows], weights=None if self.weights is None else self.weights[rows])

    def by_rows(self) -> "Problem":
        """Return the problem with a dense X in row-major order."""
        return self._replace(X=np.ascontiguousarray(self.X)) if isinstance(self.X, np.ndarray) else self


class Solution(NamedTuple):
    """f(x) = x coef, or sum_i dual[i] K(x, X[i]) over the rows X or the `centres`. Both have a column per target."""

    solver: str
    intercept: Floats
    coef: Floats | None = None
    dual: Floats | None = None
    n_iter: int = 1
    centres: Matrix | None = None

    def part(self, targets: slice) -> "Solution":
        """Return the solution for some of the targets."""
        coef, dual = (None if values is None else values[:, targets] for values in (self.coef, self.dual))
        return self._replace(intercept=self.intercept[targets], coef=coef, dual=dual)


class Errors(NamedTuple):
    """The errors of leaving out each of some rows, of shape (n_alphas, n_targets, n_rows).

    A row may come twice, and then has zeros the first time.
    """

    rows: slice | Indices
    values: Floats


def by_alpha(alphas: Floats) -> Iterator[tuple[float, slice | Indices]]:
    """Yield each distinct alpha, least first, with the targets that have it. A slice of them all saves copies."""
    distinct = sorted(set(alphas.tolist()))
    for alpha in distinct:
        yield alpha, slice(None) if len(distinct) == 1 else np.flatnonzero(alphas == alpha)


def mean_row(A: Floats, weights: Floats | None) -> Floats:
    """Return the weighted mean of the rows, which is exact for a constant column."""
    origin = A[0 if weights is None else weights.argmax()]
    shares = np.full(len(A), 1 / len(A)) if weights is None else weights / weights.sum()
    return origin + row_sum(shares, A - origin)


def target_means(problem: Problem) -> Floats:
    """Return what an intercept takes off each target, which is zero if there is none."""
    return mean_row(problem.Y, problem.weights) if problem.fit_intercept else np.zeros(problem.Y.shape[1])


def relative_error(errors: Floats, Y: Floats) -> float:
    """Return the largest ratio of the length of a column of `errors` to that of the same column of Y, unless zero."""
    with np.errstate(over="ignore"):
        squares = column_dots(Y, Y)
        if not 1 / PLAIN_SQUARES < squares.min() <= squares.max() < PLAIN_SQUARES:
            sizes = np.abs(Y).max(axis=0)
            sizes[sizes == 0] = np.inf
            errors, Y = errors / sizes, Y / sizes
            # Scaled like this, a column of Y that is not zero has a square of at least 1.
            squares = np.maximum(column_dots(Y, Y), 1)
        return float(np.sqrt((column_dots(errors, errors) / squares).max()))


def coordinate_error(gradient: Floats, curvature: Floats, Y: Floats) -> float:
    """Return how far a linear fit would move, relative to Y, if the worst coefficient alone were made optimal.

    That does not depend on the columns' units, so a large column cannot hide the errors of the others.
    """
    moves = np.abs(gradient) / np.sqrt(np.where(curvature > 0, curvature, np.inf))
    return relative_error(moves.max(axis=0, keepdims=True), Y)


def warn_if_inexact(error: float, cause: str) -> None:
    """Warn if a direct solver's relative error is too large."""
    if not error <= ACCURACY:
        warn(f"Ridge regression met the limit of floating point, with a relative error of about {error:.0e}. {cause}")


def fingerprint(X: Matrix, row: int) -> bytes | int:
    """Return a key that only equal rows share. Rows that are not numbers all count as different."""
    if hasattr(X, "indptr"):
        stored = slice(X.indptr[row], X.indptr[row + 1])
        values = np.column_stack([X.indices[stored], X.data[stored]])[X.data[stored] != 0]
    elif isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        # Adding zero turns -0.0 into 0.0.
        values = X[row] + 0
    else:
        return row
    return hashlib.blake2b(values.tobytes()).digest()
