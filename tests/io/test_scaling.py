import shutil
import subprocess
from io import BytesIO

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelsvm import dump_svmlight_file, load_svmlight_file
from kernelsvm.io import _scaling
from kernelsvm.io._range_files import read_ranges, write_ranges
from kernelsvm.io._scaling import find_ranges, scale_features, unseen_indices, write_scaled

RANGES = b"y\n0 1\n2 6\nx\n-1 1\n1 0 4\n3 -2 2\n"


def scaled_text(X, y, ranges):
    stream = BytesIO()
    assert write_scaled(X, y, ranges, stream) == stream.getvalue().count(b":")
    return stream.getvalue()


def range_text(ranges):
    stream = BytesIO()
    write_ranges(ranges, stream)
    return stream.getvalue()


def svm_scale(*arguments):
    return subprocess.run(["svm-scale", *map(str, arguments)], capture_output=True, check=True).stdout


# Debian's svm-scale rounds the limits on its command line to float32, so these are exact in both precisions.
@pytest.mark.skipif(not shutil.which("svm-scale"), reason="needs LIBSVM's programs")
@pytest.mark.parametrize(("lower", "upper", "y_limits"), [(-1, 1, None), (0, 1, (-1, 1)), (0.125, 7e6, (0.25, 3))])
@pytest.mark.parametrize("test_width", [5, 12])
def test_same_bytes_as_svm_scale(tmp_path, monkeypatch, lower, upper, y_limits, test_width):
    monkeypatch.setattr(_scaling, "BLOCK_ENTRIES", 100)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 9)) * (rng.random((60, 9)) < 0.4) * 10.0 ** np.arange(-4, 5)
    X[:, 1], X[:, 2], X[:, 3], X[:, 4] = 0, 5, rng.uniform(2, 3, 60), np.abs(X[:, 4])
    y = rng.normal(size=60)
    train, test, saved = tmp_path / "train", tmp_path / "test", tmp_path / "range"
    dump_svmlight_file(X, y, train, zero_based=False)
    dump_svmlight_file(rng.integers(-2, 3, (20, test_width)), 3 * y[:20], test, zero_based=False)

    ranges = find_ranges(X, y, lower, upper, y_limits)
    y_flags = ["-y", *y_limits] if y_limits else []
    assert scaled_text(X, y, ranges) == svm_scale("-l", lower, "-u", upper, *y_flags, "-s", saved, train)
    assert range_text(ranges) == saved.read_bytes()
    assert scaled_text(*load_svmlight_file(test), read_ranges(saved)) == svm_scale("-r", saved, test)


@pytest.mark.parametrize(
    "content", [RANGES, b"\xef\xbb\xbf" + RANGES.replace(b"\n", b" \r\n\r\n").replace(b" ", b"\t")]
)
def test_worked_example(content):
    ranges = read_ranges(BytesIO(content))
    X = np.array([[1.0, 9, 0], [0, 0, 4]])
    assert scaled_text(X, np.array([3.0, 6]), ranges) == b"0.25 1:-0.5 \n1 1:-1 3:2 \n"
    assert unseen_indices(X, ranges).tolist() == [2]
    assert range_text(ranges) == RANGES


def test_wide_sparse_data_stays_sparse():
    X = sp.csr_matrix(([2.0, 8.0], [0, 2**40], [0, 1, 2]))
    scaled = scale_features(X, find_ranges(X, None, lower=0))
    assert scaled.indices.tolist() == [0, 2**40] and scaled.data.tolist() == [1, 1]
    assert X.data.tolist() == [2, 8]


def test_constant_features_leave_only_labels():
    X, y = np.ones((2, 2)), np.array([1.0, 2.0])
    assert scaled_text(X, y, read_ranges(BytesIO(range_text(find_ranges(X, y))))) == b"1 \n2 \n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "line 1: expected the line 'x'"),
        (b"y\n0 1\n", "line 2: expected two finite numbers"),
        (b"x\n1 1\n", "line 2: the limits"),
        (b"x\n0 1\n1 0\n", "line 3: expected two finite numbers"),
        (b"x\n0 1\n1 0 nan\n", "line 3: expected two finite numbers"),
        (b"x\n0 1\n2 0 1\n2 0 1\n", "line 4: expected a feature index of 3 or more"),
        (b"x" * 5000, "too long"),
    ],
)
def test_bad_range_files(content, cause):
    with pytest.raises(ValueError, match=cause):
        read_ranges(BytesIO(content))


def test_bad_data():
    with pytest.raises(ValueError, match="NaN"):
        find_ranges([[np.nan]], None)
    X = np.array([[-1e308], [1e308]])
    with pytest.raises(ValueError, match="too wide"):
        scale_features(X, find_ranges(X, None))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(0, len(RANGES)), st.integers(0, 3), st.text("xy019 -.e\n\0²", max_size=4))
def test_damaged_range_file_is_refused_or_round_trips(start, n_cut, noise):
    try:
        ranges = read_ranges(BytesIO(RANGES[:start] + noise.encode() + RANGES[start + n_cut :]))
    except ValueError as error:
        assert str(error).startswith("<stream>, line ")
    else:
        assert range_text(read_ranges(BytesIO(range_text(ranges)))) == range_text(ranges)
