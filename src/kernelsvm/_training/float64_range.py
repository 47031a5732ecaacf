"""The nearest problem that float64 can carry, where a target, or C times the kernel's size, is too large.

Nearer targets leave the optimum as it is. Lower bounds give a usable model, with a large KKT gap, in place of noise.
"""

import numpy as np

from kernelsvm._solver.dual import Dual, DualSolution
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


def with_bounds_in_range(dual: Dual, sqrt_diagonal: Floats, largest_diagonal: float) -> Dual:
    """Leave out outliers and lower C, if float64 needs that. Where the variables have a fixed total, C must stay."""
    largest_bound = float(max(dual.bound[dual.bound.argmax()], -dual.bound[dual.bound.argmin()]))
    if ROUNDOFF * largest_diagonal * largest_bound <= NOISE_PER_VARIABLE:
        return dual
    dual = _without_outliers(dual, sqrt_diagonal)
    return dual if max(dual.totals, default=0) else _with_lower_bounds(dual, sqrt_diagonal)


def _without_outliers(dual: Dual, sqrt_diagonal: Floats) -> Dual:
    """Take away the bounds of rows so long that ordinary ones would have to lose their C, if any total allows that."""
    lengths, bounds, total = np.resize(sqrt_diagonal, len(dual.bound)), np.abs(dual.bound), max(dual.totals, default=0)
    is_kept = lengths <= (OUTLYING_LENGTH_WITH_TOTAL if total else OUTLYING_LENGTH) * _largest_usual(lengths, dual)
    with np.errstate(over="ignore", invalid="ignore"):
        ordinary_term = _largest_usual(bounds, dual) * ORDINARY_LENGTH * np.median(sqrt_diagonal)
        is_kept |= ROUNDOFF * ordinary_term * lengths <= NOISE_PER_VARIABLE
        has_room = all(bounds[side & is_kept].sum() > total for side in _sides(dual))
    return dual._replace(bound=dual.bound * is_kept) if has_room and not is_kept.all() else dual


def _with_lower_bounds(dual: Dual, sqrt_diagonal: Floats) -> Dual:
    """Lower C, and further for long or heavy rows."""
    lengths, bounds = np.resize(sqrt_diagonal, len(dual.bound)), np.abs(dual.bound)
    ordinary, longest = ORDINARY_LENGTH * np.median(sqrt_diagonal), lengths[bounds > 0].max()
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        caps = NOISE_PER_VARIABLE / (ROUNDOFF * longest * np.maximum(lengths, ordinary))
        # Rows that are lighter than usual stay in proportion.
        caps *= np.minimum(bounds / _largest_usual(bounds, dual), 1)
    return dual._replace(bound=np.copysign(np.fmin(bounds, caps), dual.bound))


def intercept_for(dual: Dual, solution: DualSolution, n_rows: int) -> float:
    """Return the intercept for a problem's own bounds, given its solution under lower ones.

    Under a C that was lowered far, the solution's intercept would outweigh w. This is the mean negative gradient of the
    variables that are free under the true bounds, in which long rows count as little as their coefficients do.
    """
    shares = np.abs(solution.beta) * (solution.beta != dual.bound)
    if not shares.any():
        return solution.multipliers[0]
    neg_gradient = dual.linear_term - np.resize(solution.K_beta[:n_rows], len(shares))
    return float((shares / shares.sum() * neg_gradient).sum())


def _largest_usual(values: Floats, dual: Dual) -> float:
    return max(float(np.quantile(values[side], USUAL_SHARE)) for side in _sides(dual))


def _sides(dual: Dual) -> list[Array]:
    """Return the masks of the variables of each sign that the problem has."""
    return [side for side in (dual.bound > 0, dual.bound < 0) if side.any()]
