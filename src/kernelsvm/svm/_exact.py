"""The course of an exact fit."""

import math
from typing import Any

import numpy as np

from kernelsvm._base.parameters import make_generator
from kernelsvm._base.validation import check_precomputed
from kernelsvm._kernels.functions import Kernel, kernel_class
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._kernels.used_columns import UsedColumns
from kernelsvm._runtime import costs
from kernelsvm._training.diagnosis import explain
from kernelsvm._training.formulations import EpsilonRegression, Formulation, NuClassification, NuRegression
from kernelsvm._training.function_table import FunctionTable
from kernelsvm._training.scheduler import Scheduler
from kernelsvm._training.small_targets import warn_if_swamped
from kernelsvm._training.time_limit import train_within
from kernelsvm._training.trainer import Trainer
from kernelsvm._types import Array, Floats, Matrix
from kernelsvm.svm import _late as late
from kernelsvm.svm._fitted import MANY_FUNCTIONS, FittedSVM
from kernelsvm.svm._settings import SVMSettings

# Without centring, linear kernel values lose the ratio of the mean's square to the variance. This much is harmless.
FAR_FROM_ORIGIN = 1e3


def fit_exactly(
    settings: SVMSettings, X: Matrix, y: Any, sample_weights: Floats | None, last: FittedSVM | None, names: Array | None
) -> tuple[FittedSVM, str | None]:
    """Fit checked rows whose columns have these `names`, perhaps from the `last` fit. Add a warning if not optimal."""
    suggest_centres(settings, X.shape[0])
    guesses = last.coefficients_by_row(last.support, X.shape[0]) if last else None
    fitted, table = fit_svm(settings, X, y, sample_weights, guesses)
    if fitted.report["converged"]:
        if isinstance(settings.formulation, EpsilonRegression | NuRegression):
            targets = np.asarray(y, np.float64).ravel()
            warn_if_swamped(fitted.report["gap"], targets if sample_weights is None else targets[sample_weights > 0])
        return fitted, None
    return fitted, explain(table, settings.formulation, settings.options, fitted.kernel, X, names)


def suggest_centres(settings: SVMSettings, n_rows: int) -> None:
    """Tell a user who watches a large exact fit that there is a quicker model."""
    if not (settings.options.verbose and n_rows >= costs.SLOW_EXACT_ROWS):
        return
    kind = kernel_class(settings.kernel_parameters[0])
    if late.tall.primal_form(settings.formulation) and not (kind.is_precomputed or kind.is_linear):
        print(
            f"{settings.options.title}: the time of an exact fit grows with the square of its {n_rows:,} rows, if they "
            "are noisy. With n_centers=1000, or --centers 1000, it grows linearly, at some cost in accuracy.",
            flush=True,
        )


def fit_svm(
    settings: SVMSettings, X: Matrix, y: Any, sample_weights: Floats | None, guesses: Any = None
) -> tuple[FittedSVM, FunctionTable]:
    """Fit checked rows exactly. `guesses` are as in `Trainer`, and any are safe: they only affect the time."""
    assert settings.n_centers is None
    scheduler, max_time = Scheduler(settings.options), settings.options.max_time
    plan = settings.plan(y, X.shape[0], sample_weights)
    if isinstance(settings.formulation, NuClassification):
        settings.formulation.check(plan)
    check_precomputed(X, settings.kernel_parameters[0], settings.options.n_jobs)
    K = training_matrix(settings.kernel(X, sample_weights), X, settings.formulation, len(plan.subproblems))
    if guesses is not None and guesses.shape[0] != len(plan.subproblems):
        guesses = None
    if guesses is None and K.kernel.is_linear and X.shape[0] >= costs.TALL_ROWS:
        guesses = late.tall.primal_guesses(K, plan, settings.formulation, settings.options)
    fold_keys = make_generator(settings.random_state).permutation(X.shape[0]) if settings.probability else None
    trainer = Trainer(K, plan, settings.formulation, scheduler, guesses, fold_keys)
    table = trainer.train() if max_time in (None, math.inf) else train_within(trainer, max_time)
    fitted = FittedSVM.from_table(K.kernel, X, plan, table)
    fitted.report = scheduler.report(table, len(fitted.support))
    return fitted, table


def training_matrix(kernel: Kernel, X: Matrix, formulation: Formulation, n_functions: int) -> KernelMatrix:
    """Return K for a fit, with a linear kernel's points centred where that is allowed and worth its memory.

    Sparse points may lose their empty columns, and then K is good only for its own rows.
    """
    if _may_cut(kernel, X) and (used := UsedColumns(X)).columns is not None:
        # These are not centred, since that would give the model weight vectors of the wrong width.
        return KernelMatrix(kernel, used.X)
    K = KernelMatrix(kernel, X, centre_linear=formulation.sums_to_zero)
    if K.shifts_linear and n_functions > max(MANY_FUNCTIONS, X.shape[0]) and not _is_far_from_origin(K):
        # Centring means storing a weight vector for each pair, and those would outgrow the data.
        return KernelMatrix(kernel, X)
    return K


def _may_cut(kernel: Kernel, X: Matrix) -> bool:
    if not kernel.is_builtin or kernel.feature_gammas or X.shape[0] < costs.CUT_ROWS:
        return False
    return bool(X.shape[0] ** 2 >= costs.CUT_ENTRIES_PER_COLUMN * X.shape[1])


def _is_far_from_origin(K: KernelMatrix) -> bool:
    return K.centre is not None and bool((K.centre**2).sum() > FAR_FROM_ORIGIN * K.norms.mean())
