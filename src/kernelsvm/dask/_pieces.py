"""Dask collections as pieces of whole rows, and the same rows cut from collections that are split differently."""

import warnings
from typing import Any

import dask
import dask.array as da
import numpy as np

from kernelsvm._base.validation import check_shape
from kernelsvm._types import Array


def whole_rows(X: Any) -> Any:
    """Check that X is a Dask matrix, and return it with no row split between blocks."""
    if not (dask.is_dask_collection(X) and hasattr(X, "ndim") and hasattr(X, "to_delayed")):
        raise ValueError(
            f"X must be a Dask array or DataFrame, not {type(X).__name__}. "
            "For data in memory, call the estimator's own method."
        )
    if X.ndim != 2:
        check_shape(X.shape if isinstance(X, da.Array) else (len(X),), "X")
    if np.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns. Call X.compute_chunk_sizes() first.")
    return as_column(X)


def as_column(values: Any) -> Any:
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


def split(columns: list[Any]) -> list[tuple[Any, list[int]]]:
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
    return [(part, np.cumsum([0, *sizes]).tolist()) for part, sizes in zip(pieces, compute(lengths), strict=True)]


def _length(piece: Any) -> int:
    return piece.shape[0]


def full_shape(column: Any, edges: list[int]) -> tuple[int, ...]:
    """Return the shape of a collection, whose length Dask may not know."""
    return (edges[-1], *column.shape[1:]) if column.ndim else ()


def cut(pieces: Any, edges: list[int], start: int, stop: int) -> list[tuple[Any, int, int]]:
    """List the pieces that hold rows `start` to `stop`, each with the range to take from it."""
    if not isinstance(pieces, list):
        return [(pieces[start:stop] if pieces.ndim else pieces, 0, stop - start)]
    overlapping = range(np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop))
    return [(pieces[i], max(start - edges[i], 0), stop - edges[i]) for i in overlapping if edges[i] < edges[i + 1]]


def paste(cuts: list[tuple[Any, int, int]]) -> Array:
    """Join what `cut` listed, once its pieces are computed."""
    parts = [_as_array(piece)[start:stop] if np.ndim(piece) else np.full(stop, piece) for piece, start, stop in cuts]
    return (np.ma.concatenate if any(map(np.ma.isMaskedArray, parts)) else np.concatenate)(parts)


def compute(tasks: list[Any]) -> list[Any]:
    """Run tasks as one graph."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # the model travels in the graph on purpose
        return dask.delayed(list)(tasks).compute(optimize_graph=False)
