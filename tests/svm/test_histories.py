"""Whatever an estimator has been through, it is optimal or has warned, and predicts what its attributes say."""

import pickle
import tempfile
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gap, kernel_matrix, one_class_gap, svc_gap, svr_gap, wave

import kernelsvm
from kernelsvm import SVC, SVR, ConvergenceWarning, KernelSearchCV, NuSVC, NuSVR, OneClassSVM, Ridge

pytestmark = pytest.mark.usefixtures("full_solver")
GAMMA = 0.5
GAPS = {SVC: svc_gap, NuSVC: svc_gap, SVR: svr_gap, NuSVR: svr_gap, OneClassSVM: one_class_gap}
seeds = st.integers(0, 1000)


class Faulty:
    """An RBF kernel that raises at one chosen call."""

    def __init__(self, calls_left=-1):
        self.calls_left = calls_left

    def __call__(self, A, B):
        self.calls_left -= 1
        if self.calls_left == -1:
            raise ValueError("injected")
        return kernel_matrix(A, B, gamma=GAMMA)


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


class History(RuleBasedStateMachine):
    """One warm-started estimator. Its last fit was to `fitted_on`, and `is_excused` from being optimal or not."""

    @initialize(kind=st.sampled_from(list(GAPS)), seed=seeds)
    def start(self, kind, seed):
        self.model = kind(gamma=GAMMA, warm_start=True)
        self.new_data(seed, 500)

    def fit(self):
        y = self.target > 0 if isinstance(self.model, SVC | NuSVC) else self.target
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always", ConvergenceWarning)
            self.model.fit(self.X, y, sample_weight=self.weights)
        assert self.model.fit_status_ == bool(seen)
        self.fitted_on, self.is_excused = (self.X, y, self.weights), bool(seen)

    @rule(seed=seeds, n=st.sampled_from([40, 350, 700]))
    def new_data(self, seed, n):
        self.X, self.target = wave(n, seed=seed)
        self.weights = np.ones(n)
        self.fit()

    @rule(seed=seeds, heaviest=st.sampled_from([1, 10, 1e4]))
    def change_some_rows(self, seed, heaviest):
        rng, n = np.random.default_rng(seed), len(self.X)
        self.target = np.where(rng.random(n) < 0.1, -self.target, self.target)
        self.X = self.X + (rng.random((n, 1)) < 0.1) * rng.normal(size=self.X.shape)
        self.weights = rng.choice([0, 1, 1 if isinstance(self.model, NuSVC) else heaviest], n, p=[0.05, 0.9, 0.05])
        self.fit()

    @rule(
        C=st.sampled_from([1e-2, 1, 1e2, 1e5]), nu=st.sampled_from([0.05, 0.3, 0.5]), tol=st.sampled_from([1e-3, 1e-5])
    )
    def change_parameters(self, C, nu, tol):
        wanted = {"C": C, "nu": nu, "tol": tol}
        self.model.set_params(**{name: wanted[name] for name in wanted.keys() & self.model.get_params().keys()})
        self.fit()

    @rule(calls=st.integers(0, 6))
    def fit_with_a_faulty_kernel(self, calls):
        kernel, self.model.kernel = self.model.kernel, Faulty(calls)
        before = self.model.dual_coef_
        try:
            self.fit()
            assert self.model.kernel.calls_left >= 0, "the kernel's error was swallowed"
            self.model.kernel.calls_left = -1
        except ValueError as error:
            assert str(error) == "injected" and self.model.dual_coef_ is before
            self.model.kernel = kernel

    @precondition(lambda self: callable(self.model.kernel))
    @rule()
    def return_to_the_built_in_kernel(self):
        self.model.kernel = "rbf"
        self.fit()

    @rule(in_place=st.booleans())
    def edit(self, in_place):
        if in_place:
            self.model.dual_coef_[0, ::2] *= -3
            self.model.intercept_ += 0.5
        else:
            self.model.dual_coef_, self.model.intercept_ = 2 * self.model.dual_coef_, self.model.intercept_ - 1
        self.is_excused = True

    @rule()
    def save_and_load(self):
        if callable(self.model.kernel):
            self.model = pickle.loads(pickle.dumps(self.model))
            return
        with tempfile.TemporaryDirectory() as folder:
            kernelsvm.save_model(self.model, Path(folder, "model"))
            self.model = kernelsvm.load_model(Path(folder, "model"))

    @invariant()
    def is_optimal_or_has_warned(self):
        X, y, weights = self.fitted_on
        if not self.is_excused:
            measure = GAPS[type(self.model)]
            assert measure(self.model, kernel_matrix(X, X, gamma=GAMMA), y, weights) <= 1.2 * self.model.tol

    @invariant()
    def predicts_from_its_attributes(self):
        model, X = self.model, self.X[:20]
        want = kernel_matrix(X, model.support_vectors_, gamma=GAMMA) @ model.dual_coef_[0] + model.intercept_
        assert_allclose(values(model, X), want, rtol=0, atol=1e-12 * (1 + np.abs(model.dual_coef_).sum()))


TestHistory = History.TestCase
TestHistory.settings = settings(derandomize=True, max_examples=25, stateful_step_count=10, deadline=None)


@pytest.mark.parametrize("estimator", [SVC, SVR])
@pytest.mark.parametrize("first_C", [1e4, 1e6])
def test_rounding_from_a_larger_C_is_not_inherited(estimator, first_C):
    X, y = wave(900)
    y = y > 0 if estimator is SVC else y
    search_like = estimator(C=first_C, gamma=2.0, warm_start=True).fit(X, y).set_params(C=0.1)
    assert gap(search_like.fit(X, y), X, y) <= 1.2e-3


def test_an_error_in_any_fold_for_probabilities_reaches_the_user():
    X, y = blobs(300)
    kernel = Faulty()
    SVC(kernel=kernel, probability=True, random_state=0).fit(X, y)
    for calls in range(-1 - kernel.calls_left):
        with pytest.raises(ValueError, match="injected"):
            SVC(kernel=Faulty(calls), probability=True, random_state=0).fit(X, y)


@pytest.mark.filterwarnings("ignore:.*fits failed")
def test_one_failed_fit_leaves_a_search_its_other_scores():
    # With fewer rows, one call would compute the kernel matrix for every candidate.
    X, y = blobs(2200, spread=2)
    kernel, grid = Faulty(), {"C": [1, 2, 4]}
    clean = KernelSearchCV(SVC(kernel=kernel, tol=1e-6), grid, cv=2, refit=False).fit(X, y).cv_results_
    n_failures = 0
    for calls in range(2, 14, 2):
        results = KernelSearchCV(SVC(kernel=Faulty(calls), tol=1e-6), grid, cv=2, refit=False).fit(X, y).cv_results_
        for key in "split0_test_score", "split1_test_score":
            failed = np.isnan(results[key])
            assert_array_equal(results[key][~failed], clean[key][~failed])
            n_failures += failed.sum()
    assert n_failures


def test_edits_of_a_linear_model_count_before_and_after_predicting():
    X, y = wave()
    model = Ridge().fit(X, y)
    for _ in range(2):
        model.coef_[0] += 1
        model.intercept_ = model.intercept_ - 2
        assert_allclose(model.predict(X), X @ model.coef_ + model.intercept_)


def test_a_refit_beside_a_predicting_thread_leaves_the_new_model():
    X, y = wave(60)
    model, done = SVR().fit(X, y), threading.Event()
    wanted, strays = [SVR().fit(X, y + shift).predict(X) for shift in (0, 10)], []

    def predict():
        while not done.is_set():
            seen = model.predict(X)
            strays.extend([seen] * (not any(np.array_equal(seen, want) for want in wanted)))

    thread = threading.Thread(target=predict)
    thread.start()
    try:
        for k in range(60):
            assert_array_equal(model.fit(X, y + 10 * (k % 2)).predict(X), wanted[k % 2])
    finally:
        done.set()
        thread.join()
    assert not strays
