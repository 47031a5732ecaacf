"""Folds for cross-validation."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._base.parameters import NONE, Rule, integer
from kernelsvm._exceptions import warn
from kernelsvm._kernels.frame_rows import FrameRows
from kernelsvm._types import Array, Floats, Indices, Matrix

CV_RULE = (
    NONE
    | integer(lambda value: value >= 2, "at least 2")
    | Rule(
        lambda value: not isinstance(value, str) and (hasattr(value, "split") or isinstance(value, Iterable)),
        "a splitter, or (train, test) pairs",
    )
)


class Fold(NamedTuple):
    """The rows to train on, which may repeat, and the rows to score."""

    train: Indices
    test: Indices

    def weights(self, n_rows: int, sample_weights: Floats | None) -> Floats:
        """Return every row's weight in training, which is zero if it is held out."""
        counts = np.bincount(self.train, minlength=n_rows).astype(np.float64)
        return counts if sample_weights is None else counts * sample_weights

    def split(self, X: Matrix, precomputed: bool) -> tuple[Matrix, Matrix]:
        """Return the training and the test rows of X: of a precomputed kernel, only their training columns."""
        if precomputed:
            return X[np.ix_(self.train, self.train)], X[np.ix_(self.test, self.train)]
        return X[self.train], X[self.test]


def rows_as_given(given: Any, X: Matrix, rows: Indices) -> Any:
    """Return some rows for the user's scorer: of a pandas or Polars frame if that was `given`, or else of X."""
    is_frame = hasattr(given, "iloc") or (hasattr(given, "dtypes") and hasattr(given, "clone"))
    return FrameRows(given)[rows].frame if is_frame else X[rows]


def make_folds(cv: Any, X: Any, y: Array | None, groups: Any, n_rows: int, stratify: bool) -> list[Fold]:
    """Return the folds of a number, a splitter, or pairs of indices: the same ones as scikit-learn."""
    if cv is None or isinstance(cv, Integral):
        if groups is not None:
            raise ValueError("groups needs a cv that uses them, such as scikit-learn's GroupKFold.")
        n_folds = 5 if cv is None else int(cv)
        if n_folds > n_rows:
            raise ValueError(f"Cannot make {n_folds} folds of n_samples={n_rows} rows.")
        fold_of = _stratified(y, n_folds) if stratify and y is not None else _consecutive(n_rows, n_folds)
        return [Fold(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in range(n_folds)]
    pairs = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    folds = [Fold(*_rows_of(pair, n_rows)) for pair in pairs]
    if not folds:
        raise ValueError("cv gave no folds. Is it an iterator that has been used up?")
    return folds


def shuffled_folds(y: Array, n_folds: int, stratify: bool, seed: int) -> list[Fold]:
    """Return the command line's folds. Files are often sorted, so the rows are shuffled."""
    if len(y) < n_folds:
        raise ValueError(f"{n_folds} folds need as many rows, but there are {len(y)}")
    rows = np.arange(len(y), dtype=np.intp)
    order = np.random.default_rng(seed).permutation(rows)
    order = order[np.argsort(y[order], kind="stable")] if stratify else order
    return [Fold(np.delete(rows, order[k::n_folds]), order[k::n_folds]) for k in range(n_folds)]


def _consecutive(n_rows: int, n_folds: int) -> Indices:
    return np.sort(np.arange(n_rows) % n_folds)


def _stratified(y: Array, n_folds: int) -> Indices:
    """Deal the rows out class by class, in order of first appearance, then keep each class's folds consecutive."""
    _, first, labels, counts = np.unique(y, return_index=True, return_inverse=True, return_counts=True)
    if counts.max() < n_folds:
        raise ValueError(f"Cannot make {n_folds} folds: the largest class has only {counts.max()} rows.")
    if counts.min() < n_folds:
        warn(f"The smallest class has only {counts.min()} rows, fewer than the {n_folds} folds.", UserWarning)
    by_class = np.argsort(first[labels], kind="stable")
    dealt = np.arange(len(y)) % n_folds
    fold_of = np.empty(len(y), np.intp)
    fold_of[by_class] = dealt[np.lexsort((dealt, first[labels][by_class]))]
    return fold_of


def _rows_of(pair: Any, n_rows: int) -> list[Indices]:
    try:
        train, test = pair
        rows = np.arange(n_rows, dtype=np.intp)
        parts = [rows[np.asarray(part)] if len(part) else rows[:0] for part in (train, test)]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"cv must give (train, test) pairs of row numbers: {error}") from None
    if any(part.ndim != 1 or not len(part) for part in parts):
        raise ValueError("cv gave a fold whose training or test rows are empty, or not a flat list.")
    return parts
