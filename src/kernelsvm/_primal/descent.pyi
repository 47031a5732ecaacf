from collections.abc import Sequence

from kernelsvm._kernels.design import Design
from kernelsvm._primal.problem import Objective, Problem
from kernelsvm._types import Floats

GROUP_SIZE: int

class Descent:
    n_active: int
    violation: float
    weights: Floats
    beta: Floats
    def __init__(
        self, design: Design, objective: Objective, problems: Sequence[Problem], squared_norms: Floats
    ) -> None: ...
    def add_to_duals(self, changes: Floats) -> None: ...
    def epoch(self) -> float: ...
    def measure(self) -> tuple[Floats, Floats]: ...
