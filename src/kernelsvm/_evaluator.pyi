from typing import Any

from ._points import Points
from ._runtime import Team
from ._tiles import Tiler
from ._types import Floats, Indices

class Evaluator:
    def __init__(self, tiler: Tiler, weights: Any, intercept: Floats, screen: Any = ...) -> None: ...
    def values(self, queries: Points, team: Team | None) -> Floats: ...
    def winners(self, queries: Points, team: Team | None) -> Indices: ...
