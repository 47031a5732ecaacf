from typing import Any

from ._points import Points
from ._runtime import Team
from ._tiles import Tiler
from ._types import Floats, Matrix

def can_invert(X: Matrix) -> bool: ...

class InvertedTiler(Tiler):
    def __init__(self, points: Points, formula: Any, norms: Floats, team: Team) -> None: ...
