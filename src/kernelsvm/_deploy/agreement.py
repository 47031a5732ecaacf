"""The check that a converted model predicts as the original does.

A conversion reads or writes scikit-learn's private attributes, which any release of it may change.
"""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._base.sparse import RETURNED_CSR
from kernelsvm._deploy.parts import Parts
from kernelsvm._kernels.forms import as_form
from kernelsvm._runtime.imports import import_late
from kernelsvm._types import Matrix

# Values may differ by this share of the largest. That is far above rounding, and far below any mistake of layout.
VALUE_TOLERANCE = 1e-6
# scikit-learn couples probabilities by an iteration that it stops early.
PROBABILITY_TOLERANCE = 0.02
# scikit-learn computes these kernels only between dense rows.
DENSE_KERNELS = ("chi2",)


def require_same_predictions(ours: Any, theirs: Any, job: str) -> None:
    """Raise `ValueError` unless our model and scikit-learn's agree on rows near the centres."""
    parts = Parts.of(ours, job)
    X = as_libsvm_takes(parts.probe_rows())
    if parts.row_scaling or parts.model.expansion.kernel.name in DENSE_KERNELS:
        X = as_form(X, sparse=False)
    X = parts.row_scaling.undo(X) if parts.row_scaling else X
    values = parts.model.values(parts.row_scaling.apply(X) if parts.row_scaling else X, None)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        try:
            method = _first_difference(parts, ours, theirs, X, values)
        except (AttributeError, TypeError) as error:
            method = f"predict ({error})"
    if method:
        raise ValueError(
            f"{job} cannot convert this {type(parts.estimator).__name__}: with scikit-learn "
            f"{import_late('sklearn').__version__}, the result differs from the original in {method}."
        )


def as_libsvm_takes(X: Matrix) -> Matrix:
    """Return X in float64 and, if it is sparse, with 32-bit indices."""
    if not sp.issparse(X):
        return np.ascontiguousarray(X, dtype=np.float64)
    return RETURNED_CSR((X.data.astype(np.float64), X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)


def _first_difference(parts: Parts, ours: Any, theirs: Any, X: Any, values: Any) -> str | None:
    """Name a method whose results differ. `values` are those of our functions at X."""
    model = parts.model
    rounding = VALUE_TOLERANCE * (np.abs(values).max() + np.abs(model.expansion.intercept).max())
    if model.readout.outputs in ("target", "targets"):
        expected = ours.predict(X)
        found = np.reshape(theirs.predict(X), expected.shape)
        slope = parts.target_scaling.factor if parts.target_scaling else 1
        return None if np.allclose(found, expected, VALUE_TOLERANCE, slope * rounding) else "predict"

    # Rounding may tip a vote whose value is next to zero, and the votes are part of the classes' scores.
    is_clear = np.abs(values).min(axis=1) > rounding
    expected, found = ours.decision_function(X), theirs.decision_function(X)
    if found.shape != expected.shape or not np.allclose(found[is_clear], expected[is_clear], 0, rounding + 1e-12):
        return "decision_function"
    if model.readout.outputs == "classes" and values.shape[1] > 1:
        is_clear &= np.diff(np.sort(values)[:, -2:])[:, 0] > rounding
    if (theirs.predict(X) != model.readout.predictions(values))[is_clear].any():
        return "predict"
    has_probabilities = model.sigmoids is not None and hasattr(ours, "predict_proba")
    if has_probabilities and not np.allclose(theirs.predict_proba(X), ours.predict_proba(X), 0, PROBABILITY_TOLERANCE):
        return "predict_proba"
    return None
