"""The bases of the estimators that learn from targets: how they are scored, and what they tell scikit-learn."""

from typing import Any, Self

from numpy.typing import ArrayLike

from kernelsvm._base.estimator import UNCHANGED, Estimator
from kernelsvm._base.labels import check_labels
from kernelsvm._base.scores import accuracy, r_squared, shaped_like
from kernelsvm._base.validation import check_targets, check_weights


class Supervised(Estimator):
    """An estimator that learns from targets and can be scored against them."""

    predict: Any

    def set_score_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Ask scikit-learn's metadata routing to pass ``sample_weight`` to `score`.

        Parameters
        ----------
        sample_weight : bool, str or None
            As in `set_fit_request`.

        Returns
        -------
        self
        """
        return self._request_weights("score", sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class Classifier(Supervised):
    """An estimator that predicts class labels."""

    _estimator_type = "classifier"

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of `predict`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
        """
        predicted = self.predict(X)
        return accuracy(check_labels(y, len(predicted)), predicted, check_weights(sample_weight, len(predicted)))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


class Regressor(Supervised):
    """An estimator that predicts numbers."""

    _estimator_type = "regressor"

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the coefficient of determination, R squared, averaged over the targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
        """
        predicted = self.predict(X)
        targets = shaped_like(predicted, check_targets(y, len(predicted), many=True))
        return r_squared(targets, predicted, check_weights(sample_weight, len(predicted)))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags
