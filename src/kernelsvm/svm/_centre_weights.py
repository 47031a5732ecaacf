"""From weights on the features of some centres to a fitted model, and from an earlier model to such weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.frame_rows import as_given
from kernelsvm._kernels.functions import Kernel
from kernelsvm._kernels.nystrom import Basis
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._primal.problem import Control
from kernelsvm._training.plan import FitPlan
from kernelsvm._types import Array, Floats, Indices, Matrix
from kernelsvm.svm._fitted import FittedSVM


def comparable(last: Expansion | None, kernel: Kernel, count: int, X: Matrix) -> Expansion | None:
    """Return the last fit, if it has this kernel, so many functions and the features of X."""
    wanted = kernel, count, X.shape[1:]
    return last if last and (last.kernel, len(last.intercept), last.centres.shape[1:]) == wanted else None


def warm_starts(
    basis: Basis, T: Floats, last: Expansion | None, count: int, control: Control
) -> Sequence[Floats | None]:
    """Return the weights of the functions that agree with the last fit's at the centres, if that fit is comparable."""
    if not (last := comparable(last, basis.kernel, count, basis.centres)):
        return [None] * count
    values = last.values(basis.centres, control.threads.size) - last.intercept
    return list(np.column_stack([np.einsum("ip,ij->pj", values, T[: len(values), : len(values)]), last.intercept]))


def lay_out(
    basis: Basis,
    T: Floats,
    W: Floats,
    support: Indices,
    labels: Any,
    plan: FitPlan,
    shape: tuple[int, ...],
    iterations: Array,
) -> FittedSVM:
    """Return the model whose weights on the features are W. The centres are the rows `support`, with these labels."""
    codes = np.zeros(len(support), np.intp) if plan.classes is None else plan.classes.searchsorted(labels)
    order = np.lexsort((support, codes))
    n_support = np.bincount(codes, minlength=1 if plan.classes is None else len(plan.classes)).astype(np.int32)
    vectors, m = as_given(basis.centres[order]), len(support)
    dual_coef = np.einsum("pj,ij->pi", W[:, :m], T[order, :m], order="C")
    if sp.issparse(vectors):
        dual_coef = type(vectors)(dual_coef)
    elif isinstance(vectors, np.ndarray) and vectors.dtype == np.float32:
        vectors = vectors.astype(np.float64)
    support = support[order].astype(np.int32 if shape[0] <= np.iinfo(np.int32).max else np.int64)
    fitted = FittedSVM(basis.kernel, shape, support, vectors, n_support, dual_coef, W[:, -1].copy(), iterations)
    if plan.classes is not None:
        fitted.classes, fitted.class_weights = plan.classes, plan.class_weights
        fitted.squared_norms = (W[:, :-1] ** 2).sum(axis=1)
    return fitted
