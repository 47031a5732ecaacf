"""A linear kernel whose matrix is stored part of the way through a hard fit."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from reference import gap
from sklearn.base import clone
from switches import without

from kernelsvm import SVC, SVR, NuSVR


def noise(model, n=700, d=500):
    """Correlated features and targets that they do not explain, which leave most variables free."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, 30)) @ rng.normal(size=(30, d)) / 10 + rng.normal(size=(n, d)) / 3, rng.normal(size=n)
    return X, y > 0 if isinstance(model, SVC) else y


def evaluations(model, X, y):
    return model.fit(X, y).fit_report_["kernel_evaluations"]


@pytest.mark.parametrize("tol", [1e-3, 1e-7])
@pytest.mark.parametrize(("model", "n"), [(SVR(), 700), (NuSVR(), 700), (SVC(), 1100)])
def test_fewer_entries_give_the_optimum(model, n, tol):
    model, (X, y) = clone(model).set_params(kernel="linear", tol=tol), noise(model, n)
    with without("stored_linear"):
        plain = evaluations(model, X, y)
    assert evaluations(model, X, y) < 0.7 * plain
    assert gap(model, X, y) <= 1.2 * tol


def test_the_rows_of_a_subproblem_find_their_places():
    model = SVR(kernel="linear")
    (X, y), weights = noise(model, 1400), np.arange(1400) % 2
    X = sp.csr_array(X * (np.abs(X) > 0.9))
    with without("stored_linear"):
        plain = model.fit(X, y, weights).fit_report_["kernel_evaluations"]
    assert model.fit(X, y, weights).fit_report_["kernel_evaluations"] < plain
    assert gap(model, X, y, weights) <= 1.2e-3


def test_a_small_cache_size_is_obeyed():
    model = SVR(kernel="linear", cache_size=1)
    with without("stored_linear"):
        plain = evaluations(model, *noise(model))
    assert evaluations(model, *noise(model)) == plain


def test_the_result_does_not_depend_on_the_threads():
    models = [SVR(kernel="linear", n_jobs=n_jobs) for n_jobs in (1, 2)]
    assert_array_equal(*(model.fit(*noise(model)).dual_coef_ for model in models))
