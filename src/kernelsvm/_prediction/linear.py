"""The expansion of a linear model, whose centres are its weight vectors."""

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.csr import identity
from kernelsvm._kernels.evaluator import Evaluator
from kernelsvm._kernels.functions import Linear
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._kernels.points import Points
from kernelsvm._kernels.tiles.given import GivenTiler
from kernelsvm._kernels.weight_vectors import WeightVectors
from kernelsvm._prediction.expansion import NOT_FINITE, Expansion
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import Threads
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._runtime.lazy import lazy
from kernelsvm._types import Floats, Matrix


class LinearExpansion(Expansion):
    """The functions ``X @ coef.T + intercept``. If `coef` is dense, a `_block` holds their values already."""

    def __init__(self, coef: Matrix, intercept: Floats) -> None:
        super().__init__(Linear(), coef, identity(coef.shape[0]), intercept)
        if isinstance(coef, np.ndarray) and coef.shape[1] >= costs.IN_PLACE_FEATURES and is_on("in_place"):
            self.reads_in_place = coef.dtype == np.float64 and coef.flags.c_contiguous and coef.flags.aligned

    def values(self, X: Matrix, n_jobs: int | None) -> Floats:
        """Return every output at every row of X, computed in float64."""
        if self._K.sparse:
            return super().values(X, n_jobs)
        values = self._products.values(X, self._threads(X, n_jobs) or Threads(1))
        if not Points(values).all_finite():
            raise self._overflow()
        return values

    def squared_norms(self, n_jobs: int | None) -> Floats:
        """Return each output's ``|w|^2``."""
        squares = self.centres.power(2) if sp.issparse(self.centres) else self.centres**2
        return np.asarray(squares.sum(axis=1)).ravel()

    def check_edits(self) -> None:
        """Refuse weight vectors that are read in place, if an edit has left them with NaN or infinity."""
        if self.reads_in_place and not Points(self.centres).all_finite():
            raise ValueError(NOT_FINITE)

    @property
    def reads_columns(self) -> bool:
        """Whether X may be a column-major array."""
        return not self._K.sparse and is_on("columns")

    def _suits_tiles(self, X: Matrix) -> bool:
        return not self.reads_in_place and super()._suits_tiles(X)

    def _overflow(self) -> ValueError:
        self.check_edits()
        return super()._overflow()

    @lazy
    def _K(self) -> KernelMatrix:
        return KernelMatrix(self.kernel, self.centres, as_given=self.reads_in_place)

    @lazy
    def _products(self) -> WeightVectors:
        return WeightVectors(self._K.X, self.intercept, self.reads_in_place)

    @lazy
    def _of_blocks(self) -> Evaluator:
        return Evaluator(GivenTiler(np.arange(len(self.intercept))), self.weights, np.zeros_like(self.intercept), None)

    @lazy
    def _exact_float64(self) -> Evaluator | None:
        # Open votes must take the way that `values` does.
        return super()._exact_float64 if self._K.sparse else None
