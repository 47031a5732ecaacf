from typing import Any

from ._runtime import Team
from ._tiles import Tiler
from ._types import Array, Floats

class Grid: ...

def find_grid(X: Array, centre: Floats, team: Team) -> Grid | None: ...

class GridTiler(Tiler):
    def __init__(self, grid: Grid, formula: Any) -> None: ...
