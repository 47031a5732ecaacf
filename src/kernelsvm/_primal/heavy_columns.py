"""Coordinate descent beside a few columns that outweigh the rest, as a price or a year does among word counts.

Such columns make all the rows nearly parallel, so that each step undoes the last. Here they are rotated to be
orthogonal, and each is scaled down by a factor t. That leaves its weight v with the feeble penalty (t v)^2 / 2. The
proximal point method (Rockafellar, 1976) adds the term (1 - t^2) (v - c)^2 / 2, and moves c to v before each epoch. The
two have the curvature of the usual penalty. So an epoch is the usual one, but with v = Z' beta + (1 - t^2) c.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.design import Design
from kernelsvm._linalg.blocked import row_sum, thin_svd
from kernelsvm._primal.descent import Descent
from kernelsvm._primal.descent_budget import squared_norms
from kernelsvm._primal.estimates import objective_at
from kernelsvm._primal.problem import Objective, Problem, dot
from kernelsvm._types import Floats, Indices

# The heavy columns are the largest few, if the least of them has this many times the sum of squares of all the others.
HEAVY = 2
# Their number is limited, in itself and as a share of the rows or the columns.
MOST_HEAVY, MOST_HEAVY_SHARE = 128, 1 / 8
# Once scaled, the heavy columns have this share of the others' sum of squares.
SCALED_SHARE = 0.03
# A combination of them counts as zero if it is less than this share of its terms.
LEAST_REMAINDER = 1e-11


class Lightened(NamedTuple):
    """The `original` design, and one of its `light` columns and then a `block`: the `heavy` ones, turned and scaled.

    The `squared_norms` are those of the new design's rows.
    """

    original: Design
    design: Design
    light: Indices
    heavy: Indices
    block: Design
    turn: Floats
    scales: Floats
    squared_norms: Floats


def _heavy_columns(design: Design) -> tuple[Indices, float]:
    """Return the heavy columns, and the sum of squares of all the others."""
    X, (n, d) = design.X, design.X.shape
    is_dense = isinstance(X, np.ndarray)
    of_features = np.einsum("ij,ij->j", X, X, dtype=np.float64) if is_dense else np.bincount(X.indices, X.data**2, d)
    squares = np.append(of_features, n * design.bias**2)
    most = min(MOST_HEAVY, int(MOST_HEAVY_SHARE * min(n, d)))
    small, large = np.split(np.sort(squares), [len(squares) - most])
    with np.errstate(over="ignore"):
        totals = np.cumsum(np.append(small.sum(), large))
    (places,) = ((totals[:-1] > 0) & (totals[:-1] < large / HEAVY) & np.isfinite(totals[-1])).nonzero()
    return (np.flatnonzero(squares >= large[places[0]]), totals[places[0]]) if len(places) else (places, totals[-1])


def lighten(design: Design) -> Lightened | None:
    """Return None if no column is heavy. Otherwise the constant one counts as heavy too, as the others may mimic it."""
    heavy, light_squares = _heavy_columns(design)
    if not len(heavy):
        return None
    X, (n, d), is_dense = design.X, design.X.shape, isinstance(design.X, np.ndarray)
    heavy = np.union1d(heavy, d)
    light = np.delete(np.arange(d + 1), heavy)
    features = X[:, heavy[:-1]]
    columns = np.column_stack([features if is_dense else features.toarray(), np.full(n, design.bias)])
    turn = thin_svd(columns)[2].T
    block = np.einsum("ij,jk->ik", columns, turn, order="C")
    # Where columns repeat each other, their difference is mostly rounding error, and must not get a weight.
    block *= np.linalg.norm(block, axis=0) > LEAST_REMAINDER * np.linalg.norm(turn.T * np.abs(columns).max(0), axis=1)
    size = np.sqrt(SCALED_SHARE * light_squares / len(heavy))
    scales = size / np.maximum(np.linalg.norm(block, axis=0), size)
    block *= scales
    rest = X if len(light) == d else X[:, light]
    Z = np.hstack([rest, block]) if is_dense else sp.hstack([rest, sp.csr_array(block)], format="csr")
    new = Design(np.ascontiguousarray(Z) if is_dense else Z, 0, design.threads)
    return Lightened(design, new, light, heavy, Design(block, 0, design.threads), turn, scales, squared_norms(new))


class ProximalDescent:
    """Does as `Descent`, for the design that was lightened. It steers a `plain` one on the new design."""

    def __init__(self, lightened: Lightened, objective: Objective, problems: Sequence[Problem]) -> None:
        cold = [problem._replace(start=None) for problem in problems]
        self._lightened, self._objective, self._problems = lightened, objective, problems
        self.plain = Descent(lightened.design, objective, cold, lightened.squared_norms)
        # This is a view, through which the block's weights are read and set.
        self._v, self.beta = self.plain.weights[:, len(lightened.light) : -1], self.plain.beta
        self._surplus = np.zeros(len(problems))

    @property
    def n_active(self) -> int:
        """The number of rows that are still visited."""
        return self.plain.n_active

    @property
    def weights(self) -> Floats:
        """The weights of the original columns, with a row for each problem."""
        _, _, light, heavy, _, turn, scales, _ = self._lightened
        weights = np.empty((len(self._v), len(light) + len(heavy)))
        weights[:, light] = self.plain.weights[:, : len(light)]
        weights[:, heavy] = np.einsum("pk,jk->pj", self._v * scales, turn)
        return weights

    def epoch(self) -> float:
        """Do as `Descent.epoch`."""
        pulls = self._pulls()
        self._move_to((1 - self._lightened.scales**2) * self._v + pulls, pulls)
        return self.plain.epoch()

    def measure(self) -> tuple[Floats, Floats]:
        """Do as `Descent.measure`, but on the original design, so that rounding in the block cannot mislead."""
        # This brings back any rows that were wrongly set aside.
        self.plain.measure()
        original, misses = self._lightened.original, self._lightened.scales**2 * self._v - self._pulls()
        values, bounds = [], []
        for problem, w, beta, miss in zip(self._problems, self.weights, np.transpose(self.beta), misses, strict=True):
            values.append(objective_at(original, self._objective, problem, w))
            bounds.append(_dual(original, self._objective, problem, self._repaired(problem, beta, miss)))
        return np.array(values), np.maximum(np.subtract(values, bounds), 0)

    def _repaired(self, problem: Problem, beta: Floats, miss: Floats) -> Floats:
        """Return a feasible point near beta whose pull on the block is larger by `miss`.

        At the optimum that pull is t^2 v. The original dual magnifies an error in it 1 / t times, so the free variables
        make up the difference, each in proportion to its distance from a bound.
        """
        sizes, block = np.abs(beta), self._lightened.block.X[problem.rows]
        bounds = np.inf if self._objective.squared else problem.costs
        room = np.minimum(sizes, bounds - sizes)
        multipliers = np.linalg.lstsq(np.einsum("i,ij,ik->jk", room, block, block), miss, rcond=None)[0]
        return np.copysign(np.clip(sizes + np.sign(beta) * room * row_sum(multipliers, block.T), 0, bounds), beta)

    def _pulls(self) -> Floats:
        betas = np.array(np.transpose(self.beta), order="C")
        return self._lightened.block.combine(self._problems[0].rows, betas)[:, :-1]

    def _move_to(self, v: Floats, pulls: Floats) -> None:
        """Set the block's weights, and keep each dual at the original objective less the gaps of the rows."""
        # Descent counts -v^2 / 2 in a dual. The true term is (t v)^2 / 2 - pulls v, which is larger by a surplus.
        term = ((self._lightened.scales * v) ** 2 / 2 - pulls * v).sum(axis=1)
        counted = self._surplus - (self._v**2).sum(axis=1) / 2
        self.plain.add_to_duals(term - counted)
        self._v[:], self._surplus = v, term + (v**2).sum(axis=1) / 2


def _dual(design: Design, objective: Objective, problem: Problem, beta: Floats) -> float:
    """Return the dual objective at a feasible beta, or at zero if that is higher."""
    w, is_used = design.combine(problem.rows, beta[None])[0], beta != 0
    value = dot(beta, problem.y) - objective.epsilon * np.abs(beta).sum() - dot(w, w) / 2
    if objective.squared:
        value -= dot(beta[is_used], beta[is_used] / problem.costs[is_used]) / 4
    return value if value > 0 else 0.0
