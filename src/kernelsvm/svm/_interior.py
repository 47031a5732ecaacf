"""An interior point method for the linear kernel."""

import math
from typing import Any


def interior_cycles(space: Any, n_rows: int) -> float:
    """Return the method's nominal cost."""
    return math.inf


def interior_point(space: Any, rows: Any, dual: Any, effort: Any) -> None:
    """Return a guess at the solution."""
