"""X, y and the weights as checked blocks of rows, and passes over them.

Nothing is kept on the workers between passes, so Dask can redo whatever a lost worker held.
"""

import re
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp

from .._types import Array, Floats, Indices, Matrix
from .._validation import _check_shape, _one_per_row, _require_target, check_matrix, check_weights

T = TypeVar("T")

FAN_IN = 4  # results that one task merges, and so holds at once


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
        return sum(part.nbytes for part in (self.numbers, *_buffers(self.X), self.y, self.weights))


def join(parts: Sequence[Rows]) -> Rows:
    """Return the rows of all the parts, in order."""
    numbers, X, y, weights = zip(*parts, strict=True)
    sparse = [type(part) for part in X if sp.issparse(part)]
    stacked = sp.vstack(list(map(sparse[0], X)), format="csr") if sparse else np.concatenate(X)
    rows = Rows(np.concatenate(numbers), stacked, np.concatenate(y), np.concatenate(weights))
    return rows.take(np.argsort(rows.numbers))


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
        _require_target(y)
        self.is_weighted, self.n_features = sample_weight is not None, X.shape[1]
        y, weights = _as_column(y), _as_column(sample_weight if self.is_weighted else 1.0)
        (x_pieces, x_edges), (y_pieces, y_edges), (w_pieces, w_edges) = _split([X, y, weights])
        self.n_rows = n = x_edges[-1]
        if not n:
            _check_shape((0, self.n_features), "X")
        self.target_shape = _one_per_row(np.broadcast_to(0, _shape(y, y_edges)), n, many).shape[1:]
        if _shape(weights, w_edges) not in ((), (n,)):
            raise ValueError(f"sample_weight has shape {_shape(weights, w_edges)}, but X has {n} samples.")
        read = partial(_read, check_y, self.target_shape)
        self._reads = [
            (read, start, stop, piece, _cut(y_pieces, y_edges, start, stop), _cut(w_pieces, w_edges, start, stop))
            for piece, start, stop in zip(x_pieces, x_edges, x_edges[1:], strict=False)
            if stop > start
        ]
        self._checksums: list[int] = []

    def __len__(self) -> int:
        return len(self._reads)

    def survey(self, function: Callable[[Rows], T]) -> list[T]:
        """Make the first pass, which raises the error of the first bad block. Return each block's result."""
        outcomes = _compute([dask.delayed(_first_visit)(function, *read) for read in self._reads])
        for outcome in outcomes:
            if isinstance(outcome, ValueError):
                raise outcome
        self._checksums = [checksum for checksum, _ in outcomes]
        return [result for _, result in outcomes]

    def map(self, function: Callable[..., T], *each: Sequence[Any]) -> list[T]:
        """Return ``function(block, *items)`` for every block, with its own item from each sequence."""
        return _compute(self._tasks(function, *each))

    def reduce(self, function: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        """Merge the blocks' results on the workers, in a fixed tree."""
        tasks = self._tasks(function)
        while len(tasks) > 1:
            tasks = [dask.delayed(reduce)(merge, tasks[i : i + FAN_IN]) for i in range(0, len(tasks), FAN_IN)]
        return _compute(tasks)[0]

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


def whole_rows(X: Any) -> Any:
    """Check that X is a Dask matrix, and return it with no row split between blocks."""
    if not (dask.is_dask_collection(X) and hasattr(X, "ndim") and hasattr(X, "to_delayed")):
        raise ValueError(
            f"X must be a Dask array or DataFrame, not {type(X).__name__}. "
            "For data in memory, call the estimator's own method."
        )
    if X.ndim != 2:
        _check_shape(X.shape if isinstance(X, da.Array) else (len(X),), "X")
    if np.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns. Call X.compute_chunk_sizes() first.")
    return _as_column(X)


@contextmanager
def counting_from(start: float) -> Iterator[None]:
    """Make errors about a block name rows by their number in the whole data, or say that its `start` is unknown."""

    def renumber(row: re.Match[str]) -> str:
        return f"{row[0]} of its block" if np.isnan(start) else str(int(start) + int(row[0]))

    try:
        yield
    except ValueError as error:
        raise ValueError(re.sub(r"(?<=at row )\d+", renumber, str(error))) from None


def _as_column(values: Any) -> Any:
    """Return a Dask collection that is split only by rows, or else an array."""
    if not dask.is_dask_collection(values):
        return _as_array(values)
    if not isinstance(ndim := getattr(values, "ndim", 0), int) or not ndim:
        return _as_array(values.compute())
    return values.rechunk(dict.fromkeys(range(1, ndim), -1)) if isinstance(values, da.Array) else values


def _as_array(values: Any) -> Array:
    array = np.asanyarray(values)
    has_own_na = array.dtype == object and hasattr(values, "isna")
    return values.to_numpy(dtype=object, na_value=np.nan) if has_own_na else array


def _split(columns: list[Any]) -> list[tuple[Any, list[int]]]:
    """Return the pieces of each collection, and the row numbers between them. Arrays in memory stay whole."""
    pieces, lengths = [], []
    for column in columns:
        if not dask.is_dask_collection(column):
            pieces.append(column)
            lengths.append(list(np.shape(column)[:1]))
            continue
        # Optimised one by one, X and y would no longer share the tasks that read them.
        lazy = column.to_delayed(optimize_graph=False)
        pieces.append(lazy.ravel().tolist() if isinstance(lazy, np.ndarray) else lazy)
        is_known = isinstance(column, da.Array) and not np.isnan(column.shape[0])
        lengths.append(list(column.chunks[0]) if is_known else [dask.delayed(_length)(piece) for piece in pieces[-1]])
    return [(part, np.cumsum([0, *sizes]).tolist()) for part, sizes in zip(pieces, _compute(lengths), strict=True)]


def _length(piece: Any) -> int:
    return piece.shape[0]


def _shape(column: Any, edges: list[int]) -> tuple[int, ...]:
    return (edges[-1], *column.shape[1:]) if column.ndim else ()


def _cut(pieces: Any, edges: list[int], start: int, stop: int) -> list[tuple[Any, int, int]]:
    """List the pieces that hold rows `start` to `stop`, each with the range to take from it."""
    if not isinstance(pieces, list):
        return [(pieces[start:stop] if pieces.ndim else pieces, 0, stop - start)]
    overlapping = range(np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop))
    return [(pieces[i], max(start - edges[i], 0), stop - edges[i]) for i in overlapping if edges[i] < edges[i + 1]]


def _paste(cuts: list[tuple[Any, int, int]]) -> Array:
    parts = [_as_array(piece)[start:stop] if np.ndim(piece) else np.full(stop, piece) for piece, start, stop in cuts]
    return (np.ma.concatenate if any(map(np.ma.isMaskedArray, parts)) else np.concatenate)(parts)


def _read(check_y: Any, target_shape: tuple[int, ...], start: int, stop: int, X: Any, y: Any, weights: Any) -> Rows:
    n = stop - start
    with counting_from(start):
        X = check_matrix(X)
        if X.shape[0] != n:
            raise ValueError(f"A block of X has {X.shape[0]:,} rows where {n:,} were expected. Check its chunks.")
        y, weights = _paste(y), _paste(weights)
        # Only the whole data must have some weight.
        weights = np.zeros(n) if weights.dtype.kind in "biuf" and not weights.any() else check_weights(weights, n)
        return Rows(np.arange(start, stop), X, check_y(y.reshape(-1, *target_shape), n), weights)


def _buffers(X: Matrix) -> tuple[Array, ...]:
    return (X.data, X.indices, X.indptr) if sp.issparse(X) else (X,)


def _checksum(block: Rows) -> int:
    parts = (*_buffers(block.X), block.weights, *([] if block.y.dtype.kind in "OTmM" else [block.y]))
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


def _compute(tasks: list[Any]) -> list[Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # the model travels in the graph on purpose
        return dask.delayed(list)(tasks).compute(optimize_graph=False)
