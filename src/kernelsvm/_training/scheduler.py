"""Shares out a fit's threads, memory and limits among its subproblems, and accounts for them all."""

import math
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import PANEL_SIZE, TIER, OutOfTime, clock
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._runtime.memory import MEGABYTE, available_bytes
from kernelsvm._runtime.progress import ProgressLine
from kernelsvm._runtime.threads import make_threads, parallel_map
from kernelsvm._solver.dual import DualSolver
from kernelsvm._solver.limits import Limits, SolveStats
from kernelsvm._training.duplicates import make_solver
from kernelsvm._training.function_table import DUALITY_GAP, ITERATIONS, KKT_GAP, OBJECTIVE, FunctionTable
from kernelsvm._training.options import SolverOptions
from kernelsvm._training.plan import Subproblem
from kernelsvm._training.small_sizes import is_small
from kernelsvm._training.small_solver import SmallSolver

NO_LIMIT = 2**62
# This solves the small problems with the numbers in a range, given its beginning and end.
SolveRange = Callable[[int, int], None]


class Job(NamedTuple):
    """A subproblem on some rows of K, and about how many times it will be solved."""

    K: KernelMatrix
    subproblem: Subproblem
    n_solves: int = 1

    def solver(self, limits: Limits) -> DualSolver:
        """Return a solver for the subproblem's rows."""
        K, (rows, y, _), n_solves = self
        if is_small(K, len(rows), n_solves) and is_on("small_solver"):
            return SmallSolver(K, rows, limits, n_solves)
        return make_solver(K, rows, y, limits, n_solves)


class SmallJobs(NamedTuple):
    """So many small problems, whose matrices have `entries` in all and up to `most_bytes` each."""

    n_problems: int
    entries: int
    n_solves: int
    most_bytes: int


class Scheduler:
    """The resources of one fit, whose clock starts now."""

    def __init__(self, options: SolverOptions) -> None:
        self.options, self.threads = options, make_threads(options.n_jobs)
        self.started = clock()
        self._max_iterations = NO_LIMIT if options.max_iter == -1 else min(int(options.max_iter), NO_LIMIT)
        self._line = ProgressLine(sys.stdout) if options.verbose else None
        self._stats: list[SolveStats] = []
        self._solving_from = math.inf
        self._stored: dict[KernelMatrix, KernelMatrix] = {}
        self._last_detected: KernelMatrix | None = None

    def run(
        self, jobs: Sequence[Job], work: Callable[[DualSolver, int], Any], deadline: float = math.inf, grace: float = 0
    ) -> list[Any]:
        """Return ``work(solver, index)`` for each job, with a solver for that job's rows.

        At the deadline solvers stop, and no job starts. After `grace` more seconds, work under way is abandoned.
        A job that was not done gives None.
        """
        self._solving_from = min(self._solving_from, clock())
        if not jobs or clock() > deadline:
            return [None] * len(jobs)
        largest = max(len(job.subproblem.rows) for job in jobs)
        # A job's budget does not depend on the threads, or its answer would. The threads depend on the budget.
        sizes, K = (len(job.subproblem.rows) for job in jobs), jobs[0].K
        entries = sum(size**2 for size in sizes if size < costs.FLOAT32_ROWS)
        matrix_bytes = _shared_matrix_bytes(K, entries) if all(job.K is K for job in jobs) else 0
        allowed = self._cache_bytes(_most_bytes(largest) * min(len(jobs), self.threads.size) + matrix_bytes)
        if 0 < matrix_bytes <= allowed - _most_bytes(largest):
            K, allowed = self._store(K), allowed - matrix_bytes
            jobs = [job._replace(K=K) for job in jobs]
        for job in jobs if largest >= costs.FLOAT32_ROWS else ():
            if job.K is not self._last_detected:
                job.K.detect_structure(self.threads, self._last_detected)
                self._last_detected = job.K

        def run_job(index: int) -> Any:
            if clock() > deadline:
                return None
            job, progress = jobs[index], self._reporter(index, len(jobs))
            budget = min(allowed, _most_bytes(len(job.subproblem.rows)))
            try:
                return work(job.solver(self._limits(budget, deadline, progress)), index)
            except OutOfTime:
                return None

        n_at_once = int(allowed // _most_bytes(largest)) if self._overlap_pays(jobs) else 1
        self.threads.deadline = deadline + grace
        results = parallel_map(self.threads, run_job, range(len(jobs)), n_at_once)
        self.threads.deadline = math.inf
        return results

    def run_small(
        self,
        K: KernelMatrix,
        jobs: SmallJobs,
        make_solver: Callable[[KernelMatrix, Limits], SolveRange],
        deadline: float,
    ) -> None:
        """Make a solver for each thread, and call one with the beginning and end of each share of the problems."""
        self._solving_from = min(self._solving_from, clock())
        if 0 < (matrix_bytes := _shared_matrix_bytes(K, jobs.entries)) <= self._cache_bytes(matrix_bytes):
            # Storing K cannot be cut short, so under a deadline it must be brief.
            K = self._store(K) if deadline == math.inf or matrix_bytes <= costs.UNASKED_CACHE_BYTES else K
        if jobs.entries * jobs.n_solves < costs.THREADED_ENTRIES or K.kernel.function:
            make_solver(K, self._limits(0, deadline, None))(0, jobs.n_problems)
            return
        n_shares, own = min(jobs.n_problems, costs.SMALL_PAIR_SHARES * self.threads.size), threading.local()

        def run_share(share: int) -> None:
            if not hasattr(own, "solve"):
                own.solve = make_solver(K, self._limits(0, deadline, None))
            own.solve(jobs.n_problems * share // n_shares, jobs.n_problems * (share + 1) // n_shares)

        n_at_once = int(self._cache_bytes(jobs.most_bytes * self.threads.size) // jobs.most_bytes)
        parallel_map(self.threads, run_share, range(n_shares), n_at_once)

    def _limits(self, budget: float, deadline: float, progress: Callable[[float, int, int], None] | None) -> Limits:
        limits = Limits(self.threads, budget, self.options.shrinking, self._max_iterations, deadline, progress)
        self._stats.append(limits.stats)
        return limits

    def _store(self, K: KernelMatrix) -> KernelMatrix:
        if K not in self._stored:
            self._stored = {K: K.stored(self.threads)}
        return self._stored[K]

    def _overlap_pays(self, jobs: Sequence[Job]) -> bool:
        """Tell whether threads should take a job each, and not share one job after another."""
        return (
            len(jobs) >= costs.JOBS_PER_THREAD * self.threads.size
            and sum(len(job.subproblem.rows) ** 2 for job in jobs) >= costs.THREADED_ENTRIES
            # The user's function need not be thread-safe.
            and not any(job.K.kernel.function for job in jobs)
        )

    def _cache_bytes(self, wanted: float) -> float:
        if not isinstance(self.options.cache_size, str):
            return float(self.options.cache_size) * MEGABYTE
        if wanted <= costs.UNASKED_CACHE_BYTES:
            return wanted
        # This is a quarter to a half of what is free. It is a power of two, so that it seldom changes between runs.
        return 2.0 ** (max(available_bytes(), MEGABYTE).bit_length() - 2)

    def _reporter(self, index: int, count: int) -> Callable[[float, int, int], None] | None:
        if not (line := self._line):
            return None
        title = self.options.title + (f" {index + 1}/{count}" if count > 1 else "")
        return lambda gap, n_support, iterations: line.update(_describe(title, gap, n_support, iterations))

    def report(self, table: FunctionTable, n_support: int) -> dict[str, Any]:
        """Close the progress line, and return `fit_report_`."""
        total, figures, n_float32 = clock() - self.started, table.figures, table.n_float32
        sums, gaps = np.add.reduce(figures).tolist(), figures[:, KKT_GAP]
        objective, duality_gap, iterations = sums[OBJECTIVE], sums[DUALITY_GAP], int(sums[ITERATIONS])
        gap = float(gaps[gaps.argmax()])
        spent = SolveStats()
        for part in self._stats:
            spent.absorb(part, 1)
        evaluations = sum([K.X.shape[0] ** 2 for K in self._stored]) or spent.evaluations
        if self._line:
            self._line.finish(_describe(self.options.title, gap, n_support, iterations))
        return {
            "converged": not table.shortfalls,
            "gap": gap,
            "objective": objective,
            "primal_objective": duality_gap - objective,
            "duality_gap": duality_gap,
            "iterations": iterations,
            "kernel_evaluations": evaluations,
            "skipped_share": spent.skipped / max(1, spent.skipped + evaluations),
            "cache_hit_rate": spent.rows_found / max(1, spent.rows_wanted),
            "seconds": {"total": total, "setup": self._solving_from - self.started, **spent.phase_seconds},
            "tier": TIER,
            "threads": self.threads.size,
            "precision": "float64" if not n_float32 else "float32" if n_float32 == len(figures) else "mixed",
        }


def _most_bytes(n_rows: int) -> float:
    """Return room for a float64 kernel matrix, and as much again for the smaller ones made from it."""
    return 16.0 * n_rows * (n_rows + PANEL_SIZE)


def _shared_matrix_bytes(K: KernelMatrix, entries: int) -> int:
    """Return the size of the whole kernel matrix if computing it once would save work, and otherwise 0.

    Small problems compute all of their own matrices, which have so many `entries` in all. So many small class pairs
    compute every entry several times.
    """
    repeats = entries / K.X.shape[0] ** 2
    pays = repeats > 1 and repeats * K.entry_cycles > costs.STORED_ENTRY_CYCLES
    pays = pays or K.wastes_panels or K.is_wide(costs.STORED_WIDTH_FACTOR)
    pays = pays or (K.kernel.function is not None and K.X.shape[0] <= costs.ONE_CALL_ROWS)
    return 8 * K.X.shape[0] ** 2 if pays and not K.kernel.is_precomputed and is_on("stored") else 0


def _describe(title: str, gap: float, n_support: int, iterations: int) -> str:
    return f"{title}: gap {gap:.1e}, {n_support:,} support vectors, {iterations:,} iterations"
