"""A set of points under a kernel, and the fastest accurate way to compute that kernel on them."""

import copy
import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.columns import Gram
from kernelsvm._kernels.functions import Kernel
from kernelsvm._kernels.linear_columns import LinearGram
from kernelsvm._kernels.points import Points
from kernelsvm._kernels.tiles.binary import FlagTiler, are_flags
from kernelsvm._kernels.tiles.integer import Grid, GridTiler, find_grid
from kernelsvm._kernels.tiles.inverted_index import InvertedTiler, can_invert
from kernelsvm._kernels.tiles.sparse import SparseTiler
from kernelsvm._kernels.tiles.tiler import CalledTiler, DenseTiler, StoredTiler, Tiler
from kernelsvm._runtime.core import Team
from kernelsvm._types import Floats, Indices, Matrix

LOG2_E = math.log2(math.e)

# Sparse tiles win below this density, on rows wide enough for the zeros to matter.
SPARSE_DENSITY = 0.35
SPARSE_FEATURES = 48
DENSITY_SAMPLE = 256  # rows that suffice to judge density; with fewer, converting does not pay

PRODUCT_KERNELS = ("poly", "rbf", "sigmoid")  # not linear, which has its own shortcut in float64
GRID_FEATURES = 48  # with fewer, the products are too small a part of the work to be worth converting for

# The spread is the largest gamma * norm. Forming distances from norms loses about that factor in accuracy.
SINGLE_SPREAD = 128
DOUBLE_SPREAD = 1e3
SINGLE_RANGE = 1e10  # magnitudes within this factor of 1 keep float32 clear of overflow and underflow
LARGEST_KERNEL = 1e280  # leaves room to sum weighted values
CALLABLE_SAMPLE = 64  # rows that gauge the size of a callable kernel


class Formula(NamedTuple):
    """K(x, z) = link(scale * metric(x, z) + shift(x) + shift(z)), with shift(x) = norm_weight * norm(x) + offset."""

    metric: str
    link: str
    scale: float = 1.0
    norm_weight: float = 0.0
    offset: float = 0.0
    degree: int = 1


def as_form(X: Matrix, sparse: bool) -> Matrix:
    """Return X as a CSR matrix or as an array."""
    if sparse != isinstance(X, np.ndarray):
        return X
    return sp.csr_array(Points(X).compress(), shape=X.shape) if sparse else X.toarray()


def _is_better_sparse(X: Matrix) -> bool:
    n, d = X.shape
    if d < SPARSE_FEATURES:
        return False
    if not isinstance(X, np.ndarray):
        return bool(X.nnz <= SPARSE_DENSITY * n * d)
    if n < DENSITY_SAMPLE:
        return False
    sample = X[:: n // DENSITY_SAMPLE]
    return bool(np.count_nonzero(sample) <= SPARSE_DENSITY * sample.size)


class Space:
    """Points and a kernel, ready to give blocks of the kernel matrix.

    Parameters
    ----------
    kernel : Kernel
    X : Matrix
        Checked input, or the square kernel matrix if it is precomputed.
    centre_linear : bool
        Centre dense points under the linear kernel too. That changes K, but not K v where v sums to zero.

    Attributes
    ----------
    X : Matrix
        The points, dense or sparse as computes faster.
    centre : ndarray or None
        What is subtracted from dense points.
    norms : ndarray
        Of the centred points: squared, except for sparse points under the laplacian kernel.
    lengths : ndarray
        Bounds such that ``|K[i, j]| <= lengths[i] * lengths[j]``; estimates for a kernel given by the user.
    allows_single : bool
        Whether float32 gives kernel values to within a few roundings.
    """

    def __init__(self, kernel: Kernel, X: Matrix, centre_linear: bool = False) -> None:
        self.kernel, self.X = kernel, X
        self.sparse = self.allows_single = False
        self.centre: Floats | None = None
        self._matrix: Points | None = None
        self._grid: Grid | None = None
        self._special_tiler: Callable[[], Tiler] | None = None  # unlike the others, it cannot take new points
        if kernel.name == "callable":
            sample = X[:: max(1, X.shape[0] // CALLABLE_SAMPLE)]
            self.lengths = np.full(X.shape[0], math.sqrt(np.abs(kernel.call(sample, sample)).max()))
        elif kernel.name == "precomputed":
            self.points = Points(X)
            self.lengths = np.sqrt(np.abs(X.diagonal()), dtype=np.float64)
            self.allows_single = X.dtype == np.float32 and in_single_range(float(self.lengths.max()) ** 2)
        else:
            self._measure(centre_linear)

    def _measure(self, centre_linear: bool) -> None:
        kernel = self.kernel
        radial = kernel.name in ("rbf", "laplacian")
        self.sparse = _is_better_sparse(self.X)
        self.X = as_form(self.X, self.sparse)
        self.points = Points(self.X)
        if not self.sparse:
            centred = radial or (centre_linear and kernel.name == "linear")
            self.centre = self.points.mean() if centred else np.zeros(self.X.shape[1])
        self.norms = self.points.norms(self.centre, absolute=kernel.name == "laplacian")
        largest = float(self.norms[self.norms.argmax()])
        self._spread = kernel.gamma * largest
        if kernel.name == "laplacian" and not self.sparse:
            self._spread = kernel.gamma * math.sqrt(self.X.shape[1] * largest)
        self._refuse_overflow(largest)
        self.allows_single = in_single_range(largest) and in_single_range(kernel.gamma)
        if kernel.name == "linear":
            self.lengths = np.sqrt(self.norms)
        elif kernel.name == "poly":
            self.lengths = (kernel.gamma * self.norms + abs(kernel.coef0)) ** (kernel.degree / 2)
            self.allows_single &= in_single_range(float(self.lengths.max()) ** 2)
        else:
            self.lengths = np.ones(len(self.norms))
            # Direct differences of dense points lose only the square root of the spread.
            direct = kernel.name == "rbf" and not self.sparse
            self.allows_single &= self._spread <= (SINGLE_SPREAD**2 if direct else SINGLE_SPREAD)

    def _refuse_overflow(self, largest_norm: float) -> None:
        kernel = self.kernel
        base = self._spread + abs(kernel.coef0)
        too_steep = kernel.name == "poly" and kernel.degree * math.log(max(base, 1)) > math.log(LARGEST_KERNEL)
        if too_steep or not (largest_norm < LARGEST_KERNEL and self._spread < LARGEST_KERNEL):
            advice = "Scale X, or lower gamma or degree." if too_steep else "Scale X."
            raise ValueError(f"The {kernel.name} kernel overflows on these features. {advice}")

    def tiler(self, single: bool = False) -> Tiler:
        """Make a source of kernel values, in float32 if `single`."""
        kernel = self.kernel
        if kernel.name == "callable":
            return CalledTiler(lambda sources, targets: kernel.call(self.X[sources], self.X[targets]))
        if kernel.name == "precomputed":
            return StoredTiler(self.points, single)
        cancels = self._cancels(single)
        if self.sparse:
            return SparseTiler(self.points, single, self._formula(direct=False), cancels and not single)
        assert self.centre is not None
        direct = cancels or kernel.name == "laplacian"
        # Differences of the values as given are exact where centring would round.
        centre = np.zeros_like(self.centre) if direct and not single else self.centre
        return DenseTiler(self.points, single, self._formula(direct), centre)

    def _formula(self, direct: bool) -> Formula:
        kernel = self.kernel
        rate = kernel.gamma * LOG2_E
        match kernel.name:
            case "rbf":
                return Formula("squared", "exp2", -rate) if direct else Formula("product", "exp2", 2 * rate, -rate)
            case "laplacian":
                return Formula("absolute", "exp2", -rate) if direct else Formula("overlap", "exp2", rate, -rate)
            case "poly":
                return Formula("product", "power", kernel.gamma, offset=kernel.coef0 / 2, degree=kernel.degree)
            case "sigmoid":
                return Formula("product", "tanh", kernel.gamma, offset=kernel.coef0 / 2)
        return Formula("product", "identity")

    @cached_property
    def exposure(self) -> Floats:
        """The relative size of each point's rounding errors."""
        return self.lengths * (1 + self.kernel.gamma * self.norms) if self.kernel.gamma else self.lengths

    @property
    def has_normal(self) -> bool:
        """Whether the kernel is linear, and a dense weight vector is no larger than the data."""
        return self.kernel.name == "linear" and (not self.sparse or self.X.shape[1] <= self.X.nnz)

    def stored(self, team: Team) -> "Space":
        """Return a twin that computes the whole kernel matrix now, and from then on only reads it."""
        twin, rows = copy.copy(self), np.arange(self.X.shape[0])
        twin._matrix, twin.allows_single = Points(self.gram(rows, team).rows(rows)), False
        return twin

    def gram(self, targets: Indices | None, team: Team, single: bool = False) -> Gram:
        """Make the columns `targets` of the kernel matrix. One thread at a time may use the result."""
        if self._matrix is not None:
            return Gram(StoredTiler(self._matrix, single), team, targets)
        if single and self._special_tiler:
            return Gram(self._special_tiler(), team, targets)
        return (LinearGram if self.has_normal and not single else Gram)(self.tiler(single), team, targets)

    def study(self, team: Team, last: "Space | None" = None) -> None:
        """Look for a form in the points that makes float32 grams faster. `last` may have studied the same ones."""
        if self.kernel.name not in PRODUCT_KERNELS or not self.allows_single or self._cancels(single=True):
            return
        formula = self._formula(direct=False)
        if self.centre is not None:
            if self.X.shape[1] < GRID_FEATURES:
                return
            known = last._grid if last and last.X is self.X and last.kernel.name == self.kernel.name else None
            self._grid = known or find_grid(self.X, self.centre, team)
            self._special_tiler = partial(GridTiler, self._grid, formula) if self._grid else None
        elif are_flags(self.X):
            self._special_tiler = partial(FlagTiler, self.points, formula, self.norms)
        elif can_invert(self.X):
            self._special_tiler = partial(InvertedTiler, self.points, formula, self.norms, team)

    def _cancels(self, single: bool) -> bool:
        """Whether distances formed from norms would lose too many digits."""
        return self.kernel.name in ("rbf", "laplacian") and self._spread > (SINGLE_SPREAD if single else DOUBLE_SPREAD)


def in_single_range(value: float) -> bool:
    """Tell whether a magnitude is safe to compute with in float32."""
    return 1 / SINGLE_RANGE <= value <= SINGLE_RANGE
