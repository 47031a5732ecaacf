"""The direction of a Newton step: the d that minimises a quadratic model of the loss, plus the penalty at w + d.

The model is ``-pull . d + d' G d / (2 smoothing)``, where G is the Gram matrix of the rows whose loss is curved.
"""

import math
from itertools import islice

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.design import Design
from kernelsvm._linalg.blocked import slabs
from kernelsvm._linalg.cholesky import Cholesky
from kernelsvm._primal import lasso
from kernelsvm._primal.inner_cg import iterates
from kernelsvm._primal.passes import LocalPasses, Passes, Point
from kernelsvm._primal.penalty import penalise_system
from kernelsvm._primal.problem import Features, Objective, finite
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import Threads, aligned_matrix
from kernelsvm._types import Floats, Indices

# Conjugate gradients stop at this share of the error that they began with, or after so many steps.
FORCING = 0.03
CG_STEPS = 500
# LIBLINEAR's preconditioner takes this share of the diagonal (Hsia, Chiang and Lin, 2018).
JACOBI_SHARE = 0.01
# With no row on a curve, the loss is linear in a free intercept. It is given the curvature of this share of the rows,
# so that its step is long enough to reach the next row, and yet rounding alone does not move it.
FLAT_SHARE = 1e-6


def has_gram(objective: Objective, width: int) -> bool:
    """Tell whether the Gram matrix of all the features is small enough to form. That of kernel centres always is."""
    return objective.free_intercept or width <= (costs.LASSO_FEATURES if objective.l1 else costs.GRAM_FEATURES)


def _forms_gram(objective: Objective, features: Features) -> bool:
    """Do as `has_gram`, unless a lasso's rows hold far fewer values than their Gram matrix would."""
    n_values = features.X.size if objective.l1 and isinstance(features, Design) else math.inf
    # Even a step on some of the features would form a matrix of the first term's size.
    is_thin = features.width**2 > costs.LASSO_NEW_FEATURES**2 + costs.LASSO_WHOLE_GRAM_ENTRIES * n_values
    return has_gram(objective, features.width) and not is_thin


def direction(
    objective: Objective, passes: Passes, index: int, point: Point, pull: Floats, mass: float, threads: Threads
) -> Floats:
    """Return the direction for a problem that was last measured at `point.w`, where |beta| added up to `mass`."""
    w, smoothing, _ = point
    if isinstance(passes, LocalPasses) and not _forms_gram(objective, passes.features):
        assert isinstance(passes.features, Design)
        rows, weights = passes.curved(index)
        wide = lasso.on_some_features if objective.l1 else _conjugate_gradients
        return wide(passes.features, rows, weights / smoothing, w, pull)
    gram = passes.gram(index)
    hessian = finite(np.divide(gram, smoothing, out=aligned_matrix(np.empty, *gram.shape)))
    if objective.l1:
        return lasso.from_gram(hessian, w, pull, threads)
    last = len(w) - 1
    if objective.free_intercept and not hessian[last, last] > 0:
        hessian[last, last] = FLAT_SHARE * mass / smoothing if mass else 1
    right = penalise_system(hessian, pull, w, objective.free_intercept)
    return Cholesky(hessian, len(w), threads).solve(right)


def _conjugate_gradients(design: Design, rows: Indices, weights: Floats, w: Floats, pull: Floats) -> Floats:
    scale = 1 / (1 + JACOBI_SHARE * finite(_gram_diagonal(design, rows, weights)))

    def multiply(v: Floats) -> Floats:
        return v + design.combine(rows, weights * design.project(rows, v[None]))[0]

    steps = iterates(multiply, scale, pull - w)
    first = last = next(steps)
    for last in islice(steps, CG_STEPS):
        if not last.size > FORCING**2 * first.size:
            break
    return last.x


def _gram_diagonal(design: Design, rows: Indices, weights: Floats) -> Floats:
    diagonal = np.zeros(design.width)
    for span in slabs(len(rows), 1 + int(design.row_size)):
        block = design.X[rows[span]]
        squares = Design(block.power(2) if sp.issparse(block) else block**2, design.bias**2, design.threads)
        diagonal += squares.combine(np.arange(block.shape[0], dtype=np.intp), weights[None, span])[0]
    return diagonal
