"""The one-class SVM."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kernelsvm._prediction.readout import Readout
from kernelsvm._types import Floats, Indices
from kernelsvm.svm import _late as late
from kernelsvm.svm._base import SupportVectorMachine


class OneClassSVM(SupportVectorMachine):
    """Outlier detector that encloses most of the training rows.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]: an upper bound on the fraction of outliers, and a lower bound on that of support vectors.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, max_time, n_jobs, warm_start
        As in `SVC`.

    Attributes
    ----------
    dual_coef_ : ndarray or sparse matrix of shape (1, n_SV)
    intercept_, n_support_ : ndarray of shape (1,)
    n_iter_ : int
    support_, support_vectors_, coef_, fit_report_, fit_status_, shape_fit_, n_features_in_, feature_names_in_
        As in `SVC`.
    offset_ : ndarray of shape (1,)
        What `decision_function` subtracts from `score_samples`.

    Examples
    --------
    >>> from kernelsvm import OneClassSVM
    >>> OneClassSVM(gamma=0.1).fit([[-1], [0], [0.5], [1]]).predict([[0], [9]]).tolist()
    [1, -1]
    """

    __module__ = "kernelsvm"
    _estimator_type = "outlier_detector"

    nu: float

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str | ArrayLike = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        max_time: float | None = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_initial(locals())

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 0 drops the row, and an integer weight repeats it.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight)

    def _plan(self, y: Any, n_rows: int, weights: Floats | None) -> "late.plan.FitPlan":
        return late.plan.plan_single(np.ones(n_rows), weights)

    def _formulation(self) -> "late.formulations.Formulation":
        return late.formulations.OneClass(self.nu)

    def _readout(self, attributes: Mapping[str, Any]) -> Readout:
        return Readout("inliers")

    @property
    def offset_(self) -> Floats:
        """What `decision_function` subtracts from `score_samples`."""
        self._require_fit()
        return -self.intercept_

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return a value that is positive for inliers.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._values(X)[:, 0]

    def score_samples(self, X: ArrayLike) -> Floats:
        """Return `decision_function` without its offset.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.decision_function(X) + self.offset_

    def predict(self, X: ArrayLike) -> Indices:
        """Return -1 where `decision_function` is negative, and otherwise 1.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._predict(X)

    def fit_predict(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Indices:
        """Fit the model, and label the same rows.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.fit(X, y, sample_weight).predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "outlier_detector"
        return tags
