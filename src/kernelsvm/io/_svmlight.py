"""Data files in the format of SVMlight and LIBSVM."""

import os
from collections.abc import Iterable
from itertools import pairwise
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse import csr_array, issparse

from kernelsvm._base.sparse import RETURNED_CSR, canonical_csr
from kernelsvm.io._rows import MAX_INDEX, MAX_LINE_BYTES, Rows, exact_text, format_rows, read_rows
from kernelsvm.io._streams import File, file_name, reading, writing


def load_svmlight_file(
    f: File,
    *,
    n_features: int | None = None,
    dtype: DTypeLike = np.float64,
    multilabel: bool = False,
    zero_based: bool | Literal["auto"] = "auto",
    query_id: bool = False,
    offset: int = 0,
    length: int = -1,
) -> tuple[Any, ...]:
    r"""Read a data file in LIBSVM (SVMlight) format.

    Parameters
    ----------
    f : str, path-like, binary file object or int
        The file. Paths ending in .gz, .bz2 or .xz are decompressed. File objects and descriptors are left open.
    n_features : int, optional
        Number of columns; by default, as many as the highest index needs. Required with `offset` or `length`.
    dtype : data type, default=numpy.float64
        Type of the values in `X`.
    multilabel : bool, default=False
        Whether each row starts with a comma-separated list of labels, which may be empty.
    zero_based : bool or "auto", default="auto"
        Whether the first column has index 0 or 1. "auto" means 0 if that index occurs, or if `offset` or `length`
        is given.
    query_id : bool, default=False
        Whether to return the rows' ``qid`` fields.
    offset : int, default=0
        If positive, read only lines that start after this byte.
    length : int, default=-1
        If positive, read only lines that start at or before byte ``offset + length``.

    Returns
    -------
    X : scipy.sparse.csr_matrix of shape (n_samples, n_features)
        The features.
    y : ndarray of shape (n_samples,), or list of tuples
        The labels as float64 or, if `multilabel`, one sorted tuple for each row.
    query_id : ndarray of shape (n_samples,)
        Only if `query_id` is true. Empty if the file has no ``qid`` fields.

    Raises
    ------
    ValueError
        If the file is malformed. The message names the file, the line and the cause.

    Examples
    --------
    >>> from io import BytesIO
    >>> from kernelsvm import load_svmlight_file
    >>> X, y = load_svmlight_file(BytesIO(b"+1 1:0.5 3:2\n-1 2:4\n"))
    >>> X.toarray().tolist(), y.tolist()
    ([[0.5, 0.0, 2.0], [0.0, 4.0, 0.0]], [1.0, -1.0])
    """
    options: dict[str, Any] = {"multilabel": multilabel, "zero_based": zero_based, "query_id": query_id}
    return tuple(load_svmlight_files([f], n_features=n_features, dtype=dtype, offset=offset, length=length, **options))


def load_svmlight_files(
    files: Iterable[File],
    *,
    n_features: int | None = None,
    dtype: DTypeLike = np.float64,
    multilabel: bool = False,
    zero_based: bool | Literal["auto"] = "auto",
    query_id: bool = False,
    offset: int = 0,
    length: int = -1,
) -> list[Any]:
    r"""Read several data files, such as a training and a test file, into matrices with the same columns.

    Parameters
    ----------
    files : iterable of paths, binary file objects or descriptors
    n_features, dtype, multilabel, zero_based, query_id, offset, length
        As in `load_svmlight_file`. The width and the first index are found from all the files together.

    Returns
    -------
    list
        ``[X1, y1, X2, y2, ...]`` or, with `query_id`, ``[X1, y1, q1, X2, y2, q2, ...]``.

    Examples
    --------
    >>> from io import BytesIO
    >>> from kernelsvm import load_svmlight_files
    >>> X, y, X_test, y_test = load_svmlight_files([BytesIO(b"1 0:5 2:6"), BytesIO(b"-1 1:7")])
    >>> X.toarray().tolist(), X_test.toarray().tolist()
    ([[5.0, 0.0, 6.0]], [[0.0, 7.0, 0.0]])
    """
    if isinstance(files, str | os.PathLike) or hasattr(files, "read"):
        raise ValueError("files must be a list of files; load_svmlight_file reads a single one")
    _check_flags(multilabel=multilabel, query_id=query_id)
    if zero_based not in (True, False, "auto"):
        raise ValueError(f"zero_based must be True, False or 'auto', got {zero_based!r}")
    if n_features is not None and not (isinstance(n_features, Integral) and 1 <= n_features <= MAX_INDEX + 1):
        raise ValueError(f"n_features must be a positive 64-bit integer or None, got {n_features!r}")
    if not (isinstance(offset, Integral) and isinstance(length, Integral) and offset >= 0):
        raise ValueError(f"offset must be a non-negative integer and length an integer, got {offset!r} and {length!r}")
    if offset > 0 or length > 0:
        if n_features is None:
            raise ValueError("n_features is required when offset or length is specified")
        # The parts of one file must not be guessed differently.
        zero_based = zero_based in (True, "auto")

    read: list[tuple[str, Rows]] = []
    for file in files:
        name = file_name(file) + (f" after byte {offset}" if offset else "")
        with reading(file) as stream:
            skipped = 0
            if offset:
                stream.seek(offset)
                skipped = len(stream.readline(MAX_LINE_BYTES))
            rows = read_rows(
                stream,
                name,
                min_index=0 if zero_based else 1,
                max_index=MAX_INDEX if n_features is None else int(n_features) - (zero_based == 1),
                finite=False,
                multilabel=multilabel,
                keep_queries=query_id,
                dtype=dtype,
                n_bytes=length + 1 - skipped if length > 0 else None,
            )
        read.append((name, rows))

    first_index = (
        min((rows.first_index for _, rows in read), default=1) if zero_based == "auto" else int(not zero_based)
    )
    width = n_features or max((rows.width(first_index) for _, rows in read), default=1)
    loaded = []
    for name, rows in read:
        try:
            X = RETURNED_CSR(rows.matrix(first_index, width))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        y: Any = rows.leading
        if multilabel:
            y = [tuple(sorted(y[start:stop].tolist())) for start, stop in pairwise(rows.leading_indptr)]
        loaded += [X, y, rows.queries] if query_id else [X, y]
    return loaded


def dump_svmlight_file(
    X: Any,
    y: Any,
    f: File,
    *,
    zero_based: bool = True,
    comment: str | bytes | None = None,
    query_id: ArrayLike | None = None,
    multilabel: bool = False,
) -> None:
    r"""Write a data file in LIBSVM (SVMlight) format, with numbers that read back exactly.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The features.
    y : array-like or sparse matrix of shape (n_samples,) or (n_samples, n_labels)
        Numeric labels or, if `multilabel`, a matrix whose non-zero columns are each row's labels.
    f : str, path-like or binary file object
        Where to write. A path is replaced atomically, and compressed if it ends in .gz, .bz2 or .xz.
    zero_based : bool, default=True
        Whether the first column gets index 0 or 1. LIBSVM's programs expect 1.
    comment : str or bytes, optional
        Text for the top of the file; bytes must be ASCII. LIBSVM's programs do not accept comments.
    query_id : array-like of shape (n_samples,), optional
        Integers to write as the rows' ``qid`` fields.
    multilabel : bool, default=False
        Whether `y` is a matrix of label indicators.

    Examples
    --------
    >>> from io import BytesIO
    >>> from kernelsvm import dump_svmlight_file
    >>> file = BytesIO()
    >>> dump_svmlight_file([[0.5, 0], [0, 4]], [1, -1], file, zero_based=False)
    >>> file.getvalue()
    b'1 1:0.5\n-1 2:4\n'
    """
    _check_flags(zero_based=zero_based, multilabel=multilabel)
    first_index = 0 if zero_based else 1
    preamble = _preamble(comment, zero_based)
    X = _as_csr(X, "X")
    heads = _label_lists(y) if multilabel else [exact_text(label) for label in _as_vector(y, "y").tolist()]
    if len(heads) != X.shape[0]:
        raise ValueError(f"X has {X.shape[0]} rows, but y has {len(heads)}")
    if query_id is not None:
        queries = _as_vector(query_id, "query_id")
        if len(queries) != len(heads) or np.any(queries != np.floor(queries)):
            raise ValueError(f"query_id must hold one integer for each of the {len(heads)} rows")
        heads = [f"{head} qid:{int(query)}" for head, query in zip(heads, queries.tolist(), strict=True)]

    # scikit-learn ends a row without features with a space.
    heads = [head if count else f"{head} " for head, count in zip(heads, np.diff(X.indptr).tolist(), strict=True)]

    with writing(f) as stream:
        stream.write(preamble)
        for line in format_rows(heads, X, first_index=first_index):
            # A row with neither labels nor features would be a blank line, which readers skip.
            stream.write(b" %d:0\n" % first_index if line == b" \n" else line)


def _check_flags(**flags: object) -> None:
    for name, value in flags.items():
        if not isinstance(value, bool | np.bool_):
            raise ValueError(f"{name} must be True or False, got {value!r}")


def _preamble(comment: str | bytes | None, zero_based: bool) -> bytes:
    if isinstance(comment, bytes):
        comment = comment.decode("ascii")
    if comment is not None and (not isinstance(comment, str) or "\0" in comment):
        raise ValueError("comment must be text without NUL bytes")
    if not comment:
        return b""
    lines = [f"Column indices are {'zero' if zero_based else 'one'}-based", *comment.splitlines()]
    return "".join(f"# {line}\n" for line in lines).encode()


def _as_numbers(values: Any, name: str) -> np.ndarray:
    """Integers stay integers, so that large ones are written in full."""
    array = np.asarray(values)
    if array.dtype.kind not in "biufO":
        raise ValueError(f"{name} must hold real numbers, got {array.dtype}")
    if array.dtype.kind not in "iu":
        try:
            array = array.astype(np.float64, copy=False)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must hold real numbers: {error}") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity")
    return array


def _as_vector(values: Any, name: str) -> np.ndarray:
    if issparse(values) and values.shape[1:] in ((), (1,)):
        values = canonical_csr(values, name, values.dtype).toarray().ravel()
    if np.ndim(values) != 1:
        raise ValueError(f"expected {name} of shape (n_samples,), got {np.shape(values)}")
    return _as_numbers(values, name)


def _as_csr(values: Any, name: str) -> csr_array:
    if not issparse(values):
        values = _as_numbers(values, name)
    if values.ndim != 2 or values.shape[1] == 0:
        raise ValueError(f"{name} must be a matrix with at least one column, got shape {values.shape}")
    matrix = canonical_csr(values, name, values.dtype)
    matrix.data = _as_numbers(matrix.data, name)
    return matrix


def _label_lists(y: Any) -> list[str]:
    indicators = _as_csr(y, "y").copy()
    indicators.eliminate_zeros()
    return [",".join(map(str, indicators.indices[start:stop])) for start, stop in pairwise(indicators.indptr)]
