"""Model files that every release must open. Run this to add the missing ones; it never rewrites one."""

import json

import numpy as np
import scipy.sparse as sp
from folders import FIXTURES

import kernelsvm as K
from kernelsvm.io._scaled import ScaledModel
from kernelsvm.io._scaling import find_ranges, scale_features

FOLDER = FIXTURES / "models-v1"
METHODS = ("predict", "decision_function", "predict_proba")


def sample(n=24, seed=0):
    """Return features, three classes and a target."""
    X = np.random.default_rng(seed).normal(size=(n, 3)).round(2)
    labels = np.arange(n) % 3
    X[:, 0] += labels
    return X, labels, X[:, 0] - X[:, 1] ** 2


def fitted_models():
    X, labels, target = sample()
    words, ranges = np.array(["ash", "élm", "yew"])[labels], find_ranges(X, None)
    return {
        "SVC": K.SVC(probability=True, class_weight={"ash": 2}, random_state=0).fit(X, words),
        "NuSVC": K.NuSVC(kernel="linear", nu=0.6).fit(sp.csr_matrix(X), labels > 0),
        "SVR": K.SVR(kernel="poly", degree=2, coef0=1).fit(X, target),
        "NuSVR": K.NuSVR(kernel="laplacian").fit(X, target),
        "OneClassSVM": K.OneClassSVM().fit(X),
        "Ridge": K.Ridge().fit(X, np.c_[target, labels]),
        "KernelRidge": K.KernelRidge(kernel="rbf").fit(X, target),
        "RidgeCV": K.RidgeCV(kernel="rbf", gammas=[0.1, 1], store_cv_results=True).fit(X, target),
        "KernelSearchCV": K.KernelSearchCV(K.SVC(), {"C": [1, 10]}, cv=2).fit(X, labels),
        "ScaledModel": ScaledModel.of(K.SVC().fit(scale_features(X, ranges), labels), ranges),
    }


def outputs(model, X):
    return {method: getattr(model, method)(X) for method in METHODS if hasattr(model, method)}


if __name__ == "__main__":
    queries = sample(6, seed=1)[0]
    for name, model in fitted_models().items():
        if not (path := FOLDER / f"{name}.model").exists():
            K.save_model(model, path)
            expected = {method: values.tolist() for method, values in outputs(model, queries).items()}
            path.with_suffix(".json").write_text(json.dumps({"X": queries.tolist(), **expected}) + "\n")
