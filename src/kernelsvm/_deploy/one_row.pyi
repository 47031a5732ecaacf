from typing import Any

from numpy.typing import ArrayLike

from kernelsvm._types import Floats

GROUP_SIZE: int
PANEL_SIZE: int

class OneRow:
    _layout: Any
    def __init__(self, layout: Any) -> None: ...
    def predict_one(self, x: ArrayLike) -> Any: ...
    def values_one(self, x: ArrayLike) -> Floats: ...
    @property
    def address(self) -> int: ...
    @property
    def context(self) -> int: ...
