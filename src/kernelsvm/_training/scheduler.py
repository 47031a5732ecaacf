"""One call to `fit`: its threads, memory, limits and progress, shared out among its two-class or other problems."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime.core import PANEL_SIZE, TIER, Threads, clock
from kernelsvm._runtime.memory import MEGABYTE, available_bytes
from kernelsvm._runtime.progress import ProgressLine
from kernelsvm._runtime.threads import parallel_map
from kernelsvm._solver.limits import PHASES, Effort
from kernelsvm._training.dual_solver import FLOAT32_ROWS, DualSolver
from kernelsvm._training.duplicates import make_solver
from kernelsvm._training.formulations import Result
from kernelsvm._types import Floats, Indices

T = TypeVar("T")

NO_LIMIT = 2**62
SPARE_BYTES = 64 * MEGABYTE  # taken without asking the system
STORED_CYCLES = 30  # per entry: to write it to fresh memory, and read it back in scattered places
THREADED_ENTRIES = 200_000  # smaller kernel matrices are solved before a new thread would have paid for itself
PROBLEMS_PER_THREAD = 1.5  # with fewer, threads do better to share each problem


class Problem(NamedTuple):
    """The rows that one function is fitted to, and their targets: signs, for a pair of classes."""

    rows: Indices
    y: Floats
    classes: tuple[int, ...] = ()


class Job(NamedTuple):
    """A problem, the space that its rows are in, and whatever else the work on it needs."""

    K: KernelMatrix
    problem: Problem
    item: Any
    n_solves: int = 1


class Function(NamedTuple):
    """What is kept of a `Result`: ``sum coef * K(X[support], x) + intercept``, and its figures."""

    support: Indices
    coef: Floats
    intercept: float
    w: Floats | None  # w, for the linear kernel on dense points
    squared_norm: float
    objective: float
    duality_gap: float
    gap: float
    trouble: str | None
    float32: bool
    iterations: int


def keep(solver: DualSolver, result: Result) -> Function:
    """Reduce a result to the function that it stands for, in the coordinates of the points as given."""
    (nonzero,) = (result.coef != 0).nonzero()
    support, coef = solver.rows[nonzero], result.coef[nonzero]
    K, intercept, w = solver.K, result.intercept, None
    if K.has_weight_vector and K.centre is not None:
        w = K.linear_columns(None, solver.effort.threads).combine(support, coef)
        intercept -= math.fsum(w * K.centre)
    figures = result.squared_norm, result.objective, result.duality_gap, result.gap, result.trouble
    return Function(support, coef, intercept, w, *figures, result.solution.float32, solver.effort.iterations)


class Training:
    """Gives each problem a `DualSolver`, and accounts for them all.

    Parameters
    ----------
    estimator : estimator
        For its `cache_size`, `shrinking`, `max_iter`, `max_time` and `verbose`.
    threads : Threads
    """

    def __init__(self, estimator: Any, threads: Threads) -> None:
        self.estimator, self.threads = estimator, threads
        self.started = clock()
        self.deadline = self.started + (math.inf if estimator.max_time is None else estimator.max_time)
        self.max_iterations = NO_LIMIT if estimator.max_iter == -1 else min(int(estimator.max_iter), NO_LIMIT)
        self.line = ProgressLine(sys.stdout) if estimator.verbose else None
        self.efforts: list[Effort] = []
        self.solving_from, self.stored_entries = self.started, 0

    def run(self, work: Callable[[DualSolver, Any], T], jobs: Sequence[Job]) -> list[T]:
        """Return ``work(machine, item)`` for each job."""
        self.solving_from = clock()
        largest = max(len(job.problem.rows) for job in jobs)
        # A problem's budget does not depend on the threads, or its answer would. The threads depend on the budget.
        matrix_bytes = _shared_matrix_bytes(jobs)
        allowed = self._cache_bytes(_most_bytes(largest) * min(len(jobs), self.threads.size) + matrix_bytes)
        if 0 < matrix_bytes <= allowed - _most_bytes(largest):
            K, allowed = jobs[0].K.stored(self.threads), allowed - matrix_bytes
            self.stored_entries = matrix_bytes // 8
            jobs = [job._replace(K=K) for job in jobs]
        if largest >= FLOAT32_ROWS:
            matrices = list(dict.fromkeys(job.K for job in jobs))
            for last, K in zip([None, *matrices], matrices, strict=False):
                K.detect_structure(self.threads, last)
        leaders = int(allowed // _most_bytes(largest)) if len(jobs) >= PROBLEMS_PER_THREAD * self.threads.size else 1
        is_brief = sum(len(job.problem.rows) ** 2 for job in jobs) < THREADED_ENTRIES
        if is_brief or any(job.K.kernel.function for job in jobs):  # a function need not be thread-safe
            leaders = 1

        def attempt(index: int) -> T:
            K, (rows, y, _), item, n_solves = jobs[index]
            budget, progress = min(allowed, _most_bytes(len(rows))), self._reporter(index, len(jobs))
            effort = Effort(
                self.threads, budget, self.estimator.shrinking, self.max_iterations, self.deadline, progress
            )
            self.efforts.append(effort)
            return work(make_solver(K, rows, y, effort, n_solves), item)

        return parallel_map(self.threads, attempt, range(len(jobs)), leaders)

    def _cache_bytes(self, wanted: float) -> float:
        if not isinstance(self.estimator.cache_size, str):
            return float(self.estimator.cache_size) * MEGABYTE
        if wanted <= SPARE_BYTES:
            return wanted
        # A quarter to a half of what is free. A power of two, so that it seldom changes between runs.
        return 2.0 ** (max(available_bytes(), MEGABYTE).bit_length() - 2)

    def _reporter(self, index: int, n_jobs: int) -> Callable[[float, int, int], None] | None:
        if not (line := self.line):
            return None
        title = type(self.estimator).__name__ + (f" {index + 1}/{n_jobs}" if n_jobs > 1 else "")
        return lambda gap, n_support, iterations: line.update(_describe(title, gap, n_support, iterations))

    def report(self, functions: Sequence[Function], n_support: int) -> dict[str, Any]:
        """Close the progress line, and return `fit_report_`."""
        efforts, total = self.efforts, clock() - self.started
        objective, duality_gap = sum(f.objective for f in functions), sum(f.duality_gap for f in functions)
        gap, iterations = max(f.gap for f in functions), sum(f.iterations for f in functions)
        singles = sum(f.float32 for f in functions)
        phases = map(sum, zip(*(effort.phase_seconds for effort in efforts), strict=True))
        if self.line:
            self.line.finish(_describe(type(self.estimator).__name__, gap, n_support, iterations))
        return {
            "converged": not any(f.trouble for f in functions),
            "gap": gap,
            "objective": objective,
            "primal_objective": duality_gap - objective,
            "duality_gap": duality_gap,
            "iterations": iterations,
            "kernel_evaluations": self.stored_entries or sum(effort.evaluations for effort in efforts),
            "cache_hit_rate": sum(e.rows_found for e in efforts) / max(1, sum(e.rows_wanted for e in efforts)),
            "seconds": {
                "total": total,
                "setup": self.solving_from - self.started,
                **dict(zip(PHASES, phases, strict=True)),
            },
            "tier": TIER,
            "threads": self.threads.size,
            "precision": "float64" if not singles else "float32" if singles == len(functions) else "mixed",
        }


def _most_bytes(n_rows: int) -> float:
    """Room for a float64 kernel matrix, and as much again for the smaller ones made from it."""
    return 16.0 * n_rows * (n_rows + PANEL_SIZE)


def _shared_matrix_bytes(jobs: Sequence[Job]) -> int:
    """Return the size of the whole kernel matrix if computing it once would save work, and otherwise 0.

    Small problems compute all of their own matrices, so many small class pairs compute every entry several times.
    """
    K, n_rows = jobs[0].K, jobs[0].K.X.shape[0]
    if len(jobs) == 1 or any(job.K is not K for job in jobs):
        return 0
    sizes = (len(job.problem.rows) for job in jobs)
    repeats = sum(size**2 for size in sizes if size < FLOAT32_ROWS) / n_rows**2
    return 8 * n_rows**2 if repeats * K.entry_cycles > STORED_CYCLES and repeats > 1 else 0


def _describe(title: str, gap: float, n_support: int, iterations: int) -> str:
    return f"{title}: gap {gap:.1e}, {n_support:,} support vectors, {iterations:,} iterations"
