"""Checks on class labels, which may be of any one type that can be sorted."""

import math
from numbers import Real
from typing import Any

import numpy as np

from kernelsvm._base.validation import one_per_row, refuse_non_finite, require_target
from kernelsvm._runtime.imports import import_late
from kernelsvm._types import Array


def check_labels(y: Any, n_rows: int) -> Array:
    """Return a vector of class labels, of any one sortable type."""
    require_target(y)
    labels = np.asarray(y)
    # NumPy turns a list into text if any item is, which would make a class of NaN. Its newest strings may hold NaN too.
    if labels.dtype.kind == "T" or (labels.dtype.kind in "SU" and isinstance(y, list | tuple)):
        _distinct_objects(np.asarray(y, dtype=object))
    # It turns integers that fit no one type into floats, which would merge their classes.
    is_huge = labels.dtype.kind == "f" and isinstance(y, list | tuple) and np.abs(labels).max(initial=0) >= 2.0**63
    if is_huge and not isinstance(y[0], float):
        labels = np.asarray(y, dtype=object)
    if labels is not y and np.ma.is_masked(y):
        raise ValueError("y has masked values. Drop those rows.")
    y = one_per_row(labels, n_rows)
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels.")
    if y.dtype.kind == "f" and np.count_nonzero(np.isfinite(y)) < len(y):
        refuse_non_finite(y, "y")
    if _is_continuous(y):
        raise ValueError("Unknown label type: continuous. y holds fractions; use SVR or Ridge for regression.")
    return y


def distinct_labels(y: Array) -> Array:
    """Do as `np.unique`, which would take longer than a linear fit to sort all the strings of a pandas column."""
    if y.dtype.kind == "O" and set(map(type, y.flat)) == {str}:
        return np.array(sorted(set(y.flat)), dtype=object)
    return np.unique(y)


def _is_continuous(y: Array) -> bool:
    if y.dtype.kind not in "OmM":
        return y.dtype.kind == "f" and bool(np.count_nonzero(y != np.floor(y)))
    classes = _distinct_objects(y)
    # Decimals are exact, so they can name classes. They are measurements only if most rows have one of their own.
    kinds = (Real, import_late("decimal").Decimal) if 2 * len(classes) > len(y) else Real
    numbers = (label for label in classes if isinstance(label, kinds) and not isinstance(label, np.timedelta64))
    return any(abs(number) == math.inf or number != math.floor(number) for number in numbers)


def _distinct_objects(y: Array) -> Array:
    try:
        classes = distinct_labels(y)
        # Sets can be compared, but not sorted.
        if all(label is not None and label == label for label in classes) and (classes[:-1] < classes[1:]).all():
            return classes
    except (TypeError, ArithmeticError):
        pass
    raise ValueError("Unknown label type: y has missing values (NaN or None), or labels of mixed or unsortable types.")
