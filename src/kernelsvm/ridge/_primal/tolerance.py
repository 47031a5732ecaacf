"""How small a residual must be before iterations on the normal equations have seen all of a fit.

The columns are scaled to length 1, so the eigenvalues average 1. Yet a few columns may account for nearly all of y, as
one timestamp does for another. Or a few directions may account for nearly all of X, as large offsets do when there is
no intercept. Either way, the rest of the fit hardly shows in the residual.
"""

import math
from typing import NamedTuple

import numpy as np

from kernelsvm._linalg.blocked import column_dots, column_lengths, row_sum
from kernelsvm._runtime.lazy import lazy
from kernelsvm._types import Floats
from kernelsvm.ridge._primal.design import CentredDesign

FEW_COLUMNS = 10
# Once one direction has this share of X's squares, up to so many are tried.
DOMINANT_SHARE, MOST_DIRECTIONS = 1 / 32, 64
# Wide rows keep this many directions back, since a random probe could all but miss a single one.
SPARE_ROWS = 4
# A smaller eigenvalue than this is the rounding error of a zero.
LEAST_EIGENVALUE = 1e-22
# If the rest of a fit shows with less than this share of y's length, the tolerance shrinks in proportion.
VISIBLE_REST = 1e-3
# Float64 cannot be sure to reach a smaller residual than this.
LEAST_TOL = 1e-14
# A residual of up to this many times the wanted one still leaves a usable fit.
SLACK = 10


class Tightening(NamedTuple):
    """The factors by which a residual should be below `tol`, because of a few columns and of a few directions."""

    for_columns: float = 1
    for_directions: float = 1

    def applied_to(self, tol: float) -> float:
        """Return the tighter tolerance, as far as float64 can reach."""
        return min(tol, max(tol / max(1, *self), LEAST_TOL))

    def felt(self, residual: float) -> float:
        """Return a residual as it should be held against `tol`. Even the least one may hide the other directions."""
        return residual * max(1, self.for_directions / SLACK) if residual else 0


class Spectrum:
    """What the iterations need to know of a design's eigenvalues. `squares` is a column of its own."""

    def __init__(self, design: CentredDesign, squares: Floats) -> None:
        self._design, self._is_used, self._largest = design, squares > 0, float(squares.max())
        self._scale = self._is_used * unit_scale(squares)

    def tightening(self, alpha: float, parts: Floats, objective: float, stretch: float) -> Tightening:
        """Judge a fit whose `parts` are the columns' lengths times their coefficients.

        They and the objective are for a y of length 1. So is the length of the residual, once multiplied by `stretch`.
        """

        def factor(eigenvalue: float, squares: Floats) -> float:
            shown = eigenvalue * (max(objective, 0) + eigenvalue * float(squares.sum()))
            return stretch * VISIBLE_REST / math.sqrt(shown) if shown else math.inf

        # No eigenvalue is below alpha's share of the diagonal, which often settles the matter without a look at X.
        least = alpha / (self._largest + alpha) if alpha else 0
        squares = np.sort(parts**2)
        may_hide = factor(least, squares) > SLACK
        for_directions = factor(max(self._bulk, least), squares) if may_hide else 1
        return Tightening(factor(1, squares[:-FEW_COLUMNS]), for_directions)

    @lazy
    def _bulk(self) -> float:
        """About the mean eigenvalue outside the directions that dominate X, or 1 if none do."""
        design, (d, _), n_used = self._design, self._scale.shape, int(self._is_used.sum())
        generator = np.random.default_rng(0)
        probe = self._is_used * generator.uniform(-1, 1, (d, 1))
        # Two steps of the power method give about the largest eigenvalue.
        first = self._multiply(probe)
        if not column_lengths(self._multiply(first))[0] > DOMINANT_SHARE * n_used * column_lengths(first)[0]:
            return 1
        n_directions = max(1, min(MOST_DIRECTIONS, n_used - 1, len(design.weights) - SPARE_ROWS))
        basis = np.linalg.qr(self._multiply(generator.uniform(-1, 1, (d, n_directions)))).Q
        # Each column is the probe without one more of the directions.
        outside = probe - np.cumsum(basis * row_sum(probe[:, 0], basis), axis=1)
        images = row_sum(design.weights, design.project(self._scale * outside) ** 2)
        is_seen = images > LEAST_EIGENVALUE * column_dots(probe, probe)
        return float((images[is_seen] / column_dots(outside, outside)[is_seen]).min(initial=1))

    def _multiply(self, V: Floats) -> Floats:
        return self._scale * self._design.scatter_times(self._scale * V)


def unit_scale(squares: Floats) -> Floats:
    """Return what takes columns with these sums of squares to length 1, unless they are empty."""
    return 1 / np.sqrt(np.where(squares > 0, squares, 1))
