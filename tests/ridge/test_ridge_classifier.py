"""RidgeClassifier and RidgeClassifierCV against scikit-learn, and against Ridge on 1 and -1."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from ridge_reference import weighted_targets
from sklearn import linear_model, metrics
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator

from kernelsvm import Ridge, RidgeClassifier, RidgeClassifierCV

X, Y, WEIGHTS = weighted_targets()
LABELS = {"two": np.where(Y[:, 0] > 2, "yes", "no"), "three": 5 * Y.argmax(axis=1), "multilabel": (Y > 2).astype(int)}
ALPHAS = [0.01, 10.0, 1000.0]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("model", [RidgeClassifier(), RidgeClassifier(kernel="rbf"), RidgeClassifierCV()], ids=repr)
def test_scikit_learn_checks(model):
    check_estimator(model)


@pytest.mark.parametrize(
    ("labels", "class_weight"), [("two", {"no": 3}), ("three", None), ("three", {5: 0.2}), ("multilabel", None)]
)
@pytest.mark.parametrize(
    ("kind", "options"), [(RidgeClassifier, {}), (RidgeClassifierCV, {"alphas": ALPHAS, "store_cv_results": True})]
)
def test_matches_scikit_learn(kind, options, labels, class_weight):
    y, weights = LABELS[labels], WEIGHTS + 1
    got = kind(class_weight=class_weight, **options).fit(sp.csr_array(X), y, weights)
    want = getattr(linear_model, kind.__name__)(class_weight=class_weight, **options).fit(X, y, weights)
    for name in "intercept_", *(("alpha_", "best_score_", "cv_results_") if options else ()):
        assert_allclose(getattr(got, name), getattr(want, name), atol=1e-9)
    assert_allclose(got.coef_, np.squeeze(want.coef_), atol=1e-9)
    assert_allclose(got.decision_function(X), want.decision_function(X), atol=1e-9)
    assert_array_equal(got.classes_, want.classes_)
    assert_array_equal(got.predict(X), want.predict(X))
    assert got.score(X, y, weights) == pytest.approx(want.score(X, y, weights))


@pytest.mark.parametrize("n_centers", [None, 20])
def test_a_kernel_classifier_is_ridge_on_signs(n_centers):
    y, options = LABELS["three"], {"kernel": "rbf", "gamma": 0.2, "n_centers": n_centers, "random_state": 0}
    model = RidgeClassifier(class_weight="balanced", **options).fit(X, y)
    is_own = y[:, None] == [0, 5, 10]
    want = Ridge(**options).fit(X, 2.0 * is_own - 1, is_own @ (20 / is_own.sum(axis=0))).predict(X)
    assert_allclose(model.decision_function(X), want, atol=1e-12)
    assert_array_equal(model.predict(X), 5 * want.argmax(axis=1))


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(
    ("scoring", "method", "measure"),
    [("accuracy", "predict", metrics.accuracy_score), ("roc_auc", "decision_function", metrics.roc_auc_score)],
)
def test_leave_one_out_scores_the_labels(scoring, method, measure, is_named):
    y = LABELS["two"]
    model = RidgeClassifierCV(ALPHAS, scoring=scoring if is_named else metrics.get_scorer(scoring)).fit(X, y)
    want = [measure(y, cross_val_predict(RidgeClassifier(a), X, y, cv=LeaveOneOut(), method=method)) for a in ALPHAS]
    assert (model.alpha_, model.best_score_) == pytest.approx((ALPHAS[np.argmax(want)], max(want)))


@pytest.mark.parametrize("labels", LABELS)
def test_folds_match_a_grid_search(labels):
    model = RidgeClassifierCV(ALPHAS, cv=3).fit(X, LABELS[labels])
    search = GridSearchCV(linear_model.RidgeClassifier(), {"alpha": ALPHAS}, cv=3).fit(X, LABELS[labels])
    assert (model.alpha_, model.best_score_) == pytest.approx((search.best_params_["alpha"], search.best_score_))


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (RidgeClassifier(), np.zeros(60), "1 class"),
        (RidgeClassifier(), Y[:, 0], "continuous"),
        (RidgeClassifier(), Y, "only 0 and 1"),
        (RidgeClassifier(class_weight="even"), LABELS["two"], "'class_weight' parameter"),
        (RidgeClassifier(class_weight={"no": 0, "yes": 0}), LABELS["two"], "nothing to fit"),
        (RidgeClassifier(class_weight="balanced"), LABELS["multilabel"], "one label per row"),
        (RidgeClassifierCV(scoring="f1_macro"), LABELS["multilabel"], "multilabel"),
        (RidgeClassifierCV(scoring="r2"), LABELS["two"], "one of accuracy"),
    ],
)
def test_bad_input(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
