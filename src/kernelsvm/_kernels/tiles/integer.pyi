from typing import Any

from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._runtime.core import Team
from kernelsvm._types import Array, Floats

class Grid: ...

def find_grid(X: Array, centre: Floats, team: Team) -> Grid | None: ...

class GridTiler(Tiler):
    def __init__(self, grid: Grid, formula: Any) -> None: ...
