"""How far rows are from the optimality (KKT) conditions of a model.

In each function f, a row's coefficient lies between two bounds. If it can still rise (I_up), the row's `up` violation
is how far f is below its target. If it can still fall (I_low), its `low` violation is how far f is above. At the
optimum neither is positive, and the KKT gap is the largest of the one plus the largest of the other.
"""

from typing import Any, NamedTuple

import numpy as np

from kernelsvm._prediction.expansion import Expansion
from kernelsvm._solver.dual import SNAP
from kernelsvm._types import Array, Floats, Indices
from kernelsvm.dask._rows import Rows

# This many decision values are judged at once, which makes a dozen arrays of this size.
SLAB_VALUES = 1 << 17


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
    """The largest violations in each function, and the loss that the rows add to the primal objective."""

    up: Floats
    low: Floats
    loss: float

    def merge(self, other: "Verdict") -> "Verdict":
        """Return the verdict on both sets of rows."""
        return Verdict(np.maximum(self.up, other.up), np.maximum(self.low, other.low), self.loss + other.loss)

    @property
    def gaps(self) -> Floats:
        """Each function's gap. Neither side may make up for the other, so the intercept is judged too."""
        return np.maximum(self.up, 0) + np.maximum(self.low, 0)

    @property
    def shifts_to_middle(self) -> Floats:
        """What to add to each intercept. Without a free support vector, the middle of the optimal range is used."""
        has_range = np.isfinite(self.up + self.low) & (self.up + self.low < 0)
        return np.subtract(self.up, self.low, out=np.zeros(len(self.up)), where=has_range) / 2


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
        up = np.where(beta < (1 - SNAP) * upper, residual - np.where(beta >= 0, epsilon, -epsilon), -np.inf)
        low = np.where(beta > (1 - SNAP) * lower, -residual - np.where(beta <= 0, epsilon, -epsilon), -np.inf)
        violation = np.maximum(up, low)
        worst[span] = violation.max(axis=1)
        loss = float((slab.weights[:, None] * np.maximum(violation, 0)).sum())
        verdict = verdict.merge(Verdict(up.max(axis=0), low.max(axis=0), loss))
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
