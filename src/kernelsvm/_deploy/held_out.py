"""How well a smaller expansion agrees with a model, on rows that it was not fitted to."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kernelsvm._deploy.parts import Parts
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._prediction.model import FittedModel
from kernelsvm._prediction.votes import count_votes
from kernelsvm._types import Array, Floats, Matrix


class Agreement(NamedTuple):
    """A measured agreement, and that less its standard error.

    The first of many sizes to pass is apt to be a lucky one, so a size must pass by its `lower_bound`.
    """

    estimate: float
    lower_bound: float


class HeldOutRows:
    """Some checked rows, and what a model predicts for them.

    They are often among the model's training rows. Those that are its centres can flatter an imitation in three ways.

    - A classifier pins each free support vector to the margin, at a value of 1 or -1, whereas a new row like it could
      lie anywhere between the margins. It counts by the chance that its error would change such a row's label.
    - An outlier detector pins them to its boundary, whereas a new row like one would lie outside. Each counts as
      another of the outliers nearest to the boundary, and any left over count as changed.
    - A centre that the imitation keeps has its own term to hold it in place. It counts as no better than the centres
      that were dropped.
    """

    def __init__(self, parts: Parts, X: Matrix) -> None:
        model, self._n_jobs = parts.model, getattr(parts.estimator, "n_jobs", None)
        self._model, self._X, self.count = model, X, X.shape[0]
        self._values, self._predictions = model.values(X, self._n_jobs), model.predict(X, self._n_jobs)
        self._is_regressor = model.readout.outputs in ("target", "targets")
        self._is_on_margin = np.zeros(self._values.shape, bool)
        # Each row counts as the one that is named here, and -1 as a changed one.
        self._stand_ins = np.arange(self.count)
        self._keys, self._is_centre = _keys(X), np.zeros(self.count, bool)
        # A linear model is imitated exactly, whatever its centres.
        if not model.expansion.kernel.is_linear:
            self._is_centre = np.isin(self._keys, _keys(model.expansion.centres))
        if model.readout.outputs == "inliers":
            self._match_boundary_rows(2 * parts.estimator.tol)
        if model.readout.outputs == "pairs":
            winners = count_votes(self._values).argmax(axis=1)[:, None]
            first, second = np.triu_indices(len(model.readout.labels), 1)
            is_near_one = np.abs(np.abs(self._values) - 1) <= 2 * parts.estimator.tol
            self._is_on_margin = is_near_one & ((winners == first) | (winners == second))

    def _match_boundary_rows(self, width: float) -> None:
        """Find stand-ins for the centres within `width` of the boundary."""
        values = self._values[:, 0]
        # A fit scales its tolerance down with coefficients whose sum is below 1.
        is_pinned = self._is_centre & (np.abs(values) <= width * min(1, abs(self._model.expansion.weights.sum())))
        pinned, outliers = np.flatnonzero(is_pinned), np.flatnonzero((values < 0) & ~is_pinned)
        nearest = outliers[np.argsort(-values[outliers], kind="stable")[: len(pinned)]]
        self._stand_ins[pinned] = np.pad(nearest, (0, len(pinned) - len(nearest)), constant_values=-1)

    def why_unmeasurable(self, agreement: float) -> str | None:
        """Say why these rows could not show some agreement, if that is so."""
        # It takes this many rows to expect one changed label.
        needed = 0 if self._is_regressor or agreement == 1 else round(1 / (1 - agreement))
        if self.count < needed:
            return (
                f"it takes {2 * needed:,} rows to measure an agreement of {agreement:g}. "
                "Pass more rows, a lower agreement, or n_centers."
            )
        if (self._stand_ins < 0).mean() > (1 - agreement) / 2:
            return (
                "more of these rows are support vectors on its boundary than lie outside it. "
                "Pass rows that it was not trained on, or n_centers."
            )
        return None

    def agreement(self, expansion: Expansion) -> Agreement:
        """Measure the model with another expansion in place of its own."""
        losses = self._losses(replace(self._model, expansion=expansion))
        if self._is_centre.any():
            is_kept = self._is_centre & np.isin(self._keys, _keys(expansion.centres))
            if (is_dropped := self._is_centre & ~is_kept).any():
                losses[is_kept] = np.maximum(losses[is_kept], losses[is_dropped].mean())
        losses = np.append(losses, 1)[self._stand_ins]
        estimate = 1 - float(losses.mean())
        return Agreement(estimate, estimate - float(losses.std()) / math.sqrt(self.count))

    def _losses(self, other: FittedModel) -> Floats:
        """Return each row's part of the disagreement, such that the mean is 1 less the agreement."""
        values = other.values(self._X, self._n_jobs)
        errors = np.abs(values - self._values)
        if self._is_regressor:
            # The least spread keeps rounding from counting against the imitation of a constant.
            spread = np.maximum(self._values.std(axis=0), 1e-12 * np.abs(self._values).max(axis=0))
            return ((errors / np.where(spread > 0, spread, 1)) ** 2).mean(axis=1)
        # LIBSVM's order settles tied votes in its own way, which the readout does not know.
        has_own_ties = other.libsvm_order is not None and values.shape[1] > 1
        predictions = other.predict(self._X, self._n_jobs) if has_own_ties else other.readout.predictions(values)
        is_changed = predictions != self._predictions
        return np.clip((errors * self._is_on_margin).sum(axis=1) / 2, is_changed, 1)


def _keys(X: Matrix) -> Array:
    """Return a hash of each row, which is the same whatever type or form holds its numbers."""
    if not isinstance(X, np.ndarray):
        indices, data = X.indices.astype(np.intp), X.data.astype(np.float64)
        rows = ((indices[start:stop], data[start:stop]) for start, stop in pairwise(X.indptr.tolist()))
    elif X.dtype.kind in "biuf":
        rows = ((np.flatnonzero(row), row[row != 0].astype(np.float64)) for row in map(np.ravel, X))
    else:
        return np.array([hash(repr(row)) for row in X.tolist()])
    return np.array([hash(columns.tobytes() + values.tobytes()) for columns, values in rows])
