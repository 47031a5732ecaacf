"""The SVMs inside scikit-learn's machinery."""

import pickle
import pickletools

import numpy as np
import pytest
import sklearn
import sklearn.exceptions
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, kernel_matrix
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from kernelsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

EQUIVALENCE = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
OTHER_FOLDS = dict.fromkeys(EQUIVALENCE, "copies of a row fall into different folds, where a weighted row falls in one")
LOPSIDED = {"check_class_weight_classifiers": "class weights of 1000 and 0.0001 make any usual nu infeasible"}
TOO_HIGH = dict.fromkeys(EQUIVALENCE, "nu=0.5 is infeasible on this data; nu=0.3 passes")


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:NuSVC found no margin")  # one check gives many all-zero rows every label
@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (SVC(), {}),
        (SVC(kernel="linear"), {}),
        (SVC(kernel="precomputed"), {}),
        (SVC(probability=True), OTHER_FOLDS),
        (NuSVC(), LOPSIDED | TOO_HIGH),
        (NuSVC(nu=0.3), LOPSIDED),
        (SVR(), {}),
        (NuSVR(), {}),
        (OneClassSVM(), {}),
    ],
    ids=repr,
)
def test_check_estimator(estimator, expected):
    results = check_estimator(estimator, expected_failed_checks=expected)
    assert {result["check_name"] for result in results if result["status"] == "xfail"} == set(expected)


def test_feature_name_checks():
    check_dataframe_column_names_consistency("SVC", SVC())


def test_pipeline_in_a_grid_search():
    X, y = blobs(n_classes=3)
    grid = {"svc__C": [0.01, 1, 100]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), svc(tol=1e-6)), grid).fit(X, y) for svc in (SVC, sklearn.svm.SVC)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert "SVC" in ours._repr_html_()


def test_precomputed_kernels_are_split_both_ways():
    X, y = blobs()
    want = cross_val_score(SVC(gamma=0.2), X, y)
    assert_allclose(cross_val_score(SVC(kernel="precomputed"), kernel_matrix(X, X, "rbf", 0.2), y), want)


def test_calibration_wrapper():
    X, y = blobs(spread=0.3)
    assert CalibratedClassifierCV(SVC(), ensemble=False).fit(X, y).score(X, y) > 0.95


def test_metadata_routing_survives_clone():
    X, y = blobs()
    weights, everything = np.where(y == 0, 0.01, 1), [(np.arange(200), np.arange(200))]
    with sklearn.config_context(enable_metadata_routing=True):
        model = clone(SVC().set_fit_request(sample_weight="importance").set_score_request(sample_weight=False))
        done = cross_validate(model, X, y, params={"importance": weights}, cv=everything, return_estimator=True)
        with pytest.raises(ValueError, match="not explicitly set as requested"):
            cross_validate(SVC(), X, y, params={"sample_weight": weights})
    assert_array_equal(done["estimator"][0].dual_coef_, SVC().fit(X, y, weights).dual_coef_)


@pytest.mark.parametrize("estimator", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_pickles_hold_only_plain_data(estimator):
    X, y = blobs(400)
    model = estimator().fit(X, y)
    want = model.predict(X)
    saved = pickle.dumps(model)
    words = {argument for _, argument, _ in pickletools.genops(saved) if isinstance(argument, str)}
    assert {word for word in words if word.startswith("kernelsvm")} == {"kernelsvm"}
    assert_array_equal(pickle.loads(saved).predict(X), want)


def test_scikit_learns_exceptions_catch_ours():
    with pytest.raises(sklearn.exceptions.NotFittedError):
        SVC().predict([[0]])
    with pytest.warns(sklearn.exceptions.ConvergenceWarning):
        SVC(max_iter=1).fit(*blobs())


def test_repr_shows_what_differs():
    assert repr(SVC(C=2, kernel="linear")) == "SVC(C=2, kernel='linear')"
