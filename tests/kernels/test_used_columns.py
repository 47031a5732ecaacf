"""Empty columns, as hashed features have, are left out of a fit and change nothing in its model."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_reference import objective
from numpy.testing import assert_allclose, assert_array_equal
from reference import fitted_kernel, svc_gap
from switches import without

from kernelsvm import (
    SVC,
    SVR,
    KernelRidge,
    KernelSearchCV,
    LinearSVC,
    LinearSVR,
    OneClassSVM,
    Ridge,
    RidgeClassifierCV,
    RidgeCV,
)
from kernelsvm._kernels.used_columns import UsedColumns

WIDTH = 20_000


def hashed(n_used, n=260, seed=0):
    """Return wide rows, the same rows as an array of their used columns, those columns, and a target."""
    rng = np.random.default_rng(seed)
    narrow = rng.random((n, n_used)) * (rng.random((n, n_used)) < 4 / n_used)
    columns, rows = np.sort(rng.choice(WIDTH, n_used, replace=False)), sp.csr_array(narrow)
    X = sp.csr_array((rows.data, columns[rows.indices], rows.indptr), (n, WIDTH))
    return X, narrow, columns, narrow @ rng.normal(size=n_used) + 0.3 * rng.normal(size=n)


def three_classes(y):
    return y.argsort().argsort() * 3 // len(y)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sampled_from([1, 63, 64, 65, 1000]), st.floats(0.01, 1), st.sampled_from([np.int32, np.int64, None]))
def test_cutting_and_widening_undo_each_other(d, density, index_type):
    rng = np.random.default_rng(d)
    whole = rng.normal(size=(3, d)) * (rng.random((3, d)) < density)
    whole[0, -1] = 1
    X = sp.csr_array(whole) if index_type else whole
    if index_type:
        X.indices, X.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
    used = UsedColumns(X, share=1)
    assert_array_equal(used.columns, np.flatnonzero(whole.any(axis=0)))
    assert_array_equal(used.widen(used.X.toarray() if index_type else used.X), whole)
    assert not index_type or used.X.indices.dtype == index_type


@pytest.mark.parametrize("X", [sp.csr_array((3, WIDTH)), sp.csr_array(np.eye(300)), np.eye(3, WIDTH)])
def test_some_matrices_are_left_whole(X):
    used = UsedColumns(X)
    assert used.X is X
    assert used.columns is None


@pytest.mark.parametrize("n_used", [12, 600])
@pytest.mark.parametrize(
    "model", [Ridge(), Ridge(0), Ridge(solver="cg"), Ridge(positive=True), RidgeCV(), RidgeCV(cv=3)], ids=repr
)
def test_ridge_weights_are_those_of_the_used_columns(model, n_used):
    X, narrow, columns, y = hashed(n_used)
    Y = np.c_[y, y**2]
    expected = np.zeros((2, WIDTH))
    expected[:, columns] = model.fit(narrow, Y).coef_
    assert_allclose(model.fit(X, Y).coef_, expected, atol=1e-6)
    assert model.coef_.flags.c_contiguous


@pytest.mark.parametrize("model", [RidgeClassifierCV(), KernelRidge()], ids=repr)
def test_other_ridge_models_predict_as_on_the_used_columns(model):
    X, narrow, _, y = hashed(12)
    labels = three_classes(y)
    assert_allclose(model.fit(X, labels).predict(X), model.fit(narrow, labels).predict(narrow), atol=1e-9)


@pytest.mark.parametrize("n_used", [12, 600])
@pytest.mark.parametrize("model", [LinearSVC(), LinearSVC(loss="hinge"), LinearSVC("l1"), LinearSVR()], ids=repr)
def test_a_linear_svm_reaches_the_objective_of_the_used_columns(model, n_used):
    X, narrow, columns, y = hashed(n_used)
    y = y if isinstance(model, LinearSVR) else y > 0
    expected = objective(model.fit(narrow, y), narrow, y)
    assert objective(model.fit(X, y), X, y) == pytest.approx(expected, rel=2e-4)
    assert not np.delete(model.coef_, columns, axis=-1).any()


def test_a_few_used_columns_are_solved_by_newtons_method():
    X, _, _, y = hashed(12)
    assert LinearSVC(C=1e4).fit(X, y > 0).n_iter_ < 20


@pytest.mark.parametrize("last_width", [WIDTH, 12])
def test_a_warm_start_may_have_used_other_columns(last_width):
    (X, _, columns, y), (other, narrow, _, _) = hashed(12), hashed(12, seed=1)
    model = LinearSVC(warm_start=True).fit(other if last_width == WIDTH else narrow, y > 0).fit(X, y > 0)
    assert objective(model, X, y > 0) == pytest.approx(objective(LinearSVC().fit(X, y > 0), X, y > 0), rel=2e-4)
    assert not np.delete(model.coef_, columns, axis=1).any()
    assert model.fit(X, y > 0).n_iter_ <= 1


@pytest.mark.parametrize("n_used", [12, 600])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "laplacian"])
def test_an_exact_fit_is_optimal_and_keeps_its_width(kernel, n_used):
    X, narrow, _, y = hashed(n_used)
    labels = three_classes(y)
    model = SVC(kernel=kernel, gamma=0.5).fit(X, labels)
    assert svc_gap(model, fitted_kernel(model, narrow, narrow), labels) <= model.tol
    assert_array_equal(model.support_vectors_.toarray(), X[model.support_].toarray())
    assert kernel != "linear" or model.coef_.shape == (3, WIDTH)


@pytest.mark.parametrize(
    "model", [SVR(tol=1e-7), SVR(gamma=np.linspace(0.1, 1, WIDTH), tol=1e-7), OneClassSVM(gamma=1, tol=1e-7)]
)
def test_queries_may_use_the_empty_columns(model):
    (X, _, _, y), queries = hashed(600), hashed(600, seed=1)[0]
    respond = getattr(model, "decision_function", model.predict)
    with without("used_columns"):
        model.fit(X, y)
    expected = respond(queries + X)
    model.fit(X, y)
    assert_allclose(respond(queries + X), expected, atol=1e-5)


@pytest.mark.parametrize("scoring", ["accuracy", lambda model, X, y: model.score(X, y)])
def test_a_search_scores_as_on_the_used_columns(scoring):
    X, narrow, _, y = hashed(12)
    search = KernelSearchCV(SVC(gamma=1, tol=1e-6), {"kernel": ["rbf", "linear"], "C": [1, 10]}, scoring=scoring)
    wide, plain = (search.fit(rows, three_classes(y)).cv_results_["mean_test_score"] for rows in (X, narrow))
    assert_allclose(wide, plain, atol=0.005)
