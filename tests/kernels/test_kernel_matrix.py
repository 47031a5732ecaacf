"""Kernel blocks, products and expansions against plain NumPy. test_runtime.py repeats this file on every tier."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import ALL_KERNELS, DISTANCE_KERNELS, dense, indices, kernel_matrix, suited

from kernelsvm._base.validation import check_matrix
from kernelsvm._kernels.columns import KernelColumns
from kernelsvm._kernels.functions import KERNELS, UserFunction, kernel_class, resolve_kernel
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._kernels.tiles.binary import BinaryTiler, is_binary
from kernelsvm._kernels.tiles.integer import IntegerTiler, find_integer_points
from kernelsvm._kernels.tiles.inverted_index import InvertedTiler
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._prediction.votes import count_votes
from kernelsvm._runtime import fast_paths
from kernelsvm._runtime.core import Threads


def points(form, n, seed=0):
    rng = np.random.default_rng(seed)
    if form == "dense":
        return rng.normal(size=(n, 7))
    if form == "float32":
        return rng.normal(size=(n, 211)).astype(np.float32) / 5
    if form == "slotted":
        return check_matrix(sp.csr_array(rng.normal(size=(n, 60)) * (rng.random((n, 60)) < 0.1)))
    # Word-like columns: a few are common and most are rare.
    columns = (3000 ** rng.random((n, 12))).astype(int)
    rows = np.repeat(np.arange(n), 12)
    return check_matrix(sp.coo_array((rng.normal(size=n * 12) / 2, (rows, columns.ravel())), shape=(n, 3000)))


FORMS = ("dense", "float32", "slotted", "posted")


def test_every_kernel_has_a_reference():
    assert set(KERNELS) == {*ALL_KERNELS, "precomputed"}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ALL_KERNELS)
def test_blocks_and_products(name, form):
    X = suited(points(form, 1100), name)
    sources, targets = indices(1010), indices(1099, 900, -3)
    want = kernel_matrix(X[targets], X[sources], name, 0.1, 3, 0.5).T
    K = KernelMatrix(kernel_class(name)(0.1, 3, 0.5), X)
    assert K.allows_float32 == (name != "linear" and not (name == "matern12" and K.sparse))
    for float32 in {False, K.allows_float32}:
        columns = K.columns(targets, Threads(2), float32)
        # The Bessel function of the reference is the less accurate side.
        error = (2e-6 if float32 else 1e-13 if "matern" in name else 1e-14) * np.abs(want).max()
        assert_allclose(columns.rows(sources), want, rtol=0, atol=error)
        weights = np.random.default_rng(1).normal(size=len(sources))
        assert_allclose(columns.multiply(sources, weights), weights @ want, rtol=0, atol=100 * error)


@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n", [1, 64, 65, 131, 1030])
def test_a_square_block_is_mirrored_within_its_bounds(n, form, float32):
    X, rows = points(form, n + 5), np.random.default_rng(0).permutation(n + 5)[:n].astype(np.intp)
    K, want = KernelMatrix(kernel_class("rbf")(0.1), X), kernel_matrix(X[rows], X[rows], "rbf", 0.1)
    K.detect_structure(Threads(1))
    one, three = np.full((2, n + 1, n + 1), -1, np.float32 if float32 else np.float64)
    for out, columns in (one, K.columns(rows, Threads(1), float32)), (three, K.columns(rows, Threads(3), float32)):
        columns.rows(rows, out[:n, :n])
        assert columns.evaluations <= n * (n + 64) / 2 + 1
    assert_allclose(one[:n, :n], want, rtol=0, atol=2e-6 if float32 else 1e-14)
    assert (one[n] == -1).all()
    assert (one[:, n] == -1).all()
    assert_array_equal(one, three)


def whole_matrix(kernel, X):
    rows = indices(X.shape[0])
    return KernelMatrix(kernel, X).columns(rows, Threads(1)).rows(rows)


@pytest.mark.parametrize("form", ["dense", "slotted"])
@pytest.mark.parametrize("name", ALL_KERNELS)
def test_zero_rows_and_near_copies(name, form):
    X = dense(suited(points(form, 60), name))
    X[:2], X[30:] = 0, X[:30] * (1 + np.logspace(-16, -2, 30)[:, None])
    X = check_matrix(sp.csr_array(X)) if form == "slotted" else X
    want = kernel_matrix(X, X, name, 0.3, 3, 0.5)
    assert_allclose(whole_matrix(kernel_class(name)(0.3, 3, 0.5), X), want, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("form", ["dense", "posted"])
@pytest.mark.parametrize("name", DISTANCE_KERNELS)
def test_a_gamma_for_each_feature(name, form):
    X = suited(points(form, 90), name)
    if form == "dense" and name != "chi2":
        X = X + 1e9
    gammas = np.random.default_rng(7).random(X.shape[1]) * (np.arange(X.shape[1]) % 3)
    kernel, want = resolve_kernel(name, gammas, 3, 0, X), kernel_matrix(X, X, name, gammas)
    assert_allclose(whole_matrix(kernel, X), want, rtol=0, atol=1e-12)
    assert_allclose(Expansion(kernel, X, np.eye(90), np.zeros(90)).values(X, 1), want, rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", [name for name, kind in KERNELS.items() if kind.is_radial])
def test_values_at_a_distance(name):
    distances = np.linspace(0, 9, 20)
    want = kernel_matrix([[0]], distances[:, None], name, 0.3)[0]
    assert_allclose(kernel_class(name)(0.3).at_distance(distances), want, rtol=1e-12)


def test_tanimoto_leaves_float32_when_short_rows_would_underflow():
    X = points("dense", 20) * np.repeat([1, 1e-25], 10)[:, None]
    assert not KernelMatrix(kernel_class("tanimoto")(), X).allows_float32


@pytest.mark.parametrize("size", [1e-300, 1e-50, 1e40, 1e300])
def test_float32_products_take_weights_beyond_float32(size):
    X, rows, weights = points("dense", 100), indices(100), np.random.default_rng(1).random(100)
    got = KernelMatrix(kernel_class("rbf")(0.1), X).columns(rows, Threads(1), True).multiply(rows, size * weights)
    assert_allclose(got, size * weights @ kernel_matrix(X, X, "rbf", 0.1), rtol=1e-5)


def test_an_asymmetric_function_is_refused_but_rounding_is_not():
    X = points("dense", 100)
    KernelMatrix(UserFunction(function=lambda A, B: A @ B.T + 1e-6 * A[:, :1]), X)
    with pytest.raises(ValueError, match="symmetric"):
        KernelMatrix(UserFunction(function=lambda A, B: A @ B.T + 1e-2 * A[:, :1]), X)


def special_points(form, n):
    rng = np.random.default_rng(6)
    levels = rng.integers(0, 256, size=(n, 101))
    flags = sp.csr_array(rng.random((n, 300)) < 0.2 * rng.random((n, 1)) ** 3, dtype=float)
    forms = {"whole": levels - 100.0, "float32 pixels": np.float32(levels / 255), "signed pixels": levels / 127.5 - 1}
    forms["thousandths"] = (levels - 100) / 1000
    forms["mostly dark"] = np.where(levels < 200, levels // 50, levels) * 1.0
    return check_matrix({**forms, "flags": flags, "scaled flags": -0.3 * flags}.get(form, points(form, n)))


@pytest.mark.parametrize("name", ["rbf", "poly", "sigmoid", "tanimoto"])
@pytest.mark.parametrize(
    ("form", "tiler"),
    [
        ("whole", IntegerTiler),
        ("float32 pixels", IntegerTiler),
        ("signed pixels", IntegerTiler),
        ("mostly dark", IntegerTiler),
        ("flags", BinaryTiler),
        ("scaled flags", BinaryTiler),
        ("slotted", InvertedTiler),
        ("posted", InvertedTiler),
    ],
)
@pytest.mark.parametrize("n_targets", [1, 67, 1100])
def test_tilers_for_special_forms(form, tiler, name, n_targets):
    X, sources, targets = special_points(form, 1100), indices(1010), indices(1099, -1, -1)[:n_targets].copy()
    gamma = 1 / (dense(X) ** 2).sum(axis=1).max()
    K = KernelMatrix(kernel_class(name)(gamma, 3, 0.5), X)
    want = kernel_matrix(X[sources], X[targets], name, gamma, 3, 0.5)
    K.detect_structure(Threads(2))
    assert isinstance(K._own_tiler(True), tiler)
    assert_allclose(K.columns(targets, Threads(2), True).rows(sources), want, rtol=0, atol=2e-6 * np.abs(want).max())


@pytest.mark.parametrize("name", ["rbf", "poly"])
@pytest.mark.parametrize(
    ("form", "offset", "is_used"),
    [("whole", 0, True), ("thousandths", 0, True), ("float32 pixels", 0, False), ("thousandths", 4, None)],
)
def test_float64_takes_whole_numbers_only_where_they_keep_its_digits(form, offset, is_used, name):
    X, rows = special_points(form, 300) + offset, indices(300)
    gamma = 1 / float(X.var(axis=0).sum() if name == "rbf" else (X**2).sum(axis=1).max())
    K = KernelMatrix(kernel_class(name)(gamma, 3, 0.5), X)
    want, vectors = kernel_matrix(X, X, name, gamma, 3, 0.5), np.random.default_rng(0).normal(size=(2, 300))
    K.detect_structure(Threads(2))
    # The polynomial kernel does not centre its points, so an offset costs it nothing.
    assert isinstance(K._own_tiler(False), IntegerTiler) == (name == "poly" if is_used is None else is_used)
    assert_allclose(K.columns(rows, Threads(2)).rows(rows), want, rtol=0, atol=1e-13)
    for float32, atol in (False, 1e-12), (True, 1e-4):
        product = K.symmetric_product(rows, Threads(2), float32, store=False, split=False)
        assert_allclose(product.multiply(vectors), vectors @ want, rtol=0, atol=atol)


@pytest.mark.parametrize("name", ["rbf", "poly", "sigmoid", "tanimoto"])
@pytest.mark.parametrize("form", ["flags", "scaled flags"])
def test_binary_points_keep_float64s_digits_in_blocks_and_symmetric_products(form, name):
    X, rows = special_points(form, 1100), indices(1100)
    gamma = 1 / (dense(X) ** 2).sum(axis=1).max()
    K = KernelMatrix(kernel_class(name)(gamma, 3, 0.5), X)
    want, vectors = kernel_matrix(X, X, name, gamma, 3, 0.5), np.random.default_rng(0).normal(size=(2, 1100))
    K.detect_structure(Threads(2))
    assert isinstance(K._own_tiler(False), BinaryTiler)
    assert_allclose(K.columns(rows, Threads(2)).rows(rows), want, rtol=0, atol=1e-13)
    for float32, atol in (False, 1e-12), (True, 1e-4):
        product = K.symmetric_product(rows, Threads(2), float32, store=False, split=False)
        assert_allclose(product.multiply(vectors), vectors @ want, rtol=0, atol=atol)


@pytest.mark.parametrize("longest", [127, 128, 255])
@pytest.mark.parametrize("gamma", [1e-4, 0.02, 0.19])
def test_binary_points_at_every_distance(gamma, longest):
    # Runs of ones from the first column and from the last are at every distance up to twice the longest.
    runs = np.tri(longest + 1, 2 * longest, -1)
    X, rows = np.r_[runs, runs[:, ::-1]], indices(2 * longest + 2)
    K = KernelMatrix(kernel_class("rbf")(gamma), check_matrix(sp.csr_array(X)))
    K.detect_structure(Threads(1))
    got = KernelColumns(K._own_tiler(True), Threads(1), rows).rows(rows)
    want = np.maximum(np.exp(-gamma * np.abs(X[:, None] - X).sum(axis=2)), 2.0**-60)
    # A value that is looked up has five roundings at most. Longer rows go through the exponential.
    assert_allclose(got, want, rtol=5 * 2.0**-24 if longest == 127 else 3e-5)


@pytest.mark.parametrize("name", ALL_KERNELS)
def test_every_kernel_keeps_float64s_digits_on_whole_numbers(name):
    X, rows = special_points("whole", 100) + 100, indices(100)
    X[1], X[2], X[3, 1:] = X[0], 0, X[0, 1:]
    K = KernelMatrix(kernel_class(name)(1e-6, 3, 0.5), X)
    K.detect_structure(Threads(1))
    assert_allclose(K.columns(rows, Threads(1)).rows(rows), kernel_matrix(X, X, name, 1e-6, 3, 0.5), rtol=1e-12)


@pytest.mark.parametrize("value", [0.5, 1 + 1e-5, 40_000, 1e300])
def test_one_stray_value_rules_out_a_grid(value):
    X = special_points("whole", 1100)
    assert find_integer_points(X, np.zeros(101), Threads(2))
    X[1099, 99] = value
    assert find_integer_points(X, np.zeros(101), Threads(2)) is None


@pytest.mark.parametrize("without", ["", "amx", "bytes"])
@pytest.mark.parametrize("stray", [255, 256, -1])
@pytest.mark.parametrize("width", [48, 64, 101, 785])
def test_whole_numbers_give_exact_products_by_every_route(width, stray, without, monkeypatch):
    monkeypatch.setattr(fast_paths, "TURNED_OFF", {without})
    X = 1.0 * np.random.default_rng(width).choice([0, 1, 127, 128, 254, 255], size=(130, width))
    X[0], X[1], X[129, -2] = 0, 255, stray
    centre, rows = np.rint(X.mean(axis=0)), indices(129, -1, -1)
    integers, formula = find_integer_points(X, centre, Threads(2)), kernel_class("linear")().formula(direct=False)
    for dtype in np.float32, np.float64:
        got = KernelColumns(integers.tiler(formula, dtype is np.float32), Threads(2), rows[:100]).rows(rows)
        assert_array_equal(got, dtype((X[rows] - centre) @ (X[rows[:100]] - centre).T))


def test_integer_sums_cannot_overflow():
    X = special_points("whole", 100)
    X[99] = 4600
    assert find_integer_points(X, np.zeros(101), Threads(1))
    X[99] = 4620
    assert find_integer_points(X, np.zeros(101), Threads(1)) is None
    assert [is_binary(sp.csr_array(np.ones((2, width)))) for width in (255, 256)] == [True, False]


def test_columns_far_beyond_the_stored_values():
    X = points("posted", 200)
    wide = check_matrix(sp.csr_array((X.data, X.indices.astype(np.int64) * 700_001, X.indptr), shape=(200, 2**31 - 1)))
    rows = indices(200)
    got = KernelMatrix(kernel_class("rbf")(0.1), wide).columns(rows, Threads(1)).rows(rows)
    assert_allclose(got, kernel_matrix(X, X, "rbf", 0.1), atol=1e-14)


@pytest.mark.parametrize("name", DISTANCE_KERNELS)
@pytest.mark.parametrize("form", ["dense", "slotted"])
def test_distances_survive_huge_values(name, form):
    X = dense(suited(points(form, 90), name))
    X[:, 0] += 1e9 * (np.arange(90) % 2)
    X = check_matrix(sp.csr_array(X)) if form == "slotted" else X
    assert_allclose(whole_matrix(kernel_class(name)(0.1), X), kernel_matrix(X, X, name, 0.1), atol=1e-13)


def table(kind, n, seed=0):
    """Return sparse rows with some columns that are better dense."""
    rng = np.random.default_rng(seed)
    one_hot = sp.csr_array(
        (np.ones(3 * n), (rng.integers(50, size=(n, 3)) + 50 * np.arange(3)).ravel(), 3 * np.arange(n + 1))
    )
    rare = 1e5 * rng.integers(2, size=(n, 1)) * (rng.random((n, 1)) < 0.2)
    parts = {
        "many numbers": [one_hot, rng.random((n, 36))],
        "spread numbers": [40 * rng.integers(2, size=(n, 1)) + rng.random((n, 4)), one_hot],
        "timestamps": [
            abs(points("slotted", n, seed)) / 2,
            1.7e9 + 1e7 * rng.integers(2, size=(n, 1)) + rng.random((n, 1)),
        ],
        "rare large values": [one_hot[:, :70], rare, abs(points("slotted", n, seed)) / 2],
    }
    return check_matrix(sp.hstack([sp.csr_array(part) for part in parts[kind]]))


@pytest.mark.parametrize("kind", ["many numbers", "spread numbers", "timestamps", "rare large values"])
@pytest.mark.parametrize("name", DISTANCE_KERNELS)
def test_dense_columns_of_sparse_rows(name, kind):
    X, queries, sources, targets = table(kind, 1000), table(kind, 130, seed=1), indices(1000), indices(999, 800, -3)
    kernel, want = kernel_class(name)(1.0), kernel_matrix(X[targets], X, name).T
    K = KernelMatrix(kernel, X)
    assert K.parts and K.allows_float32 == (name != "matern12")
    assert_allclose(K.columns(targets, Threads(2)).rows(sources), want, rtol=0, atol=1e-12)
    for _ in range(2 * K.allows_float32):
        assert_allclose(K.columns(targets, Threads(2), True).rows(sources), want, rtol=0, atol=1e-5)
        K.detect_structure(Threads(2))
    weights = np.random.default_rng(2).normal(size=(1, 1000))
    expansion, want = Expansion(kernel, X, weights, np.zeros(1)), kernel_matrix(queries, X, name) @ weights.T
    for rows in (queries, dense(queries), queries[:1]):
        assert_allclose(expansion.values(rows, 2), want[: rows.shape[0]], rtol=0, atol=1e-11)
    assert_array_equal(expansion.winners(queries, 2), expansion.values(queries, 2)[:, 0] < 0)


@pytest.mark.parametrize("n_queries", [1, 5, 150])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ALL_KERNELS)
def test_expansion(name, form, n_queries):
    rng = np.random.default_rng(2)
    centres, queries = suited(points(form, 530), name), suited(points(form, n_queries, seed=3), name)
    weights, intercept = rng.normal(size=(6, 530)) * (rng.random((6, 530)) < 0.5), rng.normal(size=6)
    expansion = Expansion(kernel_class(name)(0.1, 2, 0.5), centres, weights, intercept)
    want = kernel_matrix(queries, centres, name, 0.1, 2, 0.5) @ weights.T + intercept
    for X in (queries, dense(queries), check_matrix(sp.csr_array(queries))):
        assert_allclose(expansion.values(X, 2), want, rtol=0, atol=1e-12 * np.abs(want).max())
        assert_array_equal(expansion.winners(X, 2), count_votes(want).argmax(axis=1))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.sampled_from(["rbf", "poly"]), st.sampled_from(FORMS), st.floats(-3, 0.5), st.floats(-40, 40))
def test_votes_agree_with_values_on_the_boundary(name, form, log_gamma, log_size):
    rng = np.random.default_rng(4)
    centres, query = points(form, 200), dense(points(form, 1, seed=5))
    kernel, weights = kernel_class(name)(10**log_gamma, 3, 1.0), 10**log_size * rng.normal(size=(1, 200))
    queries = query * (1 + 1e-8 * rng.normal(size=(300, 1)))  # too close together for float32 to tell apart
    middle = np.median(Expansion(kernel, centres, weights, np.zeros(1)).values(queries, 1))
    expansion = Expansion(kernel, centres, weights, np.array([-middle]))
    assert_array_equal(expansion.winners(queries, 1), expansion.values(queries, 1)[:, 0] < 0)


def test_tanh_keeps_its_relative_accuracy_near_zero():
    X, rows = points("dense", 20), indices(20)
    got = KernelMatrix(kernel_class("sigmoid")(1e-12), X).columns(rows, Threads(1)).rows(rows)
    assert_allclose(got, kernel_matrix(X, X, "sigmoid", 1e-12), rtol=1e-11)


@pytest.mark.parametrize("name", ALL_KERNELS)
@pytest.mark.parametrize(("n", "d", "dtype"), [(25, 513, np.float64), (70, 2100, np.float32), (340, 600, np.float64)])
def test_the_stored_matrix_of_wide_rows(name, n, d, dtype):
    X = suited(3 + np.random.default_rng(0).normal(size=(n, d)), name).astype(dtype)
    K, rows = KernelMatrix(resolve_kernel(name, 0.1 / d, 3, 0.5, X, None), X), indices(n)
    assert K.is_wide() or name not in ("linear", "poly", "rbf")
    values, threaded = (K.stored(threads).columns(rows, threads).rows(rows) for threads in (Threads(1), Threads(3)))
    assert_allclose(values, kernel_matrix(X, X, name, 0.1 / d, 3, 0.5), rtol=1e-12)
    assert_array_equal(threaded, values)
