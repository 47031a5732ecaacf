"""Predictor, judged by the estimators' batch predictions, which share none of its loops."""

import copy
import ctypes
import pickle
from concurrent.futures import ThreadPoolExecutor

import model_zoo as zoo
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import kernelsvm as K


def assert_same(predictor, model, rows):
    found, expected = np.array([predictor.predict_one(row) for row in rows]), model.predict(rows)
    assert found.shape == expected.shape
    if predictor.labels is None:
        np.testing.assert_allclose(found, expected, 1e-9, 1e-9)
    else:
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", zoo.MAKERS)
def test_every_kind_of_model(name):
    model, rows = zoo.fitted(name), zoo.queries(name)
    predictor = pickle.loads(pickle.dumps(K.Predictor(model)))
    assert_same(predictor, model, rows)
    has_scores = predictor.n_values > 1 and name.split("-")[0] in ("SVC", "NuSVC", "KernelSearchCV", "scaled")
    if hasattr(model, "decision_function") and (not has_scores or name == "SVC-ovo"):
        values = np.array([predictor.values_one(row) for row in rows])
        np.testing.assert_allclose(values.squeeze(), model.decision_function(rows), 1e-9, 1e-9)


@pytest.mark.parametrize(("width", "density"), [(3, 1), (300, 1), (300, 0.05), (700, 0.01)])
def test_many_centres_features_and_classes(width, density):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(1400, width)) * (generator.random((1400, width)) < density)
    model = K.SVC(decision_function_shape="ovo").fit(X[:1300], generator.integers(13, size=1300))
    predictor = K.Predictor(model)
    assert len(model.support_) > 1024 and predictor.n_values == 78
    with ThreadPoolExecutor(4) as pool:
        values = list(pool.map(predictor.values_one, X[1300:]))
    np.testing.assert_allclose(values, model.decision_function(X[1300:]), 1e-9, 1e-9)
    assert_same(predictor, model, X[1300:])


def test_far_from_the_origin_and_without_support_vectors():
    for model in K.SVR(gamma=1), K.SVR(epsilon=100):
        assert_same(K.Predictor(model.fit(zoo.X + 1e8, zoo.TARGET)), model, zoo.X[::-1] * 0.9 + 1e8)


def test_every_form_of_a_row():
    frame = pd.DataFrame(zoo.X, columns=list("abcde"))
    predictor, row = K.Predictor(K.SVR().fit(frame, zoo.TARGET)), np.array([1.0, 0, 2, 1, 0])
    forms = [list(row), row[None], row.astype(np.float32), row.astype(int), row.astype(">f8"), np.repeat(row, 2)[::2]]
    forms += [sp.csr_array(row[None]), pd.Series(row), pd.DataFrame([row], columns=list("abcde"))]
    forms += [pd.Series(row, list("abcde"))]
    assert {predictor.predict_one(form) for form in forms} == {predictor.predict_one(row)}
    for shuffled in frame[list("badce")][:1], frame[list("badce")].iloc[0]:
        with pytest.raises(ValueError, match="same order"):
            predictor.predict_one(shuffled)


@pytest.mark.parametrize(
    ("name", "row", "message", "status"),
    [
        ("SVC", np.ones(4), "4 features", 2),
        ("SVC", np.full(5, np.nan), "NaN", 3),
        ("Ridge", np.full(5, np.inf), "infinity", 3),
        ("SVR-chi2", -np.ones(5), "Negative", 4),
        ("SVR-poly", np.full(5, 1e200), "overflows", 5),
        ("SVC", np.ones((2, 5)), "one row", 2),
    ],
)
def test_bad_rows(name, row, message, status):
    predictor = K.Predictor(zoo.fitted(name))
    with pytest.raises(ValueError, match=message):
        predictor.predict_one(row)
    values = np.empty(predictor.n_values)
    assert predictor.function(predictor.context, row.ctypes, row.size, values.ctypes, len(values), None) == status


def test_the_c_function():
    model = zoo.fitted("SVC-two")
    predictor, row, values, label = K.Predictor(model), zoo.X[3], np.empty(1), ctypes.c_int64()
    assert predictor.function(predictor.context, row.ctypes, 5, values.ctypes, 1, ctypes.byref(label)) == 0
    assert predictor.labels[label.value] == model.predict([row])[0]
    np.testing.assert_allclose(values, model.decision_function([row]))
    assert predictor.function(None, row.ctypes, 5, values.ctypes, 1, None) == 1
    assert predictor.function(predictor.context, row.ctypes, 5, values.ctypes, 0, None) == 2


def test_it_is_frozen():
    model = copy.deepcopy(zoo.fitted("SVC"))
    predictor = K.Predictor(model)
    for array in model.support_vectors_, model.dual_coef_, model.intercept_, model.classes_, predictor.labels:
        array[:] = 0
    with pytest.raises(TypeError, match="frozen"):
        predictor.__init__(zoo.fitted("Ridge"))
    assert_same(predictor, zoo.fitted("SVC"), zoo.X)


def test_refusals():
    for kernel, X in (np.inner, zoo.X), ("precomputed", zoo.X @ zoo.X.T):
        with pytest.raises(ValueError, match="needs a built-in kernel"):
            K.Predictor(K.SVC(kernel=kernel).fit(X, zoo.CLASSES))
