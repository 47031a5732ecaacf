import gzip
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from kernelsvm._cli._columns import Column, TableOptions
from kernelsvm._cli._table import read_table

CLEAN = "width,height,kind\n1.5,2,café\n-3,0.25,tea\n4,1e3,tea\n"
X = [[1.5, 2], [-3, 0.25], [4, 1000]]
quick = settings(derandomize=True, deadline=None, max_examples=150)


def read(text, label=None, features=(), **options):
    trained = [Column(name, number) for number, name in enumerate(features, 1)]
    return read_table(BytesIO(text.encode()), TableOptions(label and str(label), trained=trained, **options))


@pytest.mark.parametrize("label", ["kind", 3])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n# note\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", "   "),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Drinks of 2024,,\n\n" + CLEAN,
        "# " + CLEAN,
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace("tea", '"tea"').replace("1.5", '"1.5"').rstrip(),
    ],
)
def test_forms_of_one_table(text, label):
    table = read(text, label)
    assert_array_equal(table.numbers, X)
    assert table.y.tolist() == ["café", "tea", "tea"]
    assert [column.name for column in table.columns] == ["width", "height"]


def test_without_header_or_labels(tmp_path):
    table = read(CLEAN.split("\n", 1)[1], 3)
    assert_array_equal(table.numbers, X)
    assert table.columns[0].name is None
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(b"1.5\n2\n"))
    table = read_table(tmp_path / "rows.csv.gz", TableOptions())
    assert table.numbers.tolist() == [[1.5], [2]] and table.y is None


def test_features_are_picked_by_name():
    assert_array_equal(read(CLEAN, features=["Height", "WIDTH"]).numbers, np.fliplr(X))
    with pytest.raises(ValueError, match="3 feature columns, but 2 are expected"):
        read("1,2,4\n", features=["height", "width"])


def test_true_and_false_are_numbers_except_as_labels():
    table = read("True,2.5,False\nFALSE,1,true\n", 3)
    assert table.numbers.tolist() == [[1, 2.5], [0, 1]] and table.y.tolist() == ["False", "true"]


def test_kinds_of_label():
    assert read("+1,5\n-1.0,6\n", 1).y.tolist() == [1, -1]
    assert read("1,5\n2,6\n", 1, text_labels=True).y.tolist() == ["1", "2"]
    assert read("01,5\n1,6\n", 1).y.tolist() == ["01", "1"]
    assert read('NA,5\n"EU, west",6\n#1,7\n', 1).y.tolist() == ["NA", "EU, west", "#1"]


@pytest.mark.parametrize(
    ("text", "label", "cause"),
    [
        ("", 1, "no data rows"),
        ("a,b\n", "b", "no data rows"),
        ("a\n1\n", "a", "no feature columns"),
        (CLEAN, "sort", "no column is named 'sort'"),
        (CLEAN, 4, "there is no column 4"),
        ("a,a,b\n1,2,3\n", "a", "several columns"),
        ("1,2,tea\n3,4,tea\n", "tea", "is a label, not the name"),
        (CLEAN + "1,,tea\n", 3, "line 5, column 'height': the value is missing"),
        (CLEAN + "1,inf,tea\n", 3, "line 5, column 'height': 'inf' is not a finite number"),
        (CLEAN + "1,2\n", 3, "line 5, label: the value is missing"),
        (CLEAN + "1,2,tea,4\n", 3, "line 5: 4 columns"),
        (CLEAN + '1,2,"tea\n3,4,tea\n', 3, "line 5: .*closing quote"),
        ("NA,2,1\n3,4,1\n", 3, "line 1, column 1: the value is missing"),
        ("1x,2,1\n3,4,1\n", 3, "line 1: a mix of numbers and text"),
        ("0,1,2,3\n3,4,1,7\n", 4, "may be a header or data"),
        ("y,a\n1,2\n0,3\nTotal,5\n", "y", "line 4, label: 'Total'"),
        ("a;y\n1,234;1\n", "y", "thousands separator"),
        ("a;y\n1,5;1\n1.234;1\n", "y", "line 3, column 'a': '1.234' has a point"),
        ("a,b,y\n1,5,6,0\n2,7,8,1\n", "y", "line 2: 4 columns"),
    ],
)
def test_errors(text, label, cause):
    with pytest.raises(ValueError, match=f"<stream>.*{cause}"):
        read(text, label)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_must_be_named(encoding):
    with pytest.raises(ValueError, match="--encoding"):
        read_table(BytesIO(CLEAN.encode(encoding)), TableOptions("kind"))
    assert read_table(BytesIO(CLEAN.encode(encoding)), TableOptions("kind", encoding=encoding)).y[0] == "café"


@quick
@given(
    arrays(np.float64, (4, 3), elements=st.floats(allow_nan=False, allow_infinity=False)),
    st.sampled_from(",;\t"),
    st.booleans(),
)
def test_reads_what_pandas_writes(values, separator, index):
    labels = ["a,b", 'c"d', "e;f", "g h"]
    table = read(pd.DataFrame(values).assign(y=labels).to_csv(sep=separator, index=index), 4 + index)
    assert_array_equal(table.numbers, values)
    assert table.y.tolist() == labels


@quick
@given(st.text('01.,;\t"a# \r\n\0', max_size=30), st.sampled_from([None, 1, 2, "a"]), st.sampled_from([[], ["3"]]))
def test_fuzz_is_refused_or_consistent(text, label, drop):
    try:
        table = read(text, label, drop=drop)
    except ValueError as error:
        assert str(error).startswith("<stream>")
    else:
        assert table.numbers.size and np.isfinite(table.numbers).all()
        assert table.y is None if label is None else len(table.y) == len(table.numbers)
