"""A fitted model together with the scaling of its training data."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kernelsvm._base.estimator import Estimator, without_feature_names
from kernelsvm._base.optional_method import OptionalMethod
from kernelsvm._types import Array, Floats, Matrix
from kernelsvm.io._scaling import Interval, Ranges, scale_features


def _on_raw_rows(name: str) -> OptionalMethod:
    def method(model: "ScaledModel", X: ArrayLike) -> Floats:
        return getattr(model.estimator_, name)(model.transform(X))

    return OptionalMethod(method, lambda model: getattr(model.estimator_, name))


class ScaledModel(Estimator):
    """Scales raw rows as svm-scale would, and hands them to `estimator_`. It predicts, but cannot be fitted again."""

    estimator_: Any
    columns_: Array
    minimum_: Floats
    maximum_: Floats
    limits_: Floats
    target_range_: Floats | None

    decision_function = _on_raw_rows("decision_function")
    predict_proba = _on_raw_rows("predict_proba")
    predict_log_proba = _on_raw_rows("predict_log_proba")
    score_samples = _on_raw_rows("score_samples")

    def __init__(self) -> None:
        pass

    @classmethod
    def of(cls, estimator: Estimator, ranges: Ranges) -> Self:
        """Wrap an estimator that was fitted to ``scale_features(X, ranges)`` and ``scale_targets(y, ranges)``."""
        model = cls()
        state = {
            "estimator_": without_feature_names(estimator),
            "n_features_in_": estimator.n_features_in_,
            "columns_": ranges.columns,
            "minimum_": ranges.x.minimum,
            "maximum_": ranges.x.maximum,
            "limits_": np.array([ranges.x.lower, ranges.x.upper], dtype=np.float64),
            "target_range_": None if ranges.y is None else np.array(ranges.y, dtype=np.float64),
        }
        # Scaled rows have no names, so the names are checked here.
        if hasattr(estimator, "feature_names_in_"):
            state["feature_names_in_"] = estimator.feature_names_in_
        model.__setstate__(state)
        return model

    @property
    def ranges(self) -> Ranges:
        """The scaling of the features."""
        return Ranges(self.columns_, Interval(self.minimum_, self.maximum_, *self.limits_), None)

    def transform(self, X: ArrayLike) -> Matrix:
        """Return the rows as `estimator_` takes them."""
        data = self._check_queries(X, self.__dict__)
        scaled = scale_features(data, self.ranges)
        return scaled.toarray() if isinstance(data, np.ndarray) else type(data)(scaled)

    def restore_targets(self, predicted: Array) -> Array:
        """Return predictions of `estimator_` in the units of the raw targets."""
        if self.target_range_ is None:
            return predicted
        minimum, maximum, lower, upper = self.target_range_
        return Interval(lower, upper, minimum, maximum).apply(predicted)

    def predict(self, X: ArrayLike) -> Array:
        """Predict from raw rows."""
        return self.restore_targets(self.estimator_.predict(self.transform(X)))

    @property
    def classes_(self) -> Array:
        """Those of `estimator_`."""
        return self.estimator_.classes_

    def __repr__(self) -> str:
        return f"<scaled {self.estimator_!r}>"
