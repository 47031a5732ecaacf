"""Linear ridge regression from a `Summary`: w = (X'X + alpha I)^-1 X'y, with the least norm where that is singular."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from kernelsvm._linalg.blocked import EPSILON, Triangle, column_dots, interruptible, thin_svd
from kernelsvm._types import Floats
from kernelsvm.ridge._primal.summary import Summary, add_to_root
from kernelsvm.ridge._problem import Solution, by_alpha

# The normal equations serve if, scaled to a unit diagonal, they have no eigenvalue below this.
LEAST_EIGENVALUE = 1e-6
RANK_MARGIN = 4  # singular values within this factor of the rounding error count as zero


def solve_primal(
    summary_of: Callable[[bool], Summary],
    alphas: Floats,
    least_eigenvalue: float = LEAST_EIGENVALUE,
    only_rooted: bool = False,
) -> Solution:
    """Solve by the normal equations where they are accurate, else by QR. ``summary_of(rooted)`` reads the data."""
    coef = None
    if alphas.all() and not only_rooted:
        summary = checked(summary_of(False))
        coef = _by_cholesky(summary, alphas, least_eigenvalue)
    if coef is None:
        summary = checked(summary_of(True))
        coef = Reduced.of(summary, len(alphas)).solve(alphas)
    return Solution("primal", summary.mean[len(coef) :] - summary.mean[: len(coef)] @ coef, coef)


def checked(summary: Summary) -> Summary:
    """Refuse a summary of nothing, or of values too large to square."""
    if not summary.weight:
        raise ValueError("Every sample_weight is zero, so there is nothing to fit.")
    with np.errstate(over="ignore", invalid="ignore"):
        squares = column_dots(summary.matrix, summary.matrix) if summary.rooted else summary.matrix.diagonal()
        if not np.isfinite(squares + summary.weight * summary.mean**2).all():
            raise ValueError("The sums of squares overflow. Scale X, y or sample_weight.")
    return summary


def _by_cholesky(summary: Summary, alphas: Floats, least_eigenvalue: float) -> Floats | None:
    d = len(summary.mean) - len(alphas)
    scatter, coef = summary.matrix.T, np.empty((d, len(alphas)))
    for alpha, targets in by_alpha(alphas):
        scale = 1 / np.sqrt(scatter.diagonal()[:d] + alpha)[:, None]
        shift = alpha * scale[:, 0] ** 2
        factor = Triangle(d, partial(_scaled_panel, scatter, scale))
        if not (factor.factor(shift) and (shift.min() > least_eigenvalue or factor.exceeds(least_eigenvalue))):
            return None
        coef[:, targets] = scale * factor.solve(scale * scatter[d + targets, :d].T)
    return coef


def _scaled_panel(matrix: Floats, scale: Floats, rows: slice) -> Floats:
    return scale[rows] * matrix[rows, : rows.stop] * scale[: rows.stop].T


class Reduced(NamedTuple):
    """The problem ``min ||root x - Y||^2 + alpha ||x||^2`` with w = basis x, where `root` has independent columns.

    The basis is orthonormal and spans the rows of the data. It is None if they span everything.
    """

    root: Floats
    Y: Floats
    basis: Floats | None

    @classmethod
    def of(cls, summary: Summary, n_targets: int) -> "Reduced":
        """Drop the directions in which the features of a rooted summary vary by no more than rounding."""
        d = len(summary.mean) - n_targets
        R, Y = summary.matrix[:, :d], summary.matrix[:, d:]
        # Rounding is relative to each column's size before centring, so rank is judged in those units.
        sizes = np.sqrt(column_dots(R, R) + summary.weight * summary.mean[:d] ** 2)
        sizes[sizes == 0] = 1
        U, values, Vt = thin_svd(R / sizes)
        kept = values > RANK_MARGIN * EPSILON * (d + math.sqrt(summary.n_rows))
        if kept.sum() == d:
            return cls(R, Y, None)
        order = np.argsort(-sizes)  # QR keeps small rows accurate if the large ones come first
        basis, triangle = interruptible(np.linalg.qr, (Vt[kept] * sizes).T[order])
        return cls(values[kept, None] * triangle.T, U[:, kept].T @ Y, basis[np.argsort(order)])

    def solve(self, alphas: Floats) -> Floats:
        """Return w, by a QR factorisation of the root stacked on sqrt(alpha) I."""
        rank = self.root.shape[1]
        x = np.zeros((rank, len(alphas)))
        for alpha, targets in by_alpha(alphas) if rank else ():
            width = rank + len(targets)
            penalty = np.zeros((width, width), order="F")
            np.fill_diagonal(penalty[:rank], math.sqrt(alpha))
            R = add_to_root(penalty, np.hstack([self.root, self.Y[:, targets]]))
            x[:, targets] = scipy.linalg.solve_triangular(R[:rank, :rank], R[:rank, rank:])
        return x if self.basis is None else self.basis @ x

    def spectrum(self) -> tuple[Floats, Floats, Floats]:
        """Return the singular values, V and U'Y, where the data are U diag(values) V'."""
        order = np.argsort(-column_dots(self.root, self.root))  # graded columns keep small values accurate
        U, values, Vt = thin_svd(self.root[:, order])
        vectors = Vt.T[np.argsort(order)]
        return values, vectors if self.basis is None else self.basis @ vectors, U.T @ self.Y
