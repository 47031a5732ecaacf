"""A sigmoid for a pair of classes, fitted to decision values from cross-validation (Platt, 1999)."""

import numpy as np

from kernelsvm._runtime.core import OutOfTime, clock
from kernelsvm._solver.dual import DualSolver
from kernelsvm._training.decision_function import ScaledSolution
from kernelsvm._training.formulations import CUT_SHORT, Formulation, InfeasibleError
from kernelsvm._training.plan import Pairs
from kernelsvm._training.platt import fold_tol
from kernelsvm._types import Floats, Indices

FOLDS = 5


def deal_folds(y: Floats, keys: Indices) -> Indices:
    """Return each row's fold. Each class is dealt into the folds in the order of the random `keys`."""
    folds = np.empty(len(y), np.intp)
    folds[np.lexsort((keys, y))] = np.arange(len(y)) % FOLDS
    return folds


def ranks_in_class(pairs: Pairs, keys: Indices) -> Indices:
    """Return each row's place within its class, in the order of the random `keys`. Its folds follow from that."""
    ranks, class_starts = np.zeros(len(keys), np.intp), pairs.starts[:-1].repeat(pairs.sizes)
    ordered = pairs.members[np.lexsort((keys[pairs.members], class_starts))]
    ranks[ordered] = np.arange(len(ordered)) - class_starts
    return ranks


def held_out_values(
    solver: DualSolver,
    formulation: Formulation,
    y: Floats,
    weights: Floats,
    tol: float,
    full: ScaledSolution,
    keys: Indices,
) -> tuple[Floats, bool]:
    """Return each row's decision value under a model fitted without its fold, and whether a limit cut that short.

    Where the other folds cannot be fitted, because a class, a limit or the room for nu has run out, the values of the
    `full` model stand in.
    """
    folds = deal_folds(y, keys)
    values, is_cut_short = full.values, False
    tol = fold_tol(values, y, tol)
    positives, negatives = (np.bincount(folds[side], minlength=FOLDS).tolist() for side in (y > 0, y < 0))
    for fold, (n_positive, n_negative) in enumerate(zip(positives, negatives, strict=True)):
        if n_positive + n_negative and n_positive < sum(positives) and n_negative < sum(negatives):
            if clock() > solver.limits.deadline:
                return values, True
            held = folds == fold
            solver.limits.stats.iterations = 0
            try:
                solution = formulation.solve(solver, y, weights * ~held, tol, full.dual)
            except InfeasibleError:
                continue
            except OutOfTime:
                return values, True
            if solution.quality.status in CUT_SHORT.values():
                is_cut_short = True
            else:
                np.copyto(values, solution.values, where=held)
    return values, is_cut_short
