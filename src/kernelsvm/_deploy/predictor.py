"""`Predictor`: a frozen model for one row at a time, from Python or from compiled code."""

import copyreg
import ctypes
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp

from kernelsvm._base.validation import check_matrix, check_same_names, feature_names, text_names
from kernelsvm._deploy.layout import Layout
from kernelsvm._deploy.one_row import OneRow
from kernelsvm._deploy.parts import Parts
from kernelsvm._deploy.plain import PlainModel
from kernelsvm._kernels.forms import as_form
from kernelsvm._types import Array, Floats

_POINTER, _SIZE = ctypes.c_void_p, ctypes.c_int64
_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int, _POINTER, _POINTER, _SIZE, _POINTER, _SIZE, _POINTER)


class Predictor(OneRow):
    """A frozen copy of a model, for hot loops. Any number of threads may use it at once.

    Parameters
    ----------
    model : estimator
        Fitted, with a built-in kernel. Later changes to it have no effect here.

    Attributes
    ----------
    n_features, n_values : int
        The length of a row, and of its decision values.
    labels : ndarray or None
        What a classifier or an outlier detector can predict.
    address, context : int
        The C function that kernelsvm.h describes, and its first argument.
    function : ctypes function
        The same function, as numba and ctypes call it.

    Examples
    --------
    >>> from kernelsvm import SVC, Predictor
    >>> print(Predictor(SVC().fit([[0], [1]], ["no", "yes"])).predict_one([0.9]))
    yes
    """

    __module__ = "kernelsvm"
    __slots__ = ("__weakref__", "_feature_names")

    def __init__(self, model: Any) -> None:
        parts = Parts.of(model, "Predictor")
        self.__setstate__((Layout.of(PlainModel.of(parts, "Predictor")), parts.feature_names))

    def __reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self),), (self._layout, self._feature_names)  # type: ignore[attr-defined]

    def __setstate__(self, state: tuple[Layout, Array | None]) -> None:
        super().__init__(state[0])
        self._feature_names = None if state[1] is None else state[1].copy()

    @property
    def n_features(self) -> int:
        """The length of a row."""
        return len(self._layout.origin)

    @property
    def n_values(self) -> int:
        """The number of a row's decision values."""
        return len(self._layout.intercept)

    @property
    def labels(self) -> Array | None:
        """The labels, among which the C function gives a position."""
        return None if self._layout.labels is None else self._layout.labels.copy()

    @property
    def function(self) -> Any:
        """The C function, as a ctypes object."""
        return _FUNCTION(self.address)

    def _as_row(self, x: Any) -> Floats:
        """Convert any other form of one row to a contiguous float64 vector."""
        if self._feature_names is not None and (names := _names_of_row(x)) is not None:
            check_same_names(names, self._feature_names)
        row = x if sp.issparse(x) else np.asanyarray(x)
        if row.ndim == 0 or row.shape[:-1] not in ((), (1,)):
            raise ValueError(f"x must be one row, but has shape {row.shape}. For many, use the model's own predict.")
        return np.ascontiguousarray(as_form(check_matrix(row.reshape(1, -1), "x"), sparse=False)[0], np.float64)

    def _refuse(self, row: Floats, is_negative: bool) -> NoReturn:
        """Say why the C function did not take a row."""
        if len(row) != self.n_features:
            raise ValueError(f"x has {len(row)} features, but the model takes {self.n_features}.")
        check_matrix(row[None], "x")
        if is_negative:
            raise ValueError("Negative values in data: this model's kernel cannot take them.")
        raise ValueError("The kernel overflows on x, whose values are too large for this model.")


def _names_of_row(x: Any) -> Array | None:
    """Return the names of a row's features. A row of a pandas frame is a Series, which has them as its index."""
    return text_names(x.index) if hasattr(x, "iloc") and x.ndim == 1 else feature_names(x)


def get_include() -> str:
    """Return the folder of kernelsvm.h and kernelsvm_c.pxd, for compiled code that calls a `Predictor`.

    Returns
    -------
    str
    """
    return str(Path(__file__).parent / "include")
