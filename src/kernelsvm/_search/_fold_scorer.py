"""Scores fitted candidates on the test rows of a fold."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._base.estimator import replace_fit, with_params
from kernelsvm._base.folds import Fold, rows_as_given
from kernelsvm._base.scoring import Metric, call_scorer
from kernelsvm._base.validation import check_training_input
from kernelsvm._runtime import costs
from kernelsvm._search._fold_predictions import joint_expansion, values_by_slab
from kernelsvm._search._paths import Bundle
from kernelsvm._training.function_table import FunctionTable
from kernelsvm._types import Array, Floats, Indices, Matrix
from kernelsvm.svm._base import readout_of
from kernelsvm.svm._fitted import FittedSVM


class SearchInput(NamedTuple):
    """The input of a search. `given` is X as the user has it, and `X` is that as `kernel` takes it."""

    given: Any
    kernel: Any
    X: Matrix
    y: Any
    weights: Floats | None

    def suits(self, kernel: Any) -> bool:
        """Tell whether a kernel can take this X. A callable has the values untouched, and the rest need floats."""
        return callable(kernel) == callable(self.kernel)

    def for_kernel(self, kernel: Any) -> "SearchInput":
        """Return the input as another kernel takes it."""
        return self._replace(kernel=kernel, X=check_training_input(self.given, kernel))

    def given_rows(self, rows: Indices) -> Any:
        """Return rows of X: of the data frame, if it was one."""
        return rows_as_given(self.given, self.X, rows)

    def targets(self, rows: Indices) -> tuple[Any, Floats | None]:
        """Return y and the weights of some rows."""
        return None if self.y is None else self.y[rows], None if self.weights is None else self.weights[rows]


@dataclass
class FoldScorer:
    """Applies a named score or the user's scorer."""

    data: SearchInput
    folds: list[Fold]
    scoring: Metric | Callable[..., Any]
    n_jobs: int | None

    def score_model(self, model: Any, X_test: Any, number: int) -> float:
        """Score one fitted estimator on the test rows of the fold `number`."""
        y, weights = self._test_targets(number)
        if isinstance(self.scoring, Metric):
            return self.scoring.measure(y, getattr(model, self.scoring.response)(X_test), weights)
        return call_scorer(self.scoring, model, X_test, y, weights)

    def score_tables(
        self, bundle: Bundle, number: int, tables: dict[int, FunctionTable], known_values: list[Floats]
    ) -> list[float]:
        """Score a bundle's fits, given by their rows in the results. The solver may have left their `known_values`."""
        plan, X = bundle.folds[number], self.data.X
        if isinstance(self.scoring, Metric) and len(plan.subproblems) <= costs.JOINTLY_SCORED_FUNCTIONS:
            y, weights = self._test_targets(number)
            responses = self._responses(bundle, number, list(tables.values()), known_values, self.scoring.response)
            return [self.scoring.measure(y, response, weights) for response in responses]
        X_test, scores = self.data.given_rows(self.folds[number].test), []
        for row, estimator, _ in bundle.path:
            if row in tables:
                fitted = FittedSVM.from_table(bundle.K.kernel, X, plan, tables[row])
                scores.append(self.score_model(self.model(estimator, fitted, X), X_test, number))
        return scores

    def model(self, estimator: Any, fitted: FittedSVM, X: Matrix) -> Any:
        """Return a copy of a candidate that holds a fit to X."""
        return replace_fit(with_params(estimator, {}), self.data.given, X, fitted.attributes())

    def _responses(
        self, bundle: Bundle, number: int, tables: list[FunctionTable], known_values: list[Floats], method: str
    ) -> Array:
        """Return a row for each fit: what its `method` gives on the fold's test rows."""
        readout = readout_of(bundle.path[0].estimator, bundle.folds[number])
        respond = readout.predictions if method == "predict" else readout.decision_values
        slabs: Iterable[Floats] = [np.array(known_values).T]
        if not known_values:
            expansion = joint_expansion(bundle.K, bundle.folds[number], tables)
            X_test = bundle.K.X[self.folds[number].test]
            if method == "predict" and readout.outputs == "pairs" and not readout.break_ties:
                return readout.labels[expansion.winners_of_each(X_test, len(tables), self.n_jobs).T]
            slabs = values_by_slab(expansion, X_test, self.n_jobs)
        answers = [respond(values.reshape(-1, len(tables[0].figures))) for values in slabs]
        return np.concatenate(answers).reshape(-1, len(tables)).T

    def _test_targets(self, number: int) -> tuple[Any, Floats | None]:
        y, weights = self.data.targets(self.folds[number].test)
        if weights is not None and not weights.any():
            raise ValueError(f"The test rows of fold {number} have no weight, so it cannot be scored.")
        return y, weights
