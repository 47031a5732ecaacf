"""A start for conjugate gradients on wide sparse rows, from the same iterations on the dual system.

Its vectors have an entry for each row and not for each column, so a step costs little more than its product with X.
Under a small alpha it also has a far better preconditioner. The normal equations still judge the result, and finish it
if need be.
"""

from functools import partial

import numpy as np

from kernelsvm._linalg.blocked import row_sum
from kernelsvm._linalg.cg import CGResult, NotDefiniteError, conjugate_gradients
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Floats, Indices, Matrix
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.dual_preconditioner import by_common_columns
from kernelsvm.ridge._primal.row_product import RowProduct

# The dual aims at this share of the tolerance, so that the normal equations seldom need a step of their own.
TOL_SHARE = 0.3


def has_cheaper_steps(X: Matrix, n_targets: int) -> bool:
    """Tell whether the dual's steps are so much cheaper that it may well take twice as many."""
    if isinstance(X, np.ndarray) or n_targets < costs.DUAL_START_TARGETS or not is_on("dual_start"):
        return False
    return bool(max(costs.DUAL_START_WIDTH * X.shape[0], X.nnz / costs.DUAL_START_VALUES_PER_COLUMN) < X.shape[1])


def has_fewer_steps(X: Matrix, total_squares: float, alpha: float) -> bool:
    """Tell whether the preconditioned dual needs far fewer steps. Spare columns keep its eigenvalues above alpha."""
    if isinstance(X, np.ndarray) or not is_on("common_columns"):
        return False
    n, d = X.shape
    return bool((d / n - 1) * total_squares / n > costs.COMMON_COLUMNS_CONDITION * alpha)


class DualStart:
    """The system of `KernelSystem`, for the sparse rows of a design and one alpha."""

    def __init__(self, design: CentredDesign, alpha: float, preconditioned: bool) -> None:
        self._design, self._alpha, self._rows = design, alpha, design.sparse_rows()
        self._roots = np.sqrt(design.weights)[:, None]
        self._unit = design.is_centred * self._roots / np.linalg.norm(self._roots)
        self._side_by_side = RowProduct(self._rows.X, self._rows.threads)
        self._inverse = by_common_columns(self._rows, design.weights, alpha) if preconditioned else None

    def solve(self, targets: slice | Indices, tol: float, max_iter: int) -> CGResult | None:
        """Return w for some targets, or None if the iterations were slow or rounding spoiled them."""
        B = self._roots * self._design.Y[:, targets]
        run = partial(conjugate_gradients, self._multiply, self._precondition, B, TOL_SHARE * tol)
        try:
            result = run(min(max_iter, costs.DUAL_TRIAL_ITERATIONS) if self._inverse else max_iter)
            if self._inverse and result.residual > tol and result.n_iter == costs.DUAL_TRIAL_ITERATIONS:
                # The preconditioner scatters the eigenvalues that dependent rows leave at alpha, and then is no help.
                if result.residual > costs.DUAL_TRIAL_RESIDUAL:
                    return None
                result = run(max_iter, start=result.X)
        except NotDefiniteError:
            return None
        return result._replace(X=self._design.combine(self._roots * result.X)) if result.residual < 1 else None

    def _multiply(self, V: Floats) -> Floats:
        roots = self._roots
        # Every V is centred already, so P need not be applied to it first.
        image = self._centre(roots * self._products(roots * V) if self._design.is_weighted else self._products(V))
        image += self._alpha * V
        return image

    def _precondition(self, V: Floats) -> Floats:
        return self._centre(self._inverse(V)) if self._inverse else np.copy(V)

    def _products(self, V: Floats) -> Floats:
        if V.shape[1] >= costs.DUAL_START_TARGETS:
            return self._side_by_side.multiply(V)
        every = np.arange(len(V), dtype=np.intp)
        return self._rows.project(every, self._rows.combine(every, np.ascontiguousarray(V.T))).T

    def _centre(self, V: Floats) -> Floats:
        V -= (row_sum(self._unit[:, 0], V)[:, None] * self._unit.T).T
        return V
