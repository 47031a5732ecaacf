"""The decision functions of one fit, as arrays. Thousands of classes make too many pairs for an object each."""

from collections.abc import Iterable

import numpy as np

from kernelsvm._prediction.votes import pairs_of_coefficients
from kernelsvm._training.decision_function import DecisionFunction, Quality, Status
from kernelsvm._training.plan import FitPlan, Pairs
from kernelsvm._types import Floats, Indices

# These are the columns of a table's figures, which small_dual.pxd declares too. The last two are Platt's A and B.
N_FIGURES = 9
IS_FITTED, INTERCEPT, KKT_GAP, OBJECTIVE, DUALITY_GAP, SQUARED_NORM, ITERATIONS, SIGMOID_A, SIGMOID_B = range(N_FIGURES)


class FunctionTable:
    """A place for each subproblem's function.

    Attributes
    ----------
    coef : ndarray
        It has a column for each training row. A row of class c keeps its coefficient against class k in row k if
        k < c, and otherwise in row k - 1.
    figures : ndarray
        A row for each function. Unless it `IS_FITTED`, only its iterations mean anything.
    w : dict
        The weight vectors of the functions that have one.
    shortfalls : list
        The `Quality` of each function that is not optimal.
    """

    def __init__(self, plan: FitPlan, functions: Iterable[DecisionFunction] = ()) -> None:
        self._subproblems = plan.subproblems
        self.coef = np.zeros((1 if plan.classes is None else len(plan.classes) - 1, len(plan.weights)))
        self.figures = np.zeros((len(plan.subproblems), N_FIGURES))
        self.w: dict[int, Floats] = {}
        self.shortfalls: list[Quality] = []
        self.has_sigmoids, self.n_float32 = False, 0
        for index, function in enumerate(functions):
            self.put(index, function)

    def missing(self) -> list[int]:
        """Return the subproblems that have no function yet."""
        return (self.figures[:, IS_FITTED] == 0).nonzero()[0].tolist()

    def steps_taken(self, index: int) -> int:
        """Return the SMO steps behind a subproblem's coefficients. A small pair may have some, and no function yet."""
        return int(self.figures[index, ITERATIONS])

    def pair_terms(self, index: int) -> tuple[Indices, Floats]:
        """Return the rows of a pair of classes, and their coefficients."""
        rows, y, _ = self._subproblems[index]
        return rows, self.coef[self._rows_of_coef(index, y), rows]

    def terms(self) -> tuple[Indices, Indices, Floats]:
        """Return the function, the training row and the value of each coefficient that is not zero."""
        places = np.flatnonzero(self.coef != 0)
        (rows_of_coef, rows), pairs = np.divmod(places, self.coef.shape[1]), self._subproblems
        if not isinstance(pairs, Pairs):
            return rows_of_coef, rows, self.coef.take(places)
        classes = np.empty(self.coef.shape[1], np.intp)
        classes[pairs.members] = np.arange(len(pairs.sizes)).repeat(pairs.sizes)
        return pairs_of_coefficients(classes[rows], rows_of_coef, len(pairs.sizes)), rows, self.coef.take(places)

    def _rows_of_coef(self, index: int, signs: Floats) -> Indices | int:
        if not isinstance(self._subproblems, Pairs) or len(self.coef) == 1:
            return 0
        first, second = self._subproblems.classes[index]
        return np.where(signs > 0, second - 1, first)

    def put(self, index: int, function: DecisionFunction) -> None:
        """Store the function of one subproblem."""
        support, coef, intercept, w, quality, float32, iterations, sigmoid = function
        if self.steps_taken(index):
            rows, y, _ = self._subproblems[index]
            self.coef[self._rows_of_coef(index, y), rows] = 0
        self.coef[self._rows_of_coef(index, coef), support] = coef
        self.figures[index] = True, intercept, *quality[1:], iterations, *(sigmoid or (0, 0))
        self.has_sigmoids, self.n_float32 = sigmoid is not None, self.n_float32 + float32
        if w is not None:
            self.w[index] = w
        if quality.status != Status.OPTIMAL:
            self.shortfalls.append(quality)
