"""The same answers as LIBSVM, in the same layout as scikit-learn."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dense, wave

import kernelsvm

TYPES = ("SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR")
KERNELS = ("linear", "poly", "rbf", "sigmoid")


def data_for(name, n_classes):
    X, y = blobs(240, n_classes=n_classes) if name.endswith("SVC") else wave(240)
    order = np.argsort(y, kind="stable")  # LIBSVM numbers classes as it meets them
    return X[order] + 0.5, y[order]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", TYPES)
def test_decision_values_are_libsvms(name, kernel):
    # svmutil makes room for only one decision value per row of a NuSVC, so that gets two classes.
    X, y = data_for(name, 2 if name == "NuSVC" else 4)
    gamma = 0.01 if kernel == "sigmoid" else 0.2
    options = f"-q -s {TYPES.index(name)} -t {KERNELS.index(kernel)} -g {gamma} -r 0.2 -e 1e-7 -n 0.7"
    want = np.array(svmutil.svm_predict([], X, svmutil.svm_train(y, X, options), "-q")[2])
    model = getattr(kernelsvm, name)(kernel=kernel, gamma=gamma, coef0=0.2, tol=1e-8)
    model.set_params(**{k: v for k, v in {"nu": 0.7, "decision_function_shape": "ovo"}.items() if hasattr(model, k)})
    got = getattr(model.fit(X, y), "decision_function", model.predict)(X)
    got = -got if name == "NuSVC" else got  # with two classes, scikit-learn's sign is the opposite
    # LIBSVM keeps its kernel in float32, which sets the tolerance.
    assert_allclose(got.reshape(want.shape), want, rtol=0, atol=2e-4 * np.abs(want).max())


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("name", "n_classes"), [("SVC", 2), *((name, 4) for name in TYPES)])
def test_attributes_are_scikit_learns(name, n_classes, kernel, form):
    X, y = data_for(name, n_classes)
    order = np.random.default_rng(0).permutation(len(y))
    X, y = form(X[order]), y[order]
    params = {"kernel": kernel, "tol": 1e-8} | ({"class_weight": {0: 2}} if name == "SVC" else {})
    params |= {"nu": 0.71} if name.startswith(("Nu", "One")) else {}
    ours, theirs = (getattr(library, name)(**params).fit(X, y) for library in (kernelsvm, sklearn.svm))
    assert_array_equal(ours.support_, theirs.support_)
    names = ["support_vectors_", "n_support_", "dual_coef_", "intercept_", "shape_fit_", "fit_status_"]
    for attribute in names + [a for a in ("coef_", "classes_", "class_weight_", "offset_") if hasattr(theirs, a)]:
        got, want = getattr(ours, attribute), getattr(theirs, attribute)
        assert sp.issparse(got) == sp.issparse(want) and np.shape(got) == np.shape(want), attribute
        assert_allclose(dense(got), dense(want), atol=2e-3 * np.abs(dense(want)).max(), err_msg=attribute)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    if name.endswith("SVC"):
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
        assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("name", TYPES)
def test_parameters_and_defaults_are_scikit_learns(name):
    ours, theirs = getattr(kernelsvm, name)().get_params(), getattr(sklearn.svm, name)().get_params()
    assert set(ours) - set(theirs) <= {"max_time", "n_jobs", "warm_start", "probability"} | (
        {"n_centers", "random_state"} if name in ("SVC", "SVR") else set()
    )
    assert {key for key in theirs if ours[key] != theirs[key]} <= {"cache_size", "probability"}


@pytest.mark.parametrize("break_ties", [False, True])
def test_tied_votes_fall_as_in_scikit_learn(break_ties):
    X, y = blobs(120, d=2, n_classes=5, spread=2)
    grid = np.random.default_rng(0).uniform(-4, 4, size=(3000, 2))
    ours, theirs = (lib.SVC(tol=1e-8, C=10, break_ties=break_ties).fit(X, y) for lib in (kernelsvm, sklearn.svm))
    assert_array_equal(ours.predict(grid), theirs.predict(grid))
    assert (ours.predict(grid) == ours.decision_function(grid).argmax(axis=1)).all() == break_ties
