"""The one type of fitted model: some functions, and the rule that turns their values into predictions.

Every estimator predicts through a `FittedModel`, which it reads from its public attributes. Whatever else needs a
fitted model, such as Dask, an exporter or the command line, asks for it with `fitted_model(estimator)`.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.functions import unit_rows
from kernelsvm._prediction.coupling import couple, minimise_exactly
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._prediction.libsvm_order import couple_as_libsvm, make_voter
from kernelsvm._prediction.readout import Readout
from kernelsvm._runtime.lazy import lazy
from kernelsvm._types import Array, Floats, Indices, Matrix


@dataclass
class FittedModel:
    """All that it takes to predict. The methods take checked rows.

    Attributes
    ----------
    expansion : Expansion
    readout : Readout
    sigmoids : tuple of two ndarrays, or None
        A and B, such that each pair gives its first class the probability ``1 / (1 + exp(A value + B))``.
    libsvm_order : ndarray or None
        The numbers of the classes in LIBSVM's order, if ties and probabilities must be exactly as LIBSVM gives them.
    unit_rows : bool
        Whether rows are scaled to length 1 before they meet the expansion.
    """

    expansion: Expansion
    readout: Readout
    sigmoids: tuple[Floats, Floats] | None = None
    libsvm_order: Indices | None = None
    unit_rows: bool = False

    def values(self, X: Matrix, n_jobs: int | None) -> Floats:
        """Return the value of every output at every row."""
        return self.expansion.values(unit_rows(X) if self.unit_rows else X, n_jobs)

    def predict(self, X: Matrix, n_jobs: int | None) -> Array:
        """Return the predictions. A plain vote does not need exact values, and is settled faster."""
        readout = self.readout
        if readout.outputs not in ("pairs", "inliers") or (readout.break_ties and len(readout.labels) > 2):
            return readout.predictions(self.values(X, n_jobs))
        if self.libsvm_order is None:
            return readout.labels[self.expansion.winners(X, n_jobs)]
        return readout.labels[self.libsvm_order[self._libsvm_voter.winners(X, n_jobs)]]

    def probabilities(self, X: Matrix, n_jobs: int | None) -> Floats:
        """Return the probability of each class, for a model that has `sigmoids`."""
        assert self.sigmoids is not None
        (A, B), n_classes = self.sigmoids, len(self.readout.labels)
        exponents = A * self.values(X, n_jobs) + B
        if self.libsvm_order is not None and n_classes > 2:
            return couple_as_libsvm(exponents, self.libsvm_order)
        return couple(exponents, n_classes, minimise_exactly)

    def widened(self, n_features: int) -> "FittedModel":
        """Return the model for wider rows, taking its centres to be zero in the further features."""
        expansion, centres = self.expansion, self.expansion.centres
        if sp.issparse(centres):
            centres = sp.csr_array((centres.data, centres.indices, centres.indptr), (centres.shape[0], n_features))
        else:
            centres = np.pad(centres, ((0, 0), (0, n_features - centres.shape[1])))
        return replace(self, expansion=Expansion(expansion.kernel, centres, expansion.weights, expansion.intercept))

    @lazy
    def reads_columns(self) -> bool:
        """Whether the methods also take a column-major array."""
        is_plain = not self.unit_rows and self.libsvm_order is None
        return is_plain and self.expansion.reads_columns

    @lazy
    def _libsvm_voter(self) -> Expansion:
        assert self.libsvm_order is not None
        return make_voter(self.expansion, self.libsvm_order)
