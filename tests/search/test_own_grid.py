"""The automatic grid follows the scale of the data, and nothing else about how it is given."""

import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs

from kernelsvm import SVC, SVR, KernelSearchCV, LinearSVC, NuSVR, Ridge
from kernelsvm._search._grid import choose_axes

X, LABELS = blobs(60, d=3)
ESTIMATORS = [
    *(SVC(kernel=kernel) for kernel in ("linear", "rbf", "laplacian", "poly", "cosine")),
    SVR(kernel=lambda A, B: A @ B.T),
    LinearSVC(),
    Ridge(),
]


def units(estimator, X, weights=None):
    return {axis.name: axis.unit for axis in choose_axes(estimator, X, LABELS[: X.shape[0]] * 1.0, weights)}


@pytest.mark.parametrize("estimator", [SVR(), NuSVR(), SVR(kernel="laplacian"), SVR(kernel="linear")])
def test_it_follows_the_scale_of_the_data(estimator):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (60, 2))
    y = np.sin(2 * X[:, 0]) + X[:, 1] / 2 + 0.1 * rng.normal(size=60)
    plain = KernelSearchCV(estimator, cv=2).fit(X, y)
    scaled = KernelSearchCV(estimator, cv=2).fit(1024 * X + 5000, 512 * y)
    assert plain.best_score_ > (0.3 if estimator.kernel == "linear" else 0.8)
    assert scaled.best_score_ == pytest.approx(plain.best_score_, abs=0.01)


def test_it_walks_past_its_edge():
    X = np.random.default_rng(0).uniform(0, 16, (300, 1))
    search = KernelSearchCV(SVC(), cv=3).fit(X, X[:, 0].astype(int) % 2)
    assert search.best_params_["gamma"] > search.cv_results_["param_gamma"][:25].max()
    assert search.best_score_ > 0.9


def test_units_are_those_of_the_variance():
    standard = np.random.default_rng(0).normal(size=(60, 8))
    assert units(SVC(), 2 * standard) == {"C": 1, "gamma": 1 / 32}
    assert units(Ridge(), 2 * standard) == {"alpha": 32}
    assert units(SVC(), np.full((60, 2), 0.1)) == {"C": 1, "gamma": 1}
    assert units(SVC(kernel="precomputed"), np.full((60, 60), 0.25)) == {"C": 4}


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_row_without_weight_changes_nothing(estimator):
    far = X.copy()
    far[-1] = 99999
    assert units(estimator, far, 1.0 * (np.arange(60) < 59)) == units(estimator, X[:59])


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("estimator", [SVC(), SVC(kernel="laplacian"), SVC(kernel="linear"), Ridge()])
def test_an_offset_changes_nothing(estimator, form):
    wide = np.hstack([X, np.zeros((60, 200))])
    assert units(estimator, form(wide + 2000 * (np.arange(203) == 1))) == units(estimator, wide)


def test_an_offset_changes_nothing_in_a_users_kernel():
    far, linear = X + 2000, units(SVC(kernel="linear"), X)
    assert units(SVC(kernel="precomputed"), far @ far.T) == linear
    assert units(SVC(kernel=lambda A, B: A @ B.T), far) == linear


@pytest.mark.parametrize("estimator", [SVC(), Ridge()])
@pytest.mark.parametrize("weight", [2.0**-20, 2.0**20])
def test_the_scale_of_the_weights_changes_no_score(estimator, weight):
    plain, weighted = (KernelSearchCV(estimator, cv=3).fit(X, LABELS, w) for w in (None, np.full(60, weight)))
    assert weighted.best_score_ == pytest.approx(plain.best_score_)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_one_heavy_row_or_many_light_ones_change_nothing(estimator):
    for weights in np.r_[1e6, np.ones(59)], 0.5 ** np.arange(60):
        assert units(estimator, 1000 * X, weights) == units(estimator, 1000 * X)


def test_rare_rows_count_wherever_they_lie():
    rare = np.zeros((5000, 2))
    rare[:5] = 1000
    gammas = {choose_axes(SVC(), np.roll(rare, k, axis=0), None, None)[-1].unit for k in range(0, 5000, 1000)}
    assert gammas == {2.0**-11}


def test_an_extreme_scale_is_refused():
    with pytest.raises(ValueError, match="too extreme"):
        KernelSearchCV(SVC(kernel="linear")).fit(X * 1e-100, LABELS, np.full(60, 1e-200))
    with pytest.raises(ValueError, match="too extreme"):
        KernelSearchCV(SVR()).fit(X, LABELS * 1e100, np.full(60, 1e-250))
