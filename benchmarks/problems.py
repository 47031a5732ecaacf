"""Seeded problems of every kind, for the sweep."""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from contestants import DEFAULTS

MODELS = {"SVC": 0.45, "SVR": 0.2, "NuSVC": 0.08, "NuSVR": 0.07, "OneClassSVM": 0.08, "KernelRidge": 0.12}
KERNELS = {"rbf": 0.6, "linear": 0.2, "poly": 0.2}
LEAST_ROWS, MOST_FEATURES, MOST_SPARSE_FEATURES, MOST_CLASSES = 20, 1000, 20_000, 50
# Each linear model is listed with the choices of one parameter.
LINEAR_CLASSIFIERS = {
    "LinearSVC": ("loss", ["squared_hinge", "squared_hinge", "hinge"]),
    "RidgeClassifier": ("fit_intercept", [True]),
    "RidgeClassifierCV": ("cv", [None]),
}
LINEAR_REGRESSORS = {
    "LinearSVR": ("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"]),
    "Ridge": ("fit_intercept", [True, True, False]),
    "RidgeCV": ("cv", [None, None, 5]),
}
# This share of the linear models that could have the 1-norm, positive coefficients or several targets do have them.
RARE_OPTION = 0.3


class Problem(NamedTuple):
    model: str
    parameters: dict
    X: object
    y: np.ndarray

    def __str__(self):
        words = [self.model, "{:,} x {:,}".format(*self.X.shape), *["sparse"] * sp.issparse(self.X)]
        words += [f"{len(np.unique(self.y))} classes"] * (self.y.dtype.kind == "i")
        words += [f"{self.y.shape[-1]} targets"] * (self.y.ndim == 2) + ["positive"] * ("positive" in self.parameters)
        words += [self.parameters[name] for name in ("kernel", "loss", "penalty") if name in self.parameters]
        shown = [name for name in ("C", "nu", "alpha", "gamma", "cv") if self.parameters.get(name) is not None]
        return ", ".join(words + [f"{name}={self.parameters[name]:.2g}" for name in shown])


def draw(seed, number, most_rows):
    """Rows of about unit length that depend on a few hidden factors, with a noisy, curved target."""
    rng = np.random.default_rng([seed, number])

    def between(least, most):
        return math.exp(rng.uniform(math.log(least), math.log(most)))

    model, kernel = (str(rng.choice(list(odds), p=list(odds.values()))) for odds in (MODELS, KERNELS))
    n, is_sparse = round(between(LEAST_ROWS, most_rows)), rng.random() < 0.3
    if is_sparse:
        d = round(between(20, MOST_SPARSE_FEATURES))
        each = round(between(3, min(100, d / 2)))
        columns = (d ** rng.random(n * each)).astype(np.int32)
        X = sp.csr_matrix((rng.random(n * each), (np.arange(n * each) // each, columns)), shape=(n, d))
        X /= math.sqrt(X.power(2).sum() / n)
    else:
        d, rank = round(between(2, MOST_FEATURES)), round(between(2, 20))
        X = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d)) + rng.normal(size=(n, d))
        X = (X / math.sqrt((rank + 1) * d)) + (model == "OneClassSVM") / math.sqrt(d)
    factors = X @ rng.normal(size=(d, 3))
    factors = (factors - factors.mean(axis=0)) / factors.std(axis=0)
    y = factors[:, 0] + np.sin(2 * factors[:, 1]) * factors[:, 2] + between(0.01, 1) * rng.normal(size=n)
    if model.endswith("SVC"):
        n_classes = 2 if rng.random() < 0.5 else round(between(3, min(MOST_CLASSES, n / 4)))
        y = y.argsort().argsort() * n_classes // n
    drawn = {"C": between(0.1, 1000), "nu": rng.uniform(0.1, 0.6), "alpha": between(1e-3, 10), "kernel": kernel}
    drawn |= {"gamma": between(0.1, 10 if kernel == "rbf" else 1), "coef0": 1.0}
    return Problem(model, {name: drawn.get(name, usual) for name, usual in DEFAULTS[model].items()}, X, y)


def draw_linear(seed, number, most_rows):
    """A linear model for the rows and targets of `draw`."""
    kernel_model, _, X, y = draw(seed, number, most_rows)
    rng = np.random.default_rng([seed, number, 1])
    models = LINEAR_CLASSIFIERS if kernel_model.endswith("SVC") else LINEAR_REGRESSORS
    model = str(rng.choice(list(models)))
    name, choices = models[model]
    parameters, strength = {name: choices[rng.integers(len(choices))]}, 10 ** rng.uniform(-2, 2)
    if model.startswith("Linear"):
        parameters |= {"C": strength} | ({"epsilon": 0.1} if model == "LinearSVR" else {})
    elif not model.endswith("CV"):
        parameters["alpha"] = strength
    if parameters.get("loss") == "squared_hinge" and rng.random() < RARE_OPTION:
        parameters["penalty"] = "l1"
    if model == "Ridge" and rng.random() < RARE_OPTION:
        parameters["positive"] = True
    if model in ("Ridge", "RidgeCV") and rng.random() < RARE_OPTION:
        n_targets = rng.choice([3, 10, 100])
        y = y[:, None] * rng.normal(size=n_targets) + rng.normal(size=(len(y), n_targets))
    if model == "Ridge" and rng.random() < RARE_OPTION:
        parameters["alpha"] = 0.0
    return Problem(model, parameters, X, y)
