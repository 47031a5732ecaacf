"""Hard margins and margin geometry."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import KERNELS, blobs, coefficients, fitted_kernel, gap
from scipy.optimize import minimize, nnls
from scipy.spatial.distance import cdist
from switches import without

from kernelsvm import SVC, SVR, NotSeparableError

XOR, XOR_LABELS = np.array([[-1.0, -1], [1, 1], [-1, 1], [1, -1]]), np.array([0, 0, 1, 1])


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_three_points_by_hand(scale):
    """The nearest points are (1, 1) and (3, 3), so w = (1/2, 1/2) and b = -2."""
    X, y = scale * np.array([[3.0, 3], [4, 3], [1, 1]]), [1, 1, -1]
    model = SVC(C=np.inf, kernel="linear").fit(X, y)
    assert_allclose(model.coef_ * scale, [[0.5, 0.5]])
    assert_allclose(model.intercept_, [-2])
    assert_allclose(model.dual_coef_ * scale**2, [[-0.25, 0.25]])
    assert_allclose(model.margin_, scale * np.sqrt(2))
    assert_allclose(model.functional_margin(X, y), [1, 1.5, 1])
    assert_allclose(model.geometric_margin(X, y), scale * np.sqrt(2) * np.array([1, 1.5, 1]))
    assert_allclose(model.slack(X, [1, -1, -1]), [0, 2.5, 0], atol=1e-9)
    assert_allclose(model.fit_report_["primal_objective"], 0.25 / scale**2)


def test_xor_by_hand():
    """Under (x.z + 1)^2 every coefficient is 1/8, and f = -x1 x2."""
    model = SVC(C=np.inf, kernel="poly", degree=2, gamma=1, coef0=1).fit(XOR, XOR_LABELS)
    assert_allclose(np.abs(model.dual_coef_), 1 / 8)
    assert_allclose(model.decision_function([[2, 3], [0.5, -4]]), [-6, 2])
    assert_allclose(model.margin_, np.sqrt(2))


def test_linear_matches_a_primal_solver():
    X, y = blobs(60, d=3, spread=0.2)
    rows = (2.0 * y - 1)[:, None] * np.c_[X, np.ones(60)]
    margins = {"type": "ineq", "fun": lambda v: rows @ v - 1, "jac": lambda v: rows}
    want = minimize(lambda v: v[:3] @ v[:3] / 2, np.zeros(4), constraints=margins, method="SLSQP", tol=1e-13).x
    model = SVC(C=np.inf, kernel="linear", tol=1e-8).fit(X, y)
    assert_allclose(np.r_[model.coef_[0], model.intercept_], want, atol=1e-5)


@pytest.mark.parametrize("kernel", ["poly", "rbf", "laplacian"])
def test_kernels_match_non_negative_least_squares(kernel):
    X, y = blobs(70, d=10, spread=3)
    model = SVC(C=np.inf, kernel=kernel, coef0=1, tol=1e-8).fit(X, y)
    sign = 2.0 * y - 1
    # With the intercept known, the dual has only its bounds left.
    R = np.linalg.cholesky(fitted_kernel(model, X, X) * np.outer(sign, sign)).T
    alpha = nnls(R, np.linalg.solve(R.T, 1 - sign * model.intercept_))[0]
    assert abs(alpha @ sign) < 1e-5 * alpha.sum()
    assert_allclose(coefficients(model, 70)[0], alpha * sign, atol=1e-5 * alpha.max())
    assert_allclose(model.margin_, alpha.sum() ** -0.5, rtol=1e-6)


def test_a_very_narrow_margin():
    X = np.random.default_rng(0).uniform(-1, 1, size=(2000, 2))
    X[:4] = [[1e-4, 1], [1e-4, -1], [-1e-4, 1], [-1e-4, -1]]
    model = SVC(C=np.inf, kernel="linear").fit(X[np.abs(X[:, 0]) >= 1e-4], X[np.abs(X[:, 0]) >= 1e-4, 0] > 0)
    assert_allclose(model.margin_, 1e-4, rtol=2e-3)


def test_many_classes_and_zero_weights():
    X, y = blobs(1200, d=8, n_classes=3, spread=1.5)
    weights = np.arange(1200) % 3.0
    model = SVC(C=np.inf).fit(X, y, sample_weight=weights)
    assert gap(model, X, y, weights) <= 1.2e-3
    assert_allclose(np.nanmin(model.functional_margin(X[weights > 0], y[weights > 0]), axis=0), 1, atol=1.2e-3)


def test_xor_is_not_linearly_separable():
    with pytest.raises(NotSeparableError, match=r"'even' and 'odd' cannot be separated .* finite C"):
        SVC(C=np.inf, kernel="linear").fit(XOR, ["even", "even", "odd", "odd"])
    assert issubclass(NotSeparableError, ValueError)


@pytest.mark.parametrize("kernel", KERNELS)
def test_one_row_with_both_labels_is_never_separable(kernel):
    X, y = blobs(700, n_classes=3, spread=0.01)
    X[np.argmax(y == 1)] = X[np.argmax(y == 2)]
    with pytest.raises(NotSeparableError, match="Classes 1 and 2"):
        SVC(C=np.inf, kernel=kernel, gamma=0.05).fit(X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
def test_geometry_of_each_pair_is_that_of_its_own_model(kernel):
    X, y = blobs(150, n_classes=3)
    X = X @ X.T if kernel == "precomputed" else X
    model = SVC(kernel=kernel, gamma=0.3, tol=1e-8).fit(X, y)
    for pair, absent in enumerate([2, 1, 0]):
        rows = y != absent
        part = X[np.ix_(rows, rows)] if kernel == "precomputed" else X[rows]
        alone = SVC(kernel=kernel, gamma=0.3, tol=1e-8).fit(part, y[rows])
        assert_allclose(model.margin_[pair], alone.margin_, rtol=1e-6)
        for method in ("functional_margin", "geometric_margin", "slack"):
            values = getattr(model, method)(X, y)[:, pair]
            assert_array_equal(np.isnan(values), ~rows)
            assert_allclose(values[rows], getattr(alone, method)(part, y[rows]), atol=1e-6)


def test_unknown_label_is_refused():
    with pytest.raises(ValueError, match="label 7"):
        SVC().fit(XOR, XOR_LABELS).slack(XOR, [0, 7, 1, 1])


@pytest.mark.parametrize("kind", [SVC, SVR])
@pytest.mark.parametrize("seed", range(3))
def test_figures_of_a_float32_solve_finished_in_float64_are_those_of_its_coefficients(kind, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1500, 3))
    y = np.sign(X[:, 0] + rng.normal(size=len(X)))
    with without("small_pairs", "small_solver"):
        model = kind(kernel="poly", gamma=0.3, coef0=1, tol=1e-7).fit(X, y)
    coef, vectors = model.dual_coef_[0], model.support_vectors_
    squared_norm = coef @ (0.3 * vectors @ vectors.T + 1) ** 3 @ coef
    reward = coef @ y[model.support_] - getattr(model, "epsilon", 0) * np.abs(coef).sum()
    assert model.fit_report_["precision"] == "float32"
    assert model.fit_report_["objective"] == pytest.approx(squared_norm / 2 - reward, abs=1e-7 * squared_norm)


@pytest.mark.parametrize("kind", [SVC, SVR])
@pytest.mark.parametrize("decimals", [0, 1, 8], ids=["few points", "some repeats", "distinct"])
@pytest.mark.parametrize("C", [10, 100])
def test_the_objective_is_right_where_far_support_vectors_may_keep_their_float32_error(kind, decimals, C):
    rng = np.random.default_rng(decimals)
    X = rng.normal(size=(1900, 3)).round(decimals)
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.5 * rng.normal(size=len(X))
    y = np.sign(y) if kind is SVC else y
    model = kind(gamma=0.3, C=C).fit(X, y)
    coef, vectors = model.dual_coef_[0], model.support_vectors_
    squared_norm = coef @ np.exp(-0.3 * cdist(vectors, vectors, "sqeuclidean")) @ coef
    reward = coef @ y[model.support_] - getattr(model, "epsilon", 0) * np.abs(coef).sum()
    assert model.fit_report_["objective"] == pytest.approx(squared_norm / 2 - reward, abs=model.tol * squared_norm)
