"""The data files of the command line."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kernelsvm._base.validation import MAX_FEATURES
from kernelsvm._cli._cells import value_of
from kernelsvm._cli._columns import Column, TableOptions
from kernelsvm._cli._features import learn_columns, make_features, warn_of_lookalikes
from kernelsvm._cli._report import caution, progress
from kernelsvm._cli._table import read_table
from kernelsvm._kernels.functions import KERNELS
from kernelsvm._runtime.memory import available_bytes
from kernelsvm._types import Array, Matrix
from kernelsvm.io._rows import read_rows
from kernelsvm.io._scaling import Ranges, find_ranges, scale_features
from kernelsvm.io._streams import COMPRESSORS, File, file_name, reading

TABLE_SUFFIXES = (".csv", ".tsv")
# Scaling a matrix holds about this much for each of its entries.
SCALING_BYTES = 100


class Data(NamedTuple):
    """The contents of a data file.

    Attributes
    ----------
    X : Matrix
        It is dense for a table or a precomputed kernel, and otherwise CSR.
    y : ndarray of float64 or str, or None
    columns : sequence of Column
        A table's columns, and how they became X.
    first_index : int
        The index that X's first column has in LIBSVM format.
    serials : ndarray or None
        The ``0:N`` entries of a precomputed kernel in LIBSVM format.
    """

    X: Matrix
    y: Array | None
    columns: Sequence[Column] = ()
    encoding: str | None = None
    first_index: int = 1
    serials: Array | None = None


def table_options(arguments: argparse.Namespace) -> TableOptions:
    """Return what the command line says of tables."""
    return TableOptions(arguments.label, arguments.drop, arguments.one_hot, arguments.fill, arguments.encoding)


def load_data(
    path: str, options: TableOptions, *, quiet: bool, precomputed: bool = False, first_index: int = 1
) -> Data:
    """Read a table if an option or the suffix says so, and otherwise LIBSVM format. "-" is standard input.

    Indices count from `first_index`, or from 0 if that occurs.
    """
    file: File = sys.stdin.buffer if path == "-" else path
    stem, suffix = os.path.splitext(path.lower())
    has_table_suffix = (stem if suffix in COMPRESSORS else stem + suffix).endswith(TABLE_SUFFIXES)
    with progress(f"reading {path}", quiet):
        if has_table_suffix or options.label is not None or options.drop or options.one_hot:
            table = read_table(file, options)
            for doubt in table.doubts:
                caution(f"{path}, {doubt}")
            columns = options.trained or learn_columns(table, options.fill, path)
            return Data(make_features(table, columns, path), table.y, columns, options.encoding)
        if options.fill is not None:
            raise ValueError(f"{path}: --fill is for tables; give --label COLUMN if this is one")
        with reading(file) as stream:
            rows = read_rows(stream, file_name(file), max_index=MAX_FEATURES)
    if not len(rows.leading):
        raise ValueError(f"{file_name(file)}: the file has no data rows")
    if not precomputed:
        first_index = min(first_index, rows.first_index)
        return Data(rows.matrix(first_index), rows.leading, first_index=first_index)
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
        warn_of_lookalikes(np.unique(data.y).tolist(), path, "labels")
    return data.y


def as_numbers(y: Array) -> Array:
    """Return text labels as numbers if they all have values, as True and 007 do."""
    if y.dtype.kind != "U":
        return y
    texts, places = np.unique(y, return_inverse=True)
    values = [None if "," in text else value_of(text) for text in texts.tolist()]
    return y if None in values else np.array(values, np.float64)[places]


def learn_ranges(X: Matrix, kernel: str, keeps_zeros: bool = False) -> Ranges:
    """Return the ranges that scale X to [-1, 1], or to [0, 1] if `keeps_zeros` or if the kernel counts on zeros."""
    # LIBSVM's kernels get LIBSVM's scaling, and a radial kernel does not care where zero lies.
    if KERNELS[kernel].libsvm_name or KERNELS[kernel].is_radial:
        return find_ranges(X, None, lower=0.0 if keeps_zeros else -1.0)
    ranges = find_ranges(X, None, lower=0.0)
    # A new value below those of training must not become negative.
    return ranges._replace(x=ranges.x._replace(minimum=np.minimum(ranges.x.minimum, 0)))


def scale_in_memory(X: Matrix, ranges: Ranges) -> Matrix:
    """Scale X, unless the zeros that this fills in would exhaust the memory."""
    n_filled = X.shape[0] * int(np.count_nonzero(ranges.x.apply(np.zeros(len(ranges.columns)))))
    if n_filled * SCALING_BYTES > available_bytes():
        raise ValueError(
            f"scaling would store {n_filled:,} values, too many for the memory; "
            "use 'kernelsvm scale', where -l 0 keeps sparse data sparse"
        )
    return scale_features(X, ranges)
