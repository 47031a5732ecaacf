"""What can be left out of K when the kernel is narrow, so that most of its values are next to zero."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.cells import Axes
from kernelsvm._kernels.functions import Kernel
from kernelsvm._kernels.local_columns import BELOW_ROUNDING, LocalColumns
from kernelsvm._kernels.points import Points
from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import PANEL_SIZE, Threads
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Array, Floats, Indices, Matrix

# A term this much smaller than the largest weight is a sixteenth of what float32 loses in adding that weight.
BELOW_FLOAT32_ROUNDING = 2.0**-28
# Distance is bounded along at most this many columns, which is also how many bits name an island.
MOST_AXES = 64
# A panel of rows is compared with half as many others. Taking them in steps of this prime spreads both sets over X.
SAMPLE_ROWS, SAMPLE_STEP = PANEL_SIZE * 3 // 2, 37


def narrow_columns(kernel: Kernel, X: Matrix, sparse: bool) -> Indices | None:
    """Return the columns that keep most pairs of points too far apart to matter, or None if there are none.

    Skipping needs dense points. If X would be faster `sparse`, it must earn more than that loses.
    """
    n, d = X.shape
    if n < costs.NARROW_ROWS or not (kernel.is_distance and kernel.length_suits_float32 and is_on("skipping")):
        return None
    if sparse and d > costs.NARROW_SPARSE_FEATURES:
        return None
    sample = _embedded_rows(kernel, X, np.arange(SAMPLE_ROWS) * SAMPLE_STEP % SAMPLE_ROWS * (n // SAMPLE_ROWS))
    columns = np.arange(d, dtype=np.intp)
    if d > MOST_AXES:
        with np.errstate(over="ignore", invalid="ignore"):
            columns = np.sort(np.argsort(-sample.var(axis=0))[:MOST_AXES])
    axes = Axes(kernel.formula(direct=True), columns, sample[0, columns] * kernel.is_radial)
    if axes.share_above(Points(sample), costs.NARROW_LEVEL) > costs.NARROW_SHARE:
        return None
    if not sparse:
        return columns
    sample = _embedded_rows(kernel, X, np.arange(0, n, n // costs.NARROW_ROWS))
    dense_cycles = d * costs.FEATURE_CYCLES["product"] + costs.LINK_CYCLES
    sparse_cycles = np.count_nonzero(sample) / len(sample) * costs.BINARY_VALUE_CYCLES + costs.BINARY_ROW_CYCLES
    return columns if axes.unskipped_share(Points(sample), costs.NARROW_LEVEL) * dense_cycles < sparse_cycles else None


def _embedded_rows(kernel: Kernel, X: Matrix, rows: Indices) -> Floats:
    return kernel.embed(np.asarray(X[rows] if isinstance(X, np.ndarray) else X[rows].toarray(), np.float64))


@dataclass
class Locality:
    """Sums over the dense `points` of a narrow kernel. Each method gives None where skipping would not pay.

    Attributes
    ----------
    read : callable
        It turns new rows into points like these.
    make_tiler : callable
        It is told whether the tiler should work in float32.
    """

    kernel: Kernel
    axes: Axes
    points: Points
    read: Callable[[Array], Points]
    make_tiler: Callable[[bool], Tiler]

    def columns(self, targets: Indices, threads: Threads, float32: bool) -> LocalColumns | None:
        """Make columns of K that only form sums."""
        return self._columns(self.points, targets, threads, float32, costs.NARROW_LEVEL, costs.SKIPPING_SHARE)

    def product(self, rows: Indices, threads: Threads, float32: bool) -> "LocalProduct | None":
        """Make K[rows, rows] for repeated products."""
        level = BELOW_FLOAT32_ROUNDING if float32 else BELOW_ROUNDING
        columns = self._columns(self.points, rows, threads, float32, level, costs.SYMMETRIC_SKIPPING_SHARE)
        return LocalProduct(columns, rows, level) if columns else None

    def sums(self, X: Array, weights: Any, threads: Threads, level: float) -> tuple[Floats, Floats] | None:
        """Return ``kernel(X, points) @ weights.T`` in float64, as `LocalColumns.multiply_many` does."""
        rows, centres = np.arange(len(X), dtype=np.intp), np.arange(weights.shape[1], dtype=np.intp)
        columns = self._columns(self.read(X), rows, threads, False, level, costs.PREDICTION_SKIPPING_SHARE)
        return columns.multiply_many(centres, weights, level) if columns else None

    def island_keys(self, rows: Indices) -> Array | None:
        """Return a number for each row, such that rows with different numbers barely affect each other.

        Each bit tells on which side of an empty band the row lies, in a column that has a wide one across its middle.
        One-hot columns do, under a narrow kernel.
        """
        if not self.kernel.is_radial:
            return None
        middles, widths = self.axes.middle_bands(self.points, rows)
        middles[self.kernel.at_distance(widths.astype(np.float64)) > costs.ISLAND_COUPLING] = np.inf
        return self.axes.sides(self.points, rows, middles) if np.isfinite(middles).any() else None

    def _columns(
        self, points: Points, targets: Indices, threads: Threads, float32: bool, level: float, most_share: float
    ) -> LocalColumns | None:
        if len(targets) < costs.SKIPPING_TARGETS:
            return None
        columns = LocalColumns(self.make_tiler(float32), threads, points, targets, self.axes, level)
        return columns if columns.cost_share <= most_share else None


class LocalProduct:
    """K[rows, rows] for repeated products, like a `SymmetricProduct` but from its near entries alone."""

    def __init__(self, columns: LocalColumns, rows: Indices, level: float) -> None:
        self._columns, self._rows, self._level = columns, rows, level

    def multiply(self, vectors: Floats, rough: bool = False) -> Floats:
        """Return vectors @ K. If float32's accuracy is enough, say `rough`."""
        level = BELOW_FLOAT32_ROUNDING if rough else self._level
        return self._columns.multiply_many(self._rows, sp.csc_array(vectors), level)[0].T
