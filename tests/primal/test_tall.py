"""The exact linear kernel on many rows, which starts from the primal, and the hint for large exact fits."""

import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs, gap

from kernelsvm import SVC, SVR, NuSVC
from kernelsvm._runtime import costs


@pytest.fixture(autouse=True)
def few_rows_are_many(monkeypatch):
    monkeypatch.setattr(costs, "TALL_ROWS", 300)
    monkeypatch.setattr(costs, "SLOW_EXACT_ROWS", 300)


@pytest.mark.parametrize("estimator", [SVC, SVR])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array, lambda X: X + 1000])
def test_smo_has_little_left_to_do(estimator, form):
    X, y = blobs(1200, n_classes=3, spread=2)
    X, weights = form(X), np.random.default_rng(0).integers(3, size=len(y))
    model = estimator(kernel="linear", C=10).fit(X, y, weights)
    assert gap(model, X, y, weights) <= 1.2 * model.tol
    assert model.fit_report_["iterations"] < len(model.support_) / 10


@pytest.mark.parametrize(
    ("model", "hints"),
    [(SVC(), True), (SVR(), True), (SVC(n_centers=9), False), (SVC(kernel="linear"), False), (NuSVC(), False)],
    ids=str,
)
def test_a_large_verbose_fit_names_n_centers_first(model, hints, capsys):
    model.set_params(verbose=True).fit(*blobs(400))
    assert ("n_centers=" in capsys.readouterr().out.splitlines()[0]) == hints
