"""What is drawn, read back from the Axes and checked against the model."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kernelsvm import SVC, SVR, KernelSearchCV, NuSVR, OneClassSVM, RidgeClassifier, RidgeCV, plot

X = np.random.default_rng(0).normal(size=(80, 2))
LABELS = X[:, 0] ** 2 > X[:, 1] + 0.5
LINE, TARGETS = X[:, :1], np.sin(2 * X[:, 0]) + 0.2 * X[:, 1]


@pytest.fixture
def ax():
    axes = Figure(figsize=(3, 3)).subplots()
    yield axes
    axes.figure.draw_without_rendering()


def labelled(ax, start):
    (artist,) = [child for child in ax.collections if child.get_label().startswith(start)]
    return artist


@pytest.mark.parametrize(("model", "levels"), [(SVC(C=10), [0, -1, 1]), (OneClassSVM(nu=0.2), [0])])
def test_lines_lie_on_the_boundary_and_margins(ax, model, levels):
    assert plot.decision_boundary(model.fit(X, LABELS), X, ax=ax) is ax
    paths = [path for lines in ax.collections if isinstance(lines, ContourSet) for path in lines.get_paths()]
    for level, path in zip(levels, paths, strict=True):
        assert_allclose(model.decision_function(path.vertices), level, atol=0.01)
    assert_array_equal(labelled(ax, "support").get_offsets(), model.support_vectors_)


@pytest.mark.filterwarnings("error")
def test_pipeline_on_a_data_frame_with_awkward_labels(ax):
    frame, y = pd.DataFrame(100 * X, columns=["$a_$", "b"]), np.array([r"$\x$", "two", "three"])[np.arange(80) % 3]
    model = make_pipeline(StandardScaler(), KernelSearchCV(SVC(), {"C": [1]})).fit(frame, y)
    plot.decision_boundary(model, frame, y, ax=ax)
    assert_array_equal(labelled(ax, "support").get_offsets(), 100 * X[model[-1].best_estimator_.support_])
    assert_array_equal(labelled(ax, "two").get_offsets(), 100 * X[1::3])


@pytest.mark.parametrize("model", [SVR(epsilon=0.2), NuSVR(nu=0.3)])
def test_free_support_vectors_lie_on_the_tube(ax, model):
    plot.regression_fit(model.fit(LINE, TARGETS), LINE, TARGETS, ax=ax)
    edge = labelled(ax, "tube").get_paths()[0].vertices
    free = model.support_[np.abs(model.dual_coef_[0]) < 0.99]
    half_width = np.abs(model.predict(LINE) - TARGETS)[free].mean()
    assert_allclose(np.abs(model.predict(edge[:, :1]) - edge[:, 1]), half_width, atol=2e-3)


def test_heat_map_shows_the_best_over_other_parameters(ax):
    grid = {"C": [10, 0.1], "gamma": [1, "scale", 0.01], "kernel": ["rbf", "poly"]}
    search = KernelSearchCV(SVC(), grid).fit(X, LABELS)
    plot.search_heat_map(search, ax=ax)
    expected = search.cv_results_["mean_test_score"].reshape(2, 3, 2).max(axis=2)[::-1, [2, 0, 1]]
    assert_array_equal(ax.images[0].get_array(), expected)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0.01", "1", "scale"]


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_heat_map_of_a_refined_grid_stars_the_best(ax, kernel):
    search = KernelSearchCV(SVC(kernel=kernel)).fit(X, LABELS)
    scores = plot.search_heat_map(search, ax=ax).images[0].get_array()
    column, row = ax.collections[-1].get_offsets()[0].astype(int)
    assert scores[row, column] == search.best_score_ == np.asarray(scores).max()


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf", "gammas": [0.01, 1]}])
def test_error_curve_stars_its_lowest_point(ax, options):
    model = RidgeCV([1, 0.01, 100], **options).fit(X, TARGETS)
    plot.error_curve(model, ax=ax)
    assert_array_equal([line.get_ydata() for line in ax.lines], np.atleast_2d(model.mse_path_)[:, [1, 0, 2]])
    assert_allclose(labelled(ax, "chosen").get_offsets(), [[model.alpha_, model.mse_path_.min()]])


@pytest.mark.parametrize("kernel", ["chi2", "intersection"])
def test_a_kernel_for_counts_is_not_drawn_below_zero(ax, kernel):
    counts = pd.DataFrame(np.abs(X), columns=["twin", "twin"])
    plot.decision_boundary(SVC(kernel=kernel).fit(counts, LABELS), counts, ax=ax)
    assert_allclose(ax.images[0].get_extent()[::2], counts.min())


def test_rows_in_another_order_get_no_rings_and_no_tube(ax):
    plot.regression_fit(NuSVR().fit(LINE, TARGETS), LINE[::-1], TARGETS[::-1], ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["fit"]


@pytest.mark.parametrize(("classes", "shown"), [([1e6, 1e6 + 1], ["1e+06", "1000001"]), (["_a", "b"], ["_a", "b"])])
def test_every_class_has_its_own_name_in_the_legend(ax, classes, shown):
    plot.decision_boundary(SVC().fit(X, np.take(classes, LABELS)), X, ax=ax)
    assert [text.get_text().strip() for text in ax.get_legend().get_texts()][:2] == shown


def test_a_search_with_several_metrics_shows_the_one_that_chose(ax):
    search = GridSearchCV(SVC(), {"C": [0.1, 10]}, scoring=["accuracy", "f1"], refit="f1").fit(X, LABELS)
    plot.search_heat_map(search, ax=ax)
    assert_array_equal(ax.images[0].get_array(), [search.cv_results_["mean_test_f1"]])


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.decision_boundary(SVC().fit(LINE, LABELS), LINE), "draws 2 features"),
        (lambda: plot.decision_boundary(SVR().fit(X, TARGETS), X), "use regression_fit"),
        (lambda: plot.decision_boundary(SVC().fit(X, LABELS), X, LABELS + 5), "not among"),
        (lambda: plot.regression_fit(SVR(), LINE, TARGETS), "not fitted"),
        (lambda: plot.regression_fit(SVC().fit(LINE, LABELS), LINE, LABELS), "use decision_boundary"),
        (lambda: plot.regression_fit(RidgeCV().fit(LINE, X), LINE, X), "one output"),
        (lambda: plot.decision_boundary(RidgeClassifier().fit(X, X > 0), X), "one output"),
        (lambda: plot.search_heat_map(KernelSearchCV(SVC())), "fitted search"),
        (lambda: plot.search_heat_map(KernelSearchCV(SVC(), {"C": [1]}).fit(X, LABELS), "nu"), "were searched"),
        (lambda: plot.error_curve(RidgeCV()), "fitted RidgeCV"),
    ],
)
def test_bad_input(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
