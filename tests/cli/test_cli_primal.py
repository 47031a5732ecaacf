"""The linear types and --centers give the models of the Python classes."""

import numpy as np
import pytest
from model_fixtures import sample
from numpy.testing import assert_allclose

import kernelsvm as K

X, CLASSES, TARGET = sample(90)
CENTRES = {"n_centers": 7, "gamma": "auto", "random_state": 0}


@pytest.fixture(autouse=True)
def files(run):
    for name, y in ("three", CLASSES), ("two", CLASSES % 2), ("real", TARGET):
        K.dump_svmlight_file(X, y, name, zero_based=False)


@pytest.mark.parametrize(
    ("options", "file", "model"),
    [
        ("-s linear-svc -c 2 -w1 3", "three", K.LinearSVC(C=2, class_weight={1: 3})),
        ("-s 6 -t 0 --penalty l1", "two", K.LinearSVC(penalty="l1")),
        (
            "-s 7 -p 0.2 --loss squared_epsilon_insensitive",
            "real",
            K.LinearSVR(epsilon=0.2, loss="squared_epsilon_insensitive"),
        ),
        ("--centers 7", "three", K.SVC(**CENTRES)),
        ("--centers 7", "two", K.SVC(**CENTRES)),
        ("-s 3 --centers 7", "real", K.SVR(**CENTRES)),
        ("-s ridge --centers 7", "real", K.Ridge(kernel="rbf", **CENTRES)),
    ],
)
def test_train_predict_and_tune(run, options, file, model):
    run(f"train {options} {file} model")
    run(f"predict {file} model out")
    assert_allclose(np.loadtxt("out"), model.fit(*K.load_svmlight_file(file)).predict(X), atol=1e-6)
    assert "Cross Validation" in run(f"train {options} -v 2 {file}")
    fixed = "-g 1" * ("centers" in options)
    assert "Best parameters" in run(f"tune {options} {fixed} -v 2 {file} tuned")
    run(f"predict {file} tuned out")


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("-s nu-svc --centers 5", 2, "nu-svc does not take --centers"),
        ("--loss hinge", 2, "c-svc does not take --loss"),
        ("-s 6 -t rbf", 2, "linear-svc has no kernel"),
        ("-s 6 -b 1", 1, "linear-svc has no probability estimates"),
        ("-s 6 --format libsvm", 2, "cannot hold"),
        ("--centers 5 --format libsvm", 1, "more than two classes with n_centers"),
    ],
)
def test_refusals(run, options, status, message):
    assert message in run(f"train {options} three model", status=status)
