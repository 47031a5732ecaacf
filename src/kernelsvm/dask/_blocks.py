"""X, y and the weights as checked blocks of rows, and passes over them.

Nothing is kept on the workers between passes, so Dask can redo whatever a lost worker held.
"""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any, TypeVar

import dask
import numpy as np

from kernelsvm._base.validation import check_matrix, check_shape, check_weights, one_per_row, require_target
from kernelsvm._types import Array, Indices
from kernelsvm.dask._pieces import as_column, compute, cut, full_shape, paste, split, whole_rows
from kernelsvm.dask._rows import Rows, buffers, join

T = TypeVar("T")

FAN_IN = 4  # results that one task merges, and so holds at once


class Blocks:
    """A data set, split as X is.

    Parameters
    ----------
    X, y, sample_weight
        As given to `fit`.
    check_y : callable
        Takes a block's y and its number of rows.
    many : bool
        Whether y may have a column per target.
    """

    def __init__(self, X: Any, y: Any, sample_weight: Any, check_y: Callable[[Any, int], Array], many: bool) -> None:
        X = whole_rows(X)
        require_target(y)
        self.is_weighted, self.n_features = sample_weight is not None, X.shape[1]
        y, weights = as_column(y), as_column(sample_weight if self.is_weighted else 1.0)
        (x_pieces, x_edges), (y_pieces, y_edges), (w_pieces, w_edges) = split([X, y, weights])
        self.n_rows = n = x_edges[-1]
        if not n:
            check_shape((0, self.n_features), "X")
        self.target_shape = one_per_row(np.broadcast_to(0, full_shape(y, y_edges)), n, many).shape[1:]
        if full_shape(weights, w_edges) not in ((), (n,)):
            raise ValueError(f"sample_weight has shape {full_shape(weights, w_edges)}, but X has {n} samples.")
        read = partial(_read, check_y, self.target_shape)
        self._reads = [
            (read, start, stop, piece, cut(y_pieces, y_edges, start, stop), cut(w_pieces, w_edges, start, stop))
            for piece, start, stop in zip(x_pieces, x_edges, x_edges[1:], strict=False)
            if stop > start
        ]
        self._checksums: list[int] = []

    def __len__(self) -> int:
        return len(self._reads)

    def survey(self, function: Callable[[Rows], T]) -> list[T]:
        """Make the first pass, which raises the error of the first bad block. Return each block's result."""
        outcomes = compute([dask.delayed(_first_visit)(function, *read) for read in self._reads])
        for outcome in outcomes:
            if isinstance(outcome, ValueError):
                raise outcome
        self._checksums = [checksum for checksum, _ in outcomes]
        return [result for _, result in outcomes]

    def map(self, function: Callable[..., T], *each: Sequence[Any]) -> list[T]:
        """Return ``function(block, *items)`` for every block, with its own item from each sequence."""
        return compute(self._tasks(function, *each))

    def reduce(self, function: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        """Merge the blocks' results on the workers, in a fixed tree."""
        tasks = self._tasks(function)
        while len(tasks) > 1:
            tasks = [dask.delayed(reduce)(merge, tasks[i : i + FAN_IN]) for i in range(0, len(tasks), FAN_IN)]
        return compute(tasks)[0]

    def take(self, numbers: Indices) -> Rows:
        """Fetch the rows with these ascending numbers."""
        return join(self.map(partial(_take, numbers)))

    def _tasks(self, function: Callable[..., Any], *each: Sequence[Any]) -> list[Any]:
        shared = share(function)
        return [
            dask.delayed(_visit)(shared, items, checksum, *read)
            for read, checksum, *items in zip(self._reads, self._checksums, *each, strict=True)
        ]


def share(value: Any) -> Any:
    """Make a value one node of the graph: each worker fetches it once and, unlike scattered data, it is never lost."""
    return dask.delayed(value, traverse=False)


@contextmanager
def counting_from(start: float) -> Iterator[None]:
    """Make errors about a block name rows by their number in the whole data, or say that its `start` is unknown."""

    def renumber(row: re.Match[str]) -> str:
        return f"{row[0]} of its block" if np.isnan(start) else str(int(start) + int(row[0]))

    try:
        yield
    except ValueError as error:
        raise ValueError(re.sub(r"(?<=at row )\d+", renumber, str(error))) from None


def _read(check_y: Any, target_shape: tuple[int, ...], start: int, stop: int, X: Any, y: Any, weights: Any) -> Rows:
    n = stop - start
    with counting_from(start):
        X = check_matrix(X)
        if X.shape[0] != n:
            raise ValueError(f"A block of X has {X.shape[0]:,} rows where {n:,} were expected. Check its chunks.")
        y, weights = paste(y), paste(weights)
        # Only the whole data must have some weight.
        weights = np.zeros(n) if weights.dtype.kind in "biuf" and not weights.any() else check_weights(weights, n)
        return Rows(np.arange(start, stop), X, check_y(y.reshape(-1, *target_shape), n), weights)


def _checksum(block: Rows) -> int:
    parts = (*buffers(block.X), block.weights, *([] if block.y.dtype.kind in "OTmM" else [block.y]))
    return reduce(lambda checksum, part: zlib.crc32(part.data, checksum), parts, 0)


def _first_visit(function: Callable[[Rows], T], read: Callable[..., Rows], *parts: Any) -> tuple[int, T] | ValueError:
    try:
        block = read(*parts)
        return _checksum(block), function(block)
    except ValueError as error:
        return error


def _visit(function: Callable[..., T], items: list[Any], checksum: int, read: Callable[..., Rows], *parts: Any) -> T:
    block = read(*parts)
    if _checksum(block) != checksum:
        raise ValueError(
            f"Rows {block.numbers[0]:,} to {block.numbers[-1]:,} changed between two passes over the data, "
            "as they may after a shuffle or an unseeded draw. Persist the data, or save it and read it back."
        )
    return function(block, *items)


def _take(numbers: Indices, block: Rows) -> Rows:
    return block.take(block.find(numbers))
