"""Python values as JSON, with arrays set aside. What JSON lacks is an object of one member: ``{tag: content}``."""

import datetime
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._base.estimator import Estimator
from kernelsvm._base.sparse import RETURNED_CSR, check_compressed
from kernelsvm._types import Array
from kernelsvm.io._container import checked_shape

SPARSE_TYPES = {"csr_matrix": RETURNED_CSR, "csr_array": sp.csr_array}

# These types are stored as their `str`, which the function beside each reads back.
FROM_TEXT: dict[type, Callable[[str], Any]] = {
    float: float,
    Decimal: Decimal,
    datetime.date: datetime.date.fromisoformat,
    datetime.time: datetime.time.fromisoformat,
    datetime.datetime: datetime.datetime.fromisoformat,
}


class Encoder:
    """Turns values into JSON values, and gathers their arrays. `describe` gives an estimator's parts as a dict."""

    def __init__(self, describe: Callable[[Estimator], dict[str, Any]]) -> None:
        self.describe = describe
        self.arrays: list[Array] = []

    def encode(self, value: Any) -> Any:
        """Return the JSON form of `value`, or raise ValueError if it is not plain data."""
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind in (list, range):
            return [self.encode(item) for item in value]
        if kind is tuple:
            return {"tuple": self.encode(list(value))}
        if kind is bytes:
            return {"bytes": value.hex()}
        if kind in FROM_TEXT:
            return {kind.__name__: str(value)}
        if isinstance(value, Mapping):
            return {"dict": [self.encode(list(item)) for item in value.items()]}
        if isinstance(value, Estimator):
            return {"estimator": {name: self.encode(part) for name, part in self.describe(value).items()}}
        if kind in SPARSE_TYPES.values():
            return {kind.__name__: self.encode([list(value.shape), value.data, value.indices, value.indptr])}
        if isinstance(value, np.ma.MaskedArray):
            return {"masked": self.encode([value.data, np.ma.getmaskarray(value)])}
        if not hasattr(value, "__array__"):
            raise ValueError(f"a model file holds plain data only, and so no {kind.__name__}")
        array = np.asarray(value)
        if array.dtype.kind in "OT":
            return {"objects": [list(array.shape), self.encode(array.ravel().tolist())]}
        self.arrays.append(array)
        return {"scalar" if isinstance(value, np.generic) else "array": len(self.arrays) - 1}


class Decoder:
    """Undoes an `Encoder`. `build` makes an estimator from its parts."""

    def __init__(self, arrays: list[Array], build: Callable[[dict[str, Any]], Estimator]) -> None:
        self.build = build
        # Each array serves once, so that a small file stays a small model.
        self.unused = dict(enumerate(arrays))

    def decode(self, node: Any) -> Any:
        """Return the value that the JSON value `node` stands for."""
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, content),) = node.items()
        match tag, content:
            case "array", int():
                return self.unused.pop(content)
            case "scalar", int():
                return self.unused.pop(content).reshape(())[()]
            case "tuple", list():
                return tuple(self.decode(content))
            case "bytes", str():
                return bytes.fromhex(content)
            case "dict", list():
                return dict(self.decode(content))
            case "estimator", dict():
                return self.build({name: self.decode(part) for name, part in content.items()})
            case "objects", [shape, list(items)]:
                return np.fromiter(self.decode(items), object, len(items)).reshape(checked_shape(shape))
            case "masked", [{"array": _} | {"objects": _}, {"array": _}]:
                data, mask = self.decode(content)
                return np.ma.MaskedArray(data, mask.reshape(data.shape))
            case "csr_matrix" | "csr_array", [shape, {"array": _}, {"array": _}, {"array": _}]:
                return _sparse(SPARSE_TYPES[tag], checked_shape(shape), *self.decode(content[1:]))
        for kind, read in FROM_TEXT.items():
            if tag == kind.__name__ and isinstance(content, str):
                return read(content)
        raise ValueError(f"a value tagged {tag[:40]!r} is malformed, or needs a later release")


def _sparse(kind: type, shape: tuple[int, ...], data: Array, indices: Array, indptr: Array) -> Any:
    """Make a canonical CSR matrix. SciPy's compiled code trusts the indices, so they are checked first."""
    if not (data.dtype == np.float64 and data.shape == indices.shape == tuple(indptr[-1:])):
        raise ValueError("the parts of a sparse matrix have the wrong types or shapes")
    try:
        check_compressed("csr", shape, data, indices, indptr)
    except ValueError as error:
        raise ValueError(f"a sparse matrix is damaged: {error}") from None
    if not np.isin(np.flatnonzero(indices[1:] <= indices[:-1]) + 1, indptr).all():
        raise ValueError("the indices in a row of a sparse matrix do not ascend")
    return kind((data, indices, indptr), shape=shape)
