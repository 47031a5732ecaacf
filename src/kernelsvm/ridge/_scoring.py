"""How a ridge estimator that chooses its alpha scores the predictions for rows that were held out."""

from typing import Any

import numpy as np

from kernelsvm._base.estimator import Estimator, fitted_model, replace_fit
from kernelsvm._base.scoring import call_scorer, find_metric
from kernelsvm._kernels.functions import Kernel
from kernelsvm._runtime.lazy import lazy
from kernelsvm._types import Floats, Indices, Matrix
from kernelsvm.ridge._problem import Solution
from kernelsvm.ridge._solve import fitted_attributes
from kernelsvm.ridge._targets import Targets


class Scorer:
    """A `scoring` parameter, ready to score. `plain` is the estimator's class that takes a given alpha."""

    def __init__(self, scoring: Any, targets: Targets, plain: type[Estimator], per_target: bool) -> None:
        self._scoring, self._targets, self._plain, self._per_target = scoring, targets, plain, per_target
        if not callable(scoring):
            if targets.is_classes and targets.y.ndim == 2 and scoring not in (None, "accuracy"):
                raise ValueError(f"For a multilabel y, scoring must be 'accuracy' or a callable, not {scoring!r}.")
            self._metric = find_metric(scoring, "classifier" if targets.is_classes else "regressor", targets.y)

    @lazy
    def _identity(self) -> Any:
        """A model whose outputs are its input, which stands in for the many models of leave-one-out."""
        coef = np.eye(1 if self._per_target else self._targets.Y.shape[1])
        is_vector = self._per_target or self._targets.is_vector
        fitted = {"coef_": coef[0] if is_vector else coef, "intercept_": 0.0, **self._targets.attributes}
        return replace_fit(self._plain(), None, coef, fitted)

    def fitted_attributes(self, kernel: Kernel, X: Matrix, solution: Solution) -> list[dict[str, Any]]:
        """Return those of the models to score: one, unless a callable is to judge each target alone."""
        if not (self._per_target and callable(self._scoring)):
            return [self._targets.fitted_attributes(kernel, X, solution)]
        parts = (solution.part(slice(t, t + 1)) for t in range(self._targets.Y.shape[1]))
        return [fitted_attributes(kernel, X, part, is_vector=True) for part in parts]

    def __call__(self, rows: Indices, values: Floats, models: list[Any] | None = None, X: Any = None) -> Floats:
        """Score the `values` of the outputs at some rows, for each target or once for them all.

        A callable is given the `models` and the X that made the values, where there are such.
        """
        y, Y = self._targets.y[rows], self._targets.Y[rows]
        weights = None if self._targets.weights is None else self._targets.weights[rows]
        if callable(self._scoring):
            truths = list(Y.T) if self._per_target else [y]
            inputs = [X] * len(models) if models else np.hsplit(values, len(truths))
            calls = zip(models or [self._identity] * len(truths), inputs, truths, strict=True)
            return np.array([call_scorer(self._scoring, *call, weights) for call in calls])
        if not self._targets.is_classes:
            parts = range(Y.shape[1]) if self._per_target else [slice(None)]
            return np.array([self._metric.measure(Y[:, part], values[:, part], weights) for part in parts])
        readout = fitted_model(self._identity).readout
        response = readout.predictions if self._metric.response == "predict" else readout.decision_values
        return np.array([self._metric.measure(y, response(values), weights)])
