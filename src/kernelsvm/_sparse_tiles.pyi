from typing import Any

from ._points import Points
from ._tiles import Tiler

class SparseTiler(Tiler):
    def __init__(self, points: Points, single: bool, formula: Any, careful: bool) -> None: ...
