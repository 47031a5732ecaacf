"""The libraries under comparison, behind one interface. Each is imported only in its own process."""

import faulthandler
import importlib
import importlib.util
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from measure import best_time, peak_memory_mb

OURS = "kernelsvm"
# The SVMs and kernels are in the order of LIBSVM's -s and -t.
SVMS = ("SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR")
KERNELS = ("linear", "poly", "rbf", "sigmoid")
LINEAR_SVMS = ("LinearSVC", "LinearSVR")
LINEAR_RIDGES = ("Ridge", "RidgeCV", "RidgeClassifier", "RidgeClassifierCV")
# Each contestant lists the module that has each of its models.
MODULES = {
    OURS: dict.fromkeys([*SVMS, "KernelRidge", *LINEAR_SVMS, *LINEAR_RIDGES], "kernelsvm"),
    "LIBSVM": dict.fromkeys(SVMS, "libsvm"),
    "scikit-learn": {
        **dict.fromkeys(SVMS + LINEAR_SVMS, "sklearn.svm"),
        **dict.fromkeys(LINEAR_RIDGES, "sklearn.linear_model"),
        "KernelRidge": "sklearn.kernel_ridge",
    },
    "intelex": dict.fromkeys(["SVC", "NuSVC", "SVR", "NuSVR"], "sklearnex.svm") | {"Ridge": "sklearnex.linear_model"},
}
# The libraries' defaults differ, so each is given these.
_KERNEL = {"kernel": "rbf", "gamma": 1.0, "degree": 3, "coef0": 0.0}
_SVM = _KERNEL | {"tol": 1e-3}
DEFAULTS = {
    "SVC": _SVM | {"C": 1.0},
    "NuSVC": _SVM | {"nu": 0.5},
    "OneClassSVM": _SVM | {"nu": 0.5},
    "SVR": _SVM | {"C": 1.0, "epsilon": 0.1},
    "NuSVR": _SVM | {"C": 1.0, "nu": 0.5},
    "KernelRidge": _KERNEL | {"alpha": 1.0},
}
WARM_UP_ROWS = 16
MOST_REPEATS = 200


class Solution(NamedTuple):
    """A dual solution in LIBSVM's layout."""

    support: np.ndarray
    coefficients: np.ndarray
    classes: np.ndarray | None


class LinearSolution(NamedTuple):
    """The weights and intercept of each function, and the alpha of a ridge model."""

    coef: np.ndarray
    intercept: np.ndarray
    alpha: float | None


class Run(NamedTuple):
    fit_seconds: float
    predict_seconds: float
    mb_before_fit: float
    predictions: np.ndarray
    solution: Solution


def installed(model):
    return [
        name
        for name, modules in MODULES.items()
        if model in modules and importlib.util.find_spec(modules[model].split(".")[0])
    ]


class Estimator:
    """Any library with scikit-learn's interface."""

    def __init__(self, name, model, parameters):
        self.kind = getattr(importlib.import_module(MODULES[name][model]), model)
        self.parameters = parameters

    def convert(self, X, y):
        return X, y

    def fit(self, data):
        return self.kind(**self.parameters).fit(*data)

    def predict(self, fitted, data):
        return fitted.predict(data[0])

    def solution(self, fitted):
        coefficients = fitted.dual_coef_.toarray() if sp.issparse(fitted.dual_coef_) else np.array(fitted.dual_coef_)
        support = getattr(fitted, "support_", np.arange(coefficients.size))
        return Solution(np.asarray(support), np.atleast_2d(coefficients), getattr(fitted, "classes_", None))


class LinearEstimator(Estimator):
    """A linear model of such a library."""

    def solution(self, fitted):
        alpha = getattr(fitted, "alpha_", self.parameters.get("alpha"))
        return LinearSolution(np.atleast_2d(fitted.coef_), np.ravel(fitted.intercept_), alpha)


class Libsvm:
    """LIBSVM's C functions. The slow Python code that converts data for them stays outside the timings."""

    def __init__(self, name, model, parameters):
        self.api = importlib.import_module("libsvm.svm")
        flags = {"C": "c", "nu": "n", "epsilon": "p", "gamma": "g", "degree": "d", "coef0": "r"}
        flags |= {"tol": "e", "cache_size": "m"}
        options = [f"-{flag} {parameters[key]}" for key, flag in flags.items() if key in parameters]
        options += [f"-q -s {SVMS.index(model)} -t {KERNELS.index(parameters['kernel'])}"]
        self.parameters = self.api.svm_parameter(" ".join(options))
        self.api.libsvm.svm_set_print_string_function(self.parameters.print_func)

    def convert(self, X, y):
        return self.api.svm_problem(y, sp.csr_matrix(X, dtype=np.float64))

    def fit(self, data):
        return self.api.toPyModel(self.api.libsvm.svm_train(data, self.parameters))

    def predict(self, fitted, data):
        return np.array([self.api.libsvm.svm_predict(fitted, row) for row in data.x[: data.l]])

    def solution(self, fitted):
        classes = np.array(fitted.get_labels()) if fitted.label else None
        coefficients = np.reshape(fitted.get_sv_coef(), (fitted.l, fitted.nr_class - 1)).T
        return Solution(np.array(fitted.get_sv_indices(), int) - 1, coefficients, classes)


class LibsvmFromPython(Libsvm):
    """LIBSVM as its Python package is called, with the conversion of the data inside the timings."""

    def convert(self, X, y):
        return X, y

    def fit(self, data):
        X, y = data
        return super().fit(self.api.svm_problem(y, X))


def fit_and_predict(name, model, parameters, workload, patience):
    """Time a library. The process ends if a fit takes more than `patience` seconds."""
    library = (Libsvm if name == "LIBSVM" else Estimator)(name, model, parameters)

    # Lazy imports and thread pools are paid once in a process, so a tiny problem keeps them out of the timings.
    rows = np.arange(WARM_UP_ROWS)
    tiny = library.convert(sp.csr_array(np.eye(len(rows))) if sp.issparse(workload.X) else np.eye(len(rows)), rows % 2)
    library.predict(library.fit(tiny), tiny)

    mb_before_fit = peak_memory_mb()
    training = library.convert(workload.X, workload.y)

    def fit():
        faulthandler.dump_traceback_later(patience, exit=True)
        return library.fit(training)

    fitted, fit_seconds = best_time(fit, MOST_REPEATS)
    faulthandler.cancel_dump_traceback_later()
    test = library.convert(workload.X_test, workload.y_test)
    predictions, predict_seconds = best_time(lambda: library.predict(fitted, test), MOST_REPEATS)
    return Run(fit_seconds, predict_seconds, mb_before_fit, np.asarray(predictions), library.solution(fitted))
