"""Checks on data, made once at the door. Inputs are never modified.

Some messages contain phrases that scikit-learn's estimator checks look for.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._base.sparse import canonical_csr
from kernelsvm._base.symmetry import asymmetry
from kernelsvm._exceptions import DataConversionWarning, WrongTypeError, warn
from kernelsvm._kernels.frame_rows import FrameRows
from kernelsvm._kernels.functions import kernel_class
from kernelsvm._kernels.points import Points
from kernelsvm._runtime.threads import make_threads
from kernelsvm._types import Array, Floats, Matrix

MAX_FEATURES = 2**31 - 1  # column numbers are 32-bit
MAX_ROWS = 2**30 - 1  # and so are the solver's variables, two to a row in regression

# The most by which K[i, j] and K[j, i] may differ, relative to K's largest entry. Float32's rounding stays within it.
ASYMMETRY = 1e-5

_FLOAT64, _FLOAT32 = np.dtype(np.float64), np.dtype(np.float32)
_BYTES = {np.dtype(bool), np.dtype(np.uint8)}


def check_matrix(X: Any, name: str = "X") -> Matrix:
    """Return X as a finite, non-empty `Matrix`, copying only if its form must change."""
    X = _as_matrix(X, name)
    if not Points(X).all_finite():
        refuse_non_finite(X, name)
    return X


def _as_matrix(X: Any, name: str) -> Matrix:
    if type(X) is not np.ndarray and sp.issparse(X):
        check_shape(X.shape, name)
        return canonical_csr(X, name)
    X = _real_array(X, name)
    check_shape(X.shape, name)
    return X if X.flags.c_contiguous and X.flags.aligned else np.array(X, order="C")


def check_shape(shape: tuple[int, ...], name: str) -> None:
    """Refuse the shape of anything but a matrix with values, within the limits."""
    if len(shape) != 2:
        raise ValueError(
            f"{name} must be 2-dimensional, but has shape {shape}. Reshape your data with reshape(-1, 1) "
            "if it has one feature, or reshape(1, -1) if it is one sample."
        )
    if not (0 < shape[0] <= MAX_ROWS and 0 < shape[1] <= MAX_FEATURES):
        for size, unit, most in zip(shape, ("sample", "feature"), (MAX_ROWS, MAX_FEATURES), strict=True):
            if not size:
                raise ValueError(f"{name} is empty: 0 {unit}(s) (shape={shape}) while a minimum of 1 is required.")
            if size > most:
                raise ValueError(f"{name} has {size:,} {unit}s, but the limit is {most:,}.")


def _real_array(values: Any, name: str) -> Array:
    """Convert to a float32 or float64 array."""
    if type(values) is np.ndarray and (values.dtype is _FLOAT64 or values.dtype is _FLOAT32):
        return values
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values. Fill or drop them.")
    try:
        array = np.asarray(values)
        if array.dtype == object and hasattr(values, "to_numpy") and hasattr(values, "isna"):
            array = values.to_numpy(na_value=np.nan)
        if array.dtype.kind not in "cmM":
            return array.astype(np.float32 if array.dtype == np.float32 else np.float64, copy=False)
    except (TypeError, ValueError) as error:
        failure = WrongTypeError if isinstance(error, TypeError) else ValueError
        raise failure(f"{name} must be a rectangular array of numbers: {error}") from None
    kind = "Complex data" if array.dtype.kind == "c" else "Dates and times are"
    raise ValueError(f"{kind} not supported: {name} must hold real numbers.")


def refuse_non_finite(values: Any, name: str) -> None:
    """Raise the error for values that hold NaN or infinity, which says where."""
    if sp.issparse(values):
        entries = values.tocoo()
        first = np.isfinite(entries.data).argmin()
        place, value = (entries.row[first], entries.col[first]), entries.data[first]
    else:
        place = np.unravel_index(np.isfinite(values).argmin(), values.shape)
        value = values[place]
    where = ", ".join(f"{axis} {index}" for axis, index in zip(("row", "column"), place, strict=False))
    raise ValueError(f"Input {name} contains {'NaN' if np.isnan(value) else 'infinity'}, first at {where}.")


def check_in_either_order(X: Any) -> Matrix:
    """Do as `check_matrix`, but leave column-major values where they are. Those of a data frame usually lie so."""
    X = kept_sparse(X)
    if not (type(X) is np.ndarray or hasattr(X, "dtypes")):
        return check_matrix(X)
    X = _real_array(X, "X")
    is_kept = X.ndim == 2 and X.flags.fnc and X.flags.aligned
    return X if is_kept and Points(X.T).all_finite() else check_matrix(X)


def kept_sparse(X: Any) -> Any:
    """Return a pandas frame of sparse columns, whose gaps are zeros, as a sparse matrix, and anything else as it is."""
    if not (hasattr(X, "iloc") and X.ndim == 2 and X.size and hasattr(X, "sparse")):
        return X
    dtypes = set(X.dtypes)
    return X.astype(type(dtypes.pop())(np.float64, 0.0)).sparse.to_coo() if all(map(_omits_zeros, dtypes)) else X


def _omits_zeros(dtype: Any) -> bool:
    gap = getattr(dtype, "fill_value", None)
    return np.isscalar(gap) and gap == 0 and dtype.subtype.kind in "biuf"


def check_kernel_input(X: Any, kernel: Any) -> Matrix:
    """Check X as the given kernel takes it."""
    if callable(kernel) and not sp.issparse(X):
        return _rows_for_callable(X)
    kind = kernel_class(kernel)
    if kind.is_precomputed and sp.issparse(X):
        raise WrongTypeError("Sparse precomputed kernels are not supported. Pass X.toarray().")
    if kernel and kind.is_builtin and not kind.is_linear and (fingerprints := _binary_bytes(X)) is not None:
        return fingerprints
    return check_matrix(X)


def _binary_bytes(X: Any) -> Array | None:
    """Return X as uint8 if it is an array or a data frame of bytes that are all 0 or 1."""
    dtypes = {X.dtype} if type(X) is np.ndarray else set(X.dtypes) if hasattr(X, "iloc") and X.ndim == 2 else set()
    if not dtypes or not dtypes <= _BYTES:
        return None
    check_shape(X.shape, "X")
    array = np.asarray(X)
    array = np.ascontiguousarray(array.view(np.uint8) if array.dtype == bool else array, dtype=np.uint8)
    return array if array.max() <= 1 else None


def _rows_for_callable(X: Any) -> Matrix:
    """Return X in a form whose rows can be taken, with its values untouched. Only the kernel knows what they mean."""
    if isinstance(X, list | tuple) and not _is_table(X):
        X = as_objects(X)
    elif hasattr(X, "get_columns") and any(dtype.is_temporal() for dtype in X.dtypes):
        # NumPy would turn the dates of a Polars frame into numbers.
        X = FrameRows(X)
    elif hasattr(X, "dtypes") and len(X.shape) == 2 and np.asarray(X.head(1)).dtype.kind not in "biuf":
        # NumPy also makes objects of numbers that lie beside flags, or that may be missing.
        is_numeric = all(getattr(dtype, "kind", "O") in "biuf" for dtype in X.dtypes)
        X = _real_array(X, "X") if is_numeric else FrameRows(X)
    elif not isinstance(X, FrameRows | np.ma.MaskedArray):
        X = np.asarray(X)
        # The strings in a vector become Python's own.
        X = X.astype(object) if X.ndim == 1 and X.dtype.kind in "SU" else X
    check_shape((X.shape[0], math.prod(X.shape[1:])) if X.ndim else (), "X")
    return X


def as_objects(items: Sequence[Any]) -> Array:
    """Return a vector of the items as they are, even if they are lists."""
    return np.fromiter(items, dtype=object, count=len(items))


def _is_table(X: Any) -> bool:
    try:
        return np.asarray(X, dtype=np.float64).ndim == 2
    except (TypeError, ValueError):
        return False


def check_training_input(X: Any, kernel: Any) -> Matrix:
    """Check the X given to `fit`. The values of a precomputed kernel are left to `check_precomputed`."""
    if not kernel_class(kernel).is_precomputed or sp.issparse(X):
        return check_kernel_input(X, kernel)
    K = _as_matrix(X, "X")
    if K.shape[0] != K.shape[1]:
        check_matrix(K)
        raise ValueError(f"A precomputed kernel must be a square matrix, but X has shape {K.shape}.")
    return K


def check_precomputed(K: Matrix, kernel: Any, n_jobs: int | None) -> None:
    """Refuse a precomputed kernel that is not finite and symmetric. This reads all of it, so it is the last check."""
    if not kernel_class(kernel).is_precomputed:
        return
    # The largest entry is nearly always on the diagonal, and then one pass shows that K is finite and symmetric.
    limit = ASYMMETRY * float(np.abs(K.diagonal()).max())
    with np.errstate(over="ignore", invalid="ignore"):
        difference = asymmetry(K, limit, make_threads(n_jobs))
    if difference <= limit < math.inf:
        return
    check_matrix(K)
    if not difference <= ASYMMETRY * float(max(K.max(), -K.min())):
        raise ValueError(
            "A precomputed kernel must be symmetric, but K[i, j] differs from K[j, i]. Its rows and columns must be "
            "the same samples in the same order. If they are, pass (K + K.T) / 2."
        )


def require_target(y: Any) -> None:
    """Refuse a y that is missing or sparse."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if type(y) is not np.ndarray and sp.issparse(y):
        raise ValueError("y cannot be sparse. Pass y.toarray().")


def one_per_row(y: Array, n_rows: int, many: bool = False) -> Array:
    """Return y as a vector of the right length, or also as a matrix if `many`."""
    if y.ndim == 2 and y.shape[1] == 1 and not many:
        warn("A column-vector y was passed when a 1d array was expected. Pass y.ravel().", DataConversionWarning)
        y = y.ravel()
    if y.ndim != 1 and not (many and y.ndim == 2 and y.shape[1]):
        raise ValueError(f"y should be a 1d array{' or have a column per target' * many}, but has shape {y.shape}.")
    if len(y) != n_rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(y)}.")
    return y


def check_targets(y: Any, n_rows: int, many: bool = False) -> Floats:
    """Return finite float64 regression targets: a vector, or also a matrix if `many`."""
    require_target(y)
    y = np.ascontiguousarray(one_per_row(_real_array(y, "y"), n_rows, many), dtype=np.float64)
    if not np.isfinite(y).all():
        refuse_non_finite(y, "y")
    return y


def check_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """Return non-negative float64 weights, not all zero, or None if none were given."""
    if sample_weight is None:
        return None
    weights = _real_array(sample_weight, "sample_weight").astype(np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} samples.")
    if not np.isfinite(weights).all():
        refuse_non_finite(weights, "sample_weight")
    if weights.min() < 0:
        raise ValueError(f"sample_weight cannot be negative, but is {weights.min():g} at row {weights.argmin()}.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero, so there is nothing to fit.")
    return weights


def feature_names(X: Any) -> Array | None:
    """Return the column names of a data frame or an Arrow table, unless none of them is text."""
    if type(X) is np.ndarray:
        return None
    return text_names(X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", None))


def text_names(names: Any) -> Array | None:
    """Return some names as text, unless there are none or none of them is text."""
    if names is None or not any(isinstance(name, str) for name in names):
        return None
    return np.array(list(map(str, names)), dtype=object)


def check_same_names(given: Array, fitted: Array) -> None:
    """Refuse columns whose names differ from those seen in `fit`."""
    if len(given) == len(fitted) and (given == fitted).all():
        return
    message = "The feature names should match those that were passed during fit.\n"
    unseen, missing = sorted(set(given) - set(fitted)), sorted(set(fitted) - set(given))
    for title, names in (("unseen at fit time", unseen), ("seen at fit time, yet now missing", missing)):
        if names:
            shown = names[:5] + ["..."] * (len(names) > 5)
            message += f"Feature names {title}:\n" + "".join(f"- {name}\n" for name in shown)
    if not unseen and not missing:
        message += "Feature names must be in the same order as they were in fit.\n"
    raise ValueError(message)
