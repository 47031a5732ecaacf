from typing import Any

from kernelsvm._types import Floats

SNAP: float

def feasible(dual: Any, guess: Floats, fitted: Floats) -> Floats: ...
