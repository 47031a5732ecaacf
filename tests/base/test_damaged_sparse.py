"""A sparse matrix whose parts were edited is refused in every format. Unchecked, most of these crash SciPy or us."""

from io import BytesIO

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from kernelsvm import SVC, Ridge, dump_svmlight_file
from kernelsvm._base.sparse import canonical_csr
from kernelsvm.io._scaling import find_ranges

X = np.arange(1.0, 25).reshape(6, 4)
Y = np.arange(6) % 2
FORMATS = ("coo", "csr", "csc", "bsr", "dia", "lil", "dok")


def replace(part, change):
    return lambda matrix: setattr(matrix, part, change(getattr(matrix, part)))


def put(part, position, value):
    return lambda matrix: getattr(matrix, part).__setitem__(position, value)


COMPRESSED = [
    put("indices", 1, 10**8),
    put("indices", 1, -1),
    put("indices", 0, -1),
    put("indices", -1, 6),
    put("indptr", 1, 10**8),
    put("indptr", -1, 10**8),
    put("indptr", 0, -5),
    replace("indptr", lambda a: a[:-1]),
    replace("indices", lambda a: a[:-1]),
    replace("indices", lambda a: a + 0.5),
    replace("indices", lambda a: a.astype(np.int64) + 2**32),
    replace("data", lambda a: a[:-1]),
    replace("data", lambda a: a[None]),
]
DAMAGE = {
    "csr": COMPRESSED,
    "csc": COMPRESSED,
    "bsr": [*COMPRESSED, replace("data", lambda a: np.ones((len(a), 5, 3))), replace("data", lambda a: a[:, :0])],
    "coo": [
        put("row", 3, 10**8),
        put("col", 3, 4),
        put("col", 3, -1),
        replace("row", lambda a: a[:-1]),
        replace("data", lambda a: a[:-1]),
    ],
    "dia": [
        replace("offsets", lambda a: a[:-1]),
        replace("offsets", lambda a: 0 * a),
        replace("data", lambda a: a[:1]),
        replace("data", np.ravel),
    ],
    "lil": [
        put("rows", 0, [0, 1, 2, 10**8]),
        put("rows", 0, [-1, 1, 2, 3]),
        put("rows", 0, [0, 1, 2, 2**70]),
        put("rows", 0, None),
        put("data", 0, [1.0] * 100_000),
        put("data", 0, []),
        replace("rows", lambda a: a[:-1]),
    ],
    "dok": [lambda matrix, key=key: matrix._dict.update({key: 1.0}) for key in ((10**8, 0), (0, -1), (2**70, 0))],
}


@pytest.mark.parametrize(("form", "damage"), [(form, damage) for form in FORMATS for damage in DAMAGE[form]])
def test_damage_is_refused_at_every_door(form, damage):
    matrix = sp.bsr_matrix(X, blocksize=(2, 2)) if form == "bsr" else sp.coo_matrix(X).asformat(form)
    damage(matrix)
    for door in (
        lambda: SVC().fit(matrix, Y),
        lambda: Ridge().fit(X, Y).predict(matrix),
        lambda: find_ranges(matrix, None),
        lambda: dump_svmlight_file(matrix, Y, BytesIO()),
        lambda: dump_svmlight_file(X, matrix, BytesIO(), multilabel=True),
    ):
        with pytest.raises(ValueError, match="is a damaged sparse matrix"):
            door()


def test_a_damaged_sparse_column_of_labels_is_refused():
    labels = sp.csr_matrix(Y[:, None])
    labels.indices[0] = 10**8
    with pytest.raises(ValueError, match="y is a damaged sparse matrix"):
        dump_svmlight_file(X, labels, BytesIO())


def test_diagonals_outside_the_matrix_hold_nothing():
    matrix = sp.dia_matrix((np.ones((3, 4)), [0, 2**31 - 1, 1 - 2**31]), shape=(6, 4))
    assert_array_equal(canonical_csr(matrix, "X").toarray(), np.eye(6, 4))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(0, 5), st.integers(0, 3))), st.sampled_from(FORMATS))
def test_sound_matrices_keep_their_values(entries, form):
    values, rows, columns = np.array(entries, dtype=int).reshape(-1, 3).T
    expected = np.zeros((6, 4))
    np.add.at(expected, (rows, columns), values)
    matrix = sp.coo_array((values, (rows, columns)), shape=(6, 4)).asformat(form)
    n_stored, found = matrix.nnz, canonical_csr(matrix, "X")
    assert_array_equal(found.toarray(), expected, strict=True)
    assert found.has_canonical_format and matrix.nnz == n_stored


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("columns", [[0, 2, 3], [2, 0, 3], [2, 2, 3]])
def test_cached_flags_are_neither_trusted_nor_changed(columns, index_type):
    matrix = sp.csr_array(([1.0, 2.0, 4.0], columns, [0, 0, 3, 3]), shape=(3, 4))
    matrix.indices, matrix.indptr = matrix.indices.astype(index_type), matrix.indptr.astype(index_type)
    matrix.has_canonical_format = claimed = columns != [0, 2, 3]
    found = canonical_csr(matrix, "X")
    assert found.has_canonical_format and found.indices.tolist() == sorted(set(columns))
    assert_array_equal(found.toarray()[1], np.bincount(columns, [1, 2, 4]))
    assert matrix.has_canonical_format == claimed and matrix.indices.tolist() == columns
