"""Votes and probabilities exactly as LIBSVM gives them, for a classifier that has `label_order_`.

LIBSVM keeps its classes in order of appearance, and both its ties and its rough probabilities depend on that order.
Throughout, ``order[p]`` is the number of the class that comes in place p.
"""

import numpy as np
import scipy.sparse as sp

from kernelsvm._prediction.coupling import couple, minimise_as_libsvm
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._prediction.votes import pair_numbers
from kernelsvm._types import Floats, Indices

# This outweighs the floor of our exponentials, 2**-500, where LIBSVM's underflow to zero.
NEGLIGIBLE = 1e-130


def reorder_pairs(order: Indices) -> tuple[Indices, Floats]:
    """For each pair of places, return the number of its pair of classes, and -1 if those are swapped, else 1."""
    first, second = (order[places] for places in np.triu_indices(len(order), 1))
    return pair_numbers(first, second, len(order)), np.where(first < second, 1.0, -1.0)


def make_voter(expansion: Expansion, order: Indices) -> Expansion:
    """Return the expansion whose `winners` are the places that LIBSVM's vote picks."""
    pairs, signs = reorder_pairs(order)
    weights = sp.csr_array(expansion.weights[pairs].multiply(signs[:, None]))
    return Expansion(expansion.kernel, expansion.centres, weights, just_below(signs * expansion.intercept[pairs]))


def just_below(intercept: Floats) -> Floats:
    """Lower intercepts just enough to turn a decision value of zero negative, which is how LIBSVM counts it."""
    return np.minimum(np.nextafter(intercept, -np.finfo(float).max), intercept - NEGLIGIBLE)


def couple_as_libsvm(exponents: Floats, order: Indices) -> Floats:
    """Return the probabilities of three or more classes, with a column per class and not per place."""
    pairs, signs = reorder_pairs(order)
    return couple(signs * exponents[:, pairs], len(order), minimise_as_libsvm)[:, np.argsort(order)]
