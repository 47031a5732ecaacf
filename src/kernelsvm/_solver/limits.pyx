"""What the solvers of one subproblem may spend, and what they have spent."""

from libc.math cimport INFINITY, sqrt

from kernelsvm._runtime.core cimport now

PHASES = ("select", "block", "steps", "update", "newton", "interior", "verify")

cdef double REPORT_SECONDS = 0.1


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

    def start_path(self, double largest_change, double path_length):
        """Take up a K beta into which such changes have been added. Both are 0 if it was computed afresh."""
        self.largest_change, self.squared_path = largest_change, path_length * path_length

    @property
    def path_length(self):
        """The root sum of squares of the changes that have been added into K beta."""
        return sqrt(self.squared_path)

    @property
    def phase_seconds(self):
        """The seconds spent in each of `PHASES`."""
        return self.seconds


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

    cdef Outcome reached(self) noexcept nogil:
        """Return the limit that has been reached, or RUNNING."""
        if self.stats.iterations >= self.max_iterations:
            return OUT_OF_ITERATIONS
        if self.stats.mark > self.deadline:
            return OUT_OF_TIME
        return TOO_SLOW if self.stats.cycles > self.max_cycles else RUNNING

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
