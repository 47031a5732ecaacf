"""Conjugate gradients within a Newton step, which needs only a rough direction and decides for itself when to stop."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from kernelsvm._primal.problem import dot
from kernelsvm._types import Floats


class Iterate(NamedTuple):
    """An approximate solution, its residual, and that residual's squared length under the preconditioner."""

    x: Floats
    residual: Floats
    size: float


def iterates(multiply: Callable[[Floats], Floats], scale: Floats, right: Floats) -> Iterator[Iterate]:
    """Yield the iterates for ``multiply(x) = right`` from zero on, while there is residual and curvature left.

    `scale` is the diagonal of the preconditioner. Each iterate overwrites the arrays of the last.
    """
    x, residual, search = np.zeros(len(right)), right.copy(), scale * right
    size = dot(residual, search)
    while True:
        yield Iterate(x, residual, size)
        if not size > 0:
            return
        image = multiply(search)
        if not (curvature := dot(search, image)) > 0:
            return
        x += size / curvature * search
        residual -= size / curvature * image
        size, last = dot(residual, scale * residual), size
        search = scale * residual + size / last * search
