"""A model taken apart: the scaling of its rows, the estimator that predicts, and the scaling of its targets."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelsvm._base.estimator import Estimator, fitted_model, require_fit
from kernelsvm._base.validation import check_matrix
from kernelsvm._prediction.model import FittedModel
from kernelsvm._types import Array, Floats, Matrix
from kernelsvm.io._scaled import ScaledModel

# Conversions are checked near this many of the centres.
PROBE_CENTRES = 32


class Affine(NamedTuple):
    """The map of x to ``(x - origin) * factor + offset``. Subtracting first keeps the digits of values far from 0."""

    origin: Any
    factor: Any
    offset: Any

    def apply(self, values: Floats) -> Floats:
        """Return the mapped values."""
        return (values - self.origin) * self.factor + self.offset

    def undo(self, mapped: Floats) -> Floats:
        """Return values that are mapped to these, but for features whose factor is zero."""
        return (mapped - self.offset) / np.where(self.factor == 0, 1, self.factor) + self.origin


class Parts(NamedTuple):
    """What predicts, inside any search or scaling.

    Attributes
    ----------
    estimator : Estimator
    model : FittedModel
        That of `estimator`.
    feature_names : ndarray or None
    row_scaling, target_scaling : Affine or None
        The first maps raw rows to those that `estimator` takes. The second maps its predictions to raw targets.
    """

    estimator: Any
    model: FittedModel
    feature_names: Array | None
    row_scaling: Affine | None
    target_scaling: Affine | None

    @classmethod
    def of(cls, given: Any, job: str) -> "Parts":
        """Take apart what a user gave to the function named `job`."""
        if not isinstance(given, Estimator):
            if hasattr(given, "best_estimator_"):
                return cls.of(given.best_estimator_, job)
            name = type(given).__name__
            raise ValueError(f"{job} takes a fitted kernelsvm estimator, but got a {name}.{_advice(given, job)}")
        require_fit(given)
        estimator: Any = given
        row_scaling = target_scaling = None
        if isinstance(given, ScaledModel):
            estimator, row_scaling = given.estimator_, _row_scaling(given)
            if given.target_range_ is not None:
                minimum, maximum, lower, upper = given.target_range_
                target_scaling = Affine(lower, (maximum - minimum) / (upper - lower), minimum)
        model, names = fitted_model(estimator), getattr(given, "feature_names_in_", None)
        if model.readout.outputs not in ("target", "targets", "pairs", "classes", "inliers"):
            raise ValueError(f"{job} cannot take a multilabel {type(estimator).__name__}.")
        return cls(getattr(estimator, "best_estimator_", estimator), model, names, row_scaling, target_scaling)

    @property
    def n_features(self) -> int:
        """The width of a row."""
        expansion = self.model.expansion
        return int(self.estimator.n_features_in_ if expansion.kernel.is_precomputed else expansion.centres.shape[1])

    def probe_rows(self) -> Matrix:
        """Return rows that `estimator` could be asked about: some centres, and points between them."""
        expansion, generator = self.model.expansion, np.random.default_rng(0)
        centres = expansion.centres
        if expansion.kernel.is_precomputed or not centres.shape[0]:
            return generator.random((PROBE_CENTRES, self.n_features))
        one, other = (centres[generator.integers(centres.shape[0], size=PROBE_CENTRES)] for _ in range(2))
        rows = [one, (one + other) / 2]
        return check_matrix(sp.vstack(rows) if sp.issparse(centres) else np.vstack(rows, dtype=np.float64))


def _advice(given: Any, job: str) -> str:
    if hasattr(given, "steps"):
        whole = ", or convert all of it with skl2onnx.to_onnx" * (job == "to_onnx")
        return f" Pass its last step, which takes the rows as the earlier steps leave them{whole}."
    return " Convert it with from_sklearn first." * type(given).__module__.startswith("sklearn.")


def _row_scaling(scaled: ScaledModel) -> Affine:
    """A feature that has no range was constant in training, and is mapped to zero."""
    columns, interval, *_ = scaled.ranges
    origin, factor, offset = np.zeros((3, scaled.n_features_in_))
    origin[columns], offset[columns] = interval.minimum, interval.lower
    factor[columns] = (interval.upper - interval.lower) / (interval.maximum - interval.minimum)
    return Affine(origin, factor, offset)
