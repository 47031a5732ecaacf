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

from kernelsvm._kernels.gamma import moments, scale_gamma
from kernelsvm._kernels.points import Points
from kernelsvm._types import Floats, Matrix

LOG2_E = math.log2(math.e)

# The spread of some points is gamma times their largest norm. A distance that is formed from norms loses about that
# factor in accuracy, and these are the largest losses that each precision can afford.
FLOAT32_SPREAD = 128
FLOAT64_SPREAD = 1e3


class KernelFormula(NamedTuple):
    """K(x, z) = link(scale * metric(x, z) + shift(x) + shift(z)), with shift(x) = norm_weight * norm(x) + offset.

    The metrics and the links are listed in _runtime/native/primitives.h.
    """

    metric: str
    link: str
    scale: float = 1.0
    norm_weight: float = 0.0
    offset: float = 0.0
    degree: int = 1


@dataclass(frozen=True)
class Kernel:
    """A kernel function with every parameter resolved."""

    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Any, Any], Any] | None = None

    # The name that users give, and the name in LIBSVM's model files if LIBSVM has this kernel.
    name: ClassVar[str]
    libsvm_name: ClassVar[str | None] = None
    # The parameters that the kernel depends on.
    parameters: ClassVar[tuple[str, ...]] = ()
    # A radial kernel depends only on the distance between two points, so the points may be centred.
    is_radial: ClassVar[bool] = False
    # The p of the p-norm by which the kernel measures a point.
    norm: ClassVar[int] = 2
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

    def float32_spread(self, sparse: bool) -> float:
        """Return the largest spread at which float32 gives kernel values to within a few roundings."""
        return FLOAT32_SPREAD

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

    def call(self, A: Matrix, B: Matrix) -> Floats:
        """Evaluate a callable kernel on two blocks of rows, and check what it returns."""
        assert self.function is not None
        block = self.function(A, B)
        block = np.ascontiguousarray(block.toarray() if hasattr(block, "toarray") else block, dtype=np.float64)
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
        return {"name": self.name, **vars(self)}


class Linear(Kernel):
    """K(x, z) = x.z."""

    name = libsvm_name = "linear"
    is_linear = is_positive_definite = True

    def formula(self, direct: bool) -> KernelFormula:
        return KernelFormula("product", "identity")

    def sqrt_diagonal(self, norms: Floats) -> Floats:
        return np.sqrt(norms)

    def float32_spread(self, sparse: bool) -> float:
        # Products with the weight vector are already faster than float32 tiles would be.
        return -math.inf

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

    def float32_spread(self, sparse: bool) -> float:
        return math.inf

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
    is_radial = is_positive_definite = True

    def formula(self, direct: bool) -> KernelFormula:
        rate = self.gamma * LOG2_E
        return KernelFormula("squared", "exp2", -rate) if direct else KernelFormula("product", "exp2", 2 * rate, -rate)

    def float32_spread(self, sparse: bool) -> float:
        # Direct differences of dense points lose only the square root of the spread.
        return FLOAT32_SPREAD if sparse else FLOAT32_SPREAD**2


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
    is_radial = is_positive_definite = True
    norm = 1

    def formula(self, direct: bool) -> KernelFormula:
        rate = self.gamma * LOG2_E
        return KernelFormula("absolute", "exp2", -rate) if direct else KernelFormula("overlap", "exp2", rate, -rate)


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
    kind.name: kind for kind in (Linear, Polynomial, RBF, Sigmoid, Precomputed, Laplacian)
}


def kernel_class(kernel: Any) -> type[Kernel]:
    """Return the class that an estimator's `kernel` parameter names, or plain `Kernel` if it names none."""
    if isinstance(kernel, str):
        return KERNELS.get(kernel, Kernel)
    return UserFunction if callable(kernel) else Kernel


def kernel_from_dict(stored: Mapping[str, Any]) -> Kernel:
    """Rebuild a kernel from what `Kernel.as_dict` returned."""
    kind = kernel_class(stored["function"] or stored["name"])
    return kind(stored["gamma"], stored["degree"], stored["coef0"], stored["function"])


def resolve_kernel(
    kernel: str | Callable[[Any, Any], Any],
    gamma: str | float | None,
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
    if gamma == "scale":
        gamma = scale_gamma(X.shape[1], moments(X, weights)[1])
    elif gamma is None or gamma == "auto":
        gamma = 1 / X.shape[1]
    return kind(float(gamma), int(degree), float(coef0))
