"""The `KernelRidge` estimator, which follows scikit-learn's conventions."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from kernelsvm._base.parameters import COMMON_RULES, NONE, Rule, number, one_of
from kernelsvm._kernels.functions import KERNELS, resolve_kernel, unit_rows
from kernelsvm._runtime.threads import make_threads
from kernelsvm._types import Floats, Matrix
from kernelsvm.ridge import _late as late
from kernelsvm.ridge._base import RIDGE_RULES, RidgeRegressor
from kernelsvm.ridge._problem import Problem
from kernelsvm.ridge._solve import alpha_per_target, solve

# The cosine kernel is the linear one on rows of length 1.
SYNONYMS = {"polynomial": "poly", "cosine": "linear"}


@dataclass(frozen=True)
class PairByPair:
    """A kernel on blocks of rows, made from a function of two rows."""

    function: Callable[..., float]
    params: dict[str, Any]

    def __call__(self, A: Matrix, B: Matrix) -> Floats:
        left, right = _single_rows(A), _single_rows(B)
        block = np.array([[self.function(x, z, **self.params) for z in right] for x in left], dtype=np.float64)
        if block.size != len(left) * len(right):
            raise ValueError("The kernel function of KernelRidge must take two rows and return one number.")
        return block.reshape(len(left), len(right))


def _single_rows(X: Any) -> list[Any]:
    rows = getattr(X, "iloc", X)
    return [rows[i : i + 1] if hasattr(X, "indptr") else rows[i] for i in range(X.shape[0])]


class KernelRidge(RidgeRegressor):
    """Kernel ridge regression without an intercept, as in scikit-learn.

    Solves ``(K + alpha I) a = y``. `Ridge` adds an intercept and a choice of solver.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1
    kernel : str or callable, default="linear"
        Any name that `SVC` takes, or "polynomial" for "poly". A callable takes two single rows and returns a number.
        A kernel object of scikit-learn's Gaussian processes works too.
    gamma : float, optional
        None is ``1 / n_features``.
    degree : int, default=3
        Of the polynomial kernel.
    coef0 : float, default=1
        The constant in the polynomial and sigmoid kernels.
    kernel_params : dict, optional
        Keyword arguments for a callable kernel.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
    X_fit_ : ndarray or sparse matrix of shape (n_samples, n_features)
        A copy of the training rows. Absent for a precomputed kernel.
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        For the linear and cosine kernels.
    intercept_ : float or ndarray of shape (n_targets,)
        Zero.
    gamma_, solver_, n_iter_, n_features_in_, feature_names_in_
        As in `Ridge`.

    Examples
    --------
    >>> from kernelsvm import KernelRidge
    >>> model = KernelRidge(alpha=0, kernel="rbf").fit([[0], [1], [2]], [1, 4, 2])
    >>> model.predict([[1]]).round(6)
    array([4.])
    """

    __module__ = "kernelsvm"
    _rules: ClassVar[dict[str, Rule]] = RIDGE_RULES | {
        "kernel": one_of(*(KERNELS | SYNONYMS)) | Rule(callable, "a callable"),
        "gamma": NONE | COMMON_RULES["gamma"],
        "degree": number(lambda value: 0 <= value < 2**31 and value == int(value), "a whole number, not negative"),
        "kernel_params": NONE | Rule(lambda value: isinstance(value, dict), "a dict"),
    }

    def __init__(
        self,
        alpha: ArrayLike = 1,
        *,
        kernel: str | Callable[..., float] = "linear",
        gamma: ArrayLike | None = None,
        degree: int = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or the square kernel matrix, if it is precomputed.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        points, targets = self._check_data(X, y, sample_weight)
        Y, weights, normalises = targets.Y, targets.weights, self.kernel == "cosine"
        form: Any
        if hasattr(self.kernel, "is_stationary"):
            # A Gaussian process's kernel takes blocks of rows. The copy keeps later `set_params` out of this fit.
            form = copy.deepcopy(self.kernel)
        elif callable(self.kernel):
            form = PairByPair(self.kernel, dict(self.kernel_params or {}))
        else:
            form = SYNONYMS.get(self.kernel, self.kernel)
        kernel = resolve_kernel(form, self.gamma, self.degree, self.coef0, points, weights)
        alphas = alpha_per_target(self.alpha, Y.shape[1])
        problem = Problem(unit_rows(points) if normalises else points, Y, weights, alphas, False, make_threads(None))
        solution = solve(kernel, problem)
        if kernel.is_linear and solution.solver == "cg" and alphas.all():
            solution = late.duals.with_refined_dual(problem, solution)
        fitted = targets.fitted_attributes(kernel, points, solution)
        if kernel.is_linear:
            fitted["X_fit_"] = points.copy()
        return self._replace_fit(X, points, _normalises=normalises, **fitted)
