"""What the ridge estimators share: the input of a fit, the fitted attributes, and prediction."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from kernelsvm._base.parameters import COMMON_RULES, FLAG, NONE, NOT_NEGATIVE, Rule, integer, make_generator
from kernelsvm._base.supervised import Regressor, Supervised
from kernelsvm._base.validation import check_in_either_order, check_matrix, check_precomputed, check_training_input
from kernelsvm._kernels.functions import Linear, kernel_class, kernel_from_dict
from kernelsvm._prediction.readout import Readout
from kernelsvm._types import Floats, Indices, Matrix
from kernelsvm.ridge import _late as late
from kernelsvm.ridge._problem import Problem
from kernelsvm.ridge._targets import Targets, regression_targets


def each(rule: Rule) -> Rule:
    """Allow a value that passes `rule`, or a non-empty sequence of such values."""

    def allows(values: Any) -> bool:
        values = values.tolist() if hasattr(values, "tolist") else values
        items = values if isinstance(values, (list, tuple, range)) else [values]
        return len(items) > 0 and all(map(rule.allows, items))

    return Rule(allows, f"{rule.wording}, or a sequence of those")


COUNT = NONE | integer(lambda value: value >= 1, "a positive integer")
RIDGE_RULES = COMMON_RULES | {"alpha": each(NOT_NEGATIVE), "fit_intercept": FLAG, "n_centers": COUNT}


class RidgeModel(Supervised):
    """A fitted ridge model: `coef_`, or `dual_coef_` on the rows `X_fit_`, and `intercept_`."""

    _rules: ClassVar[dict[str, Rule]] = RIDGE_RULES

    kernel: Any
    gamma: Any
    degree: int
    coef0: float
    n_centers: int | None
    random_state: Any

    coef_: Floats
    dual_coef_: Floats
    intercept_: Any
    X_fit_: Matrix

    def _check_params(self) -> None:
        super()._check_params()
        kind = kernel_class(self.kernel)
        if getattr(self, "n_centers", None) is not None and (kind.is_linear or kind.is_precomputed):
            raise ValueError(f"n_centers does not apply to kernel={self.kernel!r}. Pass n_centers=None.")

    def _check_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, Targets]:
        self._check_params()
        X = check_in_either_order(X) if self._takes_columns() else check_training_input(X, self.kernel)
        targets = self._targets(y, X.shape[0], sample_weight)
        check_precomputed(X, self.kernel, getattr(self, "n_jobs", None))
        return X, targets

    def _takes_columns(self) -> bool:
        """Tell whether the fit can read a column-major X where it lies."""
        return False

    def _targets(self, y: Any, n_rows: int, sample_weight: Any) -> Targets:
        return regression_targets(y, n_rows, sample_weight)

    def _draw_centres(self, problem: Problem) -> Indices | None:
        if self.n_centers is None:
            return None
        generator = make_generator(self.random_state)
        return late.nystrom.choose_centres(len(problem.Y), self.n_centers, problem.weights, generator)

    def _readout(self, attributes: Mapping[str, Any], is_vector: bool) -> Readout:
        return Readout("target" if is_vector else "targets")

    def _read_model(self, attributes: Mapping[str, Any]) -> "late.model.FittedModel":
        # An estimator that was never fitted is linear, with the coefficients that the user has assigned.
        kernel = kernel_from_dict(attributes["_kernel"]) if "_kernel" in attributes else Linear()
        coef = np.asarray(attributes["coef_"]) if kernel.is_linear else np.transpose(attributes["dual_coef_"])
        weights = check_matrix(np.atleast_2d(coef), "coef_" if kernel.is_linear else "dual_coef_")
        intercept = np.ravel(attributes["intercept_"])
        intercept = np.repeat(intercept, len(weights)) if len(intercept) == 1 else intercept
        expansion: late.expansion.Expansion
        if kernel.is_linear:
            expansion = late.linear.LinearExpansion(weights, intercept)
        else:
            centres = np.arange(weights.shape[1]) if kernel.is_precomputed else attributes["X_fit_"]
            expansion = late.expansion.Expansion(kernel, centres, weights, intercept)
        readout = self._readout(attributes, coef.ndim == 1)
        return late.model.FittedModel(expansion, readout, unit_rows=attributes.get("_normalises", False))

    def __sklearn_is_fitted__(self) -> bool:
        return "intercept_" in self.__dict__ and ("_kernel" in self.__dict__ or "coef_" in self.__dict__)


class RidgeRegressor(Regressor, RidgeModel):
    """A ridge model that predicts its targets."""

    def predict(self, X: ArrayLike) -> Floats:
        """Predict the targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            For a precomputed kernel, the kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            With as many dimensions as the y given to `fit`.
        """
        model, data = self._model_and_queries(X)
        return model.predict(data, getattr(self, "n_jobs", None))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
