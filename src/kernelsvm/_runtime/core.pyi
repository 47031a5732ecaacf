from collections.abc import Callable
from typing import Any

from kernelsvm._types import Array

PANEL_SIZE: int
TIER: str

def available_tiers() -> list[str]: ...
def aligned_matrix(allocate: Callable[..., Array], n_rows: int, n_columns: int, dtype: Any = ...) -> Array: ...
def clock() -> float: ...

class Cancelled(Exception): ...
class OutOfTime(Exception): ...

class Threads:
    size: int
    leaders: int
    cancelled: bool
    deadline: float
    def __init__(self, size: int) -> None: ...
