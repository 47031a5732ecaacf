"""The kinds of linear SVM, and their objective, computed without the library."""

import numpy as np

from kernelsvm import LinearSVC, LinearSVR

KINDS = {
    "squared hinge": (LinearSVC, {}),
    "hinge": (LinearSVC, {"loss": "hinge"}),
    "l1": (LinearSVC, {"penalty": "l1"}),
    "absolute": (LinearSVR, {}),
    "tube": (LinearSVR, {"epsilon": 0.3}),
    "squared tube": (LinearSVR, {"epsilon": 0.3, "loss": "squared_epsilon_insensitive"}),
}


def make(kind, **params):
    estimator, own = KINDS[kind]
    return estimator(**own | params)


def objective(model, X, y, weights=1.0):
    """LIBLINEAR's, from the public attributes."""
    W = np.atleast_2d(model.coef_)
    b = np.broadcast_to(model.intercept_, len(W))
    f, everything = X @ W.T + b, np.c_[W, b / model.intercept_scaling]
    if hasattr(model, "classes_"):
        is_own = y[:, None] == model.classes_[-len(W) :]
        factors = np.array([(model.class_weight or {}).get(label, 1) for label in y])[:, None]
        excess, factors = 1 - np.where(is_own, f, -f), factors if len(W) == 1 else np.where(is_own, factors, 1)
    else:
        excess, factors = np.abs(f - y[:, None]) - model.epsilon, 1
    losses = (factors * np.maximum(excess, 0) ** (1 + model.loss.startswith("squared"))).sum(axis=1)
    penalty = np.abs(everything).sum() if getattr(model, "penalty", "") == "l1" else (everything**2).sum() / 2
    return penalty + model.C * (weights * losses).sum()
