"""What the ridge estimators share: the input of a fit, the fitted attributes, and prediction."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernelsvm._base.estimator import Regressor
from kernelsvm._base.parameters import NOT_NEGATIVE, Rule
from kernelsvm._base.validation import check_matrix, check_targets, check_training_input, check_weights
from kernelsvm._kernels.functions import Kernel, Linear, kernel_from_dict
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._prediction.model import FittedModel, Readout
from kernelsvm._runtime.imports import import_late
from kernelsvm._types import Floats, Matrix
from kernelsvm.ridge._dual.solve import solve_dual
from kernelsvm.ridge._primal.solve import solve_linear
from kernelsvm.ridge._problem import Problem, Solution


def each(rule: Rule) -> Rule:
    """Allow a value that passes `rule`, or a non-empty sequence of such values."""

    def allows(values: Any) -> bool:
        values = values.tolist() if hasattr(values, "tolist") else values
        items = values if isinstance(values, (list, tuple, range)) else [values]
        return len(items) > 0 and all(map(rule.allows, items))

    return Rule(allows, f"{rule.wording}, or a sequence of those")


ALPHAS = each(NOT_NEGATIVE)


def alpha_per_target(alpha: ArrayLike, n_targets: int) -> Floats:
    """Return a checked `alpha` parameter as one value for each target."""
    alphas = np.array(alpha, dtype=np.float64, ndmin=1)
    if len(alphas) not in (1, n_targets):
        raise ValueError(f"alpha has {len(alphas)} values, but y has {n_targets} target(s).")
    return np.resize(alphas, n_targets)


def solve(kernel: Kernel, problem: Problem, solver: str = "auto") -> Solution:
    """Solve a problem exactly."""
    if kernel.is_linear:
        return solve_linear(problem, solver)
    if solver == "primal":
        raise ValueError("solver='primal' needs kernel='linear' or n_centers. Use solver='auto'.")
    return solve_dual(kernel, problem, solver)


class RidgeModel(Regressor):
    """A fitted ridge model: `coef_`, or `dual_coef_` on the rows `X_fit_`, and `intercept_`."""

    kernel: Any
    coef_: Floats
    dual_coef_: Floats
    intercept_: Any
    X_fit_: Matrix
    _kernel: dict[str, Any]

    def _check_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, Floats, Floats | None]:
        self._check_params()
        # Left to itself, SciPy would import this on first use, where a fork could cut it short.
        import_late("scipy.linalg")
        X = check_training_input(X, self.kernel)
        return X, check_targets(y, X.shape[0], many=True), check_weights(sample_weight, X.shape[0])

    @staticmethod
    def _attributes(kernel: Kernel, X: Matrix, solution: Solution, is_vector: bool) -> dict[str, Any]:
        """Name the parts of a solution on the rows X. With `is_vector`, they have no axis for the targets."""
        if not all(
            part is None or np.isfinite(part).all() for part in (solution.intercept, solution.coef, solution.dual)
        ):
            raise ValueError("The coefficients overflow. Scale X and y, or raise alpha.")
        fitted: dict[str, Any] = {"_kernel": kernel.as_dict(), "solver_": solution.solver, "n_iter_": solution.n_iter}
        fitted["intercept_"] = float(solution.intercept[0]) if is_vector else solution.intercept
        if solution.dual is not None:
            fitted["dual_coef_"] = np.ascontiguousarray(solution.dual[:, 0] if is_vector else solution.dual)
        if solution.coef is not None:
            fitted["coef_"] = np.ascontiguousarray(solution.coef[:, 0] if is_vector else solution.coef.T)
        elif not kernel.is_precomputed:
            fitted["X_fit_"] = X.copy()
        return fitted

    def _read_model(self, attributes: Mapping[str, Any]) -> FittedModel:
        # An estimator that was never fitted is linear, with the coefficients that the user has assigned.
        kernel = kernel_from_dict(attributes["_kernel"]) if "_kernel" in attributes else Linear()
        coef = np.asarray(attributes["coef_"]) if kernel.is_linear else np.transpose(attributes["dual_coef_"])
        weights = check_matrix(np.atleast_2d(coef), "coef_" if kernel.is_linear else "dual_coef_")
        intercept = np.ravel(attributes["intercept_"])
        intercept = np.repeat(intercept, len(weights)) if len(intercept) == 1 else intercept
        if kernel.is_linear:
            expansion = Expansion.linear(weights, intercept)
        else:
            centres = np.arange(weights.shape[1]) if kernel.is_precomputed else attributes["X_fit_"]
            expansion = Expansion(kernel, centres, weights, intercept)
        readout = Readout("target" if coef.ndim == 1 else "targets")
        return FittedModel(expansion, readout, unit_rows=attributes.get("_normalises", False))

    def predict(self, X: ArrayLike) -> Floats:
        """Predict the targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            For a precomputed kernel, the kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            With as many dimensions as the y given to `fit`.
        """
        model, data = self._model_and_queries(X)
        return model.predict(data, getattr(self, "n_jobs", None))

    def __sklearn_is_fitted__(self) -> bool:
        return "intercept_" in self.__dict__ and ("_kernel" in self.__dict__ or "coef_" in self.__dict__)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
