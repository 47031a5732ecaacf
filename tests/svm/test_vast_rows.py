"""A few rows whose values, weights or targets are beyond float64, and which must not spoil the fit to the others."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import gap
from sklearn import svm
from sklearn.base import clone

from kernelsvm import SVC, SVR, ConvergenceWarning, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

CUBIC = {"kernel": "poly", "gamma": 0.2, "coef0": 1}


def table(seed, n=300):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n) / 2


@pytest.mark.filterwarnings("ignore:.*limit of floating point")
@settings(derandomize=True, max_examples=20, deadline=None)
@given(
    st.integers(0, 1000), st.sampled_from([1e14, 1e20]), st.sampled_from([CUBIC, {"kernel": "linear"}]), st.booleans()
)
def test_the_fit_is_that_without_the_outliers(seed, size, kernel, regression):
    X, y = table(seed)
    X[0, 0], X[1, 3], y = size, -size, y if regression else y > 0
    ours, theirs = (SVR, svm.SVR) if regression else (SVC, svm.SVC)
    method = "predict" if regression else "decision_function"
    found = getattr(ours(tol=1e-5, **kernel).fit(X, y), method)(X[2:])
    assert_allclose(found, getattr(theirs(tol=1e-5, **kernel).fit(X[2:], y[2:]), method)(X[2:]), atol=0.01)


@pytest.mark.filterwarnings("ignore:.*limit of floating point")
@pytest.mark.parametrize("kind", [NuSVC, NuSVR, OneClassSVM])
def test_nu_models_predict_as_without_the_outlier(kind):
    X, y = table(0)
    X, y = X + 2 * (kind is OneClassSVM), y > 0 if kind is NuSVC else y
    X[0, 0], settings = 1e8, CUBIC | {"nu": 0.6}
    expected = getattr(svm, kind.__name__)(**settings).fit(X[1:], y[1:]).predict(X[1:])
    assert np.isclose(kind(**settings).fit(X, y).predict(X[1:]), expected, atol=0.05).mean() > 0.97


@pytest.mark.filterwarnings("ignore:.*limit of floating point")
@pytest.mark.parametrize("size", [1e7, 1e20])
def test_an_outlier_does_not_hide_the_margin(size):
    X, _ = table(0)
    X[:, 0] += np.sign(X[:, 0])
    X[0, 0] *= size
    for model in SVC(kernel="linear", C=np.inf), NuSVC(kernel="linear"):
        expected = model.fit(X[1:], X[1:, 0] > 0).decision_function(X[1:])
        assert_allclose(model.fit(X, X[:, 0] > 0).decision_function(X[1:]), expected, atol=0.05)


def test_an_outlier_on_the_wrong_side_is_reported():
    X, y = table(0)
    X[0, 0], y[0] = 1e14, -1
    with pytest.warns(ConvergenceWarning, match="column 0 is far out of scale"):
        assert not SVC(kernel="linear").fit(X, y > 0).fit_report_["converged"]


def test_vast_weights_that_no_coefficient_reaches_change_nothing():
    X, y = table(0)
    vast, large = (np.append([weight, weight], np.ones(298)) for weight in (1e17, 1e5))
    expected = svm.SVC(gamma=0.3, tol=1e-5).fit(X, y > 0, large).decision_function(X)
    assert_allclose(SVC(gamma=0.3, tol=1e-5).fit(X, y > 0, vast).decision_function(X), expected, atol=1e-3)


def test_heavy_tails_are_solved_where_long_rows_need_little_weight():
    X, y = table(0)
    X = np.exp(1.8 * X)
    assert gap(SVC(**CUBIC).fit(X, y > 0), X, y > 0) < 1.1e-3


def test_outliers_among_wide_rows_are_left_out_too():
    X = np.random.default_rng(0).normal(size=(150, 400))
    X[0, 1], y = 1e37, X[:, 0] > 0
    with pytest.warns(ConvergenceWarning):
        found = SVC(kernel="linear", tol=1e-5).fit(np.r_[X, X[:1]], np.append(y, ~y[0])).decision_function(X[1:])
    assert_allclose(found, svm.SVC(kernel="linear", tol=1e-5).fit(X[1:], y[1:]).decision_function(X[1:]), atol=1e-3)


@pytest.mark.parametrize("fill", [1e15, 9.97e36, 1e100])
@pytest.mark.parametrize(
    "model", [SVR(), SVR(kernel="linear"), NuSVR(), LinearSVR(), SVR(n_centers=20, random_state=0)], ids=repr
)
def test_wild_targets_pull_no_harder_than_distant_ones(model, fill):
    X, y = table(0)
    wild, distant = (np.append([size, size, -size], y[3:]) for size in (fill, 100))
    model = clone(model).set_params(tol=1e-7)
    expected = model.fit(X, distant).predict(X)
    assert_allclose(model.fit(X, wild).predict(X), expected, atol=0.01)
    assert model.fit_report_["primal_objective"] == pytest.approx(3 * fill)


@pytest.mark.filterwarnings("ignore:.*limit of floating point")
def test_a_wild_target_is_followed_where_its_row_is_as_far_out():
    X, y = table(0)
    X[0, 4], y[0] = 1e9, 2e9
    assert LinearSVR().fit(X, y).coef_[4] == pytest.approx(2, rel=1e-3)


def test_a_tube_that_must_hold_wild_targets_does():
    X, y = table(0)
    y[:15] += 1e11
    assert NuSVR(nu=0.02).fit(X, y).intercept_ == pytest.approx(5e10)


@pytest.mark.parametrize("model", [LinearSVC(loss="hinge"), LinearSVR()], ids=repr)
def test_rows_of_fill_values_cannot_forge_a_certificate(model):
    X, y = table(0)
    X[:3], y[:3] = 1e20, [1, 1, -1]
    with pytest.warns(ConvergenceWarning):
        assert -model.fit(X, np.sign(y)).fit_report_["objective"] < 250


@pytest.mark.parametrize(
    ("model", "scale"),
    [(SVC(C=1e300, kernel="linear"), 1e20), (SVC(C=1e300, **CUBIC), 1e6), (SVC(kernel=lambda A, B: A @ B.T), 1)],
    ids=["linear", "cubic", "callable"],
)
def test_a_c_that_is_lowered_far_still_gives_a_usable_model(model, scale):
    X, _ = table(0, n=200)
    X, y = scale * X, X[:, 0] > 0
    X[0] *= 1e12 if scale == 1 else 1
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        assert model.fit(X, y).score(X, y) > 0.85


def test_targets_are_not_wild_beside_ones_that_are_zero_but_for_rounding(monkeypatch):
    monkeypatch.delattr("kernelsvm._primal.wild_targets.copy")
    X, y = table(0)
    y[:210] *= 1e-17
    assert LinearSVR().fit(X, y).fit_report_["converged"]


def test_a_vast_C_on_many_equal_rows_gives_one_warning():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(60, 3)) * (rng.random((60, 1)) < 0.1) + 1000
    with pytest.warns(ConvergenceWarning, match="limit of floating point") as caught:
        model = SVC(kernel="linear", C=1e300).fit(X, np.arange(60) % 3)
    assert len(caught) == 1
    assert np.isfinite(model.coef_).all()
