"""Fits on Dask against fits on one machine, and against the optimality conditions on every row."""

import copy
import os
import pickle
import subprocess
import sys
import uuid

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from reference import blobs, gap, wave

from kernelsvm import (
    SVC,
    SVR,
    ConvergenceWarning,
    NotFittedError,
    NotSeparableError,
    NuSVC,
    OneClassSVM,
    Ridge,
    load_model,
    save_model,
)
from kernelsvm._runtime.threads import make_threads

distributed = pytest.importorskip("distributed")

import dask  # noqa: E402
import dask.array as da  # noqa: E402
import dask.dataframe as dd  # noqa: E402
import pandas as pd  # noqa: E402

from kernelsvm import dask as kd  # noqa: E402


@pytest.fixture(autouse=True, scope="module")
def small_working_sets():
    """Make a few hundred rows take several rounds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kd._svm, "FIRST_ROWS", 60)
        yield


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2, timeout=60)
        yield client


def split(values, rows=150):
    return da.from_array(values, chunks=(rows, *values.shape[1:]), asarray=False)


def assert_same_svm(model, X, y, weights=None):
    """The model is optimal on all the rows, and within tol of a much tighter fit on one machine."""
    alone = type(model)(**model.get_params() | {"tol": model.tol / 100}).fit(X, y, weights)
    report, true_gap = model.fit_report_, gap(model, X, y, weights)
    assert report["converged"] and true_gap <= model.tol and true_gap <= report["gap"] + 1e-9 <= model.tol
    assert model._kernel["gamma"] == pytest.approx(alone._kernel["gamma"], rel=1e-12)
    assert vars(model).keys() == vars(alone).keys() and report.keys() > alone.fit_report_.keys()
    assert model.shape_fit_ == X.shape and model.support_.dtype == alone.support_.dtype
    assert abs(model.support_vectors_ - X[model.support_]).sum() == 0
    # Each fit's duality gap bounds its distance from the optimum.
    slack = max(report["duality_gap"], alone.fit_report_["duality_gap"]) + 1e-6 * abs(report["objective"])
    assert abs(report["objective"] - alone.fit_report_["objective"]) <= slack + 1e-12
    # Unbounded kernels magnify the coefficients' errors at rows far from the margin.
    expected = alone._values(X)
    size = max(1, abs(expected).max()) if model.kernel in ("linear", "poly") else 1
    assert abs(model._values(X) - expected).max() <= size * model.tol


def test_cluster_classifies_rows_sorted_by_class(client):
    X, y = blobs(900, n_classes=3, spread=0.6)
    order = np.argsort(y, kind="stable")[:-250]
    X, y = X[order], np.array(["ash", "elm", "oak"])[y[order]]
    estimator = SVC(C=3, class_weight="balanced")
    params = estimator.get_params()
    model = kd.fit(estimator, split(X), split(y))
    assert model is estimator and model.get_params() == params and model.fit_report_["rounds"] > 1
    np.testing.assert_allclose(model.class_weight_, 650 / 3 / np.array([300, 300, 50]))
    assert_same_svm(model, X, y)
    assert kd.predict(model, split(X)).compute().tolist() == model.predict(X).tolist()


def test_cluster_regresses(client):
    X, y = wave(800)
    weights = np.random.default_rng(0).integers(3, size=800) * (np.arange(800) >= 150)
    assert_same_svm(kd.fit(SVR(epsilon=0.4), split(X), split(y), split(weights)), X, y, weights)
    for ridge in (Ridge(), Ridge(kernel="rbf", n_centers=30, random_state=0)):
        alone = copy.copy(ridge).fit(X, y, weights)
        kd.fit(ridge, split(X), split(y), split(weights))
        np.testing.assert_allclose(ridge.predict(X), alone.predict(X), atol=1e-8)


def test_cluster_reports_bad_rows(client):
    X, y = blobs(400)
    X[[333, 170], 2] = np.nan
    with pytest.raises(ValueError, match="NaN, first at row 170, column 2"):
        kd.fit(SVC(), split(X), y)


@pytest.mark.parametrize("as_frame", [False, True])
def test_each_worker_gets_one_copy_of_the_model_and_one_thread(client, as_frame):
    class Telltale(SVR):
        def predict(self, X):
            copy_number = vars(self).setdefault(f"copy in {os.getpid()}", uuid.uuid4().int % 2**40)
            return np.tile([os.getpid(), copy_number, make_threads(self.n_jobs).size], (len(X), 1))

    X, y = wave(400)
    lazy = dd.from_pandas(pd.DataFrame(X), npartitions=20) if as_frame else split(X, 20)
    pids, copies, threads = np.asarray(kd.predict(Telltale().fit(X, y), lazy).compute()).T
    assert len(set(copies)) == len(set(pids)) and os.getpid() not in pids and set(threads) == {1}


def test_a_worker_killed_in_the_middle_of_a_fit(client, tmp_path):
    X, y = blobs(900, spread=0.8)

    def read(block, block_id):
        if block_id[0] == 3:
            with open(tmp_path / "passes", "a") as passes:
                passes.write(".")
            if (tmp_path / "passes").read_text() == "....":  # the second round's scan
                os._exit(1)
        return block

    before = set(client.run(os.getpid).values())
    model = kd.fit(SVC(), split(X).map_blocks(read, meta=X[:0]), y)
    client.wait_for_workers(2, timeout=60)
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert len((tmp_path / "passes").read_text()) == model.fit_report_["rounds"] + 3
    assert_same_svm(model, X, y)


def test_parquet(tmp_path):
    X, y = blobs(600, n_classes=3, spread=0.6)
    table = pd.DataFrame(X, columns=list("abcd")).assign(tree=np.array(["ash", "elm", "oak"])[y], w=1.0 + y)
    table["keep"] = table.index // 120 != 1  # leaves a partition empty
    dd.from_pandas(table, npartitions=5).to_parquet(tmp_path)
    lazy, kept = dd.read_parquet(tmp_path), table[table.keep]
    lazy = lazy[lazy.keep]
    model = kd.fit(SVC(), lazy[list("abcd")], lazy.tree, lazy.w)
    assert model.feature_names_in_.tolist() == list("abcd")
    features = kept[list("abcd")]
    predicted = kd.predict(model, lazy[list("abcd")]).compute()
    assert predicted.index.equals(kept.index) and predicted.tolist() == model.predict(features).tolist()
    values = kd.decision_function(model, lazy[list("abcd")]).compute()
    np.testing.assert_allclose(values, model.decision_function(features), atol=1e-12)
    with pytest.raises(ValueError, match="same order"):
        kd.predict(model, lazy[list("dcba")])
    del model.feature_names_in_
    assert_same_svm(model, features.to_numpy(), kept.tree.to_numpy(), kept.w.to_numpy())


def test_zarr_in_float32_with_rows_split_between_chunks(tmp_path):
    pytest.importorskip("zarr")
    X, y = wave(600)
    X = X.astype(np.float32)
    da.from_array(X, chunks=(200, 2)).to_zarr(tmp_path / "X")
    split(y, 130).to_zarr(tmp_path / "y")
    lazy = da.from_zarr(tmp_path / "X")
    model = kd.fit(SVR(epsilon=0.3), lazy, da.from_zarr(tmp_path / "y"))
    assert_same_svm(model, X, y)
    save_model(model, tmp_path / "model")
    np.testing.assert_allclose(kd.predict(load_model(tmp_path / "model"), lazy), model.predict(X), atol=1e-12)


@settings(derandomize=True, max_examples=20, deadline=None, phases=[Phase.generate])
@given(
    seed=st.integers(0, 1000),
    n=st.integers(8, 300),
    n_classes=st.sampled_from([0, 2, 4]),
    kernel=st.sampled_from(["linear", "poly", "rbf", "laplacian"]),
    C=st.sampled_from([1e-3, 1, 20]),
    sparse=st.booleans(),
)
def test_any_problem_split_in_any_way(seed, n, n_classes, kernel, C, sparse):
    rng = np.random.default_rng(seed)
    X, y = blobs(n, n_classes=n_classes, seed=seed) if n_classes else wave(n, seed=seed)
    X, weights = sp.csr_array(X) if sparse else X, np.r_[np.ones(6), rng.integers(3, size=n - 6)]
    weights[np.unique(y, return_index=True)[1][:4]] = 1
    lazy = [split(part, int(rng.integers(n // 4, n + 1))) for part in (X, y, weights)]
    with dask.config.set(scheduler="sync"):
        model = kd.fit((SVC if n_classes else SVR)(kernel=kernel, C=C, tol=1e-5), *lazy)
    assert_same_svm(model, X, y, weights)


def test_a_class_of_one_row_and_a_class_without_weight():
    X, y = blobs(700, n_classes=3, spread=0.5)
    y[431] = 7
    model = kd.fit(SVC(class_weight={1: 0, 7: 50}), split(X), y)
    assert model.classes_.tolist() == [0, 2, 7] and 431 in model.support_
    assert_same_svm(model, X, y)


def test_unknown_chunk_sizes_and_a_callable_kernel():
    X, y = wave(500)
    lazy = split(X)
    lazy, kept = lazy[lazy[:, 0] > -1], X[:, 0] > -1
    model = kd.fit(SVR(kernel=lambda A, B: A @ B.T, epsilon=0.8, tol=1e-6), lazy, y[kept], 2)
    alone = SVR(kernel="linear", C=2, epsilon=0.8, tol=1e-6).fit(X[kept], y[kept])
    np.testing.assert_allclose(kd.predict(model, lazy).compute(), alone.predict(X[kept]), atol=1e-4)


def test_intercept_without_support_vectors():
    X, y = wave(500)
    model = kd.fit(SVR(epsilon=50), split(X), y)
    assert not len(model.support_) and model.intercept_ == pytest.approx((y.max() + y.min()) / 2)


def test_constant_features():
    assert kd.fit(SVR(), split(np.full((400, 3), 0.1), 70), np.zeros(400))._kernel["gamma"] == 1


def test_hard_margin():
    X, y = blobs(800)
    with pytest.raises(NotSeparableError, match="Classes 0 and 1"):
        kd.fit(SVC(C=np.inf, kernel="linear"), split(X), y)
    y = X[:, 0] > 0
    model, alone = kd.fit(SVC(C=np.inf), split(X), y), SVC(C=np.inf).fit(X, y)
    assert model.functional_margin(X, y).min() >= 1 - model.tol
    assert model.margin_ == pytest.approx(alone.margin_, rel=model.tol)


def test_primal_objective_counts_every_row():
    X, y = blobs(800)
    with pytest.warns(ConvergenceWarning, match="max_iter=100"):
        model = kd.fit(SVC(max_iter=100), split(X), y)
    report = model.fit_report_
    assert model.fit_status_ == 1 and not report["converged"] and model.n_iter_.tolist() == [100]
    assert report["primal_objective"] == pytest.approx(model.margin_**-2 / 2 + model.slack(X, y).sum(), rel=1e-5)
    assert report["gap"] >= gap(model, X, y) - 1e-9 > model.tol


@pytest.mark.parametrize(("params", "cause"), [({"max_time": 1e-6}, "max_time"), ({"tol": 1e-18}, "floating point")])
def test_falling_short_warns_once(params, cause):
    X, y = blobs(400)
    with pytest.warns(ConvergenceWarning, match=cause) as caught:
        kd.fit(SVC(**params), split(X), y)
    assert len(caught) == 1 and caught[0].filename == __file__


def test_warm_start_and_progress(capsys):
    X, y = blobs(800, spread=0.7)
    model = kd.fit(SVC(warm_start=True, verbose=True), split(X), y)
    cold = model.fit_report_
    assert capsys.readouterr().out.count("SVC round") == cold["rounds"]
    warm = kd.fit(model.set_params(verbose=False), split(X), y).fit_report_
    assert warm["rounds"] == 1 and warm["iterations"] < cold["iterations"] / 4
    assert_same_svm(kd.fit(model, split(X[:500]), y[:500]), X[:500], y[:500])


def test_the_client_holds_few_rows_and_refuses_too_many():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    y = X[:, 0] + X[:, 1] > 0.3
    model = kd.fit(SVC(kernel="linear", C=1e4), split(X, 1000), y, max_support=20)
    assert model.fit_report_["working_rows"] <= 60 and model.fit_report_["bytes_received"] < X.nbytes / 4
    assert_same_svm(model, X, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="support vectors, but the limit is 50"):
        kd.fit(model, split(X, 1000), np.arange(3000) % 2, max_support=50)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("params", [{}, {"alpha": 0}, {"alpha": [0.1, 30], "fit_intercept": False}])
def test_linear_ridge_against_least_squares(params):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 4))
    X = X[np.argsort(X[:, 0])] + 1e7 * params.get("fit_intercept", True)
    Y = (X - X[0]) @ rng.normal(size=(4, 2)) + rng.normal(size=(900, 2))
    model = kd.fit(Ridge(**params), split(X, 50), split(Y, 77))
    A, B = (part - part.mean(axis=0) * model.fit_intercept for part in (X, Y))
    for coef, alpha, target in zip(model.coef_, np.resize(model.alpha, 2), B.T, strict=True):
        np.testing.assert_allclose(coef, np.linalg.solve(A.T @ A + alpha * np.eye(4), A.T @ target), rtol=1e-7)
    lazy = kd.predict(model, split(X))
    assert lazy.shape == Y.shape
    np.testing.assert_allclose(lazy, model.predict(X))


def test_ridge_draws_the_same_centres():
    X, y = wave(700)
    params = {"kernel": "rbf", "n_centers": 40, "random_state": 3}
    model, alone = kd.fit(Ridge(**params), split(X), y), Ridge(**params).fit(X, y)
    np.testing.assert_array_equal(model.X_fit_, alone.X_fit_)
    np.testing.assert_allclose(model.predict(X), alone.predict(X), atol=1e-8)


def spoiled(values, place, value):
    values = values.astype(float if isinstance(value, int | float) else object)
    values[place] = value
    return values


GOOD_X, GOOD_Y = blobs(400)
BAD_INPUT = {
    "NaN": (spoiled(GOOD_X, (321, 1), np.nan), GOOD_Y, None),
    "text": (spoiled(GOOD_X, (321, 1), "n/a"), GOOD_Y, None),
    "complex": (GOOD_X * 1j, GOOD_Y, None),
    "vector": (GOOD_X[:, 0], GOOD_Y, None),
    "no rows": (GOOD_X[:0], GOOD_Y[:0], None),
    "no y": (GOOD_X, None, None),
    "short y": (GOOD_X, GOOD_Y[1:], None),
    "deep y": (GOOD_X, np.zeros((400, 2, 2)), None),
    "infinite y": (GOOD_X, spoiled(GOOD_Y, 222, np.inf), None),
    "negative weight": (GOOD_X, GOOD_Y, spoiled(np.ones(400), 399, -2)),
    "no weight": (GOOD_X, GOOD_Y, np.zeros(400)),
    "short weights": (GOOD_X, GOOD_Y, np.ones(300)),
}
BAD_LABELS = {
    "one class": (GOOD_X, GOOD_Y * 0, None),
    "fraction": (GOOD_X, spoiled(GOOD_Y, 399, 0.5), None),
    "types differ by block": (GOOD_X, spoiled(GOOD_Y, slice(300, None), "oak"), None),
}


@pytest.mark.parametrize(
    ("kind", "case"),
    [(kind, case) for kind in (SVC, SVR, Ridge) for case in BAD_INPUT] + [(SVC, c) for c in BAD_LABELS],
)
def test_bad_input_gets_the_error_of_one_machine(kind, case):
    data = (BAD_INPUT | BAD_LABELS)[case]
    with pytest.raises(ValueError) as alone:
        kind().fit(*data)
    with pytest.raises(ValueError) as lazy:
        kd.fit(kind(), *(None if part is None else split(part) for part in data))
    assert str(lazy.value) == str(alone.value)


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (NuSVC(), "not NuSVC"),
        (SVC, "not the class SVC"),
        (SVC(C=-1), "'C' parameter"),
        (SVC(probability=True), "probability"),
        (SVR(kernel="precomputed"), "precomputed"),
        (Ridge(kernel="rbf"), "n_centers"),
        (Ridge(solver="cg"), "solver"),
    ],
)
def test_unsupported_estimators(estimator, cause):
    with pytest.raises(ValueError, match=cause):
        kd.fit(estimator, split(GOOD_X), GOOD_Y)


def test_bad_columns_of_a_data_frame():
    table = pd.DataFrame({"x": GOOD_X[:, 0], "flag": pd.array(spoiled(GOOD_Y > 0, 260, None), dtype="boolean")})
    lazy = dd.from_pandas(table, npartitions=3)
    with pytest.raises(ValueError, match="y contains NaN, first at row 260"):
        kd.fit(Ridge(), lazy[["x"]], lazy.flag)
    with pytest.raises(ValueError, match=r"2-dimensional, but has shape \(400,\)"):
        kd.fit(Ridge(), lazy.x, lazy.x)


def test_other_refusals():
    with pytest.raises(ValueError, match="Dask array or DataFrame, not ndarray"):
        kd.fit(SVC(), GOOD_X, GOOD_Y)
    with pytest.raises(ValueError, match="max_support"):
        kd.fit(SVC(), split(GOOD_X), GOOD_Y, max_support=0)
    with pytest.raises(ValueError, match="regression target"):
        kd.fit(SVC(), da.ones((5000, 1), chunks=2500), np.arange(5000))
    shuffled = split(GOOD_X).map_blocks(lambda block: np.random.default_rng().permutation(block))
    with pytest.raises(ValueError, match="changed between two passes"):
        kd.fit(SVC(), shuffled, GOOD_Y)


@pytest.mark.parametrize(
    "classes", [np.array(["east", "west"]), np.array(["a", "b"], object), np.array([3, 4], object)]
)
def test_predictions_write_to_parquet(tmp_path, classes):
    X, y = blobs(40, d=2)
    table = pd.DataFrame(X, columns=["u", "v"])
    model, frame = SVC().fit(table, classes[y]), dd.from_pandas(table, npartitions=3).clear_divisions()
    frame.assign(side=kd.predict(model, frame)).to_parquet(tmp_path / "out")
    assert pd.read_parquet(tmp_path / "out").side.tolist() == model.predict(table).tolist()


def test_prediction_is_lazy_but_checks_what_it_can():
    model = OneClassSVM().fit(GOOD_X)
    expected, lazy = model.decision_function(GOOD_X), kd.decision_function(model, split(GOOD_X))
    model.fit(GOOD_X[:50])
    np.testing.assert_allclose(lazy, expected, atol=1e-12)
    lazy = kd.predict(model, split(BAD_INPUT["NaN"][0]))
    with pytest.raises(ValueError, match="row 321, column 1"):
        lazy.compute()
    with pytest.raises(ValueError, match="X has 3 features"):
        kd.predict(model, split(GOOD_X[:, :3]))
    with pytest.raises(NotFittedError):
        kd.predict(SVC(), split(GOOD_X))
    with pytest.raises(ValueError, match="has decision_function"):
        kd.decision_function(SVR(), split(GOOD_X))


def test_importing_the_package_leaves_dask_alone():
    subprocess.run([sys.executable, "-c", "import sys, kernelsvm; assert 'dask' not in sys.modules"], check=True)


def test_tiny_targets_are_treated_as_on_one_machine():
    X, y = wave(400)
    rows, model = da.from_array(X, (100, X.shape[1])), SVR(C=1e-5, epsilon=1e-6)
    with dask.config.set(scheduler="threads"):
        assert kd.fit(copy.copy(model), rows, 1e-5 * y).score(X, model.fit(X, 1e-5 * y).predict(X)) > 0.99
        with pytest.warns(UserWarning, match="tol is in the units of y"):
            kd.fit(SVR(epsilon=1e-6), rows, 1e-5 * y)
