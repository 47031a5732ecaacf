"""The scaling and the output of LIBSVM's svm-scale.

Each feature is mapped linearly so that its least value becomes `lower` and its greatest `upper`. Absent entries count
as zeros, and a feature without a range (constant, or unseen in training) is dropped.
"""

from __future__ import annotations

import math
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kernelsvm._base.sparse import canonical_csr
from kernelsvm.io._rows import format_rows

# Scaling can make sparse data dense, so output is produced this many entries at a time.
BLOCK_ENTRIES = 1 << 20


class Interval(NamedTuple):
    """The linear map of [minimum, maximum] onto [lower, upper]. The first two may be arrays."""

    minimum: Any
    maximum: Any
    lower: float
    upper: float

    def take(self, positions: NDArray) -> Interval:
        """The maps of some of the features."""
        return self._replace(minimum=self.minimum[positions], maximum=self.maximum[positions])

    def apply(self, values: NDArray) -> NDArray:
        """Map values, in svm-scale's order of operations so that they round alike."""
        with np.errstate(all="ignore"):
            span = self.maximum - self.minimum
            scaled = self.lower + (self.upper - self.lower) * (values - self.minimum) / span
        scaled = np.where(values == self.minimum, self.lower, np.where(values == self.maximum, self.upper, scaled))
        if not (np.isfinite(scaled).all() and np.isfinite(span).all()):
            raise ValueError("scaling gives a value that is not finite: a range is empty or too wide for float64")
        return scaled


class Ranges(NamedTuple):
    """What a range file holds.

    `x` has a minimum and a maximum for each of `columns`, which ascend. Column 0 has `first_index` in files.
    """

    columns: NDArray
    x: Interval
    y: Interval | None
    first_index: int = 1

    def counted_from(self, first_index: int) -> Ranges:
        """Return the same ranges for a matrix whose column 0 has another index."""
        columns = self.columns + self.first_index - first_index
        kept = np.flatnonzero(columns >= 0)
        return Ranges(columns[kept], self.x.take(kept), self.y, first_index)


def find_ranges(
    X: Any, y: NDArray | None, lower: float = -1.0, upper: float = 1.0, y_limits: tuple[float, float] | None = None
) -> Ranges:
    """Measure dense or sparse training data. The targets are scaled only if `y_limits` is given."""
    X = _finite_csr(X)
    check_limits(lower, upper)
    if X.shape[0] == 0:
        raise ValueError("there are no rows to scale")
    columns, positions, counts = np.unique(X.indices, return_inverse=True, return_counts=True)
    minimum = np.where(counts < X.shape[0], 0.0, np.inf)
    maximum = np.where(counts < X.shape[0], 0.0, -np.inf)
    np.minimum.at(minimum, positions, X.data)
    np.maximum.at(maximum, positions, X.data)
    targets = None
    if y_limits is not None:
        check_limits(*y_limits)
        if y is None or y.dtype.kind not in "iuf":
            raise ValueError("only numeric labels can be scaled")
        targets = Interval(float(y.min()), float(y.max()), *y_limits)
    return without_constants(columns, Interval(minimum, maximum, lower, upper), targets)


def unseen_indices(X: Any, ranges: Ranges) -> NDArray:
    """The indices of features that are non-zero in `X` but have no range, which svm-scale warns about."""
    X = _finite_csr(X)
    return np.setdiff1d(X.indices[X.data != 0], ranges.columns) + ranges.first_index


def scale_targets(y: NDArray, ranges: Ranges) -> NDArray:
    """Scale `y` if the ranges have a y section."""
    if ranges.y is None:
        return y
    if y.dtype.kind not in "iuf":
        raise ValueError("only numeric labels can be scaled")
    return ranges.y.apply(y)


def scale_features(X: Any, ranges: Ranges) -> csr_array:
    """Scale dense or sparse `X`, which may be narrower or wider than the training data."""
    X = _finite_csr(X)
    n_rows, n_ranges = X.shape[0], len(ranges.columns)
    known = np.isin(X.indices, ranges.columns)
    rows = np.repeat(np.arange(n_rows), np.diff(X.indptr))[known]
    positions, values = np.searchsorted(ranges.columns, X.indices[known]), X.data[known]

    # Only features whose zeros become non-zero are made dense.
    filled = _filled_positions(ranges)
    in_filled = np.isin(positions, filled)
    dense = np.zeros((n_rows, len(filled)))
    dense[rows[in_filled], np.searchsorted(filled, positions[in_filled])] = values[in_filled]
    rows = np.concatenate([rows[~in_filled], np.repeat(np.arange(n_rows), len(filled))])
    positions = np.concatenate([positions[~in_filled], np.tile(filled, n_rows)])
    values = ranges.x.take(positions).apply(np.concatenate([values[~in_filled], dense.ravel()]))

    n_features = max(X.shape[1], int(ranges.columns[-1]) + 1 if n_ranges else 0)
    scaled = csr_array((values, (rows, ranges.columns[positions])), shape=(n_rows, n_features))
    scaled.eliminate_zeros()
    scaled.sort_indices()
    return scaled


def write_scaled(X: Any, y: NDArray, ranges: Ranges, stream: IO[bytes]) -> int:
    """Scale the data and write it as svm-scale does. Return the number of entries written."""
    if y.dtype.kind not in "iuf":
        raise ValueError("a file in LIBSVM format needs numeric labels")
    X, y = _finite_csr(X), scale_targets(y, ranges)
    entries_per_row = len(_filled_positions(ranges)) + X.nnz // max(X.shape[0], 1) + 1
    step = BLOCK_ENTRIES // entries_per_row + 1
    n_written = 0
    for start in range(0, X.shape[0], step):
        block = scale_features(X[start : start + step], ranges)
        heads = (f"{label:.17g}" for label in y[start : start + step].tolist())
        stream.writelines(format_rows(heads, block, first_index=ranges.first_index, number="{:g}".format, end=" \n"))
        n_written += block.nnz
    return n_written


def check_limits(lower: float, upper: float) -> tuple[float, float]:
    """Return the limits to scale to, if they are usable."""
    if not -math.inf < lower < upper < math.inf:
        raise ValueError(f"the limits must be finite with lower below upper, got {lower:g} and {upper:g}")
    return lower, upper


def without_constants(columns: NDArray, x: Interval, y: Interval | None) -> Ranges:
    """Return the ranges of the columns that vary."""
    varying = np.flatnonzero(x.minimum != x.maximum)
    return Ranges(columns[varying].astype(np.int64), x.take(varying), y)


def _filled_positions(ranges: Ranges) -> NDArray:
    return np.flatnonzero(ranges.x.apply(np.zeros(len(ranges.columns))))


def _finite_csr(X: Any) -> csr_array:
    X = canonical_csr(X, "X")
    if not np.isfinite(X.data).all():
        raise ValueError("cannot scale data that contains NaN or infinity")
    return X
