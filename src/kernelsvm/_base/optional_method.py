"""Methods that only some instances have. scikit-learn learns what an estimator can do from `hasattr`."""

from collections.abc import Callable
from typing import Any

from kernelsvm._types import Array


class OptionalMethod:
    """A method that is absent from an instance for which `check` raises `AttributeError`."""

    def __init__(self, method: Callable[..., Array], check: Callable[[Any], object]) -> None:
        self.method, self.check, self.__doc__ = method, check, method.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self.method.__name__ = name

    def __get__(self, estimator: Any, owner: type) -> Callable[..., Array]:
        if estimator is not None:
            self.check(estimator)
        return self.method.__get__(estimator, owner)
