"""Rows made dense or sparse, whichever they were given as."""

import math

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.csr import compressed
from kernelsvm._kernels.points import Points
from kernelsvm._linalg.blocked import has_room
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Array, Matrix


def as_form(X: Matrix, sparse: bool) -> Matrix:
    """Return X as a CSR matrix or as an array, of floats."""
    if isinstance(X, np.ndarray) and X.itemsize == 1:
        return compressed(X) if sparse else X.astype(np.float32)
    if sparse != isinstance(X, np.ndarray):
        return X
    return sp.csr_array(Points(X).compress(), shape=X.shape) if sparse else X.toarray()


def sampled_density(X: Array) -> float:
    """Return the share of the values that are not zero, in some evenly spaced rows."""
    sample = X[:: max(1, len(X) // costs.DENSITY_SAMPLE_ROWS)]
    return float(np.count_nonzero(sample) / sample.size)


def sparse_if_empty(X: Matrix) -> Matrix:
    """Return X for a linear model, or a sparse copy of an array that is nearly all zeros, as dummy variables are."""
    if not isinstance(X, np.ndarray) or X.size < costs.CONVERTED_ENTRIES or not is_on("compressed"):
        return X
    most_density = min(costs.COMPRESSED_DENSITY, costs.COMPRESSED_DENSITY_PER_FEATURE * X.shape[1])
    if sampled_density(X) > most_density:
        return X
    return as_form(X, sparse=True) if X.flags.c_contiguous else as_form(X.T, sparse=True).T.tocsr()


def dense_if_full(X: Matrix) -> Matrix:
    """Return X for a linear model, or an array of sparse rows that have few zeros, as in many LIBSVM files."""
    if isinstance(X, np.ndarray) or (size := math.prod(X.shape)) < costs.CONVERTED_ENTRIES or not is_on("expanded"):
        return X
    if X.nnz == size:
        return X.data[:size].reshape(X.shape)
    # The solver needs memory too.
    return X.toarray() if X.nnz >= costs.FULL_DENSITY * size and has_room(2 * size) else X
