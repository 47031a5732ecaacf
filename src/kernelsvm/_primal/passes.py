"""All that Newton's method needs of the rows, as sums over them. Problems are known by their numbers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from kernelsvm._linalg.blocked import EPSILON, spans
from kernelsvm._linalg.cholesky import workspace
from kernelsvm._primal.losses import RowLosses
from kernelsvm._primal.problem import Features, Objective, Problem
from kernelsvm._types import Array, Floats, Indices

# The losses of this many rows are updated at once, which bounds the temporary arrays.
SPAN_ROWS = 1 << 16
# A Gram matrix is summed afresh once the rows that left it may have put this relative error into its diagonal.
GRAM_ERROR = 1e-8


class Point(NamedTuple):
    """Weights, and the smoothing of the loss. They lie a `step` along the last line that was searched, if any was."""

    w: Floats
    smoothing: float
    step: float = 0.0


class Line(NamedTuple):
    """The weights ``w + t * direction``, for t from `low` to `high`."""

    w: Floats
    smoothing: float
    direction: Floats
    low: float
    high: float


class Sums(NamedTuple):
    """The state of the rows at a point, where the slopes of their smoothed losses are the dual variables beta.

    Attributes
    ----------
    loss : float
        Without smoothing.
    excesses : ndarray of shape (2,)
        The sums of ``|beta| * excess`` over the positive and over the negative beta.
    pulls : ndarray of shape (2, width)
        Z' beta, over the same two sets.
    varying : ndarray of shape (width,)
        The term of Z' beta that varies as 1 / smoothing, while no row reaches a kink.
    """

    loss: float
    excesses: Floats
    pulls: Floats
    varying: Floats


class Passes(Protocol):
    """Passes over the rows, which may be in memory or on other machines."""

    def measure(self, points: Mapping[int, Point]) -> dict[int, Sums]:
        """Move some problems to new points."""

    def gram(self, index: int) -> Floats:
        """Return a Cholesky workspace that holds the smoothing times the Hessian of a problem's loss at its point."""

    def slopes(self, lines: Mapping[int, Line]) -> dict[int, Floats]:
        """Return the derivative of each loss at evenly spaced steps along a line from its point."""


class LocalPasses:
    """The `Passes` over rows in memory. It keeps f, and after the first pass adds up only the rows that change."""

    def __init__(self, features: Features, objective: Objective, problems: Sequence[Problem]) -> None:
        self.features, self.problems = features, problems
        self._losses = [RowLosses(objective, problem) for problem in problems]
        self._pulls = np.zeros((len(problems), 2, features.width))
        self._f: dict[int, Floats] = {}
        # This is the change in f along each line that is being searched.
        self._changes: dict[int, Floats] = {}
        self._grams: dict[int, _Gram] = {}

    def measure(self, points: Mapping[int, Point]) -> dict[int, Sums]:
        """Do as `Passes.measure` says."""
        self._f.update(self._project([(index, point.w) for index, point in points.items() if index not in self._f]))
        sums = {}
        for index, point in points.items():
            f, rows, pulls = self._f[index], self.problems[index].rows, self._pulls[index]
            change, totals, varying = self._changes.pop(index, None), np.zeros(3), np.zeros(self.features.width)
            for span in spans(len(rows), SPAN_ROWS):
                if change is not None:
                    f[span] += point.step * change[span]
                part, positions, weights = self._losses[index].update(f, point.smoothing, span.start, span.stop)
                combined = self.features.combine(rows[positions], weights)
                totals += part
                pulls += combined[:2]
                varying += combined[2]
            sums[index] = Sums(float(totals[0]), totals[1:], pulls.copy(), varying)
        return sums

    def beta(self, index: int) -> Floats:
        """Return a problem's dual variables at its point."""
        return np.asarray(self._losses[index].beta)

    def curved(self, index: int) -> tuple[Indices, Floats]:
        """Return the rows and weights whose Gram matrix `gram` gives."""
        problem, n_curved = self.problems[index], self._losses[index].n_curved
        (positions,) = n_curved.nonzero()
        return problem.rows[positions], problem.costs[positions] * n_curved[positions]

    def gram(self, index: int) -> Floats:
        """Do as `Passes.gram` says. The result must not be changed."""
        problem, n_curved = self.problems[index], self._losses[index].n_curved
        if index not in self._grams and self._grams:
            # Problems with the same rows and costs begin alike, so one can go on from another's matrix.
            other = next(reversed(self._grams))
            if self.problems[other].rows is problem.rows and self.problems[other].costs is problem.costs:
                self._grams[index] = self._grams[other].copy()
        if gram := self._grams.get(index):
            changes = n_curved - gram.n_curved
            if np.count_nonzero(changes) < np.count_nonzero(n_curved):
                gram.add(self.features, problem, changes)
                if gram.is_accurate():
                    return gram.matrix
        width = self.features.width
        self._grams[index] = gram = _Gram(workspace(width, width), np.zeros_like(n_curved), np.zeros(width))
        gram.add(self.features, problem, n_curved)
        return gram.matrix

    def slopes(self, lines: Mapping[int, Line]) -> dict[int, Floats]:
        """Do as `Passes.slopes` says."""
        starts = [(index, line.w) for index, line in lines.items() if index not in self._f]
        directions = [(index, line.direction) for index, line in lines.items() if index not in self._changes]
        products = self._project(starts + directions)
        self._f.update(products[: len(starts)])
        self._changes.update(products[len(starts) :])
        return {
            index: self._losses[index].slopes(self._f[index], self._changes[index], line.smoothing, line.low, line.high)
            for index, line in lines.items()
        }

    def _project(self, vectors: list[tuple[int, Floats]]) -> list[tuple[int, Floats]]:
        """Multiply each vector by its problem's rows of Z, with one pass for all that have the same rows."""
        products, sharing = dict[int, Floats](), dict[int, list[int]]()
        rows = [self.problems[index].rows for index, _ in vectors]
        for k, (_, vector) in enumerate(vectors):
            if np.count_nonzero(vector):
                sharing.setdefault(id(rows[k]), []).append(k)
            else:
                products[k] = np.zeros(len(rows[k]))
        for places in sharing.values():
            W = np.array([vectors[k][1] for k in places])
            products.update(zip(places, self.features.project(rows[places[0]], W), strict=True))
        return [(index, products[k]) for k, (index, _) in enumerate(vectors)]


class _Gram:
    """A Gram matrix that counts each row `n_curved` times. Its diagonal has never been above `peaks`."""

    def __init__(self, matrix: Floats, n_curved: Array, peaks: Floats) -> None:
        self.matrix, self.n_curved, self._peaks = matrix, n_curved, peaks
        self._diagonal = matrix.diagonal()[: len(peaks)]

    def copy(self) -> "_Gram":
        return _Gram(self.matrix.copy(), self.n_curved.copy(), self._peaks.copy())

    def add(self, features: Features, problem: Problem, counts: Array) -> None:
        for span in spans(len(counts), SPAN_ROWS):
            positions = span.start + (counts[span] != 0).nonzero()[0]
            features.add_gram(problem.rows[positions], problem.costs[positions] * counts[positions], self.matrix)
        self.n_curved += counts
        np.maximum(self._peaks, self._diagonal, out=self._peaks)

    def is_accurate(self) -> bool:
        # The penalty adds about 1 to the diagonal.
        return bool((EPSILON / GRAM_ERROR * self._peaks - self._diagonal).max() <= 1)
