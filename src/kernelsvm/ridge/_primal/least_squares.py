"""Linear ridge regression from a `Summary`: w = (X'X + alpha I)^-1 X'y, with the least norm where that is singular."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from kernelsvm._linalg.blocked import EPSILON, column_dots, interruptible, is_brief, thin_svd, times
from kernelsvm._linalg.products import product
from kernelsvm._runtime.core import Threads
from kernelsvm._runtime.imports import LateModule, lapack, scipy_linalg
from kernelsvm._types import Floats
from kernelsvm.ridge._primal.normal_equations import LEAST_EIGENVALUE, by_normal_equations
from kernelsvm.ridge._primal.row_updates import add_to_root
from kernelsvm.ridge._primal.summary import Summary
from kernelsvm.ridge._problem import Solution, by_alpha, coordinate_error, warn_if_inexact

csgraph = LateModule("scipy.sparse.csgraph")

# The root, its scaled copy, and the singular vectors with their workspace take this many matrices.
PRIMAL_MATRICES = 6
# Singular values within this factor of the rounding error count as zero.
RANK_MARGIN = 4
# The usual SVD gives enough digits of the singular values that are within this factor of the largest.
SVD_RANGE = 1e10

DEPENDENT = "Some columns of X are all but constant or dependent. Centre and scale X, or raise alpha."


def solve_primal(
    summary_of: Callable[[bool], Summary], alphas: Floats, threads: Threads, least_eigenvalue: float = LEAST_EIGENVALUE
) -> Solution:
    """Solve by the normal equations where they are accurate, else by QR. ``summary_of(rooted)`` reads the data."""
    coef = None
    if alphas.all():
        summary = checked(summary_of(False))
        coef = by_normal_equations(summary, alphas, threads, least_eigenvalue)
    if coef is None:
        summary = checked(summary_of(True))
        coef = FullRankProblem.of(summary).solve(alphas)
        warn_if_inexact(root_error(summary, coef, alphas, threads), DEPENDENT)
    return summary.solution(coef)


def root_error(summary: Summary, coef: Floats, alphas: Floats, threads: Threads) -> float:
    """Return the `coordinate_error` of some coefficients, from a rooted summary."""
    R, Y = summary.matrix[:, : len(coef)], summary.matrix[:, len(coef) :]
    gradient = alphas * coef - product(R.T, Y - product(R, coef, threads), threads)
    return coordinate_error(gradient, column_dots(R, R)[:, None] + alphas, Y)


def checked(summary: Summary) -> Summary:
    """Refuse a summary of nothing, or of values too large to square."""
    if not summary.weight:
        raise ValueError("Every sample_weight is zero, so there is nothing to fit.")
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.isfinite(summary.squares() + summary.weight * summary.mean**2).all():
            raise ValueError("The sums of squares overflow. Scale X, y or sample_weight.")
    return summary


def prediction_rounding(summary: Summary, x: Floats, coef: Floats, alpha: float) -> Floats:
    """Return how far rounding X can move each target's prediction at a centred point x.

    With the residuals r, an error E in X moves it by ``x' (X'X + alpha I)^-1 E' r``. That is large if x lies far out
    in a direction in which X barely varies.
    """
    R, Y = summary.matrix[:, : len(x)], summary.matrix[:, len(x) :]
    penalised = add_to_root(np.asfortranarray(math.sqrt(alpha) * np.eye(len(x))), R, len(x))
    pull = scipy_linalg.cho_solve((penalised, False), x, check_finite=False)
    with np.errstate(over="ignore", invalid="ignore"):
        return EPSILON * np.linalg.norm(column_sizes(summary) * pull) * np.linalg.norm(Y - R @ coef, axis=0)


def column_sizes(summary: Summary) -> Floats:
    """Return the length of each feature before centring, to which its rounding is relative."""
    return np.sqrt(summary.squares() + summary.weight * summary.mean**2)[: summary.n_features]


def rank_cutoff(summary: Summary) -> float:
    """Return the singular value that counts as zero, for features that are divided by their `column_sizes`."""
    return RANK_MARGIN * EPSILON * (summary.n_features + math.sqrt(summary.n_rows))


def _svd(A: Floats) -> tuple[Floats, Floats, Floats]:
    """Return `thin_svd` by the BLAS that made the root, whose spinning threads would stall those of NumPy's."""
    return scipy_linalg.svd(A, full_matrices=False, check_finite=False) if is_brief(A) else thin_svd(A)


def _unscaled_basis(span: Floats, sizes: Floats) -> Floats:
    """Return orthonormal columns that span the rows of ``span * sizes``."""
    # QR keeps small rows accurate if the large ones come first and it pivots (Cox and Higham, 1998).
    order, basis = np.argsort(-sizes), np.empty(span.T.shape)
    if len(span):
        pivoted_qr = partial(scipy_linalg.qr, mode="economic", pivoting=True)
        basis[order] = interruptible(pivoted_qr, (span * sizes).T[order])[0]
    return basis


def _basis_by_dependence(span: Floats, null: Floats, noise: Floats, sizes: Floats) -> Floats:
    """Do as `_unscaled_basis` for each group of columns that the `null` vectors link, beyond each column's `noise`.

    Otherwise rounding would let the difference of two large, equal columns stand in for a small one.
    """
    parts = np.linalg.norm(null, axis=0)
    alone, others = np.flatnonzero(parts <= noise), np.flatnonzero(parts > noise)
    basis, n_found = np.zeros(span.T.shape), len(alone)
    basis[alone, np.arange(n_found)] = 1
    links, errors = times(null[:, others], null[:, others], transpose=True), np.outer(noise[others], parts[others])
    n_groups, labels = csgraph.connected_components(np.abs(links) > np.maximum(errors, errors.T), directed=False)
    for group in (others[labels == label] for label in range(n_groups)):
        if rank := len(group) - round((parts[group] ** 2).sum()):
            basis[group, n_found : n_found + rank] = _unscaled_basis(_svd(span[:, group])[2][:rank], sizes[group])
            n_found += rank
    return basis


class FullRankProblem(NamedTuple):
    """The problem ``min ||root x - Y||^2 + alpha ||x||^2`` with w = basis x, where `root` has independent columns.

    Attributes
    ----------
    root, Y : ndarray
    basis : ndarray or None
        Orthonormal, and spans the rows of the data. It is None if they span everything.
    whitener : ndarray
        The data times this have orthonormal columns, in terms of which `root` and `Y` are given.
    rounding : float
        A bound on the error of those columns.
    clear_diagonal : float
        Whatever `rounding` is, a row's error has enough digits if its leverage is at least this far below 1.
    """

    root: Floats
    Y: Floats
    basis: Floats | None
    whitener: Floats
    rounding: float
    clear_diagonal: float = math.inf

    @classmethod
    def of(cls, summary: Summary) -> "FullRankProblem":
        """Drop the directions in which the features of a rooted summary vary by no more than rounding."""
        d = summary.n_features
        R, Y = summary.matrix[:, :d], summary.matrix[:, d:]
        sizes, is_constant = column_sizes(summary), ~R.any(axis=0)
        sizes[is_constant | (sizes == 0)] = 1
        U, values, Vt = _svd(R / sizes)
        cutoff = rank_cutoff(summary)
        rank = np.count_nonzero(values > cutoff)
        U, values, Vt, null = U[:, :rank], values[:rank], Vt[:rank], Vt[rank:]
        whitener, rounding = Vt.T / values / sizes[:, None], cutoff / values.min(initial=1)
        if rank == d:
            return cls(R, Y, None, times(whitener, U.T), rounding)
        if rank + len(null) < d:
            basis = _unscaled_basis(Vt, sizes)
        else:
            # Each column has its own bound on its part in a null vector, as a huge row makes some true parts tiny.
            noise = np.minimum(cutoff * np.linalg.norm(Vt.T / values, axis=1), math.sqrt(EPSILON))
            basis = _basis_by_dependence(Vt, null, noise, sizes)
        # The rounding in a constant column's weight would be magnified at any new row that differs there.
        basis[is_constant] = 0
        return cls(values[:, None] * times(Vt * sizes, basis), times(U, Y, transpose=True), basis, whitener, rounding)

    def solve(self, alphas: Floats) -> Floats:
        """Return w, by a QR factorisation of the root stacked on sqrt(alpha) I."""
        rank = self.root.shape[1]
        x = np.zeros((rank, len(alphas)))
        for alpha, targets in by_alpha(alphas) if rank else ():
            rows = np.hstack([self.root, self.Y[:, targets]])
            penalty = np.zeros((rank + 1, rows.shape[1]), order="F")
            np.fill_diagonal(penalty[:rank], math.sqrt(alpha))
            R = add_to_root(penalty, rows, rank + 1)
            x[:, targets] = scipy_linalg.solve_triangular(R[:rank, :rank], R[:rank, rank:])
        return x if self.basis is None else times(self.basis, x)

    def spectrum(self, least_alpha: float) -> tuple[Floats, Floats, Floats]:
        """Return `whitener` and `Y` along the root's left singular vectors, and its singular values s.

        Those are accurate beside ``s^2 + least_alpha``.
        """
        U, values, _ = _svd(self.root) if self.root.size else thin_svd(self.root)
        if len(values) and values[0] > SVD_RANGE * math.sqrt(values[-1] ** 2 + least_alpha):
            # Jacobi's method is slower, but loses nothing to the columns' sizes (Drmac and Veselic, 2008).
            values, U, _, work, _, _ = lapack.dgejsv(self.root, joba=2, jobv=3)
            values *= work[0] / work[1]
        return times(self.whitener, U), times(U, self.Y, transpose=True), values
