"""Measures of how good predictions are. Higher is better, and the names and edge cases are scikit-learn's."""

import numpy as np

from kernelsvm._types import Array, Floats


def accuracy(y: Array, predicted: Array, weights: Floats | None = None) -> float:
    """Return the share of labels that are right."""
    return float(np.average(y == predicted, weights=weights))


def r_squared(y: Floats, predicted: Floats, weights: Floats | None = None) -> float:
    """Return the coefficient of determination, averaged over targets. A constant target scores 1 or 0."""
    error = np.atleast_1d(np.average((y - predicted) ** 2, axis=0, weights=weights))
    spread = np.atleast_1d(np.average((y - np.average(y, axis=0, weights=weights)) ** 2, axis=0, weights=weights))
    return float(np.mean(1 - np.divide(error, spread, out=(error > 0).astype(float), where=spread > 0)))
