"""On wide rows, the solver computes few kernel values twice, whether the cache is ample or short."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from reference import blobs, gap, wave
from switches import without

from kernelsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

pytestmark = pytest.mark.usefixtures("full_solver")
FORMS = {
    "dense": lambda X: X,
    "integers": lambda X: np.rint(8 * X) / 8,
    "sparse": lambda X: sp.csr_array(X * (abs(X) > 1.1)),
}


def entries_computed(model):
    """Return the kernel values that a fit computed, as a share of K."""
    return model.fit_report_["kernel_evaluations"] / model.shape_fit_[0] ** 2


@pytest.mark.parametrize("form", FORMS)
def test_where_nearly_all_rows_are_support_vectors_little_over_half_of_K_is_computed(form):
    X, y = wave(1500, d=500)
    X = FORMS[form](X)
    with without("completion"):
        assert entries_computed(SVR().fit(X, y)) > 0.9
    model, alone = (SVR(n_jobs=n_jobs).fit(X, y) for n_jobs in (2, 1))
    assert entries_computed(model) < 0.7 and gap(model, X, y) <= 1.2e-3
    assert_array_equal(sp.csr_array(model.dual_coef_).toarray(), sp.csr_array(alone.dual_coef_).toarray())


def test_where_few_rows_are_support_vectors_the_others_are_not_computed():
    X, y = blobs(1500, d=500, spread=3)
    with without("completion"):
        by_rows = entries_computed(SVC().fit(X, y))
    assert entries_computed(SVC().fit(X, y)) == by_rows < 0.5


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.sampled_from([SVC, NuSVC, SVR, NuSVR, OneClassSVM]),
    st.sampled_from(sorted(FORMS)),
    st.integers(260, 900),
    st.sampled_from([1e-3, 1e-8]),
    st.sampled_from(["auto", 0.3, 2]),
)
def test_any_cache_ends_at_the_optimum(estimator, form, n, tol, cache_size):
    X, y = wave(n, d=300, seed=n)
    X, y = FORMS[form](X), y > 0 if estimator in (SVC, NuSVC) else y
    weights = np.random.default_rng(n).choice([0, 0.5, 1, 1, 2], size=n)
    model = estimator(gamma=0.01, tol=tol, cache_size=cache_size).fit(X, y, sample_weight=weights)
    assert gap(model, X, y, weights) <= 1.2 * tol


def test_a_cache_too_small_for_the_free_rows_costs_few_passes_over_them():
    X, y = blobs(5000, d=200, spread=4.5)
    ample, short = (SVC(C=10, cache_size=size).fit(X, y) for size in ("auto", 12))
    assert gap(short, X, y) <= 1.2e-3
    assert entries_computed(short) < 3 * entries_computed(ample)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sampled_from([SVC, SVR, NuSVR, OneClassSVM]),
    st.sampled_from(sorted(FORMS)),
    st.sampled_from([1e-25, 1e-3, 1, 1e3, 1e25]),
    st.sampled_from([1, 30]),
    st.sampled_from([1e-3, 1]),
)
def test_float32_blocks_lead_a_linear_kernel_to_the_optimum(estimator, form, scale, first_scale, C):
    X, y = wave(600, d=400)
    X[:, 0] *= first_scale
    X[1::50] = X[::50] * (1 + 1e-6)
    X, y = FORMS[form](X) * scale, y > 0 if estimator is SVC else y
    options = {"tol": 1e-3 * scale**2} if estimator is OneClassSVM else {"C": C / scale**2}
    model = estimator(kernel="linear", **options).fit(X, y)
    assert gap(model, X, y) <= 1.2 * model.tol


def test_float32_blocks_take_another_path_to_the_same_optimum():
    X, y = blobs(2000, d=400, spread=8)
    with without("float32_blocks"):
        plain = SVC(kernel="linear", C=1e-3).fit(X, y)
    model = SVC(kernel="linear", C=1e-3).fit(X, y)
    assert plain.n_iter_ != model.n_iter_
    assert model.fit_report_["objective"] == pytest.approx(plain.fit_report_["objective"], rel=1e-6)
