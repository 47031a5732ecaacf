"""Cross-validates candidates: bundles the fits that can share work, solves them in waves, and has them scored."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from kernelsvm._base.estimator import check_params, kernel_of, with_params
from kernelsvm._base.folds import Fold
from kernelsvm._base.scoring import Metric
from kernelsvm._base.validation import check_weights
from kernelsvm._kernels.functions import Kernel, kernel_class
from kernelsvm._runtime.core import clock
from kernelsvm._search._fold_scorer import FoldScorer, SearchInput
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
from kernelsvm._types import Floats, Indices
from kernelsvm.svm._base import SupportVectorMachine, settings_of
from kernelsvm.svm._exact import fit_svm, training_matrix

# At most this many coefficients (256 MB) wait to be scored, unless one fit alone has more.
WAVE_COEFFICIENTS = 1 << 24
# The Python objects of one function take as much memory as this many coefficients.
FUNCTION_OVERHEAD = 40
# A fold that trains on less than this share of the rows does better with a cache of its own.
SHARED_ROWS = 0.5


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
        self.estimator, self.data, self.folds, self.record = estimator, data, folds, record
        self.scorer, self.n_rows = FoldScorer(data, folds, scoring, estimator.n_jobs), data.X.shape[0]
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
        self.record.add(params)
        others = {row: one for row, one in estimators.items() if not self.data.suits(kernel_of(one))}
        if others:
            self._score_on_another_form(others)
        self._score({row: one for row, one in estimators.items() if row not in others})
        return self.record.best()

    def _score_on_another_form(self, estimators: dict[int, Any]) -> None:
        """Do as `_score`, for kernels that take X in another form. If it has none, their fits fail."""
        try:
            data = self.data.for_kernel(kernel_of(estimators[min(estimators)]))
        except ValueError as error:
            self._fail(error, len(estimators) * len(self.folds))
        else:
            CrossValidation(self.estimator, data, self.folds, self.scorer.scoring, self.record)._score(estimators)

    def _score(self, estimators: dict[int, Any]) -> None:
        """Fit and score the candidates of some rows of the results."""
        candidates = [Candidate(row, one, settings_of(one)) for row, one in estimators.items() if _is_exact_svm(one)]
        self._fit_one_by_one({row: one for row, one in estimators.items() if not _is_exact_svm(one)})
        wave: list[Bundle] = []
        held = 0
        for path in find_paths(candidates, [self.record.params[candidate.row] for candidate in candidates]):
            settings = path[0].settings
            if settings.options.max_time is not None or (settings.probability and callable(self.scorer.scoring)):
                self._fit_one_by_one({row: estimator for row, estimator, _ in path})
                continue
            for bundle in self._bundles(path):
                if has_small_pairs(bundle):
                    self._run_small(bundle)
                    continue
                size = len(bundle.path) * len(bundle.folds) * self._size(bundle.whole, bundle.K.kernel)
                if wave and (held + size > WAVE_COEFFICIENTS or _limits(bundle) != _limits(wave[0])):
                    self._run(wave)
                    wave, held = [], 0
                wave.append(bundle)
                held += size
        if wave:
            self._run(wave)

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
            size = (len(plans) + 1) * len(path) * self._size(plan, kernel)
            if shared and (key != shared or size > WAVE_COEFFICIENTS):
                yield from self._bundle(path, shared[0], plans)
                plans = {}
            plans[number], shared = plan, key
        if shared:
            yield from self._bundle(path, shared[0], plans)

    def _bundle(self, path: list[Candidate], kernel: Kernel, plans: dict[int, FitPlan]) -> Iterator[Bundle]:
        settings = path[0].settings
        whole = settings.plan(self.data.y, self.n_rows, np.sum([plan.weights for plan in plans.values()], axis=0))
        try:
            X, n_functions = self.data.X if kernel.function else self._points, len(whole.subproblems)
            K = training_matrix(kernel, X, settings.formulation, n_functions)
        except ValueError as error:
            self._fail(error, len(path) * len(plans))
            return
        self._points = K.X if K.X.shape == X.shape else X
        length = max(1, WAVE_COEFFICIENTS // (len(plans) * self._size(whole, kernel)))
        tests = self._test_positions(whole.subproblems[0].rows, plans) if len(whole.subproblems) == 1 else {}
        for start in range(0, len(path), length):
            yield Bundle(path[start : start + length], K, whole, plans, tests)

    def _size(self, plan: FitPlan, kernel: Kernel) -> int:
        """Bound the coefficients of one fit, with any weight vectors."""
        per_row = 1 if plan.classes is None else len(plan.classes) - 1
        width = self.data.X.shape[1] if kernel.is_linear and isinstance(self._points, np.ndarray) else 0
        return per_row * self.n_rows + (FUNCTION_OVERHEAD + width) * len(plan.subproblems)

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
        self, bundle: Bundle, number: int, tables: dict[int, FunctionTable], known_values: list[Floats]
    ) -> None:
        record, started = self.record, clock()
        record.unconverged += [row for row, table in tables.items() if table.shortfalls]
        record.scores[list(tables), number] = self.scorer.score_tables(bundle, number, tables, known_values)
        record.score_seconds[list(tables), number] = (clock() - started) / len(tables)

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
                y, weights = data.targets(fold.train)
                try:
                    weights = check_weights(weights, len(fold.train))
                    if _is_exact_svm(estimator):
                        fitted, _ = fit_svm(settings_of(estimator), X, y, weights)
                        record.unconverged += [row] * (not fitted.report["converged"])
                        model = self.scorer.model(estimator, fitted, X)
                    else:
                        X = X if is_precomputed else data.given_rows(fold.train)
                        model = with_params(estimator, {}).fit(X, y, weights)
                except ValueError as error:
                    self._fail(error, 1)
                    continue
                finished = clock()
                X_test = X_test if is_precomputed else data.given_rows(fold.test)
                record.scores[row, number] = self.scorer.score_model(model, X_test, number)
                record.fit_seconds[row, number] = finished - started
                record.score_seconds[row, number] = clock() - finished
                record.tick(1)


def _is_precomputed(estimator: Any) -> bool:
    return kernel_class(kernel_of(estimator)).is_precomputed


def _is_exact_svm(estimator: Any) -> bool:
    return isinstance(estimator, SupportVectorMachine) and getattr(estimator, "n_centers", None) is None


def _reason(error: ValueError) -> str:
    return str(error) or "Two classes cannot be separated, so there is no hard margin."


def _limits(bundle: Bundle) -> SolverOptions:
    """Return the options that one `Scheduler` applies to all of its jobs. Each fit has its own tol."""
    return bundle.path[0].settings.options._replace(tol=0)
