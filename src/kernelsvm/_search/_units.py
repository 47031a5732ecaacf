"""The scale of the data, which sets the units of the automatic grid.

Rows without weight do not count, and the others count alike. Wherever an offset does not matter, the scale is that of
the differences between rows, which stay sparse where centred rows would not.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.forms import as_form
from kernelsvm._kernels.functions import Kernel, resolve_kernel
from kernelsvm._kernels.gamma import scale_gamma
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._linalg.blocked import slabs
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Floats, Indices, Matrix

# The values of a kernel other than the linear one are judged on this many rows.
SAMPLE_ROWS = 512
# Kernel values that vary by less than this share of their size differ only by rounding.
LEAST_VARIATION = 1e-9


def shuffled_rows(n_rows: int, weights: Floats | None) -> Indices:
    """Return the rows that have weight, in an order that looks random but is always the same."""
    return np.random.default_rng(0).permutation(np.arange(n_rows) if weights is None else np.flatnonzero(weights))


def gamma_unit(kind: type[Kernel], X: Matrix, rows: Indices) -> float:
    """Return the gamma at which the kernel's argument is about 1 for a typical row."""
    return scale_gamma(X.shape[1], _mean_size(X, rows, kind.norm, kind.is_distance) / X.shape[1])


def kernel_variance(kernel_parameter: Any, X: Matrix, rows: Indices) -> float:
    """Return the mean of K(x, x) less that of K(x, z), for a kernel without gamma. An intercept takes up the rest."""
    kernel = resolve_kernel(kernel_parameter, None, 1, 0, X)
    if kernel.is_linear:
        return _mean_size(X, rows, power=2, of_differences=True) or 1.0
    sample = np.sort(rows[:SAMPLE_ROWS])
    K = KernelMatrix(kernel, X).columns(sample, Threads(1)).rows(sample)
    size = float(np.abs(K.diagonal()).mean())
    variance = size - float(K.mean())
    return variance if variance > LEAST_VARIATION * size else size or 1.0


def _mean_size(X: Matrix, rows: Indices, power: int, of_differences: bool) -> float:
    """Return the mean of ``sum(|x| ** power)``, where x is a row or its difference from the previous one."""

    def take(chosen: Indices) -> Matrix:
        return as_form(X[chosen], sp.issparse(X)).astype(np.float64, copy=False)

    total, previous = 0.0, np.roll(rows, 1)
    with np.errstate(over="ignore"):
        for slab in slabs(len(rows), 1 + X.size // X.shape[0]):
            points = take(rows[slab]) - take(previous[slab]) if of_differences else take(rows[slab])
            total += float((np.abs(points.data if sp.issparse(points) else points) ** power).sum())
    # A squared difference holds the variance of both of its rows.
    return total / len(rows) / (power if of_differences else 1)
