"""Platt's sigmoids for the functions that the primal solver has found, from their values on held-out folds."""

import copy
from collections.abc import Iterable

import numpy as np

from kernelsvm._primal.estimates import stand_ins
from kernelsvm._primal.problem import Control, Features, Objective, Problem, Shortfall
from kernelsvm._primal.solve import solve
from kernelsvm._runtime.core import clock
from kernelsvm._training.calibration import FOLDS, deal_folds
from kernelsvm._training.platt import fit_sigmoid
from kernelsvm._types import Floats, Indices

# A relative duality gap this small gives decision values that are ample for fitting a sigmoid.
FOLD_GAP = 0.01


def fit_sigmoids(
    features: Features,
    objective: Objective,
    solved: Iterable[Problem],
    keys: Indices,
    sample_weights: Floats | None,
    control: Control,
) -> tuple[tuple[Floats, Floats], Shortfall | None]:
    """Return A and B for problems whose `start` is their solution, and the first limit that any fold stopped at.

    The `keys` put the rows in a random order. Once time has run out, a sigmoid is fitted without folds, on a sample.
    """
    sigmoids, limit = [], None
    for whole in solved:
        assert whole.start is not None
        rows, y = whole.rows, whole.y
        shortfall: Shortfall | None
        if clock() > control.deadline:
            # A few rows are repeated in place of the rest, since Platt's targets depend on the size of each class.
            sample, counts = stand_ins(objective, whole)
            values, shortfall = features.project(rows[sample], whole.start[None])[0].repeat(counts), "max_time"
            rows, y = rows[sample].repeat(counts), y[sample].repeat(counts)
        else:
            values, shortfall = _held_out_values(features, objective, whole, keys[rows], control)
        sigmoids.append(fit_sigmoid(values, y, np.ones(len(y)) if sample_weights is None else sample_weights[rows]))
        limit = limit or shortfall
    A, B = np.array(sigmoids).T.copy()
    return (A, B), limit


def _held_out_values(
    features: Features, objective: Objective, whole: Problem, keys: Indices, control: Control
) -> tuple[Floats, Shortfall | None]:
    """Return each row's decision value under a model fitted without its fold, and the limit that any fold met.

    Where the other folds lack a class, or their fit falls short, the `start` of the whole problem stands in.
    """
    assert whole.start is not None
    folds, control = deal_folds(whole.y, keys), copy.copy(control)
    control.tol = max(control.tol, FOLD_GAP)
    usable = [fold for fold in range(FOLDS) if np.ptp(whole.y[folds != fold]) and (folds == fold).any()]

    def problem(index: int) -> Problem:
        return whole._replace(costs=whole.costs * (folds != usable[index]))

    solutions = solve(features, objective, problem, len(usable), control) if usable else []
    weights = {fold: solution.w for fold, solution in zip(usable, solutions, strict=True) if not solution.shortfall}
    values = np.empty(len(folds))
    for fold in range(FOLDS):
        values[folds == fold] = features.project(whole.rows[folds == fold], weights.get(fold, whole.start)[None])[0]
    return values, next((solution.shortfall for solution in solutions if solution.shortfall), None)
