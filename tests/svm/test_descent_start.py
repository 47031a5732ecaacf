"""The exact linear kernel on sparse rows, where a slow solve restarts from coordinate descent."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import gap
from sklearn import svm
from switches import without

from kernelsvm import SVC, SVR, ConvergenceWarning, KernelSearchCV
from kernelsvm._runtime import costs


@pytest.fixture(autouse=True, scope="module")
def restart_small_problems():
    with pytest.MonkeyPatch.context() as patch, without("small_solver", "small_pairs", "interior"):
        patch.setattr(costs, "DESCENT_START_ROWS", 0)
        patch.setattr(costs, "DESCENT_START_PRICE", 1)
        patch.setattr(costs, "DESCENT_START_COLUMN_CYCLES", 0)
        patch.setattr(costs, "DESCENT_START_EPOCHS_PER_ROW", 2)
        yield


def clicks(n=1800, seed=0):
    """Ten columns of sixty categories each, and a noisy sum of their effects."""
    rng = np.random.default_rng(seed)
    columns = rng.integers(60, size=(n, 10)) + 60 * np.arange(10)
    X = sp.csr_matrix((np.ones(columns.size), columns.ravel(), 10 * np.arange(n + 1)), shape=(n, 600))
    return X, X @ rng.normal(size=600) / 3 + rng.normal(size=n)


def has_restarted(model):
    return model.fit_report_["seconds"]["descent"] > 0


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.integers(0, 1000),
    st.sampled_from(["two classes", "three classes", "targets", "offset targets"]),
    st.sampled_from([0.1, 1, 10]),
    st.sampled_from([1e-3, 1e-6]),
    st.booleans(),
    st.booleans(),
)
def test_the_result_is_optimal(seed, kind, C, tol, is_weighted, has_year):
    (X, y), rng = clicks(seed=seed), np.random.default_rng(seed)
    X = sp.hstack([X, rng.integers(1990, 2030, (len(y), 1)) / 20], format="csr") if has_year else X
    y = {"two classes": y > 0.5, "three classes": np.digitize(y, [-0.5, 0.5]), "targets": y}.get(kind, y + 1e5)
    weights = rng.choice([0, 0.5, 1, 3], len(y)) if is_weighted else None
    model = (SVR if "targets" in kind else SVC)(kernel="linear", C=C, tol=tol).fit(X, y, weights)
    assert has_restarted(model)
    assert gap(model, X, y, weights) <= 1.2 * tol


@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_few_steps_are_left_for_smo_and_the_model_is_libsvms(name):
    (X, y), model = clicks(2000), {"SVC": SVC, "SVR": SVR}[name](kernel="linear")
    y = y > 0 if name == "SVC" else y
    with without("descent_start"):
        plain_steps = model.fit(X, y).fit_report_["iterations"]
    assert model.fit(X, y).fit_report_["iterations"] < plain_steps / 5
    expected = getattr(svm, name)(kernel="linear").fit(X, y)
    assert_allclose(sp.csr_array(model.coef_).toarray(), expected.coef_.toarray(), atol=0.02)
    assert_allclose(model.intercept_, expected.intercept_, atol=0.02)


def test_a_fill_value_among_the_targets_changes_nothing():
    X, y = clicks()
    near, far = (SVR(kernel="linear", tol=1e-6).fit(X, np.r_[value, y[1:]]) for value in (1e3, 1e25))
    assert has_restarted(far)
    assert_allclose(far.predict(X), near.predict(X), atol=1e-4)


def test_descent_that_stops_short_leaves_smo_to_finish(monkeypatch):
    monkeypatch.setattr(costs, "MOST_DESCENT_START_EPOCHS", 2)
    X, y = clicks()
    model = SVC(kernel="linear").fit(X, y > 0)
    assert has_restarted(model)
    assert gap(model, X, y > 0) <= 1.2e-3


def test_max_iter_still_ends_a_fit():
    X, y = clicks()
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert SVC(kernel="linear", max_iter=5).fit(X, y > 0).n_iter_ == 5


def test_a_search_holds_out_its_folds():
    X, y = clicks()
    search = KernelSearchCV(SVR(kernel="linear", tol=1e-6), {"C": [0.1, 1]}, cv=3)
    with without("descent_start"):
        expected = search.fit(X, y).cv_results_["mean_test_score"]
    assert_allclose(search.fit(X, y).cv_results_["mean_test_score"], expected, atol=1e-5)


def test_the_result_does_not_depend_on_the_threads():
    X, y = clicks(2000)
    models = (SVC(kernel="linear", n_jobs=n_jobs).fit(X, np.digitize(y, [-1, 0, 1])) for n_jobs in (1, 2))
    assert_array_equal(*(sp.csr_array(model.dual_coef_).toarray() for model in models))
