"""The terms in which a schema is written: what one fitted attribute may be."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._base.parameters import Rule

# A named size is set by the first field that has it, and binds the rest.
Sizes = dict[str, int]

# This stands for the value of an attribute that a file does not have.
_ABSENT = object()


def optional(field: Rule) -> Rule:
    """Allow the attribute to be absent."""
    return Rule(lambda value, sizes: value is _ABSENT or field.allows(value, sizes), field.wording)


def instance(kind: type) -> Rule:
    """Allow any value of a type."""
    return Rule(lambda value, _: isinstance(value, kind), f"of type {kind.__name__}")


def array(
    dims: tuple[str | int, ...],
    test: Callable[[Any], Any] = lambda _: True,
    what: str = "an array",
    sparse: bool = False,
) -> Rule:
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

    return Rule(allows, f"{what} of shape ({', '.join(map(str, dims))})")


def floats(*dims: str | int, sparse: bool = False, float32: bool = False) -> Rule:
    """Allow a finite float64 array; also a CSR matrix if `sparse`, and float32 if `float32`."""
    types = (np.float64, np.float32) if float32 else (np.float64,)
    return array(dims, lambda a: a.dtype in types and np.isfinite(a).all(), "finite floats", sparse)


def bits(*dims: str | int) -> Rule:
    """Allow a uint8 array of zeros and ones."""
    return array(dims, lambda a: a.dtype == np.uint8 and a.max(initial=0) <= 1, "zeros and ones")


def scores(*dims: str | int) -> Rule:
    """Allow a float64 array that prediction does not use, and that may hold NaN or infinity."""
    return array(dims, lambda a: a.dtype == np.float64, "floats")


def counts(*dims: str | int) -> Rule:
    """Allow an array of integers that are not negative."""
    return array(dims, lambda a: a.dtype.kind == "i" and (a >= 0).all(), "integers from 0 up")


def names(size: str) -> Rule:
    """Allow a vector of Python strings."""
    return array((size,), lambda a: a.dtype == object and all(isinstance(name, str) for name in a), "strings")


NONE = Rule(lambda value, _: value is None, "None")
NUMBER = Rule(lambda value, _: isinstance(value, float) and bool(np.isfinite(value)), "a finite float")
COUNT = Rule(lambda value, _: isinstance(value, int | np.integer) and bool(value >= 0), "an integer from 0 up")


def check_fields(fields: dict[str, Rule], state: dict[str, Any]) -> Sizes:
    """Raise ValueError unless `state` is as `fields` describe it. Return the named sizes."""
    if unknown := [name for name in state if name not in fields]:
        raise ValueError(f"the attribute {unknown[0]!r} is unknown; the file may need a later release")
    sizes: Sizes = {}
    for name, field in fields.items():
        if not field.allows(state.get(name, _ABSENT), sizes):
            if name not in state:
                raise ValueError(f"the attribute {name!r} is missing")
            known = ", ".join(f"{dim} = {size}" for dim, size in sizes.items() if dim in field.wording)
            raise ValueError(f"{name} must be {field.wording}" + f", where {known}" * bool(known))
    return sizes
