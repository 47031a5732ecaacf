"""An interior point method for kernels with few features, K = Z Z': the linear kernel, and small polynomial ones.

Each of its few dozen steps costs O(n d^2), however large C is and however the features are scaled (Ferris and
Munson, 2002). The steps are Mehrotra's predictor and corrector. The answer is only a start for SMO, which checks it.
"""

import math
from collections import Counter
from itertools import combinations_with_replacement

import numpy as np

from kernelsvm._kernels.functions import Kernel
from kernelsvm._kernels.linear_columns import LinearGram
from kernelsvm._kernels.matrix import Space, as_form
from kernelsvm._linalg.cholesky import Cholesky, workspace
from kernelsvm._solver.dual import Dual
from kernelsvm._solver.limits import SMALL_BYTES, Effort
from kernelsvm._types import Floats, Indices

MAX_STEPS = 150
ACCURACY = 1e-14  # of complementarity, relative: rounding to the bounds must then disturb next to nothing
TO_BOUNDARY = 0.995
RIDGE = 1e-14  # of K's diagonal, which keeps the normal equations within float64
MAX_FEATURES = 4096

# Nominal cycles. The price is a third of a typical run: SMO that needs longer than that usually needs far longer.
PRICED_STEPS = 12
STEP_CYCLES = 1e6
ROW_CYCLES = 200
PRODUCT_CYCLES = 0.15
SPARSE_PRODUCT_CYCLES = 2


def interior_price(space: Space, n_rows: int, effort: Effort) -> float:
    """Return the work to allow SMO before turning to `interior_point`; infinity if it does not apply."""
    kernel = space.kernel
    if space.has_normal:
        d, held = space.X.shape[1], 0
    elif kernel.name == "poly" and kernel.coef0 >= 0 and 0 < kernel.degree < MAX_FEATURES:
        d = math.comb(space.X.shape[1] + (kernel.coef0 > 0) + kernel.degree - 1, kernel.degree)
        held = n_rows * d
    else:
        return math.inf
    if d > MAX_FEATURES or 8 * (held + d * d) > max(effort.cache_bytes, SMALL_BYTES):
        return math.inf
    is_sparse = space.has_normal and space.sparse
    stored = space.X.nnz / space.X.shape[0] if is_sparse else d
    per_row = ROW_CYCLES + 6 * stored + (SPARSE_PRODUCT_CYCLES if is_sparse else PRODUCT_CYCLES) * stored**2 / 2
    return PRICED_STEPS * (STEP_CYCLES + n_rows * per_row + PRODUCT_CYCLES * d**3 / 6)


def interior_point(space: Space, rows: Indices, dual: Dual, effort: Effort) -> Floats:
    """Return a nearly optimal beta, with the variables that belong at a bound exactly there."""
    if not space.has_normal:
        features = _polynomial_features(space.kernel, as_form(space.X[rows], sparse=False))
        space, rows = Space(Kernel("linear"), features, centre_linear=sum(dual.totals) == 0), np.arange(len(rows))
    live = np.flatnonzero(dual.bound)
    path = _Path(space, rows[live % len(rows)], Dual(dual.target[live], dual.bound[live], dual.totals), effort)
    beta = np.zeros(len(dual.bound))
    with np.errstate(all="ignore"):  # a breakdown ends the path at its last sound point
        for _ in range(MAX_STEPS):
            effort.charge("interior")
            if path.error() < ACCURACY or not effort.may_go_on(path.error()) or not path.advance():
                break
            effort.iterations += 1
        beta[live] = path.rounded()
    return beta


def _polynomial_features(kernel: Kernel, X: Floats) -> Floats:
    """Expand ``(gamma x.z + coef0) ** degree`` by the multinomial theorem."""
    columns = [math.sqrt(kernel.gamma) * column for column in X.T.astype(np.float64)]
    columns += [np.full(len(X), math.sqrt(kernel.coef0))] * (kernel.coef0 > 0)
    monomials = [Counter(choice) for choice in combinations_with_replacement(range(len(columns)), kernel.degree)]
    features = np.empty((len(X), len(monomials)))
    for k, powers in enumerate(monomials):
        log_count = math.lgamma(kernel.degree + 1) - sum(math.lgamma(power + 1) for power in powers.values())
        features[:, k] = math.exp(log_count / 2) * math.prod(columns[j] ** power for j, power in powers.items())
    return features


class _Path:
    """A point near the central path.

    The unknowns are beta, held as its `room` to the lower and the upper bound; a `price` for each bound; and the
    `plane`, which is w followed by each group's multiplier. With A = [Z, the groups' indicators], the optimum has
    ``A plane - target = price[0] - price[1]``, ``A' beta = (w, totals)`` and ``room * price = 0``.
    """

    def __init__(self, space: Space, rows: Indices, dual: Dual, effort: Effort) -> None:
        self.rows, self.dual, self.team = rows, dual, effort.team
        self.gram, self.d = LinearGram(space.tiler(), effort.team, rows), space.X.shape[1]
        self.groups = np.array([dual.bound > 0, dual.bound < 0] if dual.by_sign else [dual.bound != 0], dtype=float)
        self.ridge = RIDGE * space.norms[rows]
        self.room = np.abs([dual.bound, dual.bound]) / 2
        self.price = np.full_like(self.room, np.ptp(dual.target) or space.norms[rows].mean() * self.room.mean() or 1)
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
        return self.gram.project(plane[: self.d]) + (plane[self.d :, None] * self.groups).sum(axis=0)

    def _transposed_times(self, values: Floats) -> Floats:
        return np.concatenate([self.gram.combine(self.rows, values), (self.groups * values).sum(axis=1)])

    def _factorise(self, weights: Floats) -> Cholesky:
        """Factorise ``A' diag(weights) A``, plus the identity on w."""
        d, size = self.d, len(self.plane)
        matrix = workspace(size, size)
        self.gram.add_scatter(weights, matrix)
        matrix[range(d), range(d)] += 1
        for k, group in enumerate(self.groups):
            matrix[:size, d + k] = self._transposed_times(weights * group)
        return Cholesky(matrix, size, self.team)

    def advance(self) -> bool:
        """Take one step, and tell whether it was sound."""
        room, price = self.room, self.price
        stiffness = price / room
        weights = 1 / (stiffness[0] + stiffness[1] + self.ridge)
        factor = self._factorise(weights)
        slope = self.dual.target - self._times(self.plane)
        wanted, beta = np.concatenate([self.plane[: self.d], self.dual.totals]), self.beta

        def direction(aim: Floats) -> tuple[Floats, Floats, Floats, float]:
            """Newton's step towards ``room * price = room * aim``, and how many times it overshoots a bound."""
            pull = slope + aim[0] - aim[1]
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
