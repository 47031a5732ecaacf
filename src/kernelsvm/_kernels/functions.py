"""The kernel functions: a class for each, and the registry that finds one by name.

Other modules ask a kernel about its properties, and never compare its name. See docs/adding-a-kernel.md.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, ClassVar, NamedTuple

import numpy as np

from kernelsvm._kernels.csr import with_values
from kernelsvm._kernels.frame_rows import as_given
from kernelsvm._kernels.gamma import moments, scale_gamma
from kernelsvm._kernels.points import Points
from kernelsvm._types import Array, Floats, Matrix

LOG2_E = math.log2(math.e)

# The spread of some points is gamma times their largest norm. A distance that is formed from norms loses about that
# factor in accuracy, and these are the largest losses that each precision can afford.
FLOAT32_SPREAD = 128
FLOAT64_SPREAD = 1e3
OUTLIER_SPREAD = 1e6
# Magnitudes within this factor of 1 keep float32 clear of overflow and underflow.
FLOAT32_RANGE = 1e10


class KernelFormula(NamedTuple):
    """K(x, z) = link(scale * metric(x, z), shift(x) + shift(z)), with shift(x) = norm_weight * norm(x) + offset.

    The metrics and the links are listed in _runtime/native/primitives.h. Most links add their two arguments.
    """

    metric: str
    link: str
    scale: float = 1.0
    norm_weight: float = 0.0
    offset: float = 0.0
    degree: int = 1


@dataclass(frozen=True)
class Kernel:
    """A kernel function with every parameter resolved.

    If the user gave a gamma for each feature, those are the `feature_gammas`, and `gamma` is 1.
    """

    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Any, Any], Any] | None = None
    feature_gammas: tuple[float, ...] = ()

    # The name that users give, and the name in LIBSVM's model files if LIBSVM has this kernel.
    name: ClassVar[str]
    libsvm_name: ClassVar[str | None] = None
    # The parameters that the kernel depends on.
    parameters: ClassVar[tuple[str, ...]] = ()
    # A distance kernel falls from 1 towards 0 as points move apart. A radial one depends only on the norm of their
    # difference, so it has a value `at_distance`, and the points may be centred.
    is_distance: ClassVar[bool] = False
    is_radial: ClassVar[bool] = False
    # The p of the p-norm by which the kernel measures a point.
    norm: ClassVar[int] = 2
    takes_negatives: ClassVar[bool] = True
    # Whether `embed` scales each point to length 1.
    normalises: ClassVar[bool] = False
    is_linear: ClassVar[bool] = False
    # A built-in kernel has a `formula`. The values of the others come from the user.
    is_builtin: ClassVar[bool] = True
    is_precomputed: ClassVar[bool] = False

    def formula(self, direct: bool) -> KernelFormula:
        """Say how tiles compute the kernel. If `direct`, a distance comes from differences and not from norms."""
        raise NotImplementedError

    def sqrt_diagonal(self, norms: Floats) -> Floats:
        """Return s such that ``|K[i, j]| <= s[i] * s[j]``, given the points' norms (squared, if `norm` is 2)."""
        return np.ones(len(norms))

    def at_distance(self, distance: Floats) -> Floats:
        """Return the value of a radial kernel where embedded points are so far apart in its `norm`, not squared."""
        raise NotImplementedError

    def norms_cancel(self, spread: float, float32: bool) -> bool:
        """Tell whether distances formed from norms would lose too many digits."""
        return self.is_distance and spread > (FLOAT32_SPREAD if float32 else FLOAT64_SPREAD)

    def suits_float32(self, spread: float, norms: Floats, sparse: bool) -> bool:
        """Tell whether float32 gives kernel values to within a few roundings, given that none overflows."""
        return spread <= FLOAT32_SPREAD

    @property
    def length_suits_float32(self) -> bool:
        """Whether the length that gamma sets is in float32's safe range, so that its square is still a float32."""
        return in_float32_range(self.gamma ** (1 / self.norm))

    @property
    def embeds(self) -> bool:
        """Whether points must pass through `embed`."""
        return bool(self.feature_gammas) or not self.takes_negatives

    def embed(self, X: Matrix) -> Matrix:
        """Return the points that the `formula` applies to, and refuse those that the kernel cannot take."""
        is_dense = isinstance(X, np.ndarray)
        values = X if is_dense else X.data
        if not self.takes_negatives and values.min(initial=0) < 0:
            column = values.argmin() % X.shape[1] if is_dense else X.indices[values.argmin()]
            raise ValueError(
                f"Negative values in data: the {self.name} kernel cannot take them, "
                f"but X has {values.min():g} in column {column}."
            )
        if not self.feature_gammas:
            return X
        if len(self.feature_gammas) != X.shape[1]:
            raise ValueError(f"gamma has {len(self.feature_gammas)} values, but X has {X.shape[1]} features.")
        factors = np.array(self.feature_gammas) ** (1 / self.norm)
        with np.errstate(over="ignore"):
            return X * factors if is_dense else with_values(X, values * factors[X.indices])

    @property
    def public_gamma(self) -> float | Floats:
        """The gamma that users see: a number, or an array with a value for each feature."""
        return np.array(self.feature_gammas) if self.feature_gammas else self.gamma

    @property
    def is_positive_definite(self) -> bool:
        """Whether no kernel matrix can have a negative eigenvalue."""
        return False

    def feature_count(self, n_columns: int) -> float:
        """Return the dimension of the feature space, for points of so many columns."""
        return math.inf

    def feature_map(self, X: Floats) -> Floats:
        """Return Z such that K = Z Z', if `feature_count` is finite."""
        raise NotImplementedError

    def call(self, A: Matrix, B: Matrix, keep_float32: bool = False) -> Array:
        """Evaluate a callable kernel on two blocks of rows, and check what it returns. By default that is widened."""
        assert self.function is not None
        block = self.function(as_given(A), as_given(B))
        block = np.asarray(block.toarray() if hasattr(block, "toarray") else block)
        block = np.ascontiguousarray(block, np.float32 if keep_float32 and block.dtype == np.float32 else np.float64)
        if block.shape != (A.shape[0], B.shape[0]):
            raise ValueError(
                f"The kernel function returned shape {block.shape} for {A.shape[0]} and {B.shape[0]} rows; "
                f"it must return the matrix of kernel values, of shape {(A.shape[0], B.shape[0])}."
            )
        if not Points(block).all_finite():
            raise ValueError("The kernel function returned NaN or infinity.")
        return block

    def as_dict(self) -> dict[str, Any]:
        """Return the plain data that pickles and model files hold. `kernel_from_dict` reads it."""
        parameters = {"gamma": self.public_gamma, "degree": self.degree, "coef0": self.coef0}
        return {"name": self.name, **parameters, "function": self.function}


class Linear(Kernel):
    """K(x, z) = x.z."""

    name = libsvm_name = "linear"
    is_linear = is_positive_definite = True

    def formula(self, direct: bool) -> KernelFormula:
        return KernelFormula("product", "identity")

    def sqrt_diagonal(self, norms: Floats) -> Floats:
        return np.sqrt(norms)

    def suits_float32(self, spread: float, norms: Floats, sparse: bool) -> bool:
        # Products with the weight vector are already faster than float32 tiles would be.
        return False

    def feature_count(self, n_columns: int) -> float:
        return n_columns

    def feature_map(self, X: Floats) -> Floats:
        return X


class Polynomial(Kernel):
    """K(x, z) = (gamma x.z + coef0) ** degree."""

    name, libsvm_name = "poly", "polynomial"
    parameters = ("degree", "gamma", "coef0")

    def formula(self, direct: bool) -> KernelFormula:
        return KernelFormula("product", "power", self.gamma, offset=self.coef0 / 2, degree=self.degree)

    def sqrt_diagonal(self, norms: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (self.gamma * norms + abs(self.coef0)) ** (self.degree / 2)

    def suits_float32(self, spread: float, norms: Floats, sparse: bool) -> bool:
        return True

    @property
    def is_positive_definite(self) -> bool:
        return self.coef0 >= 0

    def feature_count(self, n_columns: int) -> float:
        # A higher degree than this would take long just to count.
        if self.coef0 < 0 or not 0 < self.degree < 4096:
            return math.inf
        return math.comb(n_columns + (self.coef0 > 0) + self.degree - 1, self.degree)

    def feature_map(self, X: Floats) -> Floats:
        """Expand the power by the multinomial theorem."""
        columns = [math.sqrt(self.gamma) * column for column in X.T.astype(np.float64)]
        columns += [np.full(len(X), math.sqrt(self.coef0))] * (self.coef0 > 0)
        monomials = [Counter(choice) for choice in combinations_with_replacement(range(len(columns)), self.degree)]
        features = np.empty((len(X), len(monomials)))
        for k, powers in enumerate(monomials):
            log_count = math.lgamma(self.degree + 1) - sum(math.lgamma(power + 1) for power in powers.values())
            features[:, k] = math.exp(log_count / 2) * math.prod(columns[j] ** power for j, power in powers.items())
        return features


class RBF(Kernel):
    """K(x, z) = exp(-gamma ||x - z||_2 ** 2)."""

    name = libsvm_name = "rbf"
    parameters = ("gamma",)
    is_distance = is_radial = is_positive_definite = True

    def formula(self, direct: bool) -> KernelFormula:
        rate = self.gamma * LOG2_E
        return KernelFormula("squared", "exp2", -rate) if direct else KernelFormula("product", "exp2", 2 * rate, -rate)

    def at_distance(self, distance: Floats) -> Floats:
        return np.exp(-self.gamma * distance**2)

    def suits_float32(self, spread: float, norms: Floats, sparse: bool) -> bool:
        if sparse:
            return spread <= FLOAT32_SPREAD
        # Direct differences lose only the square root of the spread. A few outliers may lose more, since they have
        # few neighbours, and an audit looks at them first.
        return spread <= FLOAT32_SPREAD**2 or (spread <= OUTLIER_SPREAD and self.gamma * norms.mean() <= FLOAT32_SPREAD)


class Sigmoid(Kernel):
    """K(x, z) = tanh(gamma x.z + coef0)."""

    name = libsvm_name = "sigmoid"
    parameters = ("gamma", "coef0")

    def formula(self, direct: bool) -> KernelFormula:
        return KernelFormula("product", "tanh", self.gamma, offset=self.coef0 / 2)


class Laplacian(Kernel):
    """K(x, z) = exp(-gamma ||x - z||_1)."""

    name = "laplacian"
    parameters = ("gamma",)
    is_distance = is_radial = is_positive_definite = True
    norm = 1

    def formula(self, direct: bool) -> KernelFormula:
        rate = self.gamma * LOG2_E
        return KernelFormula("absolute", "exp2", -rate) if direct else KernelFormula("overlap", "exp2", rate, -rate)

    def at_distance(self, distance: Floats) -> Floats:
        return np.exp(-self.gamma * distance)


class Matern(RBF):
    """K(x, z) = p(t) exp(-t), with t = sqrt(2 nu) r and r = sqrt(2 gamma) ||x - z||_2.

    The smoothness nu is `order` + 1/2, and p has the terms of 1 + t + t ** 2 / 3 up to that order (Rasmussen and
    Williams, Gaussian Processes for Machine Learning, section 4.2). As nu grows, the kernel tends to `RBF`.
    """

    libsvm_name: ClassVar[Any] = None
    order: ClassVar[int]

    @property
    def rate(self) -> float:
        """The factor that turns a squared distance into t ** 2."""
        return 2 * (2 * self.order + 1) * self.gamma

    def formula(self, direct: bool) -> KernelFormula:
        if direct:
            return KernelFormula("squared", "matern", -self.rate, degree=self.order)
        return KernelFormula("product", "matern", 2 * self.rate, -self.rate, degree=self.order)

    def at_distance(self, distance: Floats) -> Floats:
        t = math.sqrt(self.rate) * distance
        return (1 + (self.order >= 1) * t + (self.order >= 2) * t**2 / 3) * np.exp(-t)

    # Near zero, a smooth Matern kernel falls up to three times as fast as `RBF`, and so feels rounding that much more.
    def norms_cancel(self, spread: float, float32: bool) -> bool:
        return super().norms_cancel(3 * spread, float32)

    def suits_float32(self, spread: float, norms: Floats, sparse: bool) -> bool:
        return super().suits_float32(3 * spread, norms, sparse)


class Matern12(Matern):
    """K(x, z) = exp(-r). It has a kink at r = 0, where any error in r ** 2 would show as its square root."""

    name, order = "matern12", 0

    def norms_cancel(self, spread: float, float32: bool) -> bool:
        return True

    def suits_float32(self, spread: float, norms: Floats, sparse: bool) -> bool:
        return not sparse and super().suits_float32(spread, norms, sparse)


class Matern32(Matern):
    """K(x, z) = (1 + sqrt(3) r) exp(-sqrt(3) r)."""

    name, order = "matern32", 1


class Matern52(Matern):
    """K(x, z) = (1 + sqrt(5) r + 5 r ** 2 / 3) exp(-sqrt(5) r)."""

    name, order = "matern52", 2


class Cosine(Kernel):
    """K(x, z) = x.z / (||x|| ||z||), or 0 if either is zero."""

    name = "cosine"
    is_positive_definite = embeds = normalises = True

    def embed(self, X: Matrix) -> Matrix:
        return unit_rows(X)

    def formula(self, direct: bool) -> KernelFormula:
        return KernelFormula("product", "identity")

    def feature_count(self, n_columns: int) -> float:
        return n_columns

    def feature_map(self, X: Floats) -> Floats:
        return unit_rows(X)


class Chi2(Kernel):
    """K(x, z) = exp(-gamma sum_k (x_k - z_k) ** 2 / (x_k + z_k)), in which 0 / 0 is 0."""

    name = "chi2"
    parameters = ("gamma",)
    is_distance = is_positive_definite = True
    norm, takes_negatives = 1, False

    def formula(self, direct: bool) -> KernelFormula:
        rate = self.gamma * LOG2_E
        return KernelFormula("chi2", "exp2", -rate) if direct else KernelFormula("harmonic", "exp2", 4 * rate, -rate)


class Intersection(Kernel):
    """K(x, z) = sum_k min(x_k, z_k)."""

    name = "intersection"
    is_positive_definite = True
    norm, takes_negatives = 1, False

    def formula(self, direct: bool) -> KernelFormula:
        return KernelFormula("minimum", "identity")

    def sqrt_diagonal(self, norms: Floats) -> Floats:
        return np.sqrt(norms)


class Tanimoto(Kernel):
    """K(x, z) = x.z / (x.x + z.z - x.z), or 1 if both are zero."""

    name = "tanimoto"
    is_positive_definite = True

    def formula(self, direct: bool) -> KernelFormula:
        return KernelFormula("product", "tanimoto", norm_weight=1.0)

    def suits_float32(self, spread: float, norms: Floats, sparse: bool) -> bool:
        # Short rows count as much as long ones, so their products must not underflow.
        return in_float32_range(norms[norms > 0].min(initial=1))


class Precomputed(Kernel):
    """The user gives the kernel matrix in place of X."""

    name = libsvm_name = "precomputed"
    is_builtin, is_precomputed = False, True


class UserFunction(Kernel):
    """The user's `function` gives the kernel matrix of two blocks of rows."""

    name = "callable"
    is_builtin = False


# The command line numbers the kernels in this order, which begins as LIBSVM's does.
KERNELS: dict[str, type[Kernel]] = {
    kind.name: kind
    for kind in (
        *(Linear, Polynomial, RBF, Sigmoid, Precomputed),
        *(Laplacian, Matern12, Matern32, Matern52, Cosine, Chi2, Intersection, Tanimoto),
    )
}


def kernel_class(kernel: Any) -> type[Kernel]:
    """Return the class that an estimator's `kernel` parameter names, or plain `Kernel` if it names none."""
    if isinstance(kernel, str):
        return KERNELS.get(kernel, Kernel)
    return UserFunction if callable(kernel) else Kernel


def kernel_from_dict(stored: Mapping[str, Any]) -> Kernel:
    """Rebuild a kernel from what `Kernel.as_dict` returned."""
    kind = kernel_class(stored["function"] or stored["name"])
    return _make_kernel(kind, stored["gamma"], stored["degree"], stored["coef0"], stored["function"])


def resolve_kernel(
    kernel: str | Callable[[Any, Any], Any],
    gamma: Any,
    degree: int,
    coef0: float,
    X: Matrix,
    weights: Floats | None = None,
) -> Kernel:
    """Turn an estimator's parameters into a `Kernel`. A gamma of "auto" or None is 1 / n_features."""
    if callable(kernel):
        return UserFunction(function=kernel)
    kind = KERNELS[kernel]
    if "gamma" not in kind.parameters:
        return kind()
    if gamma is None or isinstance(gamma, str):
        gamma = scale_gamma(X.shape[1], moments(X, weights)[1]) if gamma == "scale" else 1 / X.shape[1]
    elif not kind.is_distance and np.ndim(gamma):
        raise ValueError(f"gamma must be one number for the {kernel} kernel. Only distance kernels take an array.")
    return _make_kernel(kind, gamma, int(degree), float(coef0))


def _make_kernel(kind: type[Kernel], gamma: Any, degree: int, coef0: float, function: Any = None) -> Kernel:
    if isinstance(gamma, float) or not np.ndim(gamma):
        return kind(float(gamma), degree, coef0, function)
    return kind(1.0, degree, coef0, function, tuple(map(float, gamma)))


def in_float32_range(value: float) -> bool:
    """Tell whether a magnitude is safe to compute with in float32."""
    return bool(1 / FLOAT32_RANGE <= value <= FLOAT32_RANGE)


def unit_rows(X: Matrix) -> Matrix:
    """Return X with each row, unless it is zero, scaled to length 1."""
    is_dense = isinstance(X, np.ndarray)
    lengths = np.sqrt(Points(X).norms(np.zeros(X.shape[1]) if is_dense else None))
    if not np.isfinite(lengths).all():
        raise ValueError("The cosine kernel overflows on these features. Scale X.")
    lengths[lengths == 0] = 1
    return X / lengths[:, None] if is_dense else with_values(X, X.data / np.repeat(lengths, np.diff(X.indptr)))
