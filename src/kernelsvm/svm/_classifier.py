"""What SVC and NuSVC share: one-vs-one training, prediction and probabilities."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from kernelsvm._base.labels import check_labels
from kernelsvm._base.optional_method import OptionalMethod
from kernelsvm._base.parameters import FLAG, Rule, one_of
from kernelsvm._base.supervised import Classifier
from kernelsvm._exceptions import NotFittedError, catchable
from kernelsvm._prediction.readout import Readout
from kernelsvm._types import Array, Floats
from kernelsvm.svm import _late as late
from kernelsvm.svm._base import SVM_RULES, wants_probabilities
from kernelsvm.svm._margins import Margins

CLASSIFIER_RULES = SVM_RULES | {
    "probability": FLAG | one_of("deprecated"),
    "break_ties": FLAG,
    "decision_function_shape": one_of("ovr", "ovo"),
}


def _if_probability(method: Callable[..., Floats]) -> OptionalMethod:
    def check(estimator: Any) -> None:
        if not wants_probabilities(estimator):
            raise AttributeError(f"{method.__name__} is not available when probability=False")

    return OptionalMethod(method, check)


class SupportVectorClassifier(Classifier, Margins):
    """The base of SVC and NuSVC."""

    _rules: ClassVar[dict[str, Rule]] = CLASSIFIER_RULES

    class_weight: Any
    probability: bool
    break_ties: bool
    decision_function_shape: str
    random_state: Any

    # Only a model that must predict exactly as LIBSVM does has this.
    label_order_: Array
    probA_: Floats
    probB_: Floats

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel matrix, of shape (n_samples, n_samples).
        y : array-like of shape (n_samples,)
            Class labels of any one type.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 0 drops the row, and an integer weight repeats it.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight)

    def _plan(self, y: Any, n_rows: int, weights: Floats | None) -> "late.plan.FitPlan":
        return late.plan.plan_pairs(check_labels(y, n_rows), weights, self.class_weight)

    def _readout(self, attributes: Mapping[str, Any]) -> Readout:
        return Readout("pairs", np.asarray(attributes["classes_"]), attributes["break_ties"])

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the decision values, computed in float64.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel values against every training row.

        Returns
        -------
        ndarray
            For two classes, of shape (n_samples,) and positive for ``classes_[1]``. For more, a column per class,
            or with ``decision_function_shape="ovo"`` a column per pair of classes, positive for the pair's first.
        """
        model, data = self._model_and_queries(X)
        values = model.values(data, self.n_jobs)
        shows_pairs = self.decision_function_shape == "ovo" and values.shape[1] > 1
        return values if shows_pairs else model.readout.decision_values(values)

    def predict(self, X: ArrayLike) -> Array:
        """Return the class that wins most of its pairs.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            Ties go to the first class or, with `break_ties`, to the most confident.
        """
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        return self._predict(X)

    @_if_probability
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probability of each class. Needs ``probability=True``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With columns in the order of `classes_`. The likeliest class need not be that of `predict`.
        """
        model, data = self._model_and_queries(X)
        if not model.sigmoids:
            raise catchable(NotFittedError)("predict_proba is not available when fitted with probability=False")
        return model.probabilities(data, self.n_jobs)

    @_if_probability
    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """Return the logarithm of `predict_proba`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return np.log(self.predict_proba(X))
