"""A start for the exact linear SVC or SVR on many rows, from the primal. SMO then has little to do but check it."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.design import Design
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._primal.problem import Control, Objective, Problem
from kernelsvm._primal.solve import dual_solution, is_tall
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._training.formulations import CClassification, EpsilonRegression, Formulation
from kernelsvm._training.options import SolverOptions
from kernelsvm._training.plan import FitPlan

# The smoothing bounds the KKT gap that the start leaves. It is this share of tol.
SMOOTHING_SHARE = 0.5
# The primal gets this share of max_time, and this many steps.
TIME_SHARE = 0.4
MOST_STEPS = 200


def primal_form(formulation: Formulation) -> tuple[Objective, float] | None:
    """Return the objective and C, if the primal solver knows the formulation."""
    if isinstance(formulation, EpsilonRegression):
        return Objective(two_sided=True, epsilon=formulation.epsilon, free_intercept=True), formulation.C
    if isinstance(formulation, CClassification) and math.inf > formulation.C:
        return Objective(free_intercept=True), formulation.C
    return None


def primal_guesses(K: KernelMatrix, plan: FitPlan, formulation: Formulation, options: SolverOptions) -> Any:
    """Return the `guesses` of a `Trainer`, or None if the primal solver would not help."""
    if not (K.has_weight_vector and (form := primal_form(formulation)) and is_on("primal_start")):
        return None
    (objective, C), max_time = form, options.max_time and TIME_SHARE * options.max_time
    control = Control(options.title, 0, MOST_STEPS, max_time, options.n_jobs, verbose=False)
    design = Design(K.X, 1, control.threads)
    if not all(is_tall(design, objective, len(part.rows)) for part in plan.subproblems):
        return None
    guesses = []
    for rows, y, _ in plan.subproblems:
        problem = Problem(rows, y, C * plan.weights[rows])
        if (beta := dual_solution(design, objective, problem, SMOOTHING_SHARE * options.tol, control)) is None:
            return None
        (used,) = np.nonzero(beta)
        guesses.append(sp.csr_array((beta[used], rows[used], [0, len(used)]), shape=(1, K.X.shape[0])))
    return sp.vstack(guesses, format="csr")
