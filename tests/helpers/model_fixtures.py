"""Model files and pickles that every later release must open.

Run this with a release installed, to add the missing ones. It never rewrites one.
"""

import json
import pickle

import numpy as np
import scipy.sparse as sp
from folders import FIXTURES

import kernelsvm as K
from kernelsvm.io._scaled import ScaledModel
from kernelsvm.io._scaling import find_ranges, scale_features

FOLDER = FIXTURES / "models-v1"
PICKLES = FIXTURES / "pickles"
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
        "LinearSVC": K.LinearSVC(penalty="l1").fit(X, words),
        "LinearSVR": K.LinearSVR(fit_intercept=False).fit(X, target),
        "SVC-centres": K.SVC(n_centers=5, probability=True, random_state=0).fit(X, words),
        "Ridge": K.Ridge().fit(X, np.c_[target, labels]),
        "KernelRidge": K.KernelRidge(kernel="rbf").fit(X, target),
        "RidgeCV": K.RidgeCV(kernel="rbf", gammas=[0.1, 1], store_cv_results=True).fit(X, target),
        "RidgeClassifier": K.RidgeClassifier(class_weight="balanced").fit(X, labels > 0),
        "RidgeClassifierCV": K.RidgeClassifierCV(kernel="rbf", n_centers=9, random_state=0).fit(X, words),
        "KernelSearchCV": K.KernelSearchCV(K.SVC(), {"C": [1, 10]}, cv=2).fit(X, labels),
        "ScaledModel": ScaledModel.of(K.SVC().fit(scale_features(X, ranges), labels), ranges),
    }


def outputs(model, X):
    return {method: getattr(model, method)(X) for method in METHODS if hasattr(model, method)}


def models_with_callables():
    X, labels, target = sample()
    return {
        "SVC-callable": K.SVC(kernel=np.inner).fit(X, labels),
        "KernelRidge-callable": K.KernelRidge(kernel=np.inner).fit(X, target),
    }


def _freeze(models, folder, suffix, save):
    queries = sample(6, seed=1)[0]
    for name, model in models.items():
        if not (path := folder / f"{name}{suffix}").exists():
            save(model, path)
            expected = {method: values.tolist() for method, values in outputs(model, queries).items()}
            path.with_suffix(".json").write_text(json.dumps({"X": queries.tolist(), **expected}) + "\n")


if __name__ == "__main__":
    _freeze(fitted_models(), FOLDER, ".model", K.save_model)
    everything = fitted_models() | models_with_callables()
    _freeze(everything, PICKLES, ".pickle", lambda model, path: path.write_bytes(pickle.dumps(model, protocol=5)))
