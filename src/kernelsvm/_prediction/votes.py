"""The one-vs-one vote, among outputs for the class pairs (0, 1), (0, 2), ..., (1, 2), ..."""

from itertools import combinations

import numpy as np

from kernelsvm._types import Floats


def class_pairs(n_classes: int) -> list[tuple[int, int]]:
    """List the pairs of classes in the order of a one-vs-one model's outputs."""
    return list(combinations(range(n_classes), 2))


def count_votes(values: Floats) -> Floats:
    """Count each class's votes. The output for classes i < j votes for j if it is negative, else for i."""
    for_second = (values < 0).astype(np.float64)
    return sum_by_class(1 - for_second, for_second)


def sum_by_class(for_first: Floats, for_second: Floats) -> Floats:
    """Add up, class by class, what each pair gives to its first class and to its second."""
    n_classes = round((1 + (1 + 8 * for_first.shape[1]) ** 0.5) / 2)
    totals, start = np.zeros((len(for_first), n_classes)), 0
    for first in range(n_classes - 1):
        stop = start + n_classes - 1 - first
        totals[:, first] += for_first[:, start:stop].sum(axis=1)
        totals[:, first + 1 :] += for_second[:, start:stop]
        start = stop
    return totals
