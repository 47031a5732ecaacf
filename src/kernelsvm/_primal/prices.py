"""The nominal costs of the primal methods on some rows of a design."""

import numpy as np

from kernelsvm._kernels.design import Design
from kernelsvm._primal.problem import Objective
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on

# Beside a far larger value, such as a timestamp, only an exact step brings the duality gap down to tol.
LARGEST_CG_VALUE = 1e6


def epoch_cycles(design: Design, n_rows: int) -> float:
    """Return the cost of an epoch of descent, which is also that of the passes of a Newton step."""
    is_cached = isinstance(design.X, np.ndarray) and design.X.size <= costs.DESCENT_CACHED_VALUES
    value = costs.DESCENT_DENSE_CYCLES if is_cached else costs.DESCENT_SPARSE_CYCLES
    return n_rows * (costs.DESCENT_ROW_CYCLES + value * design.row_size)


def gram_newton_cycles(design: Design, objective: Objective, n_rows: int) -> float:
    """Return the cost of Newton's method, if every step factors a Gram matrix."""
    product = (
        costs.INTERIOR_PRODUCT_CYCLES if isinstance(design.X, np.ndarray) else costs.INTERIOR_SPARSE_PRODUCT_CYCLES
    )
    grams = costs.PRIMAL_GRAMS * product * n_rows * design.row_size**2 / 2
    entry = costs.PRIMAL_ENTRY_CYCLES + costs.INTERIOR_PRODUCT_CYCLES * design.width / 3
    step = costs.PRIMAL_STEP_CYCLES + entry * design.width**2 + epoch_cycles(design, n_rows)
    return grams + costs.PRIMAL_STEPS * (1 if objective.squared else 3) * step


def suits_conjugate_gradients(design: Design, objective: Objective) -> bool:
    """Tell whether Newton's steps are likely to need only a few cheap iterations each."""
    is_plain = objective.squared and not (objective.l1 or objective.free_intercept)
    if not is_plain or isinstance(design.X, np.ndarray) or not is_on("newton_cg"):
        return False
    values = design.X.data
    return bool(max(values.max(initial=design.bias), -values.min(initial=0)) <= LARGEST_CG_VALUE)


def trial_iterations(design: Design, objective: Objective, row_counts: list[int]) -> int:
    """Return how many steps of conjugate gradients some problems may take before they turn to Gram matrices."""
    n_rows = max(row_counts)
    iteration = costs.NEWTON_CG_EPOCH_SHARE * epoch_cycles(design, n_rows) + costs.DESCENT_EPOCH_CYCLES
    price = int(gram_newton_cycles(design, objective, n_rows) / iteration)
    pays = price >= costs.NEWTON_CG_ITERATIONS and suits_conjugate_gradients(design, objective)
    return price * len(row_counts) if pays else 0
