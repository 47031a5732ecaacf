"""The terms in which a schema is written: what one fitted attribute may be."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

Sizes = dict[str, int]  # a named size is set by the first field that has it, and binds the rest


class Field(NamedTuple):
    """A test of an attribute, and the words that complete "must be ..."."""

    allows: Callable[[Any, Sizes], bool]
    wording: str
    required: bool = True

    def __or__(self, other: "Field") -> "Field":
        def allows(value: Any, sizes: Sizes) -> bool:
            return self.allows(value, sizes) or other.allows(value, sizes)

        return Field(allows, f"{self.wording}, or {other.wording}")


def optional(field: Field) -> Field:
    """Allow the attribute to be absent."""
    return field._replace(required=False)


def instance(kind: type) -> Field:
    """Allow any value of a type."""
    return Field(lambda value, _: isinstance(value, kind), f"of type {kind.__name__}")


def array(
    dims: tuple[str | int, ...],
    test: Callable[[Any], Any] = lambda _: True,
    what: str = "an array",
    sparse: bool = False,
) -> Field:
    """Allow an array of the given shape whose stored values pass `test`."""

    def allows(value: Any, sizes: Sizes) -> bool:
        is_sparse = sparse and sp.issparse(value)
        if not ((is_sparse or type(value) is np.ndarray) and value.ndim == len(dims)):
            return False
        if not test(value.data if is_sparse else value):
            return False
        wanted = (
            sizes.setdefault(dim, n) if isinstance(dim, str) else dim for dim, n in zip(dims, value.shape, strict=True)
        )
        return value.shape == tuple(wanted)

    return Field(allows, f"{what} of shape ({', '.join(map(str, dims))})")


def floats(*dims: str | int, sparse: bool = False, float32: bool = False) -> Field:
    """Allow a finite float64 array; also a CSR matrix if `sparse`, and float32 if `float32`."""
    types = (np.float64, np.float32) if float32 else (np.float64,)
    return array(dims, lambda a: a.dtype in types and np.isfinite(a).all(), "finite floats", sparse)


def scores(*dims: str | int) -> Field:
    """Allow a float64 array that prediction does not use, and that may hold NaN or infinity."""
    return array(dims, lambda a: a.dtype == np.float64, "floats")


def counts(*dims: str | int) -> Field:
    """Allow an array of integers that are not negative."""
    return array(dims, lambda a: a.dtype.kind == "i" and (a >= 0).all(), "integers from 0 up")


def names(size: str) -> Field:
    """Allow a vector of Python strings."""
    return array((size,), lambda a: a.dtype == object and all(isinstance(name, str) for name in a), "strings")


NONE = Field(lambda value, _: value is None, "None")
NUMBER = Field(lambda value, _: isinstance(value, float) and bool(np.isfinite(value)), "a finite float")
COUNT = Field(lambda value, _: isinstance(value, int | np.integer) and bool(value >= 0), "an integer from 0 up")


def check_fields(fields: dict[str, Field], state: dict[str, Any]) -> Sizes:
    """Raise ValueError unless `state` is as `fields` describe it. Return the named sizes."""
    if unknown := [name for name in state if name not in fields]:
        raise ValueError(f"the attribute {unknown[0]!r} is unknown; the file may need a later release")
    sizes: Sizes = {}
    for name, field in fields.items():
        if name not in state:
            if field.required:
                raise ValueError(f"the attribute {name!r} is missing")
        elif not field.allows(state[name], sizes):
            known = ", ".join(f"{dim} = {size}" for dim, size in sizes.items() if dim in field.wording)
            raise ValueError(f"{name} must be {field.wording}" + f", where {known}" * bool(known))
    return sizes
