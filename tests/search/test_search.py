"""KernelSearchCV against GridSearchCV, which fits every candidate from nothing."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import kernel_matrix
from sklearn import model_selection, svm
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from kernelsvm import (
    SVC,
    SVR,
    ConvergenceWarning,
    KernelSearchCV,
    NotFittedError,
    NuSVC,
    NuSVR,
    OneClassSVM,
    Ridge,
    RidgeCV,
)
from kernelsvm._base.folds import make_folds
from kernelsvm._base.scoring import FOR_LABELS, FOR_NUMBERS
from kernelsvm._search import _cross_validation, _fold_predictions

TOL = 1e-7
GRID = {"C": [10, 0.5, 2], "gamma": [0.1, "scale"]}  # with a smaller C, the intercept may not be unique


@pytest.fixture(params=["compiled loop", "full solver"])
def either_solver(request, monkeypatch):
    if request.param == "full solver":
        monkeypatch.setattr(_cross_validation, "has_small_pairs", lambda bundle: False)


def blobs(n_classes=2, n=90):
    rng = np.random.default_rng(0)
    y = rng.choice(n_classes, n, p=np.arange(2, n_classes + 2) / np.arange(2, n_classes + 2).sum())
    return rng.normal(size=(n_classes, 4))[y] + rng.normal(size=(n, 4)), y


def wave(n=90):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (n, 2))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] / 2 + 0.1 * rng.normal(size=n)


def assert_like_grid_search(estimator, grid, X, y, peer=None, fit=None, cv=3, **options):
    if fit and "sample_weight" in fit and sklearn.__version__.startswith("1.6."):
        pytest.skip("GridSearchCV weights its scores only from scikit-learn 1.7.")
    ours = KernelSearchCV(estimator, grid, cv=cv, **options).fit(X, y, **fit or {})
    with warnings.catch_warnings(action="ignore"):
        theirs = GridSearchCV(peer or estimator, grid, cv=cv, **options).fit(X, y, **fit or {})
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for name in (name for name in theirs.cv_results_ if name.endswith("test_score") and "rank" not in name):
        assert_allclose(ours.cv_results_[name], theirs.cv_results_[name], atol=1e-4, err_msg=name)
    return ours, theirs


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3}])
@pytest.mark.usefixtures("either_solver")
def test_same_search_as_scikit_learn(n_classes, class_weight):
    X, y = blobs(n_classes)
    params = {"tol": TOL, "class_weight": class_weight}
    ours, theirs = assert_like_grid_search(SVC(**params), GRID, X, y, svm.SVC(**params))
    assert (ours.best_params_, ours.best_index_, ours.n_splits_) == (theirs.best_params_, theirs.best_index_, 3)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert_array_equal(ours.cv_results_["rank_test_score"], theirs.cv_results_["rank_test_score"])
    assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X))


def test_many_small_classes_go_through_the_compiled_loop(monkeypatch):
    monkeypatch.delattr(_cross_validation, "solve_bundle")
    X, y = blobs(9, n=200)
    fit = {"sample_weight": 1.0 + np.arange(200) % 3}
    assert_like_grid_search(SVC(tol=TOL), GRID | {"gamma": [0.1]}, X, y, svm.SVC(tol=TOL), fit)


@pytest.mark.parametrize(
    ("estimator", "grid", "data"),
    [
        (SVR(tol=TOL), {"C": [0.1, 10], "epsilon": [0.01, 0.3], "gamma": [0.5]}, wave()),
        (SVR(tol=1e-5, gamma=1), {"C": [0.1, 1, 10]}, wave(600)),
        (NuSVR(tol=TOL), {"C": [0.1, 10], "nu": [0.2, 0.7], "gamma": [0.5]}, wave()),
        (NuSVC(tol=TOL), {"nu": [0.1, 0.3], "gamma": [0.5, "scale"]}, blobs(3)),
        (SVC(tol=TOL, gamma=2), {"C": [1, np.inf, np.inf], "break_ties": [True, False]}, blobs(4)),
        (SVC(tol=TOL), [{"kernel": ["linear"], "C": [0.1, 1]}, {"kernel": ["poly"], "degree": [2, 3]}, {}], blobs(3)),
        (SVC(tol=TOL, kernel=kernel_matrix), {"C": [1, 5], "class_weight": [None, {0: 4}]}, blobs(3)),
        (SVC(tol=TOL, kernel="precomputed"), {"C": [1, 5]}, (kernel_matrix(*[blobs(3)[0]] * 2), blobs(3)[1])),
        (SVC(tol=TOL), {"kernel": ["linear", "rbf"]}, (sp.random(90, 200, 0.1, "csr", random_state=0), blobs()[1])),
    ],
)
@pytest.mark.usefixtures("either_solver")
def test_every_formulation_and_kernel(estimator, grid, data):
    assert_like_grid_search(estimator, grid, *data)


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_one_class(scoring):
    X, y = blobs()
    assert_like_grid_search(OneClassSVM(tol=TOL, gamma=0.2), {"nu": [0.1, 0.5]}, X, 2 * y - 1, scoring=scoring)


@pytest.mark.parametrize("n", [60, 100, 140])
@pytest.mark.usefixtures("either_solver")
def test_same_intercept_when_every_coefficient_is_at_its_bound(n):
    def intercepts(model, X, y):
        return np.abs(model.intercept_).sum()

    estimator = SVC(tol=TOL, gamma=0.1, class_weight="balanced")
    assert_like_grid_search(estimator, {"C": [0.001, 0.007, 0.03]}, *blobs(3, n), scoring=intercepts)


def test_one_class_without_labels():
    def mean_score(model, X):
        return model.score_samples(X).mean()

    assert_like_grid_search(OneClassSVM(tol=TOL), {"nu": [0.1, 0.5]}, blobs()[0], None, scoring=mean_score)


@pytest.mark.parametrize("name", [*FOR_LABELS, *FOR_NUMBERS])
@pytest.mark.usefixtures("either_solver")
def test_named_scores_with_weights(name):
    estimator, (X, y) = (SVR, wave()) if name in FOR_NUMBERS else (SVC, blobs(2 if FOR_LABELS[name].binary else 3))
    weights = np.random.default_rng(1).integers(4, size=len(y))
    ours, _ = assert_like_grid_search(
        estimator(tol=TOL), {"C": [0.03, 3]}, X, y, fit={"sample_weight": weights}, scoring=name, cv=2
    )
    assert ours.score(X, y) == pytest.approx(get_scorer(name)(ours.best_estimator_, X, y))


@pytest.mark.parametrize(("scoring", "probability"), [("f1_macro", False), ("neg_log_loss", True)])
@pytest.mark.usefixtures("either_solver")
def test_callable_scorer_on_a_data_frame(scoring, probability):
    X, y = blobs(3)
    X, y = pd.DataFrame(X, columns=list("abcd")), pd.Series(np.array(["x", "y", "z"])[y])
    estimator = SVC(tol=TOL, gamma=0.2, probability=probability, random_state=0)
    with warnings.catch_warnings(action="error"):
        ours, _ = assert_like_grid_search(estimator, {"C": [1, 10]}, X, y, scoring=get_scorer(scoring))
    assert hasattr(ours, "predict_proba") == probability


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from("dacb"), min_size=17, max_size=60), st.integers(2, 5), st.booleans())
def test_integer_folds_are_scikit_learns(labels, k, stratify):
    y = np.array(labels)
    with warnings.catch_warnings(action="ignore"):
        theirs = list(model_selection.check_cv(k, y, classifier=stratify).split(y, y))
        np.testing.assert_equal([tuple(fold) for fold in make_folds(k, y, y, None, len(y), stratify)], theirs)


@pytest.mark.usefixtures("either_solver")
def test_unusual_folds():
    X, y = blobs(3)
    rows, rng = np.arange(len(y)), np.random.default_rng(0)
    repeats, lacks_a_class = (rng.choice(70, 150), rows[70:]), (rows[y > 0], rows[::2])
    cv = [repeats, lacks_a_class, (rows[:25], rows[25:]), (rows % 3 > 0, rows % 3 == 0), (rows[20:] - 90, [0, 0, 1])]
    assert_like_grid_search(SVC(tol=TOL, class_weight="balanced"), GRID, X, y, cv=cv)
    groups = {"groups": rows % 7}
    assert_like_grid_search(SVC(tol=TOL), {"C": [1]}, X, y, cv=model_selection.GroupKFold(3), fit=groups)


@pytest.mark.parametrize("coefficients", [1, 2000])
@pytest.mark.usefixtures("either_solver")
def test_little_memory_and_threads_change_nothing(monkeypatch, coefficients):
    X, y = blobs(3)
    roomy = KernelSearchCV(SVC(tol=TOL), GRID, n_jobs=1).fit(X, y)
    monkeypatch.setattr(_cross_validation, "WAVE_COEFFICIENTS", coefficients)
    monkeypatch.setattr(_fold_predictions, "SLAB_ENTRIES", 50)
    tight = KernelSearchCV(SVC(tol=TOL, cache_size=0.5), GRID, n_jobs=3).fit(X, y)
    assert_array_equal(tight.cv_results_["mean_test_score"], roomy.cv_results_["mean_test_score"])


def test_failed_fits_score_nan():
    X, y = blobs()
    with pytest.warns(UserWarning, match="3 of 6 fits failed.*nu is infeasible"):
        ours, _ = assert_like_grid_search(NuSVC(tol=TOL), {"nu": [0.99, 0.3]}, X, y)
    assert ours.cv_results_["rank_test_score"].tolist() == [2, 1]
    with pytest.raises(ValueError, match=r"No candidate.*no hard margin"):
        KernelSearchCV(SVC(kernel="linear"), {"C": [np.inf]}).fit(np.vstack([X, X]), np.r_[y, 1 - y])


def test_one_warning_for_all_unconverged_fits():
    with pytest.warns(ConvergenceWarning, match="5 of 10 fits.*'max_iter': 2") as caught:
        KernelSearchCV(SVC(), {"max_iter": [-1, 2]}, refit=False).fit(*blobs())
    assert len(caught) == 1


@pytest.mark.parametrize("labels", [(0, 1), (1, 2), (-1, 1), (False, True)])
def test_average_precision_is_that_of_the_class_one(labels):
    X, y = blobs(2)
    y = np.array(labels)[(np.unique(y, return_inverse=True)[1] + (np.arange(len(y)) % 5 == 0)) % 2]
    rows = np.arange(len(y))
    # The last fold tests only rows of the class 1.
    folds = [(rows[::2], rows[1::2]), (rows[1::2], rows[::2][y[::2] == 1])]
    ours, theirs = (
        search(SVC(tol=TOL), {"C": [1]}, cv=folds, scoring="average_precision").fit(X, y)
        for search in (KernelSearchCV, GridSearchCV)
    )
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


def test_an_outlier_detector_is_scored_on_outliers_alone():
    X, y = blobs()
    search = KernelSearchCV(OneClassSVM(), {"nu": [0.1]}, scoring="f1").fit(X, 2 * y - 1)
    assert search.score(X, np.full(len(X), -1)) == 0


def test_score_refuses_targets_that_do_not_suit_the_model():
    X, y = wave(30)
    with pytest.raises(ValueError, match="predictions have shape"):
        KernelSearchCV(Ridge(), {"alpha": [1]}).fit(X, np.c_[y, -y]).score(X[:2], y[:2])
    with pytest.raises(ValueError, match="for two classes, but y has 3"):
        KernelSearchCV(SVC(), {"C": [1]}, scoring="roc_auc").fit(X, y > 0).score(X, np.arange(30) % 3)


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
@pytest.mark.parametrize(("estimator", "name"), [(Ridge, "alpha"), (SVR, "C")])
def test_each_fit_has_a_copy_of_the_generator(make, estimator, name):
    generator = make(0)
    search = KernelSearchCV(estimator(kernel="rbf", n_centers=5, random_state=generator), {name: [1, 1]})
    first, second = search.fit(*wave(60)).cv_results_["mean_test_score"]
    assert first == second
    assert generator.random() == make(0).random()


def test_last_step_of_a_pipeline_with_progress(capsys):
    X, y = blobs()
    pipeline = make_pipeline(StandardScaler(), KernelSearchCV(SVC(), GRID, verbose=True)).fit(X, y)
    assert pipeline.score(X, y) == np.mean(pipeline.predict(X) == y) > 0.7
    assert "#] 30/30 fits" in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": svm.SVC()}, "kernelsvm's SVC"),
        ({"param_grid": {"c": [1]}}, "Invalid parameter 'c'"),
        ({"param_grid": {"C": 1}}, "list of one or more"),
        ({"param_grid": {"C": [1, -1]}}, "'C' parameter"),
        ({"param_grid": {"C": range(1, 9999), "gamma": range(9999)}}, "the limit is"),
        ({"param_grid": {"kernel": ["precomputed"]}}, "precomputed"),
        ({"cv": 1}, "at least 2"),
        ({"cv": 80}, "largest class"),
        ({"cv": []}, "no folds"),
        ({"cv": [([0, 900], [1])]}, "row numbers"),
        ({"cv": [([0, 1], [])]}, "empty"),
        ({"scoring": "r2"}, "one of accuracy"),
        ({"scoring": "roc_auc"}, "two classes"),
        ({"scoring": lambda model, X, y: {"a": 1}}, "one number"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        KernelSearchCV(**{"estimator": SVC(), "param_grid": {"C": [1]}} | options).fit(*blobs(3))


def test_no_model_without_refit():
    X, y = blobs()
    with pytest.raises(NotFittedError, match="refit=False"):
        KernelSearchCV(SVC(), GRID).fit(X, y).set_params(refit=False).fit(X, y).predict(X)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", [SVC(tol=1e-10), SVR(tol=1e-10)])  # the checks compare to seven digits
def test_check_estimator(estimator):
    check_estimator(KernelSearchCV(estimator, {"C": [1, 10]}, cv=2))


def test_scikit_learn_is_not_imported():
    fit = "k.KernelSearchCV(k.SVC(), cv=2).fit([[0], [1], [2], [3]], [0, 0, 1, 1])"
    subprocess.run(
        [sys.executable, "-c", f"import sys, kernelsvm as k; {fit}; assert 'sklearn' not in sys.modules"], check=True
    )


def cosines(A, B):
    A, B = (np.asarray(M, dtype=np.float64) for M in (A, B))
    return (A / np.linalg.norm(A, axis=1)[:, None]) @ (B / np.linalg.norm(B, axis=1)[:, None]).T


@pytest.mark.parametrize("base", ["rbf", cosines])
@pytest.mark.parametrize("kind", [SVC, Ridge])
@pytest.mark.parametrize(
    "form", [np.uint8, np.int64, np.float16, np.asfortranarray, pd.DataFrame], ids=lambda form: form.__name__
)
def test_each_kernel_of_a_mixed_grid_gets_x_in_its_own_form(base, kind, form):
    X, y = blobs()
    X, grid = form(np.round(10 * X + 60)), {"kernel": ["rbf", cosines, "laplacian", "linear"]}
    ours, theirs = (search(kind(kernel=base, tol=TOL), grid).fit(X, y) for search in (KernelSearchCV, GridSearchCV))
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=1e-6)


def test_callables_in_the_grid_get_rows_that_the_default_kernel_would_refuse():
    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A], float)

    words, y = ["abc", "xyz", "abd", "xyw", "bcd", "wyz", "acd", "wxz"], [0, 1] * 4
    assert KernelSearchCV(SVC(), {"kernel": [shared_letters]}, cv=2).fit(words, y).best_score_ == 1
    with pytest.warns(Warning, match="array of numbers"):
        search = KernelSearchCV(SVC(), {"kernel": [shared_letters, "rbf"]}, cv=2).fit(words, y)
    assert_array_equal(search.cv_results_["mean_test_score"], [1, np.nan])


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize(
    "make",
    [
        lambda scorer: KernelSearchCV(SVR(), {"C": [1, 2]}, scoring=scorer),
        lambda scorer: KernelSearchCV(Ridge(), {"alpha": [1, 2]}, scoring=scorer),
        lambda scorer: RidgeCV(cv=5, scoring=scorer),
    ],
)
def test_a_scorer_gets_the_rows_of_a_data_frame(library, make):
    X, y = wave()
    frame, seen = pytest.importorskip(library).DataFrame({"a": X[:, 0], "b": y}), []

    def scorer(model, rows, targets):
        assert_array_equal(rows["b"], targets)
        seen.append(list(model.feature_names_in_))
        return model.score(rows, targets)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        make(scorer).fit(frame, y)
    assert seen
    assert all(names == ["a", "b"] for names in seen)


def test_ridge_cv_shows_a_scorer_the_parameters_of_the_candidate():
    seen = set()

    def scorer(model, X, y):
        seen.add((model.alpha, model.gamma, model.fit_intercept))
        return 0

    RidgeCV([1, 2], kernel="rbf", gammas=[3, 4], fit_intercept=False, cv=2, scoring=scorer).fit(*wave())
    assert seen == {(1, 3, False), (2, 3, False), (1, 4, False), (2, 4, False)}


@pytest.mark.parametrize("scoring", FOR_NUMBERS)
def test_ridge_is_searched_on_several_targets(scoring):
    X, y = wave()
    Y, grid = np.column_stack([y, 5 * X[:, 0] ** 2]), {"alpha": [0.1, 1], "kernel": ["linear", "rbf"]}
    ours, theirs = (search(Ridge(), grid, scoring=scoring).fit(X, Y) for search in (KernelSearchCV, GridSearchCV))
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert ours.score(X, Y) == pytest.approx(theirs.score(X, Y))
    assert KernelSearchCV(Ridge(), scoring=scoring).fit(X, Y).predict(X).shape == Y.shape
