"""The `Ridge` estimator."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from kernelsvm._base.parameters import COMMON_RULES, FLAG, NONE, Rule, integer, make_generator, one_of
from kernelsvm._kernels.functions import Linear, kernel_class, resolve_kernel
from kernelsvm._kernels.nystrom import Basis, choose_centres
from kernelsvm._runtime.threads import make_threads
from kernelsvm._types import Floats, Matrix
from kernelsvm.ridge._base import ALPHAS, RidgeModel, alpha_per_target, solve
from kernelsvm.ridge._primal.least_squares import LEAST_FEATURE_EIGENVALUE, solve_primal
from kernelsvm.ridge._primal.summary import Summary, summarise
from kernelsvm.ridge._problem import Problem, Solution

COUNT = NONE | integer(lambda value: value >= 1, "a positive integer")


class Ridge(RidgeModel):
    """Ridge regression, linear or with a kernel.

    Minimises ``sum_i w_i (f(x_i) + b - y_i)^2 + alpha ||f||^2``. The intercept b is not penalised.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The penalty. With 0 the fit is least squares, of least norm if there are many.
    kernel : str or callable, default="linear"
        Any name that `SVC` takes.
        A callable takes two blocks of rows and returns their kernel matrix.
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" is ``1 / (n_features * X.var())`` and "auto" is ``1 / n_features``.
    degree : int, default=3
        Of the "poly" kernel.
    coef0 : float, default=0.0
        The constant in the "poly" and "sigmoid" kernels.
    fit_intercept : bool, default=True
    solver : {"auto", "primal", "dual", "cg"}, default="auto"
        "primal" factors a matrix of features by features, and "dual" one of rows by rows. "cg" is conjugate
        gradients, which needs neither. All give the same model.
    n_centers : int, optional
        Confine a kernel model to this many randomly drawn rows (the Nystrom approximation).
    tol : float, default=1e-8
        The relative residual at which "cg" stops.
    max_iter : int, optional
        The most iterations of "cg"; 10,000 if None. It warns if it stops short of `tol`.
    random_state : int or NumPy generator, optional
        Draws the centres. Without `n_centers`, a fit does not depend on it.
    n_jobs : int, optional
        Threads that compute the kernel. None and -1 mean every core. BLAS keeps its own setting.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        For the linear kernel.
    dual_coef_ : ndarray of shape (n_rows,) or (n_rows, n_targets)
        The weight of each training row, or of each centre. A linear model with ``alpha=0`` has none
        from the "cg" solver.
    intercept_ : float or ndarray of shape (n_targets,)
    X_fit_ : ndarray or sparse matrix of shape (n_rows, n_features)
        A copy of the training rows, or the centres. Absent for the linear and precomputed kernels.
    solver_ : str
        The solver that was used.
    n_iter_ : int
        Iterations of "cg"; 1 for the other solvers.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        If X had column names that were all strings.

    Examples
    --------
    >>> from kernelsvm import Ridge
    >>> model = Ridge(alpha=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(6)
    array([7.])
    """

    __module__ = "kernelsvm"
    _rules: ClassVar[dict[str, Rule]] = COMMON_RULES | {
        "alpha": ALPHAS,
        "fit_intercept": FLAG,
        "solver": one_of("auto", "primal", "dual", "cg"),
        "n_centers": COUNT,
        "max_iter": COUNT,
    }

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        kernel: str | Callable[[Any, Any], Any] = "linear",
        gamma: str | float = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        n_centers: int | None = None,
        tol: float = 1e-8,
        max_iter: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.n_centers = n_centers
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        super()._check_params()
        if self.n_centers is not None:
            if (kind := kernel_class(self.kernel)).is_linear or kind.is_precomputed:
                raise ValueError(f"n_centers does not apply to kernel={self.kernel!r}. Pass n_centers=None.")
            if self.solver not in ("auto", "primal"):
                raise ValueError(f"n_centers needs solver='auto' or 'primal', not {self.solver!r}.")

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or the square kernel matrix, if it is precomputed.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight w counts as w rows.

        Returns
        -------
        self
        """
        points, y, weights = self._check_data(X, y, sample_weight)
        Y, threads = y.reshape(len(y), -1), make_threads(self.n_jobs)
        alphas = alpha_per_target(self.alpha, Y.shape[1])
        kernel = resolve_kernel(self.kernel, self.gamma, self.degree, self.coef0, points, weights)
        if self.n_centers is not None:
            drawn = choose_centres(len(y), self.n_centers, weights, make_generator(self.random_state))
            basis = Basis.of(kernel, points[drawn], threads)
            return self._fit_summaries(
                partial(self._summarise, points, y, weights, basis), basis, X, points, y.shape[1:]
            )
        problem = Problem(points, Y, weights, alphas, bool(self.fit_intercept), threads, self.tol, self.max_iter)
        solution = solve(kernel, problem, self.solver)
        return self._replace_fit(X, points, **self._attributes(kernel, points, solution, y.ndim == 1))

    def _summarise(self, X: Matrix, y: Floats, weights: Floats | None, basis: Basis | None, rooted: bool) -> Summary:
        """Summarise a checked block of rows, for the linear kernel or for the centres in `basis`."""
        features = None if basis is None else partial(basis.features, threads=make_threads(self.n_jobs))
        return summarise(X, y if y.ndim == 2 else y[:, None], weights, bool(self.fit_intercept), rooted, features)

    def _fit_summaries(
        self,
        summary_of: Callable[[bool], Summary],
        basis: Basis | None,
        given: Any,
        sample: Matrix,
        target_shape: tuple[int, ...],
    ) -> Self:
        """Fit to ``summary_of(rooted)``, the merged results of `_summarise` on all the rows.

        That is called again, with `rooted`, if the problem is ill-conditioned. `given` supplies the feature names,
        `sample` the number of features, and `target_shape` is ``y.shape[1:]``.
        """
        alphas = alpha_per_target(self.alpha, int(np.prod(target_shape)))
        if basis is None:
            fitted = self._attributes(Linear(), None, solve_primal(summary_of, alphas), not target_shape)
        else:
            inner = solve_primal(summary_of, alphas, LEAST_FEATURE_EIGENVALUE)
            assert inner.coef is not None
            solution = Solution("primal", inner.intercept, dual=basis.dual(inner.coef))
            fitted = self._attributes(basis.kernel, basis.centres, solution, not target_shape)
        return self._replace_fit(given, sample, **fitted)
