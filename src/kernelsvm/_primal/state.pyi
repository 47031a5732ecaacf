from kernelsvm._types import Floats

SQUARED_SMOOTHING: float

class State:
    findings: Floats
    index: int
    def __init__(
        self, index: int, w: Floats, smoothing: float, direction: Floats | None = None, reach: float = 0
    ) -> None: ...
    def arguments(self) -> tuple[int, Floats, float, Floats, float]: ...
