"""Forms in the points that make their dot products cheaper: whole numbers, binary values, and other sparse rows."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from kernelsvm._kernels.functions import Kernel
from kernelsvm._kernels.points import Points
from kernelsvm._kernels.tiles.binary import BinaryTiler, is_binary
from kernelsvm._kernels.tiles.integer import IntegerPoints, find_integer_points
from kernelsvm._kernels.tiles.inverted_index import InvertedTiler, can_invert
from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import Threads
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Floats, Matrix


class Structure(NamedTuple):
    """A form that some points have.

    Attributes
    ----------
    float32_tiler : callable
        Makes a tiler that uses the form.
    is_exact : bool
        Whether the products are exact. Such a tiler also takes queries, and marks those that lack the form.
    integers : IntegerPoints or None
        The points as whole numbers, if that is their form.
    float64_tiler : callable or None
        Makes a tiler for float64 work, if the form keeps that many digits.
    """

    float32_tiler: Callable[[], Tiler]
    is_exact: bool = False
    integers: IntegerPoints | None = None
    float64_tiler: Callable[[], Tiler] | None = None


def sparse_structure(kernel: Kernel, X: Matrix, points: Points, norms: Floats, threads: Threads) -> Structure | None:
    """Return the form of a CSR matrix, given its `Points` and their norms."""
    formula = kernel.formula(direct=False)
    if is_on("binary") and is_binary(X):
        make_tiler = partial(BinaryTiler, points, formula, norms, int(np.diff(X.indptr).max()))
        return Structure(make_tiler, True, None, partial(make_tiler, float32=False))
    if is_on("inverted") and can_invert(X):
        return Structure(partial(InvertedTiler, points, formula, norms, threads))
    return None


def dense_structure(
    kernel: Kernel, X: Matrix, centre: Floats, threads: Threads, known: Structure | None
) -> Structure | None:
    """Return the form of an array. It may be `known` from the same kernel with other parameters."""
    if not (is_on("integer") and X.shape[1] >= costs.INTEGER_FEATURES):
        return None
    if not (integers := known.integers if known else find_integer_points(X, centre, threads)):
        return None
    make_tiler = partial(integers.tiler, kernel.formula(direct=False))
    # A value's miss is a share of its distance from the origin, and not from the centre.
    is_far = kernel.norms_cancel(kernel.gamma * integers.squared_lengths()[1], float32=True)
    suits_float64 = integers.suits_float64 and not is_far and is_on("float64_integers")
    return Structure(make_tiler, True, integers, partial(make_tiler, float32=False) if suits_float64 else None)
