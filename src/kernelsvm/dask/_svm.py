"""Exact SVC and SVR by chunking (Boser, Guyon and Vapnik, 1992).

The client solves the problem on a chunk of the rows, and the workers look for rows outside it that violate the KKT
conditions. Rows that satisfy them with a coefficient of zero change nothing, so when no violator is left the solution
is that of the whole data. Support vectors stay in the chunk, so every round improves the dual objective.
"""

import math
import pickle
import sys
import time
from dataclasses import replace
from functools import partial, reduce
from numbers import Integral
from typing import Any

import numpy as np

from kernelsvm._base.estimator import replace_fit
from kernelsvm._base.labels import check_labels
from kernelsvm._base.validation import check_targets
from kernelsvm._exceptions import warn
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._runtime.memory import available_bytes
from kernelsvm._runtime.progress import ProgressLine
from kernelsvm._training.formulations import hard_margin_primal
from kernelsvm._training.plan import plan_pairs
from kernelsvm._training.small_targets import tol_for_targets, warn_if_swamped
from kernelsvm._training.time_limit import is_nearly_optimal
from kernelsvm._types import Floats, Indices
from kernelsvm.dask._blocks import Blocks
from kernelsvm.dask._first_pass import Survey, survey
from kernelsvm.dask._kkt import Conditions, Verdict, judge, scan
from kernelsvm.dask._rows import Rows, join
from kernelsvm.svm._base import settings_of
from kernelsvm.svm._exact import fit_svm, suggest_centres
from kernelsvm.svm._fitted import FittedSVM
from kernelsvm.svm._svc import SVC
from kernelsvm.svm._svr import SVR

# The first chunk is solved in a moment, yet places the boundary roughly.
FIRST_ROWS = 2000
# The chunk is solved to this share of tol, which leaves the rest to the rows outside it.
CHUNK_TOL_SHARE = 0.5
# With more support vectors than this, one machine takes hours over each round.
MOST_SUPPORT = 1_000_000
# At the limit, a chunk holds this many rows for each support vector: itself, a candidate and a row near the margin.
ROWS_PER_SUPPORT = 3
# At the peak there are this many copies of the chunk: for joining, for sorting, the solver's, and two float64 models.
COPIES = 6
# The rounds get this share of max_time. A chunk of violators makes a poor model until the rounds are nearly done, so
# if they are cut short, the rest of the time goes to a random sample of at most so many rows.
ROUNDS_SHARE = 0.6
SAMPLE_ROWS = 100_000


def fit_by_chunks(estimator: SVC | SVR, X: Any, y: Any, sample_weight: Any, max_support: int | None) -> None:
    """Fit an estimator whose parameters have been checked."""
    started, classifies = time.monotonic(), isinstance(estimator, SVC)
    if max_support is not None and not (isinstance(max_support, Integral) and max_support > 0):
        raise ValueError(f"max_support must be None or a positive integer, not {max_support!r}.")
    blocks = Blocks(X, y, sample_weight, check_labels if classifies else check_targets, many=False)
    suggest_centres(settings_of(estimator), blocks.n_rows)
    facts = survey(blocks, estimator, classifies)
    affordable = max(1, int(available_bytes() / (COPIES * ROWS_PER_SUPPORT * facts.row_bytes)))
    chunking = Chunking(estimator, blocks, facts, max_support or min(MOST_SUPPORT, affordable), started)
    fitted, shortfall = chunking.run()
    replace_fit(estimator, X, chunking.chunk.X, fitted.attributes())
    if shortfall:
        warn(shortfall)
    elif not classifies:
        warn_if_swamped(fitted.report["gap"], chunking.chunk.y)


class Chunking:
    """One fit: the `chunk` of rows that the client holds, the latest solution, and the account of the rounds."""

    def __init__(self, estimator: Any, blocks: Blocks, facts: Survey, max_support: int, started: float) -> None:
        self.blocks, self.examples = blocks, facts.examples
        self.max_support, self.started = max_support, started
        settings = settings_of(estimator)
        self.options, (kernel, _, degree, coef0) = settings.options, settings.kernel_parameters
        self.settings = settings._replace(kernel_parameters=(kernel, facts.gamma, degree, coef0))
        if isinstance(estimator, SVC):
            plan = plan_pairs(facts.classes, facts.totals, estimator.class_weight)
            self.conditions = Conditions(estimator.C, 0.0, plan.classes, plan.class_weights)
            # The weights of the chunk's rows already include those of their classes.
            self.settings = self.settings._replace(plan=lambda y, _, weights: plan_pairs(y, weights, None))
        else:
            self.conditions = Conditions(estimator.C, estimator.epsilon)
        # The support vectors of the latest solution are numbered as in the whole data.
        self.latest = FittedSVM.of(estimator) if estimator.warm_start and estimator.__sklearn_is_fitted__() else None
        self.chunk = self._sample(FIRST_ROWS, self.latest.support if self.latest else np.zeros(0, np.intp))
        self.reports: list[dict[str, Any]] = []
        self.iterations: Any = 0
        self.evaluations = self.sent = self.most_rows = 0
        self.received = self.chunk.nbytes
        self.violators = np.ones(len(blocks))

    def _sample(self, size: int, wanted: Indices) -> Rows:
        """Fetch a random sample of the rows, one of each class, and those that are `wanted`."""
        n = self.blocks.n_rows
        sample = np.random.default_rng(0).choice(n, min(n, size, self.max_support), replace=False)
        rows = self.conditions.weigh(self.blocks.take(np.unique(np.r_[sample, self.examples, wanted])))
        return rows.take(rows.weights > 0)

    def run(self) -> tuple[FittedSVM, str | None]:
        """Go round until the model is optimal or cannot become so. Return it, and why it is not optimal."""
        name, tol = self.options.title, self.options.tol
        line = ProgressLine(sys.stdout) if self.options.verbose else None
        while True:
            fitted = self._solve(CHUNK_TOL_SHARE * tol, ROUNDS_SHARE)
            expansion = fitted.expansion()
            coefficients = fitted.coefficients_by_row(fitted.support, len(self.chunk.y)).T.tocsr()
            inside, violations = judge(expansion, self.conditions, self.chunk, coefficients, self.options.n_jobs)
            outside, candidates = self._scan(expansion, len(fitted.support))
            verdict = inside.merge(outside)
            gap, own_gap = float(verdict.gaps.max()), inside.gaps.max()
            if line:
                counts = f"{len(fitted.support):,} support vectors, {int(self.violators.sum()):,} violators"
                line.finish(f"{name} round {len(self.reports)}: gap {gap:.1e}, {counts}")
            is_solved, limit, goal = fitted.report["converged"], self._limit_reached(), self._goal()
            # Where rounding keeps the chunk from its own goal, more rows cannot do much better.
            is_stuck = (own_gap > goal or not is_solved) and gap <= max(goal, 2 * own_gap)
            if (gap <= goal and is_solved) or limit or is_stuck or not len(candidates.y):
                break
            violations[fitted.support] = np.inf
            self._admit(candidates, violations)
        primal = self._primal_objective(fitted, gap, outside.loss)
        result = self._result(fitted, gap, primal, converged=gap <= tol and is_solved)
        result.intercept = result.intercept + verdict.shifts_to_middle
        if result.report["converged"]:
            return result, None
        stop = f"stopped at {limit}={getattr(self.options, limit)}" if limit else "reached the limit of floating point"
        reached = f"{name} {stop} in round {len(self.reports)} with a gap of {gap:.2g} over all rows (tol={tol:g})."
        if limit == "max_time" and not is_nearly_optimal(result.report["duality_gap"], result.report["objective"]):
            self.latest, self.chunk = None, self._sample(SAMPLE_ROWS, np.zeros(0, np.intp))
            result = self._result(self._solve(tol, 1), math.inf, math.inf, converged=False)
            return result, f"{reached} The model was then fitted to a random sample of the rows. Raise max_time."
        remedy = f"Raise {limit}." if limit else "Standardise X, raise tol, or lower C."
        return result, f"{reached} The model may not be optimal. {remedy}"

    def _goal(self) -> float:
        """Return tol, tightened as the chunk's own fit has tightened it."""
        if self.conditions.classes is not None:
            return self.options.tol
        return tol_for_targets(self.options.tol, self.chunk.y, self.conditions.C * self.chunk.weights)

    def _seconds_left(self, share: float) -> float:
        return self.started + share * (self.options.max_time or math.inf) - time.monotonic()

    def _limit_reached(self) -> str | None:
        if 0 <= self.options.max_iter <= np.max(self.iterations):
            return "max_iter"
        # A chunk's gap is unknown if its own fit ran out of time.
        is_late = self._seconds_left(ROUNDS_SHARE) <= 0 or math.isinf(self.reports[-1]["gap"])
        return "max_time" if is_late else None

    def _solve(self, tol: float, time_share: float) -> FittedSVM:
        """Fit the chunk, starting from the latest solution. In the result, `support` counts the chunk's rows."""
        chunk, options, guesses = self.chunk, self.options, None
        if self.latest:
            is_held = np.isin(self.latest.support, chunk.numbers)
            positions = np.where(is_held, np.searchsorted(chunk.numbers, self.latest.support), len(chunk.y))
            guesses = self.latest.coefficients_by_row(positions, len(chunk.y))
        max_iter = options.max_iter - int(np.max(self.iterations)) * (options.max_iter >= 0)
        options = options._replace(
            tol=tol, max_iter=max_iter, max_time=max(self._seconds_left(time_share), 0), verbose=False
        )
        fitted, _ = fit_svm(self.settings._replace(options=options), chunk.X, chunk.y, chunk.weights, guesses)
        self.latest = replace(fitted, support=chunk.numbers[fitted.support])
        self.iterations = self.iterations + fitted.iterations
        self.reports.append(fitted.report)
        self.most_rows = max(self.most_rows, len(chunk.y))
        if len(fitted.support) > self.max_support:
            raise ValueError(
                f"The fit has reached {len(fitted.support):,} support vectors, but the limit is {self.max_support:,}, "
                "since this process must hold them all. Raise max_support if it has the memory and the time; "
                "otherwise use n_centers, or for SVR a larger epsilon."
            )
        return fitted

    def _scan(self, expansion: Expansion, n_support: int) -> tuple[Verdict, Rows]:
        """Return the verdict on the rows outside the chunk, and the worst of them."""
        model = expansion.kernel, expansion.centres, expansion.weights, expansion.intercept
        # Half of the places are shared evenly, and half go to the blocks where violators were last seen.
        wanted = min(max(FIRST_ROWS, n_support), self.max_support)
        shares = 1 / len(self.blocks) + self.violators / self.violators.sum()
        quotas = np.ceil(wanted * shares / 2).astype(int).tolist()
        findings = self.blocks.map(partial(scan, model, self.conditions, self.chunk.numbers), quotas)
        self.violators = np.array([found.n_violators for found in findings])
        candidates = join([found.candidates for found in findings])
        self.sent += len(pickle.dumps((model[1:], self.chunk.numbers)))
        self.received += candidates.nbytes
        self.evaluations += (self.blocks.n_rows + len(self.chunk.y)) * expansion.centres.shape[0]
        return reduce(Verdict.merge, (found.verdict for found in findings)), candidates

    def _admit(self, candidates: Rows, violations: Floats) -> None:
        """Add the candidates. If room is short, the rows that are farthest from mattering make way."""
        room = max(ROWS_PER_SUPPORT * self.max_support - len(candidates.y), self.max_support)
        self.chunk = join([self.chunk.take(np.sort(np.argsort(-violations, kind="stable")[:room])), candidates])

    def _primal_objective(self, fitted: FittedSVM, gap: float, loss_outside: float) -> float:
        if math.isfinite(self.conditions.C) or fitted.squared_norms is None:
            return fitted.report["primal_objective"] + (self.conditions.C * loss_outside if loss_outside else 0)
        return hard_margin_primal(float(fitted.squared_norms.sum()), gap)

    def _result(self, fitted: FittedSVM, gap: float, primal: float, converged: bool) -> FittedSVM:
        """Return the chunk's model as one machine would have fitted it to all the rows."""
        reports, n = self.reports, self.blocks.n_rows
        seconds = {phase: sum(report["seconds"][phase] for report in reports) for phase in fitted.report["seconds"]}
        total = time.monotonic() - self.started
        report = fitted.report | {
            "converged": converged,
            "gap": gap,
            "primal_objective": primal,
            "duality_gap": primal + fitted.report["objective"],
            "iterations": sum(report["iterations"] for report in reports),
            "kernel_evaluations": self.evaluations + sum(report["kernel_evaluations"] for report in reports),
            "seconds": seconds | {"total": total, "passes": total - seconds["total"]},
            "rounds": len(reports),
            "working_rows": self.most_rows,
            "bytes_sent": self.sent,
            "bytes_received": self.received,
        }
        return replace(
            fitted,
            shape=(n, self.blocks.n_features),
            support=self.chunk.numbers[fitted.support].astype(np.int32 if n <= np.iinfo(np.int32).max else np.int64),
            iterations=self.iterations,
            class_weights=self.conditions.class_weights,
            report=report,
        )
