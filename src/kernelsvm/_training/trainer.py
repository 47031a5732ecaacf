"""Fits a decision function to each subproblem of a plan."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._exceptions import NotSeparableError
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime.core import clock
from kernelsvm._solver.dual import DualSolution
from kernelsvm._training.calibration import held_out_values
from kernelsvm._training.decision_function import DecisionFunction, Status
from kernelsvm._training.dual_solver import DualSolver
from kernelsvm._training.formulations import Formulation, Start
from kernelsvm._training.plan import FitPlan, Subproblem
from kernelsvm._training.platt import fit_sigmoid
from kernelsvm._training.scheduler import Job, Scheduler
from kernelsvm._types import Floats, Indices


class Attempt(NamedTuple):
    """A subproblem's function so far and, if more time could improve it, the solution to go on from."""

    function: DecisionFunction
    unfinished: DualSolution | None


@dataclass
class Trainer:
    """One fit.

    Attributes
    ----------
    guesses : CSR matrix or None
        Coefficients to start from, with a row for each subproblem and a column for each row of K.
    fold_keys : ndarray or None
        A random order of the rows, if probabilities are wanted.
    """

    K: KernelMatrix
    plan: FitPlan
    formulation: Formulation
    scheduler: Scheduler
    guesses: Any = None
    fold_keys: Indices | None = None

    def train(self) -> list[DecisionFunction]:
        """Return a function for each subproblem, however long that takes."""
        subproblems, weights = self.plan.subproblems, self.plan.weights

        def work(solver: DualSolver, index: int) -> DecisionFunction:
            return self.attempt(solver, subproblems[index], weights[solver.rows], self.guess(index)).function

        return self.scheduler.run([Job(self.K, subproblem) for subproblem in subproblems], work)

    def guess(self, index: int) -> Floats | None:
        """Return the start for a subproblem."""
        if self.guesses is None:
            return None
        guess, stored = np.zeros(self.guesses.shape[1]), slice(*self.guesses.indptr[index : index + 2])
        guess[self.guesses.indices[stored]] = self.guesses.data[stored]
        return guess[self.plan.subproblems[index].rows]

    def attempt(self, solver: DualSolver, subproblem: Subproblem, weights: Floats, start: Start) -> Attempt:
        """Solve one subproblem within the solver's limits, and calibrate it if probabilities are wanted."""
        plan, tol, (rows, y, pair) = self.plan, self.scheduler.options.tol, subproblem
        try:
            solution = self.formulation.solve(solver, y, weights, tol, start)
        except NotSeparableError:
            if plan.classes is None:
                raise
            first, second = plan.classes[list(pair)].tolist()
            raise NotSeparableError(
                f"Classes {first!r} and {second!r} cannot be separated with the {self.K.kernel.name} kernel, "
                "so there is no hard margin. Use a finite C."
            ) from None
        function = DecisionFunction.of(solver, solution)
        is_unfinished = function.quality.status == Status.OUT_OF_TIME
        if self.fold_keys is not None:
            keys = self.fold_keys[rows]
            values, is_cut_short = held_out_values(solver, self.formulation, y, weights, tol, solution, keys)
            counts = np.ones(len(y)) if plan.sample_weights is None else plan.sample_weights[rows]
            function = function._replace(sigmoid=fit_sigmoid(values, y, counts))
            if is_cut_short and function.quality.status == Status.OPTIMAL:
                function = function.with_quality(Status.UNCALIBRATED)
                is_unfinished = clock() > solver.limits.deadline
        return Attempt(function, solution.dual if is_unfinished else None)
