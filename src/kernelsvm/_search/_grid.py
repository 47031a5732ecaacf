"""The candidates: those of a given grid, or of one that is chosen from the data and then refined."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._base.estimator import kernel_of
from kernelsvm._kernels.functions import kernel_class
from kernelsvm._kernels.gamma import moments
from kernelsvm._search._units import gamma_unit, kernel_variance, shuffled_rows
from kernelsvm._types import Floats, Matrix

MAX_CANDIDATES = 1_000_000
# This is in powers of two, as in Hsu, Chang and Lin's "A Practical Guide to Support Vector Classification".
COARSE_STEP = 2
# The search moves this often at each step size. Later gains are within the noise of cross-validation.
MAX_MOVES = 4
# Beyond this unit, the ends of a grid would overflow.
LARGEST_UNIT = 1e300


def expand(param_grid: Any) -> list[dict[str, Any]]:
    """List the points of a grid, or of a list of grids, in scikit-learn's order."""
    grids = [param_grid] if isinstance(param_grid, Mapping) else param_grid
    for grid in grids:
        for name, values in grid.items():
            is_list = np.ndim(values) == 1 if isinstance(values, np.ndarray) else isinstance(values, Sequence)
            if not isinstance(name, str) or isinstance(values, str) or not is_list or not len(values):
                raise ValueError(f"param_grid must give {name!r} a list of one or more values, not {values!r}.")
    if (count := sum(math.prod(map(len, grid.values())) for grid in grids)) > MAX_CANDIDATES:
        raise ValueError(f"param_grid has {count:,} points, but the limit is {MAX_CANDIDATES:,}.")
    return [
        {name: v.item() if isinstance(v, np.generic) else v for name, v in zip(sorted(grid), values, strict=True)}
        for grid in grids
        for values in product(*(grid[name] for name in sorted(grid)))
    ]


class Axis(NamedTuple):
    """A parameter that takes the values ``unit * 2**k``, with k in `first` on the coarse grid, then in `allowed`."""

    name: str
    unit: float
    first: range
    allowed: range

    def value(self, k: int) -> float:
        """Return the parameter's value at k."""
        return self.unit * 2.0**k


def choose_axes(estimator: Any, X: Matrix, y: Any, weights: Floats | None) -> list[Axis]:
    """Return the parameters worth searching, each in a unit that follows the scale of the data."""
    params, axes = estimator.get_params(deep=False), []
    kind, rows, spread = kernel_class(kernel_of(estimator)), shuffled_rows(X.shape[0], weights), 1.0
    if estimator._estimator_type == "regressor":
        spread = math.sqrt(moments(y[rows].reshape(len(rows), -1), None)[1]) or 1.0
    # Larger weights or kernel values act as a larger C or a smaller alpha. Of widely spread weights, neither the mean
    # nor the median is typical, so weights count only if all of them lie on one side of 1.
    size = 1.0 if weights is None else float(np.clip(1, weights[rows].min(), weights.max()))
    if "gamma" not in kind.parameters:
        size *= kernel_variance(kernel_of(estimator), X, rows)
    if not (1 / LARGEST_UNIT < size < LARGEST_UNIT and 1 / LARGEST_UNIT < spread / size < LARGEST_UNIT):
        raise ValueError("The scale of X, y or sample_weight is too extreme to choose a grid. Scale them.")
    if "C" in params:
        # Flat kernels, small gamma for one, need a large C. The others are ill-conditioned there, and gain nothing.
        first, allowed = range(-2, 7, COARSE_STEP), range(-10, 15 if kind.is_distance else 11)
        axes.append(Axis("C", _power_of_two(spread / size), first, allowed))
    if "alpha" in params:
        # The command line searches ridge regression on this first grid alone, so it is wide.
        wide = range(-14, 9, COARSE_STEP)
        axes.append(Axis("alpha", _power_of_two(size), wide, wide))
    if "epsilon" in params:
        axes.append(Axis("epsilon", _power_of_two(spread), range(-3, -2), range(-7, 1)))
    if "gamma" in kind.parameters:
        # Under the polynomial kernel, a larger gamma is mostly a larger C.
        first, allowed = (range(-6, 3, COARSE_STEP), range(-12, 9))
        if not kind.is_distance:
            first, allowed = range(-4, 1, COARSE_STEP), range(-10, 2)
        axes.append(Axis("gamma", _power_of_two(gamma_unit(kind, X, rows)), first, allowed))
    if "nu" in params:
        first = range(-1, 0) if "C" in params else range(-7, 0, COARSE_STEP)
        axes.append(Axis("nu", 1.0, first, range(-10, 0)))
    return axes


def _power_of_two(value: float) -> float:
    return float(2.0 ** round(math.log2(value)))


def refine(axes: list[Axis], evaluate: Callable[[list[dict[str, Any]]], int]) -> None:
    """Try the coarse grid, then the best point's neighbours until it stays put, then its nearer neighbours.

    `evaluate` takes new candidates, and returns the position of the best among all that it has been given.
    """
    tried: list[tuple[int, ...]] = []

    def best_after(points: list[tuple[int, ...]]) -> tuple[int, ...]:
        tried.extend(points)
        return tried[evaluate([{a.name: a.value(k) for a, k in zip(axes, p, strict=True)} for p in points])]

    best = best_after(list(product(*(axis.first for axis in axes))))
    for step in (COARSE_STEP, 1):
        for _ in range(MAX_MOVES):
            near = [[k for k in (at - step, at, at + step) if k in a.allowed] for a, at in zip(axes, best, strict=True)]
            if new := [point for point in product(*near) if point not in tried]:
                best = best_after(new)
