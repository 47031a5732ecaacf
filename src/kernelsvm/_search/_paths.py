"""Solves many fits on one kernel cache, each starting from a neighbour's solution.

A path is a run of candidates that differ only in C, nu or epsilon, and so share a kernel matrix. A fold gives its
held-out rows zero weight, so folds share that matrix too.
"""

from collections.abc import Callable
from itertools import chain, pairwise
from typing import Any, NamedTuple, cast

import numpy as np

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime.core import clock
from kernelsvm._solver.dual import SNAP, DualSolution, DualSolver
from kernelsvm._training.decision_function import DecisionFunction, ScaledSolution
from kernelsvm._training.formulations import Formulation, NuClassification
from kernelsvm._training.function_table import FunctionTable
from kernelsvm._training.plan import FitPlan, Pairs
from kernelsvm._training.scheduler import Scheduler
from kernelsvm._training.small_fits import SmallFit, float32_pays, solve_small_fits, suits_small_fit
from kernelsvm._training.small_sizes import is_small
from kernelsvm._training.trainer import Trainer
from kernelsvm._types import Floats, Indices
from kernelsvm.svm._settings import SVMSettings

PATH_PARAMETERS = ("C", "nu", "epsilon")
# A solution for a C that differs by more than this factor is no guide.
MOST_GROWTH = 1024


class Candidate(NamedTuple):
    """A point of the grid: its row in the results, an unfitted estimator with its parameters, and their settings."""

    row: int
    estimator: Any
    settings: SVMSettings


class Bundle(NamedTuple):
    """A path, and the folds that have the same kernel and classes.

    Attributes
    ----------
    whole : FitPlan
        The plan for every row that one of the folds trains on.
    folds : dict
        The plan of each fold, by its number.
    tests : dict
        For each fold whose test rows are all in the one subproblem, their positions there.
    """

    path: list[Candidate]
    K: KernelMatrix
    whole: FitPlan
    folds: dict[int, FitPlan]
    tests: dict[int, Indices]


class Solved(NamedTuple):
    """One subproblem of one fit, with the function's values on the fold's test rows if the solver had them anyway."""

    function: DecisionFunction | ValueError
    seconds: float
    test_values: Floats | None = None


def find_paths(candidates: list[Candidate], params: list[dict[str, Any]]) -> list[list[Candidate]]:
    """Group the candidates, given the parameters that each sets. A path starts at its smoothest model."""
    paths: dict[Any, list[Candidate]] = {}
    for candidate, changed in zip(candidates, params, strict=True):
        shared = [(name, _identity(value)) for name, value in changed.items() if name not in PATH_PARAMETERS]
        paths.setdefault(frozenset(shared), []).append(candidate)
    return [sorted(path, key=_roughness) for path in paths.values()]


def _identity(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else (id(value),)


def _roughness(candidate: Candidate) -> tuple[float, ...]:
    epsilon, nu, C = (getattr(candidate.settings.formulation, name, 0) for name in ("epsilon", "nu", "C"))
    return -epsilon, -nu, C


def solve_bundle(solver: DualSolver, bundle: Bundle, index: int, tick: Callable[[float], None]) -> list[list[Solved]]:
    """Solve subproblem `index` for each fold and each candidate. `tick` is told of each share of a fit that is done."""
    (rows, y, _), by_fold = bundle.whole.subproblems[index], []
    # A fold's path starts from where the last fold's started.
    first: tuple[Formulation, ScaledSolution] | None = None
    for number, plan in bundle.folds.items():
        weights, solved = plan.weights[rows], list[Solved]()
        last, first = first, None
        for candidate in bundle.path:
            started, formulation = clock(), candidate.settings.formulation
            solver.limits.stats.iterations = 0
            try:
                start = _carry_over(*last, formulation, weights) if last else None
                solution = formulation.solve(solver, y, weights, candidate.settings.options.tol, start)
            except ValueError as error:
                solved.append(Solved(error.with_traceback(None), clock() - started))
            else:
                last = formulation, solution
                first = first or last
                values = solution.values[bundle.tests[number]] if number in bundle.tests else None
                solved.append(Solved(DecisionFunction.of(solver, solution), clock() - started, values))
            tick(1 / len(plan.subproblems))
        by_fold.append(solved)
    return by_fold


def has_small_pairs(bundle: Bundle) -> bool:
    """Tell whether the compiled loop over small pairs should take all of a bundle."""
    if len(bundle.whole.subproblems) == 1:
        # A lone pair would leave the other threads idle, and the full solver has its test rows' values for free.
        return False
    # The first candidate has the largest nu, and the last has the largest C.
    first, last = bundle.path[0].settings, bundle.path[-1].settings
    if not all(suits_small_fit(last.formulation, plan) for plan in bundle.folds.values()):
        return False
    if isinstance(first.formulation, NuClassification):
        try:
            for plan in bundle.folds.values():
                first.formulation.check(plan)
        except ValueError:
            # The full solver fails each fit on its own.
            return False
    largest = int(np.sort(cast(Pairs, bundle.whole.subproblems).sizes)[-2:].sum())
    n_fits = len(bundle.path) * len(bundle.folds)
    float32 = float32_pays(bundle.K, largest, n_fits, getattr(first.formulation, "nu", 0), first.options.tol)
    return is_small(bundle.K, largest, n_fits, float32)


def solve_small_bundle(bundle: Bundle, scheduler: Scheduler) -> list[list[FunctionTable]]:
    """Return a table for each fold and each candidate of a bundle that `has_small_pairs`."""
    formulations = [candidate.settings.formulation for candidate in bundle.path]
    Cs = [float(getattr(formulation, "C", 0)) for formulation in formulations]
    growths = [0, *(after / before if 0 < after <= MOST_GROWTH * before else 0 for before, after in pairwise(Cs))]
    fits = [
        [SmallFit.of(one, plan, FunctionTable(plan), growth) for one, growth in zip(formulations, growths, strict=True)]
        for plan in bundle.folds.values()
    ]
    solve_small_fits(bundle.K, cast(Pairs, bundle.whole.subproblems), list(chain(*fits)), scheduler)
    for plan, path in zip(bundle.folds.values(), fits, strict=True):
        for formulation, fit in zip(formulations, path, strict=True):
            Trainer(bundle.K, plan, formulation, scheduler).finish(fit.table)
    return [[fit.table for fit in path] for path in fits]


def _carry_over(before: Formulation, last: ScaledSolution, after: Formulation, weights: Floats) -> DualSolution | None:
    """Make a start from the last solution on the path.

    Coefficients at their bound grow with C and free ones hardly move, so the majority decides whether to scale them.
    That takes fewer steps than always or never scaling, and than taking every start from another fold. With nu they
    are always scaled, since their sum is tied to C.
    """
    C = getattr(before, "C", 1)
    growth = getattr(after, "C", 1) / C
    if not 1 / MOST_GROWTH <= growth <= MOST_GROWTH:
        return None
    n_bounded = np.count_nonzero((np.abs(last.coef) >= (1 - SNAP) * C * weights) & (weights > 0))
    if 2 * n_bounded <= np.count_nonzero(last.coef) and not hasattr(after, "nu"):
        return last.dual
    return last.dual.times(growth)
