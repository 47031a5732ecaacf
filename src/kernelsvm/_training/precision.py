"""How far rounding error may have moved the KKT gap that the solver sees.

The solver never recomputes K beta. It adds K times each change in beta, and each such update rounds in proportion to
the change. So the error depends on the path that beta took, and not only on where it ended:

- The coefficients that are still there account for most of it. In float32 that part is measured, by an audit.
- A coefficient that was large and has fallen leaves its error behind, at rows that no audit would think of. That part
  is estimated from the sizes of the changes, which a `History` records.

The terms that a narrow kernel skips are no part of this. They have a proven bound, and an allowance of their own.
"""

import numpy as np

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime.core import PANEL_SIZE
from kernelsvm._solver.dual import per_row
from kernelsvm._solver.limits import Limits
from kernelsvm._solver.variables import Variables
from kernelsvm._types import Floats, Indices

# The terms that are skipped may add up to this share of tol in any gradient.
SKIP_ALLOWANCE = 0.02
# A row whose clearance is more than this many gaps or errors is unlikely to become a violator again.
NEAR = 20
# A gap is the difference of two gradients, and an unmeasured row may be off by three times the worst measured one.
AUDIT_SAFETY = 6
# An audit is skipped if the last one, scaled to the new coefficients, found an error below this share of tol.
UNAUDITED_ERROR = 0.02
# A solve from zero travels a few times the size of its result. A longer path has left errors that an audit may miss.
USUAL_PATH = 4


def exact_K_beta(K: KernelMatrix, rows: Indices, beta: Floats, targets: Indices, limits: Limits) -> Floats:
    """Return K[targets, rows] @ beta, computed afresh in float64."""
    coef = per_row(beta, len(rows))
    (support,) = (coef != 0).nonzero()
    columns = K.summing_columns(targets, limits.threads)
    values = columns.multiply(rows[support], coef[support])
    limits.stats.evaluations += columns.evaluations
    limits.stats.skipped += columns.skipped
    limits.stats.skipped_error += columns.skipped_error
    limits.stats.charge("verify")
    return values


class Float32Audit:
    """Estimates the error of float32 solves on the points `rows` of K."""

    def __init__(self, K: KernelMatrix, rows: Indices, limits: Limits) -> None:
        self._K, self._rows, self._limits = K, rows, limits
        # The last audit found this error, for coefficients of this size.
        self._error = self._size = 0.0

    def gap_error(self, variables: Variables, beta: Floats, K_beta: Floats, tol: float) -> float:
        """Return how far float32 may have moved the KKT gap."""
        history, size = self._limits.stats.history, variables.size()
        unusual_path = history.path_length if history.path_length > USUAL_PATH * size else 0
        left_behind = variables.rounding_of(max(history.largest_change, unusual_path), float32=True)
        if self._error * max(size, self._size) < UNAUDITED_ERROR * tol * self._size:
            return max(UNAUDITED_ERROR * tol, left_behind)
        # Half of a panel of rows are those most at risk, and half are spread over the margin.
        near = NEAR * max(variables.kkt_gap, tol)
        sample = variables.riskiest_rows(self._K.error_scale(self._rows), near, PANEL_SIZE // 2)
        exact = exact_K_beta(self._K, self._rows, beta, self._rows[sample], self._limits)
        self._error, self._size = AUDIT_SAFETY * float(np.abs(exact - K_beta[sample]).max()), size
        return max(self._error, left_behind)
