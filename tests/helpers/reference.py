"""Kernels, optimality conditions and data in plain float64 NumPy, to judge the compiled code by."""

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from scipy.special import gamma as gamma_function
from scipy.special import kv

from kernelsvm import OneClassSVM

KERNELS = ("linear", "poly", "rbf", "sigmoid", "laplacian")
DISTANCE_KERNELS = ("rbf", "laplacian", "matern12", "matern32", "matern52", "chi2")
ALL_KERNELS = ("linear", "poly", "sigmoid", "cosine", "intersection", "tanimoto", *DISTANCE_KERNELS)


def indices(*limits):
    """A range as compiled code takes it. NumPy 1 would give 32-bit integers on Windows."""
    return np.arange(*limits, dtype=np.intp)


def dense(X):
    return np.asarray(X.toarray() if sp.issparse(X) else X, dtype=np.float64)


def kernel_matrix(A, B, kernel="rbf", gamma=1.0, degree=3, coef0=0.0):
    A, B = dense(A), dense(B)
    gammas = np.broadcast_to(gamma, A.shape[1])
    if kernel in ("rbf", "laplacian"):
        return np.exp(-cdist(A, B, "sqeuclidean" if kernel == "rbf" else "cityblock", w=gammas))
    if kernel.startswith("matern"):
        return matern(np.sqrt(2 * cdist(A, B, "sqeuclidean", w=gammas)), int(kernel[-2]) / 2)
    if kernel == "chi2":
        terms = (((a[k] - B[:, k]) ** 2 / (a[k] + B[:, k]), k) for a in A for k in [a > 0])
        return np.exp([-(shared @ gammas[k] + B @ (gammas * ~k)) for shared, k in terms])
    if kernel == "intersection":
        return np.array([np.minimum(a[a > 0], B[:, a > 0]).sum(axis=1) for a in A])
    if kernel in ("cosine", "tanimoto"):
        products, a, b = A @ B.T, (A**2).sum(axis=1)[:, None], (B**2).sum(axis=1)
        divisors = np.sqrt(a * b) if kernel == "cosine" else a + b - products
        return np.divide(products, divisors, out=np.full_like(products, kernel == "tanimoto"), where=divisors > 0)
    if kernel == "linear":
        return A @ B.T
    inner = gamma * (A @ B.T) + coef0
    return inner**degree if kernel == "poly" else np.tanh(inner)


def matern(r, nu):
    """Return the Matern function from its definition by a Bessel function."""
    t = np.maximum(np.sqrt(2 * nu) * r, 1e-30)
    return 2 ** (1 - nu) / gamma_function(nu) * t**nu * kv(nu, t)


def suited(X, kernel):
    """Return X, made non-negative if the kernel needs that."""
    return abs(X) if kernel in ("chi2", "intersection") else X


def fitted_kernel(model, A, B):
    """Return the kernel matrix of a fitted model, with gamma as the model resolved it."""
    return kernel_matrix(A, B, model.kernel, model._kernel["gamma"], model.degree, model.coef0)


def violation(neg_gradient, beta, bound):
    """Return LIBSVM's gap for variables that lie between 0 and `bound` and have a fixed sum."""
    lower, upper = np.minimum(bound, 0), np.maximum(bound, 0)
    assert np.all(beta >= lower * (1 + 1e-9)) and np.all(beta <= upper * (1 + 1e-9))
    can_rise, can_fall = beta < upper * (1 - 1e-12), beta > lower * (1 - 1e-12)
    return neg_gradient[can_rise].max(initial=-np.inf) - neg_gradient[can_fall].min(initial=np.inf)


def coefficients(model, n_rows):
    beta = np.zeros((model.dual_coef_.shape[0], n_rows))
    beta[:, model.support_] = dense(model.dual_coef_)
    return beta


def svc_gap(model, K, y, weights=None):
    """Return the worst gap of a fitted SVC or NuSVC, from its public attributes."""
    weights = np.ones(len(y)) if weights is None else weights
    alpha, worst = np.abs(coefficients(model, len(y))), -np.inf
    for i, j in zip(*np.triu_indices(len(model.classes_), 1), strict=True):
        rows = np.flatnonzero(np.isin(y, model.classes_[[i, j]]) & (weights > 0))
        first = y[rows] == model.classes_[i]
        sign = np.where(first, 1.0, -1.0)
        beta = sign * np.where(first, alpha[j - 1, rows], alpha[i, rows])
        cost = weights[rows] * np.where(first, *model.class_weight_[[i, j]])
        # A solution for nu is also one for the C at which its coefficients sum to nu times the total bound.
        C = model.C if hasattr(model, "C") else np.abs(beta).sum() / (model.nu * cost.sum())
        assert abs(beta.sum()) <= 1e-9 * np.abs(beta).sum()
        worst = max(worst, violation(sign - K[np.ix_(rows, rows)] @ beta, beta, sign * C * cost))
    return worst


def svr_gap(model, K, y, weights=None):
    bound = model.C * (np.ones(len(y)) if weights is None else weights)
    (beta,) = coefficients(model, len(y))
    assert abs(beta.sum()) <= 1e-9 * np.abs(beta).sum() + 1e-13 * bound.max()
    residual, above, below = y - K @ beta, np.maximum(beta, 0), np.minimum(beta, 0)
    if hasattr(model, "nu"):
        assert np.abs(beta).sum() <= model.nu * bound.sum() * (1 + 1e-9)
        return max(violation(residual, above, bound), violation(residual, below, -bound))
    neg_gradient = np.r_[residual - model.epsilon, residual + model.epsilon]
    return violation(neg_gradient, np.r_[above, below], np.r_[bound, -bound])


def one_class_gap(model, K, y, weights=None):
    weights = np.ones(len(K)) if weights is None else weights
    (beta,) = coefficients(model, len(K))
    assert abs(beta.sum() / (model.nu * weights.sum()) - 1) <= 1e-9
    return violation(-K @ beta, beta, weights)


def gap(model, X, y, weights=None):
    """Recompute any fitted SVM's gap in float64."""
    if model.kernel == "linear" and not isinstance(model, OneClassSVM):
        X = dense(X) - dense(X).mean(axis=0)  # the same problem, with less rounding
    K = dense(X) if model.kernel == "precomputed" else fitted_kernel(model, X, X)
    measure = svc_gap if hasattr(model, "classes_") else svr_gap if hasattr(model, "C") else one_class_gap
    return measure(model, K, np.asarray(y), weights)


def blobs(n=200, d=4, n_classes=2, seed=0, spread=1.0):
    """Return overlapping classes."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) % n_classes
    return rng.normal(size=(n_classes, d))[y] + spread * rng.normal(size=(n, d)), y


def wave(n=200, d=3, seed=0):
    """Return a smooth function with noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] / 2 + 0.2 * rng.normal(size=n)


def word_counts(n, d, seed=0):
    """Return raw counts of words in documents of very different lengths, and a noisy linear target."""
    rng = np.random.default_rng(seed)
    lengths = np.ceil(rng.lognormal(4, 1, n)).astype(int)
    words = (d ** rng.random(lengths.sum())).astype(int) - 1
    X = sp.csr_array((np.ones(len(words)), (np.arange(n).repeat(lengths), words)), shape=(n, d))
    return X, X @ rng.normal(size=d) / np.sqrt(lengths) + rng.normal(size=n)
