"""Newton steps from the curved rows, where those are far fewer than the features."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_reference import KINDS, make, objective
from numpy.testing import assert_allclose
from switches import without

from kernelsvm import LinearSVR
from kernelsvm._kernels.design import Design
from kernelsvm._primal.few_rows import few_rows_direction
from kernelsvm._runtime.core import Threads


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 140), st.sampled_from([np.float32, np.float64, sp.csr_array]), st.sampled_from([0, 3]))
def test_the_direction_solves_the_newton_system(n_curved, form, bias):
    rng = np.random.default_rng(n_curved)
    X = rng.integers(-3, 4, (200, 300)) * (rng.random((200, 300)) < 0.2) / 2
    rows, weights, descent = rng.permutation(200)[:n_curved], rng.random(n_curved), rng.normal(size=301)
    Z = np.c_[X, np.full(200, bias)][rows]
    found = few_rows_direction(Design(form(X), bias, Threads(2)), rows, weights, descent)
    assert_allclose(found + Z.T @ (weights * (Z @ found)), descent, atol=1e-9)


@pytest.mark.parametrize("size", [1, 1e3, 1e7])
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "l1"])
def test_the_optimum_is_reached_whatever_the_size_of_a_column(kind, size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(140, 300))
    y = X[:, 0] + X[:, 1] if KINDS[kind][0] is LinearSVR else X[:, 0] > X[:, 1]
    X[:, 0] *= size
    with without("descent"):
        model = make(kind).fit(X, y)
    with without("descent", "few_rows"):
        plain = make(kind).fit(X, y)
    assert model.fit_report_["converged"] and objective(model, X, y) <= (1 + 1e-4) * objective(plain, X, y)
