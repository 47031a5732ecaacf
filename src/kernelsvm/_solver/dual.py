"""The dual problem that every formulation states, and what solving it gives."""

from typing import NamedTuple

import numpy as np

from kernelsvm._smo import Outcome
from kernelsvm._solver.feasible_start import SNAP
from kernelsvm._types import Floats, Indices


class Dual(NamedTuple):
    """Minimise ``1/2 beta' K beta - target' beta``, with each ``beta[v]`` between 0 and ``bound[v]``.

    There is one variable per row or, in regression, two: v and v + n_rows share a row of K. `totals` fixes either
    the sum of all the variables, or the sums of the positive and of the negative ones.
    """

    target: Floats
    bound: Floats
    totals: tuple[float, ...] = (0.0,)

    @property
    def by_sign(self) -> bool:
        """Whether the positive and the negative variables form separate groups."""
        return len(self.totals) == 2

    def objective(self, beta: Floats, fitted: Floats, n_rows: int) -> float:
        """Return the objective at `beta`, given K beta."""
        return float((per_row(beta, n_rows) * fitted[:n_rows]).sum() / 2 - (self.target * beta).sum())

    def restrict(self, positions: Indices, n_rows: int) -> tuple["Dual", Indices]:
        """Return the problem on some rows, for a solver that keeps sums as it finds them, and its variables."""
        members = positions if len(self.target) == n_rows else np.concatenate([positions, positions + n_rows])
        return Dual(self.target[members], self.bound[members], self.totals), members

    def snap(self, beta: Floats) -> bool:
        """Put a group on its bounds if only rounding error keeps it off them, and tell whether `beta` changed.

        Without free variables the intercept is the middle of a range. A stray one would pin it to an end.
        """
        nearest = np.where(2 * np.abs(beta) > np.abs(self.bound), self.bound, 0)
        changed = False
        for in_group in (self.bound > 0, self.bound < 0) if self.by_sign else (self.bound != 0,):
            if 0 < np.abs(beta - nearest)[in_group].max(initial=0) <= SNAP * np.abs(nearest).max():
                beta[in_group], changed = nearest[in_group], True
        return changed


def per_row(beta: Floats, n_rows: int) -> Floats:
    """Add up the variables that share a row."""
    return beta if len(beta) == n_rows else beta[:n_rows] + beta[n_rows:]


class Solution(NamedTuple):
    """The outcome of solving a `Dual`."""

    beta: Floats
    fitted: Floats  # K beta, padded
    levels: tuple[float, float]  # each group's Lagrange multiplier
    squared_norm: float  # beta' K beta
    objective: float
    duality_gap: float
    gap: float
    doubt: float  # how far rounding error may have moved the gap
    outcome: Outcome
    float32: bool  # whether kernel values were float32 to the end
