"""An SVM estimator's parameters as plain data, and the course of a fit."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from kernelsvm._base.parameters import make_generator
from kernelsvm._base.validation import check_precomputed
from kernelsvm._kernels.functions import Kernel, resolve_kernel
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime import costs
from kernelsvm._training.formulations import Formulation, NuClassification
from kernelsvm._training.function_table import FunctionTable
from kernelsvm._training.plan import FitPlan
from kernelsvm._training.scheduler import Scheduler, SolverOptions
from kernelsvm._training.time_limit import train_within
from kernelsvm._training.trainer import Trainer
from kernelsvm._types import Floats, Matrix
from kernelsvm.svm._fitted import MANY_FUNCTIONS, FittedSVM
from kernelsvm.svm._tall import primal_guesses

# Without centring, linear kernel values lose the ratio of the mean's square to the variance. This much is harmless.
FAR_FROM_ORIGIN = 1e3


class SVMSettings(NamedTuple):
    """All that a fit needs to know of an estimator. A search and Dask work from this too.

    Attributes
    ----------
    kernel_parameters : tuple
        The parameters `kernel`, `gamma`, `degree` and `coef0`.
    plan : callable
        Given y, the number of rows and the checked sample weights, it checks y and returns the `FitPlan`.
    """

    formulation: Formulation
    kernel_parameters: tuple[Any, Any, int, float]
    plan: Callable[[Any, int, Floats | None], FitPlan]
    options: SolverOptions
    probability: bool = False
    random_state: Any = None
    n_centers: int | None = None

    def kernel(self, X: Matrix, sample_weights: Floats | None) -> Kernel:
        """Resolve the kernel's parameters for some training rows."""
        return resolve_kernel(*self.kernel_parameters, X, sample_weights)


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
    K = KernelMatrix(settings.kernel(X, sample_weights), X, centre_linear=settings.formulation.sums_to_zero)
    if K.shifts_linear and len(plan.subproblems) > max(MANY_FUNCTIONS, X.shape[0]) and not _is_far_from_origin(K):
        # Centring means storing a weight vector for each pair, and those would outgrow the data.
        K = KernelMatrix(K.kernel, X)
    if guesses is not None and guesses.shape[0] != len(plan.subproblems):
        guesses = None
    if guesses is None and K.kernel.is_linear and X.shape[0] >= costs.TALL_ROWS:
        guesses = primal_guesses(K, plan, settings.formulation, settings.options)
    fold_keys = make_generator(settings.random_state).permutation(X.shape[0]) if settings.probability else None
    trainer = Trainer(K, plan, settings.formulation, scheduler, guesses, fold_keys)
    table = trainer.train() if max_time in (None, math.inf) else train_within(trainer, max_time)
    fitted = FittedSVM.from_table(K.kernel, X, plan, table)
    fitted.report = scheduler.report(table, len(fitted.support))
    return fitted, table


def _is_far_from_origin(K: KernelMatrix) -> bool:
    return K.centre is not None and bool((K.centre**2).sum() > FAR_FROM_ORIGIN * K.norms.mean())
