"""Training that gives a good model at any `max_time`.

Until SMO is nearly done, its function may be worse than chance. So a fit that is not finished at half time pauses, and
fits its unfinished subproblems exactly on ever larger random samples. Then it goes on. Whatever is still far from
optimal at the end is replaced by the function from the largest sample. A fit that ends by half time loses nothing.
"""

import math

import numpy as np

from kernelsvm._runtime.core import clock
from kernelsvm._solver.dual import DualSolver
from kernelsvm._training.decision_function import DecisionFunction, Status
from kernelsvm._training.function_table import FunctionTable
from kernelsvm._training.plan import Subproblem
from kernelsvm._training.scheduler import Job
from kernelsvm._training.trainer import Attempt, Trainer
from kernelsvm._types import Floats

# A fit pauses after this share of max_time, and the samples then get the second share.
PAUSE_SHARE = 0.5
SAMPLE_SHARE = 0.3
# A solver that meets its deadline gets this further share to bring K beta up to date, and is then abandoned.
GRACE_SHARE = 0.1
# A function whose duality gap is below this share of its objective is about as good as the optimum.
NEARLY_OPTIMAL = 0.02

# The first samples have about this many rows. They are fitted even if time has run out, each for so long at most.
FIRST_SAMPLE_ROWS = 64
FIRST_SAMPLE_SECONDS = 0.05
# Samples grow by a factor within these limits, on the cautious guess that time grows as this power of their size.
LEAST_GROWTH, MOST_GROWTH = 1.2, 4
TIME_POWER = 2.3


def train_within(trainer: Trainer, max_time: float) -> FunctionTable:
    """Return a function for each subproblem, about `max_time` seconds after the trainer's scheduler started."""
    pause, end = (trainer.scheduler.started + share * max_time for share in (PAUSE_SHARE, 1))
    table = trainer.solve_small_pairs(pause)
    missing, attempts = table.missing(), dict[int, Attempt]()
    _advance(trainer, missing, attempts, pause, GRACE_SHARE * max_time)
    functions = _usable(attempts)
    functions |= _fit_samples(trainer, [i for i in missing if i not in functions], SAMPLE_SHARE * max_time)
    _advance(trainer, missing, attempts, end, GRACE_SHARE * max_time)
    functions |= _usable(attempts)
    for index in missing:
        table.put(index, functions[index])
    return table


def is_nearly_optimal(duality_gap: float, objective: float) -> bool:
    """Tell whether a model that was cut short is as good as a finished one, for prediction."""
    return duality_gap <= NEARLY_OPTIMAL * abs(objective)


def _usable(attempts: dict[int, Attempt]) -> dict[int, DecisionFunction]:
    return {
        index: function
        for index, (function, _) in attempts.items()
        if function.quality.status != Status.OUT_OF_TIME
        or is_nearly_optimal(function.quality.duality_gap, function.quality.objective)
    }


def _advance(trainer: Trainer, indices: list[int], attempts: dict[int, Attempt], deadline: float, grace: float) -> None:
    """Work on the unfinished subproblems until the deadline, and record how far each has come."""
    subproblems = trainer.plan.subproblems
    pending = [index for index in indices if index not in attempts or attempts[index].unfinished]

    def work(solver: DualSolver, k: int) -> None:
        index, earlier = pending[k], attempts.get(pending[k])
        solver.limits.stats.iterations = earlier.function.iterations if earlier else 0
        start = earlier.unfinished if earlier else trainer.guess(index)
        attempts[index] = trainer.attempt(solver, subproblems[index], trainer.plan.weights[solver.rows], start)

    trainer.scheduler.run([Job(trainer.K, subproblems[index]) for index in pending], work, deadline, grace)


def _fit_samples(trainer: Trainer, indices: list[int], seconds: float) -> dict[int, DecisionFunction]:
    """Fit some subproblems on random samples, which grow together for as long as the time allows."""
    functions: dict[int, DecisionFunction] = {}
    if not indices:
        return functions
    deadline, weights = clock() + seconds, trainer.plan.weights
    keys, wholes = np.random.default_rng(0).random(len(weights)), [trainer.plan.subproblems[i] for i in indices]
    share, is_first = FIRST_SAMPLE_ROWS / max(len(whole.rows) for whole in wholes), True

    def work(solver: DualSolver, k: int) -> None:
        if is_first:
            solver.limits.deadline = clock() + FIRST_SAMPLE_SECONDS
        sample, sample_weights = samples[k]
        function, unfinished = trainer.attempt(solver, sample, sample_weights, None)
        if len(solver.rows) < len(wholes[k].rows):
            # To measure it on all the rows would take far longer than fitting it did.
            function = function.with_quality(Status.SAMPLED, kkt_gap=math.inf, duality_gap=math.inf)
        if is_first or not unfinished:
            functions[indices[k]] = function

    while True:
        began, samples = clock(), [_sample(whole, weights, keys, share) for whole in wholes]
        jobs = [Job(trainer.K, sample) for sample, _ in samples]
        trainer.scheduler.run(jobs, work, math.inf if is_first else deadline)
        growth = (max(deadline - clock(), 0) / max(clock() - began, 1e-9)) ** (1 / TIME_POWER)
        if share >= 1 or growth < LEAST_GROWTH:
            return functions
        share, is_first = share * min(growth, MOST_GROWTH), False


def _sample(whole: Subproblem, weights: Floats, keys: Floats, share: float) -> tuple[Subproblem, Floats]:
    """Return the rows whose keys are below `share`, with at least one of each class, and their weights.

    Each class keeps its share of the weight, so a nu that is feasible for the whole is feasible for the sample.
    """
    keys, weights = keys[whole.rows], weights[whole.rows]
    is_drawn = keys < share
    for members in (whole.y > 0, whole.y < 0) if whole.classes else (slice(None),):
        is_drawn[members] |= keys[members] == keys[members].min()
        weights[members] *= min(share, 1) * weights[members].sum() / weights[members][is_drawn[members]].sum()
    return Subproblem(whole.rows[is_drawn], whole.y[is_drawn], whole.classes), weights[is_drawn]
