"""Expansions on a few of a model's centres, fitted to imitate it on some rows."""

from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelsvm._deploy.greedy import Selection, choose_jointly
from kernelsvm._kernels.functions import Kernel
from kernelsvm._linalg.blocked import require_memory, spans
from kernelsvm._linalg.triangles import mirrored
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._prediction.model import FittedModel
from kernelsvm._prediction.votes import count_votes
from kernelsvm._runtime.imports import blas
from kernelsvm._types import Floats, Indices, Matrix

# Labels change only near a boundary, so this share of the rows, those nearest to it, count the most.
NEAR_SHARE = 0.05
# No row counts less than this, so that decision values and probabilities stay close everywhere.
LEAST_WEIGHT = 0.005
# The distance from the original in feature space is penalised as much as this many rows.
PENALTY_ROWS = 1
# Kernel values are made for this many rows at a time.
SLAB_ROWS = 2048


class Group(NamedTuple):
    """Outputs that may use the same candidates, and that matter on the same rows."""

    outputs: Indices
    candidates: Indices
    rows: Indices


class Imitation:
    """Chooses centres among some of a model's own.

    Parameters
    ----------
    model : FittedModel
    pool : ndarray
        The numbers of the centres that are candidates.
    centre_classes : ndarray or None
        The class of each centre, if a centre can serve only the pairs of its class.
    X, values : Matrix and ndarray
        Checked rows, and the model's values there.
    n_jobs : int or None
    """

    def __init__(
        self,
        model: FittedModel,
        pool: Indices,
        centre_classes: Indices | None,
        X: Matrix,
        values: Floats,
        n_jobs: int | None,
    ) -> None:
        self._original, self._pool, self._n_jobs = model.expansion, pool, n_jobs
        self._centres = model.expansion.centres[pool]
        self._is_regressor = model.readout.outputs in ("target", "targets")
        self._has_pairs = model.readout.outputs == "pairs"
        self._groups = _groups(None if centre_classes is None else centre_classes[pool], len(pool), model, values)
        n_doubles = sum(2 * len(group.candidates) ** 2 for group in self._groups)
        require_memory(2 * n_doubles, f"Choosing among {len(pool):,} centres", "Ask for a smaller n_centers.")
        # Each target counts by its own spread, as it does in R squared.
        self._units = np.where(values.std(axis=0) > 0, values.std(axis=0), 1) ** self._is_regressor
        self._at_centres = model.expansion.values(self._centres, n_jobs) - model.expansion.intercept
        self._means: list[tuple[Floats, Floats]] = []
        self._selections = [self._pose(group, X, values) for group in self._groups]
        self._steps, self._count = choose_jointly(self._selections, len(pool)), 0

    def grow(self, count: int) -> int:
        """Choose centres until there are `count`, or no other helps. Return how many there are."""
        self._count += len(list(islice(self._steps, count - self._count)))
        return self._count

    def result(self) -> tuple[Indices, Expansion]:
        """Return the ascending numbers of the chosen centres, and the best functions on them."""
        weights, intercept = np.zeros((len(self._units), len(self._pool))), np.zeros(len(self._units))
        for group, selection, (mean_row, mean_value) in zip(self._groups, self._selections, self._means, strict=True):
            found = selection.weights() * self._units[group.outputs]
            weights[np.ix_(group.outputs, group.candidates)] = found.T
            intercept[group.outputs] = mean_value - mean_row @ found
        # A constant needs no centre, but a model file must hold one.
        used = np.flatnonzero(weights.any(axis=0)) if weights.any() else np.arange(1)
        return self._pool[used], Expansion(self._original.kernel, self._centres[used], weights[:, used], intercept)

    def _pose(self, group: Group, X: Matrix, values: Floats) -> Selection:
        """Form a group's normal equations, from which the intercept is removed by centring."""
        kernel, centres, m = self._original.kernel, self._centres[group.candidates], len(group.candidates)
        values = values[np.ix_(group.rows, group.outputs)]
        weights = np.ones(len(values)) if self._is_regressor else _boundary_weights(values, self._has_pairs)
        has_intercept = self._original.intercept.any()
        mean_value = weights @ values / weights.sum() * has_intercept
        targets, roots = (values - mean_value) / self._units[group.outputs], np.sqrt(weights)[:, None]
        gram, products, total = np.zeros((m, m), order="F"), np.zeros((m, len(group.outputs))), np.zeros(m)
        if not m:
            self._means.append((total, mean_value))
            return Selection(group.candidates, gram, products)
        kernel_values, shift = _kernel_values(kernel, centres), None
        for rows in spans(len(values), SLAB_ROWS):
            block = kernel_values.values(X[group.rows[rows]], self._n_jobs)
            # A rough mean is subtracted first, since wide kernels have values that differ only in late digits.
            shift = block.mean(axis=0) * has_intercept if shift is None else shift
            block -= shift
            block *= roots[rows]
            gram = blas.dsyrk(1, block.T, 1, gram, overwrite_c=True)
            products += block.T @ (roots[rows] * targets[rows])
            total += roots[rows, 0] @ block
        mean_row = total / weights.sum() * has_intercept
        gram = mirrored(gram) - np.outer(mean_row, total)
        if kernel.is_positive_definite:
            # Where the rows say little, this keeps the result close to the original.
            between = kernel_values.values(centres, self._n_jobs)
            penalty = PENALTY_ROWS * gram.trace() / len(values) / (between.trace() or 1)
            gram += penalty * between
            products += penalty * self._at_centres[np.ix_(group.candidates, group.outputs)] / self._units[group.outputs]
        self._means.append((mean_row + shift, mean_value))
        return Selection(group.candidates, gram, products)


def _groups(classes: Indices | None, n_candidates: int, model: FittedModel, values: Floats) -> list[Group]:
    """A row keeps its label if its class keeps winning, so a pair matters on the rows of its two classes."""
    every_row = np.arange(len(values))
    if classes is None:
        return [Group(np.arange(values.shape[1]), np.arange(n_candidates), every_row)]
    winners, groups = count_votes(values).argmax(axis=1), []
    for output, pair in enumerate(combinations(range(len(model.readout.labels)), 2)):
        rows = np.flatnonzero(np.isin(winners, pair))
        groups.append(
            Group(np.array([output]), np.flatnonzero(np.isin(classes, pair)), rows if len(rows) else every_row)
        )
    return groups


def _boundary_weights(values: Floats, has_pairs: bool) -> Floats:
    """Weigh rows by how small an error would change their label."""
    by_sign = has_pairs or values.shape[1] == 1
    margins = np.abs(values).min(axis=1) if by_sign else np.diff(np.sort(values)[:, -2:])[:, 0]
    near = np.quantile(margins, NEAR_SHARE) or 1
    return np.maximum((near / np.hypot(near, margins)) ** 2, LEAST_WEIGHT)


def _kernel_values(kernel: Kernel, centres: Matrix) -> Expansion:
    """Return the expansion whose outputs are the kernel's values against each centre."""
    m = centres.shape[0]
    return Expansion(kernel, centres, sp.identity(m, format="csr"), np.zeros(m))
