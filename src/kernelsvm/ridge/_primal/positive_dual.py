"""Positive coefficients for a few wide rows, by Newton's method on the dual.

At the optimum, w is the positive part of X'a, where a minimises the piecewise quadratic

    |(X'a)+|^2 / 2 + alpha sum(a^2 / weights) / 2 - y'a.

So a Newton step aims at the plain ridge solution on the columns where X'a is positive.
"""

import numpy as np

from kernelsvm._types import Floats
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.duals import by_dual
from kernelsvm.ridge._problem import Problem

# Newton's method usually takes under ten steps, and some tens under a small alpha.
MOST_STEPS = 100
# The line search halves its interval this many times.
HALVINGS = 20
# An entry of X'a below this share of the largest may have the wrong sign.
SIGN_ROUNDING = 1e-12


def positive_weights(problem: Problem, design: CentredDesign, target: int) -> tuple[Floats, int] | None:
    """Return one target's coefficients and the steps, or None if a step is ill-conditioned or they do not suffice."""
    y, alpha, weights = design.Y[:, target], problem.alphas[target], design.weights
    one = problem._replace(Y=problem.Y[:, [target]], alphas=problem.alphas[[target]])
    penalties = alpha / np.where(weights > 0, weights, 1)
    dual, pull = np.zeros(len(y)), np.zeros(problem.X.shape[1])
    is_free = design.combine((weights * y)[:, None])[:, 0] > 0
    if not is_free.any():
        # The objective rises with every coefficient, so all stay at zero.
        return np.zeros(len(pull)), 1
    for n_steps in range(1, 1 + min(problem.max_iter or MOST_STEPS, MOST_STEPS)):
        aim = by_dual(one._replace(X=problem.X.compress(is_free, axis=1))) if is_free.any() else None
        if aim is None or aim.dual is None:
            return None
        aim_pull = design.combine(aim.dual)[:, 0]
        if np.abs(aim_pull[is_free != (aim_pull > 0)]).max(initial=0) <= SIGN_ROUNDING * np.abs(aim_pull).max():
            return np.maximum(aim_pull, 0), n_steps
        step, pull_step = aim.dual[:, 0] - dual, aim_pull - pull
        length = _least_along(pull, pull_step, ((penalties * dual - y) * step).sum(), (penalties * step**2).sum())
        dual, pull = dual + length * step, pull + length * pull_step
        is_free = pull > 0
    return None


def _least_along(pull: Floats, step: Floats, slope: float, curvature: float) -> float:
    """Return about the t up to 1 that minimises ``|(pull + t step)+|^2 / 2 + slope t + curvature t^2 / 2``."""
    low, high = 0.0, 1.0
    for _ in range(HALVINGS):
        t = (low + high) / 2
        is_rising = (np.maximum(pull + t * step, 0) * step).sum() + slope + curvature * t > 0
        low, high = (low, t) if is_rising else (t, high)
    return high
