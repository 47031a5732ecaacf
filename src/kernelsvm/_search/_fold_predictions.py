"""What many fitted models would answer on a fold's test rows, without making the models."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._prediction.expansion import SLAB_ENTRIES, Expansion
from kernelsvm._training.function_table import FunctionTable
from kernelsvm._types import Floats, Indices


def values_by_slab(K: KernelMatrix, tables: list[FunctionTable], rows: Indices, n_jobs: int | None) -> Iterator[Floats]:
    """Yield every function's values on some of the rows at a time. Kernel values are computed once for them all."""
    expansion = _joint_expansion(K, tables)
    step = max(1, SLAB_ENTRIES // len(expansion.intercept))
    for start in range(0, len(rows), step):
        yield expansion.values(K.X[rows[start : start + step]], n_jobs)


def _joint_expansion(K: KernelMatrix, tables: list[FunctionTable]) -> Expansion:
    """Return the functions as outputs of one expansion, over the union of their support vectors."""
    intercepts, n_functions = np.concatenate([table.figures["intercept"] for table in tables]), len(tables[0].figures)
    if tables[0].w:
        w = np.array([table.w[index] for table in tables for index in range(n_functions)])
        return Expansion.linear(w, intercepts)
    functions, rows, coef = zip(*(table.terms() for table in tables), strict=True)
    outputs = np.concatenate([numbers + k * n_functions for k, numbers in enumerate(functions)])
    term_rows = np.concatenate(rows)
    is_support = np.bincount(term_rows, minlength=K.X.shape[0]) > 0
    support, columns = np.flatnonzero(is_support), (is_support.cumsum() - 1)[term_rows]
    weights = sp.csr_array((np.concatenate(coef), (outputs, columns)), shape=(len(intercepts), len(support)))
    centres = support if K.kernel.is_precomputed else K.X[support]
    return Expansion(K.kernel, centres, weights, intercepts)
