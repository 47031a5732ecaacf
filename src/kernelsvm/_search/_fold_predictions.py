"""What many fitted models would answer on a fold's test rows, without making the models."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._prediction.expansion import SLAB_ENTRIES, Expansion
from kernelsvm._training.decision_function import DecisionFunction
from kernelsvm._types import Floats, Indices


def values_by_slab(
    K: KernelMatrix, functions: list[DecisionFunction], rows: Indices, n_jobs: int | None
) -> Iterator[Floats]:
    """Yield every function's values on some of the rows at a time. Kernel values are computed once for them all."""
    expansion = _joint_expansion(K, functions)
    step = max(1, SLAB_ENTRIES // len(functions))
    for start in range(0, len(rows), step):
        yield expansion.values(K.X[rows[start : start + step]], n_jobs)


def _joint_expansion(K: KernelMatrix, functions: list[DecisionFunction]) -> Expansion:
    """Return the functions as outputs of one expansion, over the union of their support vectors."""
    intercepts = np.array([function.intercept for function in functions])
    if functions[0].w is not None:
        return Expansion.linear(np.array([function.w for function in functions]), intercepts)
    rows, coef = np.concatenate([f.support for f in functions]), np.concatenate([f.coef for f in functions])
    is_support = np.bincount(rows, minlength=K.X.shape[0]) > 0
    support, starts = np.flatnonzero(is_support), np.cumsum([0] + [len(f.coef) for f in functions])
    weights = sp.csr_array((coef, (is_support.cumsum() - 1)[rows], starts), shape=(len(functions), len(support)))
    centres = support if K.kernel.is_precomputed else K.X[support]
    return Expansion(K.kernel, centres, weights, intercepts)
