"""An approximate inverse of the dual system: S K S + alpha I ~ F F' + (W'W)^-1.

The low-rank F holds the smooth part of the kernel. What it leaves is local, so its inverse has a nearly sparse
Cholesky factor W (Vecchia's approximation), found by regressing each group of nearby rows on its neighbours.
Without that step, W is I / sqrt(alpha). With G = W F, Woodbury's identity gives

    W' (I - G (I + G'G)^-1 G') W.
"""

from typing import NamedTuple

import numpy as np
import scipy

from .._gram import Gram
from .._tiles import PANEL_SIZE
from .._types import Array, Floats, Indices
from ._cg import NotDefiniteError
from ._dense import Dense
from ._linalg import row_blocks, spans
from ._patches import whiten
from ._system import KernelSystem

# Iterations fall as these grow, and setting up takes (GROUP + NEIGHBOURS)^2 / GROUP products per entry of F.
GROUP = 128
NEIGHBOURS = 384
PATCHES_PER_THREAD = 4  # in one batch: enough to keep the threads evenly busy
MOST_PATCHES = 64  # bounds a batch's memory
EMBEDDING = 64  # leading columns of F in which rows are grouped
POWER_STEPS = 4  # any direction of large spread will do for a cut


class Patch(NamedTuple):
    """The rows `group` of W, which are zero outside `columns`."""

    group: Indices
    columns: Indices
    values: Array


def _groups(points: Array, rows: Indices) -> list[Indices]:
    """Cut the rows along their main axis, again and again, into groups of at most GROUP."""
    if len(rows) <= GROUP:
        return [rows]
    centred = points[rows] - points[rows].mean(axis=0)
    heights = centred[:, 0]
    for _ in range(POWER_STEPS):
        axis = np.einsum("i,ij->j", heights, centred)
        heights = np.einsum("ij,j->i", centred, axis / (np.abs(axis).max() or 1))
    order, cut = rows[np.argsort(heights)], GROUP * (-(-len(rows) // GROUP) // 2)
    return _groups(points, order[:cut]) + _groups(points, order[cut:])


def neighbourhoods(system: KernelSystem, F: Array) -> list[tuple[Indices, Indices]]:
    """Return groups of similar rows in a random order, each with the earlier rows most like one of its own."""
    groups = _groups(np.ascontiguousarray(F[:, :EMBEDDING] / system.scale), np.arange(system.size))
    groups = [groups[index] for index in np.random.default_rng(0).permutation(len(groups))]
    tiler, order, done = system.space.tiler(F.dtype == np.float32), np.concatenate(groups), 0
    lengths = np.where(system.space.lengths > 0, system.space.lengths, 1)[system.rows]
    pairs = []
    for group in groups:
        earlier, done = order[:done], done + len(group)
        if len(earlier) > NEIGHBOURS:
            block = Gram(tiler, system.problem.team, system.rows[earlier]).rows(system.rows[group])
            likeness = block.max(axis=0) / lengths[earlier]
            earlier = earlier[np.argpartition(likeness, -NEIGHBOURS)[-NEIGHBOURS:]]
        pairs.append((group, earlier))
    return pairs


class Preconditioner:
    """The approximate inverse for one alpha, in the precision of F. Without `pairs`, W is a multiple of I."""

    def __init__(self, system: KernelSystem, F: Array, alpha: float, pairs: list[tuple[Indices, Indices]]) -> None:
        self._system, (n, rank) = system, F.shape
        syrk, lapack = scipy.linalg.get_blas_funcs("syrk", (F,)), scipy.linalg.lapack
        G = np.zeros((n, rank + -rank % PANEL_SIZE), F.dtype)
        for rows in spans(n, GROUP):
            G[rows, :rank] = F[rows]
        self._patches = self._whiten(G, alpha, pairs)
        core = np.zeros((G.shape[1], G.shape[1]), order="F")
        for rows in row_blocks(*G.shape):
            core += syrk(1, G[rows].T, lower=True)
        np.einsum("ii->i", core)[:] += 1 if pairs else alpha
        root, failed = lapack.dpotrf(core, lower=True, overwrite_a=True)
        if failed:
            raise NotDefiniteError
        inverse_root = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
        self._G, self._core = Dense(G, system.problem.team), Dense(inverse_root.T, system.problem.team)
        # Confined to the vectors that P keeps, the inverse loses a term of rank one.
        self._excess = self._invert(system.unit) if system.problem.fit_intercept else None

    def _whiten(self, G: Array, alpha: float, pairs: list[tuple[Indices, Indices]]) -> list[Patch]:
        """Return W, and multiply G by it in place: from the last group back, since each reads earlier ones."""
        system, team, patches = self._system, self._system.problem.team, []
        tiler = system.space.tiler(G.dtype == np.float32)
        for batch in reversed(spans(len(pairs), min(PATCHES_PER_THREAD * team.size, MOST_PATCHES))):
            groups = [group for group, _ in pairs[batch]]
            columns = [np.concatenate([neighbours, group]) for group, neighbours in pairs[batch]]
            blocks = [Gram(tiler, team, system.rows[rows]).rows(system.rows[rows]) for rows in columns]
            for block, rows in zip(blocks, columns, strict=True):
                if system.problem.weights is not None:
                    block *= system.scale[rows] * system.scale[rows].T
                np.einsum("ii->i", block)[:] += alpha
            results = whiten(team, G, blocks, columns, [len(group) for group in groups])
            if results is None:
                raise NotDefiniteError
            for group, rows, (values, whitened) in zip(groups, columns, results, strict=True):
                G[group] = whitened
                patches.append(Patch(group, rows, values))
        return sorted(patches, key=lambda patch: patch.group[0])  # an order that the batches do not affect

    def _invert(self, R: Floats) -> Floats:
        sizes = np.abs(R).max(axis=0)  # so that float32 stays in range
        V = (R / sizes).T
        if self._patches:
            given, V = V.astype(self._patches[0].values.dtype), np.empty(V.shape)
            for group, columns, values in self._patches:
                V[:, group] = given[:, columns] @ values.T
        V = V - self._G.project(self._core.project(self._core.combine(self._G.combine(V))))
        if self._patches:
            given, V = V.astype(self._patches[0].values.dtype), np.zeros(V.shape)
            for group, columns, values in self._patches:
                V[:, columns] += given[:, group] @ values
        return V.T * sizes

    def __call__(self, R: Floats) -> Floats:
        """Return the approximate solution for each column of R, up to a constant factor."""
        Z = self._invert(R)
        if self._excess is not None:
            unit = self._system.unit
            Z -= self._excess * ((unit * Z).sum(axis=0) / (unit * self._excess).sum())
        return Z
