"""Linear SVMs, and SVMs on a few centres, by Newton's method on sums over the blocks.

The client holds a sample of the rows, whose solution is the start, and a square matrix of features or centres. Each
step takes two passes: one for the gradient and that matrix, and one for the line search.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._base.estimator import fitted_model, replace_fit
from kernelsvm._base.labels import check_labels
from kernelsvm._base.parameters import make_generator
from kernelsvm._base.validation import check_targets
from kernelsvm._exceptions import warn
from kernelsvm._kernels.design import Design
from kernelsvm._kernels.functions import resolve_kernel
from kernelsvm._kernels.nystrom import Basis, choose_centres
from kernelsvm._linalg.blocked import spans
from kernelsvm._primal.aim import Aim, ceiling
from kernelsvm._primal.centres import CentreFeatures, whitener
from kernelsvm._primal.newton_method import Newton, minimise
from kernelsvm._primal.passes import LocalPasses, Passes
from kernelsvm._primal.problem import Control, Features, Objective, Problem, Solution
from kernelsvm._primal.solve import group_size
from kernelsvm._primal.starts import rough_points, starting_points
from kernelsvm._primal.state import State
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import Threads
from kernelsvm._training.plan import FitPlan, plan_pairs
from kernelsvm._types import Array, Floats, Matrix
from kernelsvm.dask._blocks import Blocks
from kernelsvm.dask._first_pass import Survey, survey
from kernelsvm.dask._rows import Rows
from kernelsvm.svm._base import settings_of
from kernelsvm.svm._centre_weights import lay_out, warm_starts
from kernelsvm.svm._centres import primal_terms
from kernelsvm.svm._linear import LinearMachine, LinearSVC, linear_settings_of
from kernelsvm.svm._svc import SVC
from kernelsvm.svm._svr import SVR

# The client's sample has at most so many rows and bytes.
SAMPLE_ROWS = 200_000
SAMPLE_BYTES = 32 << 20


class Recipe(NamedTuple):
    """How any rows are turned into primal problems.

    Attributes
    ----------
    features : callable
        Takes X and the threads.
    problems : callable
        Takes y and the sample weights, and returns what makes the problem with a given number.
    """

    objective: Objective
    features: Callable[[Matrix, Threads], Features]
    problems: Callable[[Array, Floats], Callable[[int], Problem]]


def fit_linear(estimator: LinearMachine, X: Any, y: Any, sample_weight: Any) -> None:
    """Fit a `LinearSVC` or a `LinearSVR`."""
    (settings, control), classifies = linear_settings_of(estimator), isinstance(estimator, LinearSVC)
    blocks = Blocks(X, y, sample_weight, check_labels if classifies else check_targets, many=False)
    if (d := blocks.n_features) >= costs.GRAM_FEATURES:
        raise ValueError(
            f"On Dask, {control.title} takes fewer than {costs.GRAM_FEATURES:,} features, but X has {d:,}. "
            "Fit it on one machine, where it needs no copy of X."
        )
    facts = survey(blocks, estimator, classifies)
    if classifies:
        settings = settings.with_classes(facts.classes, facts.totals, blocks.n_rows)
    recipe = Recipe(settings.objective, partial(_design, settings.bias), partial(settings.problems, n_features=d))
    sample = _sample(blocks, facts)
    solutions = _solve(recipe, settings.n_functions, blocks, sample, control)
    replace_fit(estimator, X, sample.X, settings.attributes(solutions, control))
    if warning := control.explain(solutions):
        warn(warning)


def fit_on_centres(estimator: SVC | SVR, X: Any, y: Any, sample_weight: Any) -> None:
    """Fit an `SVC` or an `SVR` that has `n_centers`."""
    settings, classifies = settings_of(estimator), isinstance(estimator, SVC)
    assert settings.n_centers is not None
    objective, C, control = primal_terms(settings)
    blocks = Blocks(X, y, sample_weight, check_labels if classifies else check_targets, many=False)
    facts = survey(blocks, estimator, classifies)
    plan = FitPlan([], facts.totals, None)
    if isinstance(estimator, SVC):
        plan = plan_pairs(facts.classes, facts.totals, estimator.class_weight)
    sample, generator = _sample(blocks, facts, settings.n_centers), make_generator(settings.random_state)
    weights = _with_class_weights(plan, sample.y, sample.weights)
    if np.ptp(weights):
        # To draw from all the rows by weight, the client would need a number for each.
        centres = sample.take(choose_centres(len(weights), settings.n_centers, weights, generator))
    else:
        centres = blocks.take(choose_centres(blocks.n_rows, settings.n_centers, None, generator))
        centres = centres.take(_with_class_weights(plan, centres.y, centres.weights) > 0)
    kernel = resolve_kernel(estimator.kernel, facts.gamma, estimator.degree, estimator.coef0, centres.X)
    basis = Basis.of(kernel, centres.X, control.threads)
    T, count = whitener(basis, control.threads), max(1, len(plan.subproblems))
    is_warm = estimator.warm_start and estimator.__sklearn_is_fitted__()
    starts = warm_starts(basis, T, fitted_model(estimator).expansion if is_warm else None, count, control)
    recipe = Recipe(objective, partial(CentreFeatures, basis, T, room=0), partial(_pair_problems, plan, C, starts))
    solutions = _solve(recipe, count, blocks, sample, control)
    W, iterations = np.array([s.w for s in solutions]), np.array([s.iterations for s in solutions])
    shape = blocks.n_rows, blocks.n_features
    fitted = lay_out(basis, T, W, centres.numbers[basis.kept], centres.y[basis.kept], plan, shape, iterations)
    fitted.report = control.report(solutions)
    replace_fit(estimator, X, sample.X, fitted.attributes())
    if warning := control.explain(solutions):
        warn(warning)


def _design(bias: float, X: Matrix, threads: Threads) -> Design:
    return Design(X, bias, threads)


def _with_class_weights(plan: FitPlan, y: Array, weights: Floats) -> Floats:
    if plan.classes is None or plan.class_weights is None:
        return weights
    codes = plan.classes.searchsorted(y).clip(max=len(plan.classes) - 1)
    return weights * plan.class_weights[codes] * (plan.classes[codes] == y)


def _pair_problems(plan: FitPlan, C: float, starts: Any, y: Array, weights: Floats) -> Callable[[int], Problem]:
    """Return what makes the problem for each pair of classes, or the one problem of a regression."""
    row_costs = C * _with_class_weights(plan, y, weights)
    pairs = [] if plan.classes is None else list(combinations(plan.classes, 2))

    def problem(index: int) -> Problem:
        if not pairs:
            rows = np.flatnonzero(row_costs)
            return Problem(rows, y[rows], row_costs[rows], starts[index])
        signs = (y == pairs[index][0]).astype(np.float64) - (y == pairs[index][1])
        rows = np.flatnonzero(signs * row_costs)
        return Problem(rows, signs[rows], row_costs[rows], starts[index])

    return problem


def _sample(blocks: Blocks, facts: Survey, least: int = 1) -> Rows:
    """Fetch a random sample of the rows, with one of each class."""
    size = min(blocks.n_rows, max(least, min(SAMPLE_ROWS, int(SAMPLE_BYTES / facts.row_bytes))))
    return blocks.take(np.union1d(np.random.default_rng(0).choice(blocks.n_rows, size, replace=False), facts.examples))


def _solve(recipe: Recipe, count: int, blocks: Blocks, sample: Rows, control: Control) -> list[Solution]:
    objective, features = recipe.objective, recipe.features(sample.X, control.threads)
    problem_of = recipe.problems(sample.y, sample.weights * (blocks.n_rows / len(sample.y)))
    # A merge holds the matrices of several blocks at once, so fewer problems share a pass than on one machine.
    n_rows = max(len(sample.y), blocks.n_rows // len(blocks))
    size = max(1, group_size(objective._replace(l1=False), features.width, n_rows) // 4)
    solutions = []
    for group in spans(count, size):
        problems = [problem_of(index) for index in range(group.start, group.stop)]
        first_points = rough_points if problems[0].start is None else starting_points
        courses = [
            Newton(objective, point, Aim(control.tol, ceiling(objective, problem)))
            for problem, point in zip(problems, first_points(features, objective, problems, control), strict=True)
        ]
        solutions += minimise(BlockPasses(recipe, blocks, group), courses, control)
    return solutions


ByProblem = dict[int, Floats]
Work = Callable[[LocalPasses, list[State]], ByProblem]


class BlockPasses(Passes):
    """The passes over all the blocks, for a group of problems. The workers keep nothing from one to the next."""

    def __init__(self, recipe: Recipe, blocks: Blocks, group: slice) -> None:
        self._blocks, self._local = blocks, partial(_local_passes, recipe, group)
        self._grams: ByProblem = {}

    def measure(self, states: list[State]) -> None:
        """Do as `Passes.measure` says. The Gram matrices come with the same pass."""
        self._grams = self._run(_measure, states)

    def gram(self, state: State) -> Floats:
        """Do as `Passes.gram` says."""
        return self._grams[state.index]

    def set_slopes(self, states: list[State]) -> None:
        """Do as `Passes.set_slopes` says."""
        self._run(_set_slopes, states)

    def _run(self, work: Work, states: list[State]) -> ByProblem:
        """Add up each state's findings over the blocks, and return the sums of any matrices that the work gives."""
        arguments = [state.arguments() for state in states]
        findings, matrices = self._blocks.reduce(partial(_on_block, work, self._local, arguments), _add)
        for state in states:
            state.findings[:] = findings[state.index]
        return matrices


def _local_passes(recipe: Recipe, group: slice, block: Rows) -> LocalPasses:
    problem_of = recipe.problems(block.y, block.weights)
    problems = [problem_of(index) for index in range(group.start, group.stop)]
    # Dask already runs a task on each of its threads.
    return LocalPasses(recipe.features(block.X, Threads(1)), recipe.objective, problems)


def _on_block(work: Work, local: Callable[[Rows], LocalPasses], arguments: list[Any], block: Rows) -> list[ByProblem]:
    states = [State(*each) for each in arguments]
    with np.errstate(all="ignore"):
        matrices = work(local(block), states)
    return [{state.index: state.findings for state in states}, matrices]


def _measure(passes: LocalPasses, states: list[State]) -> ByProblem:
    passes.measure(states)
    return {state.index: np.asarray(passes.gram(state)) for state in states}


def _set_slopes(passes: LocalPasses, states: list[State]) -> ByProblem:
    passes.set_slopes(states)
    return {}


def _add(one: list[ByProblem], other: list[ByProblem]) -> list[ByProblem]:
    with np.errstate(all="ignore"):
        return [{index: a[index] + b[index] for index in a} for a, b in zip(one, other, strict=True)]
