"""Sends the small class pairs of one fit, or of many on the same rows, through the compiled loop."""

import math
from typing import NamedTuple

import numpy as np

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._solver.limits import Limits
from kernelsvm._training.decision_function import uncentring
from kernelsvm._training.formulations import CClassification, Formulation, NuClassification
from kernelsvm._training.function_table import INTERCEPT, IS_FITTED, SQUARED_NORM, FunctionTable
from kernelsvm._training.plan import FitPlan, Pairs
from kernelsvm._training.scheduler import Scheduler, SmallJobs, SolveRange
from kernelsvm._training.small_pairs import SmallPairSolver, small_entries
from kernelsvm._training.small_sizes import most_small_rows
from kernelsvm._types import Floats, Indices

# The float32 steps of a pair cannot reach a smaller KKT gap than this at one go.
LEAST_FLOAT32_TOL = 1e-4


class SmallFit(NamedTuple):
    """One classifier, and the table that its functions go to.

    Attributes
    ----------
    weights : ndarray
        The weight of each row, which is zero if the row is held out.
    C, nu : float
        C-SVC has a nu of 0, and nu-SVC has a C of 1.
    growth : float
        The bounds are those of the fit before times this, which is at least 1. Zero means that they are unrelated.
    """

    weights: Floats
    table: FunctionTable
    C: float
    nu: float
    growth: float

    @classmethod
    def of(cls, formulation: Formulation, plan: FitPlan, table: FunctionTable, growth: float = 0) -> "SmallFit":
        """Describe a fit that `suits_small_fit`."""
        return cls(plan.weights, table, float(getattr(formulation, "C", 1)), getattr(formulation, "nu", 0), growth)


def suits_small_fit(formulation: Formulation, plan: FitPlan) -> bool:
    """Tell whether this is a classifier, with bounds that are all finite."""
    if not (isinstance(plan.subproblems, Pairs) and is_on("small_pairs")):
        return False
    if isinstance(formulation, CClassification):
        return float(formulation.C) * float(plan.weights[plan.weights.argmax()]) < math.inf
    return isinstance(formulation, NuClassification)


def solve_small_fits(
    K: KernelMatrix,
    pairs: Pairs,
    fits: list[SmallFit],
    scheduler: Scheduler,
    folding: tuple[Indices, Floats] | None = None,
    deadline: float = math.inf,
) -> None:
    """Put in each fit's table the functions that `SmallPairSolver` can find, which may be none."""
    sizes, tol = sorted(pairs.sizes.tolist()), scheduler.options.tol
    float32 = float32_pays(K, sizes[-1] + sizes[-2], len(fits), fits[0].nu, tol)
    most_rows = most_small_rows(K, sizes[-1] + sizes[-2], len(fits), float32)
    if sizes[0] + sizes[1] > most_rows:
        return

    def make_solver(K: KernelMatrix, limits: Limits) -> SolveRange:
        return SmallPairSolver(K, pairs, fits, tol, most_rows, float32, folding, limits).solve

    # A lone pair has nothing to share, so its entries need not be counted.
    entries = small_entries(pairs.sizes, most_rows) if len(pairs) > 1 else 0
    block_bytes = (4 if float32 else 8) * most_rows**2
    scheduler.run_small(K, SmallJobs(len(pairs), entries, len(fits), block_bytes), make_solver, deadline)
    if K.shifts_linear:
        columns = K.linear_columns(None, scheduler.threads)
        for table in (fit.table for fit in fits):
            (fitted,) = table.figures[:, IS_FITTED].nonzero()
            w = columns.combine_many(*table.terms(), len(pairs))[fitted]
            table.w.update(zip(fitted.tolist(), w, strict=True))
            table.figures[fitted, INTERCEPT] += uncentring(K, w)
            # Where large coefficients nearly cancel, this keeps digits that beta' K beta loses.
            table.figures[fitted, SQUARED_NORM] = np.add.reduce(w * w, axis=1)


def float32_pays(K: KernelMatrix, largest: int, n_fits: int, nu: float, tol: float) -> bool:
    """Tell whether blocks should be rounded to float32, given the rows of the largest pair.

    The gradients of nu-SVC are too large beside its margin for that.
    """
    has_many_steps = largest >= costs.FLOAT32_PAIR_ROWS and n_fits >= costs.FLOAT32_PAIR_FITS
    return has_many_steps and not nu and tol >= LEAST_FLOAT32_TOL and K.allows_float32 and is_on("float32")
