"""What ``gamma="scale"`` stands for."""

import math

import numpy as np

from kernelsvm._kernels.points import Points
from kernelsvm._types import Floats, Matrix

# A standard deviation this small, relative to the mean, is only the rounding error of the mean.
MEAN_ERROR = 2e-15


def scale_gamma(n_features: int, variance: float) -> float:
    """Return what ``gamma="scale"`` stands for, given the variance of all the entries of X."""
    gamma = 1 / (n_features * variance) if variance else 1.0
    if not 0 < gamma < np.inf:
        raise ValueError("The kernel overflows: the variance of X, which sets gamma, is out of range. Scale X.")
    return gamma


def moments(X: Matrix, weights: Floats | None) -> tuple[float, float]:
    """Return the mean and variance of all the entries of X, a row of weight w counting as w rows."""
    n, d = X.shape
    # Weights are measured against the largest, so that their sum cannot overflow.
    share = np.ones(n) if weights is None else weights / (weights.max() or 1)
    share /= share.sum() * d
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(X, np.ndarray):
            mean = float((share * X.sum(axis=1, dtype=np.float64)).sum())
            if X.itemsize == 1:
                # An array of bytes holds only zeros and ones, and so is its own square.
                variance = 0.0 if mean >= 1 - MEAN_ERROR else mean * (1 - mean)
            else:
                variance = float((share * Points(X).norms(np.full(d, mean))).sum())
        else:
            stored = np.diff(X.indptr)
            of_value = np.repeat(share, stored)
            mean = float((of_value * X.data).sum())
            variance = float((of_value * (X.data - mean) ** 2).sum() + (share * (d - stored)).sum() * mean * mean)
    is_constant = math.sqrt(variance) <= MEAN_ERROR * abs(mean) < math.inf
    return mean, 0.0 if is_constant else variance
