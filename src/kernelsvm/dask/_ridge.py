"""Ridge regression from summaries of the blocks, merged on the workers."""

from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from kernelsvm._base.parameters import make_generator
from kernelsvm._base.validation import check_targets
from kernelsvm._kernels.functions import kernel_class, resolve_kernel
from kernelsvm._kernels.nystrom import Basis, choose_centres
from kernelsvm._linalg.blocked import require_memory
from kernelsvm._runtime.threads import make_threads
from kernelsvm.dask._blocks import Blocks
from kernelsvm.dask._first_pass import survey
from kernelsvm.dask._rows import Rows
from kernelsvm.ridge._primal.solve import PRIMAL_MATRICES
from kernelsvm.ridge._primal.summary import Summary
from kernelsvm.ridge._ridge import Ridge


def fit_ridge(estimator: Ridge, X: Any, y: Any, sample_weight: Any) -> None:
    """Fit a `Ridge` whose parameters have been checked."""
    if not kernel_class(estimator.kernel).is_linear and estimator.n_centers is None:
        raise ValueError("On Dask, Ridge needs kernel='linear' or n_centers: an exact kernel model holds every row.")
    if estimator.solver not in ("auto", "primal"):
        raise ValueError(f"On Dask, Ridge needs solver='auto' or 'primal', not {estimator.solver!r}.")
    blocks = Blocks(X, y, sample_weight, partial(check_targets, many=True), many=True)
    if estimator.n_centers is None:
        d = blocks.n_features
        require_memory(PRIMAL_MATRICES * d * d, f"Linear Ridge on {d:,} features", "Use fewer features.")
    gamma = survey(blocks, estimator).gamma
    basis = None if estimator.n_centers is None else _draw_basis(estimator, estimator.n_centers, blocks, gamma)
    on_worker = Ridge(fit_intercept=estimator.fit_intercept, n_jobs=1)

    def summary_of(rooted: bool) -> Summary:
        return blocks.reduce(partial(_summarise, on_worker, basis, rooted), Summary.merge)

    estimator._fit_summaries(summary_of, basis, X, np.empty((0, blocks.n_features)), blocks.target_shape)


def _draw_basis(estimator: Ridge, count: int, blocks: Blocks, gamma: Any) -> Basis:
    """Draw the centres that one machine would."""
    weights = np.concatenate(blocks.map(attrgetter("weights"))) if blocks.is_weighted else None
    centres = blocks.take(choose_centres(blocks.n_rows, count, weights, make_generator(estimator.random_state))).X
    kernel = resolve_kernel(estimator.kernel, gamma, estimator.degree, estimator.coef0, centres)
    return Basis.of(kernel, centres, make_threads(estimator.n_jobs))


def _summarise(ridge: Ridge, basis: Basis | None, rooted: bool, block: Rows) -> Summary:
    return ridge._summarise(block.X, block.y, block.weights, basis, rooted)
