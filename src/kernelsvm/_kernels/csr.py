"""New CSR matrices from arrays that are known to be sound."""

from typing import Any

import scipy.sparse as sp

from kernelsvm._types import Array

_BLANK = vars(sp.csr_array((1, 1)))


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
