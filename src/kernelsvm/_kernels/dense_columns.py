"""Which columns of sparse points are better computed as dense. See tiles/mixed.pyx."""

import numpy as np

from kernelsvm._kernels.functions import FLOAT32_SPREAD, Kernel
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Indices, Matrix


def choose_dense_columns(kernel: Kernel, X: Matrix, spread: float) -> Indices | None:
    """Return the columns to set apart from the CSR matrix X, in order, or None if no choice would pay.

    Full columns are faster as dense if there are many. If norms would cancel, it pays to set apart any number of full
    or large columns, because the rest can then use float32 and need not be checked for cancellation.
    """
    cancels, values_per_row = spread > FLOAT32_SPREAD, X.nnz / X.shape[0]
    least = 1 if cancels else costs.MIXED_FEATURES
    if not (kernel.is_distance and is_on("mixed")) or (values_per_row < least and not cancels):
        return None
    chosen = _full_columns(X)
    if cancels:
        large = np.abs(X.data) > (FLOAT32_SPREAD / 2 / kernel.gamma) ** (1 / kernel.norm)
        both = np.union1d(chosen, X.indices[large])
        if len(both) <= costs.MIXED_FEATURES + values_per_row:
            chosen = both
    return chosen.astype(np.intp) if len(chosen) >= least else None


def _full_columns(X: Matrix) -> Indices:
    """Return the columns that nearly every row of a sample uses, unless they hold only ones."""
    rows = range(0, X.shape[0], max(1, X.shape[0] // costs.MIXED_SAMPLE_ROWS))
    places = np.concatenate([np.arange(X.indptr[row], X.indptr[row + 1]) for row in rows])
    columns, uses = np.unique(X.indices[places[X.data[places] != 1]], return_counts=True)
    return columns[uses >= costs.MIXED_DENSITY * len(rows)]
