"""What training returns for a subproblem."""

from enum import Enum, auto
from typing import Any, NamedTuple

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._solver.dual import DualSolution, DualSolver
from kernelsvm._types import Floats, Indices


class Status(Enum):
    """Whether a function is optimal to tol or, if not, why."""

    OPTIMAL = auto()
    OUT_OF_ITERATIONS = auto()
    OUT_OF_TIME = auto()
    # Time ran out, so the function is the optimum for a random sample of the rows.
    SAMPLED = auto()
    # The function is optimal, but the folds for its probabilities were cut short.
    UNCALIBRATED = auto()
    # The gap that is left is about as small as float64 can resolve.
    ROUNDING = auto()
    # The solver made no more progress, at a gap that rounding does not explain.
    STALLED = auto()
    # The classes overlap so much that the best function is a constant.
    NO_MARGIN = auto()


class Quality(NamedTuple):
    """How good a function is, in its own units. The objective is that of the dual, as minimised."""

    status: Status
    kkt_gap: float
    objective: float
    duality_gap: float
    squared_norm: float


class ScaledSolution(NamedTuple):
    """The function ``K @ coef + intercept`` on a solver's rows. Its `coef` is the dual's beta divided by `scale`."""

    coef: Floats
    intercept: float
    quality: Quality
    dual: DualSolution
    scale: float

    @property
    def values(self) -> Floats:
        """The function's value at each of the solver's rows."""
        return self.dual.K_beta[: len(self.coef)] / self.scale + self.intercept


class DecisionFunction(NamedTuple):
    """The function ``sum coef * kernel(X[support], x) + intercept``.

    Attributes
    ----------
    w : ndarray or None
        The weight vector, for the linear kernel on centred points.
    float32 : bool
        Whether kernel values were float32 to the end.
    sigmoid : tuple or None
        A and B of Platt's sigmoid, if probabilities were asked for.
    """

    support: Indices
    coef: Floats
    intercept: float
    w: Floats | None
    quality: Quality
    float32: bool
    iterations: int
    sigmoid: tuple[float, float] | None = None

    @classmethod
    def of(cls, solver: DualSolver, solution: ScaledSolution) -> "DecisionFunction":
        """Keep only the support vectors, and undo any centring of the points."""
        (nonzero,) = (solution.coef != 0).nonzero()
        support, coef = solver.rows[nonzero], solution.coef[nonzero]
        K, intercept, w = solver.K, solution.intercept, None
        if K.shifts_linear:
            w = K.linear_columns(None, solver.limits.threads).combine(support, coef)
            intercept += float(uncentring(K, w))
        return cls(support, coef, intercept, w, solution.quality, solution.dual.float32, solver.limits.stats.iterations)

    def with_quality(self, status: Status, **figures: float) -> "DecisionFunction":
        """Return the same function with another status, and any other figures of its quality."""
        return self._replace(quality=self.quality._replace(status=status, **figures))


def uncentring(K: KernelMatrix, w: Floats) -> Any:
    """Return what to add to the intercept of each linear function of K's centred points, given its weight vector."""
    assert K.centre is not None
    return -(w * K.centre).sum(axis=-1)
