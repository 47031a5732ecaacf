"""A start for conjugate gradients on wide sparse rows, from the same iterations on the dual system.

Its vectors have an entry for each row and not for each column, so a step costs little more than its product with X.
It cannot scale the columns, so the normal equations still judge the result, and finish it if need be.
"""

import numpy as np

from kernelsvm._linalg.blocked import row_sum
from kernelsvm._linalg.cg import CGResult, NotDefiniteError, conjugate_gradients
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Floats, Indices, Matrix
from kernelsvm.ridge._primal.design import CentredDesign

# The dual aims at this share of the tolerance, so that the normal equations seldom need a step of their own.
TOL_SHARE = 0.3


def suits_dual(X: Matrix, n_targets: int) -> bool:
    """Tell whether the dual's steps are so much cheaper that it may well take twice as many."""
    if isinstance(X, np.ndarray) or n_targets < costs.DUAL_START_TARGETS or not is_on("dual_start"):
        return False
    return bool(max(costs.DUAL_START_WIDTH * X.shape[0], X.nnz / costs.DUAL_START_VALUES_PER_COLUMN) < X.shape[1])


def dual_start(
    design: CentredDesign, alpha: float, targets: slice | Indices, tol: float, max_iter: int
) -> CGResult | None:
    """Return w for some targets, or None if rounding spoiled it. The system is that of `KernelSystem`."""
    roots = np.sqrt(design.weights)[:, None]
    unit = design.is_centred * roots / np.linalg.norm(roots)

    def multiply(V: Floats) -> Floats:
        image = design.row_product.multiply(roots * V if design.is_weighted else V)
        if design.is_weighted:
            image *= roots
        # Every V is a sum of such images and of the centred targets, so P need not be applied to it first.
        image -= (row_sum(unit[:, 0], image)[:, None] * unit.T).T
        image += alpha * V
        return image

    B = roots * design.Y[:, targets]
    try:
        result = conjugate_gradients(multiply, np.copy, B, TOL_SHARE * tol, max_iter)
    except NotDefiniteError:
        return None
    return result._replace(X=design.combine(roots * result.X)) if result.residual < 1 else None
