from collections.abc import Callable
from enum import IntEnum

from kernelsvm._runtime.core import Threads
from kernelsvm._solver.history import History

class Outcome(IntEnum):
    RUNNING = 0
    CONVERGED = 1
    STALLED = 2
    OUT_OF_ITERATIONS = 3
    OUT_OF_TIME = 4
    TOO_SLOW = 5

class SolveStats:
    iterations: int
    evaluations: int
    rows_wanted: int
    rows_found: int
    cycles: float
    skipped: float
    skipped_error: float
    skip_allowance: float
    history: History
    phase_seconds: dict[str, float]
    def charge(self, phase: str) -> None: ...
    def absorb(self, part: SolveStats, share: float) -> None: ...

class Limits:
    threads: Threads
    stats: SolveStats
    cache_bytes: float
    shrinking: bool
    max_iterations: int
    deadline: float
    max_cycles: float
    def __init__(
        self,
        threads: Threads,
        cache_bytes: float,
        shrinking: bool,
        max_iterations: int,
        deadline: float,
        progress: Callable[[float, int, int], None] | None,
    ) -> None: ...
    def part(self, share: float) -> Limits: ...
    def may_go_on(self, gap: float) -> bool: ...
