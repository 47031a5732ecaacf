"""to_sklearn and from_sklearn, judged by scikit-learn's own predictions on new rows."""

import copy
import pickle

import model_zoo as zoo
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from model_zoo import CLASSES, TARGET, TARGETS, WIDE, WORDS, X, saved_and_loaded
from sklearn import kernel_ridge, linear_model, svm
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelsvm as K
from kernelsvm._kernels.functions import KERNELS

pytestmark = pytest.mark.filterwarnings("ignore:The `probability` parameter:FutureWarning")

NEW = zoo.sample(200, seed=1)[0]
NOT_IN_LIBSVM = [name for name in zoo.BUILT_IN if not KERNELS[name].libsvm_name]
REFUSED = {"SVC-centres": "n_centers", "SVR-gammas": "gamma for each", "RidgeClassifier-rbf": "kernels"}
CONVERTIBLE = [
    name
    for name in zoo.MAKERS
    if name not in ("SVC-libsvm-ties", *REFUSED)
    and not (name.startswith("SVR") and name.split("-")[-1] in NOT_IN_LIBSVM)
]


def assert_same(ours, theirs, rows, probability_tolerance=0.01):
    expected = theirs.predict(rows)
    assert ours.predict(rows).shape == expected.shape
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(ours.predict(rows), expected, 1e-9, 1e-9)
    else:
        np.testing.assert_array_equal(ours.predict(rows), expected)
    for method, tolerance in {"decision_function": 1e-9, "score_samples": 1e-9}.items():
        if hasattr(ours, method):
            np.testing.assert_allclose(getattr(ours, method)(rows), getattr(theirs, method)(rows), 0, tolerance)
    assert hasattr(ours, "predict_proba") == hasattr(theirs, "predict_proba")
    if hasattr(ours, "predict_proba"):
        np.testing.assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), 0, probability_tolerance)


@pytest.mark.parametrize("name", CONVERTIBLE)
def test_to_sklearn(name):
    ours = zoo.fitted(name)
    pickled = pickle.dumps(K.to_sklearn(ours))
    assert b"kernelsvm" not in pickled
    theirs = pickle.loads(pickled)
    assert_same(ours, theirs, zoo.queries(name))
    if not isinstance(theirs, Pipeline | TransformedTargetRegressor):
        assert_same(saved_and_loaded(K.from_sklearn(theirs)), theirs, zoo.queries(name))


@pytest.mark.parametrize("name", ["SVC", "NuSVR", "OneClassSVM", "Ridge-rbf", "RidgeCV", "KernelRidge"])
def test_result_can_be_fitted_again(name):
    theirs = clone(K.to_sklearn(zoo.fitted(name))).fit(X, CLASSES)
    assert len(theirs.predict(NEW)) == len(NEW)


THEIRS = {
    "SVC": (svm.SVC(C=10, class_weight="balanced"), WORDS),
    "SVC-two": (svm.SVC(kernel="sigmoid", gamma=0.01, probability=True, random_state=0), CLASSES > 1),
    "SVC-ties": (svm.SVC(C=100, kernel="poly", degree=2), np.arange(len(X)) % 5),
    "SVC-linear": (svm.SVC(kernel="linear", break_ties=True), CLASSES),
    "NuSVC": (svm.NuSVC(nu=0.3, decision_function_shape="ovo"), CLASSES),
    "SVR": (svm.SVR(), TARGET),
    "NuSVR": (svm.NuSVR(kernel="poly", coef0=1), TARGET),
    "OneClassSVM": (svm.OneClassSVM(), None),
    "LinearSVC": (svm.LinearSVC(), WORDS),
    "LinearSVR": (svm.LinearSVR(fit_intercept=False, max_iter=10**5), TARGET),
    "RidgeClassifier": (linear_model.RidgeClassifier(), CLASSES > 1),
    "RidgeClassifierCV": (linear_model.RidgeClassifierCV(), WORDS),
    "Ridge": (linear_model.Ridge(max_iter=500), TARGETS),
    "Ridge-origin": (linear_model.Ridge(fit_intercept=False), TARGETS),
    "Ridge-column": (linear_model.Ridge(), TARGET[:, None]),
    "RidgeCV": (linear_model.RidgeCV(), TARGET),
    **{
        f"KernelRidge-{kernel}": (kernel_ridge.KernelRidge(kernel=kernel), TARGETS if len(kernel) % 2 else TARGET)
        for kernel in ("linear", "polynomial", "rbf", "laplacian", "cosine")
    },
}


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", THEIRS)
def test_from_sklearn(name, sparse):
    estimator, y = THEIRS[name]
    theirs = clone(estimator).fit(sp.csr_matrix(WIDE) if sparse else X, y)
    ours, rows = saved_and_loaded(K.from_sklearn(theirs)), zoo.widen(NEW) if sparse else NEW
    assert_same(ours, theirs, rows)
    assert_same(ours, K.to_sklearn(ours), rows)


def test_probabilities_of_many_classes_are_exactly_scikit_learns():
    theirs = svm.SVC(probability=True, random_state=0).fit(X, CLASSES)
    assert_same(K.from_sklearn(theirs), theirs, NEW, probability_tolerance=1e-9)


@pytest.mark.parametrize("name", ["SVC", "SVR", "KernelRidge"])
def test_precomputed(name):
    gram, new = X @ X.T, NEW @ X.T
    ours = getattr(K, name)(kernel="precomputed").fit(gram, CLASSES)
    assert_same(ours, K.to_sklearn(ours), new)
    theirs = getattr(svm, name, kernel_ridge.KernelRidge)(kernel="precomputed").fit(gram, CLASSES)
    assert_same(K.from_sklearn(theirs), theirs, new)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("estimator", [K.SVC(), K.Ridge(kernel="rbf")], ids=repr)
def test_feature_names(estimator):
    frame = pd.DataFrame(X, columns=list("abcde"))
    ours = estimator.fit(frame, CLASSES)
    theirs = K.to_sklearn(ours)
    assert_same(ours, theirs, frame)
    with pytest.raises(ValueError, match="feature names"):
        theirs.predict(frame[list("badce")])
    assert K.from_sklearn(svm.SVR().fit(frame, TARGET)).feature_names_in_.tolist() == list("abcde")


def test_pipelines_and_searches():
    search = GridSearchCV(make_pipeline(StandardScaler(), svm.SVC()), {"svc__C": [1, 10]}, cv=2).fit(X, WORDS)
    ours = K.from_sklearn(search)
    assert type(ours[-1]) is K.SVC and type(search.best_estimator_[-1]) is svm.SVC
    assert_same(ours, search, NEW)
    assert type(K.to_sklearn(ours)[-1]) is svm.SVC
    assert_same(ours, K.to_sklearn(ours), NEW)


@pytest.mark.parametrize("scaled", [False, True])
def test_scikit_learns_search_around_our_estimator(scaled):
    estimator, name = (make_pipeline(StandardScaler(), K.SVC()), "svc__C") if scaled else (K.SVC(), "C")
    search = GridSearchCV(estimator, {name: [1, 10]}, cv=2).fit(X, WORDS)
    assert_same(search, K.to_sklearn(search), NEW)
    if scaled:
        with pytest.raises(ValueError, match=r"got a Pipeline\. Pass its last step"):
            K.Predictor(search)
    else:
        assert K.Predictor(search).predict_one(NEW[0]) == search.predict(NEW[:1])[0]


def test_no_arrays_are_shared():
    ours = copy.deepcopy(zoo.fitted("SVR-rbf"))
    expected, theirs = ours.predict(NEW), K.to_sklearn(ours)
    back = K.from_sklearn(theirs)
    for array in theirs.support_vectors_, theirs._dual_coef_, theirs._intercept_, theirs.dual_coef_, theirs.intercept_:
        array[:] = 0
    np.testing.assert_array_equal(ours.predict(NEW), expected)
    np.testing.assert_allclose(back.predict(NEW), expected)


def test_order_of_ties_is_not_lost_in_silence():
    with pytest.warns(UserWarning, match="tied vote"):
        K.to_sklearn(zoo.fitted("SVC-libsvm-ties"))


@pytest.mark.parametrize(
    ("convert", "model", "message"),
    [
        *((K.to_sklearn, K.SVR(kernel=name).fit(X, TARGET), f"SVR.*the {name} kernel") for name in NOT_IN_LIBSVM),
        *((K.to_sklearn, zoo.fitted(name), message) for name, message in REFUSED.items()),
        (K.to_sklearn, K.SVC(kernel=np.inner).fit(X, CLASSES), "callable kernel"),
        (K.to_sklearn, K.SVR(epsilon=100).fit(X, TARGET), "without support vectors"),
        (K.to_sklearn, K.RidgeClassifier().fit(X, X[:, :3] > 1), "multilabel"),
        (K.to_sklearn, K.SVC(), "not fitted"),
        (K.to_sklearn, svm.SVC(), "takes a fitted kernelsvm estimator"),
        (K.from_sklearn, svm.SVC(), "not fitted"),
        (K.from_sklearn, K.SVC(), "cannot convert a kernelsvm.SVC"),
        (K.from_sklearn, linear_model.Lasso(), "Lasso"),
        (K.from_sklearn, svm.SVC(kernel=np.inner).fit(X, CLASSES), "callable"),
        (K.from_sklearn, kernel_ridge.KernelRidge(100, kernel="poly", degree=1.5).fit(X, TARGET), "degree"),
        (K.from_sklearn, svm.SVC().fit(X, CLASSES, sample_weight=CLASSES != 1), "no weight"),
    ],
)
def test_refusals(convert, model, message):
    with pytest.raises(ValueError, match=message):
        convert(model)


@pytest.mark.parametrize(("name", "method"), [("SVC", "_dense_decision_function"), ("SVR", "_dense_predict")])
def test_a_change_in_scikit_learn_is_noticed(name, method, monkeypatch):
    ours, theirs = (getattr(library, name)().fit(X, CLASSES) for library in (K, svm))
    original = getattr(type(theirs), method)
    monkeypatch.setattr(type(theirs), method, lambda self, rows: original(self, rows) + 1e-3)
    for convert, model in (K.to_sklearn, ours), (K.from_sklearn, theirs):
        with pytest.raises(ValueError, match="differs from the original"):
            convert(model)
