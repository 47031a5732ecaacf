"""Squared losses on tall sparse rows, where Newton's method takes over from descent with conjugate gradients."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_reference import objective
from numpy.testing import assert_array_equal
from reference import word_counts
from switches import without

from kernelsvm import LinearSVC, LinearSVR


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([0, 2, 3]), st.sampled_from([0.01, 1, 1e3]), st.booleans())
def test_the_objective_is_that_of_gram_matrices(seed, n_classes, C, fit_intercept):
    X, y = word_counts(700 + 2 * seed, 600, seed)
    weights = np.random.default_rng(seed).choice([0, 0.5, 1, 2], len(y))
    model = LinearSVC() if n_classes else LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.1)
    y = y.argsort().argsort() * n_classes // len(y) if n_classes else y
    found = objective(model.set_params(C=C, fit_intercept=fit_intercept).fit(X, y, weights), X, y, weights)
    with without("descent", "newton_cg", "few_rows"):
        assert found <= (1 + 1e-4) * objective(model.fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("width", [1000, 4500])
def test_descent_soon_gives_way_where_most_rows_are_support_vectors(width):
    X, y = word_counts(5 * width, width)
    model, alone = (LinearSVC(n_jobs=n_jobs).fit(X, y > 0) for n_jobs in (3, 1))
    assert model.n_iter_ < 30
    assert_array_equal(model.coef_, alone.coef_)


def test_descent_goes_on_where_few_rows_are_support_vectors():
    X, _ = word_counts(8000, 4500)
    y = X[:, [20]].toarray()[:, 0] > 0
    with without("newton_cg"):
        plain = LinearSVC().fit(X, y)
    assert_array_equal(LinearSVC().fit(X, y).coef_, plain.coef_)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_gap_is_met_beside_a_timestamp(n_classes):
    X, y = word_counts(6000, 1200)
    X = sp.hstack([X, 1.7e12 + 3e10 * np.random.default_rng(0).random((6000, 1))], format="csr")
    assert LinearSVC().fit(X, y.argsort().argsort() * n_classes // 6000).fit_report_["converged"]


def test_descent_goes_on_where_its_many_support_vectors_are_falling():
    rng = np.random.default_rng(0)
    X = sp.csr_array(sp.random(16_000, 2000, 0.05, random_state=0))
    f = X @ rng.normal(size=2000)
    with without("newton_cg"):
        plain = LinearSVC().fit(X, f > f.mean())
    assert_array_equal(LinearSVC().fit(X, f > f.mean()).coef_, plain.coef_)
