"""SVC and SVR with `n_centers`: the same loss and penalty, with every function confined to a few shared centres."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._base.parameters import make_generator
from kernelsvm._kernels.functions import kernel_class
from kernelsvm._kernels.nystrom import Basis, choose_centres
from kernelsvm._primal.centres import CentreFeatures, whitener
from kernelsvm._primal.estimates import estimated_objective
from kernelsvm._primal.problem import Control, Objective, Problem, Shortfall
from kernelsvm._primal.solve import solve
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import OutOfTime, clock
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._runtime.memory import MEGABYTE, available_bytes
from kernelsvm._training.decision_function import Status
from kernelsvm._training.diagnosis import explain
from kernelsvm._types import Array, Floats, Indices, Matrix
from kernelsvm.svm._centre_sigmoids import fit_sigmoids
from kernelsvm.svm._centre_weights import comparable, lay_out, warm_starts
from kernelsvm.svm._exact import fit_svm
from kernelsvm.svm._fitted import FittedSVM
from kernelsvm.svm._settings import SVMSettings
from kernelsvm.svm._tall import primal_form

# Under max_time, each set of centres is so many times the size of the last, and the first has at least so many.
CENTRE_GROWTH, FEWEST_CENTRES = 8, 16
# Two such models are compared on at most this many of their functions.
JUDGED_FUNCTIONS = 16

# This makes a model from the weights on the features, and the iterations that they took.
MakeModel = Callable[[Floats, Array], FittedSVM]


def primal_terms(settings: SVMSettings) -> tuple[Objective, float, Control]:
    """Return the objective, C, and the limits of a fit that starts now."""
    form, options = primal_form(settings.formulation), settings.options
    if kernel_class(settings.kernel_parameters[0]).is_precomputed:
        raise ValueError("n_centers does not work with kernel='precomputed'. Pass the features and a kernel.")
    if form is None:
        raise ValueError("n_centers does not work with a hard margin. Use a finite C, or n_centers=None.")
    control = Control(options.title, options.tol, options.max_iter, options.max_time, options.n_jobs, options.verbose)
    return *form, control


class Outcome(NamedTuple):
    """A model, and a warning if it is not optimal.

    Attributes
    ----------
    features, W
        The model's weights on the features, with a row for each subproblem.
    is_late : bool
        Whether max_time cut any function short.
    """

    fitted: FittedSVM
    warning: str | None
    features: CentreFeatures
    W: Floats
    is_late: bool


def fit_on_centres(
    settings: SVMSettings, X: Matrix, y: Any, sample_weights: Floats | None, last: FittedSVM | None
) -> tuple[FittedSVM, str | None]:
    """Fit checked rows, perhaps starting from the `last` fit. Return the model, and a warning if it is not optimal."""
    job = _Job(settings, X, y, sample_weights, last)
    control = job.control
    outcome = job.fit(job.drawn) if control.max_time is None or job.last else _fit_in_time(job)
    fitted, warning = outcome.fitted, outcome.warning
    if settings.probability and not len(fitted.sigmoids[0]) and (limit := job.calibrate(outcome)) and not warning:
        warning = f"{control.title} stopped at {limit} in the folds for its probabilities, which may be off."
    fitted.report["converged"], fitted.report["seconds"]["total"] = not warning, clock() - control.started
    return fitted, warning


class _Job:
    """All of a fit but its centres, which may be any of the rows that were `drawn`."""

    def __init__(
        self, settings: SVMSettings, X: Matrix, y: Any, sample_weights: Floats | None, last: FittedSVM | None
    ) -> None:
        assert settings.n_centers is not None
        self.settings, self.X, self.y, self.sample_weights = settings, X, y, sample_weights
        self.objective, self.C, self.control = primal_terms(settings)
        self.generator, self.plan = make_generator(settings.random_state), settings.plan(y, X.shape[0], sample_weights)
        chances = self.plan.weights if np.ptp(self.plan.weights) else None
        self.drawn = choose_centres(X.shape[0], settings.n_centers, chances, self.generator)
        self.kernel = settings.kernel(X, sample_weights)
        self.last = comparable(last.expansion() if last else None, self.kernel, len(self.plan.subproblems), X)

    def problem(self, index: int, start: Floats | None = None) -> Problem:
        rows, targets, _ = self.plan.subproblems[index]
        return Problem(rows, targets, self.C * self.plan.weights[rows], start)

    def fit(self, drawn: Indices) -> Outcome:
        """Fit on some rows as centres."""
        X, plan, threads, cache_size = self.X, self.plan, self.control.threads, self.settings.options.cache_size
        basis = Basis.of(self.kernel, X[drawn], threads)
        n_rows, m, support = X.shape[0], len(basis.root), drawn[basis.kept]
        is_auto = isinstance(cache_size, str)
        room = min(costs.CENTRE_CACHE_BYTES, available_bytes() / 4) if is_auto else float(cache_size) * MEGABYTE
        # A few matrices of centres by centres are needed in any case.
        has_room = 8 * n_rows * m <= room or n_rows <= 2 * m or len(drawn) == np.count_nonzero(plan.weights)
        is_short = max(len(part.rows) for part in plan.subproblems) <= costs.SMO_ROWS_PER_CENTRE * len(drawn)
        uses_smo = has_room and is_short and is_on("centre_smo")
        T = whitener(basis, threads)
        features = CentreFeatures(basis, T, X, threads, 0 if uses_smo else room)
        labels = None if plan.classes is None else np.asarray(self.y).ravel()[support]

        def model(W: Floats, iterations: Array) -> FittedSVM:
            return lay_out(basis, T, W, support, labels, plan, X.shape, iterations)

        if uses_smo:
            # A subset of the centres gets a copy of the generator, so that max_time does not change the final folds.
            return self._by_smo(features, model, self.generator if drawn is self.drawn else deepcopy(self.generator))
        return self._by_newton(features, model, warm_starts(basis, T, self.last, len(plan.subproblems), self.control))

    def _by_smo(self, features: CentreFeatures, model: MakeModel, generator: "np.random.Generator") -> Outcome:
        settings, control = self.settings, self.control
        Z = features.whitened(np.arange(self.X.shape[0], dtype=np.intp))
        options = settings.options._replace(max_time=control.max_time and max(control.deadline - clock(), 0))
        linear = SVMSettings(settings.formulation, ("linear", 0.0, 1, 0.0), lambda *_: self.plan, options)
        linear = linear._replace(probability=settings.probability, random_state=generator)
        inner, table = fit_svm(linear, Z, self.y, None)
        W = np.column_stack([inner.weight_vectors(), inner.intercept])
        fitted, warning = model(W, inner.iterations), None
        fitted.sigmoids, fitted.report = inner.sigmoids, inner.report
        if table.shortfalls:
            warning = explain(table, settings.formulation, settings.options, self.kernel, self.X, None)
        is_late = any(quality.status in (Status.OUT_OF_TIME, Status.SAMPLED) for quality in table.shortfalls)
        return Outcome(fitted, warning, features, W, is_late)

    def _by_newton(self, features: CentreFeatures, model: MakeModel, starts: Sequence[Floats | None]) -> Outcome:
        solutions = solve(features, self.objective, lambda k: self.problem(k, starts[k]), len(starts), self.control)
        W = np.array([solution.w for solution in solutions])
        fitted = model(W, np.array([solution.iterations for solution in solutions]))
        fitted.report = self.control.report(solutions)
        is_late = any(solution.shortfall == "max_time" for solution in solutions)
        return Outcome(fitted, self.control.explain(solutions), features, W, is_late)

    def calibrate(self, outcome: Outcome) -> Shortfall | None:
        """Give a model its sigmoids. Return the limit, if any, that their folds stopped at."""
        solved = (self.problem(index, w) for index, w in enumerate(outcome.W))
        keys = self.generator.permutation(self.X.shape[0])
        outcome.fitted.sigmoids, limit = fit_sigmoids(
            outcome.features, self.objective, solved, keys, self.sample_weights, self.control
        )
        return limit

    def estimate(self, outcome: Outcome) -> float:
        """Estimate the objective of some of a model's functions. A fit that is cut short may not know its own."""
        judged = range(0, len(outcome.W), math.ceil(len(outcome.W) / JUDGED_FUNCTIONS))
        return sum(estimated_objective(outcome.features, self.objective, self.problem(k), outcome.W[k]) for k in judged)


def _fit_in_time(job: _Job) -> Outcome:
    """Fit on ever more of the centres, and keep the best model.

    On all of them, max_time could run out before the first step, which would leave a constant function.
    """
    control, sets = job.control, [job.drawn]
    while len(sets[0]) >= CENTRE_GROWTH * FEWEST_CENTRES:
        sets.insert(0, sets[0][::CENTRE_GROWTH])
    best, used = job.fit(sets[0]), sets[0]
    for drawn in sets[1:]:
        if clock() > control.deadline:
            break
        try:
            with control.abandoning_late_work():
                outcome = job.fit(drawn)
        except OutOfTime:
            break
        if not outcome.is_late or job.estimate(outcome) <= job.estimate(best):
            best, used = outcome, drawn
    if used is job.drawn:
        return best
    # The bound of a smaller model says nothing about the one that was asked for.
    best.fitted.report |= {"gap": math.inf, "objective": 0.0, "duality_gap": math.inf}
    return best._replace(
        warning=f"{control.title} stopped at max_time={control.max_time} s, and was fitted on {len(used):,} of the "
        f"{len(job.drawn):,} centres. The model is not optimal. Raise max_time, or lower n_centers."
    )
