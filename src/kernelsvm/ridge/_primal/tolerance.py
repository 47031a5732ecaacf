"""How small a residual must be before iterations on the normal equations have seen all of a fit.

The columns are scaled to length 1, so the eigenvalues average 1. Yet a few columns may account for nearly all of y, as
one timestamp does for another. Or a few directions may account for nearly all of X, as large offsets do when there is
no intercept. Either way, the rest of the fit hardly shows in the residual.
"""

import math
from typing import NamedTuple

import numpy as np

from kernelsvm._exceptions import warn
from kernelsvm._linalg.blocked import EPSILON, column_dots, column_lengths, row_sum
from kernelsvm._runtime import costs
from kernelsvm._runtime.lazy import lazy
from kernelsvm._types import Floats
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._problem import mean_row

FEW_COLUMNS = 10
# Once one direction has this share of X's squares, about so many are tried, as far as they fit in a slab.
DOMINANT_SHARE, LEAST_DIRECTIONS, MOST_DIRECTIONS = 1 / 32, 4, 64
# Wide rows keep this many directions back, since a random probe could all but miss a single one.
SPARE_ROWS = 4
# A smaller eigenvalue than this is the rounding error of a zero.
ROUNDED_ZERO = 1e-22
# If the rest of a fit shows with less than this share of y's length, the tolerance shrinks in proportion.
VISIBLE_REST = 1e-3
# Float64 cannot be sure to reach a smaller residual than this.
LEAST_TOL = 1e-14
# A residual of up to this many times the wanted one still leaves a usable fit.
SLACK = 10
# A hidden residual of this size leaves the objective about a millionth above the least, which merits no warning.
HARMLESS = 1e-7
# A fit that misses y by less than this many tols of its spread counts as exact.
EXACT_TOLS = 100


class Tightening(NamedTuple):
    """The factors by which a residual should be below `tol`, because of a few columns and of a few directions."""

    for_columns: float = 1
    for_directions: float = 1

    def applied_to(self, tol: float) -> float:
        """Return the tighter tolerance, as far as float64 can reach."""
        return min(tol, max(tol / max(1, *self), LEAST_TOL))

    def hidden(self, residual: float) -> float:
        """Return the residual that the other directions may have behind this one, to be held against `tol`."""
        return min(residual * self.for_directions / SLACK, 1) if residual else 0


def warn_if_hidden(hidden: float, tol: float) -> None:
    """Warn if a residual that meets `tol` may still hide a part of the fit that matters."""
    if hidden > max(tol, HARMLESS):
        warn(
            "A few directions of X are so much larger than the rest that the iterations may have missed part of the "
            "fit. Centre and scale X, or raise alpha or max_iter."
        )


class ResidualGauge:
    """Judges how much of a design's fits their residuals show. `squares` has its columns' sums of squares, d by 1."""

    def __init__(self, design: CentredDesign, squares: Floats, tol: float) -> None:
        self._design, self._is_used, self._largest = design, squares > 0, float(squares.max())
        self._scale, self._tol = self._is_used * unit_scale(squares), tol

    def tightening(self, target: int, alpha: float, parts: Floats, objective: float, stretch: float) -> Tightening:
        """Judge a fit whose `parts` are the columns' lengths times their coefficients.

        They and the objective are for a y of length 1. So is the length of the residual, once multiplied by `stretch`.
        """

        def factor(eigenvalue: float, squared_parts: Floats) -> float:
            shown = eigenvalue * (max(objective, 0) + eigenvalue * float(squared_parts.sum()))
            return stretch * VISIBLE_REST / math.sqrt(shown) if shown else math.inf

        # No eigenvalue is below alpha's share of the diagonal, which often settles the matter without a look at X.
        least, ascending = alpha / (self._largest + alpha) if alpha else 0, np.sort(parts**2)
        may_hide = factor(least, ascending) > SLACK and not self._is_exact(target, objective)
        for_directions = factor(max(self._bulk, least), ascending) if may_hide else 1
        return Tightening(factor(1, ascending[:-FEW_COLUMNS]), for_directions)

    def _is_exact(self, target: int, objective: float) -> bool:
        """Tell whether a fit leaves too little of y's spread for anything to hide in."""
        y, weights = self._design.Y[:, [target]], self._design.weights
        spread = row_sum(weights, (y - mean_row(y, weights)) ** 2)[0] / row_sum(weights, y**2)[0]
        return bool(abs(objective) + EPSILON <= spread * (EXACT_TOLS * self._tol) ** 2)

    @lazy
    def _bulk(self) -> float:
        """About the mean eigenvalue outside the directions that dominate X, or 1 if none do."""
        design, n_used, generator = self._design, int(self._is_used.sum()), np.random.default_rng(0)
        n, d = len(design.weights), len(self._scale)
        probe = self._is_used * generator.uniform(-1, 1, (d, 1))
        # Two steps of the power method give about the largest eigenvalue.
        first = self._multiply(probe)
        if not column_lengths(self._multiply(first))[0] > DOMINANT_SHARE * n_used * column_lengths(first)[0]:
            return 1
        affordable = max(LEAST_DIRECTIONS, costs.SLAB_ENTRIES // max(n, d))
        n_directions = max(1, min(MOST_DIRECTIONS, affordable, n_used - 1, n - SPARE_ROWS))
        outside = _without_each_in_turn(probe[:, 0], self._multiply(generator.uniform(-1, 1, (d, n_directions))))
        images = row_sum(design.weights, design.project(self._scale * outside) ** 2)
        is_seen = images > ROUNDED_ZERO * column_dots(probe, probe)
        return float((images[is_seen] / column_dots(outside, outside)[is_seen]).min(initial=1))

    def _multiply(self, V: Floats) -> Floats:
        return self._scale * self._design.scatter_times(self._scale * V)


def _without_each_in_turn(vector: Floats, directions: Floats) -> Floats:
    """Return columns of which each is the part of the vector outside one more of the directions.

    This is Gram and Schmidt's method, done twice over. NumPy's QR would stall on the spinning threads of SciPy's BLAS.
    """
    basis, outside = np.ascontiguousarray(directions.T), np.empty(directions.shape)
    for k, direction in enumerate(basis):
        for least_length in (0, 0.5):
            direction -= np.einsum("k,kj", np.einsum("kj,j", basis[:k], direction), basis[:k])
            # What shrinks again in the second pass was only rounding error, and cannot be made orthogonal.
            length = math.sqrt(np.einsum("j,j", direction, direction))
            direction /= length if length > least_length else math.inf
        vector = outside[:, k] = vector - np.einsum("j,j", direction, vector) * direction
    return outside


def unit_scale(squares: Floats) -> Floats:
    """Return what takes columns with these sums of squares to length 1, unless they are empty."""
    return 1 / np.sqrt(np.where(squares > 0, squares, 1))
