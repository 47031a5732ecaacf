"""SVC and SVR with n_centers, against the exact models and against LIBSVM on the Nystrom kernel."""

import tracemalloc
from io import BytesIO

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, kernel_matrix
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

from kernelsvm import SVC, SVR, ConvergenceWarning, dump_libsvm_model, load_libsvm_model, load_model, save_model
from kernelsvm._primal.centres import whitener
from kernelsvm._primal.problem import Solution
from kernelsvm._primal.solve import solve
from kernelsvm._runtime import fast_paths
from kernelsvm._runtime.core import OutOfTime


@pytest.fixture(params=["smo", "newton"])
def method(request, monkeypatch):
    if request.param == "newton":
        monkeypatch.setattr(fast_paths, "TURNED_OFF", {"centre_smo"})


def data(estimator, n=300, d=4, n_classes=3):
    X, y = blobs(n, d=d, n_classes=n_classes, spread=2)
    return X, y if estimator is SVC else np.sin(X[:, 0]) + 0.3 * y + 5


def values(model, X):
    if hasattr(model, "classes_"):
        return model.set_params(decision_function_shape="ovo").decision_function(X)
    return model.predict(X)


def nystrom_features(model, X, gamma):
    C = model.support_vectors_.toarray() if sp.issparse(model.support_vectors_) else model.support_vectors_
    cross = kernel_matrix(X, C, "rbf", gamma)
    return np.linalg.solve(np.linalg.cholesky(kernel_matrix(C, C, "rbf", gamma)), cross.T).T


@pytest.mark.parametrize("estimator", [SVC, SVR])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian"])
def test_with_every_row_a_centre_it_is_the_exact_model(method, estimator, kernel):
    (X, y), weights = data(estimator, 120), np.random.default_rng(0).uniform(0.5, 2, 120)
    exact = estimator(kernel=kernel, tol=1e-8).fit(X, y, weights)
    model = estimator(kernel=kernel, tol=1e-8, n_centers=500).fit(X, y, weights)
    assert_allclose(values(model, X + 0.1), values(exact, X + 0.1), atol=2e-3)
    assert model.fit_report_["primal_objective"] == pytest.approx(exact.fit_report_["primal_objective"], rel=1e-6)


@pytest.mark.parametrize("estimator", [SVC, SVR])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])
def test_it_is_libsvm_on_the_nystrom_kernel(method, estimator, form):
    X, y = data(estimator, d=60)
    X, weights = np.where(abs(X) > 2.5, X, 0).round(), np.random.default_rng(0).uniform(0.5, 2, len(y))
    params = {"C": 3, "tol": 1e-8} | ({"class_weight": {1: 2}} if estimator is SVC else {})
    model = estimator(gamma=0.003, n_centers=40, random_state=0, **params).fit(form(X), y, weights)
    Z = nystrom_features(model, X, 0.003)
    peer = getattr(sklearn.svm, estimator.__name__)(kernel="linear", **params).fit(Z, y, weights)
    assert_allclose(values(model, X), values(peer, Z), atol=2e-3)
    assert model.dual_coef_.shape == (len(model.intercept_), 40) and model.n_support_.sum() == 40
    assert_array_equal(sp.csr_array(model.support_vectors_).toarray(), X[model.support_])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    estimator=st.sampled_from([SVC, SVR]),
    n=st.integers(100, 400),
    m=st.integers(1, 12),
    C=st.sampled_from([1e-4, 1, 100]),
    gamma=st.sampled_from([0.03, 0.3, 30]),
)
def test_gap_is_true(estimator, n, m, C, gamma):
    X, y = data(estimator, n, n_classes=2)
    model = estimator(C=C, gamma=gamma, n_centers=m, random_state=n).fit(X, y)
    coef, f, centres = model.dual_coef_[0], values(model, X), model.support_vectors_
    excess = 1 - (2 * y - 1) * f if estimator is SVC else abs(y - f) - 0.1
    objective = coef @ kernel_matrix(centres, centres, "rbf", gamma) @ coef / 2 + C * excess.clip(0).sum()
    least = estimator(C=C, kernel="linear").fit(nystrom_features(model, X, gamma), y).fit_report_["primal_objective"]
    assert model.fit_report_["primal_objective"] == pytest.approx(objective, rel=1e-7)
    assert objective - model.fit_report_["duality_gap"] <= least * (1 + 1e-7)
    assert objective * (1 - 1e-3) <= least


def test_memory_threads_and_cache_change_nothing_but_rounding():
    X, y = data(SVC, 20_000, d=60, n_classes=2)
    one, three = (SVC(n_centers=70, random_state=0, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_array_equal(one.dual_coef_, three.dual_coef_)
    uncached = SVC(n_centers=70, random_state=0, cache_size=1).fit(X, y)
    assert_allclose(uncached.decision_function(X), one.decision_function(X), atol=1e-6)


def test_the_features_need_not_fit():
    X, y = data(SVC, 60_000, n_classes=2)
    tracemalloc.start()
    SVC(n_centers=300, gamma=1, cache_size=1, random_state=0).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 60_000 * 300 / 2


def test_probabilities_are_as_good_as_the_exact_models(method):
    X, y = data(SVC, 1500)
    exact, model = (SVC(probability=True, random_state=0, n_centers=m).fit(X[:700], y[:700]) for m in (None, 60))
    assert log_loss(y[700:], model.predict_proba(X[700:])) < log_loss(y[700:], exact.predict_proba(X[700:])) + 0.02


def test_probabilities_with_a_class_of_one_row(method):
    X, y = data(SVC, 100, n_classes=2)
    y[0] = 2
    assert_allclose(SVC(probability=True, n_centers=9).fit(X, y).predict_proba(X).sum(axis=1), 1)


def test_a_callable_kernel_on_objects():
    words, y = [f"{k:b}" for k in range(200)], np.array([k.bit_count() > 3 for k in range(200)])

    def kernel(A, B):
        return np.exp(-(np.subtract.outer(*([word.count("1") for word in part] for part in (A, B))) ** 2.0))

    assert SVC(kernel=kernel, n_centers=15, random_state=0).fit(words, y).score(words, y) == 1


def test_rows_without_weight_are_never_centres():
    X, y = data(SVC)
    model = SVC(n_centers=50, class_weight={0: 0}).fit(X, y, np.arange(len(y)) >= 100)
    assert model.classes_.tolist() == [1, 2] and model.support_.min() >= 100
    assert_array_equal(y[model.support_], np.repeat([1, 2], model.n_support_))


def test_warm_start():
    X, y = data(SVR, 3000)
    model = SVR(n_centers=30, random_state=0, warm_start=True).fit(X, y)
    cold = model.n_iter_
    assert model.set_params(C=1.1).fit(X, y).n_iter_ < cold
    exact = model.set_params(n_centers=None).fit(X[:500], y[:500])
    assert_allclose(exact.predict(X), SVR(C=1.1).fit(X[:500], y[:500]).predict(X), atol=0.01)


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}], ids=str)
def test_limits_warn(method, limit):
    with pytest.warns(ConvergenceWarning, match=f"stopped at {next(iter(limit))}"):
        model = SVC(n_centers=60, probability=True, **limit).fit(*data(SVC, 600))
    assert model.fit_status_ == 1 and np.isfinite(model.predict_proba([[0] * 4])).all()


@pytest.mark.parametrize("estimator", [SVC, SVR])
def test_ample_time_changes_nothing(method, estimator):
    X, y = data(estimator, 1100)
    model = estimator(n_centers=140, random_state=0, **{"probability": True} if estimator is SVC else {})
    expected = dict(vars(model.fit(X, y)))
    model.set_params(max_time=1000).fit(X, y)
    for name in {"dual_coef_", "support_", "probA_"} & expected.keys():
        assert_array_equal(getattr(model, name), expected[name])


@pytest.mark.parametrize("estimator", [SVC, SVR])
def test_time_that_runs_out_in_the_setup_leaves_the_model_on_fewer_centres(method, estimator, monkeypatch):
    def slow_on_many(basis, threads):
        if len(basis.root) > 25:
            raise OutOfTime
        return whitener(basis, threads)

    monkeypatch.setattr("kernelsvm.svm._centres.whitener", slow_on_many)
    X, y = data(estimator, 1000)
    model = estimator(n_centers=200, random_state=0, max_time=1000, **{"probability": True} if estimator is SVC else {})
    with pytest.warns(ConvergenceWarning, match="fitted on 25 of the 200 centres"):
        model.fit(X, y)
    assert len(model.support_) == 25 and model.fit_status_ == 1 and model.fit_report_["gap"] == np.inf
    monkeypatch.setattr("kernelsvm.svm._centres.choose_centres", lambda *_: np.sort(model.support_).astype(np.intp))
    unhurried = clone(model).set_params(max_time=None).fit(X, y)
    assert_array_equal(values(model, X), values(unhurried, X))
    assert estimator is SVR or np.allclose(model.predict_proba(X), unhurried.predict_proba(X), atol=0.05)


@pytest.mark.parametrize(("kept_share", "n_centres"), [(0, 25), (1, 200)])
def test_a_late_model_is_judged_by_its_weights_and_not_by_its_report(kept_share, n_centres, monkeypatch):
    def late_on_many(features, *arguments):
        solutions = solve(features, *arguments)
        late = [Solution(kept_share * solution.w, np.inf, 0, 0, "max_time") for solution in solutions]
        return late if features.width > 26 else solutions

    monkeypatch.setattr("kernelsvm.svm._centres.solve", late_on_many)
    with pytest.warns(ConvergenceWarning, match="stopped at max_time"):
        assert len(SVR(n_centers=200, random_state=0, max_time=1000).fit(*data(SVR, 3000)).support_) == n_centres


def test_max_iter_is_named_though_there_is_a_max_time(method):
    with pytest.warns(ConvergenceWarning, match="stopped at max_iter"):
        assert len(SVR(n_centers=200, max_iter=1, max_time=1000).fit(*data(SVR, 1000)).support_) > 25


@pytest.mark.parametrize("is_rare", [False, True])
def test_sigmoids_that_are_late_come_from_a_sample(is_rare, monkeypatch):
    X, y = data(SVC, 20_000)
    if is_rare:
        y = np.arange(len(y)) < 8
        X[y] += 9
    model = SVC(n_centers=30, random_state=0, probability=True, class_weight="balanced", max_time=1000)
    expected = log_loss(y, model.fit(X, y).predict_proba(X))
    monkeypatch.setattr("kernelsvm.svm._centre_sigmoids.clock", lambda: np.inf)
    with pytest.warns(ConvergenceWarning, match="max_time in the folds"):
        assert log_loss(y, model.fit(X, y).predict_proba(X)) < 1.05 * expected


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_centers": 0}, "'n_centers' parameter"),
        ({"kernel": "precomputed"}, "n_centers does not work with kernel='precomputed'"),
        ({"C": np.inf}, "n_centers does not work with a hard margin"),
        ({"kernel": "sigmoid", "gamma": 0.001, "coef0": -1}, "positive semi-definite"),
    ],
)
def test_refusals(params, message):
    X, y = data(SVC, 30)
    with pytest.raises(ValueError, match=message):
        SVC(**{"n_centers": 20} | params).fit(X @ X.T, y)


def test_model_files():
    X, y = data(SVC)
    model, file = SVC(n_centers=20).fit(X, y), BytesIO()
    save_model(model, file)
    assert_array_equal(load_model(BytesIO(file.getvalue())).decision_function(X), model.decision_function(X))
    with pytest.raises(ValueError, match="n_centers"):
        dump_libsvm_model(model, BytesIO())
    dump_libsvm_model(model.fit(X, y % 2), file := BytesIO())
    assert_allclose(load_libsvm_model(BytesIO(file.getvalue())).decision_function(X), model.decision_function(X))


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [SVC, SVR])
def test_check_estimator(estimator):
    check_estimator(estimator(n_centers=100, random_state=0))


@pytest.mark.parametrize("C", [1e-4, 1e-10])
def test_the_intercept_moves_at_once_when_no_row_is_on_the_curve(C):
    X, y = data(SVR)
    weights = np.random.default_rng(0).random(len(y))
    model = SVR(C=C, n_centers=5, random_state=0, warm_start=True, max_iter=30).fit(X, y, weights)
    before = model.predict(X)
    assert model.fit(X, y + 100, weights).fit_report_["converged"]
    assert_allclose(model.predict(X), before + 100, atol=0.2)


@pytest.mark.parametrize("n", [200, 20_000])
@pytest.mark.parametrize("spread", [0, 0.1])
def test_a_constant_that_keeps_every_row_in_the_tube_is_the_optimum(n, spread):
    X, _ = data(SVR, n)
    model = SVR(n_centers=10, epsilon=0.1, random_state=0).fit(X, 5 + spread * np.tanh(X[:, 0]))
    assert model.fit_report_["converged"] and model.fit_report_["objective"] == 0
    assert not model.dual_coef_.any()


def test_an_offset_or_a_wild_target_changes_nothing_else():
    X, y = data(SVR, 2000)
    model = SVR(C=100, n_centers=30, random_state=0, max_iter=60)
    plain = model.fit(X, np.r_[100, y[1:]]).predict(X)
    assert model.fit(X, np.r_[100, y[1:]] + 1.7e9).score(X, plain + 1.7e9) > 0.999
    assert model.fit(X, np.r_[1e9, y[1:]]).score(X, plain) > 0.999
