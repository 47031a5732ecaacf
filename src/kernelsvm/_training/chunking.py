"""A start near the optimum in a few large calls of a callable kernel.

Each call pays for reading all of X, whether it asks for one row of K or hundreds, and SMO's rounds would make a call
each. So, as in Vapnik's chunking, only the rows that have been fetched may move. Once they have settled, the worst of
the others are fetched together, with those that are nearest to violating.

The result is only a start. The ordinary solver finishes it, from the same cache.
"""

import numpy as np

from kernelsvm._runtime import costs
from kernelsvm._smo import Solver
from kernelsvm._solver.dual import Dual, per_row, scattered
from kernelsvm._solver.limits import Outcome
from kernelsvm._types import Floats, Indices

# The fetched rows are solved to this share of the worst violation among the others.
CHUNK_REDUCTION = 0.05


def solve_in_chunks(smo: Solver, dual: Dual, beta: Floats, K_beta: Floats, n_rows: int, tol: float) -> None:
    """Improve a feasible `beta`, and `K_beta` with it, in place. The cache of `smo` must have room for every row."""
    is_fetched, goal = per_row(np.abs(beta), n_rows) != 0, np.inf
    # This order breaks ties, so that the first chunk does not depend on how the data are sorted.
    order = scattered(len(beta)).argsort()
    while True:
        may_move = np.resize(is_fetched, len(beta))
        outcome, variables = smo.solve(dual._replace(bound=dual.bound * may_move), beta, K_beta, goal)
        violations = dual.violations(K_beta, n_rows, variables.summarise()[0])
        waiting = order[~may_move[order] & (dual.bound[order] != 0)]
        worst = violations[waiting].max(initial=0)
        if outcome != Outcome.CONVERGED or worst <= tol / 2:
            return
        most = max(costs.FIRST_CHUNK_ROWS, int(is_fetched.sum())) // 2
        # The sum of beta is fixed, so variables of one sign can move only if some of the other do.
        sides = waiting[dual.bound[waiting] > 0], waiting[dual.bound[waiting] < 0]
        chunk = np.unique(np.concatenate([_worst(side, violations, most) for side in sides]) % n_rows)
        smo.cache.fetch(chunk)
        is_fetched[chunk], goal = True, max(tol, CHUNK_REDUCTION * worst)


def _worst(variables: Indices, violations: Floats, most: int) -> Indices:
    """Return the violators among some variables, and a few that may soon be, but no more than the `most`."""
    count = min(most, np.count_nonzero(violations[variables] > 0) + costs.SPARE_CHUNK_ROWS)
    return variables[np.argsort(-violations[variables], kind="stable")[:count]]
