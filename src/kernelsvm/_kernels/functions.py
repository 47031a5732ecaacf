"""The definition of a kernel."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelsvm._kernels.points import Points
from kernelsvm._types import Floats, Matrix

KERNELS = ("linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed")
NEEDS_GAMMA = ("poly", "rbf", "sigmoid", "laplacian")
MEAN_ERROR = 2e-15  # a spread this small, relative to the mean, is the mean's own rounding error


@dataclass(frozen=True)
class Kernel:
    """A kernel function with every parameter resolved.

    ===========  ===================================
    linear       x.z
    poly         (gamma x.z + coef0) ** degree
    rbf          exp(-gamma ||x - z||_2 ** 2)
    sigmoid      tanh(gamma x.z + coef0)
    laplacian    exp(-gamma ||x - z||_1)
    precomputed  given by the user in place of X
    callable     function(A, B), on blocks of rows
    ===========  ===================================
    """

    name: str
    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Any, Any], Any] | None = None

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
        return Kernel("callable", function=kernel)
    if kernel not in NEEDS_GAMMA:
        return Kernel(kernel)
    if gamma == "scale":
        gamma = scale_gamma(X.shape[1], moments(X, weights)[1])
    elif gamma is None or gamma == "auto":
        gamma = 1 / X.shape[1]
    return Kernel(kernel, float(gamma), int(degree), float(coef0))


def scale_gamma(n_features: int, variance: float) -> float:
    """Return what ``gamma="scale"`` stands for, given the variance of all the entries of X."""
    gamma = 1 / (n_features * variance) if variance else 1.0
    if not 0 < gamma < np.inf:
        raise ValueError("The kernel overflows: the variance of X, which sets gamma, is out of range. Scale X.")
    return gamma


def moments(X: Matrix, weights: Floats | None) -> tuple[float, float]:
    """Return the mean and variance of all the entries of X, a row of weight w counting as w rows."""
    n, d = X.shape
    share = np.full(n, 1 / (n * d)) if weights is None else weights / (weights.sum() * d)
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(X, np.ndarray):
            mean = float((share * X.sum(axis=1, dtype=np.float64)).sum())
            variance = float((share * Points(X).norms(np.full(d, mean))).sum())
        else:
            stored = np.diff(X.indptr)
            of_value = np.repeat(share, stored)
            mean = float((of_value * X.data).sum())
            variance = float((of_value * (X.data - mean) ** 2).sum() + (share * (d - stored)).sum() * mean * mean)
    is_constant = math.sqrt(variance) <= MEAN_ERROR * abs(mean) < math.inf
    return mean, 0.0 if is_constant else variance
