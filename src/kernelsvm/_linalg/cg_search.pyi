from collections.abc import Callable

from kernelsvm._types import Floats

class Search:
    X: Floats
    def __init__(
        self, shape: tuple[int, ...], multiply: Callable[[Floats], Floats], precondition: Callable[[Floats], Floats]
    ) -> None: ...
    def run(self, residuals: Floats, goals: Floats, most_steps: int) -> int | None: ...
