import bz2
import gzip
import locale
import lzma
import math
from decimal import Decimal, localcontext
from io import BytesIO, StringIO

import numpy as np
import pytest
import scipy.sparse as sp
from folders import DATA
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from sklearn import datasets

from kernelsvm import dump_svmlight_file, load_svmlight_file, load_svmlight_files
from kernelsvm.io import _rows

CLEAN = b"1 1:0.5 3:-20\n-1\n2 2:0.25\n"
quick = settings(derandomize=True, deadline=None, max_examples=200)
finite = st.floats(allow_nan=False, allow_infinity=False)


def load(content, **options):
    return load_svmlight_file(BytesIO(content), **options)


def dump(X, y, **options):
    file = BytesIO()
    dump_svmlight_file(X, y, file, **options)
    return file.getvalue()


def assert_same(ours, theirs):
    assert ours[0].shape == theirs[0].shape and ours[0].dtype == theirs[0].dtype
    assert (ours[0] != theirs[0]).nnz == 0
    for a, b in zip(ours[1:], theirs[1:], strict=True):
        assert list(a) == list(b)


def assert_rounded_like_python(words):
    _, y = load("\n".join(words).encode())
    assert_array_equal(y.view(np.int64), np.array([float(word) for word in words]).view(np.int64))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b" ", b" \t "),
        CLEAN.replace(b":", b": "),
        b"# h\xe9ad\n\n +1 qid:7 01:5E-1 3:-2e+1# 9:9\n \n-1.\n2 2:.25 ",
    ],
)
def test_forms_of_one_file(content):
    X, y = load(content)
    assert_array_equal(X.toarray(), [[0.5, 0, -20], [0, 0, 0], [0, 0.25, 0]])
    assert_array_equal(y, [1, -1, 2])


@pytest.mark.parametrize("other", [b"5 qid:3 0:1\n", b"5 qid:3 7:1\n"])
@pytest.mark.parametrize("options", [{}, {"query_id": True}, {"n_features": 9}, {"zero_based": True}])
def test_several_files_share_their_columns(other, options):
    ours, theirs = (
        read([BytesIO(CLEAN), BytesIO(other)], **options)
        for read in (load_svmlight_files, datasets.load_svmlight_files)
    )
    half = len(theirs) // 2
    assert_same(ours[:half], theirs[:half])
    assert_same(ours[half:], theirs[half:])
    with pytest.raises(ValueError, match="a list of files"):
        load_svmlight_files("train")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"cat 1:1", "'cat' is not a numeric label"),
        (b"1:1 2:1", "where the label should be"),
        (b"1,2,3", "separated by spaces"),
        (b"1 1:0,5", "decimal mark"),
        (b"1 2:1 1:1", "sorted and unique"),
        (b"1 2:1 2:1", "sorted and unique"),
        (b"1 -1:1", "not a whole number"),
        (b"1 18446744073709551621:1", "not a whole number"),
        (b"1 9223372036854775807:1", "index above"),
        (b"1 1:1 7", "not an index:value pair"),
        (b"1 1:", "missing"),
        (b"1 1: 2:3", "missing"),
        (b"1 1:1e", "not a number"),
        (b"1 1:1\x002", "UTF-16 or binary"),
        (b"1 1:1e999", "too large"),
    ],
)
def test_errors_name_file_line_and_cause(tmp_path, monkeypatch, line, cause):
    monkeypatch.setattr(_rows, "BLOCK_BYTES", 7)
    path = tmp_path / "bad.svm"
    path.write_bytes(b"1 1:1\r\n\r\n# note\n" + line + b"\n1 1:1\n")
    with pytest.raises(ValueError, match=rf"bad\.svm, line 4: .*{cause}"):
        load_svmlight_file(path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_features": 2}, "line 1: '3:-20' has an index above 2"),
        ({"n_features": 3, "zero_based": True}, "index above 2"),
        ({"n_features": 0}, "n_features"),
        ({"zero_based": "yes"}, "zero_based"),
        ({"offset": 3}, "n_features is required"),
        ({"offset": -1}, "offset"),
        ({"multilabel": "no"}, "multilabel"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(ValueError, match=cause):
        load(CLEAN, **options)


def test_other_refusals(monkeypatch):
    with pytest.raises(ValueError, match="binary mode"):
        load_svmlight_file(StringIO("1 1:1"))
    with pytest.raises(ValueError, match="do not fit in float32"):
        load(b"1 1:1e300", dtype=np.float32)
    with pytest.raises(ValueError, match="line 2: either every row or none"):
        load(b"1 qid:1 1:1\n1 1:1", query_id=True)
    monkeypatch.setattr(_rows, "BLOCK_BYTES", 10)
    monkeypatch.setattr(_rows, "MAX_LINE_BYTES", 20)
    with pytest.raises(ValueError, match="line 2: the line is longer"):
        load(b"1 1:1\n" + b"1" * 40)


def test_index_base():
    assert load(b"1 1:5 2:6", zero_based=True)[0].toarray().tolist() == [[0, 5, 6]]
    assert load(b"1 1:5 2:6", zero_based=False, n_features=3)[0].toarray().tolist() == [[5, 6, 0]]
    assert load(b"1 1:5\n2 0:6")[0].toarray().tolist() == [[0, 5], [6, 0]]
    with pytest.raises(ValueError, match="indices start at 1"):
        load(b"1 0:5", zero_based=False)
    with pytest.raises(ValueError, match="contains 3 features"):
        load(b"1 0:5 2:1", n_features=2)


def test_index_beyond_32_bits():
    X, _ = load(b"1 1:1 %d:2" % (2**32 + 5))
    assert X.shape == (1, 2**32 + 5) and X.indices.tolist() == [0, 2**32 + 4]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (b"", {}),
        (b"1\n2\n", {}),
        (CLEAN, {"dtype": np.float32}),
        (CLEAN, {"dtype": np.int32, "n_features": 9}),
        (CLEAN, {"query_id": True}),
        (b"1 qid:-3 1:1\n2 qid:9007199254740993\n", {"query_id": True}),
        (b"3,1 1:1\n 2:1\n2\n", {"multilabel": True}),
        (b"inf 1:-Infinity\n", {}),
    ],
)
def test_agrees_with_scikit_learn(content, options):
    assert_same(load(content, **options), datasets.load_svmlight_file(BytesIO(content), **options))


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the public data sets")
@pytest.mark.parametrize("name", ["heart_scale", "w7a", "svmguide1", "cpusmall"])
def test_public_data(name):
    assert_same(load_svmlight_file(DATA / f"{name}.gz"), datasets.load_svmlight_file(DATA / f"{name}.gz"))


@pytest.mark.parametrize("length", range(1, 30))
def test_parts_cover_the_file_once(length):
    content = CLEAN + b"\n# note\r\n" + CLEAN
    parts = [load(content, n_features=4, offset=start, length=length) for start in range(0, len(content), length)]
    joined = sp.vstack([X for X, _ in parts]), np.concatenate([y for _, y in parts])
    assert_same(joined, load(content, zero_based=True))


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_compression(tmp_path, suffix, module):
    path = tmp_path / f"data{suffix}"
    dump_svmlight_file(*load(CLEAN), path, zero_based=False)
    assert module.decompress(path.read_bytes()) == CLEAN.replace(b"-1\n", b"-1 \n")  # as scikit-learn writes it
    assert_same(load_svmlight_file(path), load(CLEAN))
    for damaged in (path.read_bytes()[:-9], CLEAN):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="cannot be decompressed"):
            load_svmlight_file(path)


def test_descriptor_stays_open(tmp_path):
    (tmp_path / "data").write_bytes(CLEAN)
    with open(tmp_path / "data", "rb") as file:
        assert_same(load_svmlight_file(file.fileno()), load(CLEAN))
        file.seek(0)
        assert file.read() == CLEAN


def test_locale_with_decimal_comma():
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "de_DE.UTF-8")
    except locale.Error:
        pytest.skip("needs a German locale")
    try:
        assert dump(*load(b"0.5 1:0.250000000000000000000001")) == b"0.5 0:0.25\n"
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)


def test_rounding_of_random_numbers():
    rng = np.random.default_rng(0)
    values = rng.integers(0, 0x7FF0 << 48, 20_000).view(np.float64).tolist() + rng.normal(size=20_000).tolist()
    assert_rounded_like_python([form % value for value in values for form in ("%r", "%.6g", "%.18e", "%.21g")])


def test_rounding_next_to_ties():
    words = ["9007199254740993", "9007199254740995", "1e23", "-0", "0e99999", "1e-400", "2.4703282292062328e-324"]
    words += ["1.7976931348623157e308", "0." + "0" * 400 + "1e401", "9" * 19, "9" * 20, "1e00000000000000000000001"]
    rng = np.random.default_rng(1)
    with localcontext(prec=1000):
        for value in (rng.uniform(1, 10, 10_000) * 10.0 ** rng.integers(-300, 300, 10_000)).tolist():
            tie = (Decimal(value) + Decimal(math.nextafter(value, math.inf))) / 2
            words += [f"{tie:.17e}", f"{tie:.18e}", f"{tie:e}"]
    assert_rounded_like_python(words)


@quick
@given(st.from_regex(r"[+-]?([0-9]{1,22}\.?|[0-9]{0,22}\.[0-9]{1,22})([eE][+-]?[012]?[0-7]?[0-9])?", fullmatch=True))
def test_any_spelling_of_a_number(word):
    assert_rounded_like_python([word])


@quick
@given(
    st.lists(st.sampled_from([*(bytes([c]) for c in b"019 \n#:.,-e\0\xff"), b" 1:2", b" 3:4", b" qid:1"])),
    st.booleans(),
)
def test_fuzz_is_refused_or_read_like_scikit_learn(pieces, multilabel):
    content = b"1 " + b"".join(pieces)
    try:
        ours = load(content, multilabel=multilabel)
    except ValueError as error:
        assert str(error).startswith("<stream>, line ")
    else:
        # scikit-learn takes no blank after a colon, and no NUL before a comment
        if b": " not in content and b"\0" not in content:
            assert_same(ours, datasets.load_svmlight_file(BytesIO(content), multilabel=multilabel))


@quick
@given(arrays(np.float64, array_shapes(min_dims=2, max_dims=2), elements=finite), st.booleans())
def test_round_trip_is_exact(X, zero_based):
    content = dump(X, X[:, 0], zero_based=zero_based, comment="two\rlines é")
    for read in (load_svmlight_file, datasets.load_svmlight_file):
        S, y = read(BytesIO(content), n_features=X.shape[1], zero_based=zero_based)
        assert_array_equal(S.toarray(), X)
        assert_array_equal(y, X[:, 0])


def test_dump_forms():
    assert dump([[2**60 + 1]], [True], query_id=[4]) == b"1 qid:4 0:1152921504606846977\n"
    assert dump([[1], [2]], sp.csr_matrix([[0], [3]])) == b"0 0:1\n3 0:2\n"
    content = dump([[1], [2], [0]], [[1, 0, 1], [0, 0, 0], [0, 0, 0]], multilabel=True)
    assert load(content, multilabel=True)[1] == [(0, 2), (), ()]
    untidy = sp.csr_matrix(([1.0, 2.0, 3.0], [2, 0, 2], [0, 3]))
    assert dump(untidy, [1]) == b"1 0:2 2:4\n"
    assert untidy.indices.tolist() == [2, 0, 2]


@pytest.mark.parametrize(
    ("X", "y", "options", "cause"),
    [
        ([[np.nan]], [1], {}, "X contains NaN"),
        ([1.0], [1], {}, "X must be a matrix"),
        ([[1]], ["cat"], {}, "y must hold real numbers"),
        ([[1]], [1, 2], {}, "1 rows, but y has 2"),
        ([[1]], [[1, 2]], {}, "expected y of shape"),
        ([[1]], [1], {"query_id": [0.5]}, "query_id"),
        ([[1]], [1], {"comment": "a\0"}, "NUL"),
    ],
)
def test_dump_refuses(X, y, options, cause):
    with pytest.raises(ValueError, match=cause):
        dump(X, y, **options)


def test_rows_of_a_model_file():
    rows = _rows.read_rows(BytesIO(b"0.5 -1 0:3 \n2 4\n"), "model", n_leading=2)
    assert rows.leading.tolist() == [0.5, -1, 2, 4]
    assert rows.matrix(0).toarray().tolist() == [[3], [0]]
    with pytest.raises(ValueError, match="model, line 9: expected 100000000 numbers before the features, found 1"):
        _rows.read_rows(BytesIO(b"0.5 1:3\n"), "model", n_leading=10**8, first_line=9)
    with pytest.raises(ValueError, match="'1:nan' is not finite"):
        _rows.read_rows(BytesIO(b"0.5 1:nan\n"), "model")


@pytest.mark.parametrize(("value", "dtype"), [(300, np.int8), (300, np.uint8), (-1, np.uint8), (70000, np.int16)])
def test_small_integers_do_not_wrap_round(value, dtype):
    assert load_svmlight_file(BytesIO(b"1 1:100"), dtype=dtype)[0].data == 100
    with pytest.raises(ValueError, match="do not fit"):
        load_svmlight_file(BytesIO(b"1 1:%d" % value), dtype=dtype)
