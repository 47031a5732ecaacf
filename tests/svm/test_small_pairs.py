"""The compiled loop over small class pairs gives what the full solver gives, and leaves it whatever is hard."""

import pickle
import tracemalloc
from functools import partial
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import example, given, settings
from hypothesis import strategies as st
from nasty import fit_warns, problem
from numpy.testing import assert_allclose, assert_array_equal
from reference import ALL_KERNELS, blobs, gap, kernel_matrix, suited
from switches import without

from kernelsvm import SVC, ConvergenceWarning, NuSVC
from kernelsvm._runtime import costs
from kernelsvm._training.trainer import Trainer


def weighted_classes(seed, sizes, d):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.normal(size=(len(sizes), d))[y] + rng.normal(size=(len(y), d)), y, rng.choice([0.5, 1, 3], len(y))


# At the largest C, the worst case of rounding can exceed this tol. The gap is measured below all the same.
@pytest.mark.filterwarnings("ignore:.*rounding error could hide")
@settings(max_examples=55, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    sizes=st.lists(st.sampled_from([1, 2, 5, 16, 40, 250]), min_size=2, max_size=7),
    C=st.sampled_from([1e-3, 1, 1e4]),
    kernel=st.sampled_from(["rbf", "poly", "laplacian", "linear"]),
    form=st.sampled_from([np.asarray, sp.csr_array]),
)
@example(seed=0, sizes=[250, 1, 250], C=1, kernel="poly", form=np.asarray)
def test_it_agrees_with_the_full_solver(seed, sizes, C, kernel, form):
    X, y, weights = weighted_classes(seed, sizes, 3)
    model, full = (SVC(C=C, kernel=kernel, gamma=0.3, coef0=1, tol=1e-7, decision_function_shape="ovo") for _ in "ab")
    model.fit(form(X), y, weights)
    with without("small_pairs", "small_solver"):
        full.fit(form(X), y, weights)
    assert gap(model, X, y, weights) <= 1.2e-7
    assert_allclose(model.decision_function(X), full.decision_function(X), rtol=1e-4, atol=1e-4)
    assert_allclose(model._squared_norms, full._squared_norms, rtol=1e-4, atol=1e-9)
    assert model.fit_report_["objective"] == pytest.approx(full.fit_report_["objective"])


@pytest.mark.parametrize("n_classes", [2, 6])
def test_linear_pairs_far_from_the_origin_keep_their_digits(n_classes, monkeypatch):
    X, y = blobs(60, d=15, n_classes=n_classes)
    X = np.round(X * 64) / 64
    with without("small_pairs", "small_solver"):
        full = SVC(kernel="linear", tol=1e-8, decision_function_shape="ovo").fit(X, y)
    monkeypatch.delattr(Trainer, "attempt")
    model = SVC(kernel="linear", tol=1e-8, decision_function_shape="ovo").fit(X + 2.0**26, y)
    assert_allclose(model.coef_, full.coef_, atol=1e-6)
    assert_allclose(model.decision_function(X + 2.0**26), full.decision_function(X), atol=1e-5)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    sizes=st.lists(st.sampled_from([1, 2, 5, 16, 17, 40]), min_size=2, max_size=7),
    share=st.sampled_from([0.3, 0.9, 1]),
    kernel=st.sampled_from(["rbf", "poly", "laplacian", "linear"]),
    form=st.sampled_from([np.asarray, sp.csr_array]),
)
def test_nu_agrees_with_the_full_solver(seed, sizes, share, kernel, form):
    X, y, weights = weighted_classes(seed, sizes, 30)
    totals = np.bincount(y, weights)
    nu = share * 2 * totals.min() / (totals.min() + totals.max())
    model, full = (NuSVC(nu=nu, kernel=kernel, gamma=0.02, tol=1e-7, decision_function_shape="ovo") for _ in "ab")
    with without("small_pairs", "small_solver"):
        full.fit(form(X), y, weights)
    with mock.patch.object(Trainer, "attempt", None):
        model.fit(form(X), y, weights)
    assert gap(model, X, y, weights) <= 1.2e-7
    assert_allclose(model.decision_function(X), full.decision_function(X), rtol=1e-4, atol=1e-4)
    assert_allclose(model._squared_norms, full._squared_norms, rtol=1e-4)
    assert model.fit_report_["objective"] == pytest.approx(full.fit_report_["objective"])


@pytest.mark.parametrize(("kind", "lone_rows"), [(SVC, 1), (NuSVC, 0)])
def test_its_probabilities_come_from_the_same_folds(kind, lone_rows):
    X, y = blobs(80, n_classes=4)
    y[:lone_rows], weights = 9, np.random.default_rng(0).choice([1, 2], len(y))
    model, full = (kind(probability=True, random_state=3) for _ in "ab")
    model.fit(X, y, weights)
    with without("small_pairs", "small_solver"):
        full.fit(X, y, weights)
    assert_allclose(np.c_[model.probA_, model.probB_], np.c_[full.probA_, full.probB_], atol=1e-4)


@pytest.mark.parametrize("kind", [partial(SVC, C=5), partial(NuSVC, nu=0.2)])
def test_many_classes_are_optimal_and_the_same_for_any_threads(kind):
    X, y = blobs(600, d=8, n_classes=60)
    one, three = (kind(n_jobs=n_jobs, probability=True, random_state=0).fit(X, y) for n_jobs in (1, 3))
    assert gap(one, X, y) <= 1.2e-3
    for name in "dual_coef_", "intercept_", "probA_", "n_iter_":
        assert_array_equal(getattr(one, name), getattr(three, name))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ALL_KERNELS)
def test_cheap_pairs_of_several_hundred_rows_are_one_working_set(kernel, form, monkeypatch):
    monkeypatch.delattr(Trainer, "attempt")
    X, y = blobs(1000, d=6, n_classes=3)
    X = suited(X, kernel)
    one, three = (SVC(kernel=kernel, gamma=0.05, n_jobs=n_jobs).fit(form(X), y) for n_jobs in (1, 3))
    assert gap(one, X, y) <= 1e-3
    assert_array_equal(one.intercept_, three.intercept_)


def test_nasty_pairs_of_several_hundred_rows_are_optimal_or_warn():
    cases = [case for case in map(problem, range(200, 400)) if len(case[2]) > 256]
    assert sum(fit_warns(*case) for case in cases) <= len(cases) / 8


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_full_solver_goes_on_from_where_a_slow_pair_stopped(n_classes):
    X, y = blobs(50 * n_classes, d=2, n_classes=n_classes)
    allowed = costs.SMALL_DUAL_STEPS + costs.SMALL_DUAL_STEPS_PER_ROW * np.sort(np.bincount(y))[-2:].sum()
    with without("block_newton"):
        model = SVC(C=1e6, gamma=0.3).fit(X, y)
    assert model.n_iter_.max() > allowed
    assert gap(model, X, y) <= 1.2e-3
    with without("block_newton"), pytest.warns(ConvergenceWarning, match="max_iter"):
        assert SVC(C=1e6, gamma=0.3, max_iter=allowed + 5).fit(X, y).n_iter_.max() == allowed + 5


@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_max_iter_holds_for_each_pair(kind):
    X, y = blobs(200, n_classes=5)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert kind(max_iter=3).fit(X, y).n_iter_.max() == 3


@pytest.mark.parametrize("offset", [0, 1e9])
def test_linear_model_of_many_classes_is_small_unless_that_would_cost_digits(offset):
    X, y = blobs(80, d=300, n_classes=40)
    model = SVC(kernel="linear", decision_function_shape="ovo", tol=1e-8).fit(X + offset, y)
    with without("small_pairs", "small_solver"):
        expected = SVC(kernel="precomputed", decision_function_shape="ovo", tol=1e-8).fit(X @ X.T, y)
    assert_allclose(model.decision_function(X + offset), expected.decision_function(X @ X.T), atol=1e-5)
    assert_allclose(model.margin_, expected.margin_, rtol=1e-5)
    assert offset or len(pickle.dumps(model)) < 2 * X.nbytes


def test_margins_of_many_classes_need_no_value_for_each_pair_at_each_support_vector():
    X, y = blobs(600, d=8, n_classes=200)
    model = SVC().fit(X, y)
    tracemalloc.start()
    margins, peak = model.margin_, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(margins) * len(X) / 3
    assert_allclose(margins, model._squared_norms**-0.5)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian"])
def test_a_few_wide_rows_are_computed_one_by_one(kernel):
    X, y = blobs(12, d=3000, n_classes=3, spread=10)
    model = SVC(kernel=kernel, gamma=1e-5).fit(X + 5, y)
    assert gap(model, X + 5, y) <= 1.2e-3 and model.fit_report_["kernel_evaluations"] == 12**2
    expected = SVC(kernel="precomputed").fit(K := kernel_matrix(X + 5, X + 5, kernel, 1e-5), y)
    assert_allclose(model.decision_function(X + 5), expected.decision_function(K), atol=1e-6)
