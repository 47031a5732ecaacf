"""Linear functions and precomputed kernels are evaluated from the queries' own values, in every form they come in."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, kernel_matrix, wave

from kernelsvm import SVC, SVR, KernelRidge, LinearSVC, Ridge, RidgeClassifier
from kernelsvm._base.estimator import fitted_model
from kernelsvm._runtime.costs import IN_PLACE_FEATURES as LONG

ROW_COUNTS = st.sampled_from([1, 2, 5, 63, 65, 700])
TYPES = st.sampled_from([np.float64, np.float32])


@settings(max_examples=80, deadline=None, derandomize=True)
@given(ROW_COUNTS, st.sampled_from([1, 7, 33, 5000]), st.integers(1, 19), TYPES, st.booleans())
def test_linear_functions_are_a_matrix_product(n, d, n_targets, dtype, is_sparse):
    rng = np.random.default_rng([n, d, n_targets])
    model = Ridge().fit(rng.normal(size=(8, d)), rng.normal(size=(8, n_targets)))
    X = (rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.3)).astype(dtype)
    expected = X.astype(float) @ np.atleast_2d(model.coef_).T + model.intercept_
    X = sp.csr_array(X) if is_sparse else X
    values = model.set_params(n_jobs=3).predict(X)
    assert_allclose(values.reshape(n, -1), expected, atol=1e-13)
    assert_array_equal(model.set_params(n_jobs=1).predict(X), values)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sampled_from([2, 63, 64, 65, 512, 513, 575, 1100]), st.sampled_from([2, 8, 9, 300]), st.integers(1, 9), TYPES)
def test_linear_functions_of_a_column_major_array(n, d, n_targets, dtype):
    rng = np.random.default_rng([n, d, n_targets])
    model = Ridge().fit(rng.normal(size=(8, d)), rng.normal(size=(8, n_targets)))
    X = rng.normal(size=(d, n)).astype(dtype).T
    values = model.set_params(n_jobs=3).predict(X)
    assert_allclose(
        values.reshape(n, -1), X.astype(float) @ np.atleast_2d(model.coef_).T + model.intercept_, atol=1e-13
    )
    assert_array_equal(model.set_params(n_jobs=1).predict(X), values)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sampled_from([9, 48, 49, 130]), st.sampled_from([1, 65, 400]), st.sampled_from([17, 64, 65, 1100]), TYPES)
def test_many_linear_functions_are_the_same_in_either_order(n, d, n_targets, dtype):
    rng = np.random.default_rng([n, d, n_targets])
    model = Ridge().fit(rng.normal(size=(8, d)), rng.normal(size=(8, n_targets)))
    X = rng.normal(size=(n, d)).astype(dtype)
    values = model.set_params(n_jobs=3).predict(X)
    assert_allclose(values, X.astype(float) @ model.coef_.T + model.intercept_, atol=1e-12)
    assert_array_equal(model.set_params(n_jobs=1).predict(np.asfortranarray(X)), values)


def long_model(n_targets):
    model = Ridge()
    model.coef_, model.intercept_ = np.random.default_rng(0).normal(size=(n_targets, LONG)), np.ones(n_targets)
    return model


@pytest.mark.parametrize("n_targets", [1, 7, 70])
@pytest.mark.parametrize("n", [1, 40, 70])
@pytest.mark.parametrize(("form", "density"), [("C", 0.01), ("F", 0.01), ("csr", 0.001), ("csr", 0.03), ("csr", 0.2)])
def test_long_weight_vectors_follow_every_edit(n_targets, n, form, density):
    rng, model = np.random.default_rng(n), long_model(n_targets)
    rows = rng.normal(size=(n, LONG)) * (rng.random((n, LONG)) < density)
    X = sp.csr_array(rows) if form == "csr" else np.asarray(rows, order=form)
    for edited in model.coef_[-1], model.coef_[:, ::2], model.intercept_, np.empty(0):
        assert_allclose(model.predict(X), rows @ model.coef_.T + model.intercept_, atol=1e-10)
        edited += 1


def test_long_weight_vectors_are_not_copied():
    model, row = long_model(70), sp.csr_array(np.eye(1, LONG))
    long_model(1).predict(row)
    tracemalloc.start()
    values, peak = model.predict(row), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(values[0], model.coef_[:, 0] + 1)
    assert peak < model.coef_.nbytes / 10


def test_a_long_weight_vector_that_is_edited_to_nan_is_refused():
    model, row = long_model(1), sp.csr_array(np.eye(1, LONG))
    model.predict(row)
    model.coef_[0, 0] = np.nan
    for use in lambda: model.predict(row), lambda: fitted_model(model):
        with pytest.raises(ValueError, match="coefficients or intercepts contain NaN"):
            use()


@pytest.mark.parametrize("model", [LinearSVC(), RidgeClassifier(), SVC(kernel="linear"), SVC()], ids=repr)
def test_votes_do_not_depend_on_the_order_in_memory(model, monkeypatch):
    monkeypatch.setattr("kernelsvm._prediction.expansion.SLAB_ENTRIES", 1000)
    X, y = blobs(400, n_classes=4)
    model.fit(X, y)
    assert_array_equal(model.predict(np.asfortranarray(X)), model.predict(X))
    assert_allclose(model.decision_function(np.asfortranarray(X)), model.decision_function(X), atol=1e-12)


def test_a_data_frame_is_read_where_it_lies():
    frame = pytest.importorskip("pandas").DataFrame(np.random.default_rng(0).normal(size=(50, 4000)).T).copy()
    model = Ridge(n_jobs=1).fit(frame, frame[0])
    expected = model.predict(np.ascontiguousarray(frame))
    tracemalloc.start()
    values, peak = model.predict(frame), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(values, expected, atol=1e-13)
    assert peak < frame.size * 8 / 4


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN, first at row 70, column 1"), (1e308, "overflows")])
def test_a_bad_value_in_a_column_major_array_is_refused(value, message):
    X = np.ones((100, 2), order="F")
    X[70, 1] = value
    with pytest.raises(ValueError, match=message):
        Ridge(alpha=1e-3).fit([[0, 0], [0, 1]], [0, 100]).predict(X)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_linear_function_that_overflows_is_refused(form):
    model = Ridge(alpha=1e-3).fit([[0.0], [1.0]], [0, 100])
    with pytest.raises(ValueError, match="overflows"):
        model.predict(form([[1.0], [1e308]]))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(ROW_COUNTS, st.sampled_from([3, 49, 200]), st.sampled_from([1, 50]), TYPES)
def test_given_kernel_values_are_weighed_as_they_are(n, n_training, n_targets, dtype):
    rng = np.random.default_rng([n, n_training, n_targets])
    X = rng.normal(size=(n_training, 3))
    model = KernelRidge(kernel="precomputed").fit(kernel_matrix(X, X), rng.normal(size=(n_training, n_targets)))
    K = kernel_matrix(rng.normal(size=(n, 3)), X).astype(dtype)
    assert_allclose(model.predict(K), K.astype(float) @ model.dual_coef_, atol=1e-13)


@pytest.mark.parametrize("n", [1, 3, 150])
def test_votes_on_given_values_are_those_of_the_named_kernel(n):
    X, y = blobs(150, n_classes=5)
    K = kernel_matrix(X, X, gamma=0.3)
    model, named = SVC(kernel="precomputed", tol=1e-9).fit(K, y), SVC(gamma=0.3, tol=1e-9).fit(X, y)
    assert_array_equal(model.predict(K[:n]), named.predict(X[:n]))
    assert_allclose(model.decision_function(K[:n]), named.decision_function(X[:n]), atol=1e-6)


@pytest.mark.parametrize("number", [-1, 40, 10**9])
def test_a_support_vector_outside_the_training_rows_is_refused(number):
    X, y = wave(40)
    K = kernel_matrix(X, X)
    model = SVR(kernel="precomputed").fit(K, y)
    model.support_ = np.append(model.support_[:-1], number)
    with pytest.raises(ValueError, match=r"numbered from 0|training rows"):
        model.predict(K)
