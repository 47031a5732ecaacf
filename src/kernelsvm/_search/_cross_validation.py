"""Cross-validates candidates: bundles the fits that can share work, solves them in waves, and scores them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._base.estimator import check_params, kernel_of, replace_fit, with_params
from kernelsvm._base.folds import Fold
from kernelsvm._base.scoring import Metric, call_scorer
from kernelsvm._base.validation import check_weights
from kernelsvm._kernels.functions import Kernel, kernel_class
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import clock
from kernelsvm._search._fold_predictions import values_by_slab
from kernelsvm._search._paths import (
    Bundle,
    Candidate,
    Solved,
    find_paths,
    has_small_pairs,
    solve_bundle,
    solve_small_bundle,
)
from kernelsvm._search._results import SearchResults
from kernelsvm._training.decision_function import DecisionFunction
from kernelsvm._training.function_table import FunctionTable
from kernelsvm._training.options import SolverOptions
from kernelsvm._training.plan import FitPlan
from kernelsvm._training.scheduler import Job, Scheduler
from kernelsvm._types import Array, Floats, Indices, Matrix
from kernelsvm.svm._base import SupportVectorMachine, readout_of, settings_of
from kernelsvm.svm._exact import fit_svm
from kernelsvm.svm._fitted import FittedSVM

# At most this many coefficients (256 MB) wait to be scored, unless one fit alone has more.
WAVE_COEFFICIENTS = 1 << 24
# The Python objects of one function take as much memory as this many coefficients.
FUNCTION_OVERHEAD = 40
# A fold that trains on less than this share of the rows does better with a cache of its own.
SHARED_ROWS = 0.5


class SearchInput(NamedTuple):
    """The input of a search. `given` is X as the user has it, for the user's scorer."""

    given: Any
    X: Matrix
    y: Any
    weights: Floats | None


class CrossValidation:
    """Fills a `SearchResults` with the scores of candidates."""

    def __init__(
        self,
        estimator: Any,
        data: SearchInput,
        folds: list[Fold],
        scoring: Metric | Callable[..., Any],
        record: SearchResults,
    ) -> None:
        self.estimator, self.data, self.folds, self.scoring, self.record = estimator, data, folds, scoring, record
        self.n_rows = data.X.shape[0]
        # The points are kept dense or sparse as the kernels prefer, so that all kernel matrices share one copy.
        self._points = data.X

    def evaluate(self, params: list[dict[str, Any]]) -> int:
        """Score more candidates, and return the row of the best so far."""
        first = len(self.record.params)
        quiet = {"verbose": 0} if hasattr(self.estimator, "verbose") else {}
        estimators = dict(enumerate((with_params(self.estimator, changed | quiet) for changed in params), first))
        for estimator in estimators.values():
            check_params(estimator)
            if _is_precomputed(estimator) != _is_precomputed(self.estimator):
                raise ValueError("A precomputed kernel cannot be searched beside others, as it takes another X.")
        candidates = [Candidate(row, one, settings_of(one)) for row, one in estimators.items() if _is_exact_svm(one)]
        self.record.add(params)
        self._fit_one_by_one({row: one for row, one in estimators.items() if not _is_exact_svm(one)})
        wave: list[Bundle] = []
        held = 0
        for path in find_paths(candidates, [params[candidate.row - first] for candidate in candidates]):
            settings = path[0].settings
            if settings.options.max_time is not None or (settings.probability and callable(self.scoring)):
                self._fit_one_by_one({row: estimator for row, estimator, _ in path})
                continue
            for bundle in self._bundles(path):
                if has_small_pairs(bundle):
                    self._run_small(bundle)
                    continue
                size = len(bundle.path) * len(bundle.folds) * _size(bundle.whole)
                if wave and (held + size > WAVE_COEFFICIENTS or _limits(bundle) != _limits(wave[0])):
                    self._run(wave)
                    wave, held = [], 0
                wave.append(bundle)
                held += size
        if wave:
            self._run(wave)
        return self.record.best()

    def _bundles(self, path: list[Candidate]) -> Iterator[Bundle]:
        """Plan each fold, and bundle neighbouring folds while they agree and fit in a wave."""
        settings, plans, shared = path[0].settings, dict[int, FitPlan](), None
        for number, fold in enumerate(self.folds):
            weights = fold.weights(self.n_rows, self.data.weights)
            try:
                if not weights.any():
                    raise ValueError("A fold's training rows have no weight.")
                plan = settings.plan(self.data.y, self.n_rows, weights)
                kernel = settings.kernel(self.data.X, weights)
            except ValueError as error:
                self._fail(error, len(path))
                continue
            is_small = np.count_nonzero(weights) < SHARED_ROWS * self.n_rows - 1
            key = kernel, None if plan.classes is None else list(plan.classes), number if is_small else None
            if shared and (key != shared or (len(plans) + 1) * len(path) * _size(plan) > WAVE_COEFFICIENTS):
                yield from self._bundle(path, shared[0], plans)
                plans = {}
            plans[number], shared = plan, key
        if shared:
            yield from self._bundle(path, shared[0], plans)

    def _bundle(self, path: list[Candidate], kernel: Kernel, plans: dict[int, FitPlan]) -> Iterator[Bundle]:
        settings = path[0].settings
        try:
            K = KernelMatrix(
                kernel, self.data.X if kernel.function else self._points, settings.formulation.sums_to_zero
            )
        except ValueError as error:
            self._fail(error, len(path) * len(plans))
            return
        self._points = K.X
        whole = settings.plan(self.data.y, self.n_rows, np.sum([plan.weights for plan in plans.values()], axis=0))
        length = max(1, WAVE_COEFFICIENTS // (len(plans) * _size(whole)))
        tests = self._test_positions(whole.subproblems[0].rows, plans) if len(whole.subproblems) == 1 else {}
        for start in range(0, len(path), length):
            yield Bundle(path[start : start + length], K, whole, plans, tests)

    def _test_positions(self, rows: Indices, numbers: Iterable[int]) -> dict[int, Indices]:
        """Find the folds' test rows among `rows`, leaving out any fold that has others."""
        position = np.full(self.n_rows, -1, np.intp)
        position[rows] = np.arange(len(rows))
        found = {number: position[self.folds[number].test] for number in numbers}
        return {number: positions for number, positions in found.items() if positions.min() >= 0}

    def _fail(self, error: ValueError, n_fits: int) -> None:
        self.record.failures[_reason(error)] += n_fits
        self.record.tick(n_fits)

    def _run(self, wave: list[Bundle]) -> None:
        # The slowest go first, so that the threads finish together.
        wave.sort(key=lambda bundle: -bundle.K.kernel.gamma)
        parts = [(bundle, index) for bundle in wave for index in range(len(bundle.whole.subproblems))]
        jobs = [Job(b.K, b.whole.subproblems[index], len(b.path) * len(b.folds)) for b, index in parts]
        scheduler = Scheduler(_limits(wave[0])._replace(n_jobs=self.estimator.n_jobs))
        done = iter(scheduler.run(jobs, lambda solver, k: solve_bundle(solver, *parts[k], self.record.tick)))
        for bundle in wave:
            by_problem = [next(done) for _ in bundle.whole.subproblems]
            for number, by_fold in zip(bundle.folds, zip(*by_problem, strict=True), strict=True):
                self._score_solved(bundle, number, list(zip(*by_fold, strict=True)))

    def _run_small(self, bundle: Bundle) -> None:
        started, rows = clock(), [candidate.row for candidate in bundle.path]
        n_fits, options = len(rows) * len(bundle.folds), bundle.path[0].settings.options
        try:
            by_fold = solve_small_bundle(bundle, Scheduler(options._replace(n_jobs=self.estimator.n_jobs)))
        except ValueError as error:
            self._fail(error, n_fits)
            return
        self.record.fit_seconds[np.ix_(rows, list(bundle.folds))] = (clock() - started) / n_fits
        self.record.tick(n_fits)
        for number, tables in zip(bundle.folds, by_fold, strict=True):
            self._score_fold(bundle, number, dict(zip(rows, tables, strict=True)), [])

    def _score_solved(self, bundle: Bundle, number: int, by_candidate: list[tuple[Solved, ...]]) -> None:
        record, tables, known_values = self.record, {}, []
        for (row, *_), solved in zip(bundle.path, by_candidate, strict=True):
            record.fit_seconds[row, number] = sum(part.seconds for part in solved)
            if errors := [part.function for part in solved if isinstance(part.function, ValueError)]:
                record.failures[_reason(errors[0])] += 1
                continue
            functions = (part.function for part in solved if isinstance(part.function, DecisionFunction))
            tables[row] = FunctionTable(bundle.folds[number], functions)
            known_values += [part.test_values for part in solved if part.test_values is not None]
        if tables:
            self._score_fold(bundle, number, tables, known_values)

    def _score_fold(
        self, bundle: Bundle, number: int, fits: dict[int, FunctionTable], known_values: list[Floats]
    ) -> None:
        """Score the fits of some rows of the results."""
        record = self.record
        record.unconverged += [row for row, table in fits.items() if table.shortfalls]
        started, plan, test = clock(), bundle.folds[number], self.folds[number].test
        y, weights = self._test_targets(number)
        if isinstance(self.scoring, Metric) and len(plan.subproblems) <= costs.JOINTLY_SCORED_FUNCTIONS:
            responses = self._responses(bundle, number, list(fits.values()), known_values, self.scoring.response)
            scores = [self.scoring.measure(y, response, weights) for response in responses]
        else:
            X = self._given(test)
            fitted = (FittedSVM.from_table(bundle.K.kernel, self.data.X, plan, table) for table in fits.values())
            estimators = (candidate.estimator for candidate in bundle.path if candidate.row in fits)
            models = (self._model(*pair, self.data.X) for pair in zip(estimators, fitted, strict=True))
            scores = [self._score(model, X, y, weights) for model in models]
        record.scores[list(fits), number] = scores
        record.score_seconds[list(fits), number] = (clock() - started) / len(fits)

    def _score(self, model: Any, X: Any, y: Any, weights: Floats | None) -> float:
        if isinstance(self.scoring, Metric):
            return self.scoring.measure(y, getattr(model, self.scoring.response)(X), weights)
        return call_scorer(self.scoring, model, X, y, weights)

    def _responses(
        self, bundle: Bundle, number: int, fits: list[FunctionTable], known_values: list[Floats], method: str
    ) -> Array:
        """Return a row for each fit: what its `method` gives on the fold's test rows."""
        readout = readout_of(bundle.path[0].estimator, bundle.folds[number])
        respond = readout.predictions if method == "predict" else readout.decision_values
        computed = values_by_slab(bundle.K, fits, self.folds[number].test, self.estimator.n_jobs)
        slabs = [np.array(known_values).T] if known_values else computed
        answers = [respond(values.reshape(-1, len(fits[0].figures))) for values in slabs]
        return np.concatenate(answers).reshape(-1, len(fits)).T

    def _model(self, estimator: Any, fitted: FittedSVM, X: Matrix) -> Any:
        return replace_fit(with_params(estimator, {}), self.data.given, X, fitted.attributes())

    def _test_targets(self, number: int) -> tuple[Any, Floats | None]:
        """Return y and the weights of a fold's test rows."""
        test = self.folds[number].test
        weights = _take(self.data.weights, test)
        if weights is not None and not weights.any():
            raise ValueError(f"The test rows of fold {number} have no weight, so it cannot be scored.")
        return _take(self.data.y, test), weights

    def _given(self, rows: Indices) -> Any:
        """Return rows of X for the user's scorer: of the data frame, if it was one."""
        return self.data.given.iloc[rows] if hasattr(self.data.given, "iloc") else self.data.X[rows]

    def _fit_one_by_one(self, estimators: dict[int, Any]) -> None:
        """Fit the candidates of some rows in the ordinary way.

        Only exact SVMs have a kernel cache to share. Their probabilities need folds of their own, and `max_time` needs
        a clock for each fit.
        """
        data, record = self.data, self.record
        for row, estimator in estimators.items():
            is_precomputed = _is_precomputed(estimator)
            for number, fold in enumerate(self.folds):
                started, (X, X_test) = clock(), fold.split(data.X, is_precomputed)
                try:
                    weights = check_weights(_take(data.weights, fold.train), len(fold.train))
                    if _is_exact_svm(estimator):
                        fitted, _ = fit_svm(settings_of(estimator), X, _take(data.y, fold.train), weights)
                        record.unconverged += [row] * (not fitted.report["converged"])
                        model = self._model(estimator, fitted, X)
                    else:
                        X = X if is_precomputed else self._given(fold.train)
                        model = with_params(estimator, {}).fit(X, _take(data.y, fold.train), weights)
                except ValueError as error:
                    self._fail(error, 1)
                    continue
                finished = clock()
                X_test, (y, weights) = X_test if is_precomputed else self._given(fold.test), self._test_targets(number)
                record.scores[row, number] = self._score(model, X_test, y, weights)
                record.fit_seconds[row, number] = finished - started
                record.score_seconds[row, number] = clock() - finished
                record.tick(1)


def _is_precomputed(estimator: Any) -> bool:
    return kernel_class(kernel_of(estimator)).is_precomputed


def _is_exact_svm(estimator: Any) -> bool:
    return isinstance(estimator, SupportVectorMachine) and getattr(estimator, "n_centers", None) is None


def _take(values: Array | None, rows: Indices) -> Any:
    return None if values is None else values[rows]


def _reason(error: ValueError) -> str:
    return str(error) or "Two classes cannot be separated, so there is no hard margin."


def _size(plan: FitPlan) -> int:
    """Bound the coefficients of one fit."""
    per_row = 1 if plan.classes is None else len(plan.classes) - 1
    return per_row * len(plan.weights) + FUNCTION_OVERHEAD * len(plan.subproblems)


def _limits(bundle: Bundle) -> SolverOptions:
    """Return the options that one `Scheduler` applies to all of its jobs. Each fit has its own tol."""
    return bundle.path[0].settings.options._replace(tol=0)
