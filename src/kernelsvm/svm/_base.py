"""What every SVM estimator shares."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from kernelsvm._base.estimator import Estimator
from kernelsvm._base.parameters import COMMON_RULES, FLAG, NONE, NOT_NEGATIVE, POSITIVE, Rule, integer, number, one_of
from kernelsvm._base.validation import check_training_input, check_weights, feature_names
from kernelsvm._exceptions import warn
from kernelsvm._prediction.readout import Readout
from kernelsvm._training.options import SolverOptions
from kernelsvm._types import Array, Floats, Matrix
from kernelsvm.svm import _late as late

POSITIVE_OR_INFINITE = number(lambda C: C > 0, "a positive number or inf")
SVM_RULES = COMMON_RULES | {
    "C": POSITIVE,
    "nu": number(lambda value: 0 < value <= 1, "a number in (0, 1]"),
    "epsilon": NOT_NEGATIVE,
    "shrinking": FLAG,
    "warm_start": FLAG,
    "n_centers": NONE | integer(lambda value: value > 0, "a positive integer"),
    "cache_size": number(lambda value: value > 0, "a positive number of megabytes") | one_of("auto"),
    "max_iter": integer(lambda value: value >= -1, "-1 or a number of iterations"),
    "max_time": NONE | number(lambda value: value > 0, "a positive number of seconds"),
}


class SupportVectorMachine(Estimator):
    """The base of the SVM estimators. Each names its formulation, plans its subproblems and reads out its functions."""

    _rules: ClassVar[dict[str, Rule]] = SVM_RULES

    kernel: Any
    gamma: Any
    degree: int
    coef0: float
    tol: float
    shrinking: bool
    cache_size: float | str
    verbose: bool | int
    max_iter: int
    max_time: float | None
    n_jobs: int | None
    warm_start: bool

    support_: Array
    support_vectors_: Matrix
    n_support_: Array
    dual_coef_: Matrix
    intercept_: Floats
    shape_fit_: tuple[int, ...]
    fit_report_: dict[str, Any]

    def _formulation(self) -> "late.formulations.Formulation":
        raise NotImplementedError

    def _plan(self, y: Any, n_rows: int, weights: Floats | None) -> "late.plan.FitPlan":
        raise NotImplementedError

    def _readout(self, attributes: Mapping[str, Any]) -> Readout:
        raise NotImplementedError

    def _fit(self, X: ArrayLike, y: Any, sample_weight: ArrayLike | None) -> Self:
        settings = settings_of(self)
        data = check_training_input(X, self.kernel)
        weights = check_weights(sample_weight, data.shape[0])
        last = late.fitted.FittedSVM.of(self) if self.warm_start and self.__sklearn_is_fitted__() else None
        if settings.n_centers is None:
            fitted, warning = late.exact.fit_exactly(settings, data, y, weights, last, feature_names(X))
        else:
            fitted, warning = late.centres.fit_on_centres(settings, data, y, weights, last)
        self._replace_fit(X, data, **fitted.attributes())
        if warning:
            warn(warning)
        return self

    def _read_model(self, attributes: Mapping[str, Any]) -> "late.model.FittedModel":
        return late.fitted.FittedSVM.from_attributes(attributes).model(self._readout(attributes))

    def _values(self, X: ArrayLike) -> Floats:
        model, data = self._model_and_queries(X)
        return model.values(data, self.n_jobs)

    def _predict(self, X: ArrayLike) -> Array:
        model, data = self._model_and_queries(X)
        return model.predict(data, self.n_jobs)

    def __sklearn_is_fitted__(self) -> bool:
        return "support_" in self.__dict__

    @property
    def gamma_(self) -> float | Floats:
        """The gamma that the fit used. Only for kernels that have one."""
        kernel = late.fitted.FittedSVM.of(self).kernel
        if "gamma" not in kernel.parameters:
            raise AttributeError(f"The {kernel.name} kernel has no gamma_.")
        return kernel.public_gamma

    @property
    def coef_(self) -> Matrix:
        """The weights of the features, a row per function. Only for the linear kernel, and read-only."""
        fitted = late.fitted.FittedSVM.of(self)
        if not fitted.kernel.is_linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = fitted.shown_weight_vectors()
        coef = type(fitted.vectors)(coef) if sp.issparse(fitted.vectors) else coef
        # It is derived from dual_coef_, so an edit would be lost without a word.
        (coef if isinstance(coef, np.ndarray) else coef.data).flags.writeable = False
        return coef


def settings_of(estimator: SupportVectorMachine) -> "late.settings.SVMSettings":
    """Check an estimator's parameters, and return them as settings."""
    e = estimator
    e._check_params()
    options = SolverOptions(
        type(e).__name__, e.tol, e.shrinking, e.cache_size, e.max_iter, e.max_time, e.n_jobs, bool(e.verbose)
    )
    probability, seed = wants_probabilities(e), getattr(e, "random_state", None)
    kernel_parameters = e.kernel, e.gamma, e.degree, e.coef0
    formulation, n_centers = e._formulation(), getattr(e, "n_centers", None)
    return late.settings.SVMSettings(formulation, kernel_parameters, e._plan, options, probability, seed, n_centers)


def wants_probabilities(estimator: SupportVectorMachine) -> bool:
    """Read `probability`. scikit-learn's default for it is the word "deprecated", which means False."""
    return getattr(estimator, "probability", False) not in (False, "deprecated")


def readout_of(estimator: SupportVectorMachine, plan: "late.plan.FitPlan") -> Readout:
    """Return how the estimator would turn the values of a plan's functions into predictions."""
    return estimator._readout(estimator.get_params(deep=False) | {"classes_": plan.classes})
