"""A linear SVM's parameters as plain data, the problems that they pose, and the attributes of their solutions."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._linalg.blocked import require_columns
from kernelsvm._primal.problem import Control, Objective, Problem, Solution
from kernelsvm._training.plan import MAX_CLASSES, class_factors
from kernelsvm._types import Array, Floats, Indices

# A fit holds up to this many copies of all the weights, and this many further vectors of their length.
WEIGHT_COPIES, WORKING_VECTORS = 2, 16


class LinearSettings(NamedTuple):
    """All that a fit needs to know of an estimator. Dask works from this too.

    Attributes
    ----------
    bias : float
        The value of the constant feature, whose weight makes the intercept. It is 0 if there is none.
    start : ndarray or None
        The weights of the last fit, a row for each function, if they are to be a warm start.
    classes, factors : ndarray or None
        The labels and their weights, once `with_classes` has set them.
    """

    objective: Objective
    C: float
    bias: float
    class_weight: Any
    start: Floats | None
    classes: Array | None = None
    factors: Floats | None = None

    @property
    def n_functions(self) -> int:
        """There is a function for each class against the rest, but two classes share one."""
        return 1 if self.classes is None or len(self.classes) == 2 else len(self.classes)

    def with_classes(self, labels: Array, totals: Floats, n_rows: int) -> "LinearSettings":
        """Set the classes, given the distinct labels and their total weights. One with no weight is left out."""
        factors = class_factors(self.class_weight, labels, totals)
        (present,) = (totals * factors).nonzero()
        if len(present) < 2:
            which = "y has" if len(labels) == 1 else "the sample and class weights leave"
            raise ValueError(f"The number of classes has to be greater than one, but {which} {len(present)} class.")
        if len(present) > max(MAX_CLASSES, n_rows / 2):
            raise ValueError(f"y has {len(present):,} classes in {n_rows:,} rows. Is it a regression target?")
        return self._replace(classes=labels[present], factors=factors[present])

    def on_columns(self, columns: Indices | None, n_features: int) -> "LinearSettings":
        """Return the settings for some of the `n_features` columns, or for all if they are None."""
        if columns is None or self.start is None:
            return self
        fits = self.start.shape[1] == n_features + 1
        return self._replace(start=self.start.take(np.append(columns, n_features), axis=1) if fits else None)

    def require_memory(self, n_features: int) -> None:
        """Refuse weights that would not fit in memory."""
        require_columns(n_features, WEIGHT_COPIES * self.n_functions + WORKING_VECTORS)

    def problems(self, y: Array, weights: Floats | None, n_features: int) -> Callable[[int], Problem]:
        """Return what makes each function's problem on some rows."""
        is_used = np.ones(len(y), bool) if weights is None else weights > 0
        if self.classes is not None:
            codes = self.classes.searchsorted(y).clip(max=len(self.classes) - 1)
            is_used &= self.classes[codes] == y
            y = codes.astype(np.int32)
        rows: Indices = np.flatnonzero(is_used)
        y = y if len(rows) == len(y) else y[rows]
        costs = np.full(len(rows), float(self.C)) if weights is None else self.C * weights[rows]
        fits = self.start is not None and self.start.shape == (self.n_functions, n_features + 1)

        def problem(index: int) -> Problem:
            start = self.start[index] if fits and self.start is not None else None
            if self.factors is None:
                return Problem(rows, y, costs, start)
            # As in LIBLINEAR, a class's weight counts only in its own function, unless there are just two classes.
            own, rest = (1, self.factors[0]) if self.n_functions == 1 else (index, 1.0)
            is_own = y == own
            weighted = costs if rest == self.factors[own] == 1 else costs * np.where(is_own, self.factors[own], rest)
            return Problem(rows, 2.0 * is_own - 1, weighted, start)

        return problem

    def attributes(self, solutions: Sequence[Solution], control: Control) -> dict[str, Any]:
        """Return an estimator's fitted attributes, as scikit-learn lays them out."""
        coef = np.array([solution.w[:-1] for solution in solutions])
        intercept = self.bias * np.array([solution.w[-1] for solution in solutions]) if self.bias else 0.0
        fitted = {
            "intercept_": intercept,
            "n_iter_": max(solution.iterations for solution in solutions),
            "fit_report_": control.report(solutions),
        }
        return fitted | ({"coef_": coef[0]} if self.classes is None else {"coef_": coef, "classes_": self.classes})
