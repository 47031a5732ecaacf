"""The direction of a Newton step: the d that minimises a quadratic model of the loss, plus the penalty at w + d.

The model is ``-pull . d + d' G d / (2 smoothing)``, where G is the Gram matrix of the rows whose loss is curved.
"""

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.design import Design
from kernelsvm._linalg.blocked import row_sum, spans
from kernelsvm._linalg.cholesky import Cholesky, workspace
from kernelsvm._primal.losses import lasso_sweeps
from kernelsvm._primal.passes import LocalPasses, Passes, Point
from kernelsvm._primal.penalty import penalise_system
from kernelsvm._primal.problem import OVERFLOW, Objective, dot
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import Threads, aligned_matrix
from kernelsvm._types import Floats, Indices

# The 1-norm adds no curvature of its own, so the diagonal is raised by this share, lest it look indefinite.
LASSO_DAMPING = 1e-11
# An iterative method stops at this share of the error that it began with, or after so many rounds.
FORCING = 0.03
CG_STEPS = 500
LASSO_ROUNDS = 30
# LIBLINEAR's preconditioner takes this share of the diagonal (Hsia, Chiang and Lin, 2018).
JACOBI_SHARE = 0.01
# The rows of a wide matrix are copied in blocks of about this many values.
COPIED_VALUES = 1 << 21


def has_gram(objective: Objective, width: int) -> bool:
    """Tell whether the Gram matrix of all the features is small enough to form. That of kernel centres always is."""
    return objective.free_intercept or width <= (costs.LASSO_FEATURES if objective.l1 else costs.GRAM_FEATURES)


def direction(objective: Objective, passes: Passes, index: int, point: Point, pull: Floats, threads: Threads) -> Floats:
    """Return the direction for a problem that was last measured at `point.w`."""
    w, smoothing, _ = point
    if isinstance(passes, LocalPasses) and not has_gram(objective, len(w)):
        assert isinstance(passes.features, Design)
        rows, weights = passes.curved(index)
        wide = _lasso_on_some_features if objective.l1 else _conjugate_gradients
        return wide(passes.features, rows, weights / smoothing, w, pull)
    gram = passes.gram(index)
    hessian = _finite(np.divide(gram, smoothing, out=aligned_matrix(np.empty, *gram.shape)))
    if objective.l1:
        return _lasso(hessian, w, pull, threads)
    right = penalise_system(hessian, pull, w, objective.free_intercept)
    return Cholesky(hessian, len(w), threads).solve(right)


def _finite(values: Floats) -> Floats:
    if not np.isfinite(values.diagonal() if values.ndim == 2 else values).all():
        raise ValueError(OVERFLOW)
    return values


def _conjugate_gradients(design: Design, rows: Indices, weights: Floats, w: Floats, pull: Floats) -> Floats:
    scale = 1 / (1 + JACOBI_SHARE * _finite(_gram_diagonal(design, rows, weights)))
    d, residual = np.zeros(len(w)), pull - w
    search = scale * residual
    size = first = dot(residual, search)
    for _ in range(CG_STEPS):
        if not size > FORCING**2 * first:
            break
        image = search + design.combine(rows, weights * design.project(rows, search[None]))[0]
        length = size / dot(search, image)
        d += length * search
        residual -= length * image
        size, last = dot(residual, scale * residual), size
        search = scale * residual + size / last * search
    return d


def _blocks(design: Design, count: int) -> list[slice]:
    return spans(count, 1 + int(COPIED_VALUES / design.row_size))


def _gram_diagonal(design: Design, rows: Indices, weights: Floats) -> Floats:
    diagonal = np.zeros(design.width)
    for span in _blocks(design, len(rows)):
        block = design.X[rows[span]]
        squares = Design(block.power(2) if sp.issparse(block) else block**2, design.bias**2, design.threads)
        diagonal += squares.combine(np.arange(block.shape[0], dtype=np.intp), weights[None, span])[0]
    return diagonal


def _violations(w: Floats, pull: Floats) -> Floats:
    """Return how far each weight is from optimal under the 1-norm. A zero that may stay zero gives at most 0."""
    return np.where(w == 0, np.abs(pull) - 1, np.abs(pull - np.sign(w)))


def _lasso_on_some_features(design: Design, rows: Indices, weights: Floats, w: Floats, pull: Floats) -> Floats:
    """Move only the weights that are not zero, and the zeros that most want to change. If many, move the worst."""
    violations, is_used = _violations(w, pull)[:-1], w[:-1] != 0
    unused = np.flatnonzero(~is_used & (violations > 0))
    n_new = max(costs.LASSO_NEW_FEATURES, np.count_nonzero(is_used) // 2)
    chosen = np.r_[np.flatnonzero(is_used), unused[np.argsort(-violations[unused], kind="stable")[:n_new]]]
    chosen = np.sort(chosen[np.argsort(-violations[chosen], kind="stable")[: costs.GRAM_FEATURES]])
    chosen = chosen if len(chosen) else np.zeros(1, np.intp)
    hessian = workspace(len(chosen) + 1, len(chosen) + 1)
    for span in _blocks(design, len(rows)):
        X = design.X
        block = X[rows[span]][:, chosen].sorted_indices() if sp.issparse(X) else X[np.ix_(rows[span], chosen)]
        every_row = np.arange(block.shape[0], dtype=np.intp)
        Design(block, design.bias, design.threads).add_gram(every_row, weights[span], hessian)
    d, chosen = np.zeros(len(w)), np.r_[chosen, -1]
    d[chosen] = _lasso(_finite(hessian), w[chosen], pull[chosen], design.threads)
    return d


def _lasso(upper: Floats, start: Floats, pull: Floats, threads: Threads) -> Floats:
    """Coordinate descent finds which weights are zero, and linear solves, which ignore scale, settle the others."""
    n = len(start)
    H = np.triu(upper[:n, :n])
    H += np.triu(H, 1).T
    # A feature that no curved row has is given a little curvature, and the line search scales its step.
    np.fill_diagonal(H, (1 + LASSO_DAMPING) * H.diagonal() + LASSO_DAMPING * (np.abs(pull) > 1) * (H.diagonal() <= 0))
    w, gradient = start.copy(), -pull
    goal = FORCING * _violations(w, pull).max()
    for _ in range(LASSO_ROUNDS):
        lasso_sweeps(H, gradient, w, costs.LASSO_SWEEPS)
        if _violations(w, -gradient).max() <= goal:
            break
        (used,) = w.nonzero()
        block = workspace(len(used), len(used))
        block[: len(used), : len(used)] = H[np.ix_(used, used)]
        step = Cholesky(block, len(used), threads).solve(-gradient[used] - np.sign(w[used]))
        # Weights that would change sign stop at zero. If that does harm, the step ends where the first one stops.
        reach = np.where(step * w[used] < 0, -w[used] / step, np.inf)
        for length in 1.0, min(1.0, reach.min(initial=1.0)):
            move = np.where(reach <= length, -w[used], length * step)
            change = row_sum(move, H[used])
            if dot(move, gradient[used] + np.sign(w[used]) + change[used] / 2) < 0:
                w[used] += move
                gradient += change
                break
    return w - start
