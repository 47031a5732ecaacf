"""Fits a decision function to each subproblem of a plan."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from kernelsvm._exceptions import NotSeparableError
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime.core import clock
from kernelsvm._solver.dual import DualSolution, DualSolver
from kernelsvm._training.calibration import held_out_values, ranks_in_class
from kernelsvm._training.decision_function import DecisionFunction, Status
from kernelsvm._training.formulations import Formulation, Start
from kernelsvm._training.function_table import FunctionTable
from kernelsvm._training.plan import FitPlan, Pairs, Subproblem
from kernelsvm._training.platt import fit_sigmoid
from kernelsvm._training.scheduler import Job, Scheduler
from kernelsvm._training.small_fits import SmallFit, solve_small_fits, suits_small_fit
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

    def train(self) -> FunctionTable:
        """Return a function for each subproblem, however long that takes."""
        return self.finish(self.solve_small_pairs())

    def finish(self, table: FunctionTable) -> FunctionTable:
        """Add the functions that a table lacks, and return it."""
        if not (pending := table.missing()):
            return table
        jobs = [Job(self.K, self.plan.subproblems[index]) for index in pending]

        def work(solver: DualSolver, k: int) -> DecisionFunction:
            weights, start = self.plan.weights[solver.rows], self.guess(pending[k])
            if steps := table.steps_taken(pending[k]):
                solver.limits.stats.iterations, start = steps, table.pair_terms(pending[k])[1]
            return self.attempt(solver, jobs[k].subproblem, weights, start).function

        for index, function in zip(pending, self.scheduler.run(jobs, work), strict=True):
            table.put(index, function)
        return table

    def solve_small_pairs(self, deadline: float = math.inf) -> FunctionTable:
        """Return a table with the functions that `SmallPairSolver` can find, which may be none."""
        plan, table = self.plan, FunctionTable(self.plan)
        if self.guesses is not None or not suits_small_fit(self.formulation, plan):
            return table
        pairs, folding = cast(Pairs, plan.subproblems), None
        if self.fold_keys is not None:
            counts = np.ones(len(plan.weights)) if plan.sample_weights is None else plan.sample_weights
            folding, table.has_sigmoids = (ranks_in_class(pairs, self.fold_keys), counts), True
        solve_small_fits(self.K, pairs, [SmallFit.of(self.formulation, plan, table)], self.scheduler, folding, deadline)
        return table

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
