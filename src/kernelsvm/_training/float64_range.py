"""The nearest problem that float64 can carry, where a target, or C times the kernel's size, is too large.

Nearer targets leave the optimum as it is. Lower bounds give a usable model, with a large KKT gap, in place of noise.
"""

import numpy as np

from kernelsvm._solver.dual import Dual
from kernelsvm._types import Array, Floats

# No variable may put more rounding error than this into a decision value.
NOISE_PER_VARIABLE = 5e-4
ROUNDOFF = 2.0**-53
# Rows of up to this many times the median length keep the same C as each other.
ORDINARY_LENGTH = 2
# At least this share of either sign's variables is usual, in length and in weight.
USUAL_SHARE = 0.9
# A row is an outlier if it is this many times as long as any of those.
OUTLYING_LENGTH = 100
# A fixed total scales with the rows, so float64 can carry far longer ones there.
OUTLYING_LENGTH_WITH_TOTAL = 1e8
# A target is left as it is if its rounding error is below this share of tol.
TARGET_NOISE = 1e-3


def with_nearer_targets(dual: Dual, largest_diagonal: float, tol: float) -> Dual:
    """Bring in targets that are far beyond the reach of any function. Their variables end at the same bounds."""
    terms, harmless = dual.linear_term, TARGET_NOISE * tol / ROUNDOFF
    if terms[terms.argmax()] - terms[terms.argmin()] <= harmless:
        return dual
    # So much weight lies at or beyond each of these two targets that no multiplier can be much further out.
    order, bounds = terms.argsort(), np.abs(dual.bound)
    weight = min((1 - USUAL_SHARE) * bounds.sum(), max(dual.totals, default=0) or np.inf)
    low, high = (terms[side[bounds[side].cumsum().searchsorted(weight)]] for side in (order, order[::-1]))
    reach = max(harmless, 4 * float(bounds.sum()) * largest_diagonal)
    nearer = terms.clip(low - reach, high + reach)
    return dual if (nearer == terms).all() else dual._replace(linear_term=nearer)


def is_in_range(largest_bound: float, largest_diagonal: float) -> bool:
    """Tell whether float64 can carry a problem as it is."""
    return ROUNDOFF * largest_diagonal * largest_bound <= NOISE_PER_VARIABLE


def with_lower_bounds(dual: Dual, sqrt_diagonal: Floats) -> Dual:
    """Lower C, and further for long or heavy rows. Outliers get none, if the other rows would lose theirs.

    Where the variables have a fixed total, only outliers can lose theirs, and only if the others can make up for that.
    """
    lengths, bounds, total = np.resize(sqrt_diagonal, len(dual.bound)), np.abs(dual.bound), max(dual.totals, default=0)
    ordinary, usual_bound = ORDINARY_LENGTH * np.median(sqrt_diagonal), _largest_usual(bounds, dual)
    with np.errstate(divide="ignore", over="ignore"):
        is_kept = lengths <= (OUTLYING_LENGTH_WITH_TOTAL if total else OUTLYING_LENGTH) * _largest_usual(lengths, dual)
        is_kept |= ROUNDOFF * usual_bound * ordinary * lengths <= NOISE_PER_VARIABLE
        if total:
            has_room = all(bounds[side & is_kept].sum() > total for side in _sides(dual))
            return dual._replace(bound=dual.bound * is_kept) if has_room and not is_kept.all() else dual
        caps = NOISE_PER_VARIABLE / (ROUNDOFF * lengths[is_kept].max() * np.maximum(lengths, ordinary))
        return dual._replace(bound=dual.bound * np.minimum(caps / np.maximum(bounds, usual_bound), is_kept))


def _largest_usual(values: Floats, dual: Dual) -> float:
    return max(float(np.quantile(values[side], USUAL_SHARE)) for side in _sides(dual))


def _sides(dual: Dual) -> list[Array]:
    """Return the masks of the variables of each sign that the problem has."""
    return [side for side in (dual.bound > 0, dual.bound < 0) if side.any()]
