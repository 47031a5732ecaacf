"""The data files of the command line."""

import os
import sys
import unicodedata
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kernelsvm._base.validation import MAX_FEATURES
from kernelsvm._cli._report import progress
from kernelsvm._cli._table import read_table
from kernelsvm._runtime.memory import available_bytes
from kernelsvm._types import Array, Matrix
from kernelsvm.io._rows import read_rows
from kernelsvm.io._scaling import Ranges, scale_features
from kernelsvm.io._streams import COMPRESSORS, File, file_name, reading

TABLE_SUFFIXES = (".csv", ".tsv")
SCALING_BYTES = 100  # held for each entry while a matrix is scaled


class Data(NamedTuple):
    """The contents of a data file. X is dense if it is a table or a precomputed kernel, and otherwise CSR."""

    X: Matrix
    y: Array | None  # float64 or str
    feature_names: list[str] | None = None
    is_table: bool = False
    serials: Array | None = None  # the 0:N entries of a precomputed kernel in LIBSVM format


def load_data(
    path: str,
    label: str | None,
    *,
    features: Sequence[str] | None = None,
    text_labels: bool = False,
    precomputed: bool = False,
    quiet: bool = False,
) -> Data:
    """Read a table if there is a `label` or the suffix says so, and otherwise LIBSVM format. "-" is standard input."""
    file: File = sys.stdin.buffer if path == "-" else path
    stem, suffix = os.path.splitext(path.lower())
    with progress(f"reading {path}", quiet):
        if label is not None or (stem if suffix in COMPRESSORS else stem + suffix).endswith(TABLE_SUFFIXES):
            table = read_table(file, label, features=features, text_labels=text_labels)
            return Data(table.X, table.y, table.feature_names, is_table=True)
        with reading(file) as stream:
            rows = read_rows(stream, file_name(file), min_index=int(not precomputed), max_index=MAX_FEATURES)
    if not len(rows.leading):
        raise ValueError(f"{file_name(file)}: the file has no data rows")
    if not precomputed:
        return Data(rows.matrix(1), rows.leading)
    X = rows.matrix(0)
    if X.nnz != X.shape[0] * X.shape[1]:
        raise ValueError(
            f"{file_name(file)}: each row of a precomputed kernel needs 0:N and then every value, even zeros"
        )
    X = X.toarray()
    return Data(X[:, 1:], rows.leading, serials=X[:, 0])


def require_labels(data: Data, path: str) -> Array:
    """Return the labels, which a table has only if their column was named."""
    if data.y is None:
        raise ValueError(f"{path}: say which column holds the labels with --label COLUMN")
    if data.y.dtype.kind == "U":
        _warn_of_lookalikes(np.unique(data.y).tolist(), path)
    return data.y


def _warn_of_lookalikes(labels: list[str], path: str) -> None:
    seen: dict[str, str] = {}
    for label in labels:
        twin = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if twin != label:
            warnings.warn(f"{path}: the labels {twin!a} and {label!a} look alike, but are two classes", stacklevel=1)


def scale_in_memory(X: Matrix, ranges: Ranges) -> Matrix:
    """Scale X, unless the zeros that this fills in would exhaust the memory."""
    n_filled = X.shape[0] * int(np.count_nonzero(ranges.x.apply(np.zeros(len(ranges.columns)))))
    if n_filled * SCALING_BYTES > available_bytes():
        raise ValueError(
            f"scaling would store {n_filled:,} values, too many for the memory; "
            "use 'kernelsvm scale', where -l 0 keeps sparse data sparse"
        )
    return scale_features(X, ranges)
