"""Measures of how good predictions are. Higher is better, and the names and edge cases are scikit-learn's."""

import datetime
import math
from numbers import Number

import numpy as np

from kernelsvm._types import Array, Floats


def comparable(y: Array, predicted: Array) -> tuple[Array, Array]:
    """Return labels and predictions `in_one_unit`. Refuse types that cannot be equal, such as text and numbers."""
    if (given := _label_type(y[0])) != (known := _label_type(predicted[0])):
        raise ValueError(f"y holds {given}, such as {y[0]!r}, but the model's labels are {known}. Convert y.")
    return in_one_unit(y, predicted)


def in_one_unit(labels: Array, others: Array) -> tuple[Array, Array]:
    """Give two arrays of dates one type and unit, without which equal ones may compare as unequal. Leave any others."""
    are_dates = all(isinstance(array.flat[0], np.datetime64 | datetime.date) for array in (labels, others))
    if not are_dates or labels.dtype == others.dtype:
        return labels, others
    both = np.concatenate([labels.astype("datetime64"), others.astype("datetime64")])
    return both[: len(labels)], both[len(labels) :]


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
    y, predicted = comparable(y, predicted)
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
