"""Small fitted models of every kind, for the tests of whatever exports them."""

import functools
import io

import numpy as np
import scipy.sparse as sp

import kernelsvm as K
from kernelsvm._kernels.functions import KERNELS
from kernelsvm.io._scaled import ScaledModel
from kernelsvm.io._scaling import find_ranges, scale_features, scale_targets

BUILT_IN = [name for name, kind in KERNELS.items() if kind.is_builtin]


def sample(n=150, seed=0):
    """Return features that are not negative and often zero, four classes that overlap, and a target."""
    generator = np.random.default_rng(seed)
    X = generator.random((n, 5)) * 2 * (generator.random((n, 5)) < 0.8)
    X[0] = 0
    classes = np.argmax(X[:, :4] + generator.normal(0, 0.4, (n, 4)), axis=1)
    return X, classes, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 5


def widen(X):
    """Spread the rows over 600 columns, nearly all zero."""
    generator = np.random.default_rng(len(X))
    wide = np.zeros((len(X), 600))
    wide[:, ::140] = X
    wide[np.arange(len(X)), generator.integers(600, size=len(X))] += 0.5
    return wide


def saved_and_loaded(model, save=K.save_model, load=K.load_model):
    file = io.BytesIO()
    save(model, file)
    return load(io.BytesIO(file.getvalue()))


def _scaled(estimator, X, y, y_limits=None):
    X = X * [1, 100, 0.01, 1, 0] + [0, 0, 0, 50, 7]
    ranges = find_ranges(X, y, y_limits=y_limits)
    return ScaledModel.of(estimator.fit(scale_features(X, ranges), scale_targets(y, ranges)), ranges)


def _in_order(model, labels):
    model.label_order_ = np.array(labels)
    return model


X, CLASSES, TARGET = sample()
WORDS, TARGETS = np.array(["ash", "élm", "oak tree", "yew"])[CLASSES], np.c_[TARGET, -3 * X[:, 3]]
WIDE = sp.csr_array(widen(X))

MAKERS = {
    "SVC": lambda: K.SVC(probability=True, random_state=0).fit(X, WORDS),
    "SVC-two": lambda: K.SVC(C=10, probability=True, random_state=0).fit(X, CLASSES > 1),
    "SVC-ties": lambda: K.SVC(C=100, kernel="poly", break_ties=True).fit(X, np.arange(len(X)) % 5 * 10),
    "SVC-ovo": lambda: K.SVC(kernel="linear", decision_function_shape="ovo").fit(X, CLASSES * 1.0),
    "SVC-wide": lambda: K.SVC(gamma=0.3, probability=True, random_state=0).fit(WIDE, CLASSES),
    "SVC-wide-linear": lambda: K.SVC(kernel="linear").fit(WIDE, CLASSES > 1),
    "SVC-libsvm": lambda: saved_and_loaded(K.SVC().fit(X, CLASSES % 2), K.dump_libsvm_model, K.load_libsvm_model),
    "SVC-libsvm-ties": lambda: _in_order(K.SVC(C=100, kernel="poly").fit(X, np.arange(len(X)) % 4), [2, 0, 3, 1]),
    "SVC-bytes": lambda: K.SVC().fit(X > 1, CLASSES),
    "SVR-gammas": lambda: K.SVR(kernel="laplacian", gamma=[0.5, 0.3, 0.3, 0, 0.1]).fit(X, TARGET),
    "NuSVC": lambda: K.NuSVC(nu=0.3).fit(X.astype(np.float32), WORDS.astype(object)),
    "NuSVR": lambda: K.NuSVR(kernel="linear").fit(X, TARGET),
    "SVC-centres": lambda: K.SVC(n_centers=30, random_state=0).fit(X, CLASSES),
    "SVC-two-centres": lambda: K.SVC(n_centers=30, random_state=0).fit(X, CLASSES > 1),
    "SVR-centres": lambda: K.SVR(n_centers=30, random_state=0).fit(X, TARGET),
    "LinearSVC": lambda: K.LinearSVC().fit(X, WORDS),
    "LinearSVC-two": lambda: K.LinearSVC().fit(WIDE, CLASSES > 1).sparsify(),
    "LinearSVR": lambda: K.LinearSVR(fit_intercept=False).fit(X, TARGET),
    "OneClassSVM": lambda: K.OneClassSVM(nu=0.2).fit(X),
    "Ridge": lambda: K.Ridge().fit(X, TARGET),
    "Ridge-targets": lambda: K.Ridge().fit(WIDE, TARGETS),
    "Ridge-rbf": lambda: K.Ridge(0.1, kernel="rbf").fit(X, TARGETS),
    "Ridge-centres": lambda: K.Ridge(0.1, kernel="rbf", n_centers=20, random_state=0).fit(X, TARGET),
    "RidgeClassifier": lambda: K.RidgeClassifierCV().fit(X, WORDS),
    "RidgeClassifier-two": lambda: K.RidgeClassifier().fit(X, CLASSES > 1),
    "RidgeClassifier-rbf": lambda: K.RidgeClassifier(kernel="rbf").fit(X, CLASSES),
    "Ridge-bytes": lambda: K.Ridge(kernel="rbf").fit(X > 1, TARGET),
    "RidgeCV": lambda: K.RidgeCV().fit(X, TARGET),
    "KernelRidge": lambda: K.KernelRidge(kernel="laplacian").fit(X, TARGET[:, None]),
    "KernelRidge-linear": lambda: K.KernelRidge().fit(X, TARGETS),
    "KernelRidge-cosine": lambda: K.KernelRidge(kernel="cosine").fit(X, TARGET),
    "KernelRidge-wide-chi2": lambda: K.KernelRidge(kernel="chi2", gamma=0.2).fit(WIDE, TARGET),
    "KernelSearchCV": lambda: K.KernelSearchCV(K.SVC(), {"C": [1, 10]}, cv=2).fit(X, CLASSES),
    "scaled-SVC": lambda: _scaled(K.SVC(probability=True, random_state=0), X, CLASSES),
    "scaled-SVR": lambda: _scaled(K.SVR(), X, TARGET, y_limits=(-1, 1)),
    **{f"SVR-{name}": lambda name=name: K.SVR(kernel=name, gamma=0.2, coef0=0.5).fit(X, TARGET) for name in BUILT_IN},
    **{f"SVR-wide-{name}": lambda name=name: K.SVR(kernel=name, gamma=0.2).fit(WIDE, TARGET) for name in BUILT_IN},
}


@functools.cache
def fitted(name):
    """Return a model, which must not be changed."""
    return MAKERS[name]()


def queries(name, n=120):
    """Return new dense rows for a model."""
    rows = sample(n, seed=1)[0]
    if name.startswith("scaled"):
        return rows * [1, 100, 0.01, 1, 1] + [0, 0, 0, 50, 7]
    return widen(rows) if fitted(name).n_features_in_ > rows.shape[1] else rows
