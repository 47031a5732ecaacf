"""Every kernel, through each way that users reach one."""

import importlib.util
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import ALL_KERNELS, KERNELS, blobs, dense, gap, kernel_matrix, suited
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

import kernelsvm
from kernelsvm import SVC, SVR, KernelRidge, KernelSearchCV, NuSVC, NuSVR, OneClassSVM, Ridge, RidgeCV
from kernelsvm._cli import main

pytestmark = pytest.mark.usefixtures("full_solver")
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


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def saved_and_loaded(model, folder):
    kernelsvm.save_model(model, folder / "model")
    return kernelsvm.load_model(folder / "model")


MODELS = [
    SVC(tol=1e-9),
    SVR(tol=1e-9),
    OneClassSVM(tol=1e-9),
    SVC(n_centers=20, random_state=0, tol=1e-9),
    Ridge(),
    Ridge(n_centers=20, random_state=0),
    RidgeCV(),
    RidgeCV(cv=3),
]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("model", [*MODELS, KernelRidge()], ids=repr)
def test_a_gamma_for_each_feature_is_a_scaling(model, sparse, tmp_path):
    X, y = problem("matern32", sparse, n=80)
    gammas = np.linspace(0, 0.05, X.shape[1])
    scaled = dense(X) * np.sqrt(gammas)
    want = outputs(clone(model).set_params(kernel="matern32", gamma=1.0).fit(scaled, y), scaled)
    model = saved_and_loaded(clone(model).set_params(kernel="matern32", gamma=gammas).fit(X, y), tmp_path)
    assert_allclose(outputs(model, X), want, atol=1e-6)
    assert_array_equal(model.gamma_, gammas)


def test_gammas_for_each_feature_in_a_search_and_on_dask():
    da, fit = pytest.importorskip("dask.array"), pytest.importorskip("kernelsvm.dask").fit
    X = np.random.default_rng(0).normal(size=(200, 3))
    y, choices = X[:, 1] > 0, [np.array([1.0, 0, 1]), np.array([0, 1.0, 0])]
    search = KernelSearchCV(SVC(tol=1e-8), {"gamma": choices, "C": [1]}, cv=3).fit(X, y)
    assert_array_equal(search.best_estimator_.gamma_, choices[1])
    on_dask = fit(SVC(gamma=choices[1], tol=1e-8), da.from_array(X, chunks=(50, 3)), y)
    assert_allclose(on_dask.decision_function(X), search.decision_function(X), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gamma": [1, 2]}, "gamma has 2 values, but X has 5 features"),
        ({"gamma": [1] * 5, "kernel": "poly"}, "one number for the poly kernel"),
        *(({"gamma": bad}, "'gamma' parameter") for bad in ([], [1, -1], [np.nan], np.ones((1, 5)), ["scale"])),
    ],
)
def test_bad_gammas_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        SVC(**options).fit(*problem("rbf", n=20))


def test_gamma_is_public_and_never_goes_to_libsvm_as_an_array(tmp_path):
    X, y = problem("rbf", n=20)
    assert SVR().fit(X, y).gamma_ == pytest.approx(1 / (5 * X.var()))
    assert not hasattr(SVC(), "gamma_") and not hasattr(SVC(kernel="tanimoto").fit(X, y), "gamma_")
    with pytest.raises(ValueError, match="gamma"):
        kernelsvm.dump_libsvm_model(SVC(gamma=[1, 2, 3, 4, 5]).fit(X, y), tmp_path / "model")


@pytest.mark.parametrize(("kernel", "density", "dtype"), [("tanimoto", 0.1, bool), ("rbf", 0.5, np.uint8)])
@pytest.mark.parametrize("model", [*MODELS, KernelRidge()], ids=repr)
def test_fingerprints_stay_bytes(model, kernel, density, dtype, tmp_path):
    X = (np.random.default_rng(0).random((300, 200)) < density).astype(dtype)
    y, model = X[:, :5].sum(axis=1) > 5 * density, clone(model).set_params(kernel=kernel)
    want = outputs(model.fit(X.astype(float), y), X.astype(float))
    model = saved_and_loaded(model.fit(X, y), tmp_path)
    assert (tmp_path / "model").stat().st_size < 1.2 * X.nbytes
    for rows in (X, X[:1], pd.DataFrame(X), sp.csr_array(X)):
        assert_allclose(outputs(model, rows), want[: rows.shape[0]], atol=1e-6)


def given_forms(X):
    """Yield the rows of X in forms that only a callable takes, each with a function that recovers the numbers."""
    numbers = np.arange(len(X))
    yield numbers[:, None].astype(np.uint8), lambda A: X[A[:, 0]]
    yield X.reshape(-1, 2, 2), lambda A: np.hstack([A[:, 0], A[:, 1]])
    yield np.c_[X, np.full(len(X), np.nan)], lambda A: A[:, :4]
    yield list(map(str, numbers)), lambda A: X[list(map(int, A))]
    frame = pd.DataFrame({"name": pd.Categorical(map(str, numbers)), "zero": 0.0}, index=numbers[::-1] + 5)
    yield frame, lambda A: X[A["name"].cat.categories[A["name"].cat.codes].astype(int)]
    if pl := importlib.util.find_spec("polars") and importlib.import_module("polars"):
        yield pl.DataFrame({"name": list(map(str, numbers)), "row": numbers}), lambda A: X[A["row"].to_numpy()]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_callable_gets_its_rows_as_given(model):
    X, y = blobs(60)
    want = outputs(clone(model).set_params(kernel="rbf", gamma=0.3).fit(X, y), X)
    for rows, numbers in given_forms(X):
        model = clone(model).set_params(kernel=lambda A, B, f=numbers: kernel_matrix(f(A), f(B), "rbf", 0.3))
        assert_allclose(outputs(model.fit(rows, y), rows), want, atol=1e-6)


def test_a_search_and_kernel_ridge_pass_on_data_frames():
    X, y = blobs(40)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(name="row")
    model = SVC(kernel=lambda A, B: np.outer(A["a"], B["a"]))
    search = KernelSearchCV(model, {"C": [1.0]}, cv=2).fit(frame, y)
    assert_array_equal(search.predict(frame), SVC(kernel="linear").fit(X[:, :1], y).predict(X[:, :1]))
    assert isinstance(search.best_estimator_.support_vectors_, pd.DataFrame)
    ridge = KernelRidge(kernel=lambda x, z: x["a"] * z["a"]).fit(frame, y)
    assert_allclose(ridge.predict(frame), KernelRidge().fit(X[:, :1], y).predict(X[:, :1]))
