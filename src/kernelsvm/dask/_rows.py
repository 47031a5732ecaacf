"""Some rows of a larger data set, held in memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelsvm._types import Array, Floats, Indices, Matrix


class Rows(NamedTuple):
    """Checked rows, and their ascending numbers in the whole data."""

    numbers: Indices
    X: Matrix
    y: Array
    weights: Floats

    def take(self, chosen: Array | slice) -> "Rows":
        """Return the rows that a mask, a slice or ascending positions choose."""
        return Rows._make(part[chosen] for part in self)

    def find(self, numbers: Indices) -> Indices:
        """Return the positions, in a whole block, of those of the ascending `numbers` that lie in it."""
        first, last = np.searchsorted(numbers, [self.numbers[0], self.numbers[-1] + 1])
        return numbers[first:last] - self.numbers[0]

    @property
    def nbytes(self) -> int:
        """The memory that the rows take."""
        return sum(part.nbytes for part in (self.numbers, *buffers(self.X), self.y, self.weights))


def join(parts: Sequence[Rows]) -> Rows:
    """Return the rows of all the parts, in order."""
    numbers, X, y, weights = zip(*parts, strict=True)
    sparse = [type(part) for part in X if sp.issparse(part)]
    stacked = sp.vstack(list(map(sparse[0], X)), format="csr") if sparse else np.concatenate(X)
    rows = Rows(np.concatenate(numbers), stacked, np.concatenate(y), np.concatenate(weights))
    return rows.take(np.argsort(rows.numbers))


def buffers(X: Matrix) -> tuple[Array, ...]:
    """Return the arrays that hold a matrix."""
    return (X.data, X.indices, X.indptr) if sp.issparse(X) else (X,)
