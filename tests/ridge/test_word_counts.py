"""Ridge regression on raw counts, whose rows and columns both differ greatly in size."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import word_counts
from switches import without

from kernelsvm import Ridge


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(2, 200), st.sampled_from([1e-3, 1]), st.sampled_from([1, 5]), st.booleans(), st.booleans())
def test_iterations_end_at_the_closed_form(n, alpha, n_targets, fit_intercept, is_weighted):
    X, rng = word_counts(n, 3000, seed=n)[0], np.random.default_rng(n)
    Y, weights = rng.normal(size=(n, n_targets)), np.r_[1, 1, rng.choice([0, 0.1, 3] if is_weighted else [1], n - 2)]
    Z, T = (A - fit_intercept * np.average(A, axis=0, weights=weights) for A in (X.toarray(), Y))
    U, s, Vt = np.linalg.svd(np.sqrt(weights)[:, None] * Z, full_matrices=False)
    want = Vt.T @ ((s / (s**2 + alpha))[:, None] * (U.T @ (np.sqrt(weights)[:, None] * T)))
    model = Ridge(alpha, fit_intercept=fit_intercept, solver="cg").fit(X, Y, weights if is_weighted else None)
    assert_allclose(np.atleast_2d(model.coef_).T, want, atol=1e-6 * np.abs(want).max())


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_common_columns_save_most_iterations(fit_intercept):
    X, y = word_counts(1000, 10_000)
    with without("common_columns"):
        plain = Ridge(solver="cg", fit_intercept=fit_intercept).fit(X, y)
    model, alone = (Ridge(solver="cg", fit_intercept=fit_intercept, n_jobs=n_jobs).fit(X, y) for n_jobs in (3, 1))
    assert model.n_iter_ < plain.n_iter_ / 5
    assert_array_equal(model.coef_, alone.coef_)
