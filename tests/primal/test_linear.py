"""LinearSVC and LinearSVR: their certificates, against objectives recomputed here and against LIBLINEAR's answers."""

import pickle
import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from folders import DATA
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_reference import KINDS, make, objective
from numpy.testing import assert_allclose, assert_array_equal
from reference import wave
from scipy.optimize import nnls
from sklearn.utils.estimator_checks import check_estimator
from switches import without

from kernelsvm import ConvergenceWarning, LinearSVC, LinearSVR, load_svmlight_file
from kernelsvm._runtime import costs

every_kind = pytest.mark.parametrize("kind", KINDS)


def data(kind, n=300, d=8, density=1.0, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) if density == 1 else sp.random(n, d, density, "csr", random_state=seed)
    y = X @ rng.normal(size=d) + 0.5 * rng.normal(size=n) + 1
    return X, y if KINDS[kind][0] is LinearSVR else y.argsort().argsort() * n_classes // n


def liblinear(model, X, y, weights=None):
    params = {k: v for k, v in model.get_params().items() if k not in ("max_time", "n_jobs", "warm_start")}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        peer = getattr(sklearn.svm, type(model).__name__)(**params | {"tol": 1e-7, "max_iter": 2000, "random_state": 0})
        return peer.fit(X, y, weights)


def assert_certified(model, X, y, weights=None):
    report, unit = model.fit_report_, 1.0 if weights is None else weights
    ours, theirs = objective(model, X, y, unit), objective(liblinear(model, X, y, weights), X, y, unit)
    assert report["converged"] and report["duality_gap"] <= model.tol * ours
    assert report["primal_objective"] == pytest.approx(ours, rel=1e-9, abs=1e-12)
    assert ours - report["duality_gap"] <= theirs * (1 + 1e-9) + 1e-12


@every_kind
@pytest.mark.parametrize(
    "shape",
    [{}, {"n": 17_000, "d": 3}, {"d": 64}, {"d": 130, "density": 0.1}, {"n": 60, "d": 5000, "density": 0.01}],
    ids=["small", "sampled", "whole panel", "sparse", "wide"],
)
def test_gap_is_true(kind, shape):
    X, y = data(kind, **shape)
    assert_certified(make(kind, C=0.5).fit(X, y), X, y)


@pytest.mark.parametrize("kind", ["squared hinge", "hinge", "l1"])
@pytest.mark.parametrize("shape", [{}, {"n": 120, "d": 4200, "density": 0.01}, {"n": 60, "d": 600}], ids=str)
def test_many_classes_with_weights(kind, shape):
    X, y = data(kind, n_classes=11, **shape)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = make(kind, C=0.3, class_weight={0: 3, 4: 0.2}, intercept_scaling=2.5).fit(X, y, weights)
    assert_certified(model, X, y, weights)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    kind=st.sampled_from(list(KINDS)),
    n=st.integers(2, 120),
    d=st.integers(1, 70),
    C=st.sampled_from([1e-4, 0.1, 1, 100]),
    fit_intercept=st.booleans(),
    is_rounded=st.booleans(),
    form=st.sampled_from([np.asarray, np.float32, np.asfortranarray, sp.csr_array]),
)
def test_any_small_problem(kind, n, d, C, fit_intercept, is_rounded, form):
    X, y = data(kind, n, d, seed=n)
    X = X.round() if is_rounded else X.astype(np.float32).astype(float)
    assert_certified(make(kind, C=C, fit_intercept=fit_intercept).fit(form(X), y), X, y)


@every_kind
def test_attributes_and_predictions_are_liblinears(kind):
    X, y = data(kind, n_classes=3)
    ours = make(kind, C=0.1, tol=1e-9).fit(X, y)
    theirs = liblinear(ours, X, y)
    for name in "coef_", "intercept_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4, strict=True)
    method = "decision_function" if hasattr(ours, "classes_") else "predict"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-3)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=0.02)
    assert make(kind, fit_intercept=False).fit(X, y).intercept_ == 0.0


@every_kind
@pytest.mark.parametrize("shape", [{"n": 2000}, {"n": 60, "d": 4200}], ids=["tall", "wide"])
def test_unscaled_features(kind, shape):
    X, y = data(kind, **shape)
    X[:, :8] = (X[:, :8] + 3) * np.logspace(-3, 4 if X.shape[1] == 8 else 3, 8)
    model = make(kind).fit(X, y)
    assert model.fit_report_["converged"]
    assert model.fit_report_["primal_objective"] == pytest.approx(objective(model, X, y), rel=1e-6)


@pytest.mark.parametrize("kind", ["squared hinge", "hinge", "tube", "squared tube"])
@pytest.mark.parametrize(("form", "n_classes"), [(sp.csr_array, 2), (sp.csr_array, 5), (sp.csr_array.toarray, 3)])
def test_momentum_saves_epochs_and_keeps_the_certificate(kind, form, n_classes, monkeypatch):
    monkeypatch.setattr(costs, "GRAM_FEATURES", 0)
    monkeypatch.setattr(costs, "MOST_DESCENT_EPOCHS", 10**5)
    X, y = data(kind, 200, 230, 0.05, n_classes)
    X, weights = form(sp.csr_array(X)), np.resize([1, 0, 2, 0.5, 1, 1, 1], len(y))
    model = make(kind, C=30, tol=1e-7, max_iter=-1).fit(X, y, weights)
    assert_certified(model, X, y, weights)
    with without("momentum"):
        assert model.n_iter_ < make(kind, C=30, tol=1e-7, max_iter=-1).fit(X, y, weights).n_iter_


@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_array.toarray])
def test_lasso_with_more_weights_than_one_factorisation_takes(form, monkeypatch):
    monkeypatch.setattr(costs, "GRAM_FEATURES", 30)
    X, y = data("l1", 200, 600, 0.05)
    model = make("l1").fit(form(sp.csr_array(X)), y)
    assert 30 < np.count_nonzero(model.coef_) < 200
    assert_certified(model, X, y)


@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_array.toarray])
def test_lasso_that_moves_few_of_its_weights_meets_the_one_that_moves_all(form, monkeypatch):
    X, y = data("l1", 400, 300, 0.3)
    # Up to 1 / 1.3 of this C, every weight is zero.
    X, C = form(sp.csr_array(X)), 1.3 / np.abs(2 * X.T @ np.where(y == y[0], 1, -1)).max()
    model = make("l1", C=C, tol=1e-9).fit(X, y)
    assert 0 < np.count_nonzero(model.coef_) < 30
    monkeypatch.setattr(costs, "LASSO_FEW_SHARE", 0)
    assert_allclose(model.coef_, make("l1", C=C, tol=1e-9).fit(X, y).coef_, atol=1e-6)


@pytest.mark.parametrize("off", [(), ("lasso_columns",)], ids=["columns", "gram"])
@pytest.mark.parametrize("C", [1, 30])
def test_lasso_on_sparse_rows_meets_the_kkt_conditions(C, off, monkeypatch):
    monkeypatch.setattr(costs, "THREADED_LASSO_VALUES", 0)
    X, y = data("l1", 400, 900, 0.01, n_classes=3)
    with without(*off):
        model = make("l1", C=C, tol=1e-9, n_jobs=3).fit(X, y)
        assert_array_equal(model.coef_, make("l1", C=C, tol=1e-9, n_jobs=1).fit(X, y).coef_)
    signs = np.where(y[:, None] == model.classes_, 1, -1)
    pull = (X.T @ (2 * C * signs * np.maximum(0, 1 - signs * model.decision_function(X)))).T
    assert np.abs(pull).max() <= 1 + 1e-5
    assert_allclose(pull[model.coef_ != 0], np.sign(model.coef_[model.coef_ != 0]), atol=1e-3)


@pytest.mark.skipif(not DATA.exists(), reason="needs the data folder")
@pytest.mark.parametrize("C", [1, 30, 300])
def test_lasso_on_dependent_categories_takes_few_steps(C):
    X, y = load_svmlight_file(DATA / "a9a.gz")
    model = make("l1", C=C, max_iter=15).fit(X, y)
    assert model.fit_report_["converged"]
    assert model.fit_report_["primal_objective"] == pytest.approx(objective(model, X, y), rel=1e-9)


@every_kind
@pytest.mark.parametrize("shape", [{"n": 20_000, "d": 70}, {"d": 4200, "density": 0.01}], ids=["tall", "wide"])
def test_threads_change_nothing(kind, shape):
    X, y = data(kind, n_classes=2 if "n" in shape else 10, **shape)
    one, three = (make(kind, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_array_equal(one.coef_, three.coef_)


@every_kind
def test_warm_start(kind):
    X, y = data(kind, 2000)
    model = make(kind, warm_start=True).fit(X, y)
    cold = model.n_iter_
    assert model.set_params(C=1.1).fit(X, y).n_iter_ < cold
    assert_certified(model, X, y)
    assert model.fit(X[:, :3], y).coef_.shape[-1] == 3


@pytest.mark.parametrize(("kind", "n_classes"), [("squared hinge", 2), ("squared hinge", 3), ("squared tube", 2)])
def test_descent_takes_a_warm_start_under_a_squared_loss(kind, n_classes):
    X, y = data(kind, 600, 4200, 0.01, n_classes)
    weights = np.arange(600) % 3
    model = make(kind, C=0.02, warm_start=True).fit(X, y, weights)
    assert model.set_params(C=0.022).fit(X, y, weights).n_iter_ < make(kind, C=0.022).fit(X, y, weights).n_iter_
    assert_certified(model, X, y, weights)
    for factor in -1, 0, 1e6:
        model.coef_ = factor * model.coef_ + 1
        assert_certified(model.fit(X, y, weights), X, y, weights)


@pytest.mark.filterwarnings("ignore::kernelsvm.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["squared hinge", "squared tube"])
@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-6}, {"max_time": 1e-3}], ids=str)
def test_a_warm_fit_that_is_cut_short_is_no_worse_than_its_start(kind, limit):
    X, y = data(kind, 200, 4200)
    model = make(kind, warm_start=True).fit(X + 3, y)
    start = objective(model, X + 3, y)
    assert objective(model.set_params(**limit).fit(X + 3, y), X + 3, y) <= start * (1 + 1e-9)


@pytest.mark.parametrize("shape", [{}, {"d": 4200, "density": 0.01}], ids=["tall", "wide"])
@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-9}], ids=str)
def test_limits_warn_with_a_true_gap(shape, limit):
    X, y = data("hinge", **shape)
    with pytest.warns(ConvergenceWarning, match=f"stopped at {next(iter(limit))}"):
        model = make("hinge", C=10, **limit).fit(X, y)
    least = make("hinge", C=10).fit(X, y).fit_report_["primal_objective"]
    assert not model.fit_report_["converged"] and model.n_iter_ <= 2
    assert objective(model, X, y) - model.fit_report_["duality_gap"] <= least


@pytest.mark.parametrize("max_iter", [30, 1000])
def test_a_try_of_descent_leaves_newton_its_iterations(max_iter):
    for seed in range(10):
        X, y = wave(200, 10, seed)
        assert LinearSVR(C=0.3, max_iter=max_iter).fit(X, y).fit_report_["converged"]


@pytest.mark.parametrize("kind", [LinearSVC, LinearSVR])
def test_small_easy_problems_need_no_newton_step(kind, monkeypatch):
    X, y = wave(150, 100)
    X, y = X / 12, y > 0 if kind is LinearSVC else y
    with without("descent"):
        least = kind(C=0.1, tol=1e-9).fit(X, y).fit_report_["primal_objective"]
    monkeypatch.delattr("kernelsvm._primal.solve.minimise")
    assert kind(C=0.1).fit(X, y).fit_report_["primal_objective"] == pytest.approx(least, rel=1e-4)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_separable_rows_that_barely_outnumber_their_features_need_no_newton_step(loss, monkeypatch):
    rng = np.random.default_rng(0)
    X = sp.csr_array(1.0 * (rng.random((1000, 900)) < np.arange(1, 901) ** -0.7))
    scores = X @ rng.normal(size=900)
    monkeypatch.delattr("kernelsvm._primal.solve.minimise")
    assert LinearSVC(C=1e4, loss=loss).fit(X, scores > np.median(scores)).fit_report_["converged"]


def test_many_narrow_rows_start_from_a_sample_however_small_c_is(monkeypatch):
    monkeypatch.delattr("kernelsvm._primal.solve.Descent")
    assert LinearSVR(C=1e-4).fit(*wave(20_000, 5)).fit_report_["converged"]


def test_a_tolerance_past_float64_warns():
    X, y = data("hinge")
    with pytest.warns(ConvergenceWarning, match="limit of floating point"):
        model = make("hinge", tol=1e-300, max_iter=-1).fit(X * 1e9, y)
    assert model.score(X * 1e9, y) > 0.9


@pytest.mark.parametrize("form", [np.float32, np.float64, sp.csr_array])
def test_x_is_not_copied(form):
    X, y = data("hinge", 30_000, 200)
    X = form(X)
    tracemalloc.start()
    LinearSVC().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.size * X.dtype.itemsize / 2


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", ["squared hinge", "hinge", "absolute"])
def test_check_estimator(kind):
    check_estimator(make(kind))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"multi_class": "crammer_singer"}, "does not support multi_class='crammer_singer'"),
        ({"penalty": "l1", "loss": "hinge"}, "penalty='l1' and loss='hinge' is not supported"),
        ({"C": np.inf}, "'C' parameter of LinearSVC"),
        ({"intercept_scaling": 0}, "'intercept_scaling' parameter"),
        ({"class_weight": {0: 0}}, "weights leave 1 class"),
        ({"C": 1e308}, "overflows"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        LinearSVC(**params).fit(*data("hinge"))


@every_kind
@pytest.mark.parametrize("d", [8, 4200])
def test_huge_values_are_refused(kind, d):
    X, y = data(kind, 30, d)
    with pytest.raises(ValueError, match="overflows"):
        make(kind).fit(X * 1e200, y)


def test_identifiers_are_refused_as_labels():
    with pytest.raises(ValueError, match="3,000 classes in 3,000 rows"):
        LinearSVC().fit(np.ones((3000, 1)), np.arange(3000))


def test_edited_and_sparsified_weights_are_used():
    X, y = data("l1", n_classes=3)
    model = make("l1", C=0.01).fit(X, y)
    want = model.decision_function(X)
    assert sp.issparse(model.sparsify().coef_)
    assert_allclose(pickle.loads(pickle.dumps(model)).decision_function(X), want, atol=1e-12)
    model.densify().coef_[:] = 0
    assert_allclose(model.decision_function(sp.csr_array(X)), np.tile(model.intercept_, (len(X), 1)))


@every_kind
@pytest.mark.parametrize("dtype", [np.float64, np.float32, bool])
def test_an_array_of_dummy_variables_is_fitted_as_sparse(kind, dtype):
    X, y = data(kind, n=300, d=400, density=0.02)
    X = (X > 0).astype(float)
    model = make(kind, C=0.3).fit(X.toarray().astype(dtype), y)
    assert_certified(model, X, y)
    assert_array_equal(model.coef_, make(kind, C=0.3).fit(X, y).coef_)


def test_a_large_array_of_zeros():
    model = LinearSVC().fit(np.zeros((400, 300)), np.arange(400) % 4 == 0)
    assert not model.coef_.any()
    assert model.intercept_ == pytest.approx(-400 / 801, abs=0.01)


def test_verbose(capsys):
    LinearSVC(verbose=True).fit(*data("hinge"))
    assert "LinearSVC: duality gap" in capsys.readouterr().out


@pytest.mark.parametrize("kind", ["tube", "squared tube"])
def test_a_warm_fit_whose_targets_all_lie_in_the_tube_ends_at_zero(kind):
    X, y = data(kind, n=1500, d=30)
    model = make(kind, warm_start=True).fit(X, y + 100).set_params(epsilon=2 * abs(y).max()).fit(X, y)
    assert model.fit_report_["converged"]
    assert not model.coef_.any()


@pytest.mark.parametrize("scale", [255, 1e4])
@pytest.mark.parametrize("seed", range(3))
def test_unscaled_separable_rows_take_few_steps_to_the_hard_margin(scale, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(500, 150))
    y = np.sign(X @ rng.normal(size=150) + 3 * rng.normal(size=500))
    model = LinearSVC(fit_intercept=False).fit(scale * X, y)
    # The widest margin through the origin is a least-distance problem (Lawson and Hanson, 1974, chapter 23).
    E = np.vstack([(X * y[:, None]).T, np.ones(500)])
    residual = E @ nnls(E, np.eye(151)[-1])[0] - np.eye(151)[-1]
    least = (residual[:-1] ** 2).sum() / residual[-1] ** 2 / 2 / scale**2
    assert model.n_iter_ < 100
    assert objective(model, scale * X, y) == pytest.approx(least, rel=1.01 * model.tol)
    assert model.fit_report_["primal_objective"] == pytest.approx(objective(model, scale * X, y), rel=1e-6)


@pytest.mark.parametrize("form", ["tall", "text"])
@pytest.mark.parametrize(("offset", "wild"), [(0, 1e6), (100, 1e8), (0, -1e12)])
def test_a_wild_target_counts_no_more_than_a_mild_outlier(form, offset, wild):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5)) if form == "tall" else sp.random(2000, 5000, 0.004, "csr", random_state=0)
    y = offset + X @ rng.normal(size=X.shape[1]) + 0.1 * rng.normal(size=2000)
    mild = LinearSVR(tol=1e-8).fit(X, np.r_[offset + 1000 * np.sign(wild), y[1:]])
    assert LinearSVR().fit(X, np.r_[wild, y[1:]]).score(X, mild.predict(X)) > 0.999


def test_two_heavy_rows_that_conflict_do_not_hide_the_others():
    X = np.random.default_rng(0).normal(size=(2000, 5))
    y = X[:, 0] > X[:, 1]
    X[1], y[1] = X[0], ~y[0]
    light, heavy = (LinearSVC(loss="hinge").fit(X, y, np.r_[w, w, np.ones(1998)]) for w in (1000, 1e8))
    assert_allclose(heavy.coef_, light.coef_, atol=0.05 * np.abs(light.coef_).max())


@pytest.mark.parametrize("C", [1e-9, 1e-20])
@pytest.mark.parametrize("off", [set(), {"descent"}], ids=["any", "newton"])
@pytest.mark.parametrize("n_rows", [2000, 20_000])
def test_a_tiny_c_gives_the_difference_of_the_classes(C, off, n_rows, monkeypatch):
    monkeypatch.setattr("kernelsvm._runtime.fast_paths.TURNED_OFF", off)
    X = np.random.default_rng(0).normal(size=(n_rows, 5))
    signs = np.sign(X[:, 0])
    limit = 2 * C * signs @ X
    assert np.linalg.norm(LinearSVC(C=C).fit(X, signs).coef_ - limit) < 1e-4 * np.linalg.norm(limit)


@pytest.mark.parametrize("noise", [0, 1e-6])
def test_a_constant_target_takes_few_steps(noise):
    rng = np.random.default_rng(0)
    X, y = np.exp(rng.normal(size=(3000, 60))), 3 + noise * rng.normal(size=3000)
    assert LinearSVR(C=0.01, max_iter=100).fit(X, y).fit_report_["converged"]


def test_wild_targets_at_regular_intervals_count_no_more():
    rng = np.random.default_rng(0)
    X, is_wild = rng.normal(size=(3500, 10)), np.arange(3500) % 7 == 0
    y = X.sum(axis=1) + 0.2 * rng.normal(size=3500)
    assert LinearSVR().fit(X, np.where(is_wild, 1e8, y)).score(X, y) > 0.99
