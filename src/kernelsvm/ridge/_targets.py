"""The numbers that a ridge estimator is fitted to: y itself, or a column of 1 and -1 for each class."""

from typing import Any, NamedTuple

import numpy as np

from kernelsvm._base.labels import check_labels, distinct_labels
from kernelsvm._base.validation import check_targets, check_weights, require_target
from kernelsvm._kernels.functions import Kernel
from kernelsvm._types import Array, Floats, Matrix
from kernelsvm.ridge import _late as late
from kernelsvm.ridge._problem import Solution
from kernelsvm.ridge._solve import fitted_attributes


class Targets(NamedTuple):
    """The checked y, its numbers Y with a column per output, and the rows' weights with any class weights in them.

    `attributes` are the fitted attributes that follow from y alone.
    """

    y: Array
    Y: Floats
    weights: Floats | None
    attributes: dict[str, Any]

    @property
    def is_vector(self) -> bool:
        """Whether the fitted attributes have no axis for the outputs."""
        return self.y.ndim == 1 and self.Y.shape[1] == 1

    def fitted_attributes(self, kernel: Kernel, X: Matrix, solution: Solution, solver: str = "auto") -> dict[str, Any]:
        """Return all the fitted attributes of a solution for these targets."""
        fitted = fitted_attributes(kernel, X, solution, self.is_vector, solver) | self.attributes
        # As in scikit-learn, a classifier's intercept is always an array.
        return fitted | {"intercept_": solution.intercept} if self.is_classes else fitted

    @property
    def is_classes(self) -> bool:
        """Whether the targets are a classifier's."""
        return "classes_" in self.attributes


def regression_targets(y: Any, n_rows: int, sample_weight: Any) -> Targets:
    """Check a vector of targets, or a column for each target."""
    y = check_targets(y, n_rows, many=True)
    return Targets(y, y.reshape(n_rows, -1), check_weights(sample_weight, n_rows), {})


def class_targets(y: Any, n_rows: int, sample_weight: Any, class_weight: Any) -> Targets:
    """Check class labels, or a column of 0 and 1 for each label. Two classes get one output, 1 for the second."""
    require_target(y)
    weights = check_weights(sample_weight, n_rows)
    if len(shape := np.asarray(y).shape) == 2 and shape[1] > 1:
        if class_weight is not None:
            raise ValueError("class_weight needs one label per row, but y has several columns. Pass sample_weight.")
        y = check_indicators(y, n_rows)
        return Targets(y, 2.0 * y - 1, weights, {"classes_": np.arange(shape[1]), "_is_multilabel": True})
    y = check_labels(y, n_rows)
    classes = distinct_labels(y)
    codes = classes.searchsorted(y)
    if len(classes) < 2:
        raise ValueError("The number of classes has to be greater than one, but y has 1 class.")
    if len(classes) > max(late.plan.MAX_CLASSES, n_rows / 2):
        raise ValueError(f"y has {len(classes):,} classes in {n_rows:,} rows. Is it a regression target?")
    if class_weight is not None:
        factors = late.plan.class_factors(class_weight, classes, np.bincount(codes, weights))[codes]
        weights = check_weights(factors if weights is None else factors * weights, n_rows)
    columns = [1] if len(classes) == 2 else np.arange(len(classes))
    Y = np.where(codes[:, None] == columns, 1.0, -1.0)
    return Targets(y, Y, weights, {"classes_": classes, "_is_multilabel": False})


def check_indicators(y: Any, n_rows: int) -> Array:
    """Return multilabel targets as 0 and 1."""
    y = check_targets(y, n_rows, many=True)
    if not (np.isin(y, (0, 1)).all() or np.isin(y, (-1, 1)).all()):
        raise ValueError("Unknown label type: a y with a column for each label must hold only 0 and 1.")
    return (y > 0).astype(np.intp)
