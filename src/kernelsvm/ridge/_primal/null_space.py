"""Columns that are sums of earlier ones, as the last of a set of dummy variables is.

A Cholesky factor of X'X leaves such columns out. Each gives a null vector of X, and the w of least norm is at right
angles to all of those. X'X cannot tell a null vector from a nearly null one, so X itself is asked.
"""

from collections.abc import Callable

import numpy as np

from kernelsvm._linalg.blocked import column_dots, column_lengths
from kernelsvm._linalg.products import product
from kernelsvm._linalg.triangles import mirrored
from kernelsvm._types import Floats
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.least_squares import column_sizes, rank_cutoff
from kernelsvm.ridge._primal.normal_equations import CORRECTIONS, LEAST_EIGENVALUE, ScaledFactor, factor_shifted
from kernelsvm.ridge._primal.summary import Summary

# A null vector's rounding reaches w times the square of the ratio of its typical column to its smallest.
MOST_SIZE_RATIO = 1e3


def least_norm_map(design: CentredDesign, summary: Summary, factor: ScaledFactor) -> Callable[[Floats], Floats] | None:
    """Return what takes any w to the shortest with the same fitted values, or None if that would be inaccurate."""
    if factor.is_whole:
        return lambda coef: coef
    lengths, threads = np.sqrt(summary.squares()[: summary.n_features, None]), design.threads
    with np.errstate(all="ignore"):
        N = _null_vectors(design, summary, factor, lengths)
        if N is None or not _are_balanced(N, lengths):
            return None
    if not (gram := factor_shifted(product(N.T, N, threads), 0, threads, LEAST_EIGENVALUE)):
        return None
    return lambda coef: coef - product(N, gram.solve(product(N.T, coef, threads)), threads)


def _null_vectors(design: CentredDesign, summary: Summary, factor: ScaledFactor, lengths: Floats) -> Floats | None:
    """Return a null vector for each column left out, or None if one of those is only near the span of the others."""
    d, left_out = summary.n_features, factor.cholesky.left_out()
    N = -factor.solve(mirrored(summary.matrix[:d, :d])[:, left_out])
    N[left_out, np.arange(len(left_out))] = 1
    rounding = rank_cutoff(summary) * column_lengths(column_sizes(summary)[:, None] * N)
    for _ in range(1 + CORRECTIONS):
        image = design.scatter_times(N / rounding)
        are_null = (column_dots(N / rounding, image) <= 1).all()
        N -= factor.solve(image) * rounding
        if are_null:
            # A small column has a large weight, which rounding here would shift onto the dependent columns.
            is_rounding = lengths * np.abs(N) < rounding
            is_rounding[left_out] = False
            N[is_rounding] = 0
            return N / np.abs(N).max(axis=0)
    return None


def _are_balanced(N: Floats, lengths: Floats) -> bool:
    """Tell whether each null vector has no column that is far smaller than its typical one."""
    smallest = np.where(N != 0, lengths, np.inf).min(axis=0)
    return bool((column_lengths(lengths * N) <= MOST_SIZE_RATIO * smallest * column_lengths(N)).all())
