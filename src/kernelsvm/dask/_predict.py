"""A fitted model's methods, applied lazily to each block."""

import copy
from typing import Any

import dask
import dask.array as da
import numpy as np

from kernelsvm._base.estimator import Estimator, without_feature_names
from kernelsvm._runtime.threads import one_thread
from kernelsvm._types import Array
from kernelsvm.dask._blocks import counting_from, share
from kernelsvm.dask._pieces import whole_rows


def apply_lazily(model: Any, method: str, X: Any) -> Any:
    """Return the Dask collection of ``model.method(X)``. Whatever can be checked without the data is checked now."""
    if not (isinstance(model, Estimator) and hasattr(model, method)):
        raise ValueError(f"The model must be a kernelsvm estimator that has {method}, not {type(model).__name__}.")
    X = whole_rows(X)
    is_array, row = isinstance(X, da.Array), np.ones((1, X.shape[1]))
    example = getattr(model, method)(row if is_array else type(X._meta)(row, columns=X.columns))
    # The names were checked above, so that no block warns again.
    model = without_feature_names(copy.deepcopy(model))
    if not is_array:
        return _map_partitions(X, model, method, example)
    shared, example = share(model), example[:0]
    edges = np.cumsum([0, *X.chunks[0]])
    starts = da.from_array(edges[:-1], chunks=1)
    outputs = {"k": example.shape[1]} if example.ndim == 2 else {}
    return da.blockwise(
        _on_chunk,
        "i" + "".join(outputs),
        *(X, "ij", starts, "i", shared, None, method, None),
        adjust_chunks={"i": X.chunks[0]},
        new_axes=outputs,
        align_arrays=False,
        meta=example,
        example=example,
    )


def _on_chunk(chunks: list[Any], start: Array, model: Any, method: str, example: Array) -> Array:
    return _on_block(chunks[0], start[0], model, method, example)


def _map_partitions(X: Any, model: Any, method: str, example: Array) -> Any:
    import dask.dataframe as dd
    import pandas as pd

    # Older Dasks cannot hand a `Delayed` to each partition, but all can hand it a scalar. Any other collection
    # would count as a second source of rows, and `X.assign` would then shuffle the rows to align them.
    holder = pd.Series([None], dtype=object)
    holder.iloc[0] = model
    with dask.config.set({"dataframe.convert-string": False}):
        series = dd.from_delayed([share(holder)], meta=holder[:0], verify_meta=False)
    shared = series.reduction(chunk=_unchanged, aggregate=_only_item, meta=object)
    meta = _on_partition(X._meta, model, method, example)
    return X.map_partitions(_on_partition, shared, method, example, meta=meta, enforce_metadata=False)


def _unchanged(series: Any) -> Any:
    return series


def _only_item(table: Any) -> Any:
    return table.to_numpy().item()


def _on_partition(frame: Any, model: Any, method: str, example: Array) -> Any:
    import pandas as pd

    values = _on_block(frame, np.nan, model, method, example[:0])
    if values.ndim == 2:
        return pd.DataFrame(values, index=frame.index)
    # Dask takes a file's schema from an empty partition, where a column of objects does not show what it holds.
    dtype = pd.Series(example).infer_objects().dtype
    is_text = pd.api.types.is_object_dtype(dtype) and isinstance(example[0], str)
    return pd.Series(values, index=frame.index, dtype="string" if is_text else dtype)


def _on_block(X: Any, start: float, model: Any, method: str, example: Array) -> Array:
    if not X.shape[0]:
        return example
    # Dask already runs a task on each of its threads.
    with counting_from(start), one_thread():
        return getattr(model, method)(X)
