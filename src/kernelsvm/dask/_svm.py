"""Exact SVC and SVR by chunking (Boser, Guyon and Vapnik, 1992).

The client solves the problem on a working set of rows, and the workers look for rows outside it that violate the
optimality conditions. Rows that satisfy them with a coefficient of zero change nothing, so when no violator is left
the solution is that of the whole data. Support vectors stay in the set, so every round improves the dual objective.
"""

import math
import pickle
import sys
import time
import warnings
from functools import partial, reduce
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._base.validation import check_labels, check_targets
from kernelsvm._exceptions import ConvergenceWarning, warn
from kernelsvm._runtime.memory import available_bytes
from kernelsvm._runtime.progress import ProgressLine
from kernelsvm._types import Floats, Indices
from kernelsvm.dask._blocks import Blocks
from kernelsvm.dask._first_pass import Survey, survey
from kernelsvm.dask._kkt import Conditions, Verdict, judge, scan
from kernelsvm.dask._rows import Rows, join
from kernelsvm.svm._one_vs_one import pose_pairs
from kernelsvm.svm._svc import SVC
from kernelsvm.svm._svr import SVR

FIRST_ROWS = 2000  # solved in a moment, yet enough to place the boundary roughly
INNER_SHARE = 0.5  # of tol, for the working set; the rest is left to the rows outside it
MOST_SUPPORT = 1_000_000  # beyond this, one machine takes hours over each round
ROWS_PER_SUPPORT = 3  # the working set's size at the limit: support vectors, candidates and rows near the margin
COPIES = 6  # of the working set at the peak: joining, sorting, the solver's, and two float64 models
LEAST_SECONDS = 1e-9  # max_time must be positive


def fit_svm(estimator: SVC | SVR, X: Any, y: Any, sample_weight: Any, max_support: int | None) -> None:
    """Fit an estimator whose parameters have been checked."""
    started, classifies = time.monotonic(), isinstance(estimator, SVC)
    if getattr(estimator, "probability", False):
        raise ValueError("kernelsvm.dask.fit does not support probability=True, which cross-validates on every row.")
    if max_support is not None and not (isinstance(max_support, Integral) and max_support > 0):
        raise ValueError(f"max_support must be None or a positive integer, not {max_support!r}.")
    blocks = Blocks(X, y, sample_weight, check_labels if classifies else check_targets, many=False)
    facts = survey(blocks, estimator, classifies)
    affordable = max(1, int(available_bytes() / (COPIES * ROWS_PER_SUPPORT * facts.row_bytes)))
    chunking = Chunking(estimator, blocks, facts, max_support or min(MOST_SUPPORT, affordable), started)
    shortfall = chunking.run()
    estimator._replace_fit(X, chunking.rows.X, **chunking.attributes(converged=shortfall is None))
    if shortfall:
        warn(shortfall)


class Chunking:
    """One fit: the working set `rows`, the ordinary estimator `inner` that solves it, and the account of the rounds."""

    def __init__(self, estimator: Any, blocks: Blocks, facts: Survey, max_support: int, started: float) -> None:
        self.estimator, self.blocks, self.max_support, self.started = estimator, blocks, max_support, started
        classifies = isinstance(estimator, SVC)
        kind: Any = SVC if classifies else SVR
        self.inner = kind(**{name: getattr(estimator, name) for name in kind._defaults})
        self.inner.set_params(gamma=facts.gamma, tol=INNER_SHARE * estimator.tol, warm_start=True, verbose=False)
        if classifies:
            known = pose_pairs(facts.classes, facts.totals, estimator.class_weight).attributes
            self.conditions = Conditions(estimator.C, 0.0, known["classes_"], known["class_weight_"])
            self.inner.class_weight = None
        else:
            self.conditions = Conditions(estimator.C, estimator.epsilon)
        self.support: Indices = np.zeros(0, np.intp)  # the inner model's, as numbers in the whole data
        if estimator.warm_start and estimator.__sklearn_is_fitted__():
            vars(self.inner).update(_fitted(estimator))
            self.support = estimator.support_
        self.rows = self._first_rows(facts)
        self.reports: list[dict[str, Any]] = []
        self.iterations: Any = 0
        self.evaluations, self.sent, self.received, self.most_rows = 0, 0, self.rows.nbytes, 0
        self.violators = np.ones(len(blocks))

    def _first_rows(self, facts: Survey) -> Rows:
        """Fetch a sample of the rows, one of each class, and the support vectors of a warm start."""
        n = self.blocks.n_rows
        sample = np.random.default_rng(0).choice(n, min(n, FIRST_ROWS, self.max_support), replace=False)
        rows = self.conditions.weigh(self.blocks.take(np.unique(np.r_[sample, facts.examples, self.support])))
        return rows.take(rows.weights > 0)

    def run(self) -> str | None:
        """Go round until the model is optimal, or return why it is not."""
        name, tol = type(self.estimator).__name__, self.estimator.tol
        line = ProgressLine(sys.stdout) if self.estimator.verbose else None
        while True:
            self._solve()
            inside, violations = self._judge_working_set()
            self.outside, candidates = self._scan()
            self.verdict = inside.merge(self.outside)
            gap, own_gap = self.verdict.gaps.max(), inside.gaps.max()
            if line:
                counts = f"{len(self.support):,} support vectors, {int(self.violators.sum()):,} violators"
                line.finish(f"{name} round {len(self.reports)}: gap {gap:.1e}, {counts}")
            is_solved, limit = self.reports[-1]["converged"], self._limit_reached()
            if gap <= tol and is_solved:
                return None
            # Where rounding keeps the working set from its own goal, more rows cannot do much better.
            is_stuck = (own_gap > tol or not is_solved) and gap <= max(tol, 2 * own_gap)
            if limit or is_stuck or not len(candidates.y):
                stop = f"stopped at {limit}={getattr(self.estimator, limit)}" if limit else None
                return (
                    f"{name} {stop or 'reached the limit of floating point'} in round {len(self.reports)} with a gap "
                    f"of {gap:.2g} over all rows (tol={tol:g}). The model is usable, but may not be optimal. "
                    + (f"Raise {limit}." if limit else "Standardise X, raise tol, or lower C.")
                )
            self._admit(candidates, violations)

    def _seconds_left(self) -> float:
        return self.started + (self.estimator.max_time or math.inf) - time.monotonic()

    def _limit_reached(self) -> str | None:
        if 0 <= self.estimator.max_iter <= np.max(self.iterations):
            return "max_iter"
        return "max_time" if self._seconds_left() <= 0 else None

    def _solve(self) -> None:
        inner, rows = self.inner, self.rows
        if inner.__sklearn_is_fitted__():
            # A warm start goes by row number. Support vectors that are gone point past the end.
            is_held = np.isin(self.support, rows.numbers)
            inner.support_ = np.where(is_held, np.searchsorted(rows.numbers, self.support), len(rows.y))
            inner.shape_fit_ = (len(rows.y) + 1, self.blocks.n_features)
        if self.estimator.max_iter >= 0:
            inner.max_iter = self.estimator.max_iter - int(np.max(self.iterations))
        if self.estimator.max_time is not None:
            inner.max_time = max(self._seconds_left(), LEAST_SECONDS)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            inner.fit(rows.X, rows.y, rows.weights)
        self.support, self.iterations = rows.numbers[inner.support_], self.iterations + inner.n_iter_
        self.reports.append(inner.fit_report_)
        self.most_rows = max(self.most_rows, len(rows.y))
        if len(self.support) > self.max_support:
            raise ValueError(
                f"The fit has reached {len(self.support):,} support vectors, but the limit is {self.max_support:,}, "
                "since this process must hold them all. Raise max_support if it has the memory and the time; "
                "otherwise use Ridge with n_centers, or for SVR a larger epsilon."
            )

    def _judge_working_set(self) -> tuple[Verdict, Floats]:
        inner, rows = self.inner, self.rows
        entries = sp.coo_array(inner._weights())
        shape = len(rows.y), entries.shape[0]
        coef = sp.csr_array((entries.data, (inner.support_[entries.col], entries.row)), shape=shape)
        return judge(inner._expansion, self.conditions, rows, coef, inner.n_jobs)

    def _scan(self) -> tuple[Verdict, Rows]:
        """Return the verdict on the rows outside the working set, and the worst of them."""
        expansion = self.inner._expansion
        model = expansion.kernel, expansion.centres, expansion.weights, expansion.intercept
        # Half of the places are shared evenly, and half go to the blocks where violators were last seen.
        wanted = min(max(FIRST_ROWS, len(self.support)), self.max_support)
        shares = 1 / len(self.blocks) + self.violators / self.violators.sum()
        quotas = np.ceil(wanted * shares / 2).astype(int).tolist()
        findings = self.blocks.map(partial(scan, model, self.conditions, self.rows.numbers), quotas)
        self.violators = np.array([found.n_violators for found in findings])
        candidates = join([found.candidates for found in findings])
        self.sent += len(pickle.dumps((model[1:], self.rows.numbers)))
        self.received += candidates.nbytes
        self.evaluations += (self.blocks.n_rows + len(self.rows.y)) * expansion.centres.shape[0]
        return reduce(Verdict.merge, (found.verdict for found in findings)), candidates

    def _admit(self, candidates: Rows, violations: Floats) -> None:
        """Add the candidates. If room is short, the rows that are farthest from mattering make way."""
        violations[self.inner.support_] = np.inf
        room = max(ROWS_PER_SUPPORT * self.max_support - len(candidates.y), self.max_support)
        self.rows = join([self.rows.take(np.sort(np.argsort(-violations, kind="stable")[:room])), candidates])

    def attributes(self, converged: bool) -> dict[str, Any]:
        """Return the fitted attributes, as one machine would have set them."""
        inner, n, (rise, fall, _) = self.inner, self.blocks.n_rows, self.verdict
        # Without a free support vector, a whole range of intercepts is optimal. The convention is its middle.
        has_range = np.isfinite(rise + fall) & (rise + fall < 0)
        shift = np.subtract(rise, fall, out=np.zeros(len(rise)), where=has_range) / 2
        fitted = _fitted(inner) | {
            "support_": self.support.astype(np.int32 if n <= np.iinfo(np.int32).max else np.int64),
            "intercept_": inner.intercept_ + inner._sign * shift,
            "n_iter_": self.iterations,
            "shape_fit_": (n, self.blocks.n_features),
            "fit_status_": int(not converged),
            "fit_report_": self._report(converged),
        }
        if self.conditions.classes is not None:
            fitted["class_weight_"] = self.conditions.class_weights
        return fitted

    def _report(self, converged: bool) -> dict[str, Any]:
        reports, last, gap = self.reports, self.reports[-1], float(self.verdict.gaps.max())
        if math.isfinite(self.conditions.C):
            primal = last["primal_objective"] + self.conditions.C * self.outside.loss
        else:  # every row has a margin of at least 1 - gap, so w / (1 - gap) is feasible
            primal = float(self.inner._squared_norms.sum()) / 2 / (1 - gap) ** 2 if gap < 1 else math.inf
        seconds = {phase: sum(report["seconds"][phase] for report in reports) for phase in last["seconds"]}
        total = time.monotonic() - self.started
        return last | {
            "converged": converged,
            "gap": gap,
            "primal_objective": primal,
            "duality_gap": primal + last["objective"],
            "iterations": sum(report["iterations"] for report in reports),
            "kernel_evaluations": self.evaluations + sum(report["kernel_evaluations"] for report in reports),
            "seconds": seconds | {"total": total, "passes": total - seconds["total"]},
            "rounds": len(reports),
            "working_rows": self.most_rows,
            "bytes_sent": self.sent,
            "bytes_received": self.received,
        }


def _fitted(estimator: SVC | SVR) -> dict[str, Any]:
    return {name: value for name, value in vars(estimator).items() if name not in estimator._defaults}
