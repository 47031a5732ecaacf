"""The dual problem that every formulation states, and what solving it gives.

Four kinds of index appear in the solver:

row       a row of the training data
position  a row's place among those that one solver works on
variable  an entry of beta. It equals its row's position, except that in regression v + n_rows shares the row of v.
slot      a place in the kernel cache
"""

from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from kernelsvm._runtime.core import PANEL_SIZE
from kernelsvm._solver.history import History
from kernelsvm._solver.limits import Limits, Outcome
from kernelsvm._types import Floats, Indices

if TYPE_CHECKING:
    from kernelsvm._kernels.matrix import KernelMatrix

# A relative difference this small, from a bound or from a total, is rounding error.
SNAP = 1e-12
# Unless a fit warns, its true KKT gap is at most this many times tol.
GAP_SLACK = 1.2


class Dual(NamedTuple):
    """Minimise ``1/2 beta' K beta - linear_term' beta``, with each ``beta[v]`` between 0 and ``bound[v]``.

    The variables form one group, or two by the signs of their bounds, with the positive ones first. `totals` holds the
    fixed sum of each group. If it is empty, the variables may have any sum, and the multiplier is zero.
    """

    linear_term: Floats
    bound: Floats
    totals: tuple[float, ...] = (0.0,)

    @property
    def by_sign(self) -> bool:
        """Whether the positive and the negative variables form separate groups."""
        return len(self.totals) == 2

    def objective(self, beta: Floats, K_beta: Floats, n_rows: int) -> float:
        """Return the objective at `beta`."""
        return float((per_row(beta, n_rows) * K_beta[:n_rows]).sum() / 2 - (self.linear_term * beta).sum())

    def violations(self, K_beta: Floats, n_rows: int, multipliers: tuple[float, float]) -> Floats:
        """Return how fast the objective would fall as each variable moved away from zero, at these multipliers."""
        levels = np.where(self.by_sign & (self.bound < 0), multipliers[1], multipliers[0])
        return np.sign(self.bound) * (self.linear_term - np.resize(K_beta[:n_rows], len(self.bound)) - levels)

    def restrict(self, positions: Indices, n_rows: int) -> tuple["Dual", Indices]:
        """Return the problem on some rows, for a solver that keeps sums as it finds them, and its variables."""
        members = positions if len(self.bound) == n_rows else np.concatenate([positions, positions + n_rows])
        return Dual(self.linear_term[members], self.bound[members], self.totals), members


class DualSolution(NamedTuple):
    """The outcome of solving a `Dual`.

    Attributes
    ----------
    K_beta : ndarray
        K beta at each row, `padded`.
    multipliers : tuple
        The Lagrange multiplier of each group's sum. With one group it is the intercept, LIBSVM's -rho.
    squared_norm : float
        beta' K beta.
    gap_error : float
        How far rounding error may have moved `kkt_gap`.
    float32 : bool
        Whether kernel values were float32 to the end.
    history : History
        That of `K_beta`.
    """

    beta: Floats
    K_beta: Floats
    multipliers: tuple[float, float]
    squared_norm: float
    objective: float
    duality_gap: float
    kkt_gap: float
    gap_error: float
    outcome: Outcome
    float32: bool
    history: History

    def times(self, factor: float) -> "DualSolution":
        """Return a start with every coefficient multiplied."""
        return self._replace(beta=factor * self.beta, K_beta=factor * self.K_beta, history=self.history.times(factor))


class DualSolver(Protocol):
    """Solves problems on the points `rows` of K, one after another and with one kernel cache."""

    K: "KernelMatrix"
    rows: Indices
    limits: Limits
    largest_diagonal: float

    def solve(self, dual: Dual, tol: float, start: DualSolution | Floats | None) -> DualSolution:
        """Solve to a KKT gap of `tol`, from an earlier solution on these rows or a guess at beta, feasible or not."""


def per_row(beta: Floats, n_rows: int) -> Floats:
    """Add up the variables that share a row."""
    return beta if len(beta) == n_rows else beta[:n_rows] + beta[n_rows:]


def scattered(count: int) -> Floats:
    """Return fractions that are evenly spread, and follow no period that sorted data could share."""
    return np.arange(count, dtype=np.float64) * ((1 + 5**0.5) / 2) % 1


def padded(values: Floats) -> Floats:
    """Return a copy of `values` with zeros added to fill whole panels, which the vector code works in."""
    result = np.zeros(-(-len(values) // PANEL_SIZE) * PANEL_SIZE)
    result[: len(values)] = values
    return result
