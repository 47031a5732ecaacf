"""How far rows are from the optimality (KKT) conditions of a model.

In each function f, a row's coefficient lies between two bounds. Its `rise` is how far f is below the row's target,
if the coefficient can still rise; its `fall` is how far f is above, if it can still fall. At the optimum neither
is positive, and the solver's gap is the largest rise plus the largest fall.
"""

from typing import Any, NamedTuple

import numpy as np

from kernelsvm._prediction.expansion import Expansion
from kernelsvm._solver.feasible_start import SNAP
from kernelsvm._types import Array, Floats, Indices
from kernelsvm.dask._rows import Rows

SLAB_VALUES = 1 << 17  # decision values judged at once; a dozen arrays of this size are made


class Conditions(NamedTuple):
    """What the whole problem asks of each row. Regression has no classes."""

    C: float
    epsilon: float = 0.0
    classes: Array | None = None
    class_weights: Floats | None = None

    def weigh(self, rows: Rows) -> Rows:
        """Multiply in the class weights. A label that is not among the classes gets none."""
        if self.classes is None or self.class_weights is None:
            return rows
        codes = np.minimum(np.searchsorted(self.classes, rows.y), len(self.classes) - 1)
        return rows._replace(weights=rows.weights * self.class_weights[codes] * (self.classes[codes] == rows.y))

    def pose(self, rows: Rows) -> tuple[Floats, Floats, Floats]:
        """Return the targets, and the lower and upper bounds of the coefficients, with a column per function."""
        bound = np.multiply(self.C, rows.weights, out=np.zeros(len(rows.y)), where=rows.weights > 0)[:, None]
        if self.classes is None:
            return rows.y[:, None], -bound, bound
        codes = np.searchsorted(self.classes, rows.y)[:, None]
        is_first, is_second = (codes == side for side in np.triu_indices(len(self.classes), 1))
        return np.where(is_first, 1.0, -1.0), np.where(is_second, -bound, 0), np.where(is_first, bound, 0)


class Verdict(NamedTuple):
    """The largest rise and fall in each function, and the loss that the rows add to the primal objective."""

    rise: Floats
    fall: Floats
    loss: float

    def merge(self, other: "Verdict") -> "Verdict":
        """Return the verdict on both sets of rows."""
        return Verdict(np.maximum(self.rise, other.rise), np.maximum(self.fall, other.fall), self.loss + other.loss)

    @property
    def gaps(self) -> Floats:
        """Each function's gap. Neither side may make up for the other, so the intercept is judged too."""
        return np.maximum(self.rise, 0) + np.maximum(self.fall, 0)


class Findings(NamedTuple):
    """What the scan of one block sends back."""

    verdict: Verdict
    n_violators: int
    candidates: Rows


def judge(
    expansion: Expansion, conditions: Conditions, rows: Rows, coef: Any = None, n_jobs: int | None = 1
) -> tuple[Verdict, Floats]:
    """Return the verdict on weighed rows, and each one's worst violation. `coef` is sparse, or None for zeros."""
    n_functions, epsilon = len(expansion.intercept), conditions.epsilon
    verdict = Verdict(np.full(n_functions, -np.inf), np.full(n_functions, -np.inf), 0.0)
    worst, step = np.empty(len(rows.y)), max(1, SLAB_VALUES // n_functions)
    for start in range(0, len(worst), step):
        span = slice(start, start + step)
        slab, beta = rows.take(span), 0.0 if coef is None else coef[span].toarray()
        target, lower, upper = conditions.pose(slab)
        residual = target - expansion.values(slab.X, n_jobs)
        rise = np.where(beta < (1 - SNAP) * upper, residual - np.where(beta >= 0, epsilon, -epsilon), -np.inf)
        fall = np.where(beta > (1 - SNAP) * lower, -residual - np.where(beta <= 0, epsilon, -epsilon), -np.inf)
        violation = np.maximum(rise, fall)
        worst[span] = violation.max(axis=1)
        loss = float((slab.weights[:, None] * np.maximum(violation, 0)).sum())
        verdict = verdict.merge(Verdict(rise.max(axis=0), fall.max(axis=0), loss))
    return verdict, worst


def scan(model: tuple[Any, ...], conditions: Conditions, held: Indices, block: Rows, quota: int) -> Findings:
    """Judge the rows of a block that are not `held` by the client, and pick up to `quota` of the worst."""
    block = conditions.weigh(block)
    weights = block.weights.copy()
    weights[block.find(held)] = 0
    verdict, violations = judge(Expansion(*model), conditions, block._replace(weights=weights))
    violators = np.flatnonzero(violations > 0)
    worst = violators[np.argsort(-violations[violators], kind="stable")[:quota]]
    return Findings(verdict, len(violators), block.take(np.sort(worst)))
