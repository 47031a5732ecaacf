"""A model's numbers, copied into the order in which `one_row.pyx` reads them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelsvm._deploy.one_row import GROUP_SIZE, PANEL_SIZE
from kernelsvm._deploy.plain import PlainModel, norms_of
from kernelsvm._kernels.forms import as_form
from kernelsvm._kernels.functions import KernelFormula
from kernelsvm._linalg.blocked import require_memory
from kernelsvm._types import Array, Floats, Matrix

# Fewer weight vectors than this would leave a panel mostly empty, so they are read from lists too.
FEW_WEIGHT_VECTORS = 8
# Below this share of values that are not zero, lists of them are faster to read than panels.
POSTED_DENSITY = 0.03
# A run of weights goes on across up to this many zeros, which cost less than starting another.
LONGEST_GAP = 32


class Layout(NamedTuple):
    """All that a `Predictor` holds. The fields that are not described here are as in `PlainModel`.

    Attributes
    ----------
    skips_zeros : bool
        Whether the `formula` gets nothing from the row's zeros.
    centres : ndarray
        In panels of [feature][lane], or, if they are very sparse, the values that `postings` locates.
    postings : tuple of two ndarrays, or None
        Where the values of each group and feature start, and each one's centre within its group.
    shifts : ndarray
        Each centre's shift in the `formula`.
    runs, group_runs : ndarray
        A run is a stretch of one output's weights in one group. It has four numbers: the output, the first centre
        within the group, the length, and the start in `weights`. Group g has the runs from ``group_runs[g]`` on.
    rule : str
        How the values choose among the `labels`.
    is_scalar : bool
        Whether a prediction is one number.
    """

    origin: Floats
    factor: Floats
    offset: Floats
    unit_rows: bool
    takes_negatives: bool
    absolute_norm: bool
    skips_zeros: bool
    formula: KernelFormula
    n_centres: int
    centres: Floats
    postings: tuple[Array, Array] | None
    shifts: Floats
    weights: Floats
    runs: Array
    group_runs: Array
    intercept: Floats
    shown_sign: float
    rule: str
    labels: Array | None
    order: Array
    thresholds: Floats
    is_scalar: bool

    @classmethod
    def of(cls, plain: PlainModel) -> "Layout":
        """Lay out a model."""
        kernel, readout, m = plain.kernel, plain.readout, plain.centres.shape[0]
        is_sparse = sp.issparse(plain.centres) and not kernel.norms_cancel(plain.spread, float32=False)
        is_posted = is_sparse and plain.centres.nnz < POSTED_DENSITY * m * plain.centres.shape[1]
        is_posted |= kernel.is_linear and m < FEW_WEIGHT_VECTORS
        formula = kernel.formula(direct=not is_sparse)
        centres, postings = _post(plain.centres) if is_posted else (_pack(plain.centres), None)
        shifts = np.zeros(m + -m % PANEL_SIZE)
        shifts[:m] = formula.offset + formula.norm_weight * norms_of(plain.centres, kernel)
        rule = {"pairs": "vote", "inliers": "vote", "classes": "largest"}.get(readout.outputs, "none")
        order, thresholds = plain.order.astype(np.int64), plain.thresholds
        if readout.break_ties and len(order) > 2:
            rule, order, thresholds = "vote and confidence", np.sort(order), np.zeros_like(thresholds)
        origin, factor, offset = (np.array(part) for part in plain.row_map)
        weights, runs, group_runs = _cut_into_runs(plain.weights)
        return cls(
            origin=origin,
            factor=factor,
            offset=offset,
            unit_rows=plain.unit_rows,
            takes_negatives=kernel.takes_negatives,
            absolute_norm=kernel.norm == 1,
            skips_zeros=is_sparse,
            formula=formula,
            n_centres=m,
            centres=centres,
            postings=postings,
            shifts=shifts,
            weights=weights,
            runs=runs,
            group_runs=group_runs,
            intercept=plain.intercept.copy(),
            shown_sign=plain.shown_sign,
            rule=rule,
            labels=None if rule == "none" else readout.labels.copy(),
            order=order,
            thresholds=thresholds,
            is_scalar=readout.outputs == "target",
        )


def _pack(centres: Matrix) -> Floats:
    m, d = centres.shape
    require_memory(3 * (m + PANEL_SIZE) * d, "This Predictor", "Use the model's own predict, or compress it first.")
    padded = np.pad(as_form(centres, sparse=False), ((0, -m % PANEL_SIZE), (0, 0)))
    # Vector loads are fastest from the start of a cache line, which holds eight values.
    memory = np.empty(padded.size + 8)
    panels = memory[-memory.ctypes.data // 8 % 8 :][: padded.size]
    panels.reshape(-1, d, PANEL_SIZE)[:] = padded.reshape(-1, PANEL_SIZE, d).transpose(0, 2, 1)
    return panels


def _post(centres: Matrix) -> tuple[Floats, tuple[Array, Array]]:
    entries, (m, d) = sp.coo_array(centres), centres.shape
    n_lists = -(-m // GROUP_SIZE) * d
    require_memory(2 * n_lists, "This Predictor", "Use the model's own predict.")
    group, within = np.divmod(entries.row.astype(np.int64), GROUP_SIZE)
    lists = group * d + entries.col
    order, starts = np.argsort(lists, kind="stable"), np.append(0, np.bincount(lists, minlength=n_lists).cumsum())
    return entries.data[order], (starts.astype(np.int64), within[order])


def _cut_into_runs(weights: Matrix) -> tuple[Floats, Array, Array]:
    entries = sp.csr_array(weights).tocoo()
    output, column = entries.row.astype(np.int64), entries.col.astype(np.int64)
    group, n_groups = column // GROUP_SIZE, -(-weights.shape[1] // GROUP_SIZE)
    is_first = (np.diff(output * n_groups + group, prepend=-1) != 0) | (np.diff(column, prepend=0) > LONGEST_GAP)
    first, run = np.flatnonzero(is_first), is_first.cumsum() - 1
    lengths = column[np.roll(is_first, -1)] - column[first] + 1
    starts = lengths.cumsum() - lengths
    filled = np.zeros(lengths.sum())
    filled[starts[run] + column - column[first][run]] = entries.data
    order = np.argsort(group[first], kind="stable")
    runs = np.column_stack([output[first], column[first] % GROUP_SIZE, lengths, starts])[order]
    return filled, runs.ravel(), np.searchsorted(group[first][order], np.arange(n_groups + 1)).astype(np.int64)
