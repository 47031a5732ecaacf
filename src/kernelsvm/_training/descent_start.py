"""A start for SMO from dual coordinate descent, for the linear kernel on sparse rows.

A step of descent reads one row, and needs no block of K. With thousands of support vectors, that makes it many times
as fast as SMO. It knows no fixed sum, so the intercept is the weight of a column so large that its penalty is next to
nothing. The answer is only a start for SMO, which checks it.
"""

import math

import numpy as np

from kernelsvm._kernels.design import Design
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._linalg.blocked import has_room
from kernelsvm._primal.descent_budget import LEAST_EPOCH
from kernelsvm._primal.heavy_columns import Lightened, ProximalDescent, lighten
from kernelsvm._primal.prices import epoch_cycles
from kernelsvm._primal.problem import Objective, Problem
from kernelsvm._runtime import costs
from kernelsvm._runtime.lazy import lazy
from kernelsvm._solver.dual import Dual
from kernelsvm._solver.limits import Limits
from kernelsvm._types import Floats, Indices

# The constant column has this many times a row's mean squares.
FREE_BIAS = 1e6
# Making room for that column takes about this many doubles for each stored value.
COPY_DOUBLES = 4


class DescentStart:
    """Serves the problems on some rows of K. Past `most_cycles`, another method would be the quicker."""

    def __init__(self, K: KernelMatrix, rows: Indices, limits: Limits, most_cycles: float) -> None:
        self._K, self._rows, self._limits = K, rows, limits
        self._epoch = epoch_cycles(Design(K.X, 0, limits.threads), len(rows))
        epochs = min(costs.DESCENT_START_EPOCHS_PER_ROW * len(rows), costs.MOST_DESCENT_START_EPOCHS)
        self._epochs = min(epochs, most_cycles / self._epoch)

    def price(self, dual: Dual) -> float:
        """Return the work to allow SMO first; infinity if descent does not apply."""
        if dual.totals != (0,) or self._epochs < 2 * costs.DESCENT_START_PRICE:
            return math.inf
        return costs.DESCENT_START_PRICE * self._epoch + costs.DESCENT_START_COLUMN_CYCLES * self._K.X.shape[1]

    def __call__(self, dual: Dual, tol: float) -> Floats:
        """Return a beta whose KKT gap is about `tol`, unless that takes too many epochs."""
        n, limits = len(self._rows), self._limits
        coef, (objective, y) = np.zeros(n), _primal_form(dual, n)
        if lightened := self._lightened:
            (live,) = dual.bound[:n].nonzero()
            rows = live if lightened.design.X.shape[0] < self._K.X.shape[0] else self._rows[live]
            descent = ProximalDescent(lightened, objective, [Problem(rows, y[live], np.abs(dual.bound[live]))])
            self._descend(descent, tol)
            coef[live] = np.asarray(descent.beta)[:, 0]
        limits.stats.charge("descent")
        return np.resize(coef, len(dual.bound))

    @lazy
    def _lightened(self) -> Lightened | None:
        K, rows = self._K, self._rows
        X = K.X if len(rows) == K.X.shape[0] else K.X[rows]
        bias = math.sqrt(FREE_BIAS * K.norms[rows].mean())
        return lighten(Design(X, bias, self._limits.threads)) if has_room(COPY_DOUBLES * X.nnz) else None

    def _descend(self, descent: ProximalDescent, tol: float) -> None:
        epochs, is_reviewed, plain = self._epochs, False, descent.plain
        while epochs > 0:
            epochs -= max(plain.n_active / len(plain.beta), LEAST_EPOCH)
            descent.epoch()
            self._limits.stats.charge("descent")
            if (plain.violation <= tol and is_reviewed) or not self._limits.may_go_on(plain.violation):
                return
            # The next epoch must confirm a small violation, with any rows that were wrongly set aside.
            if is_reviewed := plain.violation <= tol:
                plain.measure()
                epochs -= 1


def _primal_form(dual: Dual, n_rows: int) -> tuple[Objective, Floats]:
    """Return the loss and the targets of a classifier's dual, or of a regression's."""
    if len(dual.bound) == n_rows:
        return Objective(), dual.linear_term
    below, above = dual.linear_term.reshape(2, n_rows)
    y = (below + above) / 2
    # A shift of the targets changes only the intercept, which would take many epochs to get there.
    return Objective(two_sided=True, epsilon=float(np.median(above - below)) / 2), y - np.median(y)
