"""New CSR matrices from arrays that are known to be sound."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._types import Array

_PLAIN = sp.csr_array((1, 1))
_BLANK = dict(vars(_PLAIN))


def with_arrays(like: Any, data: Array, indices: Array, indptr: Array, shape: tuple[int, ...] | None = None) -> Any:
    """Return a matrix of the class of `like`, and by default of its shape. The arrays must be in canonical form.

    It is made as unpickling would make it, since SciPy's constructor takes longer than the solver does in a small fit.
    """
    matrix = object.__new__(type(like))
    vars(matrix).update(_BLANK, data=data, indices=indices, indptr=indptr, _shape=shape or like.shape)
    return matrix


def with_values(X: Any, values: Array) -> Any:
    """Return a matrix that shares X's index arrays, and stores these values."""
    return with_arrays(X, values, X.indices, X.indptr)


def compressed(values: Array, like: Any = _PLAIN) -> Any:
    """Return the values of an array that are not zero, in a float64 matrix of the class of `like`."""
    (n, d), index = values.shape, np.int32 if values.size < 2**31 else np.int64
    places = np.flatnonzero(values != 0)
    starts = places.searchsorted(d * np.arange(n + 1, dtype=np.intp))
    columns = places - (d * np.arange(n, dtype=np.intp)).repeat(starts[1:] - starts[:-1])
    data = values.take(places).astype(np.float64, copy=False)
    return with_arrays(like, data, columns.astype(index), starts.astype(index), values.shape)


def identity(n: int) -> Any:
    """Return the identity matrix."""
    return with_arrays(_PLAIN, np.ones(n), np.arange(n), np.arange(n + 1), (n, n))


def as_csr(values: Any) -> Any:
    """Return any matrix as a canonical float64 `csr_array` that shares nothing with it."""
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return compressed(values)
    if type(values) is sp.csr_array and values.has_canonical_format:
        return with_arrays(values, values.data.astype(np.float64), values.indices.copy(), values.indptr.copy())
    matrix = sp.csr_array(values, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    return matrix
