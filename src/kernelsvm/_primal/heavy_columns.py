"""Coordinate descent beside a few columns that outweigh the rest, as a price or a year does among word counts.

Such columns make all the rows nearly parallel, so that each step undoes the last. Here they are rotated to be
orthogonal, and each is scaled down by a factor t. That leaves its weight v with the feeble penalty (t v)^2 / 2. The
proximal point method (Rockafellar, 1976) adds (1 - t^2) (v - c)^2 / 2, and moves c to v before each epoch. The two make
up the usual v^2 / 2, so an epoch is the usual one, except that v is (1 - t^2) c beyond the pull Z' beta of the rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.design import Design
from kernelsvm._linalg.blocked import row_sum, thin_svd
from kernelsvm._primal.descent import Descent
from kernelsvm._primal.descent_budget import squared_norms
from kernelsvm._primal.problem import Objective, Problem, dot
from kernelsvm._types import Floats, Indices

# A column is heavy if it has this many times the squares of all the lighter ones together.
HEAVY = 2
# At most so many columns are, and at most one in the second number.
MOST_HEAVY, COLUMNS_PER_HEAVY = 128, 8
# Once scaled, the heavy columns have this share of the others' squares.
SCALED_SHARE = 0.03


class Lightened(NamedTuple):
    """The `original` design, and one of its `light` columns and then a `block`: the `heavy` ones, turned and scaled."""

    original: Design
    design: Design
    light: Indices
    heavy: Indices
    block: Design
    turn: Floats
    scales: Floats


def lighten(design: Design) -> Lightened | None:
    """Return None if no column is heavy. Otherwise the constant one counts as heavy too, as the others may mimic it."""
    X, (n, d) = design.X, design.X.shape
    is_dense = isinstance(X, np.ndarray)
    of_features = np.einsum("ij,ij->j", X, X, dtype=np.float64) if is_dense else np.bincount(X.indices, X.data**2, d)
    squares = np.append(of_features, n * design.bias**2)
    order = np.argsort(squares, kind="stable")
    lighter = np.cumsum(squares[order])
    places = np.arange(d + 1 - min(MOST_HEAVY, d // COLUMNS_PER_HEAVY), d + 1)
    places = places[(squares[order[places]] > HEAVY * lighter[places - 1]) & (lighter[places - 1] > 0)]
    if not (len(places) and np.isfinite(lighter[-1])):
        return None
    heavy, light = np.union1d(order[places[0] :], d), np.setdiff1d(order[: places[0]], d)
    features = X[:, heavy[:-1]]
    U, sizes, Vt = thin_svd(np.column_stack([features if is_dense else features.toarray(), np.full(n, design.bias)]))
    size = np.sqrt(SCALED_SHARE * lighter[places[0] - 1] / len(heavy))
    scales = size / np.maximum(sizes, size)
    block = np.ascontiguousarray(U * (sizes * scales))
    Z = np.hstack([X[:, light], block]) if is_dense else sp.hstack([X[:, light], sp.csr_array(block)], format="csr")
    Z = np.ascontiguousarray(Z) if is_dense else Z
    return Lightened(design, Design(Z, 0, design.threads), light, heavy, Design(block, 0, design.threads), Vt.T, scales)


class ProximalDescent:
    """Does as `Descent`, for the design that was lightened."""

    def __init__(self, lightened: Lightened, objective: Objective, problems: Sequence[Problem]) -> None:
        design, cold = lightened.design, [problem._replace(start=None) for problem in problems]
        self._lightened, self._objective, self._problems = lightened, objective, problems
        self._descent = Descent(design, objective, cold, squared_norms(design))
        self._v = self._descent.weights[:, len(lightened.light) : -1]
        self._surplus = np.zeros(len(problems))

    @property
    def n_active(self) -> int:
        """The number of rows that are still visited."""
        return self._descent.n_active

    @property
    def weights(self) -> Floats:
        """The weights of the original columns, with a row for each problem."""
        _, _, light, heavy, _, turn, scales = self._lightened
        weights = np.empty((len(self._v), len(light) + len(heavy)))
        weights[:, light] = self._descent.weights[:, : len(light)]
        weights[:, heavy] = np.einsum("pk,jk->pj", self._v * scales, turn)
        return weights

    def epoch(self) -> float:
        """Do as `Descent.epoch`."""
        pulls = self._pulls()
        self._move_to((1 - self._lightened.scales**2) * self._v + pulls, pulls)
        return self._descent.epoch()

    def measure(self) -> tuple[Floats, Floats]:
        """Do as `Descent.measure`, for the original problems."""
        pulls = self._pulls()
        self._move_to(self._v, pulls)
        values, _ = self._descent.measure()
        shortfalls = self._lightened.scales**2 * self._v - pulls
        bounds = map(self._bound, self._problems, np.transpose(self._descent.beta), shortfalls)
        return values, np.maximum(values - np.array(list(bounds)), 0)

    def _bound(self, problem: Problem, beta: Floats, shortfall: Floats) -> float:
        """Return the original dual at a point near beta, whose pull on the block has gained a shortfall.

        At the optimum that pull is t^2 v. Any error in it counts 1 / t times, so the free variables make it up.
        """
        objective, sizes = self._objective, np.abs(beta)
        most = np.where(problem.costs > 0, np.inf, 0) if objective.squared else problem.costs
        room, block = np.minimum(sizes, most - sizes), self._lightened.block.X[problem.rows]
        multipliers = np.linalg.lstsq(np.einsum("i,ij,ik->jk", room, block, block), shortfall, rcond=None)[0]
        sizes = np.clip(sizes + np.sign(beta) * room * row_sum(multipliers, block.T), 0, most)
        beta = np.copysign(sizes, beta)
        w = self._lightened.original.combine(problem.rows, beta[None])[0]
        prices = objective.epsilon + objective.squared * sizes / np.where(sizes > 0, 4 * problem.costs, 1)
        return max(dot(beta, problem.y) - dot(sizes, prices) - dot(w, w) / 2, 0)

    def _pulls(self) -> Floats:
        betas = np.array(np.transpose(self._descent.beta), order="C")
        return self._lightened.block.combine(self._problems[0].rows, betas)[:, :-1]

    def _move_to(self, v: Floats, pulls: Floats) -> None:
        """Set the block's weights, and keep each dual at the original objective less the gaps of the rows."""
        # Descent counts -v^2 / 2 in a dual. The true term is (t v)^2 / 2 - pulls v, which is larger by a surplus.
        term = ((self._lightened.scales * v) ** 2 / 2 - pulls * v).sum(axis=1)
        counted = self._surplus - (self._v**2).sum(axis=1) / 2
        self._descent.add_to_duals(term - counted)
        self._v[:], self._surplus = v, term + (v**2).sum(axis=1) / 2
