"""The support vector regressors."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from kernelsvm._base.parameters import Rule
from kernelsvm._base.supervised import Regressor
from kernelsvm._base.validation import check_targets
from kernelsvm._prediction.readout import Readout
from kernelsvm._types import Floats
from kernelsvm.svm import _late as late
from kernelsvm.svm._base import POSITIVE_OR_INFINITE, SVM_RULES, SupportVectorMachine


class SupportVectorRegressor(Regressor, SupportVectorMachine):
    """The base of SVR and NuSVR."""

    C: float

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel matrix, of shape (n_samples, n_samples).
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 0 drops the row, and an integer weight repeats it.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight)

    def _plan(self, y: Any, n_rows: int, weights: Floats | None) -> "late.plan.FitPlan":
        return late.plan.plan_single(check_targets(y, n_rows), weights)

    def _readout(self, attributes: Mapping[str, Any]) -> Readout:
        return Readout("target")

    def predict(self, X: ArrayLike) -> Floats:
        """Return the fitted function's values, computed in float64.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._predict(X)


class SVR(SupportVectorRegressor):
    """Support vector regression.

    Minimises ``1/2 |w|^2 + C sum max(0, |y - f(x)| - epsilon)``.

    Parameters
    ----------
    C : float, default=1.0
        The price of an error beyond `epsilon`. ``float("inf")`` allows none, and raises `NotSeparableError` if that
        cannot be met.
    epsilon : float, default=0.1
        The half-width of the tube within which errors are free. Like `tol`, it is in the units of y.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, max_time, n_jobs, warm_start
        As in `SVC`.
    n_centers, random_state
        As in `SVC`.

    Attributes
    ----------
    dual_coef_ : ndarray or sparse matrix of shape (1, n_SV)
    intercept_, n_support_ : ndarray of shape (1,)
    n_iter_ : int
    support_, support_vectors_, coef_, fit_report_, fit_status_, shape_fit_, n_features_in_, feature_names_in_
        As in `SVC`.

    Examples
    --------
    >>> from kernelsvm import SVR
    >>> SVR(kernel="linear", C=10, epsilon=0.5).fit([[0], [2]], [0, 4]).predict([[0], [2]]).round(6).tolist()
    [0.5, 3.5]
    """

    __module__ = "kernelsvm"
    _rules: ClassVar[dict[str, Rule]] = SVM_RULES | {"C": POSITIVE_OR_INFINITE}
    epsilon: float
    n_centers: int | None

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str | ArrayLike = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        max_time: float | None = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        n_centers: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._set_initial(locals())

    def _formulation(self) -> "late.formulations.Formulation":
        return late.formulations.EpsilonRegression(self.C, self.epsilon)


class NuSVR(SupportVectorRegressor):
    """Support vector regression that chooses the width of its own tube.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]: an upper bound on the fraction of rows outside the tube, and a lower bound on that of support
        vectors.
    C : float, default=1.0
        The price of an error beyond the tube.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, max_time, n_jobs, warm_start
        As in `SVC`.

    Attributes
    ----------
    dual_coef_ : ndarray or sparse matrix of shape (1, n_SV)
    intercept_, n_support_ : ndarray of shape (1,)
    n_iter_ : int
    support_, support_vectors_, coef_, fit_report_, fit_status_, shape_fit_, n_features_in_, feature_names_in_
        As in `SVC`.

    Examples
    --------
    >>> from kernelsvm import NuSVR
    >>> NuSVR(kernel="linear", C=100).fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(2).tolist()
    [7.0]
    """

    __module__ = "kernelsvm"
    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str | ArrayLike = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        max_time: float | None = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_initial(locals())

    def _formulation(self) -> "late.formulations.Formulation":
        return late.formulations.NuRegression(self.C, self.nu)
