"""f(x) = sum_j weights[j] K(x, centre_j) + intercept: the form that every fitted model takes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelsvm._kernels.csr import as_csr
from kernelsvm._kernels.evaluator import Evaluator
from kernelsvm._kernels.float32_bound import has_bound
from kernelsvm._kernels.forms import as_form
from kernelsvm._kernels.functions import Kernel
from kernelsvm._kernels.local_columns import BELOW_ROUNDING
from kernelsvm._kernels.locality import Locality
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._kernels.tiles.given import GivenTiler
from kernelsvm._kernels.weight_vectors import WeightVectors
from kernelsvm._prediction.votes import count_votes
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import PANEL_SIZE, Threads
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._runtime.lazy import lazy
from kernelsvm._runtime.threads import make_threads
from kernelsvm._types import Array, Floats, Indices, Matrix

# This many values (16 MB) are held at once where queries must be converted or a kernel called.
SLAB_ENTRIES = 1 << 21
# Adding up the same terms in another order changes a value by less than this share of the sum of the weights' sizes.
ORDER_ERROR = 1e-12

NOT_FINITE = "The model's coefficients or intercepts contain NaN or infinity."


class Expansion:
    """One or more functions that are weighted sums of kernel values.

    Parameters
    ----------
    kernel : Kernel
    centres : Matrix
        The points x_j. For a precomputed kernel, their column numbers.
    weights : array or sparse matrix of shape (n_outputs, n_centres)
    intercept : ndarray of shape (n_outputs,)
    """

    # Whether `values` reads the centres where they lie on each call, and so follows any edit of them.
    reads_in_place = False

    def __init__(self, kernel: Kernel, centres: Matrix, weights: Any, intercept: Floats) -> None:
        self.kernel, self.centres = kernel, centres
        self.weights = as_csr(weights)
        self.intercept = np.array(intercept, dtype=np.float64)
        if self.intercept.ndim != 1 or self.weights.shape != (len(self.intercept), centres.shape[0]):
            raise ValueError("The model's coefficients, support vectors and intercepts do not match in size.")
        if not (np.isfinite(self.weights.data).all() and np.isfinite(self.intercept).all()):
            raise ValueError(NOT_FINITE)
        self._squared_norms: Floats | None = None
        self._is_compiled = kernel.is_builtin and centres.shape[0] > 0

    def values(self, X: Matrix, n_jobs: int | None) -> Floats:
        """Return every output at every row of X, computed in float64."""
        threads = self._threads(X, n_jobs)
        try:
            if self._suits_tiles(X):
                return self._in_own_form(X, lambda slab: self._values(slab, threads))
            return self._from_blocks(X, self._of_blocks.values, threads)
        except OverflowError:
            raise self._overflow() from None

    def winners(self, X: Matrix, n_jobs: int | None) -> Indices:
        """Take the outputs as those of the class pairs (0, 1), (0, 2), ..., and return each row's most voted class.

        The result is always that of `values`. Most rows are settled roughly, and only the unsure ones in full.
        """
        threads = self._threads(X, n_jobs)
        if not self._suits_tiles(X):
            return self._settled(self._from_blocks(X, self._of_blocks.winners, threads))
        return self._in_own_form(X, lambda slab: self._settle(slab, threads))

    def winners_of_each(self, X: Matrix, n_models: int, n_jobs: int | None) -> Indices:
        """Take the outputs as those of several classifiers in turn, and return a column of `winners` for each."""
        if not self._suits_tiles(X) or self._locality_for(X):

            def vote(slab: Matrix) -> Array:
                return count_votes(self.values(slab, n_jobs).reshape(slab.shape[0] * n_models, -1)).argmax(axis=1)

            return self._by_slab(X, vote, len(self.intercept)).reshape(-1, n_models)
        evaluator, threads = self._K.evaluator(self.weights, self.intercept, n_models), self._threads(X, n_jobs)
        return self._settled(self._in_own_form(X, lambda slab: evaluator.winners(slab, threads))).reshape(-1, n_models)

    def squared_norms(self, n_jobs: int | None) -> Floats:
        """Return each output's ``|w|^2`` in the kernel's feature space. The centres must be points."""
        if self._squared_norms is None:
            totals, size = np.zeros(len(self.intercept)), max(PANEL_SIZE, SLAB_ENTRIES // len(self.intercept))
            for start in range(0, self.centres.shape[0], size):
                # With many classes, a slab of centres has weight in only a few of the outputs.
                own = self._by_centre[:, start : start + size].tocsr()
                (outputs,) = np.diff(own.indptr).nonzero()
                if len(outputs):
                    part = Expansion(self.kernel, self.centres, self.weights[outputs], np.zeros(len(outputs)))
                    values = part.values(self.centres[start : start + size], n_jobs)
                    totals[outputs] += own[outputs].multiply(values.T).sum(axis=1)
            self._squared_norms = totals
        return self._squared_norms

    def check_edits(self) -> None:
        """Refuse centres that are read in place, if an edit has left them with NaN or infinity."""

    @property
    def reads_columns(self) -> bool:
        """Whether X may be a column-major array."""
        return False

    def _suits_tiles(self, X: Matrix) -> bool:
        """Tell whether tiles should compute the kernel values. Otherwise they come as a `_block`."""
        if self._is_compiled and self.kernel.is_linear and not self._K.sparse:
            are_few = self.centres.shape[0] <= costs.FEW_WEIGHT_VECTORS and is_on("few_weight_vectors")
            return isinstance(X, np.ndarray) and X.flags.c_contiguous and not are_few
        return self._is_compiled

    def _values(self, X: Matrix, threads: Threads | None) -> Floats:
        local = self._local_values(X, threads, BELOW_ROUNDING)
        if local:
            return local[0]
        if X.shape[0] < costs.QUICK_PREDICTION_ROWS or not self._exact_float64:
            return self._float64.values(X, threads)
        values = self._exact_float64.values(X, threads)
        if len(left := np.flatnonzero(~np.isfinite(values).all(axis=1))):
            values[left] = self._float64.values(_rows(X, left), threads)
        return values

    def _local_values(self, X: Matrix, threads: Threads | None, level: float) -> tuple[Floats, Floats] | None:
        """Return the values without a narrow kernel's terms up to `level`, and what each output may have lost."""
        locality = self._locality_for(X)
        if not (threads and locality and (local := locality.sums(X, self._by_centre, threads, level))):
            return None
        values = local[0] + self.intercept
        return (values, local[1]) if np.isfinite(values).all() else None

    def _locality_for(self, X: Matrix) -> Locality | None:
        may_pay = X.shape[0] >= costs.SKIPPING_TARGETS and len(self.intercept) <= costs.SKIPPING_OUTPUTS
        return self._K.locality if may_pay else None

    def _quick_winners(self, X: Matrix, threads: Threads | None) -> Indices | None:
        """Return the winners by a quicker way than float64 if there is one, with -1 where it leaves a vote open."""
        if local := self._local_values(X, threads, costs.VOTE_LEVEL):
            values, errors = local
            is_sure = (np.abs(values) > errors + ORDER_ERROR * abs(self.weights).sum(axis=1)).all(axis=1)
            return np.where(is_sure, count_votes(values).argmax(axis=1), -1)
        if not (has_bound(self._K) and is_on("float32_votes")):
            return None
        if is_on("exact_votes") and self._exact_float32:
            winners = self._exact_float32.winners(X, threads)
            if np.count_nonzero(winners < 0) <= costs.OPEN_VOTE_SHARE * len(winners):
                return winners
        return self._float32.winners(X, threads)

    def _settle(self, X: Matrix, threads: Threads | None) -> Indices:
        if X.shape[0] < costs.QUICK_PREDICTION_ROWS:
            return self._settled(self._float64.winners(X, threads))
        winners = self._quick_winners(X, threads)
        winners = np.full(X.shape[0], -1) if winners is None else winners
        # Open votes take the way that `values` does, so that the two agree even on a tie.
        if len(left := np.flatnonzero(winners < 0)) and self._exact_float64:
            winners[left] = self._exact_float64.winners(_rows(X, left), threads)
        if len(left := np.flatnonzero(winners < 0)):
            winners[left] = self._float64.winners(_rows(X, left), threads)
        return self._settled(winners)

    def _settled(self, winners: Indices) -> Indices:
        """Check votes that were taken in float64, which only overflow can leave open."""
        if (winners[0] if len(winners) == 1 else winners.min()) < 0:
            raise self._overflow()
        return winners

    def _threads(self, X: Matrix, n_jobs: int | None) -> Threads | None:
        if X.shape[0] <= costs.ONE_BY_ONE_ROWS and not (self._is_compiled and self._K.sparse):
            return None
        # Counting the usable cores may mean reading files, which takes longer than a small job does.
        is_small = X.shape[0] <= PANEL_SIZE or X.shape[0] * self._row_cycles < costs.UNTHREADED_CYCLES
        return Threads(1) if is_small else make_threads(n_jobs)

    def _in_own_form(self, X: Matrix, evaluate: Callable[[Matrix], Array]) -> Array:
        """Evaluate on X, made dense or sparse like the centres."""
        sparse = self._K.sparse
        if self._locality_for(X):
            # Queries are sorted and packed a slab at a time. In a larger slab, a panel's lie closer together.
            return self._by_slab(
                X, lambda slab: evaluate(as_form(slab, sparse)), (X.shape[1] + len(self.intercept) + 7) // 8
            )
        if sparse != isinstance(X, np.ndarray):
            return evaluate(X)
        return self._by_slab(X, lambda slab: evaluate(as_form(slab, sparse)), X.shape[1])

    @staticmethod
    def _by_slab(X: Matrix, evaluate: Callable[[Matrix], Array], entries_per_row: int) -> Array:
        rows = max(1, SLAB_ENTRIES // entries_per_row)
        if X.shape[0] <= rows:
            return evaluate(X)
        return np.concatenate([evaluate(X[start : start + rows]) for start in range(0, X.shape[0], rows)])

    def _from_blocks(self, X: Matrix, evaluate: Callable[[Array, Any], Array], threads: Threads | None) -> Array:
        if self.kernel.is_precomputed:
            return evaluate(X, threads)
        return self._by_slab(X, lambda slab: evaluate(self._block(slab, threads), threads), max(self.weights.shape))

    def _block(self, X: Matrix, threads: Threads | None) -> Array:
        """Return the kernel values against the centres."""
        if not self.centres.shape[0]:
            return np.zeros((X.shape[0], 1))
        if self.kernel.is_linear:
            return self._products.values(X, threads or Threads(1))
        return self.kernel.call(X, self.centres, keep_float32=True)

    def _overflow(self) -> ValueError:
        return ValueError(f"The {self.kernel.name} kernel overflows on X, whose values are too large for this model.")

    @lazy
    def _K(self) -> KernelMatrix:
        return KernelMatrix(self.kernel, self.centres)

    @lazy
    def _row_cycles(self) -> float:
        entry_cycles = self._K.entry_cycles if self._is_compiled else costs.STORED_VALUE_CYCLES
        return float(entry_cycles * self.centres.shape[0] + self.weights.nnz)

    @lazy
    def _by_centre(self) -> Any:
        return self.weights.tocsc()

    @lazy
    def _products(self) -> WeightVectors:
        return WeightVectors(self._K.X, np.zeros(len(self._K.X)))

    @lazy
    def _float64(self) -> Evaluator:
        return self._K.evaluator(self.weights, self.intercept)

    @lazy
    def _of_blocks(self) -> Evaluator:
        columns = self.centres if self.kernel.is_precomputed else np.arange(self.centres.shape[0])
        return Evaluator(GivenTiler(columns), self.weights, self.intercept, None)

    @lazy
    def _float32(self) -> Evaluator:
        return self._K.float32_evaluator(self.weights, self.intercept)

    @lazy
    def _structured_K(self) -> KernelMatrix:
        self._K.detect_structure(Threads(1))
        return self._K

    @lazy
    def _exact_float32(self) -> Evaluator | None:
        return self._structured_K.exact_product_evaluator(self.weights, self.intercept, float32=True)

    @lazy
    def _exact_float64(self) -> Evaluator | None:
        if not is_on("exact_values"):
            return None
        return self._structured_K.exact_product_evaluator(self.weights, self.intercept, float32=False)


def _rows(X: Matrix, ascending: Indices) -> Matrix:
    return X if len(ascending) == X.shape[0] else X[ascending]
