"""An interior point method for kernels with few features, K = Z Z': the linear kernel, and small polynomial ones.

Each of its few dozen steps costs O(n d^2), however large C is and however the features are scaled (Ferris and
Munson, 2002). The steps are Mehrotra's predictor and corrector. The answer is only a start for SMO, which checks it.
"""

import math

import numpy as np

from kernelsvm._kernels.design import Design
from kernelsvm._kernels.forms import as_form
from kernelsvm._kernels.functions import Linear
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._linalg.cholesky import Cholesky, workspace
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._solver.dual import Dual
from kernelsvm._solver.limits import Limits
from kernelsvm._types import Floats, Indices

MAX_STEPS = 150
# The path is followed until complementarity is this small, so that rounding to the bounds disturbs next to nothing.
ACCURACY = 1e-14
# Each step goes this share of the way to the nearest bound.
TO_BOUNDARY = 0.995
# This share of K's diagonal is added to it, which keeps the normal equations within float64.
RIDGE = 1e-14


def interior_price(K: KernelMatrix, n_rows: int, cache_bytes: float) -> float:
    """Return the work to allow SMO before turning to `interior_point`; infinity if it does not apply."""
    if not K.kernel.is_builtin or (K.kernel.is_linear and not K.has_weight_vector):
        return math.inf
    d = K.kernel.feature_count(K.X.shape[1])
    held = 0 if K.has_weight_vector else n_rows * d
    if (
        d > costs.INTERIOR_FEATURES
        or 8 * (held + d * d) > max(cache_bytes, costs.UNCACHED_MATRIX_BYTES)
        or not is_on("interior")
    ):
        return math.inf
    is_sparse = K.has_weight_vector and K.sparse
    stored = K.X.nnz / K.X.shape[0] if is_sparse else d
    product_cycles = costs.INTERIOR_SPARSE_PRODUCT_CYCLES if is_sparse else costs.INTERIOR_PRODUCT_CYCLES
    per_row = costs.INTERIOR_ROW_CYCLES + costs.INTERIOR_VALUE_CYCLES * stored + product_cycles * stored**2 / 2
    step_cycles = costs.INTERIOR_STEP_CYCLES + n_rows * per_row + costs.INTERIOR_PRODUCT_CYCLES * d**3 / 6
    return costs.INTERIOR_PRICED_STEPS * step_cycles


def interior_point(K: KernelMatrix, rows: Indices, dual: Dual, limits: Limits) -> Floats:
    """Return a nearly optimal beta, with the variables that belong at a bound exactly there."""
    if not K.has_weight_vector:
        features = K.kernel.feature_map(as_form(K.X[rows], sparse=False))
        K = KernelMatrix(Linear(), features, centre_linear=sum(dual.totals) == 0)
        rows = np.arange(len(rows), dtype=np.intp)
    live = np.flatnonzero(dual.bound)
    path = _CentralPath(K, rows[live % len(rows)], Dual(dual.linear_term[live], dual.bound[live], dual.totals), limits)
    beta = np.zeros(len(dual.bound))
    # A breakdown ends the path at its last sound point.
    with np.errstate(all="ignore"):
        for _ in range(MAX_STEPS):
            limits.stats.charge("interior")
            if path.error() < ACCURACY or not limits.may_go_on(path.error()) or not path.advance():
                break
            limits.stats.iterations += 1
        beta[live] = path.rounded()
    return beta


class _CentralPath:
    """A point near the central path.

    The unknowns are beta, held as its `room` to the lower and the upper bound; a `price` for each bound; and the
    `plane`, which is w followed by each group's multiplier. With A = [Z, the groups' indicators], the optimum has
    ``A plane - linear_term = price[0] - price[1]``, ``A' beta = (w, totals)`` and ``room * price = 0``.
    """

    def __init__(self, K: KernelMatrix, rows: Indices, dual: Dual, limits: Limits) -> None:
        self.rows, self.dual, self.threads = rows, dual, limits.threads
        self.columns, self.d = K.linear_columns(rows, limits.threads), K.X.shape[1]
        self.design, self.centre = Design(K.X, 0, limits.threads), K.centre
        self.groups = np.array([dual.bound > 0, dual.bound < 0] if dual.by_sign else [dual.bound != 0], dtype=float)
        self.ridge = RIDGE * K.norms[rows]
        self.room = np.abs([dual.bound, dual.bound]) / 2
        self.price = np.full_like(self.room, np.ptp(dual.linear_term) or K.norms[rows].mean() * self.room.mean() or 1)
        self.plane = np.zeros(self.d + len(self.groups))

    @property
    def beta(self) -> Floats:
        return np.where(self.dual.bound > 0, self.room[0], -self.room[1])

    def error(self) -> float:
        """Return complementarity, relative to the sizes of beta and of the prices."""
        return float((self.room * self.price).mean() / (np.abs(self.beta).mean() * self.price.mean()))

    def rounded(self) -> Floats:
        """Return beta, with each variable whose room is smaller than its price moved to that bound."""
        beta, bound = self.beta, self.dual.bound
        size = np.minimum(np.abs(bound), np.abs(beta).max())
        at_lower, at_upper = self.room * self.price.mean() < self.price * size
        return np.where(at_lower, np.minimum(bound, 0), np.where(at_upper, np.maximum(bound, 0), beta))

    def _times(self, plane: Floats) -> Floats:
        return self.columns.project(plane[: self.d]) + (plane[self.d :, None] * self.groups).sum(axis=0)

    def _transposed_times(self, values: Floats) -> Floats:
        return np.concatenate([self.columns.combine(self.rows, values), (self.groups * values).sum(axis=1)])

    def _factorise(self, weights: Floats) -> Cholesky:
        """Factorise ``A' diag(weights) A``, plus the identity on w."""
        d, size = self.d, len(self.plane)
        matrix = workspace(size, size)
        self.design.add_gram(self.rows, weights, matrix, self.centre)
        matrix[range(d), range(d)] += 1
        for k, group in enumerate(self.groups):
            matrix[:size, d + k] = self._transposed_times(weights * group)
        return Cholesky(matrix, size, self.threads)

    def advance(self) -> bool:
        """Take one step, and tell whether it was sound."""
        room, price = self.room, self.price
        stiffness = price / room
        weights = 1 / (stiffness[0] + stiffness[1] + self.ridge)
        factor = self._factorise(weights)
        neg_gradient = self.dual.linear_term - self._times(self.plane)
        wanted, beta = np.concatenate([self.plane[: self.d], self.dual.totals]), self.beta

        def direction(aim: Floats) -> tuple[Floats, Floats, Floats, float]:
            """Newton's step towards ``room * price = room * aim``, and how many times it overshoots a bound."""
            pull = neg_gradient + aim[0] - aim[1]
            d_plane = factor.solve(self._transposed_times(beta + weights * pull) - wanted)
            d_beta = weights * (pull - self._times(d_plane))
            d_room = np.array([d_beta, -d_beta])
            d_price = aim - price - stiffness * d_room
            return d_plane, d_room, d_price, -min((d_room / room).min(), (d_price / price).min())

        _, d_room, d_price, overshoot = direction(np.zeros((2, 1)))
        step, mean = 1 / max(overshoot, 1), (room * price).mean()
        centring = (((room + step * d_room) * (price + step * d_price)).mean() / mean) ** 3
        d_plane, d_room, d_price, overshoot = direction((centring * mean - step * d_room * d_price) / room)
        if not (np.isfinite(d_price).all() and np.isfinite(overshoot)):
            return False
        step = TO_BOUNDARY / max(overshoot, TO_BOUNDARY)
        self.plane, self.room, self.price = self.plane + step * d_plane, room + step * d_room, price + step * d_price
        return True
