"""A fitted model, kept for as long as the attributes that it was read from stay as they were.

Users assign to fitted attributes and edit them in place, and a compiled model holds copies of them. So every
prediction first compares those attributes with what they held, which runs at the speed of memory. Only long
weight vectors are spared that, as the model reads them in place.
"""

from collections.abc import Callable, Iterator, Mapping
from operator import is_
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

if TYPE_CHECKING:
    from kernelsvm._prediction.model import FittedModel


class Snapshot(Mapping[str, Any]):
    """The model that ``read_model(attributes)`` returns. It is given this mapping, which notes what it reads."""

    def __init__(self, attributes: dict[str, Any], read_model: Callable[[Mapping[str, Any]], "FittedModel"]) -> None:
        self._attributes = attributes
        # These are the objects that were read, each with the namespace and the name under which it was found.
        self._namespaces: list[dict[str, Any]] = []
        self._names: list[str] = []
        self._objects: list[Any] = []
        self._seen: set[tuple[int, str]] = set()
        # These are the live bytes of the arrays among those objects, and copies of them.
        self._views: list[memoryview] = []
        self._can_compare = True
        self.model = read_model(self)
        if (expansion := self.model.expansion).reads_in_place:
            self._views = [view for view in self._views if not np.may_share_memory(view, expansion.centres)]
        self._copies = [bytearray(view) for view in self._views]

    def is_current(self, attributes: dict[str, Any]) -> bool:
        """Tell whether reading the model again from an estimator's `attributes` would give the same."""
        return (
            attributes is self._attributes
            and self._can_compare
            and all(map(is_, map(dict.get, self._namespaces, self._names), self._objects))
            and self._copies == self._views
        )

    def __getitem__(self, name: str) -> Any:
        self._watch(self._attributes, name)
        return self._attributes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._attributes)

    def __len__(self) -> int:
        return len(self._attributes)

    def _watch(self, namespace: dict[str, Any], name: str) -> None:
        value: Any = namespace.get(name)
        if (key := (id(namespace), name)) in self._seen:
            return
        self._seen.add(key)
        self._namespaces.append(namespace)
        self._names.append(name)
        self._objects.append(value)
        if isinstance(value, np.ndarray) and value.flags.forc:
            if not value.dtype.hasobject:
                self._views.append(value.ravel("K").view(np.uint8).data)
        elif sp.issparse(value) and value.format == "csr":
            for part in "data", "indices", "indptr":
                self._watch(vars(value), part)
        elif hasattr(value, "__setitem__") and not isinstance(value, (dict, np.generic)):
            self._can_compare = False
