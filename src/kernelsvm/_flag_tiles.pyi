from typing import Any

from ._points import Points
from ._tiles import Tiler
from ._types import Floats, Matrix

def are_flags(X: Matrix) -> bool: ...

class FlagTiler(Tiler):
    def __init__(self, points: Points, formula: Any, norms: Floats) -> None: ...
