"""Exact training, and prediction, on Dask arrays and DataFrames.

The work runs on the current `distributed.Client` or, without one, on Dask's local scheduler.
"""

from typing import Any, TypeVar

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError("kernelsvm.dask needs Dask: pip install 'kernelsvm[dask]'") from error

from kernelsvm._base.estimator import check_params, kernel_of
from kernelsvm._kernels.functions import kernel_class
from kernelsvm.dask._predict import apply_lazily
from kernelsvm.dask._primal import fit_linear, fit_on_centres
from kernelsvm.dask._ridge import fit_ridge
from kernelsvm.dask._svm import fit_by_chunks
from kernelsvm.ridge._ridge import Ridge
from kernelsvm.svm._linear import LinearSVC, LinearSVR
from kernelsvm.svm._svc import SVC
from kernelsvm.svm._svr import SVR

__all__ = ["decision_function", "fit", "predict"]

_Model = TypeVar("_Model", bound=SVC | SVR | LinearSVC | LinearSVR | Ridge)


def fit(estimator: _Model, X: Any, y: Any, sample_weight: Any = None, *, max_support: int | None = None) -> _Model:
    """Fit an estimator, as its own `fit` would, to rows that need not fit in memory.

    Parameters
    ----------
    estimator : SVC, SVR, LinearSVC, LinearSVR or Ridge
        Not with a precomputed kernel or ``probability=True``. `Ridge` must be linear or have `n_centers`.
    X : Dask array or DataFrame of shape (n_samples, n_features)
        It is read several times, and must give the same rows in the same order each time.
    y : Dask collection or array-like of shape (n_samples,) or, for `Ridge`, (n_samples, n_targets)
        Matched to the rows of X by position, however it is split.
    sample_weight : Dask collection or array-like of shape (n_samples,), optional
    max_support : int, optional
        The most support vectors that this process may hold; an exact fit that needs more raises `ValueError`.
        By default a million, or as many as its free memory allows.

    Returns
    -------
    estimator
        The same object, fitted. `support_` counts rows from the start of X.

    Examples
    --------
    >>> import dask.array as da
    >>> import kernelsvm.dask
    >>> X = da.arange(10_000, chunks=2_500)[:, None] / 100
    >>> model = kernelsvm.dask.fit(kernelsvm.SVC(kernel="linear"), X, X[:, 0] > 70)
    >>> model.predict([[69], [71]]).tolist()
    [False, True]
    """
    if not isinstance(estimator, SVC | SVR | LinearSVC | LinearSVR | Ridge):
        name = f"the class {estimator.__name__}" if isinstance(estimator, type) else type(estimator).__name__
        raise ValueError(
            f"kernelsvm.dask.fit takes an instance of kernelsvm's LinearSVC, LinearSVR, SVC, SVR or Ridge, not {name}."
        )
    check_params(estimator)
    if kernel_class(kernel_of(estimator)).is_precomputed:
        raise ValueError("kernelsvm.dask.fit does not support kernel='precomputed'. Pass the features and a kernel.")
    if getattr(estimator, "probability", False):
        raise ValueError("kernelsvm.dask.fit does not support probability=True, which cross-validates on every row.")
    if isinstance(estimator, Ridge):
        fit_ridge(estimator, X, y, sample_weight)
    elif isinstance(estimator, LinearSVC | LinearSVR):
        fit_linear(estimator, X, y, sample_weight)
    elif estimator.n_centers is not None:
        fit_on_centres(estimator, X, y, sample_weight)
    else:
        fit_by_chunks(estimator, X, y, sample_weight, max_support)
    return estimator


def predict(model: Any, X: Any) -> Any:
    """Return ``model.predict(X)``, to be computed block by block. Each worker is sent the model once.

    Parameters
    ----------
    model : estimator
        Any fitted estimator of this package. Later changes to it do not affect the result.
    X : Dask array or DataFrame of shape (n_samples, n_features)

    Returns
    -------
    Dask array, Series or DataFrame
        An array for an array. For a DataFrame, a Series with its index, or a DataFrame if there are several outputs.
    """
    return apply_lazily(model, "predict", X)


def decision_function(model: Any, X: Any) -> Any:
    """Return ``model.decision_function(X)``, to be computed block by block.

    Parameters
    ----------
    model : estimator
        A fitted `SVC`, `NuSVC`, `LinearSVC` or `OneClassSVM`.
    X : Dask array or DataFrame of shape (n_samples, n_features)

    Returns
    -------
    Dask array, Series or DataFrame
        As in `predict`.
    """
    return apply_lazily(model, "decision_function", X)
