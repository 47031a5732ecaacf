from kernelsvm._primal.aim import Aim
from kernelsvm._primal.passes import Passes
from kernelsvm._primal.problem import Control, Objective, Point, Solution

class Newton:
    def __init__(
        self,
        objective: Objective,
        point: Point,
        aim: Aim,
        rough: bool = False,
        least_smoothing: float = 0,
        may_ease: bool = False,
    ) -> None: ...
    @property
    def point(self) -> Point: ...
    def is_at_least_smoothing(self) -> bool: ...

def minimise(passes: Passes, courses: list[Newton], control: Control) -> list[Solution]: ...
