"""The geometry of a fitted classifier: how wide its margins are, and where rows lie against them."""

import numpy as np
from numpy.typing import ArrayLike

from kernelsvm._base.estimator import fitted_model
from kernelsvm._base.labels import check_labels
from kernelsvm._base.scores import in_one_unit
from kernelsvm._types import Array, Floats
from kernelsvm.svm._base import SupportVectorMachine


class Margins(SupportVectorMachine):
    """The methods of SVC and NuSVC that measure margins."""

    classes_: Array
    _squared_norms: Floats

    @property
    def margin_(self) -> float | Floats:
        """The distance ``1 / |w|`` from the boundary to each margin, in feature space. Per pair, past two classes."""
        expansion = fitted_model(self).expansion
        is_stored = expansion.kernel.is_precomputed or not len(self.support_)
        squared_norms = self._squared_norms if is_stored else expansion.squared_norms(self.n_jobs)
        # The margin is infinite if w is zero, and NaN if an indefinite kernel gives w no real length.
        with np.errstate(divide="ignore", invalid="ignore"):
            margins = 1 / np.sqrt(squared_norms)
        return float(margins[0]) if len(self.classes_) == 2 else margins

    def functional_margin(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Return ``y f(x)``, with y as -1 or 1: positive on the right side, and 1 on the margin.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Labels from `classes_`.

        Returns
        -------
        ndarray of shape (n_samples,) or, for more than two classes, (n_samples, n_pairs)
            NaN where a row belongs to neither class of a pair.
        """
        values = self._values(X)
        labels, classes = in_one_unit(check_labels(y, len(values)), np.asarray(self.classes_))
        is_class = labels[:, None].astype(object) == classes.astype(object)
        if not is_class.any(axis=1).all():
            stranger = labels.tolist()[is_class.any(axis=1).argmin()]
            raise ValueError(f"y has the label {stranger!r}, which is not among the classes {classes.tolist()}.")
        first, second = np.triu_indices(len(self.classes_), 1)
        margins = np.where(is_class[:, first], values, np.where(is_class[:, second], -values, np.nan))
        return margins[:, 0] if len(self.classes_) == 2 else margins

    def geometric_margin(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Return ``y f(x) / |w|``: the signed distance from the boundary, in feature space.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)

        Returns
        -------
        ndarray
            Shaped like `functional_margin`.
        """
        with np.errstate(invalid="ignore"):
            return self.functional_margin(X, y) * self.margin_

    def slack(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Return ``max(0, 1 - y f(x))``, the hinge loss.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)

        Returns
        -------
        ndarray
            Shaped like `functional_margin`.
        """
        return np.maximum(0, 1 - self.functional_margin(X, y))
