"""Positive coefficients for many features, by projected conjugate gradients (after Moré and Toraldo, 1991).

Each round takes a few steps on the coefficients that are positive or want to be. It then moves towards their result,
and stops at zero any that would cross it. The columns and y are scaled to length 1.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from kernelsvm._kernels.design import Design
from kernelsvm._linalg.blocked import column_dots, column_lengths, has_room
from kernelsvm._linalg.cg import CGResult, Operator
from kernelsvm._linalg.cg_search import Search
from kernelsvm._linalg.triangles import mirrored
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Floats
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.tolerance import ResidualGauge, Tightening, unit_scale
from kernelsvm.ridge._problem import Problem, Solution

# A tiny alpha on wide rows takes tens of thousands of steps, which are cheap.
MOST_STEPS = 50_000
# A round ends once it has shrunk the gradient to this share, since the set of free coefficients is still changing.
ROUND_GAIN = 0.15
# A round has at least this many steps. It gets twice as many after a whole move, and half as many after a shorter one.
LEAST_STEPS = 4
# A move must gain this share of what its slope promises, or else it is shortened by the second factor.
LEAST_GAIN, SHORTENING = 0.01, 3
# If a move has gained nothing after this many tries, only rounding error is left.
MOST_TRIES = 30
# Squaring or transposing dense rows takes up to this many times the memory of its result.
DENSE_COPIES = 3


def by_projected_cg(problem: Problem, design: CentredDesign) -> tuple[Solution, float, float]:
    """Solve for each target in turn, to `tol` or for `max_iter` steps. Add the largest residual, seen and hidden."""
    squares, scatter_times = design.squares()[:, None], _scatter_product(problem, design)
    cross, sizes = design.combine(design.weights[:, None] * design.Y), np.sqrt(design.weights @ design.Y**2)
    coef, n_iter, most_steps = np.zeros(cross.shape), 1, problem.max_iter or MOST_STEPS
    gauge, residual, hidden = ResidualGauge(design, squares, problem.tol), 0.0, 0.0
    for target in np.flatnonzero(sizes).tolist():
        alpha, size = problem.alphas[target], sizes[target]
        scale = unit_scale(squares + alpha)
        multiply = partial(_scaled_product, scatter_times, alpha, scale)
        judge = partial(gauge.tightening, target, alpha)
        found, tightening = _minimise(multiply, scale * cross[:, [target]] / size, judge, problem.tol, most_steps)
        coef[:, [target]] = size * scale * found.X
        n_iter, residual = max(n_iter, found.n_iter), max(residual, found.residual)
        hidden = max(hidden, tightening.hidden(found.residual))
    return design.solution("cg", coef, n_iter=n_iter), residual, hidden


def _scatter_product(problem: Problem, design: CentredDesign) -> Operator:
    """Return the product with X'X. Dense rows are squared or transposed, so that it can skip the zero coefficients."""
    (n, d), threads = problem.X.shape, problem.threads
    is_tall = d <= min(2 * n, costs.POSITIVE_SQUARED_FEATURES)
    doubles = DENSE_COPIES * d * (d if is_tall else n)
    if not (isinstance(problem.X, np.ndarray) and has_room(doubles) and is_on("positive_copy")):
        return design.scatter_times
    if is_tall:
        scatter = Design(mirrored(design.scatter[0]), 0, threads)
        return lambda v: _sum_of_rows(scatter, v)[:, :d].T
    columns, every = Design(design.weighted_columns(), 0, threads), np.arange(d, dtype=np.intp)
    return lambda v: columns.project(every, _sum_of_rows(columns, v)).T


def _sum_of_rows(matrix: Design, weights: Floats) -> Floats:
    used = np.flatnonzero(weights)
    return matrix.combine(used, weights[used].T)


def _scaled_product(scatter_times: Operator, alpha: float, scale: Floats, v: Floats) -> Floats:
    unscaled = scale * v
    return scale * (scatter_times(unscaled) + alpha * unscaled)


def _minimise(
    multiply: Operator, b: Floats, judge: Callable[..., Tightening], tol: float, most_steps: int
) -> tuple[CGResult, Tightening]:
    """Return the column w >= 0 that minimises ``1 - 2 b'w + w'A w``, to `tol` as `judge` tightens it."""
    w, gradient, tightening, n_steps, round_steps = np.zeros(b.shape), -b, Tightening(), 0, LEAST_STEPS
    while True:
        descent = -gradient * ((w > 0) | (gradient < 0))
        if 0 < (largest := np.abs(descent).max()) <= tol:
            tightening = judge(w[:, 0], 1 + _dot(w, gradient - b), float(column_lengths(descent / largest)[0]))
        if largest <= tightening.applied_to(tol) or n_steps >= most_steps:
            break
        direction, steps = _direction(multiply, w, descent, min(round_steps, most_steps - n_steps))
        n_steps += steps
        if not (move := _move(multiply, w, gradient, direction)):
            break
        change, image, is_whole = move
        w, gradient = w + change, gradient + image
        round_steps = max(LEAST_STEPS, min(2 * round_steps, MOST_STEPS) if is_whole else round_steps // 2)
    return CGResult(w, n_steps, float(largest)), tightening


def _direction(multiply: Operator, w: Floats, descent: Floats, most_steps: int) -> tuple[Floats, int]:
    """Return the result of one round's steps, and their number."""
    is_free, squares = w > 0, descent**2
    # Zeros that are freed too eagerly only return to zero, so they wait until they have most of the gradient.
    if squares[~is_free].sum() >= squares[is_free].sum():
        is_free |= descent > 0
    residual = np.asfortranarray(descent * is_free)
    search = Search(w.shape, lambda v: is_free * multiply(v), np.copy)
    steps = search.run(residual, ROUND_GAIN * column_lengths(residual), most_steps)
    return search.X, steps or 1


def _move(multiply: Operator, w: Floats, gradient: Floats, direction: Floats) -> tuple[Floats, Floats, bool] | None:
    """Return a change that keeps w >= 0 and gains enough, its image, and whether it goes the whole way."""
    for n_cuts in range(MOST_TRIES):
        change = np.maximum(direction / SHORTENING**n_cuts, -w)
        image, slope = multiply(change), _dot(gradient, change)
        if slope + _dot(change, image) / 2 < LEAST_GAIN * slope:
            return change, image, not n_cuts
    return None


def _dot(a: Floats, b: Floats) -> float:
    return float(column_dots(a, b)[0])
