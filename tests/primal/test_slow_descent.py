"""Hinges on raw word counts, whose optimum has about as many free rows as features, so that descent is slow."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_reference import objective
from reference import word_counts
from switches import without

from kernelsvm import ConvergenceWarning, LinearSVC, LinearSVR


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([0, 2, 3]), st.sampled_from([0.01, 0.3]))
def test_the_objective_is_that_of_newtons_method(seed, n_classes, C):
    X, y = word_counts(400 + seed, 700, seed)
    weights = np.random.default_rng(seed).choice([0, 0.5, 1, 2], len(y))
    model = LinearSVC(loss="hinge", C=C) if n_classes else LinearSVR(C=C, epsilon=0.1)
    y = y.argsort().argsort() * n_classes // len(y) if n_classes else y
    found = objective(model.fit(X, y, weights), X, y, weights)
    with without("descent"):
        assert found <= (1 + 1e-4) * objective(model.fit(X, y, weights), X, y, weights)


def test_rows_that_were_wrongly_set_aside_come_back_early():
    X, y = word_counts(6000, 4500)
    with without("review"):
        late = LinearSVC(loss="hinge").fit(X, y > 0)
    assert LinearSVC(loss="hinge").fit(X, y > 0).n_iter_ < 0.6 * late.n_iter_


def test_descent_that_gains_ground_finishes_without_newtons_method(monkeypatch):
    monkeypatch.delattr("kernelsvm._primal.solve._newton")
    X, y = word_counts(7000, 4500)
    model = LinearSVR(C=3).fit(X, y)
    assert model.fit_report_["converged"] and 500 < model.n_iter_ <= 1000


@pytest.mark.parametrize("max_iter", [1, 7, 60])
def test_overtime_stays_within_max_iter(max_iter):
    X, y = word_counts(1500, 4500)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert LinearSVR(C=0.1, tol=1e-13, max_iter=max_iter).fit(X, y).n_iter_ <= max_iter
