"""Linear models and models on centres, on Dask against one machine."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs

from kernelsvm import SVC, SVR, ConvergenceWarning, LinearSVC, LinearSVR

da = pytest.importorskip("dask.array")

from kernelsvm import dask as kd  # noqa: E402


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(kd._primal, "SAMPLE_ROWS", 200)


def split(values):
    return da.from_array(values, chunks=(400, *values.shape[1:]), asarray=False)


def data(estimator):
    """Return noisy rows that are sorted by class, so that most blocks lack some classes."""
    X, y = blobs(1200, n_classes=3, spread=2)
    X, y = X[np.argsort(y, kind="stable")], np.sort(y)
    return X, np.array(["ash", "elm", "oak"])[y] if estimator._estimator_type == "classifier" else X[:, 0] ** 2 + y


ESTIMATORS = [
    LinearSVC(class_weight="balanced"),
    LinearSVC(loss="hinge", intercept_scaling=3),
    LinearSVC(penalty="l1", C=0.01),
    LinearSVR(epsilon=0.2, fit_intercept=False),
    SVC(n_centers=20, random_state=0, decision_function_shape="ovo"),
    SVR(n_centers=20, random_state=0),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_it_is_the_fit_of_one_machine(estimator):
    X, y = data(estimator)
    X = sp.csr_matrix(X) if isinstance(estimator, LinearSVR | SVR) else X
    model, alone = (type(estimator)(**estimator.get_params() | {"tol": tol}) for tol in (1e-6, 1e-9))
    kd.fit(model, split(X), split(y)), alone.fit(X, y)
    report, least = model.fit_report_, alone.fit_report_["primal_objective"]
    assert report["converged"] and vars(model).keys() == vars(alone).keys()
    assert -report["objective"] <= least * (1 + 1e-9) and report["primal_objective"] <= least * (1 + 1e-6)
    method = "decision_function" if hasattr(model, "classes_") else "predict"
    assert_allclose(getattr(kd, method)(model, split(X)).compute(), getattr(alone, method)(X), atol=0.02)


@pytest.mark.parametrize("kind", [LinearSVC, SVC])
def test_weights_and_a_class_without_any(kind):
    X, y = data(kind)
    weights = np.random.default_rng(0).integers(3, size=len(y))
    # Any ten centres span the whole of a linear kernel on these rows.
    params = {"class_weight": {"ash": 0, "elm": 2}, "tol": 1e-8} | ({"kernel": "linear"} if kind is SVC else {})
    model = kd.fit(kind(**params, **{"n_centers": 10} if kind is SVC else {}), split(X), split(y), split(weights))
    assert_array_equal(model.classes_, ["elm", "oak"])
    assert_allclose(model.coef_, kind(**params).fit(X, y, weights).coef_, atol=1e-3)


@pytest.mark.parametrize("estimator", [LinearSVC(), SVR(n_centers=20, random_state=0)], ids=repr)
def test_limits_warn_and_a_warm_start_goes_on(estimator):
    X, y = map(split, data(estimator))
    with pytest.warns(ConvergenceWarning, match="stopped at max_iter=1"):
        model = kd.fit(pickle.loads(pickle.dumps(estimator)).set_params(max_iter=1), X, y)
    assert kd.fit(model.set_params(max_iter=-1, warm_start=True), X, y).fit_report_["converged"]


@pytest.mark.parametrize(
    ("estimator", "width", "message"),
    [(LinearSVC(), 5000, "fewer than 4,096 features"), (SVC(n_centers=3, probability=True), 2, "probability=True")],
)
def test_refusals(estimator, width, message):
    with pytest.raises(ValueError, match=message):
        kd.fit(estimator, da.ones((10, width)), np.arange(10) % 2)
