"""The edges of the nu formulations and of regression, and probabilities."""

import numpy as np
import pytest
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gap, wave
from scipy.optimize import minimize

from kernelsvm import SVC, SVR, NotFittedError, NuSVC, NuSVR, OneClassSVM
from kernelsvm._prediction.coupling import couple, minimise_exactly
from kernelsvm._training.platt import fit_sigmoid


@pytest.mark.parametrize(("sizes", "most"), [((990, 10), "0.02"), ((40, 40, 30, 10, 90), "0.2")])
def test_infeasible_nu_is_refused_before_any_pair_is_solved(sizes, most):
    def kernel(A, B):
        assert len(A) * len(B) < 10_000
        return A @ B.T

    y = np.repeat(np.arange(len(sizes)), sizes)
    with pytest.raises(ValueError, match=f"nu is infeasible.* at most {most},"):
        NuSVC(nu=0.5, kernel=kernel).fit(np.random.default_rng(0).normal(size=(len(y), 3)), y)


def test_infeasible_nu_says_what_is_feasible():
    X, _ = blobs(100)
    with pytest.raises(ValueError, match=r"nu is infeasible.* at most 0\.2,"):
        NuSVC(nu=0.3).fit(X, np.arange(100) < 10)


@pytest.mark.parametrize("nu", [1e-9, 1e-3, 1])
@pytest.mark.parametrize("estimator", [NuSVC, NuSVR, OneClassSVM])
def test_extreme_nu(estimator, nu):
    X, y = blobs(400, d=8)
    model = estimator(nu=nu).fit(X, y)
    assert gap(model, X, y) <= 1.2e-3 and np.isfinite(model.intercept_).all()
    if estimator is NuSVR and nu == 1:
        # The tube has then shrunk to nothing.
        assert_allclose(model.predict(X), SVR(epsilon=0).fit(X, y).predict(X), atol=0.01)
    else:
        assert len(model.support_) >= nu * 400


@pytest.mark.parametrize("seed", range(6))
def test_a_tube_of_no_width_is_optimal_as_one_line(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(150, 30)), rng.normal(size=150)
    model = NuSVR(C=50, nu=0.5, gamma=0.03).fit(X, y)
    assert np.abs(model.dual_coef_).max() < 25
    # With no coefficient at its bound, the KKT conditions ask that every residual be the same.
    spread = np.ptp(y - model.predict(X))
    assert spread <= min(1e-3, model.fit_report_["gap"] + 1e-9)


def test_tiny_nu_is_the_hard_margin():
    X, y = blobs(200, d=8)
    want = SVC(C=np.inf, tol=1e-6).fit(X, y).decision_function(X)
    assert_allclose(NuSVC(nu=1e-8).fit(X, y).decision_function(X), want, atol=0.02)


@pytest.mark.parametrize("nu", [1e-6, 0.05, 0.5])
def test_one_class_leaves_at_most_nu_outside(nu):
    X, _ = wave(1000)
    outside = np.mean(OneClassSVM(nu=nu).fit_predict(X) == -1)
    assert nu - 0.04 <= outside <= nu


@pytest.mark.parametrize(("shape", "nu", "gamma"), [((10, 2), 0.05, "scale"), ((3, 60), 0.5, 1), ((20, 5), 0.3, 10)])
def test_rounding_puts_no_boundary_row_of_an_exact_fit_outside(shape, nu, gamma):
    for seed in range(100):
        X = np.random.default_rng(seed).normal(size=shape)
        assert np.mean(OneClassSVM(nu=nu, gamma=gamma).fit_predict(X) == -1) <= nu


def test_regression_without_support_vectors_is_constant():
    X, y = wave()
    for kernel in ("rbf", "linear", lambda A, B: A @ B.T):
        model = SVR(kernel=kernel, epsilon=100).fit(X, y)
        assert model.support_.size == 0
        assert_allclose(model.predict(X), (y.min() + y.max()) / 2)


def test_nusvc_honours_class_weight():
    X, y = blobs(100)
    rows = np.repeat(np.arange(100), 1 + 2 * y)
    options = {"nu": 0.3, "gamma": 0.5, "tol": 1e-8}
    weighted = NuSVC(class_weight={1: 3}, **options).fit(X, y)
    assert_allclose(
        weighted.decision_function(X), NuSVC(**options).fit(X[rows], y[rows]).decision_function(X), atol=1e-5
    )


@pytest.mark.parametrize("estimator", [SVC, NuSVC])
def test_probabilities_are_seeded_and_leave_the_model_alone(estimator):
    X, y = blobs(900, n_classes=3)
    first, again, other = (estimator(probability=True, random_state=seed).fit(X, y) for seed in (0, 0, 1))
    assert_array_equal(first.predict_proba(X), again.predict_proba(X))
    assert not np.array_equal(first.probA_, other.probA_)
    assert_array_equal(first.decision_function(X), estimator().fit(X, y).decision_function(X))
    assert_allclose(first.predict_proba(X).sum(axis=1), 1)
    assert_allclose(np.exp(first.predict_log_proba(X)), first.predict_proba(X))


@pytest.mark.parametrize("n_classes", [2, 5])
def test_log_loss_is_libsvms(n_classes):
    X, y = blobs(3000, n_classes=n_classes, spread=1.5)
    X, y, T, t = X[:1000], y[:1000], X[1000:], y[1000:]
    theirs = svmutil.svm_train(y, X, "-q -b 1 -g 0.1")
    want = np.array(svmutil.svm_predict([], T, theirs, "-q -b 1")[2])[:, np.argsort(theirs.get_labels())]
    got = SVC(gamma=0.1, probability=True, random_state=0).fit(X, y).predict_proba(T)
    assert -np.log(got[np.arange(len(t)), t]).mean() <= -1.02 * np.log(want[np.arange(len(t)), t]).mean()


@pytest.mark.parametrize("seed", range(12))
def test_probability_never_falls_as_the_decision_rises(seed):
    n = [2, 3, 6, 30][seed % 4]
    X, y = np.random.default_rng(seed).normal(size=(n, 20)), np.arange(n) % 2
    model = SVC(probability=True, random_state=seed).fit(X, y)
    assert (np.diff(model.predict_proba(X)[np.argsort(model.decision_function(X)), 1]) >= 0).all()


def test_sigmoid_is_the_maximum_likelihood_fit():
    rng = np.random.default_rng(0)
    sign = np.where(np.arange(300) < 100, 1.0, -1.0)
    values, target = sign + rng.normal(size=300), np.where(sign > 0, 101 / 102, 1 / 202)

    def loss(ab):
        p = 1 / (1 + np.exp(ab[0] * values + ab[1]))
        return -(target * np.log(p) + (1 - target) * np.log1p(-p)).sum()

    assert_allclose(fit_sigmoid(values, sign, np.ones(300)), minimize(loss, [0, 0]).x, rtol=1e-4)


def test_coupling_recovers_consistent_probabilities():
    p = np.array([0.1, 0.2, 0.3, 0.4])
    first, second = np.triu_indices(4, 1)
    assert_allclose(couple(np.log(p[second] / p[first])[None], 4, minimise_exactly), [p])


def test_predict_proba_needs_the_flag():
    model = SVC().fit(*blobs())
    assert not hasattr(model, "predict_proba") and not hasattr(model, "predict_log_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(blobs()[0])


@pytest.mark.parametrize("scale", [1e-4, 1e-8])
def test_tiny_targets_are_fitted_like_large_ones(scale):
    X, y = wave(300)
    for plain, tiny in (NuSVR(), NuSVR(C=scale)), (SVR(), SVR(C=scale, epsilon=0.1 * scale)):
        assert_allclose(tiny.fit(X, scale * y).predict(X) / scale, plain.fit(X, y).predict(X), atol=0.05 * np.ptp(y))
    with pytest.warns(UserWarning, match="tol is in the units of y"):
        NuSVR().fit(X, np.r_[-999, scale * y[1:]], np.arange(300) > 0)


@pytest.mark.parametrize(("n", "share"), [(2000, 0.01), (250, 0.04)])
def test_probabilities_follow_decision_values_that_barely_vary(n, share):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n, 5))
    score = X.sum(axis=1) + 0.8 * rng.normal(size=n)
    y = score > np.quantile(score, 1 - share)
    model = SVC(kernel="linear", C=1e-3, probability=True, random_state=0).fit(X, y)
    loss = -model.predict_log_proba(X)[np.arange(n), y.astype(int)].mean()
    theirs = svmutil.svm_train(y.astype(int), X, "-q -t 0 -c 1e-3 -b 1")
    chances = np.array(svmutil.svm_predict([], X, theirs, "-q -b 1")[2])
    assert loss < 1.2 * -np.log(chances[np.arange(n), (y != theirs.get_labels()[0]).astype(int)]).mean()


@pytest.mark.parametrize(
    ("options", "scale", "offset", "weight"),
    [
        ({"gamma": 5}, 1, 0, 1e-3),
        ({"gamma": 3, "nu": 0.002}, 1, 0, 1),
        ({}, 0.05, [40, -74, 0], 1),
        ({"gamma": 1e-6}, 1, 0, 1),
    ],
)
def test_outliers_are_found_when_scores_vary_by_less_than_tol(options, scale, offset, weight):
    X, new = offset + scale * np.random.default_rng(0).normal(size=(2, 1000, 3))
    usual, tight = (
        OneClassSVM(**{"nu": 0.1} | options, tol=tol).fit(X, None, np.full(1000, weight)) for tol in (1e-3, 1e-7)
    )
    assert (tight.predict(new) < 0).mean() > 0.05
    values = tight.decision_function(new)
    assert_allclose(usual.decision_function(new), values, atol=5e-3 * min(tight.offset_[0], np.ptp(values)))
