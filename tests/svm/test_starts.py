"""The solver's shortcuts to the optimum save work, and end where the plain route does."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gap, kernel_matrix, one_class_gap, svc_gap, svr_gap, wave
from switches import without

from kernelsvm import SVC, SVR, ConvergenceWarning, NuSVC, NuSVR, OneClassSVM
from kernelsvm._runtime import costs

MODELS = {
    "SVC": lambda **options: SVC(**options),
    "NuSVC": lambda **options: NuSVC(nu=0.3, **options),
    "SVR": lambda **options: SVR(epsilon=0.4, **options),
    "NuSVR": lambda **options: NuSVR(nu=0.15, **options),
    "OneClassSVM": lambda **options: OneClassSVM(nu=0.1, **options),
}


def data_for(name, n, seed=0):
    return blobs(n, seed=seed, spread=0.8) if name.endswith("SVC") else wave(n, seed=seed)


def work(model):
    return model.fit_report_["kernel_evaluations"]


@pytest.fixture
def early_screening(monkeypatch):
    monkeypatch.setattr(costs, "SCREENING_ROWS", 1000)
    monkeypatch.setattr(costs, "SCREENING_ROWS_WITH_TOTAL", 1000)


@pytest.mark.usefixtures("early_screening")
@pytest.mark.parametrize("tol", [1e-3, 1e-7])
@pytest.mark.parametrize("name", MODELS)
def test_a_screened_fit_is_optimal(name, tol):
    X, y = data_for(name, 3000)
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 2], size=len(y))
    model = MODELS[name](tol=tol).fit(X, y, sample_weight=weights)
    assert gap(model, X, y, weights) <= 1.2 * tol
    with without("screening"):
        assert work(MODELS[name](tol=tol).fit(X, y, sample_weight=weights)) != work(model)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "OneClassSVM"])
def test_screening_saves_kernel_values(name):
    X, y = blobs(25_000, seed=2, spread=0.6)
    with without("screening"):
        plain = MODELS[name](n_jobs=2).fit(X, y)
    screened, alone = (MODELS[name](n_jobs=n_jobs).fit(X, y) for n_jobs in (2, 1))
    assert work(screened) < 0.9 * work(plain)
    assert screened.fit_report_["objective"] == pytest.approx(plain.fit_report_["objective"], rel=1e-4)
    assert_array_equal(screened.dual_coef_, alone.dual_coef_)


@pytest.mark.parametrize("d", [100, 400])
def test_one_class_is_screened_on_wide_rows_too(d):
    X, y = blobs(6000, d=d)
    with without("screening"):
        plain = OneClassSVM(nu=0.1).fit(X)
    screened = OneClassSVM(nu=0.1).fit(X)
    assert work(screened) < 0.9 * work(plain) and gap(screened, X, y) <= 1.2e-3


@pytest.mark.usefixtures("early_screening")
@pytest.mark.parametrize("n_rare", [1, 4, 40])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_sample_may_miss_a_class(n_rare, class_weight):
    X, _ = blobs(2500)
    y = np.arange(2500) < n_rare
    assert gap(SVC(class_weight=class_weight).fit(X + y[:, None], y), X + y[:, None], y) <= 1.2e-3


@pytest.mark.usefixtures("early_screening")
@pytest.mark.parametrize("estimator", [NuSVR, OneClassSVM])
def test_a_sample_may_miss_nearly_all_the_weight(estimator):
    X, y = wave(2500)
    weights = np.where(np.arange(2500) % 500 == 7, 1e4, 1)
    assert gap(estimator(nu=0.2).fit(X, y, sample_weight=weights), X, y, weights) <= 1.2e-3


@pytest.mark.usefixtures("early_screening")
def test_a_sample_may_hold_nearly_all_the_weight():
    X, _ = wave(2500)
    weights = np.where(np.arange(2500) == 0, 1e6, 1)
    model = OneClassSVM(nu=1).fit(X, sample_weight=weights)
    assert_allclose(model.dual_coef_[0], weights)


@pytest.mark.usefixtures("early_screening")
def test_a_short_fit_spends_no_steps_on_a_sample():
    X, y = blobs(3000)
    with pytest.warns(ConvergenceWarning):
        model = SVC(max_iter=100).fit(X, y)
    assert model.n_iter_ == 100
    assert len(model.support_) > 100


@pytest.mark.parametrize("estimator", [SVR, NuSVR])
def test_neighbours_settle_many_free_variables_in_fewer_steps(estimator):
    X = np.random.default_rng(0).normal(size=(4000, 7))
    y = np.sin(X[:, :3] * X[:, 3:6]).sum(axis=1)
    options = {"C": 10, "gamma": 0.3, "cache_size": 1}
    # Extrapolation saves some of the same work.
    with without("extrapolation"):
        local = estimator(**options).fit(X, y)
        with without("neighbours"):
            plain = estimator(**options).fit(X, y)
    model, alone = (estimator(n_jobs=n_jobs, **options).fit(X, y) for n_jobs in (2, 1))
    assert gap(model, X, y) <= 1.2e-3
    assert max(work(local), work(model)) < 0.8 * work(plain)
    assert_array_equal(model.dual_coef_, alone.dual_coef_)


def fit_callable(name, X, y, weights=None, **options):
    """Return a model with the RBF kernel as a callable, its gap, and the shapes of the blocks that it asked for."""
    shapes = []

    def rbf(A, B):
        shapes.append((len(A), len(B)))
        return kernel_matrix(A, B, gamma=0.3)

    model = MODELS[name](kernel=rbf, **options).fit(X, y, sample_weight=weights)
    K = kernel_matrix(X, X, gamma=0.3)
    measure = svc_gap if name.endswith("SVC") else svr_gap if name.endswith("SVR") else one_class_gap
    return model, measure(model, K, y, weights), shapes


@pytest.mark.parametrize("name", MODELS)
def test_a_callable_is_asked_for_a_few_chunks(name):
    X, y = data_for(name, 2500)
    model, true_gap, shapes = fit_callable(name, X, y)
    with without("chunking"):
        plain, _, plain_shapes = fit_callable(name, X, y)
    assert true_gap <= 1.2e-3
    assert len(shapes) <= min(9, len(plain_shapes) / 2)
    assert_allclose(model.fit_report_["objective"], plain.fit_report_["objective"], rtol=1e-5)


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.sampled_from(sorted(MODELS)), st.integers(0, 100), st.sampled_from([1e-2, 1e-6]))
def test_chunks_end_at_the_optimum(name, seed, tol):
    X, y = data_for(name, 1500, seed)
    order, weights = y.argsort(), np.random.default_rng(seed).choice([0, 0.5, 1, 1, 2], size=len(y))
    assert fit_callable(name, X[order], y[order], weights, tol=tol)[1] <= 1.2 * tol


@pytest.mark.parametrize("n_rows", [70, 1300])
def test_a_callables_float32_values_give_the_same_model_as_their_float64_copy(n_rows):
    X, y = data_for("SVC", n_rows)

    def narrow(A, B):
        return np.exp(-np.abs(A[:, None] - B).sum(axis=2) / 4).astype(np.float32)

    as_given, widened = (SVC(kernel=f).fit(X, y) for f in (narrow, lambda A, B: narrow(A, B).astype(float)))
    assert_array_equal(as_given.dual_coef_, widened.dual_coef_)
    assert_array_equal(as_given.decision_function(X), widened.decision_function(X))
