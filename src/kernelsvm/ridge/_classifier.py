"""`RidgeClassifier` and `RidgeClassifierCV`: ridge regression on 1 for a row's own class, and -1 for the others."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernelsvm._base.scores import accuracy
from kernelsvm._base.supervised import Classifier
from kernelsvm._base.validation import check_weights
from kernelsvm._prediction.readout import Readout
from kernelsvm._types import Array, Floats
from kernelsvm.ridge._base import RidgeModel
from kernelsvm.ridge._ridge import GivenAlpha
from kernelsvm.ridge._ridge_cv import ChosenAlpha
from kernelsvm.ridge._targets import Targets, check_indicators, class_targets


class OneVsRest(Classifier, RidgeModel):
    """A ridge model that predicts the class with the largest output, or every label whose output is positive."""

    class_weight: Any
    n_jobs: int | None
    classes_: Array

    def _targets(self, y: Any, n_rows: int, sample_weight: Any) -> Targets:
        return class_targets(y, n_rows, sample_weight, self.class_weight)

    def _readout(self, attributes: Mapping[str, Any], is_vector: bool) -> Readout:
        classes = np.asarray(attributes["classes_"])
        return Readout("labels" if attributes.get("_is_multilabel") else "classes", classes)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the value of each class's regression.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            For a precomputed kernel, the kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            Two classes share one value, which is positive for the second.
        """
        model, data = self._model_and_queries(X)
        return model.readout.decision_values(model.values(data, self.n_jobs))

    def predict(self, X: ArrayLike) -> Array:
        """Predict the classes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            For a precomputed kernel, the kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,), or of 0 and 1 with a column per label if y had those
        """
        model, data = self._model_and_queries(X)
        return model.predict(data, self.n_jobs)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of `predict`. A row with several labels must have them all right.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
        """
        if not self.__dict__.get("_is_multilabel"):
            return super().score(X, y, sample_weight)
        predicted = self.predict(X)
        if (y := check_indicators(y, len(predicted))).shape != predicted.shape:
            raise ValueError(f"y has shape {y.shape}, but the predictions have shape {predicted.shape}.")
        return accuracy(y, predicted, check_weights(sample_weight, len(y)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class RidgeClassifier(OneVsRest, GivenAlpha):
    """Classification by `Ridge`, with a target of 1 or -1 for each class. One solve serves all the classes.

    Parameters
    ----------
    alpha : float or array-like of shape (n_classes,), default=1.0
    kernel, gamma, degree, coef0, n_centers, random_state
        As in `Ridge`.
    fit_intercept, solver, positive, copy_X, tol, max_iter, n_jobs
        As in `Ridge`.
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's rows. "balanced" gives every class the same total.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_, dual_coef_, intercept_, X_fit_, gamma_, solver_, n_iter_, n_features_in_, feature_names_in_
        As in `Ridge`, with a target for each class. Two classes have a single target, which is 1 for the second.

    Examples
    --------
    >>> from kernelsvm import RidgeClassifier
    >>> RidgeClassifier(kernel="rbf").fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[4.5]]).tolist()
    ['b']
    """

    __module__ = "kernelsvm"

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        kernel: str | Callable[[Any, Any], Any] = "linear",
        gamma: str | float | ArrayLike = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        solver: str = "auto",
        positive: bool = False,
        copy_X: bool = True,
        n_centers: int | None = None,
        tol: float = 1e-8,
        max_iter: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.solver = solver
        self.positive = positive
        self.copy_X = copy_X
        self.n_centers = n_centers
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs


class RidgeClassifierCV(OneVsRest, ChosenAlpha):
    """`RidgeClassifier`, with alpha and optionally gamma chosen by exact leave-one-out cross-validation.

    Parameters
    ----------
    alphas : array-like of shape (n_alphas,), default=(0.1, 1.0, 10.0)
    kernel, gamma, gammas, degree, coef0, fit_intercept, n_centers, store_cv_results, random_state, n_jobs
        As in `RidgeCV`.
    class_weight : dict or "balanced", optional
        As in `RidgeClassifier`. It weighs the scores too.
    cv : int, scikit-learn splitter or iterable of (train, test) indices, optional
        Refit on these folds, in place of leave-one-out. An integer gives stratified folds.
    scoring : str or callable, optional
        As in `RidgeCV`. By default it is minus the mean squared error of the targets, or with `cv` the accuracy.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    alpha_, gamma_, best_score_, mse_path_
        As in `RidgeCV`.
    cv_results_ : ndarray of shape (n_samples, n_targets, n_alphas)
        As in `RidgeCV`.
    coef_, dual_coef_, intercept_, X_fit_, solver_, n_iter_, n_features_in_, feature_names_in_
        As in `RidgeClassifier`.

    Examples
    --------
    >>> from kernelsvm import RidgeClassifierCV
    >>> RidgeClassifierCV(alphas=[0.01, 100]).fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).alpha_
    0.01
    """

    __module__ = "kernelsvm"
    _plain = RidgeClassifier

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        kernel: str | Callable[[Any, Any], Any] = "linear",
        gamma: str | float | ArrayLike = "scale",
        gammas: ArrayLike | None = None,
        degree: int = 3,
        coef0: float = 0.0,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        n_centers: int | None = None,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
        store_cv_results: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alphas = alphas
        self.kernel = kernel
        self.gamma = gamma
        self.gammas = gammas
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.n_centers = n_centers
        self.cv = cv
        self.scoring = scoring
        self.store_cv_results = store_cv_results
        self.random_state = random_state
        self.n_jobs = n_jobs
