"""Orthogonal factors of well-conditioned rows Z, from the eigenvectors of Z'Z.

That takes a fraction of the time of a QR factorisation and its SVDs, but squares the condition number. So each
eigenvalue must be either within a modest factor of the largest, or zero, as where one-hot columns add up to one. Z'Z
cannot tell zero from small, so Z itself is asked. Neither matters under an alpha that is within a modest factor of the
largest eigenvalue, since only their sums with alpha count.
"""

import math
from functools import partial

import numpy as np

from kernelsvm._linalg.blocked import EPSILON, column_dots, interruptible, is_brief, row_sum
from kernelsvm._linalg.products import product
from kernelsvm._linalg.triangles import mirrored
from kernelsvm._runtime.imports import scipy_linalg
from kernelsvm._types import Floats
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.least_squares import RANK_MARGIN, FullRankProblem
from kernelsvm.ridge._primal.normal_equations import LEAST_SQUARES
from kernelsvm.ridge._primal.summary import Summary

# An eigenvalue of this share of the largest keeps about eleven digits. A tiny alpha magnifies its error.
LEAST_SHARE = 1e-5
# If alpha is at least this share of the largest eigenvalue, the fit keeps nine digits whatever the others are.
LEAST_DAMPING = 1e-7
# Even then, a column with a smaller share of the largest sum of squares would get few digits of its own coefficient.
LEAST_DAMPED_SHARE = 1e-12
# Rounding that grows by this factor leaves nine digits.
MOST_GROWTH = 1e7
# The eigenvalues are expected to span this many times the range of the columns' sums of squares.
SPREAD = 10
# The products of a larger sum of squares could overflow.
MOST_SQUARES = 1e140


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
    with np.errstate(over="ignore", invalid="ignore"):
        scatter, cross = mirrored(design.scatter[0]), design.scatter[1]
        # The matrix's norm bounds its largest eigenvalue.
        is_surely_damped = least_alpha >= LEAST_DAMPING * np.sqrt(column_dots(scatter, scatter).sum())
        if not _are_in_range(design, squares := scatter.diagonal(), is_surely_damped):
            return None
    n, is_used = len(design.weights), squares != 0
    # Columns that differ too much in size are scaled to one length.
    is_even = are_even(squares, is_surely_damped)
    sizes = np.sqrt(np.where(is_used & ~is_even, squares, 1))[:, None]
    # SciPy will factor the root of scaled columns, and would stall if NumPy's threads were spinning.
    eigh = partial(scipy_linalg.eigh, driver="evd") if not is_even and is_brief(scatter) else np.linalg.eigh
    values, vectors = interruptible(eigh, scatter / sizes / sizes.T)
    is_damped = is_even and least_alpha >= LEAST_DAMPING * values[-1]
    is_kept = is_damped | (values > LEAST_SHARE * values[-1])
    roots = np.sqrt(np.maximum(values[is_kept], EPSILON * values[-1]))
    basis = vectors.compress(is_kept, axis=1) * is_used[:, None]
    condition = values[-1] / max(roots[0] ** 2, least_alpha if is_damped else 0)
    rounding = RANK_MARGIN * EPSILON * math.sqrt(len(squares) + n) * condition
    if not is_kept.all():
        null = vectors[:, ~is_kept] / sizes
        is_sharp = is_even or condition * _null_magnification(null, squares[is_used].min() + least_alpha) < MOST_GROWTH
        if not (is_sharp and _are_null(design, null, rounding * roots[0])):
            return None

    whitener = basis / roots / sizes
    Y = product(whitener.T, cross, design.threads)
    root = np.hstack([(basis * roots * sizes).T, Y])
    mean = np.append(design.mean, design.y_mean)
    summary = Summary(n, len(squares), float(design.weights.sum()), mean, root, rooted=True)
    if is_even:
        # Damping keeps a row's leverage below 1 - LEAST_DAMPING, unless the row has most of the weight.
        clear_diagonal = LEAST_DAMPING / 2 if is_damped else math.inf
        return summary, DiagonalProblem(np.diag(roots), Y, basis, whitener, rounding, clear_diagonal)
    # The penalty is not the same in every direction of scaled columns, so the root itself must be factored.
    return summary, FullRankProblem.of(summary)._replace(rounding=rounding)


def are_even(squares: Floats, is_damped: bool) -> bool:
    """Tell whether columns with these sums of squares are close enough in size to be decomposed as they are."""
    least_share = LEAST_DAMPED_SHARE if is_damped else LEAST_SHARE * SPREAD
    return bool(squares[squares != 0].min(initial=np.inf) > least_share * squares.max())


def _are_in_range(design: CentredDesign, squares: Floats, is_damped: bool) -> bool:
    """Tell whether no sum of squares is extreme, and each column is constant, damped or well clear of its rounding."""
    uncentred = squares + design.weights.sum() * design.mean**2
    of_targets = design.weights.max() * column_dots(design.Y, design.Y) + design.weights.sum() * design.y_mean**2
    is_sound = (squares == 0) | (squares > LEAST_SQUARES + (0 if is_damped else EPSILON * uncentred))
    return bool(squares.any() and is_sound.all() and np.append(uncentred, of_targets).max() < MOST_SQUARES)


def _null_magnification(null: Floats, least_squares: float) -> float:
    """Return how much the solution of least norm magnifies the error of a null space that scaled columns gave.

    A small column has a large weight, and its error in a null vector shifts that weight onto the dependent columns.
    """
    with np.errstate(divide="ignore"):
        return float(1 / (least_squares * np.linalg.svd(null, compute_uv=False)[-1] ** 2))


def _are_null(design: CentredDesign, directions: Floats, most: float) -> bool:
    """Tell whether the design takes each of these columns to a vector of no more than the length `most`."""
    return bool((row_sum(design.weights, design.project(directions) ** 2) <= most**2).all())
