"""A start near the optimum, for points that fall into islands between which the kernel is next to zero.

K is then nearly block diagonal, and only the fixed sum of beta ties the blocks together. So that constraint is given a
price, its multiplier b, and each island solves a small problem of its own, with the linear term p - b and any sum.
The total of their solutions falls as b rises. Each stage solves the islands more closely, and takes a Newton step on b
towards the price at which that total is right.

The result is only a start. The ordinary solver finishes and checks it on the whole of K.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import OutOfTime
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._runtime.threads import parallel_map
from kernelsvm._solver.dual import Dual, DualSolution, DualSolver
from kernelsvm._solver.limits import Limits, SolveStats
from kernelsvm._training.range_solver import RangeSolver
from kernelsvm._types import Array, Floats, Indices

# The first stage aims at this share of the range of the linear term, and each later one at this share of the last aim.
FIRST_AIM = 0.15
STAGE_REDUCTION = 0.05
# The last stage aims at the first share of tol, and the price may then be off by the second.
LAST_AIM = 0.7
PRICE_ERROR = 0.2
# The ordinary solver mends whatever is left after this many stages.
MOST_STAGES = 12
# The total's measured response to the price is believed if it is within this factor of the estimate.
SECANT_RANGE = 3
# The sum of a row of K is at least 1, and is needed only roughly.
ROW_SUM_LEVEL = 1e-3


def solver_for_islands(K: KernelMatrix, rows: Indices, limits: Limits, n_solves: int) -> DualSolver:
    """Return a solver for some rows, which makes use of their islands if they have any."""
    may_split = K.locality and len(rows) >= costs.NARROW_ROWS and is_on("islands")
    keys = K.locality.island_keys(rows) if K.locality and may_split else None
    islands = [] if keys is None else _bundle(keys)
    if islands and sum(len(island) ** 2 for island in islands) <= costs.ISLAND_SHARE * len(rows) ** 2:
        return IslandSolver(K, rows, limits, islands)
    return RangeSolver(K, rows, limits, n_solves)


@dataclass
class Island:
    """The `positions` of some of a solver's rows, their own kernel matrix, and their latest solution or a guess."""

    positions: Indices
    K: KernelMatrix
    latest: DualSolution | Floats | None = None


class IslandSolver:
    """A `DualSolver` that starts each solve on islands, given the positions in each."""

    def __init__(self, K: KernelMatrix, rows: Indices, limits: Limits, islands: list[Indices]) -> None:
        self.K, self.rows, self.limits = K, rows, limits
        self.largest_diagonal = float(K.sqrt_diagonal[rows].max()) ** 2
        self._whole: RangeSolver | None = None
        # The largest go first, so that the threads finish together.
        self._islands = [Island(part, K.part(rows[part])) for part in sorted(islands, key=len, reverse=True)]

    def solve(self, dual: Dual, tol: float, start: DualSolution | Floats | None) -> DualSolution:
        """Do as `DualSolver.solve` says. One price cannot stand for two sums, so those are left to the whole."""
        self._whole = self._whole or RangeSolver(self.K, self.rows, self.limits, only_finishes=not dual.by_sign)
        return self._whole.solve(dual, tol, start if dual.by_sign else self._prepare(dual, tol, start))

    def _prepare(self, dual: Dual, tol: float, start: DualSolution | Floats | None) -> Floats:
        if isinstance(start, DualSolution):
            beta, price = start.beta.copy(), start.multipliers[0]
        else:
            beta = np.zeros(len(dual.bound)) if start is None else start.copy()
            # A one-class problem has no linear term, and its multiplier is minus the level of its boundary.
            price = float(dual.linear_term.mean() - dual.totals[0] / len(beta))
        for island in self._islands:
            island.latest = None if start is None else beta[dual.restrict(island.positions, len(self.rows))[1]]
        scale = float(np.ptp(dual.linear_term)) or abs(price)
        aim, compliance = FIRST_AIM * scale, np.zeros(len(beta))
        change = last_excess = 0.0
        for _ in range(MOST_STAGES):
            aim = max(aim, LAST_AIM * tol)
            advance = partial(
                self._advance, dual._replace(linear_term=dual.linear_term - price, totals=()), aim, beta, compliance
            )
            done = parallel_map(self.limits.threads, advance, self._islands, len(self._islands))
            for island, stats in zip(self._islands, done, strict=True):
                self.limits.stats.absorb(stats, len(island.positions) / len(self.rows))
            excess, response = float(beta.sum() - dual.totals[0]), float(compliance.sum())
            if (
                change
                and response / SECANT_RANGE < (secant := (last_excess - excess) / change) < response * SECANT_RANGE
            ):
                response = secant
            # With few free variables the response says little, so no step goes beyond the problem's own scale.
            scale = max(scale, abs(price))
            change, last_excess = float(np.clip(excess / max(response, 1), -scale, scale)), excess
            if (aim <= LAST_AIM * tol and abs(change) <= PRICE_ERROR * tol) or not self.limits.may_go_on(aim):
                break
            price, aim = price + change, STAGE_REDUCTION * max(aim, abs(change))
        # This puts the total right, and shifts all the gradients by about the same amount.
        return beta - excess * compliance / max(compliance.sum(), 1)

    def _advance(self, dual: Dual, aim: float, beta: Floats, compliance: Floats, island: Island) -> SolveStats:
        """Solve one island's part of a problem without a fixed sum, and fill in its part of the two arrays."""
        part, members = dual.restrict(island.positions, len(self.rows))
        limits = self.limits.part(len(island.positions) / len(self.rows))
        try:
            solver = RangeSolver(island.K, np.arange(len(island.positions), dtype=np.intp), limits)
            island.latest = solution = solver.solve(part, aim, island.latest)
            beta[members] = solution.beta
            compliance[members] = _compliance(island.K, part, solution, limits)
        except OutOfTime:
            # The whole solver meets the deadline next. Raising it here would cancel the fit's threads for good.
            pass
        return limits.stats


def _compliance(K: KernelMatrix, dual: Dual, solution: DualSolution, limits: Limits) -> Floats:
    """Estimate how far each variable would fall for a unit rise in the price.

    The free variables would fall by the solution u of K u = 1 on their block. Where u varies slowly from point to
    point, it is about one over the sum of each row.
    """
    is_free = (solution.beta != 0) & (solution.beta != dual.bound)
    free_rows, result = np.flatnonzero(is_free) % len(K.sqrt_diagonal), np.zeros(len(is_free))
    columns = K.summing_columns(free_rows, limits.threads, solution.float32)
    columns.negligible = ROW_SUM_LEVEL
    result[is_free] = 1 / np.maximum(columns.multiply(free_rows, np.ones(len(free_rows))), 1)
    limits.stats.evaluations += columns.evaluations
    limits.stats.charge("update")
    return result


def _bundle(keys: Array) -> list[Indices]:
    """Return the positions that have each key. Small islands are bundled, since each solve has a fixed cost."""
    order = np.argsort(keys, kind="stable")
    ends = np.r_[np.flatnonzero(keys[order][1:] != keys[order][:-1]) + 1, len(keys)]
    sizes = np.diff(ends, prepend=0)
    is_large = sizes >= costs.ISLAND_ROWS
    islands = [order[end - size : end] for end, size in zip(ends[is_large], sizes[is_large], strict=True)]
    small, small_ends = order[np.repeat(~is_large, sizes)], sizes[~is_large].cumsum()
    cuts = small_ends[np.flatnonzero(np.diff(small_ends // costs.ISLAND_ROWS, prepend=0))]
    return islands + [bundle for bundle in np.split(small, cuts) if len(bundle)]
