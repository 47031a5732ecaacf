"""Sends the small class pairs of one fit, or of many on the same rows, through the compiled loop."""

import math
from collections import Counter
from typing import NamedTuple, TypeGuard

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import PANEL_SIZE
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._solver.limits import Limits
from kernelsvm._training.decision_function import uncentring
from kernelsvm._training.formulations import CClassification, Formulation
from kernelsvm._training.function_table import FunctionTable
from kernelsvm._training.plan import FitPlan, Pairs
from kernelsvm._training.scheduler import Scheduler
from kernelsvm._training.small_pairs import SmallPairSolver
from kernelsvm._types import Floats, Indices


class SmallFit(NamedTuple):
    """One C-SVC, and the table that its functions go to.

    Attributes
    ----------
    bounds : ndarray
        C times the weight of each row, which is zero if the row is held out.
    growth : float
        The bounds are those of the fit before times this, which is at least 1. Zero means that they are unrelated.
    """

    bounds: Floats
    table: FunctionTable
    growth: float = 0


def suits_small_fit(formulation: Formulation, plan: FitPlan) -> TypeGuard[CClassification]:
    """Tell whether this is C-SVC, with bounds that are all finite."""
    if not (isinstance(plan.subproblems, Pairs) and isinstance(formulation, CClassification) and is_on("small_pairs")):
        return False
    return float(formulation.C) * float(plan.weights[plan.weights.argmax()]) < math.inf


def solve_small_fits(
    K: KernelMatrix,
    pairs: Pairs,
    fits: list[SmallFit],
    scheduler: Scheduler,
    folding: tuple[Indices, Floats] | None = None,
    deadline: float = math.inf,
) -> None:
    """Put in each fit's table the functions that `SmallPairSolver` can find, which may be none."""
    sizes = sorted(pairs.sizes.tolist())
    most_rows = most_small_rows(K, sizes[-1] + sizes[-2], len(fits))
    if sizes[0] + sizes[1] > most_rows:
        return

    def work(K: KernelMatrix, limits: Limits, share: int, n_shares: int) -> None:
        SmallPairSolver(K, pairs, fits, scheduler.options.tol, most_rows, folding, limits).solve(share, n_shares)

    # A lone pair has nothing to share, so its entries need not be counted.
    scheduler.run_shares(K, _small_entries(sizes, most_rows) if len(pairs) > 1 else 0, len(fits), work, deadline)
    if K.shifts_linear:
        columns = K.linear_columns(None, scheduler.threads)
        for _, table, _ in fits:
            w, (fitted,) = columns.combine_many(*table.terms(), len(pairs)), table.figures["is_fitted"].nonzero()
            table.w.update(zip(fitted.tolist(), w[fitted], strict=True))
            table.figures["intercept"] += uncentring(K, w)


def most_small_rows(K: KernelMatrix, largest: int, n_fits: int) -> int:
    """Return the most rows of a small pair, given those of the largest. Each fit's share of its block must be cheap."""
    if largest <= costs.SMALL_PAIR_ROWS:
        return largest
    affordable = int(math.sqrt(2 * costs.CHEAP_PAIR_CYCLES * n_fits / K.entry_cycles))
    return min(largest, max(affordable, costs.SMALL_PAIR_ROWS), costs.CHEAP_PAIR_ROWS)


def _small_entries(sizes: list[int], most_rows: int) -> int:
    """Return the number of entries in the matrices of all the small pairs, in whole panels, given each class's size."""
    counts = Counter(size for size in sizes if size < most_rows)
    ordered_pairs = ((a + b, counts[a] * (counts[b] - (a == b))) for a in counts for b in counts)
    small = ((size, count) for size, count in ordered_pairs if size <= most_rows)
    return sum(count * size * math.ceil(size / PANEL_SIZE) * PANEL_SIZE for size, count in small) // 2
