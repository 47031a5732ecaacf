import ctypes
import itertools
from io import BytesIO

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from model_fixtures import outputs, sample
from numpy.testing import assert_allclose, assert_array_equal

import kernelsvm as K

# LIBSVM has no wheel for the platforms that are emulated.
svm, svmutil = (pytest.importorskip(f"libsvm.{name}") for name in ("svm", "svmutil"))

X, CLASSES, TARGET = sample(60)
LABELS = np.array([7, -2, 30, 1, 4])[np.arange(60) % 5]  # unrelated to X, so that many votes tie
QUERIES = sample(200, seed=1)[0]

SMALL = b"""svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 3
total_sv 3
rho 0 0 0
label 3 1 2
probA -1 -2 -3
probB 0.1 0.2 0.3
nr_sv 1 1 1
SV
1 1 1:1
-1 1 2:1
-1 -1 1:-1 3:2
"""


def load(content, **options):
    return K.load_libsvm_model(BytesIO(content), **options)


def dumped(model):
    K.dump_libsvm_model(model, file := BytesIO())
    return file.getvalue()


def as_rows(matrix, precomputed):
    return [{0: i + 1} | dict(enumerate(row, 1)) for i, row in enumerate(matrix)] if precomputed else matrix.tolist()


def ask_libsvm(path, queries, function="values", precomputed=False):
    """Return the labels, and the decision values or probabilities. svmutil.svm_predict overruns a buffer for nu-SVC."""
    model, predict = svmutil.svm_load_model(str(path)), getattr(svm.libsvm, f"svm_predict_{function}")
    k, labels, values = model.get_nr_class(), [], []
    for row in as_rows(queries, precomputed):
        out = (ctypes.c_double * (k if function == "probability" else k * (k - 1) // 2))()
        labels.append(predict(model, svm.gen_svm_nodearray(row, isKernel=precomputed)[0], out))
        values.append(list(out))
    return np.array(labels), np.array(values)


@pytest.mark.parametrize(("svm_type", "kernel"), list(itertools.product(range(5), range(5))))
def test_we_predict_as_libsvm_from_its_files(tmp_path, svm_type, kernel):
    train, queries = (X @ X.T, QUERIES @ X.T) if kernel == 4 else (X, QUERIES)
    problem = svmutil.svm_problem(LABELS if svm_type < 2 else TARGET, as_rows(train, kernel == 4), isKernel=kernel == 4)
    options = svmutil.svm_parameter(f"-q -s {svm_type} -t {kernel} -g 0.3 -r 0.2 -d 2 -n 0.9 -b 1")
    svmutil.svm_save_model(str(path := tmp_path / "model"), svmutil.svm_train(problem, options))
    model = K.load_libsvm_model(path, n_features=queries.shape[1])
    assert_allclose(model.predict(queries), ask_libsvm(path, queries, "values", kernel == 4)[0], atol=1e-9)
    if svm_type < 2:
        assert model.classes_.tolist() == [-2, 1, 4, 7, 30] and model.label_order_.tolist() == [7, -2, 30, 1, 4]
        expected = ask_libsvm(path, queries, "probability", kernel == 4)[1]
        assert_allclose(model.predict_proba(queries)[:, [3, 0, 4, 1, 2]], expected, atol=1e-9)
    K.save_model(model, tmp_path / "ours")
    for twin in K.load_model(tmp_path / "ours"), load(dumped(model), n_features=queries.shape[1]):
        for method, values in outputs(model, queries).items():
            assert_array_equal(getattr(twin, method)(queries), values)


@pytest.mark.parametrize("kind", [K.SVC, K.NuSVC, K.OneClassSVM, K.SVR, K.NuSVR])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", "precomputed"])
def test_libsvm_predicts_as_we_do_from_our_files(tmp_path, kind, kernel):
    precomputed = kernel == "precomputed"
    train, queries = (X @ X.T, QUERIES @ X.T) if precomputed else (sp.csr_matrix(X), QUERIES)
    model = kind(kernel=kernel, coef0=0.2)
    model.set_params(**{"nu": 0.9} if hasattr(model, "nu") else {}).fit(train, CLASSES * -3)
    K.dump_libsvm_model(model, path := tmp_path / "model")
    assert_allclose(ask_libsvm(path, queries, "values", precomputed)[0], model.predict(queries), atol=1e-9)


def test_two_classes_keep_their_decision_values_and_probabilities(tmp_path):
    model = K.SVC(probability=True, random_state=0).fit(X, np.where(TARGET > 0, 1.0, -1.0))
    K.dump_libsvm_model(model, path := tmp_path / "model")
    assert_allclose(ask_libsvm(path, QUERIES)[1][:, 0], model.decision_function(QUERIES), atol=1e-12)
    assert_allclose(ask_libsvm(path, QUERIES, "probability")[1][:, ::-1], model.predict_proba(QUERIES), atol=1e-12)


def test_ties_follow_the_file_until_the_model_is_refitted():
    model = K.SVC().fit(X, LABELS)
    sorted_votes, model.label_order_ = model.predict(QUERIES), model.classes_[::-1]
    loaded = load(dumped(model))
    assert (loaded.predict(QUERIES) != sorted_votes).any()
    assert not hasattr(loaded.fit(X, LABELS), "label_order_")


@pytest.mark.parametrize("n_rows", [1, 200])
def test_a_value_of_exactly_zero_goes_as_in_libsvm(tmp_path, n_rows):
    far, path = np.full((n_rows, 3), 1e3), tmp_path / "model"
    one_class = b"svm_type one_class\nkernel_type rbf\ngamma 1\nnr_class 2\ntotal_sv 1\nrho 0\nSV\n1 3:1\n"
    for content in SMALL, SMALL.replace(b"\n1 1 1:1", b"\n9 9 1:1"), one_class:
        path.write_bytes(content)
        assert_array_equal(load(content).predict(far), ask_libsvm(path, far)[0])


def test_width():
    assert load(SMALL).n_features_in_ == 3 and load(SMALL, n_features=9).predict(np.ones((1, 9))).shape == (1,)
    assert load(dumped(K.SVR().fit(np.c_[X, np.zeros(60)], TARGET))).n_features_in_ == 4
    assert load(dumped(K.SVR(epsilon=99).fit(X, TARGET)), n_features=3).predict(X).std() < 1e-12
    with pytest.raises(ValueError, match="contains 3 features"):
        load(SMALL, n_features=2)


def test_a_file_as_windows_saves_it():
    assert dumped(load(b"\xef\xbb\xbf" + SMALL.replace(b"\n", b" \r\n\r\n").replace(b" ", b"\t"))) == SMALL


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (K.Ridge(), TARGET, "a Ridge"),
        (K.SVR(kernel="laplacian"), TARGET, "laplacian"),
        (K.SVR(kernel=lambda A, B: A @ B.T), TARGET, "callable"),
        (K.SVC(), LABELS.astype(str), "32-bit integers"),
        (K.SVC(), LABELS * 2**31, "32-bit integers"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(model, y, cause):
    with pytest.raises(ValueError, match=cause):
        dumped(model.fit(X, y))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"nr_class 3", b"nr_class 2000000000", "label has 3 values"),
        (b"total_sv 3", b"total_sv 4", "nr_sv adds up to 3"),
        (b"3\nrho 0 0 0", b"3\nrho 0 nan 0", "line 6: rho must be a finite number"),
        (b"label 3 1 2", b"label 3 1 1", "label is repeated"),
        (b"gamma 0.5\n", b"", "no gamma"),
        (b"probB 0.1 0.2 0.3\n", b"", "no probB"),
        (b"svm_type c_svc", b"solver_type L2R_LR", "line 1: 'solver_type' is not a keyword"),
        (b"-1 1 2:1", b"-1 2:1", "line 13"),
        (b"-1 1 2:1\n", b"", "has 2 support vectors"),
        (b"rbf", b"precomputed", "must be 0:N"),
    ],
)
def test_an_inconsistent_file_is_refused(old, new, cause):
    with pytest.raises(ValueError, match=cause):
        load(SMALL.replace(old, new))


def test_the_last_line_needs_no_newline():
    assert dumped(load(SMALL.rstrip())) == SMALL


def test_index_0_is_column_0():
    zero_based = SMALL.replace(b" 1:", b" 0:").replace(b" 2:", b" 1:").replace(b" 3:", b" 2:")
    assert_array_equal(load(zero_based).decision_function(QUERIES), load(SMALL).decision_function(QUERIES))
    assert dumped(load(zero_based)) == zero_based
    (model := K.SVR().fit(X * [0, 1, 0], TARGET)).first_index_ = 0
    assert_allclose(load(dumped(model)).predict(QUERIES), model.predict(QUERIES))


def test_every_truncation_before_the_last_support_vector_is_refused():
    for length in range(SMALL.index(b"-1 -1 1:-1") + len(b"-1 -1")):
        with pytest.raises(ValueError, match="<stream>"):
            load(SMALL[:length])


WORDS = [b"", b"\n", b"0", b"-1", b"2", b"1e308", b"1e999", b"2147483647", b"\xff", b"0:1", b"3:1e200", b"SV"]
WORDS += [b"linear", b"polynomial\ndegree 2147483647\ncoef0 1", b"precomputed", b"nu_svr", b"one_class"]


@settings(derandomize=True, deadline=None, max_examples=600, database=None)
@given(st.lists(st.tuples(st.integers(0, 13), st.integers(0, 3), st.sampled_from(WORDS) | st.binary()), max_size=3))
def test_an_edited_file_is_refused_or_usable(edits):
    lines = [line.split() for line in SMALL.splitlines()]
    for line, word, new in edits:
        lines[line][-1 - word % len(lines[line])] = new
    try:
        model = load(b"".join(b" ".join(line) + b"\n" for line in lines), n_features=3)
        assert np.isin(model.predict(QUERIES), model.classes_).all()
    except ValueError as error:
        assert str(error).startswith("<stream>") or "overflows" in str(error)
