"""Measures of how good predictions are. Higher is better, and the names and edge cases are scikit-learn's."""

import math
from numbers import Number

import numpy as np

from kernelsvm._types import Array, Floats


def require_comparable(y: Array, predicted: Array) -> None:
    """Refuse labels of a type that no prediction could equal, such as text against numbers."""
    if (given := _label_type(y[0])) != (known := _label_type(predicted[0])):
        raise ValueError(f"y holds {given}, such as {y[0]!r}, but the model's labels are {known}. Convert y.")


def _label_type(label: object) -> str:
    if isinstance(label, str | bytes):
        return "text" if isinstance(label, str) else "bytes"
    return "numbers" if isinstance(label, Number | np.bool_) else "objects"


def shaped_like(predicted: Array, y: Array) -> Array:
    """Return y in the shape of the predictions for its rows, which it must not merely broadcast to."""
    if y.size != np.size(predicted):
        raise ValueError(f"y has shape {y.shape}, but the predictions have shape {predicted.shape}.")
    return y.reshape(predicted.shape)


def accuracy(y: Array, predicted: Array, weights: Floats | None = None) -> float:
    """Return the share of rows whose label is right, or all of whose labels are."""
    if y.ndim == 2:
        return float(np.average((y == predicted).all(axis=1), weights=weights))
    require_comparable(y, predicted)
    return float(np.average(y == predicted, weights=weights))


def r_squared(y: Floats, predicted: Floats, weights: Floats | None = None) -> float:
    """Return the coefficient of determination, averaged over targets.

    It is NaN for one row, which has no spread to explain. A constant target of several rows scores 1 or 0.
    """
    if weights is not None:
        y, predicted, weights = (part[weights > 0] for part in (y, predicted, weights))
    if len(y) < 2:
        return math.nan
    error = np.atleast_1d(np.average((y - predicted) ** 2, axis=0, weights=weights))
    spread = np.atleast_1d(np.average((y - np.average(y, axis=0, weights=weights)) ** 2, axis=0, weights=weights))
    return float(np.mean(1 - np.divide(error, spread, out=(error > 0).astype(float), where=spread != 0)))
