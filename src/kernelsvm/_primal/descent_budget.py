"""Whether to try coordinate descent before Newton's method, and for how long: for as long as Newton's would take.

That is many epochs on wide data, where Newton's matrix is costly. On narrow data it is about one for each of Newton's
steps, which is enough only if C times a row's squared norm is small.
"""

import math
from typing import NamedTuple

import numpy as np

from kernelsvm._kernels.design import Design
from kernelsvm._kernels.points import Points
from kernelsvm._primal.aim import TINY_ROWS
from kernelsvm._primal.directions import has_gram
from kernelsvm._primal.prices import epoch_cycles, gram_newton_cycles, suits_conjugate_gradients
from kernelsvm._primal.problem import OVERFLOW, Control, Objective, Problem
from kernelsvm._primal.starts import has_sample
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Floats

# However few rows an epoch visits, it counts as at least this much of one.
LEAST_EPOCH = 0.02


class Budget(NamedTuple):
    """So many `epochs`, of which a brief one counts as at least the share `least`. The norms are those of Z's rows.

    If `newton_is_cheap`, that method takes less time than the interpreter would spend on heavy columns. Descent
    gives way early if it keeps more than `most_support` support vectors.
    """

    epochs: float
    least: float
    squared_norms: Floats
    newton_is_cheap: bool = False
    most_support: float = math.inf


class SupportWatch:
    """Decides, early in a descent, whether its support vectors will stay many. On separable rows they fall quickly."""

    def __init__(self, most: float) -> None:
        self.is_crowded, self._is_open = False, most < math.inf
        self._most, self._halfway = most, math.nan

    def record(self, beta: Floats, epochs: float) -> None:
        """Take note of the variables after so many epochs."""
        if not self._is_open:
            return
        support = np.count_nonzero(beta) / beta.shape[1]
        if epochs <= costs.COUNTING_EPOCHS / 2:
            self._halfway = support
        elif epochs > costs.COUNTING_EPOCHS - 1 / 2:
            self.is_crowded = bool(support > self._most and support > costs.STEADY_SUPPORT_SHARE * self._halfway)
            self._is_open = False


def descent_budget(design: Design, objective: Objective, problem: Problem, control: Control) -> Budget | None:
    """Return None if Newton's method should begin at once."""
    is_warm = problem.start is not None
    is_brief = control.max_iter < 2 * costs.DESCENT_EPOCHS
    # Descent first moves the weights away from a warm start, so a fit that is cut short could lose ground.
    may_lose_start = is_warm and objective.squared and (is_brief or control.max_time is not None)
    if objective.l1 or may_lose_start or not is_on("descent"):
        return None
    epoch = epoch_cycles(design, len(problem.rows))
    newton = gram_newton_cycles(design, objective, len(problem.rows)) if has_gram(objective, design.width) else math.inf
    if newton >= costs.DESCENT_EPOCHS * epoch:
        budget = Budget(newton / epoch, LEAST_EPOCH, squared_norms(design))
        budget = _watching_support(budget, design, objective, problem)
        # Descent slows down as C grows, unless some weights fit every row, as they do for fewer rows than features.
        # That is worth a short try on any data, because it is also where Newton's method takes hundreds of steps.
        is_likely = len(problem.rows) < design.width or _is_enough(budget, objective, problem)
        return budget if is_likely else budget._replace(epochs=costs.DOUBTFUL_DESCENT_SHARE * budget.epochs)
    # Newton's method makes more of a start, gives a tiny problem its many digits sooner, and needs its iterations.
    if is_warm or has_sample(len(problem.rows), design.width) or len(problem.rows) <= TINY_ROWS or is_brief:
        return None
    epoch += costs.DESCENT_EPOCH_CYCLES
    least = max(costs.DESCENT_EPOCH_CYCLES / epoch, LEAST_EPOCH)
    budget = Budget(newton / epoch, least, squared_norms(design), newton_is_cheap=True)
    budget = _watching_support(budget, design, objective, problem)
    if _is_enough(budget, objective, problem):
        return budget
    may_try = budget.epochs >= costs.DOUBTFUL_DESCENT_EPOCHS and not objective.two_sided
    return budget._replace(epochs=costs.DOUBTFUL_DESCENT_SHARE * budget.epochs) if may_try else None


def _is_enough(budget: Budget, objective: Objective, problem: Problem) -> bool:
    """Tell whether a budget has the epochs that descent is likely to need."""
    hardness = float(problem.costs.max()) * float((budget.squared_norms / len(budget.squared_norms)).sum())
    rate = costs.HARD_DESCENT_EPOCHS * (costs.REGRESSION_HARDNESS if objective.two_sided else 1)
    return budget.epochs >= costs.EASY_DESCENT_EPOCHS + rate * math.sqrt(hardness)


def _watching_support(budget: Budget, design: Design, objective: Objective, problem: Problem) -> Budget:
    """Limit the support vectors, if Newton's method would be the quicker with many of them."""
    most = costs.NEWTON_CG_SUPPORT * design.width
    if len(problem.rows) <= most or not suits_conjugate_gradients(design, objective):
        return budget
    is_easy = _is_enough(budget._replace(epochs=costs.NEWTON_CG_EPOCHS), objective, problem)
    return budget if is_easy else budget._replace(most_support=most)


def squared_norms(design: Design) -> Floats:
    """Return the squared length of each row of Z."""
    norms = Points(design.X).norms(np.zeros(design.width - 1) if isinstance(design.X, np.ndarray) else None)
    norms += design.bias**2
    if not np.isfinite(norms).all():
        raise ValueError(OVERFLOW)
    return norms
