"""Kernels in plain float64 NumPy, to judge the compiled code by."""

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist

KERNELS = ("linear", "poly", "rbf", "sigmoid", "laplacian")


def dense(X):
    return np.asarray(X.toarray() if sp.issparse(X) else X, dtype=np.float64)


def kernel_matrix(A, B, kernel="rbf", gamma=1.0, degree=3, coef0=0.0):
    A, B = dense(A), dense(B)
    if kernel in ("rbf", "laplacian"):
        return np.exp(-gamma * cdist(A, B, "sqeuclidean" if kernel == "rbf" else "cityblock"))
    if kernel == "linear":
        return A @ B.T
    inner = gamma * (A @ B.T) + coef0
    return inner**degree if kernel == "poly" else np.tanh(inner)
