"""Searches over the models that are fitted one by one, against GridSearchCV."""

from io import BytesIO

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from sklearn.model_selection import GridSearchCV

from kernelsvm import SVC, SVR, KernelSearchCV, LinearSVC, LinearSVR, Ridge, load_model, save_model

X, LABELS = blobs(150, n_classes=3, spread=2)


def targets(estimator):
    return LABELS if estimator._estimator_type == "classifier" else X[:, 0] + X[:, 1] ** 2


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (SVC(random_state=0, tol=1e-6), {"n_centers": [3, None, 20], "C": [0.1, 10]}),
        (SVR(random_state=0, tol=1e-6), {"n_centers": [None, 5], "epsilon": [0.1, 1]}),
        (LinearSVC(), {"C": [0.001, 1], "loss": ["hinge", "squared_hinge"]}),
        (LinearSVR(), {"C": [0.001, 1]}),
        (Ridge(kernel="rbf", random_state=0), {"alpha": [0.01, 1], "n_centers": [10, None]}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_scores_are_those_of_grid_search(estimator, grid):
    frame = pd.DataFrame(X).add_prefix("x")
    ours, theirs = (
        search(estimator, grid, cv=3).fit(frame, targets(estimator)) for search in (KernelSearchCV, GridSearchCV)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=1e-5)
    assert ours.best_params_ == theirs.best_params_
    save_model(ours, file := BytesIO())
    assert_array_equal(load_model(BytesIO(file.getvalue())).predict(frame), ours.predict(frame))


@pytest.mark.parametrize(("estimator", "searched"), [(LinearSVC(), {"C"}), (Ridge(), {"alpha"})], ids=str)
def test_automatic_grid(estimator, searched):
    search = KernelSearchCV(estimator, cv=3).fit(X, targets(estimator))
    assert search.best_params_.keys() == searched
    assert search.score(X, targets(estimator)) == search.best_estimator_.score(X, targets(estimator))
