"""Copies of fitted estimators that hold other centres. They may share arrays with the originals."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._base.estimator import fitted_model
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._prediction.linear import LinearExpansion
from kernelsvm._types import Indices, Matrix
from kernelsvm.svm._base import SupportVectorMachine
from kernelsvm.svm._fitted import FittedSVM


def count_centres(estimator: Any) -> int:
    """Return how many support vectors, training rows or weight vectors an estimator holds."""
    if isinstance(estimator, SupportVectorMachine):
        return len(estimator.support_)
    centres: Matrix = getattr(estimator, "X_fit_", fitted_model(estimator).expansion.centres)
    return int(centres.shape[0])


def centre_classes(estimator: Any) -> Indices | None:
    """Return the number of each support vector's class, if the estimator votes among pairs."""
    if fitted_model(estimator).readout.outputs != "pairs":
        return None
    return np.repeat(np.arange(len(estimator.n_support_)), estimator.n_support_)


def ties_centres_to_pairs(estimator: Any) -> bool:
    """Tell whether a centre can serve only the pairs of its own class, as in LIBSVM's layout."""
    return isinstance(estimator, SupportVectorMachine) and estimator.dual_coef_.shape[0] < len(estimator.intercept_)


def with_centres(estimator: Any, kept: Indices, expansion: Expansion) -> Any:
    """Return a copy that predicts with `expansion`, whose centres are the `kept` ones of the estimator's own."""
    if isinstance(estimator, SupportVectorMachine):
        classes = centre_classes(estimator)
        return _svm_with(estimator, expansion, estimator.support_[kept], None if classes is None else classes[kept])
    result = copy.copy(estimator)
    result.X_fit_ = expansion.centres
    result.dual_coef_ = np.ascontiguousarray(expansion.weights.toarray().T).reshape(-1, *estimator.dual_coef_.shape[1:])
    result.intercept_ = expansion.intercept if np.ndim(estimator.intercept_) else float(expansion.intercept[0])
    return result


def with_only_weights(estimator: Any) -> Any | None:
    """Return a copy of a linear model that holds just its weight vectors, unless those are no smaller."""
    if not isinstance(estimator, SupportVectorMachine):
        result = copy.copy(estimator)
        for name in "X_fit_", "dual_coef_":
            vars(result).pop(name, None)
        return result
    fitted = FittedSVM.of(estimator)
    n_functions = len(fitted.intercept)
    if n_functions >= len(fitted.support):
        return None
    # Each weight vector stands as a support vector of its pair's first class.
    classes = None if fitted.classes is None else np.triu_indices(len(fitted.classes), 1)[0]
    return _svm_with(estimator, LinearExpansion(fitted.weight_vectors(), fitted.intercept), None, classes)


def _svm_with(estimator: Any, expansion: Expansion, support: Indices | None, classes: Indices | None) -> Any:
    """Lay out an expansion whose centres are grouped by their `classes`."""
    old, m = FittedSVM.of(estimator), expansion.centres.shape[0]
    n_classes = len(old.n_support)
    n_support = np.array([m]) if classes is None else np.bincount(classes, minlength=n_classes)
    if classes is None or not ties_centres_to_pairs(estimator):
        dual_coef = expansion.weights.toarray()
    else:
        entries, dual_coef = expansion.weights.tocoo(), np.zeros((n_classes - 1, m))
        first, second = (side[entries.row] for side in np.triu_indices(n_classes, 1))
        dual_coef[np.where(classes[entries.col] == first, second - 1, first), entries.col] = entries.data
    new = replace(
        old,
        support=np.arange(m, dtype=np.int32) if support is None else support,
        vectors=_like(expansion.centres, old.vectors),
        n_support=n_support.astype(np.int32),
        dual_coef=_like(dual_coef, old.dual_coef),
        intercept=expansion.intercept,
        w=None,
        squared_norms=None if classes is None else np.full(len(old.intercept), np.nan),
    )
    result = copy.copy(estimator)
    result.__setstate__(new.attributes())
    return result


def _like(X: Matrix, other: Matrix) -> Matrix:
    """Make X sparse or dense as another matrix is. Fingerprints stay bytes."""
    if sp.issparse(other):
        return type(other)(X)
    return X if isinstance(X, np.ndarray) else X.toarray()
