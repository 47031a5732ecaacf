"""RidgeCV against refitting without each row, and against scikit-learn."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import KERNELS, kernel_matrix
from ridge_reference import bordered, weighted_targets
from sklearn import linear_model
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold
from switches import without

from kernelsvm import Ridge, RidgeCV
from kernelsvm.ridge._dual import inverses

ALPHAS = [1e-3, 0.3, 50.0]


def refitted_errors(K, y, alpha, weights, fit_intercept):
    errors = []
    for row in range(len(y)):
        others = np.where(np.arange(len(y)) == row, 0, weights)
        if fit_intercept:
            a, b = bordered(K, y, alpha, others)
        else:
            a, b = np.linalg.solve(others[:, None] * K + alpha * np.eye(len(y)), others * y), 0
        errors.append(y[row] - K[row] @ a - b)
    return np.sqrt(weights) * np.abs(errors)


@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed"])
@pytest.mark.parametrize("paths_off", [(), ("factored_alphas",)])
@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.integers(3, 25), st.integers(1, 30), st.booleans(), st.booleans())
def test_leave_one_out_equals_refitting(kernel, paths_off, n, d, fit_intercept, sparse):
    X, Y, weights = weighted_targets(n, d, targets=2, density=0.6)
    weights[:2] += 1
    shape = {"gamma": 0.1, "degree": 2, "coef0": 0.5}
    K = kernel_matrix(X, X, "rbf" if kernel == "precomputed" else kernel, **shape)
    data = K if kernel == "precomputed" else sp.csr_array(X) if sparse else X
    options = {"kernel": kernel, "fit_intercept": fit_intercept, **shape}
    with without(*paths_off):
        model = RidgeCV(ALPHAS, store_cv_results=True, **options).fit(data, Y, weights)
    want = np.array([[refitted_errors(K, y, alpha, weights, fit_intercept) for y in Y.T] for alpha in ALPHAS]).T
    assert_allclose(np.sqrt(model.cv_results_), want, rtol=1e-8, atol=1e-9)
    assert_allclose(model.mse_path_, (want**2).mean(axis=(0, 1)), rtol=1e-8)
    assert_allclose(model.predict(data), Ridge(model.alpha_, **options).fit(data, Y, weights).predict(data), atol=1e-8)


@pytest.mark.parametrize("n", [64, 131, 600])
def test_a_few_alphas_need_no_eigendecomposition(n, monkeypatch):
    monkeypatch.delattr(inverses, "Spectrum")
    X, Y, weights = weighted_targets(n)
    weights, shape = weights + 0.5, {"kernel": "rbf", "gamma": 0.3}
    model = RidgeCV(ALPHAS, alpha_per_target=True, store_cv_results=True, **shape).fit(X, Y, weights)
    K = kernel_matrix(X, X, **shape)
    for row in 0, n // 2, n - 1:
        for k, alpha in enumerate(ALPHAS):
            a, b = bordered(K, Y[:, 1], alpha, weights * (np.arange(n) != row))
            assert_allclose(model.cv_results_[row, 1, k], weights[row] * (Y[row, 1] - K[row] @ a - b) ** 2, rtol=1e-7)
    for target, alpha in enumerate(model.alpha_):
        assert_allclose(model.dual_coef_[:, target], bordered(K, Y[:, target], alpha, weights)[0], atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf", "gamma": 0.3}])
def test_alphas_that_share_a_fold_give_what_each_would_alone(options):
    X, Y, weights = weighted_targets(50, 30)
    alphas = np.r_[0, np.logspace(-3, 2, 24)]
    alone = [RidgeCV([alpha], cv=3, **options).fit(X, Y, weights).mse_path_[0] for alpha in alphas]
    assert_allclose(RidgeCV(alphas, cv=3, **options).fit(X, Y, weights).mse_path_, alone, rtol=1e-7)


@pytest.mark.parametrize("d", [4, 40])
def test_tiny_alphas_and_a_row_with_its_own_feature(d):
    X, Y, _ = weighted_targets(20, d)
    X[1:, 0], y = 0, Y[:, 0]
    errors = [y[i] - Ridge(0).fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]])[0] for i in range(20)]
    model = RidgeCV([1e-14], store_cv_results=True).fit(X, y)
    assert_allclose(model.cv_results_[:, 0], np.square(errors), rtol=1e-8)


@pytest.mark.parametrize("alpha_per_target", [False, True])
@pytest.mark.parametrize("d", [5, 80])
def test_attributes_match_scikit_learn(d, alpha_per_target):
    X, Y, weights = weighted_targets(d=d)
    Y[:, 0] = X[:, 0]
    options = {"alphas": ALPHAS, "alpha_per_target": alpha_per_target, "store_cv_results": True}
    for y in Y, Y[:, 1]:
        got, want = (model(**options).fit(X, y, weights + 1) for model in (RidgeCV, linear_model.RidgeCV))
        for name in "alpha_", "best_score_", "cv_results_", "coef_", "intercept_":
            assert np.shape(getattr(got, name)) == np.shape(getattr(want, name))
            assert_allclose(getattr(got, name), getattr(want, name), atol=1e-7, err_msg=name)


@pytest.mark.parametrize("cv", [4, KFold(3, shuffle=True, random_state=0)])
def test_folds_match_scikit_learn(cv):
    X, Y, _ = weighted_targets(62)
    got, want = (model(ALPHAS, cv=cv).fit(X, Y) for model in (RidgeCV, linear_model.RidgeCV))
    assert got.alpha_ == want.alpha_
    assert_allclose(got.best_score_, want.best_score_)
    assert_allclose(got.coef_, want.coef_)


@pytest.mark.parametrize("cv", [None, 4])
@pytest.mark.parametrize(
    "scoring", ["neg_mean_absolute_error", "explained_variance", get_scorer("neg_median_absolute_error")]
)
def test_scoring_matches_scikit_learn(scoring, cv):
    X, Y, _ = weighted_targets()
    options = {"scoring": scoring, "cv": cv, "gcv_mode": "svd", "store_cv_results": cv is None}
    for y, per_target in (Y, False), (Y, cv is None), (Y[:, 1], False):
        options["alpha_per_target"] = per_target
        got, want = (model(ALPHAS, **options).fit(X, y) for model in (RidgeCV, linear_model.RidgeCV))
        for name in "alpha_", "best_score_", "coef_", *["cv_results_"] * (cv is None):
            assert_allclose(getattr(got, name), getattr(want, name), atol=1e-9, err_msg=name)


def test_a_scorer_sees_each_folds_model_and_rows():
    X, Y, _ = weighted_targets()
    model = RidgeCV(ALPHAS, cv=3, scoring=lambda model, X, y: X.shape[1] - abs(model.alpha - 0.3)).fit(X, Y)
    assert (model.alpha_, model.best_score_) == (0.3, 5)


def test_a_scorer_sees_a_model_for_each_target():
    X, Y, _ = weighted_targets()
    options = {"cv": 3, "scoring": lambda model, X, y: model.score(X, y) - np.abs(model.coef_).sum() / X.shape[1]}
    together = RidgeCV(ALPHAS, alpha_per_target=True, **options).fit(X, Y)
    apart = [RidgeCV(ALPHAS, **options).fit(X, y) for y in Y.T]
    assert_allclose(together.best_score_, [model.best_score_ for model in apart])
    assert_allclose(together.mse_path_, np.mean([model.mse_path_ for model in apart], axis=0))


@pytest.mark.parametrize("cv", [None, 3])
def test_gammas_share_their_centres(cv):
    X, Y, _ = weighted_targets()
    model = RidgeCV(ALPHAS, kernel="rbf", gammas=[0.1, 0.1], n_centers=5, cv=cv, random_state=np.random.default_rng(0))
    assert_array_equal(*model.fit(X, Y).mse_path_)


@pytest.mark.parametrize("gammas", [[0.1, 1], [1, 0.1]])
def test_a_gamma_without_a_score_ranks_last(gammas):
    X, Y, _ = weighted_targets()
    model = RidgeCV(kernel="rbf", gammas=gammas, cv=3, scoring=lambda model, X, y: -1e9 if model.gamma == 1 else np.nan)
    with pytest.warns(UserWarning, match="undefined"):
        assert model.fit(X, Y).gamma_ == 1


def test_folds_may_choose_no_penalty():
    X, _, _ = weighted_targets(d=3)
    model = RidgeCV([1, 0, 0.1], cv=3).fit(X, X @ [1, -2, 3] + 4)
    assert model.alpha_ == 0
    assert_allclose(model.coef_, [1, -2, 3])


def test_the_squared_error_stands_in_for_an_undefined_score():
    X, Y, _ = weighted_targets(12)
    with pytest.warns(UserWarning, match="fold of one row"):
        model = RidgeCV([1e6, 1e-3], cv=12).fit(X, X[:, 0] + 0.01 * Y[:, 0])
    assert model.alpha_ == 1e-3
    assert_allclose(model.best_score_, RidgeCV([1e-3]).fit(X, X[:, 0] + 0.01 * Y[:, 0]).best_score_)


def test_leave_one_out_on_centres_equals_refitting_on_them():
    X, Y, weights = weighted_targets(30)
    options = {"kernel": "rbf", "gamma": 0.2, "n_centers": 8, "random_state": 0}
    model = RidgeCV(ALPHAS, store_cv_results=True, **options).fit(X, Y[:, 0], weights)
    across, among = (kernel_matrix(model.X_fit_, rows, "rbf", 0.2) for rows in (X, model.X_fit_))
    K = across.T @ np.linalg.solve(among, across)
    want = np.transpose([refitted_errors(K, Y[:, 0], alpha, weights, True) for alpha in ALPHAS])
    assert_allclose(np.sqrt(model.cv_results_), want, atol=1e-9)
    for search in model, RidgeCV(ALPHAS, cv=3, **options).fit(X, Y[:, 0], weights):
        assert_allclose(search.predict(X), Ridge(search.alpha_, **options).fit(X, Y[:, 0], weights).predict(X))


def test_the_best_gamma_wins():
    X, Y, _ = weighted_targets(d=2)
    gammas = [1e-4, 0.3, 100]
    singles = [RidgeCV(ALPHAS, kernel="rbf", gamma=gamma).fit(X, Y) for gamma in gammas]
    model = RidgeCV(ALPHAS, kernel="rbf", gammas=gammas).fit(X, Y)
    assert (model.gamma_, model.alpha_) == (0.3, singles[1].alpha_)
    assert model.best_score_ == pytest.approx(-model.mse_path_.min())
    assert_array_equal(model.mse_path_, [single.mse_path_ for single in singles])
    assert_array_equal(model.predict(X), singles[1].predict(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alphas": []}, "'alphas' parameter"),
        ({"alphas": [0, 1]}, "'alphas' parameter"),
        ({"gammas": [1]}, "has no gamma"),
        ({"scoring": "accuracy"}, "one of r2"),
        ({"cv": 1}, "'cv' parameter"),
        ({"cv": 61}, "Cannot make 61 folds"),
        ({"cv": []}, "gave no folds"),
        ({"cv": [([0], [99])]}, "row numbers"),
        ({"cv": 3, "store_cv_results": True}, "needs leave-one-out"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        RidgeCV(**options).fit(*weighted_targets())
