"""SVC and SVR with `n_centers`: the same loss and penalty, with every function confined to a few shared centres."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._base.parameters import make_generator
from kernelsvm._kernels.frame_rows import as_given
from kernelsvm._kernels.functions import kernel_class
from kernelsvm._kernels.nystrom import Basis, choose_centres
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._primal.centres import CentreFeatures, whitener
from kernelsvm._primal.problem import Control, Objective, Problem, Solution
from kernelsvm._primal.solve import solve
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import clock
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._runtime.memory import MEGABYTE, available_bytes
from kernelsvm._training.calibration import FOLDS, deal_folds
from kernelsvm._training.diagnosis import explain
from kernelsvm._training.plan import FitPlan
from kernelsvm._training.platt import fit_sigmoid
from kernelsvm._types import Array, Floats, Indices, Matrix
from kernelsvm.svm._exact import fit_svm
from kernelsvm.svm._fitted import FittedSVM
from kernelsvm.svm._settings import SVMSettings
from kernelsvm.svm._tall import primal_form

# A relative duality gap this small gives decision values that are ample for fitting a sigmoid.
FOLD_GAP = 0.01


def primal_terms(settings: SVMSettings) -> tuple[Objective, float, Control]:
    """Return the objective, C, and the limits of a fit that starts now."""
    form, options = primal_form(settings.formulation), settings.options
    if kernel_class(settings.kernel_parameters[0]).is_precomputed:
        raise ValueError("n_centers does not work with kernel='precomputed'. Pass the features and a kernel.")
    if form is None:
        raise ValueError("n_centers does not work with a hard margin. Use a finite C, or n_centers=None.")
    control = Control(options.title, options.tol, options.max_iter, options.max_time, options.n_jobs, options.verbose)
    return *form, control


def fit_on_centres(
    settings: SVMSettings, X: Matrix, y: Any, sample_weights: Floats | None, last: FittedSVM | None
) -> tuple[FittedSVM, str | None]:
    """Fit checked rows, perhaps starting from the `last` fit. Return the model, and a warning if it is not optimal."""
    assert settings.n_centers is not None
    objective, C, control = primal_terms(settings)
    n_rows, generator = X.shape[0], make_generator(settings.random_state)
    plan = settings.plan(y, n_rows, sample_weights)
    drawn = choose_centres(n_rows, settings.n_centers, plan.weights if np.ptp(plan.weights) else None, generator)
    basis = Basis.of(settings.kernel(X, sample_weights), X[drawn], control.threads)
    m, support, cache_size = len(basis.root), drawn[basis.kept], settings.options.cache_size
    room = (
        min(costs.CENTRE_CACHE_BYTES, available_bytes() / 4) if isinstance(cache_size, str) else cache_size * MEGABYTE
    )
    # A few matrices of centres by centres are needed in any case.
    has_room = 8 * n_rows * m <= room or n_rows <= 2 * m or len(drawn) == np.count_nonzero(plan.weights)
    is_short = max(len(part.rows) for part in plan.subproblems) <= costs.SMO_ROWS_PER_CENTRE * len(drawn)
    uses_smo = has_room and is_short and is_on("centre_smo")
    T = whitener(basis, control.threads)
    features = CentreFeatures(basis, T, X, control.threads, 0 if uses_smo else room)
    labels = None if plan.classes is None else np.asarray(y).ravel()[support]

    if uses_smo:
        Z = features.whitened(np.arange(n_rows, dtype=np.intp))
        options = settings.options._replace(max_time=control.max_time and max(control.deadline - clock(), 0))
        linear = SVMSettings(settings.formulation, ("linear", 0.0, 1, 0.0), lambda *_: plan, options)
        inner, table = fit_svm(linear._replace(probability=settings.probability, random_state=generator), Z, y, None)
        W = np.column_stack([inner.weight_vectors(), inner.intercept])
        fitted = lay_out(basis, T, W, support, labels, plan, X.shape, inner.iterations)
        fitted.sigmoids, fitted.report = inner.sigmoids, inner.report
        fitted.report["seconds"]["total"] = clock() - control.started
        if fitted.report["converged"]:
            return fitted, None
        return fitted, explain(table, settings.formulation, settings.options, basis.kernel, X, None)

    starts = warm_starts(basis, T, last.expansion() if last else None, len(plan.subproblems), control)

    def problem(index: int) -> Problem:
        rows, targets, _ = plan.subproblems[index]
        return Problem(rows, targets, C * plan.weights[rows], starts[index])

    solutions = solve(features, objective, problem, len(plan.subproblems), control)
    W, iterations = np.array([s.w for s in solutions]), np.array([s.iterations for s in solutions])
    fitted = lay_out(basis, T, W, support, labels, plan, X.shape, iterations)
    warning = control.explain(solutions)
    if settings.probability:
        keys, sigmoids = generator.permutation(n_rows), []
        for index, solution in enumerate(solutions):
            whole = problem(index)._replace(start=solution.w)
            values, folds = _held_out_values(features, objective, whole, keys[whole.rows], control)
            counts = np.ones(len(values)) if sample_weights is None else sample_weights[whole.rows]
            sigmoids.append(fit_sigmoid(values, whole.y, counts))
            if not warning and (limit := next((fold.shortfall for fold in folds if fold.shortfall), None)):
                warning = f"{control.title} stopped at {limit} in the folds for its probabilities, which may be off."
        A, B = np.array(sigmoids).T.copy()
        fitted.sigmoids = A, B
    fitted.report = control.report(solutions) | {"converged": not warning}
    return fitted, warning


def warm_starts(
    basis: Basis, T: Floats, last: Expansion | None, count: int, control: Control
) -> Sequence[Floats | None]:
    """Return the weights of the functions that agree with the last fit's at the centres, if that fit is comparable."""
    wanted = basis.kernel, count, basis.centres.shape[1:]
    if last is None or (last.kernel, len(last.intercept), last.centres.shape[1:]) != wanted:
        return [None] * count
    values = last.values(basis.centres, control.threads.size) - last.intercept
    return list(np.column_stack([np.einsum("ip,ij->pj", values, T[: len(values), : len(values)]), last.intercept]))


def lay_out(
    basis: Basis,
    T: Floats,
    W: Floats,
    support: Indices,
    labels: Any,
    plan: FitPlan,
    shape: tuple[int, ...],
    iterations: Array,
) -> FittedSVM:
    """Return the model whose weights on the features are W. The centres are the rows `support`, with these labels."""
    codes = np.zeros(len(support), np.intp) if plan.classes is None else plan.classes.searchsorted(labels)
    order = np.lexsort((support, codes))
    n_support = np.bincount(codes, minlength=1 if plan.classes is None else len(plan.classes)).astype(np.int32)
    vectors, m = as_given(basis.centres[order]), len(support)
    dual_coef = np.einsum("pj,ij->pi", W[:, :m], T[order, :m], order="C")
    if sp.issparse(vectors):
        dual_coef = type(vectors)(dual_coef)
    elif isinstance(vectors, np.ndarray) and vectors.dtype == np.float32:
        vectors = vectors.astype(np.float64)
    support = support[order].astype(np.int32 if shape[0] <= np.iinfo(np.int32).max else np.int64)
    fitted = FittedSVM(basis.kernel, shape, support, vectors, n_support, dual_coef, W[:, -1].copy(), iterations)
    if plan.classes is not None:
        fitted.classes, fitted.class_weights = plan.classes, plan.class_weights
        fitted.squared_norms = (W[:, :-1] ** 2).sum(axis=1)
    return fitted


def _held_out_values(
    features: CentreFeatures, objective: Objective, whole: Problem, keys: Indices, control: Control
) -> tuple[Floats, list[Solution]]:
    """Return each row's decision value under a model fitted without its fold, and the solutions for the folds.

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
    return values, solutions
