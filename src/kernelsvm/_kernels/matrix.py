"""The kernel matrix of a set of points. Training, prediction and ridge regression all reach K through this class."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.cells import Axes
from kernelsvm._kernels.columns import KernelColumns
from kernelsvm._kernels.csr import identity
from kernelsvm._kernels.dense_columns import choose_dense_columns
from kernelsvm._kernels.dense_gram import row_products
from kernelsvm._kernels.evaluator import Evaluator
from kernelsvm._kernels.float32_bound import Float32Bound, exact_product_bound, float32_bound
from kernelsvm._kernels.forms import as_form, sampled_density
from kernelsvm._kernels.functions import Kernel, in_float32_range
from kernelsvm._kernels.linear_columns import LinearColumns
from kernelsvm._kernels.locality import Locality, LocalProduct, narrow_columns
from kernelsvm._kernels.normal_product import NormalProduct
from kernelsvm._kernels.points import Points
from kernelsvm._kernels.structure import Structure, dense_structure, sparse_structure
from kernelsvm._kernels.symmetric_product import SymmetricProduct
from kernelsvm._kernels.tiles.mixed import MixedTiler, mixed_points, split_columns
from kernelsvm._kernels.tiles.sparse import SparseTiler
from kernelsvm._kernels.tiles.tiler import CalledTiler, DenseTiler, ProductsTiler, StoredTiler, Tiler
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import Threads
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Floats, Indices, Matrix

# Kernel values up to this size leave room to add up their weighted sums.
LARGEST_KERNEL = 1e280
# If a point has this many times the mean squared norm, a linear kernel is centred on the median of so many rows.
OUTLYING_NORM, MEDIAN_SAMPLE = 20, 64
# This many rows gauge the size and the symmetry of a callable kernel's values.
CALLABLE_SAMPLE = 64
# The diagonal of a precomputed kernel is taken to bound it, if it bounds so many rows and columns within this factor.
STORED_SAMPLE = 32
DIAGONAL_SLACK = 2
# Rounding in float32 can explain a difference between K[i, j] and K[j, i] of this share of the largest value.
ASYMMETRY = 1e-5


def _is_better_sparse(X: Matrix) -> bool:
    n, d = X.shape
    if d < costs.SPARSE_FEATURES:
        return False
    if not isinstance(X, np.ndarray):
        return bool(X.nnz <= costs.SPARSE_DENSITY * n * d)
    return n >= costs.COMPRESSED_ROWS and sampled_density(X) <= costs.SPARSE_DENSITY


def _stored_bounds(K: Matrix) -> Floats:
    """Return `sqrt_diagonal` for a precomputed K. An indefinite one may need the largest value of each row."""
    roots, every = np.sqrt(np.abs(K.diagonal()), dtype=np.float64), slice(None, None, 1 + len(K) // STORED_SAMPLE)
    if (np.abs(K[every, every]) / DIAGONAL_SLACK <= roots[every, None] * roots[every]).all():
        return roots
    return np.sqrt(np.maximum(K.max(axis=1), -K.min(axis=1)), dtype=np.float64)


def _embed(kernel: Kernel, origin: Floats | None, X: Matrix) -> Matrix:
    return kernel.embed(X if origin is None else X - origin)


def _read(embed: Callable[[Matrix], Matrix] | None, dense_columns: Indices | None, X: Matrix) -> Points:
    points = Points(embed(X) if embed else X)
    return points if dense_columns is None else mixed_points(*split_columns(points, dense_columns))


class KernelMatrix:
    """K[i, j] = kernel(X[i], X[j]), whose values are computed on demand by the fastest accurate tiler.

    Parameters
    ----------
    kernel : Kernel
    X : Matrix
        Checked input, or the square kernel matrix if it is precomputed.
    centre_linear : bool
        Centre dense points under the linear kernel too. That changes K, but not K v where v sums to zero.
    as_given : bool
        Keep the points wholly dense or wholly sparse, as they are.

    Attributes
    ----------
    X : Matrix
        The points, dense or sparse as computes faster.
    embedded : Matrix
        What the kernel's formula applies to. It is X itself unless the kernel `embeds`, as with a gamma per feature.
    points : Points
        The embedded points, as compiled code reads them.
    centre : ndarray or None
        What tiles subtract from the embedded points, if they are dense.
    norms : ndarray
        Of the embedded points less the centre, in the kernel's `norm`. A 2-norm is squared.
    sqrt_diagonal : ndarray
        Bounds such that ``|K[i, j]| <= sqrt_diagonal[i] * sqrt_diagonal[j]``. For a user's kernel they are estimates.
    parts : tuple of KernelMatrix
        If sparse points have some columns set apart as dense, the matrices of those and of the rest.
    locality : Locality or None
        If the kernel is narrow on these points, the means to skip most of K. The points are then dense.
    shifts_linear : bool
        Whether the kernel is linear and the points were centred, so that a function's intercept must be put right.
    allows_float32 : bool
        Whether float32 gives kernel values to within a few roundings.
    """

    def __init__(self, kernel: Kernel, X: Matrix, centre_linear: bool = False, as_given: bool = False) -> None:
        self.kernel, self.X = kernel, X
        self.sparse = self.shifts_linear = self.allows_float32 = False
        self.centre: Floats | None = None
        self.parts: tuple[KernelMatrix, ...] = ()
        self.locality: Locality | None = None
        self._stored: Points | None = None
        self._structure: Structure | None = None
        if kernel.is_builtin:
            self._measure(centre_linear, as_given)
        elif kernel.is_precomputed:
            self._stored = Points(X)
            self.sqrt_diagonal = _stored_bounds(X)
            self.allows_float32 = X.dtype == np.float32 and in_float32_range(float(self.sqrt_diagonal.max()) ** 2)
        else:
            sample = X[:: max(1, X.shape[0] // CALLABLE_SAMPLE)]
            block = kernel.call(sample, sample)
            largest = np.abs(block).max()
            if np.abs(block - block.T).max() > ASYMMETRY * largest:
                raise ValueError("The kernel function is not symmetric: kernel(x, z) must equal kernel(z, x).")
            self.sqrt_diagonal = np.full(X.shape[0], math.sqrt(largest))

    def _measure(self, centre_linear: bool, as_given: bool) -> None:
        kernel = self.kernel
        self.sparse = sp.issparse(self.X) if as_given else _is_better_sparse(self.X)
        narrow = None if as_given else narrow_columns(kernel, self.X, self.sparse)
        self.sparse &= narrow is None
        self.X = as_form(self.X, self.sparse)
        # Scaling a feature rounds its values, which would cost digits if they lay far from the origin.
        origin = Points(self.X).middle() if kernel.feature_gammas and kernel.is_radial and not self.sparse else None
        embed = partial(_embed, kernel, origin) if kernel.embeds else None
        self.embedded = embed(self.X) if embed else self.X
        self.points = Points(self.embedded)
        if not self.sparse:
            self.shifts_linear = centre_linear and kernel.is_linear
            centred = kernel.is_radial or self.shifts_linear
            self.centre = self.points.middle() if centred else np.zeros(self.X.shape[1])
        self.norms = self.points.norms(self.centre, absolute=kernel.norm == 1)
        if self.shifts_linear and self.norms.max() > OUTLYING_NORM * self.norms.mean():
            # An outlier may have drawn the mean after it, and would then make every centred row long.
            self.centre = np.median(self.X[:: 1 + len(self.X) // MEDIAN_SAMPLE], axis=0).astype(np.float64)
            self.norms = self.points.norms(self.centre)
        longest = self.norms.argmax()
        largest_norm = float(self.norms[longest])
        self._spread = kernel.gamma * largest_norm
        if not (largest_norm < LARGEST_KERNEL and self._spread < LARGEST_KERNEL):
            raise ValueError(f"The {kernel.name} kernel overflows on these features. Scale X.")
        if math.isinf(kernel.formula(direct=False).scale):
            raise ValueError(f"The {kernel.name} kernel overflows with gamma={kernel.gamma:g}. Lower it, and scale X.")
        self.sqrt_diagonal = kernel.sqrt_diagonal(self.norms)
        if self.sqrt_diagonal[longest] > math.sqrt(LARGEST_KERNEL):
            raise ValueError(
                f"The {kernel.name} kernel overflows on these features. Scale X, or lower gamma or degree."
            )
        self.allows_float32 = (
            kernel.suits_float32(self._spread, self.norms, self.sparse)
            and in_float32_range(largest_norm ** (1 / kernel.norm))
            and ("gamma" not in kernel.parameters or kernel.length_suits_float32)
            and in_float32_range(float(self.sqrt_diagonal[longest]) ** 2)
        )
        may_split = self.sparse and not as_given
        chosen = choose_dense_columns(kernel, self.embedded, self.points, self._spread) if may_split else None
        self._read = partial(_read, embed, chosen) if embed or chosen is not None else None
        if chosen is not None:
            plain = replace(kernel, feature_gammas=())
            self.parts = tuple(KernelMatrix(plain, X, as_given=True) for X in split_columns(self.points, chosen))
            dense, rest = self.parts
            self.norms, self.allows_float32 = dense.norms + rest.norms, rest.allows_float32
        if narrow is not None and self.centre is not None:
            axes = Axes(kernel.formula(direct=True), narrow, self.centre[narrow])
            make_tiler = partial(_dense_tiler, kernel, self.points, self.centre, self._spread)
            self.locality = Locality(kernel, axes, self.points, self._read or Points, make_tiler)

    def columns(self, targets: Indices | None, threads: Threads, float32: bool = False) -> KernelColumns:
        """Make the columns `targets`, for blocks of K and products with them. One thread at a time may use them."""
        if self.has_weight_vector and self._stored is None and not float32 and is_on("weight_vector"):
            return self.linear_columns(targets, threads)
        return KernelColumns(self._own_tiler(float32), threads, targets)

    def summing_columns(self, targets: Indices, threads: Threads, float32: bool = False) -> KernelColumns:
        """Make `columns` that may be good only for products. Those of a narrow kernel skip negligible terms."""
        local = self.locality and self.locality.columns(targets, threads, float32)
        return local or self.columns(targets, threads, float32)

    def linear_columns(self, targets: Indices | None, threads: Threads) -> LinearColumns:
        """Make columns of a K that `has_weight_vector`, which also offer products with X."""
        return LinearColumns(self._computing_tiler(float32=False), threads, targets)

    def symmetric_product(
        self, rows: Indices, threads: Threads, float32: bool, store: bool, split: bool
    ) -> SymmetricProduct | LocalProduct:
        """Make K[rows, rows] for repeated products, which visit at most half of it."""
        local = self.locality and self.locality.product(rows, threads, float32)
        if local:
            return local
        # An inverted index walks a source's postings in every target, so it would compute the other half too.
        tiler = self._own_tiler(float32) if self._structure and self._structure.is_exact else self._tiler(float32)
        return SymmetricProduct(tiler, threads, rows, store, split)

    def normal_product(
        self, rows: Indices, centres: Indices, weights: Floats, threads: Threads, float32: bool
    ) -> NormalProduct:
        """Make ``K[centres, rows] diag(weights) K[rows, centres]`` for repeated products, if the kernel is built in."""
        return NormalProduct(self._computing_tiler(float32), threads, rows, centres, weights)

    def evaluator(self, weights: Any, intercept: Floats, n_ballots: int = 1) -> Evaluator:
        """Make the functions ``sum_j weights[:, j] kernel(x, X[j]) + intercept`` of new points x, in float64."""
        return Evaluator(self._tiler(float32=False), weights, intercept, self._read, None, n_ballots)

    def float32_evaluator(self, weights: Any, intercept: Floats) -> Evaluator:
        """Make a float32 `evaluator` whose votes know when rounding leaves them open, for a K that `has_bound`."""
        return self._bounded_evaluator(self._tiler(float32=True), weights, intercept, float32_bound(self, abs(weights)))

    def exact_product_evaluator(self, weights: Any, intercept: Floats, float32: bool) -> Evaluator | None:
        """Make a faster `evaluator` or `float32_evaluator`, if `detect_structure` found whole or binary points.

        It leaves other queries open.
        """
        if not (self._structure and self._structure.is_exact):
            return None
        if not float32:
            make_tiler = self._structure.float64_tiler
            return Evaluator(make_tiler(), weights, intercept, self._read, may_decline=True) if make_tiler else None
        bound = exact_product_bound(self, abs(weights), self._structure.integers)
        return self._bounded_evaluator(self._structure.float32_tiler(), weights, intercept, bound) if bound else None

    def _bounded_evaluator(self, tiler: Tiler, weights: Any, intercept: Floats, bound: Float32Bound) -> Evaluator:
        weights = sp.vstack([weights, sp.csr_array(bound.mass_weights[None])], format="csr")
        return Evaluator(tiler, weights, intercept, self._read, bound)

    @property
    def entry_cycles(self) -> float:
        """The nominal cost of one float64 value."""
        return self._tiler(float32=False).entry_cycles

    @property
    def wastes_panels(self) -> bool:
        """Whether the points are so few and wide that one panel would be several times their size."""
        if self.centre is None:
            return False
        return bool(self.X.shape[0] <= costs.FEW_POINTS and self.X.shape[1] >= costs.FEW_POINTS_FEATURES)

    @property
    def has_weight_vector(self) -> bool:
        """Whether the kernel is linear, and a dense weight vector is no larger than the data."""
        return self.kernel.is_linear and (not self.sparse or self.X.shape[1] <= self.X.nnz)

    def is_wide(self, factor: float = 1) -> bool:
        """Tell whether the points are so few and wide, by this factor, that `stored` sums over slabs of columns."""
        if self.centre is None or self.X.shape[1] < factor * max(costs.WIDE_FEATURES, self.X.shape[0]):
            return False
        kernel = self.kernel
        is_product = kernel.formula(direct=False).metric == "product" and not kernel.norms_cancel(self._spread, False)
        return is_product and len(self.X) <= costs.WIDE_ROWS and not self._structure and is_on("wide_rows")

    def largest_diagonal(self, rows: Indices) -> float:
        """Return a bound on the size of the values in K[rows, rows]."""
        return float(self.sqrt_diagonal.take(rows).max()) ** 2

    def error_scale(self, rows: Indices) -> Floats:
        """Return the relative size of the rounding errors in some rows of K."""
        gamma = self.kernel.gamma
        return self.sqrt_diagonal.take(rows) * (1 + gamma * self.norms.take(rows) if gamma else 1)

    def part(self, rows: Indices) -> "KernelMatrix":
        """Return K[rows, rows] for a radial kernel on dense points, without the columns that are constant there."""
        X = self.embedded[rows]
        varies = (X[0] != X).any(axis=0)
        varies[0] = True
        return KernelMatrix(replace(self.kernel, feature_gammas=()), X.compress(varies, axis=1))

    def stored(self, threads: Threads) -> "KernelMatrix":
        """Return a copy that computes all of its values now, and from then on only reads them."""
        result, rows = copy.copy(self), np.arange(self.X.shape[0], dtype=np.intp)
        if self.wastes_panels:
            values = self.evaluator(identity(len(rows)), np.zeros(len(rows))).values(self.X, None)
        elif self.centre is not None and self.is_wide():
            # Tiles would make two copies of X, which fit no cache.
            tiler = ProductsTiler(row_products(self.points, self.centre, threads), self.kernel.formula(direct=False))
            values = KernelColumns(tiler, threads, rows).rows(rows)
        else:
            values = self.columns(rows, threads).rows(rows)
        result._stored, result.allows_float32, result.locality = Points(values), False, None
        result._structure = None
        return result

    def detect_structure(self, threads: Threads, last: "KernelMatrix | None" = None) -> None:
        """Look for a form in the points that makes columns faster. `last` may have seen the same points."""
        if not (self.kernel.is_builtin and self.allows_float32):
            return
        if self.parts:
            dense, rest = self.parts
            rest.detect_structure(threads)
            if rest._structure:
                self._structure = Structure(partial(_mixed_tiler, dense, rest, True, rest._structure.float32_tiler))
            return
        kernel, X = self.kernel, self.embedded
        if kernel.formula(direct=False).metric != "product" or kernel.norms_cancel(self._spread, float32=True):
            return
        if self.centre is None:
            self._structure = sparse_structure(kernel, X, self.points, self.norms, threads)
        else:
            known = last._structure if last and type(last.kernel) is type(kernel) and last.embedded is X else None
            self._structure = dense_structure(kernel, X, self.centre, threads, known)

    def _own_tiler(self, float32: bool) -> Tiler:
        """Return the fastest tiler for targets that are K's own points."""
        if not self._structure:
            return self._tiler(float32)
        make_tiler = self._structure.float32_tiler if float32 else self._structure.float64_tiler
        return make_tiler() if make_tiler else self._tiler(float32)

    def _tiler(self, float32: bool) -> Tiler:
        if self._stored is not None:
            return StoredTiler(self._stored, float32)
        if self.kernel.function:
            return CalledTiler(partial(self.kernel.call, keep_float32=is_on("called_float32")), self.X)
        return self._computing_tiler(float32)

    def _computing_tiler(self, float32: bool) -> Tiler:
        if self.parts:
            dense, rest = self.parts
            return _mixed_tiler(dense, rest, float32, partial(rest._computing_tiler, float32))
        if self.centre is not None:
            return _dense_tiler(self.kernel, self.points, self.centre, self._spread, float32)
        is_careful = not float32 and self.kernel.norms_cancel(self._spread, float32)
        return SparseTiler(self.points, float32, self.kernel.formula(direct=False), is_careful)


def _dense_tiler(kernel: Kernel, points: Points, centre: Floats, spread: float, float32: bool) -> Tiler:
    # No product gives a distance in the 1-norm.
    direct = kernel.norms_cancel(spread, float32) or kernel.norm == 1
    # Differences of the values as given are exact where centring would round.
    return DenseTiler(
        points, float32, kernel.formula(direct), np.zeros_like(centre) if direct and not float32 else centre
    )


def _mixed_tiler(dense: KernelMatrix, rest: KernelMatrix, float32: bool, make_sparse: Callable[[], Tiler]) -> Tiler:
    dense_tiler = dense._computing_tiler(float32 and dense.allows_float32)
    return MixedTiler(mixed_points(dense.X, rest.X), dense_tiler, make_sparse())
