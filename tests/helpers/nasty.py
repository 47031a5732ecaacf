"""Seeded problems with every usual cause of a fit that hangs. Run this file to see what share of fits warn."""

import sys
import warnings
from collections import Counter

import numpy as np
import scipy.sparse as sp
from reference import KERNELS, gap

import kernelsvm


def problem(seed, name="SVC"):
    rng = np.random.default_rng(seed)
    n, d = int(rng.choice([5, 30, 100, 400])), int(rng.choice([1, 2, 5, 12, 60]))
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < (0.2 if d == 60 else 1))
    y = X[:, : 1 + d // 3].sum(axis=1) + rng.choice([0, 0.3, 3]) * rng.normal(size=n)
    X *= 10 ** rng.uniform(-6, 6, size=d if rng.random() < 0.5 else 1)
    if rng.random() < 0.3:
        X[rng.integers(n, size=n // 3)] = X[rng.integers(n, size=n // 3)]
    if rng.random() < 0.2:
        X[:, -1] = X[0, -1]
    weights = rng.choice([0, 0.1, 1, 7], size=n) if rng.random() < 0.4 else np.ones(n)
    weights[[y.argmin(), y.argmax()]] = 1
    params = {"kernel": str(rng.choice(KERNELS)), "degree": int(rng.integers(2, 4)), "coef0": rng.choice([0.0, 1.0])}
    if name != "OneClassSVM" and name != "NuSVC":
        params["C"] = 10 ** rng.uniform(-6, 8)
    if name.endswith("SVC"):
        y = y > np.median(y)
    if name.startswith(("Nu", "One")):
        most = 2 * min(weights[y].sum(), weights[~y].sum()) / weights.sum() if name == "NuSVC" else 1
        params["nu"] = most * rng.choice([1, rng.uniform(0.05, 1), 10 ** rng.uniform(-5, 0)])
    X = sp.csr_array(X) if rng.random() < 0.2 else X
    return getattr(kernelsvm, name)(max_time=20, **params), X, y, weights


def fit_warns(model, X, y, weights):
    """Fit, and check that the fit ended by itself and is either optimal or says that it is not."""
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("error")
        warnings.simplefilter("always", kernelsvm.ConvergenceWarning)
        model.fit(X, y, sample_weight=weights)
    assert not any("max_time" in str(warning.message) for warning in seen)
    assert np.isfinite(getattr(model, "decision_function", model.predict)(X)).all()
    if not seen:
        assert gap(model, X, y, weights) <= 1.2 * model.tol
    return bool(seen)


if __name__ == "__main__":
    name, count = sys.argv[1], int(sys.argv[2])
    problems = (problem(seed, name) for seed in range(count))
    warned = Counter(case[0].kernel for case in problems if fit_warns(*case))
    print(f"{warned.total()} of {count} fits warn: {dict(warned)}")
