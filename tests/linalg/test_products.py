"""Products and triangular solves on the library's own threads, against NumPy and LAPACK."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import solve_triangular

from kernelsvm._linalg.cholesky import Cholesky, workspace
from kernelsvm._linalg.products import add_product, forward_substitute, product
from kernelsvm._linalg.triangles import mirrored
from kernelsvm._runtime.core import Threads

SEEDS, SIZES = st.integers(0, 2**32), st.sampled_from([1, 5, 12, 63, 64, 65, 192, 193, 400])
PRECISIONS = st.sampled_from([np.float32, np.float64])


@given(SEEDS, SIZES, SIZES, SIZES, PRECISIONS, st.booleans())
def test_a_product_is_added_alike_by_any_number_of_threads(seed, depth, height, width, dtype, upper):
    rng = np.random.default_rng(seed)
    shapes = (depth, height), (depth, width), (height, width)
    left, right, alone = (rng.normal(size=shape).astype(dtype) for shape in shapes)
    expected, shared = alone + left.T.astype(float) @ right, alone.copy()
    add_product(alone, left, right, Threads(1), upper)
    add_product(shared, left, right, Threads(3), upper)
    part = np.triu if upper else np.asarray
    assert_allclose(part(alone), part(expected), rtol=0, atol=10 * depth * np.finfo(dtype).eps)
    assert_array_equal(shared, alone)


@given(SEEDS, SIZES, SIZES, PRECISIONS)
def test_substitution_reads_only_the_upper_triangle(seed, size, width, dtype):
    rng = np.random.default_rng(seed)
    R = (rng.normal(size=(size, size)) / size + np.diag(rng.uniform(2, 9, size))).astype(dtype)
    B = rng.normal(size=(size, width)).astype(dtype)
    expected = solve_triangular(np.triu(R).astype(float), B, trans="T")
    R[np.tril_indices(size, -1)] = np.nan
    forward_substitute(R, B, Threads(3))
    assert_allclose(B, expected, rtol=0, atol=100 * np.finfo(dtype).eps)


@given(SEEDS, *[st.sampled_from([0, 1, 7, 65])] * 3, st.sampled_from("CF"))
def test_a_product_takes_any_order_and_empty_matrices(seed, height, depth, width, order):
    rng = np.random.default_rng(seed)
    A, B = (np.asarray(rng.normal(size=shape), order=order) for shape in ((height, depth), (depth, width)))
    assert_allclose(product(A, B, Threads(2)), A @ B, rtol=0, atol=1e-13)


def test_sizes_that_do_not_match_are_refused():
    with pytest.raises(ValueError, match="do not match"):
        add_product(np.zeros((2, 3)), np.ones((4, 2)), np.ones((5, 3)), Threads(1))
    with pytest.raises(ValueError, match="do not match"):
        forward_substitute(np.eye(3), np.ones((2, 3)), Threads(1))


@pytest.mark.parametrize(("diagonal", "n_bad"), [([1, 2, 3], 0), ([1, 0, 3], 1), ([-1, 2, -3], 2)])
def test_a_factor_counts_its_bad_pivots(diagonal, n_bad):
    matrix = workspace(3, 3)
    matrix[:3, :3] = np.diag(diagonal)
    assert Cholesky(matrix, 3, Threads(1)).n_bad_pivots == n_bad


@pytest.mark.parametrize("n", [1, 7, 8, 9, 70])
@pytest.mark.parametrize("order", "CF")
def test_a_mirrored_matrix_ignores_the_lower_triangle(n, order):
    square = np.asarray(np.random.default_rng(n).normal(size=(n + 2, n + 3)), order=order)[:n, :n]
    assert (mirrored(square) == np.triu(square) + np.triu(square, 1).T).all()
