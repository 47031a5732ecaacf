"""Cross-validates candidates: bundles the fits that can share work, solves them in waves, and scores them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._base.folds import Fold
from kernelsvm._kernels.functions import Kernel, kernel_class
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime.core import clock
from kernelsvm._runtime.threads import make_threads
from kernelsvm._search._fold_predictions import respond, values_by_slab
from kernelsvm._search._paths import Bundle, Candidate, Solved, find_paths, solve_bundle
from kernelsvm._search._results import Record
from kernelsvm._search._scoring import Metric, call_scorer
from kernelsvm._training.scheduler import Function, Job, Training
from kernelsvm._types import Array, Floats, Indices, Matrix
from kernelsvm.svm._base import Task

WAVE_COEFFICIENTS = 1 << 24  # the most that wait to be scored (256 MB), unless one fit alone has more
FUNCTION_OVERHEAD = 40  # a function's Python objects, in coefficients
SHARED_ROWS = 0.5  # a fold that trains on a smaller share of the rows does better with a cache of its own


class Data(NamedTuple):
    """The input of a search."""

    given: Any  # X as the user has it, for the user's scorer
    X: Matrix
    y: Any
    weights: Floats | None


def with_params(estimator: Any, params: dict[str, Any]) -> Any:
    """Return an unfitted copy of the estimator, with other parameters."""
    return type(estimator)(**estimator.get_params(deep=False)).set_params(**params)


class Validator:
    """Fills a `Record` with the scores of candidates."""

    def __init__(
        self, estimator: Any, data: Data, folds: list[Fold], scoring: Metric | Callable[..., Any], record: Record
    ) -> None:
        self.estimator, self.data, self.folds, self.scoring, self.record = estimator, data, folds, scoring, record
        self.n_rows = data.X.shape[0]
        self._points = data.X  # dense or sparse as the kernels prefer, so that spaces share one copy

    def evaluate(self, params: list[dict[str, Any]]) -> int:
        """Score more candidates, and return the row of the best so far."""
        first = len(self.record.params)
        candidates = [Candidate(first + i, with_params(self.estimator, changed)) for i, changed in enumerate(params)]
        for _, estimator in candidates:
            estimator._check_params()
            if kernel_class(estimator.kernel).is_precomputed != kernel_class(self.estimator.kernel).is_precomputed:
                raise ValueError("A precomputed kernel cannot be searched beside others, as it takes another X.")
        self.record.add(params)
        wave: list[Bundle] = []
        held = 0
        for path in find_paths(candidates, params):
            if callable(self.scoring) and getattr(path[0].estimator, "probability", False):
                self._fit_one_by_one(path)
                continue
            for bundle in self._bundles(path):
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
        """Pose each fold's problems, and bundle neighbouring folds while they agree and fit in a wave."""
        estimator, tasks, shared = path[0].estimator, dict[int, Task](), None
        for number, fold in enumerate(self.folds):
            weights = fold.weights(self.n_rows, self.data.weights)
            try:
                if not weights.any():
                    raise ValueError("A fold's training rows have no weight.")
                task = estimator._pose(self.data.y, self.n_rows, weights)
                kernel = estimator._resolve_kernel(self.data.X, weights)
            except ValueError as error:
                self._fail(error, len(path))
                continue
            is_small = np.count_nonzero(weights) < SHARED_ROWS * self.n_rows - 1
            key = kernel, list(task.attributes.get("classes_", ())), number if is_small else None
            if shared and (key != shared or (len(tasks) + 1) * len(path) * _size(task) > WAVE_COEFFICIENTS):
                yield from self._bundle(path, shared[0], tasks)
                tasks = {}
            tasks[number], shared = task, key
        if shared:
            yield from self._bundle(path, shared[0], tasks)

    def _bundle(self, path: list[Candidate], kernel: Kernel, tasks: dict[int, Task]) -> Iterator[Bundle]:
        estimator = path[0].estimator
        try:
            K = KernelMatrix(kernel, self.data.X if kernel.function else self._points, estimator._sums_to_zero)
        except ValueError as error:
            self._fail(error, len(path) * len(tasks))
            return
        self._points = K.X
        whole = estimator._pose(self.data.y, self.n_rows, sum(task.weights for task in tasks.values()))
        length = max(1, WAVE_COEFFICIENTS // (len(tasks) * _size(whole)))
        tests = self._test_positions(whole.problems[0].rows, tasks) if len(whole.problems) == 1 else {}
        for start in range(0, len(path), length):
            yield Bundle(path[start : start + length], K, whole, tasks, tests)

    def _test_positions(self, rows: Indices, numbers: Iterable[int]) -> dict[int, Indices]:
        """Find the folds' test rows among `rows`, leaving out any fold that has others."""
        position = np.full(self.n_rows, -1)
        position[rows] = np.arange(len(rows))
        found = {number: position[self.folds[number].test] for number in numbers}
        return {number: positions for number, positions in found.items() if positions.min() >= 0}

    def _fail(self, error: ValueError, n_fits: int) -> None:
        self.record.failures[_reason(error)] += n_fits
        self.record.tick(n_fits)

    def _run(self, wave: list[Bundle]) -> None:
        wave.sort(key=lambda bundle: -bundle.K.kernel.gamma)  # slowest first, so that threads finish together
        training = Training(with_params(wave[0].path[0].estimator, {"verbose": 0}), make_threads(self.estimator.n_jobs))
        jobs = [
            Job(bundle.K, problem, (bundle, index), len(bundle.path) * len(bundle.folds))
            for bundle in wave
            for index, problem in enumerate(bundle.whole.problems)
        ]
        done = iter(training.run(lambda solver, job: solve_bundle(solver, job[0], job[1], self.record.tick), jobs))
        for bundle in wave:
            by_problem = [next(done) for _ in bundle.whole.problems]
            for number, by_fold in zip(bundle.folds, zip(*by_problem, strict=True), strict=True):
                self._score_fold(bundle, number, list(zip(*by_fold, strict=True)))

    def _score_fold(self, bundle: Bundle, number: int, by_candidate: list[tuple[Solved, ...]]) -> None:
        record, fits, known_values = self.record, {}, []
        for (row, _), solved in zip(bundle.path, by_candidate, strict=True):
            record.fit_seconds[row, number] = sum(part.seconds for part in solved)
            if errors := [part.function for part in solved if isinstance(part.function, ValueError)]:
                record.failures[_reason(errors[0])] += 1
                continue
            fits[row] = [part.function for part in solved if isinstance(part.function, Function)]
            known_values += [part.test_values for part in solved if part.test_values is not None]
            if any(function.trouble for function in fits[row]):
                record.unconverged.append(row)
        if not fits:
            return
        started, task, test = clock(), bundle.folds[number], self.folds[number].test
        y, weights = _take(self.data.y, test), _take(self.data.weights, test)
        if weights is not None and not weights.any():
            raise ValueError(f"The test rows of fold {number} have no weight, so it cannot be scored.")
        if isinstance(self.scoring, Metric):
            responses = self._responses(bundle, number, list(fits.values()), known_values, self.scoring.response)
            scores = [self.scoring.measure(y, response, weights) for response in responses]
        else:
            X = self._given(test)
            models = (self._model(c.estimator, bundle.K, task, fits[c.row]) for c in bundle.path if c.row in fits)
            scores = [call_scorer(self.scoring, model, X, y, weights) for model in models]
        record.scores[list(fits), number] = scores
        record.score_seconds[list(fits), number] = (clock() - started) / len(fits)

    def _responses(
        self, bundle: Bundle, number: int, fits: list[list[Function]], known_values: list[Floats], method: str
    ) -> Array:
        """Return a row for each fit: what its `method` gives on the fold's test rows."""
        functions, estimator = [function for fit in fits for function in fit], bundle.path[0].estimator
        computed = values_by_slab(bundle.K, functions, self.folds[number].test, self.estimator.n_jobs)
        slabs = [np.array(known_values).T] if known_values else computed
        answers = [respond(estimator, bundle.folds[number], method, values) for values in slabs]
        return np.concatenate(answers).reshape(-1, len(fits)).T

    def _model(self, estimator: Any, K: KernelMatrix, task: Task, functions: list[Function]) -> Any:
        fitted = estimator._attributes(K, self.data.X, task, functions)
        if hasattr(estimator, "probability"):
            fitted |= {"probA_": np.empty(0), "probB_": np.empty(0)}
        return with_params(estimator, {})._replace_fit(self.data.given, self.data.X, **fitted)

    def _given(self, rows: Indices) -> Any:
        """Return rows of X for the user's scorer: of the data frame, if it was one."""
        return self.data.given.iloc[rows] if hasattr(self.data.given, "iloc") else self.data.X[rows]

    def _fit_one_by_one(self, path: list[Candidate]) -> None:
        """Fit in the ordinary way, for a scorer that may want probabilities, which have folds of their own."""
        data, record = self.data, self.record
        for row, estimator in path:
            for number, fold in enumerate(self.folds):
                started, model = clock(), with_params(estimator, {"verbose": 0})
                X, X_test = (
                    fold.split(data.X, True)
                    if kernel_class(estimator.kernel).is_precomputed
                    else map(self._given, fold)
                )
                try:
                    model.fit(X, data.y[fold.train], _take(data.weights, fold.train))
                except ValueError as error:
                    self._fail(error, 1)
                    continue
                fitted, weights = clock(), _take(data.weights, fold.test)
                assert callable(self.scoring)
                record.scores[row, number] = call_scorer(self.scoring, model, X_test, data.y[fold.test], weights)
                record.fit_seconds[row, number], record.score_seconds[row, number] = fitted - started, clock() - fitted
                record.tick(1)


def _take(values: Array | None, rows: Indices) -> Any:
    return None if values is None else values[rows]


def _reason(error: ValueError) -> str:
    return str(error) or "Two classes cannot be separated, so there is no hard margin."


def _size(task: Task) -> int:
    """Bound the coefficients of one fit."""
    return sum(len(problem.rows) + FUNCTION_OVERHEAD for problem in task.problems)


def _limits(bundle: Bundle) -> tuple[Any, ...]:
    """Return the parameters that one `Training` applies to all of its jobs."""
    estimator = bundle.path[0].estimator
    return estimator.cache_size, estimator.shrinking, estimator.max_iter
