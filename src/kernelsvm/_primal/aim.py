"""How small a duality gap a solver aims for, which can be well below tol."""

import math
from typing import NamedTuple

import numpy as np

from kernelsvm._primal.problem import Objective, Problem
from kernelsvm._types import Floats

# A problem of up to this many rows costs next to nothing to solve far past tol, so that a weighted row and a repeated
# one give the same digits.
TINY_ROWS = 48
TINY_TIGHTENING = 1e-9
# An objective is swollen beyond this many times the loss of a constant, were every row as costly and as far off
# as a typical one.
SWOLLEN = 10
# Typical rows are sought at these shares of the way through. Steps of the golden ratio fall in with no period.
TYPICAL_PLACES = np.arange(512) * (math.sqrt(5) - 1) / 2 % 1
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


def ceiling(objective: Objective, problem: Problem) -> float:
    """Return the value beyond which a problem's objective is swollen."""
    n_rows, loss = len(problem.rows), 1.0
    every = (n_rows * TYPICAL_PLACES).astype(np.intp) if n_rows > len(TYPICAL_PLACES) else slice(None)
    if objective.two_sided:
        distances = np.abs(problem.y[every] - _median(problem.y[every]))
        loss = _median(distances[distances > 0]) + objective.epsilon
        loss *= loss if objective.squared else 1
    return SWOLLEN * n_rows * _median(problem.costs[every]) * loss or math.inf


def _median(values: Floats) -> float:
    """Return the middle value, or 0 of none. NumPy's median would take a tenth as long as a small fit."""
    return float(np.sort(values)[len(values) // 2]) if len(values) else 0.0
