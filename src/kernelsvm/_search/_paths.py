"""Solves many fits on one kernel cache, each starting from a neighbour's solution.

A path is a run of candidates that differ only in C, nu or epsilon, and so share a kernel matrix. A fold gives its
held-out rows zero weight, so folds share that matrix too.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime.core import clock
from kernelsvm._solver.feasible_start import SNAP
from kernelsvm._training.dual_solver import DualSolver
from kernelsvm._training.formulations import Result
from kernelsvm._training.scheduler import Function, keep
from kernelsvm._types import Floats, Indices
from kernelsvm.svm._base import Task

PATH_PARAMETERS = ("C", "nu", "epsilon")
MOST_GROWTH = 1024  # of C: a solution from farther away is no guide, and would bring its rounding error along


class Candidate(NamedTuple):
    """A point of the grid: its row in the results, and an unfitted estimator with its parameters."""

    row: int
    estimator: Any


class Bundle(NamedTuple):
    """A path, and the folds that have the same kernel and classes."""

    path: list[Candidate]
    K: KernelMatrix
    whole: Task  # on every row that one of the folds trains on
    folds: dict[int, Task]  # by number
    tests: dict[int, Indices]  # for folds whose test rows are all in the one problem, their positions there


class Step(NamedTuple):
    """A solution, and the estimator whose parameters it is for."""

    estimator: Any
    result: Result


class Solved(NamedTuple):
    """One problem of one fit."""

    function: Function | ValueError
    seconds: float
    test_values: Floats | None = None  # the function on the fold's test rows, if the solver had them anyway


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
    epsilon, nu, C = (getattr(candidate.estimator, name, 0) for name in ("epsilon", "nu", "C"))
    return -epsilon, -nu, C


def solve_bundle(solver: DualSolver, bundle: Bundle, index: int, tick: Callable[[float], None]) -> list[list[Solved]]:
    """Solve problem `index` for each fold and each candidate. `tick` is told of every share of a fit that is done."""
    problem, by_fold = bundle.whole.problems[index], []
    first: Step | None = None  # a fold's path starts from where the last fold's started
    for number, task in bundle.folds.items():
        weights, solved = task.weights[problem.rows], list[Solved]()
        last, first = first, None
        for _, estimator in bundle.path:
            started = clock()
            solver.effort.renew()
            solver.effort.deadline = started + (estimator.max_time or math.inf)
            try:
                start = _carry_over(last, estimator, weights) if last else None
                last = Step(estimator, estimator._solve(solver, problem, weights, start, estimator.tol))
            except ValueError as error:
                solved.append(Solved(error.with_traceback(None), clock() - started))
            else:
                first = first or last
                values = last.result.values[bundle.tests[number]] if number in bundle.tests else None
                solved.append(Solved(keep(solver, last.result), clock() - started, values))
            tick(1 / len(task.problems))
        by_fold.append(solved)
    return by_fold


def _carry_over(last: Step, after: Any, weights: Floats) -> Result | None:
    """Make a start from the last solution on the path.

    Coefficients at their bound grow with C and free ones hardly move, so the majority decides whether to scale them.
    That takes fewer steps than always or never scaling, and than taking every start from another fold.
    """
    C, result = getattr(last.estimator, "C", 1), last.result
    growth = getattr(after, "C", 1) / C
    if not 1 / MOST_GROWTH <= growth <= MOST_GROWTH:
        return None
    n_bounded = np.count_nonzero((np.abs(result.coef) >= (1 - SNAP) * C * weights) & (weights > 0))
    if 2 * n_bounded <= np.count_nonzero(result.coef) and not hasattr(after, "nu"):  # nu ties their sum to C
        return result
    solution = result.solution
    return result._replace(solution=solution._replace(beta=growth * solution.beta, fitted=growth * solution.fitted))
