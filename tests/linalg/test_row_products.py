"""The compiled products with rows of data, and the inverse's diagonal, against NumPy and for any number of threads."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from kernelsvm._kernels.dense_gram import dense_moments
from kernelsvm._kernels.design import Design
from kernelsvm._kernels.submatrices import submatrix, weighted_transpose
from kernelsvm._linalg.cholesky import Cholesky, workspace
from kernelsvm._runtime.core import Threads
from kernelsvm.ridge._primal.sparse_product import SparseProduct

few = settings(derandomize=True, max_examples=20, deadline=None)
SEEDS = st.integers(0, 2**32)


def sparse_rows(rng, n, d, density):
    return sp.csr_array(rng.normal(size=(n, d)) * (rng.random((n, d)) < density))


def on_any_threads(compute):
    one, three = compute(Threads(1)), compute(Threads(3))
    assert_array_equal(one, three)
    return one


@few
@given(SEEDS, st.sampled_from([1, 7, 3000]), st.sampled_from([1, 5, 90]), st.sampled_from([1, 2, 8, 9, 19]))
def test_a_sparse_product(seed, n, d, n_vectors):
    rng = np.random.default_rng(seed)
    X, shift, weights, V = sparse_rows(rng, n, d, 0.4), rng.normal(size=d), rng.random(n), rng.random((d, n_vectors))
    Z = X.toarray() - shift
    got = on_any_threads(lambda threads: SparseProduct(X, shift, weights, threads).multiply(V))
    assert_allclose(got, Z.T @ (weights[:, None] * (Z @ V)), rtol=1e-10, atol=1e-9)


@pytest.mark.parametrize("d", [1, 63, 64, 65, 197, 330])
@pytest.mark.parametrize("n", [0, 5, 3001])
@pytest.mark.parametrize("form", ["float64", "float32", "sparse", "by lines"])
def test_a_gram_matrix(d, n, form, monkeypatch):
    if form == "by lines":
        monkeypatch.setattr("kernelsvm._runtime.costs.GRAM_LINE_FEATURES", 0)
        monkeypatch.setattr("kernelsvm._runtime.costs.GRAM_LINE_VALUES", 0)
    rng = np.random.default_rng(0)
    X = sparse_rows(rng, 50, d, 0.3)
    X = X.toarray().astype(form) if form.startswith("float") else X
    rows, weights = rng.integers(50, size=n).astype(np.intp), rng.normal(size=n)

    def upper_half(threads):
        gram = workspace(d + 1, d + 1)
        gram[: d + 1, : d + 1] = 1
        Design(X, 2, threads).add_gram(rows, weights, gram)
        return np.triu(gram[: d + 1, : d + 1])

    Z = np.c_[sp.csr_array(X).toarray(), np.full(50, 2.0)][rows]
    assert_allclose(on_any_threads(upper_half), np.triu(1 + Z.T @ (weights[:, None] * Z)), atol=1e-9)


@pytest.mark.parametrize(("d", "n_targets"), [(2, 1), (63, 1), (65, 2), (330, 2), (3, 200), (200, 700)])
@pytest.mark.parametrize("n", [1, 5, 3001])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_moments_are_the_same_in_either_order(d, n_targets, n, dtype):
    rng = np.random.default_rng(0)
    X, Y, weights = rng.normal(size=(n, d)).astype(dtype), rng.normal(size=(n, n_targets)), rng.normal(size=n)
    centre = rng.normal(size=d + n_targets)
    by_row, sums = dense_moments(X, Y, centre, weights, Threads(1))
    by_column, same_sums = dense_moments(np.asfortranarray(X), Y, centre, weights, Threads(2))
    Z = np.c_[X, Y] - centre
    assert_allclose(np.triu(by_row), np.triu(np.vstack([(weights * Z.T[:d]) @ Z, weights @ Z**2])), atol=1e-9)
    assert_allclose(sums, weights @ Z, atol=1e-9)
    assert np.array_equal(np.triu(by_column), np.triu(by_row))
    assert np.array_equal(sums, same_sums)


@pytest.mark.parametrize("d", [3, 330])
def test_a_gram_matrix_of_centred_rows_loses_nothing_to_their_offset(d):
    rng = np.random.default_rng(0)
    Z, weights, gram = rng.integers(-9, 10, size=(200, d)).astype(float), rng.random(200), workspace(d + 1, d + 1)
    Design(Z + 1e12, 0, Threads(2)).add_gram(np.arange(200, dtype=np.intp), weights, gram, np.full(d, 1e12))
    assert_allclose(np.triu(gram[:d, :d]), np.triu(Z.T @ (weights[:, None] * Z)), atol=1e-9)


@few
@given(SEEDS, st.sampled_from([0, 1, 40]), st.sampled_from([1, 7, 30]))
def test_submatrices_and_their_transposes(seed, n_rows, n_columns):
    rng = np.random.default_rng(seed)
    X, rows, scales = sparse_rows(rng, 50, 30, 0.1), rng.integers(50, size=n_rows, dtype=np.intp), rng.random(n_rows)
    columns, dense = np.sort(rng.permutation(30)[:n_columns]).astype(np.intp), X.toarray()
    for form in dense, dense.astype(np.float32):
        assert_array_equal(submatrix(Design(form, 2.5, Threads(1)), rows, columns), form[rows][:, columns])
    design = Design(X, 2.5, Threads(1))
    block, B = submatrix(design, rows, columns), weighted_transpose(design, rows, scales)
    block.check_format(full_check=True)
    B.check_format(full_check=True)
    assert_array_equal(block.toarray(), dense[rows][:, columns])
    assert_array_equal(B.toarray(), scales * np.c_[dense[rows], np.full(n_rows, 2.5)].T)


@pytest.mark.parametrize("n", [1, 5, 63, 64, 65, 128, 333])
def test_the_inverse_of_a_factor_and_the_diagonal_of_the_whole(n):
    root = np.random.default_rng(0).normal(size=(n, n + 3))

    def factor(threads):
        matrix = workspace(n, n)
        matrix[:n, :n] = np.triu(root @ root.T)
        return Cholesky(matrix, n, threads)

    inverse = np.linalg.inv(np.linalg.cholesky(root @ root.T))
    assert_allclose(on_any_threads(lambda threads: factor(threads).inverse_factor()), inverse, atol=1e-9)
    assert_allclose(on_any_threads(lambda threads: factor(threads).inverse_diagonal()), (inverse**2).sum(0), rtol=1e-8)


@pytest.mark.parametrize("shape", [(), (1,), (8,), (21,)])
@pytest.mark.parametrize("n", [1, 65, 333])
def test_a_factor_solves_for_any_number_of_columns(n, shape):
    rng = np.random.default_rng(0)
    root, B = rng.normal(size=(n, 2 * n)), rng.normal(size=(n, *shape))

    def solution(threads):
        matrix = workspace(n, n)
        matrix[:n, :n] = np.triu(root @ root.T)
        return Cholesky(matrix, n, threads).solve(B)

    assert_allclose(root @ root.T @ on_any_threads(solution), B, atol=1e-11)
