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
from kernelsvm._primal.problem import OVERFLOW, Control, Objective, Problem
from kernelsvm._primal.starts import has_sample
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Floats

# However few rows an epoch visits, it counts as at least this much of one.
LEAST_EPOCH = 0.02


class Budget(NamedTuple):
    """So many `epochs`, of which a brief one counts as at least the share `least`. The norms are those of Z's rows.

    If `newton_is_cheap`, that method takes less time than the interpreter would spend on heavy columns.
    """

    epochs: float
    least: float
    squared_norms: Floats
    newton_is_cheap: bool = False


def descent_budget(design: Design, objective: Objective, problem: Problem, control: Control) -> Budget | None:
    """Return None if Newton's method should begin at once."""
    is_warm = problem.start is not None
    is_brief = control.max_iter < 2 * costs.DESCENT_EPOCHS
    # Descent first moves the weights away from a warm start, so a fit that is cut short could lose ground.
    may_lose_start = is_warm and objective.squared and (is_brief or control.max_time is not None)
    if objective.l1 or may_lose_start or not is_on("descent"):
        return None
    is_cached = isinstance(design.X, np.ndarray) and design.X.size <= costs.DESCENT_CACHED_VALUES
    value = costs.DESCENT_DENSE_CYCLES if is_cached else costs.DESCENT_SPARSE_CYCLES
    epoch = len(problem.rows) * (costs.DESCENT_ROW_CYCLES + value * design.row_size)
    newton = _newton_cycles(design, objective, len(problem.rows), epoch)
    if newton >= costs.DESCENT_EPOCHS * epoch:
        budget = Budget(newton / epoch, LEAST_EPOCH, squared_norms(design))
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
    return budget if _is_enough(budget, objective, problem) else None


def _is_enough(budget: Budget, objective: Objective, problem: Problem) -> bool:
    """Tell whether a budget has the epochs that descent is likely to need."""
    hardness = float(problem.costs.max()) * float((budget.squared_norms / len(budget.squared_norms)).sum())
    rate = costs.HARD_DESCENT_EPOCHS * (costs.REGRESSION_HARDNESS if objective.two_sided else 1)
    return budget.epochs >= costs.EASY_DESCENT_EPOCHS + rate * math.sqrt(hardness)


def _newton_cycles(design: Design, objective: Objective, n_rows: int, epoch: float) -> float:
    """Return the cost of Newton's method, in which each step's passes over the rows cost as much as an `epoch`."""
    if not has_gram(objective, design.width):
        return math.inf
    product = (
        costs.INTERIOR_PRODUCT_CYCLES if isinstance(design.X, np.ndarray) else costs.INTERIOR_SPARSE_PRODUCT_CYCLES
    )
    grams = costs.PRIMAL_GRAMS * product * n_rows * design.row_size**2 / 2
    entry = costs.PRIMAL_ENTRY_CYCLES + costs.INTERIOR_PRODUCT_CYCLES * design.width / 3
    step = costs.PRIMAL_STEP_CYCLES + entry * design.width**2 + epoch
    return grams + costs.PRIMAL_STEPS * (1 if objective.squared else 3) * step


def squared_norms(design: Design) -> Floats:
    """Return the squared length of each row of Z."""
    norms = Points(design.X).norms(np.zeros(design.width - 1) if isinstance(design.X, np.ndarray) else None)
    norms += design.bias**2
    if not np.isfinite(norms).all():
        raise ValueError(OVERFLOW)
    return norms
