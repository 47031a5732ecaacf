"""The features of a kernel model on a few centres, which are computed as they are needed.

With K(C, C) = L L' and T = L'^-1, a row's features are ``K(x, C) T``, and a 1. Only Gram matrices need them written
out. The other products apply T to a single vector.
"""

import math
from collections.abc import Iterator

import numpy as np

from kernelsvm._kernels.design import Design
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._kernels.nystrom import Basis
from kernelsvm._linalg.blocked import PANEL, slabs, spans
from kernelsvm._linalg.cholesky import workspace
from kernelsvm._linalg.products import forward_substitute
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import OutOfTime, Threads, clock
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Floats, Indices, Matrix


def whitener(basis: Basis, threads: Threads) -> Floats:
    """Return T, in a Cholesky workspace."""
    m = len(basis.root)
    T = workspace(m, m)
    # These rows of T are zero before their diagonal, so the substitution starts there.
    for rows in spans(m, PANEL):
        columns = np.eye(m - rows.start, rows.stop - rows.start)
        forward_substitute(basis.root.T[rows.start :, rows.start :], columns, threads)
        T[rows, rows.start : m] = columns.T
    return T


class CentreFeatures:
    """The `Features` of the checked rows X. Their kernel values are stored if that pays and fits in `room` bytes."""

    def __init__(self, basis: Basis, T: Floats, X: Matrix, threads: Threads, room: float) -> None:
        self._basis, self._T, self._X, self.threads = basis, T, X, threads
        n, m = X.shape[0], len(basis.root)
        self.width = m + 1
        self._rows_of_T = Design(np.ascontiguousarray(T[:m, :m]), 0, threads)
        self._every_centre = np.arange(m, dtype=np.intp)
        self._stored: Design | None = None
        is_expensive = (
            basis.kernel.function or KernelMatrix(basis.kernel, basis.centres).entry_cycles > costs.STORED_CENTRE_CYCLES
        )
        if is_expensive and 8 * n * m <= room and is_on("centre_values"):
            values = np.empty((n, m))
            for slab in self._slabs(np.arange(n, dtype=np.intp)):
                basis.values(X[slab], threads, values[slab])
            self._stored = Design(values, 1, threads)
            # A row that one Gram matrix needs is soon needed by another, so its features replace its kernel values.
            self._is_whitened = np.zeros(n, bool)

    def whitened(self, rows: Indices) -> Floats:
        """Return the features of some rows, without the 1. Stored rows must not have been through `add_gram`."""
        features = np.empty((len(rows), self.width - 1))
        for slab, block, positions in self._blocks(rows):
            features[slab] = block.times_triangle(positions, self._T)
        return features

    def project(self, rows: Indices, W: Floats) -> Floats:
        """Do as `Features.project` says."""
        coefficients = np.column_stack([self._rows_of_T.project(self._every_centre, W), W[:, -1]])
        values = np.empty((len(W), len(rows)))
        if self._stored:
            is_whitened = self._is_whitened[rows]
            for (positions,), vectors in (is_whitened.nonzero(), W), ((~is_whitened).nonzero(), coefficients):
                values[:, positions] = self._stored.project(rows[positions], vectors)
            return values
        expansion = Expansion(self._basis.kernel, self._basis.centres, coefficients[:, :-1], coefficients[:, -1])
        for slab in self._slabs(rows, costs.PROJECTED_SLABS):
            values[:, slab] = expansion.values(self._X[rows[slab]], self.threads.size).T
        return values

    def combine(self, rows: Indices, weights: Floats) -> Floats:
        """Do as `Features.combine` says."""
        sums, of_features = np.zeros((2, len(weights), self.width))
        if self._stored:
            is_whitened = self._is_whitened[rows]
            of_features = self._stored.combine(rows[is_whitened], weights.compress(is_whitened, axis=1))
            rows, weights = rows[~is_whitened], weights.compress(~is_whitened, axis=1)
        for slab, block, positions in self._blocks(rows):
            sums += block.combine(positions, weights[:, slab])
        sums[:, :-1] = self._rows_of_T.combine(self._every_centre, sums[:, :-1])[:, :-1]
        return sums + of_features

    def add_gram(self, rows: Indices, weights: Floats, gram: Floats) -> None:
        """Do as `Features.add_gram` says. Applying T afterwards would be quicker, but would square its rounding."""
        for slab, block, positions in self._blocks(rows):
            if self._stored:
                self._whiten_in_place(block, positions[~self._is_whitened[positions]])
                block.add_gram(positions, weights[slab], gram)
            else:
                features = Design(block.times_triangle(positions, self._T), 1, self.threads)
                features.add_gram(positions, weights[slab], gram)

    def _whiten_in_place(self, stored: Design, rows: Indices) -> None:
        # The rows are read after the deadline too, so it must not leave them half done.
        deadline, self.threads.deadline = self.threads.deadline, math.inf
        stored.times_triangle(rows, self._T, in_place=True)
        self._is_whitened[rows], self.threads.deadline = True, deadline

    def _slabs(self, rows: Indices, n_at_once: int = 1) -> Iterator[slice]:
        row_size = self._X.size // self._X.shape[0]
        for slab in slabs(len(rows), max(self.width // n_at_once, row_size, 1)):
            if clock() > self.threads.deadline:
                raise OutOfTime
            yield slab

    def _blocks(self, rows: Indices) -> Iterator[tuple[slice, Design, Indices]]:
        """Yield each slab of the rows, some kernel values, and the rows of those that belong to the slab."""
        for slab in self._slabs(rows):
            if self._stored:
                yield slab, self._stored, rows[slab]
            else:
                values = self._basis.values(self._X[rows[slab]], self.threads)
                yield slab, Design(values, 1, self.threads), np.arange(len(values), dtype=np.intp)
