"""What many fitted models would answer on a fold's test rows, without making the models."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._prediction.expansion import SLAB_ENTRIES, Expansion
from kernelsvm._prediction.linear import LinearExpansion
from kernelsvm._training.function_table import INTERCEPT, FunctionTable
from kernelsvm._training.plan import FitPlan, Pairs
from kernelsvm._types import Array, Floats, Indices, Matrix


def values_by_slab(expansion: Expansion, X: Matrix, n_jobs: int | None) -> Iterator[Floats]:
    """Yield every function's values on some of the rows at a time."""
    step = max(1, SLAB_ENTRIES // len(expansion.intercept))
    for start in range(0, X.shape[0], step):
        yield expansion.values(X[start : start + step], n_jobs)


def joint_expansion(K: KernelMatrix, plan: FitPlan, tables: list[FunctionTable]) -> Expansion:
    """Return the functions as outputs of one expansion, so that kernel values are computed once for them all."""
    intercepts = np.concatenate([table.figures[:, INTERCEPT] for table in tables])
    if tables[0].w:
        w = np.array([table.w[index] for table in tables for index in range(len(plan.subproblems))])
        return LinearExpansion(w, intercepts)
    is_support = np.logical_or.reduce([table.coef.any(axis=0) for table in tables])
    support, places, columns, ends = _layout(plan, is_support)
    values, indices, counts = [], [], [np.zeros(1, np.intp)]
    for table in tables:
        coef = table.coef.take(places)
        (terms,) = (coef != 0).nonzero()
        values.append(coef.take(terms))
        indices.append(columns.take(terms))
        counts.append(np.diff(terms.searchsorted(ends), prepend=0))
    arrays = np.concatenate(values), np.concatenate(indices), np.concatenate(counts).cumsum()
    weights = sp.csr_array(arrays, shape=(len(intercepts), len(support)))
    return Expansion(K.kernel, support if K.kernel.is_precomputed else K.X[support], weights, intercepts)


def _layout(plan: FitPlan, is_support: Array) -> tuple[Indices, Indices, Indices, Indices]:
    """Return the support vectors' rows, and list the coefficients that they could have, function by function.

    The lists give each one's place in a table's flattened `coef`, its support vector, and where each function's end.
    Support vectors are grouped by class, so that a function's lie in few tiles.
    """
    if not isinstance(pairs := plan.subproblems, Pairs):
        (support,) = is_support.nonzero()
        return support, support, np.arange(len(support)), np.array([len(support)])
    support, starts = pairs.by_class(is_support)
    # A function has a stretch of coefficients for each of its two classes.
    own, other = pairs.classes.ravel(), pairs.classes[:, ::-1].ravel()
    sizes = np.diff(starts)[own]
    ends = sizes.cumsum()
    columns = np.arange(ends[-1]) + (starts[own] + sizes - ends).repeat(sizes)
    places = ((other - (other > own)) * len(is_support)).repeat(sizes) + support[columns]
    return support, places, columns, ends[1::2]
