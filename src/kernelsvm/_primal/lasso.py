"""The direction of a Newton step under the 1-norm, which is the solution of a lasso problem.

Coordinate descent finds which weights are zero. It is slow where features are correlated, so linear solves settle the
others in between, with their signs held.
"""

from functools import partial
from itertools import islice

import numpy as np

from kernelsvm._kernels.design import Design
from kernelsvm._linalg.blocked import slabs
from kernelsvm._linalg.cholesky import Cholesky, workspace
from kernelsvm._linalg.triangles import mirrored
from kernelsvm._primal.inner_cg import iterates
from kernelsvm._primal.problem import dot, finite
from kernelsvm._primal.quadratic import Quadratic
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import Threads
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Floats, Indices, Matrix

# The 1-norm adds no curvature of its own, so the diagonal is raised by this share, lest it look indefinite.
DAMPING = 1e-11
# The search stops at this share of the largest violation that it began with, or after so many rounds.
FORCING = 0.1
ROUNDS = 10
# A round has this many sweeps, and then linear solves until one takes no weight to zero, or at most so many.
SWEEPS, SOLVES = 5, 10
# Conjugate gradients stop once this share of the weights would change sign, as the rest of their work would be wasted.
CROSSING_SHARE = 0.02
# They take at most this many steps on a system that is too large to factor.
CG_STEPS = 100


def from_gram(upper: Floats, w: Floats, pull: Floats, threads: Threads) -> Floats:
    """Return the direction from w, given the upper triangle of the loss's Hessian."""
    H = mirrored(upper[: len(w), : len(w)])
    # A feature that no curved row has is given a little curvature, and the line search scales its step.
    np.fill_diagonal(H, H.diagonal() + DAMPING * (np.abs(pull) > 1) * (H.diagonal() <= 0))
    return _Lasso(H, w, pull, threads).minimise() - w


def on_some_features(design: Design, rows: Indices, weights: Floats, w: Floats, pull: Floats) -> Floats:
    """Return a direction that moves only the intercept, the weights in use, and the zeros that most want to change."""
    X, threads, d = design.X, design.threads, np.zeros(len(w))
    may_be_many = not isinstance(X, np.ndarray) and is_on("lasso_columns")
    features = _choose(w[:-1], pull[:-1], len(w) if may_be_many else costs.GRAM_FEATURES)
    chosen = np.append(features, -1)
    if isinstance(X, np.ndarray):
        upper = workspace(len(chosen), len(chosen))
        for span in slabs(len(rows), len(chosen)):
            block = X[np.ix_(rows[span], features)]
            Design(block, design.bias, threads).add_gram(np.arange(len(block), dtype=np.intp), weights[span], upper)
    else:
        B = design.weighted_columns(rows, np.sqrt(weights), features)
        is_sparse = costs.LASSO_GRAM_ENTRIES * B.nnz < len(chosen) ** 2 or len(features) > costs.GRAM_FEATURES
        if is_sparse and may_be_many:
            d[chosen] = _Lasso(B, w[chosen], pull[chosen], threads).minimise() - w[chosen]
            return d
        upper = _times_transpose(B, threads)
    d[chosen] = from_gram(upper, w[chosen], pull[chosen], threads)
    return d


def _violations(w: Floats, pull: Floats) -> Floats:
    """Return how far each weight is from optimal. A zero that may stay zero gives at most 0."""
    return np.where(w == 0, np.abs(pull) - 1, np.abs(pull - np.sign(w)))


def _choose(w: Floats, pull: Floats, most: int) -> Indices:
    """Return the features that are in use and some new ones, or else the `most` that are furthest from optimal."""
    violations, used = _violations(w, pull), np.flatnonzero(w)

    def worst(features: Indices, count: int) -> Indices:
        return (
            features if len(features) <= count else features[np.argsort(-violations[features], kind="stable")[:count]]
        )

    new = worst(np.flatnonzero((w == 0) & (violations > 0)), max(costs.LASSO_NEW_FEATURES, len(used) // 2))
    chosen = np.sort(worst(np.concatenate([used, new]), most))
    return chosen if len(chosen) else np.zeros(1, np.intp)


def _times_transpose(B: Matrix, threads: Threads) -> Floats:
    """Return a Cholesky workspace that holds B B', for a sparse B."""
    n, depth = B.shape
    upper = workspace(n + 1, n + 1)
    if depth:
        Design(B.T.tocsr(), 0, threads).add_gram(np.arange(depth, dtype=np.intp), np.ones(depth), upper)
    return upper


class _Lasso:
    """The search for the minimum of ``Quadratic(matrix, start, pull, threads)``."""

    def __init__(self, matrix: Matrix, start: Floats, pull: Floats, threads: Threads) -> None:
        self.matrix, self.threads, self.model = matrix, threads, Quadratic(matrix, start, pull, threads)
        self.goal = FORCING * _violations(start, pull).max()
        finite(self.model.diagonal)

    def minimise(self) -> Floats:
        """Return weights that are near the minimum."""
        model = self.model
        for _ in range(ROUNDS):
            if model.sweep(SWEEPS) <= self.goal:
                break
            for _ in range(SOLVES):
                used = np.flatnonzero(model.w)
                right = model.pulls(used) - np.sign(model.w[used])
                if not (len(used) and self._advance(used, right, self._solve(used, right))):
                    break
        return model.w

    def _solve(self, used: Indices, right: Floats) -> Floats:
        """Iterate on the weights in use for as long as a factorisation would take, and then factor."""
        n, is_dense = len(used), isinstance(self.matrix, np.ndarray)
        if n > costs.GRAM_FEATURES + 1:
            return self._iterate(used, right, CG_STEPS)[0]
        value_cycles = costs.LASSO_DENSE_CYCLES if is_dense else costs.LASSO_SPARSE_CYCLES
        step_cycles = costs.LASSO_STEP_CYCLES + value_cycles * self.matrix.size * n / self.matrix.shape[0]
        factor_cycles = n**2 * (costs.LASSO_GATHER_CYCLES + costs.LASSO_FACTOR_CYCLES * n)
        step, is_done = self._iterate(used, right, int(factor_cycles / step_cycles))
        if is_done:
            return step
        if is_dense:
            block = workspace(n, n)
            block[:n, :n] = self.matrix[used].take(used, axis=1)
        else:
            block = _times_transpose(self.matrix[used], self.threads)
        np.fill_diagonal(block[:n, :n], (1 + DAMPING) * self.model.diagonal[used])
        return Cholesky(block, n, self.threads).solve(right)

    def _iterate(self, used: Indices, right: Floats, n_steps: int) -> tuple[Floats, bool]:
        """Return the step that conjugate gradients find, and whether more of them would be of no use."""
        w = self.model.w[used]
        steps = iterates(partial(self.model.times, used), 1 / self.model.diagonal[used], right)
        step, n_taken = next(steps).x, 0
        for step, residual, _ in islice(steps, n_steps):
            n_taken += 1
            n_crossing = np.count_nonzero(w * (w + step) < 0)
            if n_crossing > CROSSING_SHARE * len(w) or np.abs(residual).max() <= self.goal / 2:
                return step, True
        return step, n_taken < n_steps

    def _advance(self, used: Indices, right: Floats, step: Floats) -> bool:
        """Take the best share of a step, in which weights stop at zero. Tell whether it was taken and stopped any."""
        w = self.model.w[used]
        reach = np.where(step * w < 0, -w / step, np.inf)
        lengths = np.append(np.sort(reach[reach < 1]), 1)
        best, best_gain, n_stopped = None, 0.0, len(lengths) - 1
        # Each try lets half as many weights stop as the last, down to the first of them alone.
        for halvings in range(n_stopped.bit_length() + 1):
            length = lengths[n_stopped >> halvings]
            move = np.where(reach <= length, -w, length * step)
            if (gain := dot(move, right - self.model.times(used, move) / 2)) > best_gain:
                best, best_gain = move, gain
            elif best is not None:
                break
        if best is not None:
            self.model.move(used, best)
        return best is not None and n_stopped > 0
