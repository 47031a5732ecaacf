"""A start near the optimum, for a large problem in which most rows are not support vectors.

From zero, nearly every row violates the KKT conditions until late in a solve. Shrinking can then set none aside, and
every false move costs a whole row of K. A rough fit to a sample shows at once which rows are likely to matter. So those
are solved alone, and the others are updated once, for the result.

The result is only a start. The ordinary solver finishes and checks it on all the rows.
"""

import math

import numpy as np

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._smo import Solver
from kernelsvm._solver.dual import Dual, padded, per_row, scattered
from kernelsvm._solver.feasible_start import feasible
from kernelsvm._solver.limits import Limits
from kernelsvm._solver.variables import Variables
from kernelsvm._types import Floats, Indices

# The others will disturb the kept rows, so those are solved only to a gap of this share of the linear term's spread.
ROUGH_GAP = 0.4


def screening_pays(K: KernelMatrix, n_rows: int, smo: Solver, dual: Dual, limits: Limits) -> bool:
    """Tell whether to try a `screened_start`.

    A narrow or linear kernel already avoids whole rows of K. So does a cache that keeps every row that it computes,
    except for one class, whose plain start costs the rows of many variables that then fall to zero.
    """
    least_rows = costs.SCREENING_ROWS_WITH_TOTAL if any(dual.totals) else costs.SCREENING_ROWS
    if n_rows < least_rows or K.locality or K.has_weight_vector:
        return False
    if smo.cache.keeps_bound_rows and (K.kernel.function or dual.by_sign or not any(dual.totals)):
        return False
    return limits.shrinking and limits.max_iterations - limits.stats.iterations >= n_rows and is_on("screening")


def screened_start(
    K: KernelMatrix, rows: Indices, smo: Solver, dual: Dual, tol: float, limits: Limits
) -> tuple[Floats, Floats] | None:
    """Return a feasible beta and K beta, or None if too many rows matter. `smo` is the float32 solver for `rows`."""
    n = len(rows)
    sample_beta, sample, share = _fit_sample(K, rows, dual, tol, limits)
    n_kept = int(n * max(costs.SCREENING_MARGIN * share, costs.LEAST_SCREENED_SHARE))
    if n_kept > costs.MOST_SCREENED_SHARE * n:
        return None
    values, multipliers = smo.product_at(sample_beta, np.arange(n, dtype=np.intp)), sample.summarise()[0]
    guess = np.zeros(len(dual.bound))
    clearances = Variables(dual, guess, padded(values), K.sqrt_diagonal[rows]).clearances(multipliers)
    if dual.totals == (0,) and 2 * sample.n_free < sample.n_support:
        # Most support vectors are at their bounds, so every violator is likely to end at its own.
        guess = np.where(dual.violations(values, n, multipliers) > 0, dual.bound, 0)
    beta, is_kept = feasible(dual, guess, values), np.zeros(n, bool)
    is_kept[clearances.argpartition(n_kept)[:n_kept]] = is_kept[beta.nonzero()[0] % n] = True
    (kept,), (others,) = is_kept.nonzero(), (~is_kept).nonzero()
    if len(kept) > costs.MOST_SCREENED_SHARE * n:
        return None

    part, members = dual.restrict(kept, n)
    solver, part_beta = smo.for_rows(rows[kept], True, smo.spare_bytes()), beta[members]
    # Without a linear term to give the scale, the gap falls halfway, in digits, from the sample's to tol.
    goal = max(ROUGH_GAP * float(dual.linear_term.std()), math.sqrt(tol * max(sample.kkt_gap, tol)))
    part_K_beta, _ = _solve_from(solver, part, part_beta, len(kept), goal)
    beta[members], K_beta = part_beta, padded(np.zeros(n))
    K_beta[kept], K_beta[others] = part_K_beta[: len(kept)], smo.product_at(beta, others)
    return beta, K_beta


def _fit_sample(
    K: KernelMatrix, rows: Indices, dual: Dual, tol: float, limits: Limits
) -> tuple[Floats, Variables, float]:
    """Take a few steps on a sample whose bounds stand for all the rows.

    Return its beta in the whole problem, its own variables, and the share of it that is or should be a support vector.
    """
    size = len(rows) // costs.SCREENING_RATIO
    positions = ((np.arange(size) + scattered(size)) * costs.SCREENING_RATIO).astype(np.intp)
    part, members = dual.restrict(positions, len(rows))
    part = part._replace(bound=costs.SCREENING_RATIO * part.bound)
    steps = int(costs.SCREENING_STEPS_PER_ROW * size)
    brief = Limits(limits.threads, limits.cache_bytes, limits.shrinking, steps, limits.deadline, None)
    solver = Solver(K, rows[positions], True, brief, limits.cache_bytes)
    part_beta = feasible(part, np.zeros(len(members)), np.zeros(size))
    _, variables = _solve_from(solver, part, part_beta, size, tol)
    limits.stats.absorb(brief.stats, 1)
    beta = np.zeros(len(dual.bound))
    beta[members] = part_beta
    matters = (per_row(part_beta, size) != 0) | (variables.clearances(variables.summarise()[0]) < 0)
    return beta, variables, float(matters.mean())


def _solve_from(solver: Solver, dual: Dual, beta: Floats, n_rows: int, tol: float) -> tuple[Floats, Variables]:
    """Improve a feasible `beta` in place, and return K beta and the variables."""
    K_beta = padded(np.zeros(n_rows))
    solver.add_change(np.zeros(len(beta)), beta, K_beta)
    return K_beta, solver.solve(dual, beta, K_beta, tol)[1]
