"""The scale of the data, which sets the units of the automatic grid.

It is judged from rows that are drawn by weight, and from their differences wherever an offset does not matter.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.functions import Kernel, Linear, resolve_kernel
from kernelsvm._kernels.gamma import scale_gamma
from kernelsvm._kernels.matrix import KernelMatrix, as_form
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Floats, Indices, Matrix

SAMPLE_ROWS = 512
# Kernel values that vary by less than this share of their size differ only by rounding.
LEAST_VARIATION = 1e-9


def draw_rows(n_rows: int, weights: Floats | None) -> Indices:
    """Draw rows with replacement, and always the same ones."""
    chances = np.ones(n_rows) if weights is None else weights / weights.max()
    return np.random.default_rng(0).choice(n_rows, SAMPLE_ROWS, p=chances / chances.sum())


def mean_weight(weights: Floats | None) -> float:
    """Return the mean weight of the rows that have any."""
    return 1.0 if weights is None else float((weights / np.count_nonzero(weights)).sum())


def gamma_unit(kind: type[Kernel], X: Matrix, rows: Indices) -> float:
    """Return the gamma at which the kernel's argument is about 1 for a typical row."""
    points = _deviations(X, rows) if kind.is_distance else as_form(X[rows], sp.issparse(X))
    size = float(abs(points).sum()) / len(rows) if kind.norm == 1 else _mean_square(points)
    return scale_gamma(X.shape[1], size / X.shape[1])


def kernel_variance(kernel_parameter: Any, X: Matrix, rows: Indices) -> float:
    """Return the mean of K(x, x) less that of K(x, z), for a kernel without gamma. An intercept takes up the rest."""
    kernel = resolve_kernel(kernel_parameter, None, 1, 0, X)
    if kernel.is_linear:
        return _mean_square(_deviations(X, rows)) or 1.0
    distinct, counts = np.unique(rows, return_counts=True)
    K, shares = KernelMatrix(kernel, X).columns(distinct, Threads(1)).rows(distinct), counts / len(rows)
    size = float(shares @ np.abs(K.diagonal()))
    variance = size - float(shares @ K @ shares)
    return variance if variance > LEAST_VARIATION * size else size or 1.0


def _deviations(X: Matrix, rows: Indices) -> Matrix:
    """Return points with the variance of the rows and a mean of zero, which are still sparse if X is."""
    sample = as_form(X[rows], sp.issparse(X)).astype(np.float64) * np.sqrt(0.5)
    return sample - sample[np.roll(np.arange(len(rows)), 1)]


def _mean_square(points: Matrix) -> float:
    return float(KernelMatrix(Linear(), points, as_given=True).norms.mean())
