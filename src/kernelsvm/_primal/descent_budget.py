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
# Descent that is within this factor of its aim may run for so many times the epochs that it was given.
NEARLY_DONE, OVERTIME = 30, 1.8


class Budget(NamedTuple):
    """So many `epochs`, of which a brief one counts as at least the share `least`. The norms are those of Z's rows.

    If `newton_is_cheap`, that method takes less time than the interpreter would spend on heavy columns. Descent
    gives way early if it keeps more than `most_support` support vectors. In overtime, so many epochs as its
    `patience` count as one, and it may be that many times further from its aim.
    """

    epochs: float
    least: float
    squared_norms: Floats
    newton_is_cheap: bool = False
    most_support: float = math.inf
    patience: float = 1


class Allowance:
    """Counts the epochs of one descent, and says when it must give way. The arguments are those of a `Budget`."""

    def __init__(self, epochs: float, least: float, most_support: float = math.inf, patience: float = 1) -> None:
        self._epochs, self._least, self._most_support, self._patience = epochs, least, most_support, patience
        self._spent, self._early_support, self.is_crowded = 0.0, math.nan, False

    @property
    def iterations(self) -> int:
        """What the epochs so far count as."""
        return math.ceil(self._spent)

    def spend(self, share_of_rows: float) -> None:
        """Count an epoch over a share of the rows."""
        cost = max(share_of_rows, self._least)
        self._spent += cost if self._spent < self._epochs else cost / self._patience

    def may_go_on(self, beta: Floats, gap: float, goal: float) -> bool:
        """Tell whether another epoch may follow the one that left these variables and this relative gap."""
        if self._most_support < math.inf:
            self._count_support(np.count_nonzero(beta) / beta.shape[1])
        if gap <= NEARLY_DONE * self._patience * goal:
            return self._spent < OVERTIME * self._epochs
        return self._spent < self._epochs and not self.is_crowded

    def _count_support(self, support: float) -> None:
        """Decide, early on, whether the support vectors will stay many. On separable rows they fall quickly."""
        if self._spent <= costs.COUNTING_EPOCHS / 2:
            self._early_support = support
        elif self._spent > costs.COUNTING_EPOCHS - 1 / 2:
            is_steady = support > costs.STEADY_SUPPORT_SHARE * self._early_support
            self.is_crowded, self._most_support = bool(is_steady and support > self._most_support), math.inf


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
        if newton == math.inf and not objective.squared and len(problem.rows) > design.width:
            budget = budget._replace(patience=costs.HINGE_PATIENCE)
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
