"""A nearly sparse Cholesky factor W of the inverse of what a low-rank F leaves: W'W ~ (S K S - F F' + alpha I)^-1.

This is Vecchia's approximation. Each group of nearby rows is regressed on its neighbours among the earlier rows.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from kernelsvm._linalg.blocked import row_sum, spans
from kernelsvm._linalg.cg import NotDefiniteError
from kernelsvm._linalg.matvec import MatVec
from kernelsvm._runtime.core import PANEL_SIZE
from kernelsvm._runtime.threads import parallel_map
from kernelsvm._types import Array, Floats, Indices
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._dual.vecchia_blocks import whiten

T = TypeVar("T")
# A group of rows, and the earlier rows on which it is regressed.
Neighbourhood = tuple[Indices, Indices]

# Iterations fall as these grow, and setting up takes (GROUP + NEIGHBOURS)^2 / GROUP products per entry of F.
GROUP = 2 * PANEL_SIZE
NEIGHBOURS = 384
# A batch has enough patches to keep the threads evenly busy, up to a limit that bounds its memory.
PATCHES_PER_THREAD = 12
MOST_PATCHES = 64
# The groups that look for neighbours together hold at most this many kernel values.
SEARCHED_ENTRIES = 1 << 25
# Rows are grouped by this many leading columns of F.
EMBEDDING = 64
# Distances, as one less the cosine in feature space, are kept this far above float32's rounding.
LEAST_DISTANCE = 1e-4
# Any direction of large spread will do for a cut, so the power method takes few steps.
POWER_STEPS = 4


def _groups(points: Array, rows: Indices) -> list[Indices]:
    """Cut the rows along their main axis, again and again, into groups of at most GROUP."""
    if len(rows) <= GROUP:
        return [rows]
    centred = points[rows]
    centred -= centred.mean(axis=0)
    heights = centred[:, 0]
    for _ in range(POWER_STEPS):
        axis = row_sum(heights, centred)
        heights = np.einsum("ij,j->i", centred, axis / (np.abs(axis).max() or 1))
    order, cut = rows[np.argsort(heights)], GROUP * (-(-len(rows) // GROUP) // 2)
    return _groups(points, order[:cut]) + _groups(points, order[cut:])


def find_neighbourhoods(system: KernelSystem, F: Array) -> list[Neighbourhood]:
    """Return groups of similar rows in a random order, each with the earlier rows most like one of its own."""
    groups = _groups(
        np.ascontiguousarray(F[:, :EMBEDDING] / system.scale, F.dtype), np.arange(system.size, dtype=np.intp)
    )
    groups = [groups[index] for index in np.random.default_rng(0).permutation(len(groups))]
    order, starts = np.concatenate(groups), np.cumsum([0, *map(len, groups)])

    def find(index: int) -> Neighbourhood:
        group, earlier = groups[index], order[: starts[index]]
        if len(earlier) <= NEIGHBOURS:
            return group, earlier
        remoteness = _remoteness(system, group, earlier, F.dtype == np.float32)
        return group, earlier[np.argpartition(remoteness, NEIGHBOURS)[:NEIGHBOURS]]

    # Each group under way has its rows of K in memory.
    return _map_groups(system, find, range(len(groups)), SEARCHED_ENTRIES // (GROUP * system.size))


def _map_groups(system: KernelSystem, work: Callable[[int], T], indices: range, most_at_once: int) -> list[T]:
    """Work on several groups at once, unless the kernel is a user's function, which need not be thread-safe."""
    return parallel_map(system.problem.threads, work, indices, 1 if system.K.kernel.function else most_at_once)


def _remoteness(system: KernelSystem, group: Indices, others: Indices, float32: bool) -> Array:
    """Return how far each other row is from the group, in units of a member's distance to its nearest.

    In plain distance, the members in crowded places would get all the neighbours.
    """
    cosines = system.block(group, others, float32)
    if not system.K.kernel.is_radial:
        lengths = np.where(system.K.sqrt_diagonal > 0, system.K.sqrt_diagonal, 1)[system.rows]
        cosines /= lengths[group, None] * lengths[others]
    largest = cosines.max(axis=1, keepdims=True)
    distances = np.subtract(np.maximum(largest, 1) + LEAST_DISTANCE, cosines, out=cosines)
    distances /= np.maximum(1 - largest, 0) + LEAST_DISTANCE
    return distances.min(axis=0)


class VecchiaFactor:
    """W, as a patch for each group: the group's rows of W, on the only columns where they are not zero.

    Making it multiplies G by it in place: from the last group back, since each reads earlier ones.
    """

    def __init__(self, system: KernelSystem, G: Array, alpha: float, neighbourhoods: list[Neighbourhood]) -> None:
        threads, width = system.problem.threads, GROUP + NEIGHBOURS
        n_patches = len(neighbourhoods)
        # The patches are held transposed, and padded with zeros.
        patches = np.zeros((n_patches, width, GROUP), G.dtype)
        self._columns, self._groups = np.zeros((n_patches, width), np.intp), np.zeros((n_patches, GROUP), np.intp)
        # This is the place of each row among the padded groups.
        self._places = np.empty(system.size, np.intp)

        def make_patch(index: int) -> Array | None:
            """Return the group's rows of W G, or None. An error would cancel the threads for the next attempt too."""
            group, neighbours = neighbourhoods[index]
            rows = np.concatenate([neighbours, group])
            result = whiten(G, _shifted_block(system, rows, alpha, G.dtype == np.float32), rows, len(group))
            if result is None:
                return None
            patches[index, : len(rows), : len(group)], whitened = result
            self._columns[index, : len(rows)], self._groups[index, : len(group)] = rows, group
            self._places[group] = index * GROUP + np.arange(len(group))
            return whitened

        for batch in reversed(spans(n_patches, min(PATCHES_PER_THREAD * threads.size, MOST_PATCHES))):
            results = _map_groups(system, make_patch, range(n_patches)[batch], threads.size)
            for (group, _), whitened in zip(neighbourhoods[batch], results, strict=True):
                if whitened is None:
                    raise NotDefiniteError
                G[group] = whitened
        self._patches = MatVec(patches.reshape(-1, GROUP), threads, width)

    def multiply(self, V: Floats) -> Floats:
        """Return W times each row of V."""
        by_group = self._patches.combine_by_block(V.take(self._columns.ravel(), axis=1))
        return by_group.reshape(len(V), -1).take(self._places, axis=1)

    def multiply_transposed(self, V: Floats) -> Floats:
        """Return W' times each row of V."""
        by_column = self._patches.project(V.take(self._groups, axis=1))
        return np.array([np.bincount(self._columns.ravel(), terms, V.shape[1]) for terms in by_column])


def _shifted_block(system: KernelSystem, rows: Indices, alpha: float, float32: bool) -> Array:
    """Return a square block of S K S + alpha I."""
    block = system.block(rows, rows, float32)
    if system.problem.weights is not None:
        block *= system.scale[rows] * system.scale[rows].T
    np.einsum("ii->i", block)[:] += alpha
    return block
