"""A fit that runs out of time or out of range gives a good model or a clear error."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import blobs, gap, wave

from kernelsvm import SVC, SVR, ConvergenceWarning, NuSVC, NuSVR, OneClassSVM

pytestmark = pytest.mark.usefixtures("full_solver")
ESTIMATORS = (SVC, NuSVC, SVR, NuSVR, OneClassSVM)
NO_TIME = 1e-9


@pytest.mark.parametrize("estimator", [SVC, NuSVC])
def test_with_no_time_every_pair_of_classes_is_fitted_to_a_sample(estimator):
    X, y = blobs(6000, d=10, n_classes=6)
    with pytest.warns(ConvergenceWarning, match="max_time.* 15 of 15 class pairs.* random sample"):
        model = estimator(max_time=NO_TIME, probability=True).fit(X, y)
    least = estimator().fit(X[:120], y[:120]).score(X, y) - 0.03
    assert model.fit_status_ == 1 and model.fit_report_["gap"] == np.inf
    assert model.score(X, y) > least and np.mean(model.predict_proba(X).argmax(axis=1) == y) > least


@pytest.mark.parametrize("estimator", [SVR, NuSVR])
def test_with_no_time_a_regression_is_fitted_to_a_sample(estimator):
    X, y = wave(5000, d=1)
    with pytest.warns(ConvergenceWarning, match="random sample"):
        model = estimator(max_time=NO_TIME).fit(X, y)
    assert model.score(X, y) > estimator().fit(X[:40], y[:40]).score(X, y) - 0.05


def test_with_no_time_about_nu_of_the_rows_are_outliers():
    X, _ = wave(5000)
    with pytest.warns(ConvergenceWarning, match="random sample"):
        assert 0.15 < np.mean(OneClassSVM(nu=0.3, max_time=NO_TIME).fit_predict(X) == -1) < 0.5


def test_a_rare_class_is_in_every_sample():
    X, _ = blobs(4000)
    with pytest.warns(ConvergenceWarning):
        assert SVC(max_time=NO_TIME).fit(X, np.arange(4000) == 1234).n_support_.all()


def test_ample_time_changes_nothing():
    X, y = blobs(1500, n_classes=3)
    assert np.array_equal(SVC(max_time=1e4).fit(X, y).dual_coef_, SVC().fit(X, y).dual_coef_)


def test_probabilities_whose_folds_were_cut_short_warn():
    X, y = blobs(600)
    model = SVC(probability=True, warm_start=True, random_state=0).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="max_iter in the folds for its probabilities"):
        assert model.set_params(max_iter=20, tol=0.01).fit(X, y).fit_status_ == 1


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sampled_from(ESTIMATORS),
    st.sampled_from(["rbf", "linear", "poly"]),
    st.sampled_from([30, 400]),
    st.lists(st.sampled_from([1e-320, 1e-200, 1e-45, 1, 1, 1e39, 1e150, 1e308]), min_size=4, max_size=4),
)
def test_any_magnitudes_give_an_optimum_a_warning_or_an_error(estimator, kernel, n, magnitudes):
    C, all_weights, one_weight, target = magnitudes
    X, y = wave(n)
    with np.errstate(over="ignore"):
        y = y > 0 if estimator in (SVC, NuSVC) else target * y
    weights = np.r_[one_weight, np.full(n - 1, all_weights)]
    model = estimator(kernel=kernel, **{"C": C} if estimator in (SVC, SVR, NuSVR) else {})
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always", ConvergenceWarning)
        try:
            model.fit(X, y, sample_weight=weights)
        except ValueError as error:
            assert any(word in str(error) for word in ("overflow", "underflow", "infeasible", "infinity", "too large"))
            return
    assert np.isfinite(getattr(model, "decision_function", model.predict)(X)).all()
    with np.errstate(all="ignore"):
        assert seen or gap(model, X, y, weights) <= 1.2e-3


def test_a_one_class_fit_that_is_optimal_at_its_limit_keeps_the_boundary_inside():
    X, weights = (
        [[0], [2], [0], [0], [2], [0]],
        [1.65476908, 2.29923467, 0.77145779, 1.31435697, 0.27959883, 1.95510915],
    )
    model = OneClassSVM(kernel="linear", nu=0.2, max_iter=0).fit(X, sample_weight=weights)
    assert model.fit_report_["converged"]
    assert np.average(model.predict(X) < 0, weights=weights) <= 0.2
