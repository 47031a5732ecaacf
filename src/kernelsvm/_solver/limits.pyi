from collections.abc import Callable

from kernelsvm._runtime.core import Threads

PHASES: tuple[str, ...]
SMALL_BYTES: int

class Effort:
    threads: Threads
    cache_bytes: float
    deadline: float
    max_iterations: int
    max_cycles: float
    iterations: int
    evaluations: int
    rows_wanted: int
    rows_found: int
    cycles: float
    phase_seconds: list[float]
    def __init__(
        self,
        threads: Threads,
        cache_bytes: float,
        shrinking: bool,
        max_iterations: int,
        deadline: float,
        progress: Callable[[float, int, int], None] | None,
    ) -> None: ...
    def renew(self) -> None: ...
    def charge(self, phase: str) -> None: ...
    def may_go_on(self, gap: float) -> bool: ...
