"""All that linear ridge regression needs to know about a block of rows.

Summaries are centred on their own means, and merge by the pairwise update of Chan, Golub and LeVeque (1979),
so large offsets cost no accuracy.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.dense_gram import dense_moments
from kernelsvm._kernels.design import Design
from kernelsvm._linalg.blocked import column_dots, row_sum, slabs_to_square, spans, times
from kernelsvm._linalg.cholesky import workspace
from kernelsvm._linalg.products import add_product, product
from kernelsvm._linalg.triangles import mirrored
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Array, Floats, Matrix
from kernelsvm.ridge._primal.row_updates import add_to_root, add_to_scatter
from kernelsvm.ridge._problem import Solution, mean_row

# Columns that are centred after squaring must keep this share of their squares.
LEAST_VARIANCE = 0.05
# Dense columns are first centred roughly, on the mean of about this many rows.
CENTRING_ROWS = 64


class Summary(NamedTuple):
    """The sufficient statistics of some rows of Z = [features, targets]: their weighted mean and scatter.

    Attributes
    ----------
    n_rows, n_features : int
    weight : float
        The sum of the weights.
    mean : ndarray
        Zero if no intercept is fitted.
    matrix : ndarray
        The upper half of the scatter (Z - mean)' W (Z - mean), or, if `rooted`, a matrix R whose R'R is that. The
        targets share one row, which leaves out their products with each other.
    rooted : bool
        A root takes a few times as long to compute, and keeps twice as many digits of an ill-conditioned problem.
    """

    n_rows: int
    n_features: int
    weight: float
    mean: Floats
    matrix: Floats
    rooted: bool

    def merge(self, other: "Summary") -> "Summary":
        """Return the summary of both sets of rows. Neither summary changes."""
        if not (self.weight and other.weight):
            return self if self.weight else other
        if self.rooted != other.rooted:
            raise ValueError("A rooted summary cannot be merged with a squared one.")
        mean, between = self._pooled(other.weight, other.mean)
        if self.rooted:
            matrix = add_to_root(self.matrix.copy(order="F"), np.vstack([other.matrix, between]), self.n_features + 1)
        else:
            matrix = add_to_scatter(self.matrix + other.matrix, between[None])
        n_rows, weight = self.n_rows + other.n_rows, self.weight + other.weight
        return self._replace(n_rows=n_rows, weight=weight, mean=mean, matrix=matrix)

    def squares(self) -> Floats:
        """Return the diagonal of the scatter."""
        return column_dots(self.matrix, self.matrix) if self.rooted else _diagonal(self.matrix)

    def solution(self, coef: Floats) -> Solution:
        """Return the model with these coefficients and the best intercept for them."""
        return Solution("primal", self.mean[len(coef) :] - row_sum(self.mean[: len(coef)], coef), coef)

    def _pooled(self, weight: float, mean: Floats) -> tuple[Floats, Floats]:
        """Return the joint mean, and the row whose square is the scatter between the two means."""
        share, step = weight / (self.weight + weight), mean - self.mean
        return self.mean + share * step, math.sqrt(self.weight * share) * step


def summarise(
    X: Matrix,
    Y: Floats,
    weights: Floats | None,
    fit_intercept: bool,
    rooted: bool = True,
    features: Callable[[Matrix], Floats] | None = None,
    threads: Threads | None = None,
) -> Summary:
    """Summarise checked rows, or their `features`, a block at a time. There may be none, or none with weight."""
    weights = np.ones(len(Y)) if weights is None else weights
    if not weights.any():
        return Summary(0, 0, 0.0, np.zeros(0), np.zeros((0, 0)), rooted)
    d = (features(X[:1]) if features else X).shape[1]
    width = d + Y.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        if not (features or rooted) and (isinstance(X, np.ndarray) or _squares_sparsely(X)):
            in_one_pass = _summarise_dense if isinstance(X, np.ndarray) else _summarise_sparse
            summary = in_one_pass(X, Y, weights, fit_intercept, threads or Threads(1))
            if summary is not None:
                return summary
        total = Summary(0, d, 0.0, np.zeros(width), np.zeros((0 if rooted else d + 1, width), order="F"), rooted)
        # Until the end, the mean is measured from the first block's, so that pooling cannot round away its last digits.
        base = total.mean
        for rows in slabs_to_square(len(Y), width, thin=not (features or rooted)):
            if weights[rows].any():
                block = features(X[rows]) if features else X[rows]
                stacked, origin, offset = _centred(block, Y[rows], weights[rows], fit_intercept)
                base = base if total.weight else origin + offset
                total = _absorb(total, stacked, float(weights[rows].sum()), origin - base + offset)
        return total._replace(mean=base + total.mean)


def _diagonal(scatter: Floats) -> Floats:
    return np.concatenate([scatter.diagonal(), scatter[-1, len(scatter) :]])


def _centred(X: Matrix, Y: Floats, weights: Floats, fit_intercept: bool) -> tuple[Floats, Floats, Floats]:
    """Return the centred, weighted rows of [X, Y] with a spare one after them, and two terms that make their mean."""
    X = X if isinstance(X, np.ndarray) else X.toarray()
    heaviest, d = weights.argmax(), X.shape[1]
    stacked, offset = np.empty((len(Y) + 1, d + Y.shape[1])), np.zeros(d + Y.shape[1])
    # Taking off one of the rows first leaves a constant column exactly zero.
    Z, origin = stacked[:-1], np.concatenate([X[heaviest], Y[heaviest]]) if fit_intercept else offset
    np.subtract(X, origin[:d], out=Z[:, :d])
    np.subtract(Y, origin[d:], out=Z[:, d:])
    if fit_intercept:
        offset = times(Z.T, weights[:, None] / weights.sum())[:, 0]
        Z -= offset
    if (weights != 1).any():
        Z *= np.sqrt(weights)[:, None]
    return stacked, origin, offset


def _absorb(total: Summary, stacked: Floats, weight: float, mean: Floats) -> Summary:
    """Add `_centred` rows of this weight and mean to a summary, whose matrix is overwritten."""
    mean, stacked[-1] = total._pooled(weight, mean)
    size = total.n_features + 1
    matrix = add_to_root(total.matrix, stacked, size) if total.rooted else add_to_scatter(total.matrix, stacked)
    return total._replace(
        n_rows=total.n_rows + len(stacked) - 1, weight=total.weight + weight, mean=mean, matrix=matrix
    )


def _summarise_dense(X: Array, Y: Floats, weights: Floats, fit_intercept: bool, threads: Threads) -> Summary | None:
    """Square dense rows about a rough centre, or else their mean, unless correcting that would cancel too much."""
    (n, d), weight, centre = X.shape, float(weights.sum()), np.zeros(X.shape[1] + Y.shape[1])
    if fit_intercept:
        sample = np.append(np.arange(0, n, 1 + n // CENTRING_ROWS), weights.argmax())
        centre = mean_row(np.concatenate([X[sample], Y[sample]], axis=1), weights[sample])
    for _ in range(2):
        scatter, sums = dense_moments(X, np.ascontiguousarray(Y), centre, weights, threads)
        squares, shift = _diagonal(scatter), sums / weight * fit_intercept
        scatter[:d] -= sums[:d, None] * shift
        scatter[d, d:] -= sums[d:] * shift[d:]
        centre = centre + shift
        if (_diagonal(scatter) >= LEAST_VARIANCE * squares).all():
            return Summary(n, d, weight, centre, scatter, False)
    return None


def _squares_sparsely(X: Matrix) -> bool:
    return sp.issparse(X) and bool(X.nnz <= costs.SPARSE_SCATTER_DENSITY * math.prod(X.shape))


def _summarise_sparse(X: Matrix, Y: Floats, weights: Floats, fit_intercept: bool, threads: Threads) -> Summary | None:
    """Square sparse rows as they are. Columns that would cancel too much, such as a year, are then centred first."""
    (n, d), weight, design = X.shape, float(weights.sum()), Design(X, 0, threads)
    mean = np.concatenate([X.T @ weights / weight * fit_intercept, np.zeros(Y.shape[1])])
    gram, scatter = workspace(design.width, design.width), np.zeros((d + 1, len(mean)))
    # The parts are short enough for Ctrl-C.
    for rows in spans(n, max(1, int(costs.BRIEF_SPARSE_PRODUCTS / design.row_size**2))):
        design.add_gram(np.arange(rows.start, rows.stop, dtype=np.intp), weights[rows], gram)
    squares = gram.diagonal()[:d]
    (level,) = (weight * mean[:d] ** 2 > (1 - LEAST_VARIANCE) * squares).nonzero()
    # Such columns are nearly full, unless a few rows have most of the weight.
    if n * len(level) > 2 * X.nnz:
        return None
    of_features = mirrored(gram[:d, :d])
    add_product(of_features, -weight * mean[None, :d], mean[None, :d], threads)
    scatter[:d, :d] = of_features

    dense = np.append(level, np.arange(d, len(mean)))
    stacked, origin, offset = _centred(X[:, level], Y, weights, fit_intercept)
    Z, roots = stacked[:-1], np.sqrt(weights)
    mean[dense] = origin + offset
    scatter[:d, dense] = X.T @ (roots[:, None] * Z) - np.outer(mean[:d], row_sum(roots, Z))
    scatter[level, :d] = scatter[:d, level].T
    scatter[np.ix_(level, dense)] = product(Z[:, : len(level)].T, Z, threads)
    scatter[d, d:] = column_dots(Z, Z)[len(level) :]
    return Summary(n, d, weight, mean, scatter, False)
