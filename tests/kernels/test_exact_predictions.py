"""Votes and values from whole-number and binary products are those of float64, whatever form the queries have."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import dense, kernel_matrix

from kernelsvm._base.validation import check_matrix
from kernelsvm._kernels import structure
from kernelsvm._kernels.functions import kernel_class
from kernelsvm._kernels.points import Points
from kernelsvm._kernels.tiles.integer import ByteTiler, IntegerPoints
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._prediction.votes import count_votes
from kernelsvm._runtime.core import TIER, Threads

FORMS = "whole", "pixels", "float32 pixels", "offset", "wide", "flags", "scaled flags"


def points(form, n, seed):
    rng = np.random.default_rng(seed)
    if form.endswith("flags"):
        flags = sp.csr_array(rng.random((n, 200)) < 0.2 * rng.random((n, 1)), dtype=float)
        return check_matrix(flags if form == "flags" else -0.3 * flags)
    levels = rng.integers(0, 256, size=(n, 701 if form == "wide" else 53))
    forms = {"whole": levels - 100.0, "float32 pixels": np.float32(levels / 255), "offset": np.float32(levels / 7 + 99)}
    return forms.get(form, levels / 255)


def problem(form, name, degree=3, n_outputs=3):
    """Return a kernel, centres, weights and queries, and the functions' values there without an intercept."""
    centres, queries = points(form, 150, 0), points(form, 200, 1)
    spread = (dense(centres) - (name == "rbf") * dense(centres).mean(axis=0)) ** 2
    kernel = kernel_class(name)(1 / float(spread.sum(axis=1).mean()), degree, 0.5)
    weights = np.random.default_rng(2).normal(size=(n_outputs, 150))
    return kernel, centres, weights, queries, values_of(kernel, centres, weights, queries)


def values_of(kernel, centres, weights, queries):
    return kernel_matrix(queries, centres, kernel.name, kernel.gamma, kernel.degree, kernel.coef0) @ weights.T


@pytest.mark.parametrize("name", ["rbf", "poly"])
@pytest.mark.parametrize("form", FORMS)
def test_they_settle_nearly_every_query_of_their_form(form, name):
    kernel, centres, weights, queries, values = problem(form, name)
    intercept = -values.mean(axis=0)
    expansion, want = Expansion(kernel, centres, weights, intercept), count_votes(values + intercept).argmax(axis=1)
    winners = expansion._exact_float32.winners(queries, Threads(2))
    assert (winners >= 0).mean() > 0.9
    assert_array_equal(winners[winners >= 0], want[winners >= 0])
    assert_array_equal(expansion.winners(queries, 2), want)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from(FORMS), st.sampled_from(["rbf", "poly"]), st.integers(0, 199), st.floats(-12, -5))
def test_a_query_just_off_the_boundary_is_on_the_right_side(form, name, row, log_distance):
    kernel, centres, weights, queries, values = problem(form, name, n_outputs=1)
    for side in -1, 1:
        intercept = side * 10**log_distance * np.abs(values).max() - values[row]
        assert Expansion(kernel, centres, weights, intercept).winners(queries, 1)[row] == (side < 0)


@pytest.mark.parametrize(("name", "degree"), [("rbf", 3), ("poly", 3), ("poly", 0)])
@pytest.mark.parametrize("form", ["whole", "pixels", "flags"])
@pytest.mark.parametrize("factor", [1.001, 3000, 1e9])
@pytest.mark.parametrize("odd_rows", [slice(5, 6), slice(64, 128), slice(None)])
def test_queries_of_another_form_are_left_open(odd_rows, factor, form, name, degree):
    kernel, centres, weights, queries, values = problem(form, name, degree)
    intercept, queries = 0.1 - 0.9 * values.mean(axis=0), dense(queries).copy()
    queries[odd_rows] *= factor
    want = count_votes(values_of(kernel, centres, weights, queries) + intercept).argmax(axis=1)
    assert_array_equal(Expansion(kernel, centres, weights, intercept).winners(queries, 2), want)


@pytest.mark.parametrize("longest", [1, 100, 127, 128])
def test_binary_queries_whose_distances_outgrow_a_byte(longest):
    kernel, weights = kernel_class("rbf")(0.01), np.array([[1.0, 2.0]])
    centres = sp.csr_array(np.arange(600) < [[longest], [1]], dtype=float)
    by_length = sp.csr_array(np.tri(400, 600, -1)[:, ::-1])
    # Values fall with a query's length, and are negative from 50 on. A carry from a long query would tip one of 49.
    intercept = -values_of(kernel, centres, weights, by_length)[49:51].mean(axis=0)
    lengths = np.random.default_rng(0).permutation(np.r_[np.arange(400), [49, 50] * 400])
    assert_array_equal(Expansion(kernel, centres, weights, intercept).winners(by_length[lengths], 1), lengths >= 50)


@pytest.mark.parametrize("name", ["rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("form", FORMS)
def test_values_keep_the_digits_of_float64(form, name):
    kernel, centres, weights, queries, values = problem(form, name)
    expansion = Expansion(kernel, centres, weights, np.ones(3))
    assert_allclose(expansion.values(queries, 2), values + 1, rtol=0, atol=1e-12 * np.abs(values).max())
    if form in ("float32 pixels", "offset"):
        assert expansion._exact_float64 is None
    else:
        assert np.isfinite(expansion._exact_float64.values(queries, Threads(1))).all()


@pytest.mark.parametrize(("name", "degree"), [("rbf", 3), ("poly", 3), ("poly", 0)])
@pytest.mark.parametrize("form", ["whole", "pixels", "flags"])
@pytest.mark.parametrize("factor", [1 + 1e-9, 1.001, 3000])
@pytest.mark.parametrize("odd_rows", [slice(5, 6), slice(64, 128), slice(None)])
def test_values_at_queries_of_another_form(odd_rows, factor, form, name, degree):
    kernel, centres, weights, queries, _ = problem(form, name, degree)
    queries = dense(queries).copy()
    queries[odd_rows] *= factor
    want = values_of(kernel, centres, weights, queries)
    errors = np.abs(Expansion(kernel, centres, weights, np.zeros(3)).values(queries, 2) - want)
    assert (errors <= 1e-12 * (1 + np.abs(want).max(axis=1, keepdims=True))).all()


@pytest.mark.parametrize("form", ["whole", "pixels", "flags"])
def test_a_vote_on_the_boundary_follows_the_value(form):
    kernel, centres, weights, queries, values = problem(form, "rbf", n_outputs=1)
    for row in range(20):
        expansion = Expansion(kernel, centres, weights, -values[row])
        assert_array_equal(expansion.winners(queries, 1), expansion.values(queries, 1)[:, 0] < 0)


def test_overflow_among_whole_numbers_is_refused():
    centres, queries = points("whole", 150, 0), points("whole", 200, 1)
    queries[3] *= 1e200
    with pytest.raises(ValueError, match="overflows"):
        Expansion(kernel_class("poly")(1e-5, 3, 0), centres, np.ones((1, 150)), [0]).values(queries, 1)


@pytest.mark.skipif(TIER == "avx512", reason="This tier takes bytes by itself, or else has no instructions for them.")
@pytest.mark.parametrize("name", ["rbf", "poly"])
def test_bytes_on_a_cpu_that_would_not_choose_them(name, monkeypatch):
    vnni = 1
    monkeypatch.setattr(
        structure,
        "find_integer_points",
        lambda X, centre, threads: IntegerPoints(Points(X), 1 / 255, centre, threads, vnni),
    )
    kernel, centres, weights, queries, values = problem("pixels", name)
    queries[7, 3], queries[8, 3], intercept = 256 / 255, -1 / 255, -values.mean(axis=0)
    expansion = Expansion(kernel, centres, weights, intercept)
    winners = expansion._exact_float32.winners(queries, Threads(2))
    assert isinstance(expansion._K._own_tiler(True), ByteTiler)
    assert (winners[7:9] < 0).all() and (winners >= 0).mean() > 0.9
    assert_array_equal(winners[winners >= 0], count_votes(values + intercept).argmax(axis=1)[winners >= 0])
