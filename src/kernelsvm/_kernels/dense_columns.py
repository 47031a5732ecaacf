"""Which columns of sparse points are better computed as dense. See tiles/mixed.pyx."""

import math

import numpy as np

from kernelsvm._kernels.functions import FLOAT32_SPREAD, Kernel
from kernelsvm._kernels.points import Points
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Indices, Matrix


def choose_dense_columns(kernel: Kernel, X: Matrix, points: Points, spread: float) -> Indices | None:
    """Return the columns to set apart from the CSR matrix X, read as `points`, in order, or None if none would pay.

    Full columns are faster as dense if there are many. If norms would cancel, it pays to set apart any number of full
    or large columns, because the rest can then use float32 and need not be checked for cancellation.
    """
    cancels, values_per_row = spread > FLOAT32_SPREAD, X.nnz / X.shape[0]
    least = 1 if cancels else costs.MIXED_FEATURES
    if not (kernel.is_distance and is_on("mixed")) or (values_per_row < least and not cancels):
        return None
    chosen = _full_columns(points, X.shape[0])
    if cancels:
        large = np.abs(X.data) > (FLOAT32_SPREAD / 2 / kernel.gamma) ** (1 / kernel.norm)
        both = np.union1d(chosen, X.indices[large])
        if len(both) <= costs.MIXED_FEATURES + values_per_row:
            chosen = both
    return chosen.astype(np.intp) if len(chosen) >= least else None


def _full_columns(points: Points, n_rows: int) -> Indices:
    """Return the columns that nearly every row of a sample uses, unless they hold only ones."""
    rows = np.arange(0, n_rows, max(1, n_rows // costs.MIXED_SAMPLE_ROWS), dtype=np.intp)
    values, columns, _ = points.take(rows, np.int32)
    used = np.sort(columns[values != 1])
    # Sorting puts a column's uses together, so a full one is found at both ends of a run of this length.
    later = used[math.ceil(costs.MIXED_DENSITY * len(rows)) - 1 :]
    return np.unique(later[later == used[: len(later)]])
