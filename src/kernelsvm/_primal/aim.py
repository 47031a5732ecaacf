"""How small a duality gap a solver aims for, which can be well below tol."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kernelsvm._primal.problem import Objective, Problem
from kernelsvm._solver.dual import scattered
from kernelsvm._types import Floats

# A problem of up to this many rows costs next to nothing to solve far past tol, so that a weighted row and a repeated
# one give the same digits.
TINY_ROWS = 48
TINY_TIGHTENING = 1e-9
# An objective is swollen if it is this many times what it would be if every row had a typical loss.
SWOLLEN = 10
# So many of the largest costs are left out of that, as they may be wild.
WILD_COSTS = 10
# Typical targets are sought at these shares of the way through.
TYPICAL_PLACES = scattered(512)
# Float64 cannot resolve a smaller share of the objective than this.
LEAST_SHARE = 1e-13


class Aim(NamedTuple):
    """A duality gap that is a `share` of the objective, which counts only up to a `ceiling`.

    A wild target or weight can add a constant to the objective, beside which even the gap of w = 0 would look small.
    """

    share: float
    ceiling: float = math.inf

    def relative(self, value: float) -> float:
        """Return the gap as a share of the whole objective, whose `value` is given."""
        if not value > self.ceiling:
            return self.share
        return max(self.share * self.ceiling / value, min(self.share, LEAST_SHARE))


def aim_of(objective: Objective, problem: Problem, tol: float) -> Aim:
    """Return the aim of a fit."""
    if len(problem.rows) <= TINY_ROWS:
        return Aim(tol * TINY_TIGHTENING)
    return Aim(tol, ceiling(objective, problem))


def aims_of(objective: Objective, problems: Sequence[Problem], tol: float) -> list[Aim]:
    """Return each problem's aim. Classes that have the same costs share one, which spares many small ones the work."""
    first = aim_of(objective, problems[0], tol)
    shared = None if objective.two_sided else problems[0].costs
    return [first, *(first if one.costs is shared else aim_of(objective, one, tol) for one in problems[1:])]


def ceiling(objective: Objective, problem: Problem) -> float:
    """Return the value beyond which a problem's objective is swollen."""
    n_rows, loss = len(problem.rows), 1.0
    if n_rows <= WILD_COSTS:
        return math.inf
    if objective.two_sided:
        loss = typical_targets(problem)[1] + objective.epsilon
        loss *= loss if objective.squared else 1
    with np.errstate(over="ignore"):
        total_cost = float(np.partition(problem.costs, -WILD_COSTS)[:-WILD_COSTS].sum())
    return SWOLLEN * total_cost * loss or math.inf


def typical_targets(problem: Problem) -> tuple[float, float]:
    """Return the median of a sample of the targets, and the median distance of the others from it."""
    y = problem.y[(len(problem.y) * TYPICAL_PLACES).astype(np.intp)]
    distances = np.abs(y - (median := _median(y)))
    return median, _median(distances[distances > 0])


def _median(values: Floats) -> float:
    """Return the middle value, or 0 of none. NumPy's median would take a tenth as long as a small fit."""
    return float(np.sort(values)[len(values) // 2]) if len(values) else 0.0
