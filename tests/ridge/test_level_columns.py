"""Columns whose mean is large beside their spread, which lose their digits if they are squared before centring."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from kernelsvm.ridge._primal import summary
from kernelsvm.ridge._primal.summary import summarise


def assert_summarises(X, Y, weights):
    found, d = summarise(X, Y, weights, fit_intercept=True, rooted=False), X.shape[1]
    whole = np.c_[X.toarray() if sp.issparse(X) else X, Y]
    mean = np.average(whole, axis=0, weights=weights)
    Z = whole - whole[weights.argmax()]
    Z = np.sqrt(weights)[:, None] * (Z - np.average(Z, axis=0, weights=weights))
    lengths = np.linalg.norm(Z, axis=0)
    assert_allclose(found.mean, mean, rtol=1e-12, atol=1e-14)
    assert_allclose(found.squares(), lengths**2, rtol=1e-12)
    assert (np.triu(np.abs(found.matrix[:d] - Z.T[:d] @ Z)) <= 1e-12 * np.outer(lengths[:d], lengths)).all()


def with_level_columns(seed, offset):
    """Sparse rows with a year, a common category and a constant among their columns, and two targets."""
    rng = np.random.default_rng(seed)
    level = np.c_[offset + rng.integers(20, size=300), rng.random(300) < 0.98, np.full(300, 0.1)]
    X = sp.hstack([sp.random(300, 60, 0.05, random_state=seed), level], format="csr")[:, rng.permutation(63)]
    X.sort_indices()
    return X, offset + rng.normal(size=(300, 2)), rng.choice([0, 0.5, 1, 2], 300)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([0, 2000, 1e12]))
def test_sparse_rows_keep_their_digits_without_being_made_dense(seed, offset):
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(summary, "_absorb")
        assert_summarises(*with_level_columns(seed, offset))


def test_one_heavy_row_makes_all_of_its_columns_level():
    X, Y, weights = with_level_columns(0, 2000)
    X = sp.vstack([np.ones((1, 63)), X[1:]], format="csr")
    assert_summarises(X, Y, np.append(1e9, weights[1:]))


def test_dense_rows_are_centred_again_if_their_sample_has_an_outlier(monkeypatch):
    monkeypatch.delattr(summary, "_absorb")
    X = np.random.default_rng(0).normal(size=(200_000, 3))
    X[0, 0] = 1e9
    assert_summarises(X, X[:, 1:2] + 5, np.ones(len(X)))
