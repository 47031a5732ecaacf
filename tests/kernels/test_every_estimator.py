"""Every kernel, through each way that users reach one."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import ALL_KERNELS, KERNELS, blobs, gap, kernel_matrix, suited
from sklearn.model_selection import GridSearchCV, KFold

import kernelsvm
from kernelsvm import SVC, SVR, KernelRidge, KernelSearchCV, NuSVC, NuSVR, OneClassSVM, Ridge, RidgeCV
from kernelsvm._cli import main

FIELD_KERNELS = [name for name in ALL_KERNELS if name not in KERNELS]


def problem(kernel, sparse=False, n=350):
    X, y = blobs(n, d=60 if sparse else 5, spread=2)
    return suited(sp.csr_array(X * (np.abs(X) > 3)) if sparse else X, kernel), y


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kernel", FIELD_KERNELS)
def test_fits_are_optimal(kernel, sparse):
    X, y = problem(kernel, sparse)
    K = kernel_matrix(X, X, kernel, 0.02)
    for kind in SVC, NuSVC, SVR, NuSVR, OneClassSVM:
        assert gap(kind(kernel=kernel, gamma=0.02).fit(X, y), X, y) <= 1.1e-3
    want = K @ np.linalg.solve(K + np.eye(len(y)), y)
    options = {"kernel": kernel, "gamma": 0.02, "fit_intercept": False}
    for model in (
        KernelRidge(kernel=kernel, gamma=0.02),
        Ridge(solver="cg", **options),
        Ridge(n_centers=len(y), **options),
        RidgeCV([1.0], **options),
    ):
        assert_allclose(model.fit(X, y).predict(X), want, atol=1e-5)


@pytest.mark.parametrize("kernel", FIELD_KERNELS)
def test_search(kernel):
    X, y = problem(kernel, n=90)
    model, grid = SVC(kernel=kernel, gamma=0.1, tol=1e-6), {"C": [0.3, 3]}
    ours, theirs = (kind(model, grid, cv=KFold(3)).fit(X, y) for kind in (KernelSearchCV, GridSearchCV))
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert KernelSearchCV(model, cv=KFold(3)).fit(X, y).best_score_ >= ours.best_score_ - 0.05


@pytest.mark.parametrize("kernel", FIELD_KERNELS)
def test_command_line_and_model_files(kernel, tmp_path):
    X, y = problem(kernel, n=60)
    data, saved = str(tmp_path / "data"), str(tmp_path / "model")
    kernelsvm.dump_svmlight_file(X, y, data, zero_based=False)
    assert not main(["train", "-q", "-t", kernel, "-g", "0.1", "-e", "1e-8", data, saved])
    model, want = kernelsvm.load_model(saved), SVC(kernel=kernel, gamma=0.1, tol=1e-8).fit(X, y)
    assert_allclose(model.decision_function(X), want.decision_function(X), atol=1e-6)
    assert_array_equal(pickle.loads(pickle.dumps(want)).decision_function(X), want.decision_function(X))
    with pytest.raises(ValueError, match=kernel):
        kernelsvm.dump_libsvm_model(want, saved)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("kernel", ["chi2", "intersection"])
@pytest.mark.parametrize("model", [SVC(), Ridge(), Ridge(n_centers=5, random_state=0)])
def test_negative_values_are_refused(model, kernel, form):
    X, y = problem(kernel, n=40)
    bad = X.copy()
    bad[7, 3] = -0.5
    model.set_params(kernel=kernel).fit(X, y)
    for call in (lambda: model.fit(form(bad), y), lambda: model.predict(form(bad)), lambda: model.predict(bad[7:8])):
        with pytest.raises(ValueError, match=rf"{kernel} kernel cannot take them, but X has -0.5 in column 3"):
            call()
