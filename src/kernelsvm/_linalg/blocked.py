"""Dense linear algebra, in pieces short enough for Ctrl-C.

Loops use SciPy's BLAS alone: NumPy brings a second one, and their spinning threads slow each other down.
"""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from kernelsvm._runtime import costs
from kernelsvm._runtime.imports import blas, lapack, scipy_linalg
from kernelsvm._runtime.memory import available_bytes
from kernelsvm._types import Array, Floats

T = TypeVar("T")

EPSILON = float(np.finfo(np.float64).eps)
# A panel of this many rows is enough for BLAS to run at full speed. At a power of two, each of its rows would fall in
# a few sets of the CPU's cache, which makes a factorisation up to three times as slow.
PANEL = 520
# A nearly singular matrix shows itself within this many steps of inverse iteration, and usually in the first.
INVERSE_ITERATIONS = 3


def spans(count: int, size: int) -> list[slice]:
    """Cut ``range(count)`` into pieces of `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def slabs(n_rows: int, width: int) -> list[slice]:
    """Cut rows into slabs that are small to hold, at `width` values to a row."""
    return spans(n_rows, max(1, costs.SLAB_ENTRIES // width))


def thin_slabs(n_rows: int, width: int, least: int = 2 * PANEL) -> list[slice]:
    """Cut rows into `slabs` that also stay in the CPU's cache, unless that leaves BLAS under `least` rows."""
    # Two panels of rows are enough for any product.
    return spans(n_rows, _thin_rows(width, min(least, 2 * PANEL)))


def slabs_to_square(n_rows: int, width: int, thin: bool = False) -> list[slice]:
    """Cut rows into slabs that are brief to multiply by their transpose, but thick enough for BLAS."""
    most = _thin_rows(width) if thin else 2 * costs.SLAB_ENTRIES // width
    return spans(n_rows, max(PANEL // 8, min(most, int(costs.BRIEF_FLOPS / width**2))))


def _thin_rows(width: int, least: int = 2 * PANEL) -> int:
    return max(1, min(costs.SLAB_ENTRIES // width, max(least, costs.THIN_SLAB_ENTRIES // width)))


def has_room(n_doubles: float) -> bool:
    """Tell whether there is memory for so many float64 values."""
    return 8 * n_doubles <= costs.UNASKED_SOLVER_BYTES or 8 * n_doubles <= costs.SOLVER_MEMORY_SHARE * available_bytes()


def require_memory(n_doubles: float, job: str, advice: str) -> None:
    """Refuse a job that would not fit in memory."""
    if not has_room(n_doubles):
        need, free = 8 * n_doubles / 2**30, available_bytes() / 2**30
        room = f"{costs.SOLVER_MEMORY_SHARE:.0%} of the {free:,.1f} GB that is free"
        raise ValueError(f"{job} needs {need:,.1f} GB of memory, and may take {room}. {advice}")


def require_columns(n_features: int, n_vectors: int) -> None:
    """Refuse so many vectors with an entry for each feature, if they would not fit in memory."""
    job = f"A linear model of {n_features:,} features"
    require_memory(n_vectors * n_features, job, "Drop the columns that are not used.")


def column_peaks(A: Floats) -> Floats:
    """Return each column's largest magnitude, or 1 if it is all zeros. Dividing by these keeps products in range."""
    peaks = np.abs(A).max(axis=0, initial=0)
    peaks[peaks == 0] = 1
    return peaks


def column_dots(A: Array, B: Array) -> Floats:
    """Return the inner product of each column of A with the same column of B."""
    return np.einsum("ij,ij->j", A, B)


def column_lengths(A: Floats) -> Floats:
    """Return the Euclidean length of each column."""
    return np.sqrt(column_dots(A, A))


def row_sum(weights: Array, A: Array) -> Floats:
    """Return ``weights @ A``. A call to BLAS would leave its threads spinning, at the expense of whatever runs next."""
    return np.einsum("i,ij->j", weights, A)


def times(A: Array, B: Array, transpose: bool = False) -> Array:
    """Return A B, or A' B, in the precision of A, which is not copied if it is in Fortran order."""
    if not A.size:
        # BLAS refuses an empty matrix.
        return np.zeros((A.shape[transpose], B.shape[1]), A.dtype)
    gemv, gemm = scipy_linalg.get_blas_funcs(("gemv", "gemm"), (A,))
    if B.shape[1] == 1:
        return gemv(1, A, B[:, 0], trans=transpose)[:, None]
    return gemm(1, B.T, A, trans_b=not transpose).T


def is_brief(A: Floats) -> bool:
    """Tell whether a decomposition of A ends soon enough for Ctrl-C to wait."""
    return 10 * A.size * min(A.shape) <= costs.BRIEF_FLOPS


def interruptible(decompose: Callable[[Floats], T], A: Floats) -> T:
    """Return ``decompose(A)``, a NumPy call that cannot be cut into pieces.

    A long one runs in a thread, which Ctrl-C leaves to finish unheard.
    """
    if is_brief(A):
        return decompose(A)
    outcome: list[Any] = []

    def work() -> None:
        done = threading.Event()
        wait = atexit.register(partial(_wait_at_exit, done, os.getpid()))
        try:
            outcome.append(decompose(A))
        except Exception as failure:
            outcome.append(failure)
        finally:
            done.set()
            atexit.unregister(wait)

    thread = threading.Thread(target=work, daemon=True)
    try:
        thread.start()
    except RuntimeError:
        # The system has no thread to give.
        work()
    while thread.is_alive():
        # An endless wait cannot be interrupted on Windows.
        thread.join(0.1)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


def _wait_at_exit(done: threading.Event, pid: int) -> None:
    """Let an abandoned LAPACK call finish, since a normal exit frees BLAS's memory under it and would crash."""
    # A forked child has no such call. After an uncaught Ctrl-C, Python ends by the signal, which frees nothing.
    if os.getpid() == pid and not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        done.wait()


def thin_svd(A: Floats) -> tuple[Floats, Floats, Floats]:
    """Return U, the singular values and V'."""
    return interruptible(lambda A: np.linalg.svd(A, full_matrices=False), A)


class PanelCholesky:
    """The lower half of a symmetric matrix, which `factor` turns into its Cholesky factor.

    It is held as panels of rows, so it takes half the memory that LAPACK would, and Ctrl-C is heard between panels.

    Parameters
    ----------
    size : int
    panel : callable
        Given a slice of rows, returns a new array of them, up to column ``rows.stop``.
    """

    def __init__(self, size: int, panel: Callable[[slice], Floats]) -> None:
        self.size = size
        self.panels = [(rows, np.asfortranarray(panel(rows))) for rows in spans(size, PANEL)]

    def diagonal(self) -> Floats:
        """Return a copy of the diagonal."""
        return np.concatenate([panel[:, rows].diagonal() for rows, panel in self.panels])

    def factor(self, shift: float) -> bool:
        """Add `shift` to the diagonal and become the Cholesky factor. Tell whether that succeeded."""
        for index, (rows, panel) in enumerate(self.panels):
            for columns, above in self.panels[:index]:
                block, done = panel[:, columns], slice(columns.start)
                if columns.start:
                    blas.dgemm(-1, panel[:, done], above[:, done], 1, block, trans_b=True, overwrite_c=True)
                blas.dtrsm(1, above[:, columns], block, side=1, lower=True, trans_a=True, overwrite_b=True)
            corner = panel[:, rows]
            np.einsum("ii->i", corner)[:] += shift
            if rows.start:
                blas.dsyrk(-1, panel[:, : rows.start], 1, corner, lower=True, overwrite_c=True)
            if lapack.dpotrf(corner, lower=True, overwrite_a=True)[1]:
                return False
        return True

    def solve(self, B: Floats) -> Floats:
        """Return the solution of L L' X = B, once factored."""
        X = np.array(B, np.float64, order="C")
        for rows, panel in self.panels:
            if rows.start:
                _subtract_product(X[rows], panel[:, : rows.start], X[: rows.start], transpose=False)
            _substitute(panel[:, rows], X[rows], transpose=False)
        return self._backward(X)

    def backward(self, B: Floats) -> Floats:
        """Return the solution of L' X = B."""
        return self._backward(np.array(B, np.float64, order="C"))

    def _backward(self, X: Floats) -> Floats:
        for rows, panel in reversed(self.panels):
            _substitute(panel[:, rows], X[rows], transpose=True)
            if rows.start:
                _subtract_product(X[: rows.start], panel[:, : rows.start], X[rows], transpose=True)
        return X


def _subtract_product(X: Floats, A: Floats, B: Floats, transpose: bool) -> None:
    """Take A B, or A' B, off a C-ordered X."""
    if X.shape[1] == 1:
        X -= times(A, B, transpose)
    else:
        blas.dgemm(-1, B.T, A, 1, X.T, trans_b=not transpose, overwrite_c=True)


def _substitute(L: Floats, X: Floats, transpose: bool) -> None:
    """Overwrite a C-ordered X with L^-1 X, or L'^-1 X. BLAS can do that in place only to its transpose."""
    blas.dtrsm(1, L, X.T, side=1, lower=True, trans_a=not transpose, overwrite_b=True)


def least_eigenvalue_exceeds(floor: float, solve: Callable[[Floats], Floats], size: int) -> bool:
    """Tell whether a factored matrix has no eigenvalue below `floor`, by inverse iteration with its `solve`.

    A factorisation can succeed on a singular matrix, so its success alone says nothing.
    """
    probe = np.random.default_rng(0).standard_normal((size, 1))
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        for _ in range(INVERSE_ITERATIONS):
            probe = solve(floor * probe / column_lengths(probe))
        return bool(column_dots(probe, probe)[0] < 1)
