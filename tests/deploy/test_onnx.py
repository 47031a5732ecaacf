"""Exported models, run by ONNX Runtime."""

import json
import subprocess
import sys

import model_zoo as zoo
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelsvm as K
from kernelsvm._cli import main
from kernelsvm.onnx import to_onnx

METHODS = {"prediction": "predict", "probabilities": "predict_proba", "decision_function": "decision_function"}
# These are the errors that the manual states, as shares of the values' range.
TOLERANCES = {np.float32: 1e-4, np.float64: 1e-9}


def run(exported, rows):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options, ["CPUExecutionProvider"])
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, {"X": rows}), strict=True))


def assert_same(exported, model, rows):
    onnx.checker.check_model(exported, full_check=True)
    outputs = run(exported, rows)
    assert list(outputs) == [name for name, method in METHODS.items() if hasattr(model, method)]
    for name, found in outputs.items():
        expected = getattr(model, METHODS[name])(rows.astype(np.float64))
        assert found.shape == expected.shape
        if name == "prediction" and len(outputs) > 1:
            assert found.tolist() == expected.tolist()
        else:
            assert found.dtype == rows.dtype
            np.testing.assert_allclose(
                found, expected, 1e-7 * (rows.itemsize == 4), TOLERANCES[rows.dtype.type] * np.ptp(expected)
            )


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", zoo.MAKERS)
def test_every_kind_of_model(name, dtype):
    exported = to_onnx(zoo.fitted(name), dtype=dtype)
    assert [(entry.domain, entry.version) for entry in exported.opset_import] == [("", 13)]
    assert_same(exported, zoo.fitted(name), zoo.queries(name).astype(dtype))


def test_thousands_of_terms_that_cancel_keep_their_digits():
    generator = np.random.default_rng(0)
    X = (generator.random((6000, 40)) < 0.2).astype(np.float32)
    model = K.SVC(gamma=0.005).fit(X, X[:, :4].sum(axis=1) + generator.normal(size=6000) > 0.8)
    exported = to_onnx(model)
    assert not uses_float64(exported)
    found, expected = run(exported, X[:300])["decision_function"], model.decision_function(X[:300])
    assert np.abs(found - expected).max() < 2e-5 * np.ptp(expected)


def uses_float64(exported):
    return any(constant.data_type == onnx.TensorProto.DOUBLE for constant in exported.graph.initializer)


@pytest.mark.parametrize(
    ("estimator", "scale", "offset"),
    [
        (K.Ridge(1e-9, kernel="rbf", gamma=0.01), 1, 0),
        (K.SVR(), 1, 1e6),
        (K.SVR(), 1e25, 0),
        (K.Ridge(), 1, 1e6),
        (K.SVR(gamma=1e4), 1, 0),
    ],
    ids=str,
)
def test_float32_gives_way_where_it_would_spoil_the_values(estimator, scale, offset):
    rows = (zoo.X * scale + offset).astype(np.float32)
    model = estimator.fit(rows.astype(np.float64), zoo.TARGET)
    assert uses_float64(to_onnx(model)) and not uses_float64(to_onnx(zoo.fitted("SVC")))
    assert_same(to_onnx(model), model, rows)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (K.SVC(probability=True), zoo.WORDS),
        (K.SVC(), zoo.CLASSES > 1),
        (K.SVR(kernel="laplacian"), zoo.TARGET),
        (K.Ridge(), zoo.TARGETS),
    ],
    ids=["probabilities", "two", "scan", "targets"],
)
def test_a_pipeline_through_skl2onnx(estimator, y, dtype):
    pipeline, rows = make_pipeline(StandardScaler(), estimator).fit(zoo.X, y), zoo.queries("SVC").astype(dtype)
    assert_same(skl2onnx.to_onnx(pipeline, rows[:1], options={id(estimator): {"zipmap": False}}), pipeline, rows)


def test_probabilities_of_a_pipeline_from_scikit_learn():
    pipeline = K.to_sklearn(make_pipeline(StandardScaler(), K.SVC(probability=True)).fit(zoo.X, zoo.CLASSES))
    assert_same(skl2onnx.to_onnx(K.from_sklearn(pipeline), zoo.X[:1]), pipeline, zoo.queries("SVC"))


@pytest.mark.parametrize("kind", [np.int64, np.uint8, np.float32, np.bool_, np.str_])
def test_labels_that_are_numpy_objects(kind):
    model = K.SVC().fit(zoo.X, np.array([kind(label) for label in zoo.CLASSES % 2], object))
    exported = to_onnx(model, dtype=np.float64)
    assert run(exported, zoo.X)["prediction"].tolist() == model.predict(zoo.X).tolist()
    assert json.loads(exported.metadata_props[0].value) == model.classes_.tolist()


def test_refusals():
    dates = np.array(["2020-01-01", "2021-01-01"], "datetime64[D]")[zoo.CLASSES % 2]
    for model, options, message in [
        (K.SVC(kernel=np.inner).fit(zoo.X, zoo.CLASSES), {}, "built-in kernel"),
        (K.SVC().fit(zoo.X, dates), {}, "text or numbers"),
        (K.SVC().fit(zoo.X, np.array([5, 2**63 + 3], np.uint64)[zoo.CLASSES % 2]), {}, "exactly"),
        (zoo.fitted("SVC"), {"dtype": np.float16}, "float32 or float64"),
        (K.SVC(), {}, "not fitted"),
    ]:
        with pytest.raises(ValueError, match=message):
            to_onnx(model, **options)


def test_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(zoo.X, columns=list("abcde")).assign(y=zoo.WORDS).to_csv("data.csv", index=False)
    assert main(["train", "-q", "--scale", "--fill", "0", "-b", "1", "--label", "y", "data.csv", "model"]) == 0
    assert main(["export", "--dtype", "float64", "model", "model.onnx"]) == 0
    assert "--fill are not exported" in capsys.readouterr().err
    exported = onnx.load("model.onnx")
    assert {entry.key: json.loads(entry.value) for entry in exported.metadata_props}["feature_names"] == list("abcde")
    with pytest.warns(UserWarning, match="feature names"):
        assert_same(exported, K.load_model("model"), zoo.X)


def test_the_package_needs_none_of_this():
    code = "from kernelsvm import *; import sys; assert not {'onnx', 'sklearn', 'numba'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
