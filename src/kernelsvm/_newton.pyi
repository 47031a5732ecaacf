from ._effort import Effort
from ._space import Space
from ._types import Floats, Indices
from ._variables import Variables

def newton_step(space: Space, rows: Indices, variables: Variables, effort: Effort) -> tuple[Indices, Floats]: ...
