"""An SVM estimator's parameters as plain data."""

from collections.abc import Callable
from typing import Any, NamedTuple

from kernelsvm._kernels.functions import Kernel, resolve_kernel
from kernelsvm._training.formulations import Formulation
from kernelsvm._training.options import SolverOptions
from kernelsvm._training.plan import FitPlan
from kernelsvm._types import Floats, Matrix


class SVMSettings(NamedTuple):
    """All that a fit needs to know of an estimator. A search and Dask work from this too.

    Attributes
    ----------
    kernel_parameters : tuple
        The parameters `kernel`, `gamma`, `degree` and `coef0`.
    plan : callable
        Given y, the number of rows and the checked sample weights, it checks y and returns the `FitPlan`.
    """

    formulation: Formulation
    kernel_parameters: tuple[Any, Any, int, float]
    plan: Callable[[Any, int, Floats | None], FitPlan]
    options: SolverOptions
    probability: bool = False
    random_state: Any = None
    n_centers: int | None = None

    def kernel(self, X: Matrix, sample_weights: Floats | None) -> Kernel:
        """Resolve the kernel's parameters for some training rows."""
        return resolve_kernel(*self.kernel_parameters, X, sample_weights)
