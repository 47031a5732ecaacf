"""The subproblems of a fit: one for each pair of classes, or a single one."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._runtime.lazy import lazy
from kernelsvm._types import Array, Floats, Indices

SIGNS = np.array([1.0, -1.0])
# This many classes make two million pairs. More are surely a regression target or a column of identifiers.
MAX_CLASSES = 2000


class Subproblem(NamedTuple):
    """The rows that one decision function is fitted to, and their targets.

    For a pair of `classes`, the rows of the first come first and have the target 1, and the others have -1.
    """

    rows: Indices
    y: Floats
    classes: tuple[int, ...] = ()


class Pairs(Sequence[Subproblem]):
    """The subproblems (0, 1), (0, 2), ..., (1, 2), ..., each made when it is asked for.

    Class c has ``sizes[c]`` rows, which are ``members[starts[c]:starts[c + 1]]``.
    """

    def __init__(self, members: Indices, starts: Indices) -> None:
        self.members, self.starts, self.sizes = members, starts, starts[1:] - starts[:-1]
        self._count = len(self.sizes) * (len(self.sizes) - 1) // 2

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        pair = tuple(self.classes[index].tolist())
        first, second = (self.members[self.starts[c] : self.starts[c + 1]] for c in pair)
        return Subproblem(np.concatenate([first, second]), SIGNS.repeat((len(first), len(second))), pair)

    def by_class(self, is_chosen: Array) -> tuple[Indices, Indices]:
        """Return the chosen rows, grouped by class, and where each class starts among them, as in `starts`."""
        (places,) = is_chosen[self.members].nonzero()
        return self.members[places], places.searchsorted(self.starts)

    @lazy
    def classes(self) -> Indices:
        """The two classes of each pair."""
        numbers = np.arange(len(self.sizes))
        return np.array((numbers[:, None] < numbers).nonzero()).T


class FitPlan(NamedTuple):
    """What a fit must solve. The `weights` are those of every row, and include its class's weight."""

    subproblems: Sequence[Subproblem]
    weights: Floats
    sample_weights: Floats | None
    classes: Array | None = None
    class_weights: Floats | None = None


def plan_single(y: Floats, weights: Floats | None) -> FitPlan:
    """Plan one function, on every row that has weight."""
    rows = np.arange(len(y), dtype=np.intp) if weights is None else np.flatnonzero(weights)
    return FitPlan([Subproblem(rows, y[rows])], np.ones(len(y)) if weights is None else weights, weights)


def plan_pairs(y: Array, sample_weights: Floats | None, class_weight: Any) -> FitPlan:
    """Plan a subproblem for each pair of classes. A class with no weight is left out, as if its rows were."""
    pairs, classes = _group_by_class(y)
    n_given = len(classes)
    if sample_weights is None and class_weight is None:
        weights, factors = np.ones(len(y)), np.ones(len(classes))
    else:
        weights = np.ones(len(y)) if sample_weights is None else sample_weights.copy()
        with np.errstate(over="ignore"):
            factors = class_factors(class_weight, classes, np.add.reduceat(weights[pairs.members], pairs.starts[:-1]))
        weights[pairs.members] *= factors.repeat(pairs.sizes)
        members, starts = pairs.by_class(weights != 0)
        is_present = starts[1:] > starts[:-1]
        pairs = Pairs(members, np.concatenate([starts[:1], starts[1:][is_present]]))
        classes, factors = classes[is_present], factors[is_present]
    if len(classes) < 2:
        which = "y has" if n_given == 1 else "the sample and class weights leave"
        raise ValueError(f"The number of classes has to be greater than one, but {which} {len(classes)} class.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, but the limit is {MAX_CLASSES:,}. Is it a regression target?"
        )
    return FitPlan(pairs, weights, sample_weights, classes, factors)


def _group_by_class(y: Array) -> tuple[Pairs, Array]:
    """Return the pairs of all the rows, and the sorted classes. `np.unique` would take a tenth of a small fit."""
    members, is_start = y.argsort(kind="stable"), np.empty(len(y) + 1, bool)
    ordered = y[members]
    is_start[0] = is_start[-1] = True
    is_start[1:-1] = ordered[1:] != ordered[:-1]
    (starts,) = is_start.nonzero()
    return Pairs(members, starts), ordered[starts[:-1]]


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Floats:
    """Return the weight of each class, given the total sample weight in each."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, Mapping):
        return totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, np.inf))
    labels = classes.tolist()
    if classes.dtype.kind in "mM":
        # Equal dates of different types or units have different hashes.
        class_weight = {np.array(label, classes.dtype).item(): weight for label, weight in class_weight.items()}
    # A fold may lack a class that is named, so that is an error only beside a class that is not.
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, but the classes in y are {labels}.")
    return np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
