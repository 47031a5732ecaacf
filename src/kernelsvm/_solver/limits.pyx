"""What the solvers of one subproblem may spend, and what they have spent."""

from libc.math cimport INFINITY, sqrt

from kernelsvm._runtime.core cimport now

from kernelsvm._solver.history import History

PHASES = ("select", "block", "steps", "update", "newton", "descent", "interior", "verify")

cdef double REPORT_SECONDS = 0.1
# A term may be skipped if it is this share of the allowance. Most that are skipped are far smaller.
cdef double NEGLIGIBLE_SHARE = 1e-3


cdef class SolveStats:
    """The work done on one subproblem."""

    def __cinit__(self):
        self.mark = now()

    cdef void lap(self, Phase phase) noexcept nogil:
        """Charge the time since the last lap to `phase`."""
        cdef double time = now()
        self.seconds[<int>phase] += time - self.mark
        self.mark = time

    def charge(self, str phase):
        """Charge the time since the last lap to the named phase."""
        self.lap(PHASES.index(phase))

    cdef double negligible(self, Index n_terms) noexcept nogil:
        """Return the size up to which any of so many terms may be skipped. It falls as the allowance is used up."""
        cdef double left = self.skip_allowance - self.skipped_error
        if not (left > 0 and n_terms):
            return 0
        return left * min(NEGLIGIBLE_SHARE * left / self.skip_allowance, 1.0 / n_terms)

    @property
    def history(self):
        """The `History` of the K beta that is being worked on. Set it on taking up another."""
        return History(self.largest_change, sqrt(self.squared_path), self.skipped_error)

    @history.setter
    def history(self, history):
        self.largest_change, self.skipped_error = history.largest_change, history.skipped_error
        self.squared_path = history.path_length * history.path_length

    def absorb(self, SolveStats part, double share):
        """Count the work done on a `share` of the rows, whose kernel values with the other rows were all skipped."""
        cdef int phase
        self.iterations += part.iterations
        self.evaluations += part.evaluations
        self.skipped += part.skipped / share + part.evaluations * (1 / share - 1)
        self.rows_wanted += part.rows_wanted
        self.rows_found += part.rows_found
        for phase in range(<int>N_PHASES):
            self.seconds[phase] += part.seconds[phase]
        self.mark = now()

    @property
    def phase_seconds(self):
        """The seconds spent in each of `PHASES`, by name."""
        return {name: self.seconds[phase] for phase, name in enumerate(PHASES)}


cdef class Limits:
    """The resources of one subproblem, which every solver that works on it shares.

    Parameters
    ----------
    threads : Threads
    cache_bytes : float
    shrinking : bool
    max_iterations : int
    deadline : float
        On the `clock` of `_runtime.core`.
    progress : callable or None
        Now and then it is given the KKT gap, the number of support vectors and the iterations so far.
    """

    def __init__(self, Threads threads, double cache_bytes, bint shrinking, long long max_iterations, double deadline,
                 progress):
        self.threads, self.stats, self.progress = threads, SolveStats(), progress
        self.cache_bytes, self.shrinking = cache_bytes, shrinking
        self.max_iterations, self.deadline, self.max_cycles = max_iterations, deadline, INFINITY

    def part(self, double share):
        """Return limits, with statistics of their own, for a `share` of the rows that is solved apart."""
        steps = int(share * self.steps_left())
        return Limits(self.threads, share * self.cache_bytes, self.shrinking, steps, self.deadline, None)

    cdef Outcome reached(self) noexcept nogil:
        """Return the limit that has been reached, or RUNNING."""
        if self.stats.iterations >= self.max_iterations:
            return OUT_OF_ITERATIONS
        if self.stats.mark > self.deadline:
            return OUT_OF_TIME
        return TOO_SLOW if self.stats.cycles > self.max_cycles else RUNNING

    cdef long long steps_left(self) noexcept nogil:
        return max(self.max_iterations - self.stats.iterations, 0)

    cdef int check_in(self, double kkt_gap, Index n_support) except -1 nogil:
        """Show progress if it is due, and raise on Ctrl-C."""
        self.n_support = n_support
        if self.progress is not None and self.stats.mark >= self.next_report:
            self.next_report = self.stats.mark + REPORT_SECONDS
            with gil:
                self.progress(kkt_gap, n_support + self.support_set_aside, self.stats.iterations)
        return self.threads.poll()

    def may_go_on(self, double gap):
        """Check in, and tell whether the limits allow more work."""
        self.check_in(gap, self.n_support)
        return self.reached() == RUNNING
