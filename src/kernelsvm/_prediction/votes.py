"""The one-vs-one vote, among outputs for the class pairs (0, 1), (0, 2), ..., (1, 2), ..."""

import numpy as np

from kernelsvm._types import Array, Floats


def pair_numbers(one: Array, other: Array, n_classes: int) -> Array:
    """Return the numbers of the outputs for some pairs of classes, each given in either order."""
    first, second = np.minimum(one, other), np.maximum(one, other)
    return first * (2 * n_classes - first - 3) // 2 + second - 1


def pairs_of_coefficients(own: Array, rows: Array, n_classes: int) -> Array:
    """Return the outputs that some coefficients belong to, given their points' `own` classes and their `rows`.

    In LIBSVM's layout a point has a row for each class but its own.
    """
    return pair_numbers(own, rows + (rows >= own), n_classes)


def count_votes(values: Floats) -> Floats:
    """Count each class's votes. The output for classes i < j votes for j if it is negative, else for i."""
    # With each pair's votes side by side, NumPy adds long runs and not short rows.
    for_second = np.asfortranarray(values < 0)
    return np.ascontiguousarray(_sum_by_class(~for_second, for_second))


def class_scores(values: Floats) -> Floats:
    """Return scikit-learn's score for each class: its votes, plus less than a third for its summed confidence."""
    confidence = _sum_by_class(values, -values)
    return count_votes(values) + confidence / (3 * (np.abs(confidence) + 1))


def _sum_by_class(for_first: Array, for_second: Array) -> Floats:
    """Add up, class by class, what each pair gives to its first class and to its second."""
    n_classes = round((1 + (1 + 8 * for_first.shape[1]) ** 0.5) / 2)
    totals, start = np.zeros_like(for_first, np.float64, shape=(len(for_first), n_classes)), 0
    for first in range(n_classes - 1):
        stop = start + n_classes - 1 - first
        totals[:, first] += for_first[:, start:stop].sum(axis=1)
        totals[:, first + 1 :] += for_second[:, start:stop]
        start = stop
    return totals
