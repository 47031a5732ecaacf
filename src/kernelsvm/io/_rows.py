"""Rows of leading numbers and ``index:value`` pairs: the body of both data files and LIBSVM model files."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csr_array

from kernelsvm.io._parser import RowParser

# A block is parsed while it is in the processor's cache, and Python handles Ctrl-C between blocks.
BLOCK_BYTES = 1 << 18
# This allows ten million features in a row, and stops a file without newlines from filling the memory.
MAX_LINE_BYTES = 1 << 28
# The number of columns must fit in int64.
MAX_INDEX = 2**63 - 2


class Rows(NamedTuple):
    """Parsed rows in compressed sparse row form, with the indices as the file has them.

    `leading` holds the numbers that start the rows, end to end, and `queries` their ``qid`` fields.
    """

    leading: NDArray
    leading_indptr: NDArray
    values: NDArray
    indices: NDArray
    indptr: NDArray
    queries: NDArray

    @property
    def first_index(self) -> int:
        """The index of the first column, if nothing else is known of the file: 0 if that occurs, and otherwise 1."""
        return int(self.indices.min(initial=1))

    def width(self, first_index: int) -> int:
        """Count the columns that the highest index needs, which are at least one."""
        return int(self.indices.max(initial=first_index)) - first_index + 1

    def matrix(self, first_index: int, n_features: int | None = None) -> csr_array:
        """The features, with `first_index` as column 0, and by default just enough columns."""
        if self.first_index < first_index:
            raise ValueError(f"found index 0, but indices start at {first_index}")
        needed = self.width(first_index)
        if n_features is not None and n_features < needed:
            raise ValueError(f"n_features was set to {n_features}, but the file contains {needed} features")
        shape = (len(self.indptr) - 1, n_features or needed)
        index_type = np.int32 if max(*shape, len(self.values)) < 2**31 else np.int64
        columns = np.subtract(self.indices, first_index, out=np.empty(len(self.indices), index_type), casting="unsafe")
        return csr_array((self.values, columns, self.indptr.astype(index_type)), shape=shape)


def read_rows(
    stream: IO[bytes],
    name: str,
    *,
    n_leading: int = 1,
    min_index: int = 0,
    max_index: int = MAX_INDEX,
    finite: bool = True,
    first_line: int = 1,
    multilabel: bool = False,
    keep_queries: bool = False,
    dtype: DTypeLike = np.float64,
    n_bytes: int | None = None,
) -> Rows:
    """Parse the rest of `stream`, or the lines that start in its next `n_bytes`.

    Each row starts with `n_leading` numbers or, if `multilabel`, one comma-separated list. `finite` refuses NaN and
    infinity. Errors cite `name` and count lines from `first_line`. Memory depends on the text alone, so `n_leading`
    may come from an untrusted header.
    """
    if not 0 <= n_leading <= MAX_LINE_BYTES:
        raise ValueError(f"{name}: a row cannot start with {n_leading} numbers")
    parser = RowParser(
        n_leading=n_leading,
        multilabel=multilabel,
        finite=finite,
        keep_queries=keep_queries,
        min_index=min_index,
        max_index=min(max_index, MAX_INDEX),
        first_line=first_line,
    )
    try:
        parts = [parser.parse(block) for block in _blocks(stream, n_bytes)]
    except ValueError as error:
        raise ValueError(f"{name}, line {parser.line}: {error}") from None
    leading, leading_counts, values, indices, counts, queries = map(
        np.concatenate, zip(*(parts or [parser.parse(b"")]), strict=True)
    )
    try:
        with np.errstate(over="raise", invalid="raise"):
            given, values = values, values.astype(dtype, copy=False)
        # NumPy lets a conversion to a small integer type wrap round.
        if values.dtype.kind in "iu" and (values != np.trunc(given)).any():
            raise FloatingPointError
    except FloatingPointError:
        raise ValueError(f"{name}: some values do not fit in {np.dtype(dtype)}") from None
    return Rows(leading, _offsets(leading_counts), values, indices, _offsets(counts), queries)


def _blocks(stream: IO[bytes], n_bytes: int | None) -> Iterator[bytes]:
    """Yield blocks of whole lines."""
    position = 0
    while n_bytes is None or position < n_bytes:
        block = stream.read(BLOCK_BYTES if n_bytes is None else min(BLOCK_BYTES, n_bytes - position))
        if not block:
            return
        if not block.endswith(b"\n"):
            rest = stream.readline(MAX_LINE_BYTES)
            if len(rest) == MAX_LINE_BYTES:
                # The lines before it are parsed first, so that the error has the right line number.
                yield block[: block.rfind(b"\n") + 1]
                raise ValueError(f"the line is longer than the limit of {MAX_LINE_BYTES:,} bytes")
            block += rest
        yield block.removeprefix(codecs.BOM_UTF8) if position == 0 else block
        position += len(block)


def _offsets(counts: NDArray) -> NDArray:
    return np.concatenate([[0], np.cumsum(counts)])


def exact_text(value: float) -> str:
    """The shortest text that reads back as the same Python number."""
    return repr(value).removesuffix(".0")


def format_rows(
    heads: Iterable[str],
    X: csr_array,
    *,
    first_index: int = 1,
    number: Callable[[float], str] = exact_text,
    end: str = "\n",
) -> Iterator[bytes]:
    """Yield one line for each row of `X`, whose indices must be sorted: its head, then its stored entries."""
    for head, (start, stop) in zip(heads, pairwise(X.indptr.tolist()), strict=True):
        entries = zip(X.indices[start:stop].tolist(), X.data[start:stop].tolist(), strict=True)
        pairs = [f"{column + first_index}:{number(value)}" for column, value in entries]
        yield (" ".join([head, *pairs]) + end).encode()
