"""What the primal solver is asked, and what it answers."""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from kernelsvm._runtime.core import TIER, Threads, clock
from kernelsvm._runtime.progress import ProgressLine
from kernelsvm._runtime.threads import make_threads
from kernelsvm._types import Floats, Indices

Shortfall = Literal["max_iter", "max_time", "rounding"]

# Past the deadline, work under way gets this share of max_time to finish.
GRACE_SHARE = 0.1

OVERFLOW = "The objective overflows. Scale X and y, or lower C or the weights."


class Objective(NamedTuple):
    """The loss and the penalty.

    Attributes
    ----------
    two_sided : bool
        A row's excess is ``|y - f| - epsilon`` if so, and otherwise ``1 - y f``. Its loss is the positive part.
    squared : bool
        Whether that loss is squared.
    l1 : bool
        Whether the penalty is the 1-norm of w, and not half its squared length.
    free_intercept : bool
        Whether the last weight, which is that of the constant feature, is left out of the penalty.
    """

    two_sided: bool = False
    squared: bool = False
    epsilon: float = 0.0
    l1: bool = False
    free_intercept: bool = False


class Problem(NamedTuple):
    """The rows that one function is fitted to, with their targets and costs, and perhaps weights to start from.

    Problems share their passes over the data if `rows` is the same object.
    """

    rows: Indices
    y: Floats
    costs: Floats
    start: Floats | None = None


class Point(NamedTuple):
    """Weights, and the smoothing of the loss."""

    w: Floats
    smoothing: float


class Solution(NamedTuple):
    """Weights, their objective, and a lower `bound` on the least one. A `shortfall` says why tol was not met."""

    w: Floats
    objective: float
    bound: float
    iterations: int
    shortfall: Shortfall | None = None

    @property
    def gap(self) -> float:
        """The most by which the objective can exceed the least, as a share of the objective."""
        if not math.isfinite(self.objective):
            return math.inf
        return max(1 - self.bound / self.objective, 0) if self.objective else 0.0


class Features(Protocol):
    """Products with the matrix Z, whose last column is constant."""

    @property
    def width(self) -> int:
        """The number of columns."""

    @property
    def threads(self) -> Threads:
        """Those that the products run on."""

    def project(self, rows: Indices, W: Floats) -> Floats:
        """Return ``W Z[rows]'``."""

    def combine(self, rows: Indices, weights: Floats) -> Floats:
        """Return ``weights Z[rows]``."""

    def add_gram(self, rows: Indices, weights: Floats, gram: Floats) -> None:
        """Add ``Z[rows]' diag(weights) Z[rows]`` to the upper triangle of a Cholesky workspace."""


class Control:
    """The limits of one fit, whose clock starts now, and its account to the user. A `max_iter` of -1 sets no limit."""

    def __init__(
        self, title: str, tol: float, max_iter: int, max_time: float | None, n_jobs: int | None, verbose: bool
    ) -> None:
        self.title, self.tol, self.max_time = title, tol, max_time
        self.max_iter = math.inf if max_iter == -1 else max_iter
        self.threads: Threads = make_threads(n_jobs)
        self.started = clock()
        self.deadline = self.started + (max_time or math.inf)
        self._line = ProgressLine(sys.stdout) if verbose else None

    def limit_reached(self, iterations: int) -> Shortfall | None:
        """Name the limit, if any, that forbids another iteration."""
        if iterations >= self.max_iter:
            return "max_iter"
        return "max_time" if clock() > self.deadline else None

    @contextmanager
    def abandoning_late_work(self) -> Iterator[None]:
        """Make products on the threads raise `OutOfTime`, once the deadline and a little more have passed."""
        before, self.threads.deadline = self.threads.deadline, self.deadline + GRACE_SHARE * (self.max_time or 0)
        try:
            yield
        finally:
            self.threads.deadline = before

    def show(self, gap: float, iterations: int) -> None:
        """Update the progress line."""
        if self._line:
            self._line.update(self._describe(gap, iterations))

    def report(self, solutions: Sequence[Solution]) -> dict[str, Any]:
        """Close the progress line, and return `fit_report_`. As for the exact models, "objective" is the dual's."""
        gap, iterations = max(s.gap for s in solutions), sum(s.iterations for s in solutions)
        primal, bound = sum(s.objective for s in solutions), sum(s.bound for s in solutions)
        if self._line:
            self._line.finish(self._describe(gap, iterations))
        return {
            "converged": not any(s.shortfall for s in solutions),
            "gap": gap,
            "objective": -bound,
            "primal_objective": primal,
            "duality_gap": max(primal - bound, 0.0),
            "iterations": iterations,
            "seconds": {"total": clock() - self.started},
            "tier": TIER,
            "threads": self.threads.size,
            "precision": "float64",
        }

    def explain(self, solutions: Sequence[Solution]) -> str | None:
        """Return a warning about the worst of the solutions that fell short, if any did."""
        if not (short := [s for s in solutions if s.shortfall]):
            return None
        worst = max(short, key=lambda s: s.gap)
        stop, remedy = {
            "max_iter": (f"stopped at max_iter={self.max_iter}", "Raise max_iter, or standardise X"),
            "max_time": (f"stopped at max_time={self.max_time} s", "Raise max_time"),
            "rounding": ("reached the limit of floating point", "Standardise X, raise tol, or lower C"),
        }[str(worst.shortfall)]
        where = f" for {len(short)} of {len(solutions)} functions" if len(solutions) > 1 else ""
        gap = f"a relative duality gap of {worst.gap:.2g}" if math.isfinite(worst.gap) else "an unknown duality gap"
        return f"{self.title} {stop}{where} with {gap} (tol={self.tol:g}). The model may not be optimal. {remedy}."

    def _describe(self, gap: float, iterations: int) -> str:
        return f"{self.title}: duality gap {gap:.1e}, {iterations:,} iterations"


def dot(a: Floats, b: Floats) -> float:
    """Return an inner product. That of BLAS would vary with its number of threads."""
    return float(np.einsum("i,i->", a, b))
