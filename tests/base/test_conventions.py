"""What programs written for scikit-learn take for granted."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, wave
from scipy.optimize import minimize
from sklearn import metrics, model_selection, svm

import kernelsvm
from kernelsvm import SVC, SVR, KernelSearchCV, NotSeparableError

X, Y = blobs(60)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_scikit_learns_own_parameters_give_its_model(name):
    theirs = getattr(svm, name)(tol=1e-6).fit(X, Y)
    ours = getattr(kernelsvm, name)(**theirs.get_params()).fit(X, Y)
    assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-4)
    assert not hasattr(ours, "predict_proba") and not len(getattr(ours, "probA_", ()))


@pytest.mark.parametrize("scale", [1, 1e4])
def test_an_infinite_cost_gives_the_flattest_line_in_the_tube(scale):
    y = X @ [1, -2, 0, 3] + np.random.default_rng(0).uniform(-1, 1, 60)
    A = np.c_[X, np.ones(60)]
    tube = {"type": "ineq", "fun": lambda w: 1.2 + np.r_[A @ w - y, y - A @ w]}
    expected = minimize(lambda w: w[:4] @ w[:4], np.zeros(5), constraints=tube, tol=1e-12).x
    # The last row is far from the line, and has no weight.
    data = np.r_[X, X[:1]], scale * np.r_[y, 99], np.arange(61.0)[::-1]
    model = SVR(kernel="linear", C=np.inf, epsilon=1.2 * scale, tol=1e-6 * scale).fit(*data)
    assert_allclose(np.r_[model.coef_[0], model.intercept_] / scale, expected, atol=1e-4)
    with pytest.raises(NotSeparableError, match="larger epsilon"):
        model.set_params(epsilon=0.5 * scale).fit(*data)


def test_an_infinite_cost_interpolates_unless_rows_contradict():
    X, y = wave(150, d=6)
    assert np.abs(SVR(C=np.inf).fit(X, y).predict(X) - y).max() <= 0.1 + 1.2e-3
    with pytest.raises(NotSeparableError):
        SVR(C=np.inf).fit(np.r_[X, X[:1]], np.r_[y, y[0] + 1])


def test_numpys_global_seed_counts_without_a_random_state():
    def sigmoid(seed):
        np.random.seed(seed)  # noqa: NPY002
        return SVC(probability=True).fit(X, Y).probA_[0]

    assert sigmoid(3) == sigmoid(3) != sigmoid(4)


def test_parameter_columns_are_those_of_a_grid_search():
    grids = [{"kernel": ["linear"], "C": [1, 2]}, {"kernel": ["rbf"], "gamma": [0.5, 2.0], "class_weight": [None]}]
    ours = KernelSearchCV(SVC(), grids, cv=2).fit(X, Y).cv_results_
    theirs = model_selection.GridSearchCV(SVC(), grids, cv=2).fit(X, Y).cv_results_
    for key in "param_C", "param_gamma", "param_kernel", "param_class_weight":
        assert ours[key].tolist() == theirs[key].tolist() and ours[key].dtype == theirs[key].dtype
        assert_array_equal(ours[key].mask, theirs[key].mask)


def test_groups_and_weights_are_routed_to_a_nested_search():
    groups, weights, folds = np.arange(60) // 10, 1.0 + 9 * Y, model_selection.GroupKFold(2)
    with sklearn.config_context(enable_metadata_routing=True):
        weighted = SVC(gamma=0.3).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        metadata = {"groups": groups, "sample_weight": weights}
        ours, theirs = (
            model_selection.cross_val_score(
                search(weighted, {"C": [0.1, 3]}, cv=folds), X, Y, cv=folds, params=metadata
            )
            for search in (KernelSearchCV, model_selection.GridSearchCV)
        )
    assert_allclose(ours, theirs)


def test_a_scorer_without_weights_is_called_without_them():
    scorer, weights = metrics.make_scorer(lambda truth, guess: np.mean(truth == guess)), 1.0 + Y
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        search = KernelSearchCV(SVC(), {"C": [1]}, cv=2, scoring=scorer).fit(X, Y, weights)
    expected = model_selection.cross_val_score(SVC(), X, Y, cv=2, params={"sample_weight": weights})
    assert search.best_score_ == pytest.approx(expected.mean())


def test_a_notebook_shows_the_diagram_if_it_is_wanted():
    assert "SVC(C=2)" in SVC(C=2)._repr_mimebundle_(include=None)["text/html"]
    with sklearn.config_context(display="text"):
        assert SVC()._repr_mimebundle_() == {"text/plain": "SVC()"} and not hasattr(SVC(), "_repr_html_")


def test_a_precomputed_kernel_is_cut_both_ways():
    """scikit-learn before 1.6 learns this from other tags."""
    expected = model_selection.cross_val_score(SVC(kernel="linear"), X, Y, cv=2)
    for model in SVC(kernel="precomputed"), KernelSearchCV(SVC(kernel="precomputed"), {"C": [1]}, cv=2):
        assert_allclose(model_selection.cross_val_score(model, X @ X.T, Y, cv=2), expected)
