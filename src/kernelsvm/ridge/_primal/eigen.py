"""Orthogonal factors of well-conditioned rows Z, from the eigenvectors of Z'Z.

That takes a fraction of the time of a QR factorisation and its SVDs, but squares the condition number. So each
eigenvalue must be either within a modest factor of the largest, or zero, as where one-hot columns add up to one. Z'Z
cannot tell zero from small, so Z itself is asked.
"""

import math

import numpy as np

from kernelsvm._linalg.blocked import EPSILON, column_dots, interruptible
from kernelsvm._types import Array, Floats
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.least_squares import RANK_MARGIN, FullRankProblem
from kernelsvm.ridge._primal.summary import Summary

# An eigenvalue of this share of the largest keeps about eleven digits. A tiny alpha magnifies its error.
LEAST_SHARE = 1e-5
# If alpha is at least this share of the largest eigenvalue, the others may be as small, and the fit keeps nine digits.
LEAST_PENALISED_SHARE = 1e-7
# The eigenvalues are expected to span this many times the range of the columns' sums of squares.
SPREAD = 10
# Outside this range, a sum of squares could lose digits to underflow, or its products could overflow.
LEAST_SQUARES, MOST_SQUARES = 1e-140, 1e140


class DiagonalProblem(FullRankProblem):
    """A `FullRankProblem` whose root is diagonal, so that it needs no further factors."""

    def solve(self, alphas: Floats) -> Floats:
        """Do as `FullRankProblem.solve` says."""
        squares = self.root.diagonal()[:, None] ** 2
        return self.whitener @ (self.Y * (squares / (squares + alphas)))

    def spectrum(self, least_alpha: float) -> tuple[Floats, Floats, Floats]:
        """Do as `FullRankProblem.spectrum` says."""
        return self.whitener, self.Y, self.root.diagonal()


def by_eigenvalues(design: CentredDesign, least_alpha: float) -> tuple[Summary, FullRankProblem] | None:
    """Return a rooted summary of the design and its problem, or None if those would not be accurate."""
    weight, n = float(design.weights.sum()), len(design.weights)
    with np.errstate(over="ignore", invalid="ignore"):
        scatter, cross = design.scatter()
        squares = scatter.diagonal()
        uncentred = squares + weight * design.mean**2
        largest = np.append(uncentred, design.weights @ design.Y**2 + weight * design.y_mean**2).max()
    # Only a constant column may be tiny beside its mean, or its variation could be nothing but rounding.
    used = squares != 0
    if not (largest < MOST_SQUARES and used.any() and (squares > LEAST_SQUARES + EPSILON * uncentred)[used].all()):
        return None
    # Columns that differ too much in size are scaled to one length.
    is_even = _is_clear(squares[used].min(), SPREAD * squares.max(), least_alpha)
    sizes = np.sqrt(np.where(used & ~is_even, squares, 1))
    values, vectors = interruptible(np.linalg.eigh, scatter / sizes / sizes[:, None])
    is_kept = _is_clear(values, values[-1], least_alpha if is_even else 0)
    roots, basis, null = np.sqrt(values[is_kept]), vectors[:, is_kept], vectors[:, ~is_kept]
    basis[~used] = 0
    rounding = RANK_MARGIN * EPSILON * math.sqrt(len(squares) + n) * values[-1] / roots[0] ** 2
    leftover = np.sqrt(design.weights)[:, None] * design.project(null / sizes[:, None]) if null.size else null
    if not (column_dots(leftover, leftover) <= (rounding * roots[0]) ** 2).all():
        return None
    whitener = basis / roots / sizes[:, None]
    Y = whitener.T @ cross
    root = np.hstack([(basis * roots * sizes[:, None]).T, Y])
    summary = Summary(n, weight, np.append(design.mean, design.y_mean), root, rooted=True)
    if is_even:
        return summary, DiagonalProblem(np.diag(roots), Y, basis, whitener, rounding)
    # The penalty is not the same in every direction of scaled columns, so the root itself must be factored. With
    # dependent columns, that would need a more accurate null space than this.
    is_independent = len(roots) == len(squares)
    return (summary, FullRankProblem.of(summary, Y.shape[1])._replace(rounding=rounding)) if is_independent else None


def _is_clear(values: Floats, largest: float, alpha: float) -> Array:
    """Tell which eigenvalues are large enough to be accurate."""
    return values > largest * (LEAST_PENALISED_SHARE if alpha >= LEAST_PENALISED_SHARE * largest else LEAST_SHARE)
