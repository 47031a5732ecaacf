"""Every form of good input gives the same model, and bad input is refused by name."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dense, kernel_matrix

from kernelsvm import SVC, SVR, LinearSVC, NotFittedError, NuSVC, NuSVR, OneClassSVM, Ridge, RidgeClassifier

ESTIMATORS = (SVC, NuSVC, SVR, NuSVR, OneClassSVM)


def output(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def sparse_blobs(n=120):
    X, y = blobs(n, d=60)
    return np.round(X * 8) / 8 * (np.abs(X) > 2), y  # exact in float32


def read_only(X):
    for part in (X.data, X.indices, X.indptr) if sp.issparse(X) else (X,):
        part.setflags(write=False)
    return X


def misaligned(values):
    return np.frombuffer(b"." + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


def with_misaligned_values(X):
    X = sp.csr_array(X)
    X.data = misaligned(X.data)
    return X


def with_long_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def unsorted_with_duplicates(X):
    X = sp.csr_array(X[:, ::-1])
    return sp.csr_matrix((np.repeat(X.data / 2, 2), np.repeat(59 - X.indices, 2), 2 * X.indptr), shape=X.shape)


FORMS = {
    "float32": lambda X: X.astype(np.float32),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "big-endian": lambda X: X.astype(">f8"),
    "read-only": lambda X: read_only(X.copy()),
    "misaligned": misaligned,
    "misaligned csr": with_misaligned_values,
    "list": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "int64 indices": with_long_indices,
    "messy csr": lambda X: read_only(unsorted_with_duplicates(X)),
    "float32 csc": lambda X: sp.csc_matrix(X, dtype=np.float32),
    **{form: getattr(sp, f"{form}_array") for form in ("coo", "lil", "dok", "bsr")},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_forms_agree_and_may_be_mixed(estimator, form):
    X, y = sparse_blobs()
    given = FORMS[form](X)
    plain, model = estimator(tol=1e-8).fit(X, y), estimator(tol=1e-8).fit(given, y)
    for got in (output(model, given), output(model, X), output(plain, given)):
        assert_allclose(got, output(plain, X), atol=1e-6)
    assert_array_equal(dense(given), X)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian"])
def test_very_wide_sparse_data_stays_sparse(kernel):
    X, y = sparse_blobs()
    narrow = sp.csr_array(X)
    wide = sp.csr_array((narrow.data, narrow.indices.astype(np.int64) * 2**25, narrow.indptr), shape=(120, 2**31 - 1))
    want = SVC(kernel=kernel, gamma=0.01, tol=1e-8).fit(X, y).decision_function(X)
    assert_allclose(SVC(kernel=kernel, gamma=0.01, tol=1e-8).fit(wide, y).decision_function(wide), want, atol=1e-6)


@pytest.mark.parametrize("labels", [["b", "a", "c"], [7, -1, 2**60], [2.0, 0.0, 1.0], [True, False, False]])
def test_any_label_type(labels):
    X, y = blobs(90, n_classes=3, spread=0.05)
    for given in (np.array(labels)[y], pd.Series(np.array(labels)[y]).astype("category")):
        assert_array_equal(SVC().fit(X, given).predict(X), given)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_weights_drop_and_repeat_rows(estimator):
    X, y = blobs(150)
    weights = np.random.default_rng(0).integers(0, 4, size=150)
    options = {"tol": 1e-9} | ({"class_weight": "balanced"} if estimator in (SVC, NuSVC) else {})
    weighted = estimator(**options).fit(X, y, sample_weight=weights)
    repeated = estimator(**options).fit(np.repeat(X, weights, axis=0), np.repeat(y, weights))
    assert_allclose(output(weighted, X), output(repeated, X), atol=1e-6)
    assert weights[weighted.support_].all()
    assert_array_equal(weighted.support_vectors_, X[weighted.support_])


def test_a_class_without_weight_is_dropped():
    X, y = blobs(90, n_classes=3, spread=0.1)
    model = SVC(probability=True).fit(X, y, sample_weight=y != 1)
    assert_array_equal(model.classes_, [0, 2])
    assert_array_equal(model.predict(X[y != 1]), y[y != 1])
    assert model.predict_proba(X).shape == (90, 2)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_precomputed_and_callable_kernels(estimator):
    X, y = blobs(700, n_classes=3)
    weights, T = 1.0 * (np.arange(700) >= 100), X[:50] + 0.1

    def fit(kernel, data):
        return estimator(kernel=kernel, gamma=0.3, tol=1e-6).fit(data, y, sample_weight=weights)

    want, K = output(fit("rbf", X), T), kernel_matrix(X, X, "rbf", 0.3)
    assert_allclose(output(fit(lambda A, B: kernel_matrix(A, B, "rbf", 0.3), X), T), want, atol=1e-4)
    for matrix in (K, K.astype(np.float32)):
        assert_allclose(output(fit("precomputed", matrix), kernel_matrix(T, X, "rbf", 0.3)), want, atol=1e-3)


def test_callable_sees_blocks_and_then_only_support_vectors():
    shapes = []

    def kernel(A, B):
        shapes.append((len(A), len(B)))
        return kernel_matrix(A, B, "rbf", 0.3)

    X, y = blobs(3000, spread=0.5)
    model = SVC(kernel=kernel).fit(X, y)
    assert sum(a * b for a, b in shapes) < 3000**2 / 2 and len(shapes) < 40
    shapes.clear()
    model.predict(X[:10])
    assert shapes == [(10, len(model.support_))]


def test_callable_on_strings():
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    model = SVC(kernel=shared_letters).fit(["abc", "abd", "xyz", "wxy"], [0, 0, 1, 1])
    assert_array_equal(model.predict(["cab", "zoxy"]), [0, 1])


def test_feature_names():
    X, y = blobs(d=3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = SVC().fit(frame, y)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a", "c"]])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X, y), "feature_names_in_")


X, Y = blobs(12, d=2)


def spoiled(value, where=(3, 1), array=X):
    array = array.astype(type(value) if isinstance(value, complex) else float)
    array[where] = value
    return array


def with_bad_index():
    damaged = sp.csr_array(X)
    damaged.indices[3] = 99
    return damaged


@pytest.mark.parametrize(
    ("params", "arguments", "words"),
    [
        ({}, (spoiled(np.nan), Y), "X contains NaN, first at row 3, column 1"),
        ({}, (spoiled(-np.inf).astype(np.float32), Y), "X contains infinity"),
        ({}, (sp.csr_array(spoiled(np.nan)), Y), "X contains NaN, first at row 3, column 1"),
        ({}, (pd.DataFrame(spoiled(np.nan)).astype("Float64"), Y), "X contains NaN"),
        ({}, (np.ma.masked_greater(X, 0), Y), "masked"),
        ({}, (spoiled(1j), Y), "Complex"),
        ({}, (with_bad_index(), Y), "damaged"),
        ({}, ([["a", "b"]] * 12, Y), "array of numbers"),
        ({}, ([[1, 2], [3]], [0, 1]), "rectangular"),
        ({}, (X[:0], Y[:0]), "empty: 0 sample"),
        ({}, (X[:, :0], Y), "empty: 0 feature"),
        ({}, (X[:, 0], Y), "2-dimensional"),
        ({}, (sp.csr_array((12, 2**31)), Y), "limit is"),
        ({}, (X, Y[:-1]), "inconsistent numbers of samples: 12 and 11"),
        ({}, (X, 0 * Y), "y has 1 class"),
        ({}, (X, Y + 0.5), "continuous"),
        ({}, (X, spoiled(np.nan, 0, Y)), "y contains NaN"),
        ({}, (X, [None, "a"] * 6), "missing values"),
        ({}, (X, Y, Y), "weights leave 1 class"),
        ({}, (X, Y, -np.ones(12)), "negative"),
        ({}, (X, Y, np.zeros(12)), "is zero"),
        ({}, (X, Y, np.ones(3)), "sample_weight has shape"),
        ({}, (X * 1e200, Y), "overflows"),
        ({"C": 1e300}, (X, Y, np.full(12, 1e10)), "overflows"),
        ({"kernel": "linear"}, (X * 1e200, Y), "overflows"),
        ({"kernel": "poly", "gamma": 1}, (X * 1e60, Y), "overflows"),
        ({"kernel": "precomputed"}, (X, Y), "square"),
        ({"kernel": lambda A, B: 1.0}, (X, Y), "returned shape"),
        ({"kernel": lambda A, B: A @ B.T * np.nan}, (X, Y), "returned NaN"),
        ({"class_weight": {"typo": 2}}, (X, Y), "names .'typo'"),
    ],
)
def test_bad_data_is_refused_and_the_last_fit_survives(params, arguments, words):
    model = SVC().fit(X, Y)
    before = model.dual_coef_
    with pytest.raises(ValueError, match=words):
        model.set_params(**params).fit(*arguments)
    assert model.dual_coef_ is before


@pytest.mark.parametrize("value", ["nonsense", np.nan, -2.5, [[1]]])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_parameter_is_checked(estimator, value):
    for name in estimator().get_params():
        if (name, value) != ("coef0", -2.5):
            with pytest.raises(ValueError, match=f"'{name}' parameter of {estimator.__name__} must be"):
                estimator(**{name: value}).fit(X, Y)


@pytest.mark.parametrize("copies", [1, 300])
def test_bad_queries_are_refused(copies):
    with pytest.raises(NotFittedError):
        SVC().predict(X)
    model = SVC(kernel="poly").fit(X, Y)
    for method in (model.predict, model.decision_function):
        for row, words in (([1.0], "expecting 2 features"), ([np.nan, 1], "NaN"), ([1e200, 1], "overflows")):
            with pytest.raises(ValueError, match=words):
                method(np.tile(row, (copies, 1)))


def test_queries_beyond_float32_are_answered():
    model, far = SVC(kernel="poly").fit(X, Y), np.tile(X, (20, 1)) * 1e30
    assert_array_equal(model.predict(far), model.decision_function(far) > 0)


def test_the_model_does_not_share_memory_with_its_data():
    data = X.copy()
    model = SVC().fit(data, Y)
    data[:] = 0
    assert_array_equal(model.decision_function(X), SVC().fit(X, Y).decision_function(X))


@pytest.mark.parametrize("estimator", [LinearSVC, Ridge])
def test_a_frame_of_sparse_columns_stays_sparse(estimator):
    # The frame is tall because pandas spends kilobytes on each column, which would blur the peak.
    X, y = (sp.random(16_000, 250, 0.002, "csr", random_state=0) > 0).astype(int), np.arange(16_000) % 2
    frame, plain = pd.DataFrame.sparse.from_spmatrix(X), estimator().fit(X, y).predict(X)
    tracemalloc.start()
    predicted = estimator().fit(frame, y).predict(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * frame.size
    assert (predicted == plain).all()


def test_sparse_columns_whose_gaps_are_not_zeros_keep_their_values():
    X, y = np.random.default_rng(0).integers(3, size=(30, 2)), np.arange(30.0)
    frame = pd.DataFrame(X).astype(pd.SparseDtype(int, 1))
    assert Ridge().fit(frame, y).coef_ == pytest.approx(Ridge().fit(X, y).coef_)


def test_a_dense_column_may_be_named_sparse():
    assert Ridge(0).fit(pd.DataFrame({"sparse": [0.0, 1.0]}), [0, 2]).coef_ == pytest.approx(2)


def test_sparse_columns_may_differ_in_type():
    X, y = np.random.default_rng(0).integers(2, size=(30, 3)), np.arange(30.0)
    for last in pd.SparseDtype(np.float16, 0), pd.SparseDtype(float, pd.NA), pd.SparseDtype(object, 0):
        frame = pd.DataFrame(X).astype({0: pd.SparseDtype(bool, False), 1: pd.SparseDtype(float, 0), 2: last})
        assert Ridge().fit(frame, y).coef_ == pytest.approx(Ridge().fit(X, y).coef_)


def test_a_missing_object_among_numbers_is_a_value_error():
    with pytest.raises(ValueError, match="array of numbers"):
        SVC().fit(np.array([[1.0], [pd.NA]], object), [0, 1])


def test_epsilon_may_be_any_real_number():
    X, y = np.arange(10.0)[:, None], np.arange(10.0)
    assert SVR(epsilon=np.longdouble(1)).fit(X, y).intercept_ == SVR(epsilon=1).fit(X, y).intercept_


@pytest.mark.parametrize("estimator", [LinearSVC, RidgeClassifier])
def test_strings_as_objects_give_the_model_of_their_ranks(estimator):
    X, y = blobs(90, n_classes=3)
    names = np.array(["", "Z", "a"], dtype=object)
    model = estimator().fit(X, pd.Series(names[y]))
    assert model.classes_.dtype == object and model.classes_.tolist() == names.tolist()
    assert_array_equal(model.coef_, estimator().fit(X, y).coef_)
