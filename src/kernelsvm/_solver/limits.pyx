"""What one problem may spend, and what it has spent."""

from libc.math cimport INFINITY

from kernelsvm._runtime.core cimport now

PHASES = ("select", "block", "steps", "update", "newton", "interior", "verify")
SMALL_BYTES = 16 << 20  # allowed for a Newton or interior point matrix, whatever the cache size

cdef double REPORT_SECONDS = 0.1
cdef double FIRST_PATIENCE = 2  # times its price, before the first Newton step: most problems need none


cdef class Effort:
    """Limits and counters shared by every solver that works on one problem.

    Parameters
    ----------
    threads : Threads
    cache_bytes : float
    shrinking : bool
    max_iterations : int
    deadline : float
        On `_runtime.clock`.
    progress : callable or None
        Now and then given the gap, the number of support vectors and the iterations so far.
    """

    def __init__(self, Threads threads, double cache_bytes, bint shrinking, long long max_iterations, double deadline,
                 progress):
        self.threads, self.cache_bytes, self.shrinking = threads, cache_bytes, shrinking
        self.max_iterations, self.deadline, self.max_cycles = max_iterations, deadline, INFINITY
        self.progress, self.reports = progress, progress is not None
        self.mark, self.patience = now(), FIRST_PATIENCE

    cdef void lap(self, Phase phase) noexcept nogil:
        """Charge the time since the last lap to `phase`."""
        cdef double time = now()
        self.seconds[<int>phase] += time - self.mark
        self.mark = time

    cdef bint is_spent(self) noexcept nogil:
        return self.iterations >= self.max_iterations or self.mark > self.deadline or self.cycles > self.max_cycles

    cdef int check_in(self, double gap, Index n_support) except -1 nogil:
        """Show progress if it is due, and raise on Ctrl-C."""
        self.n_support = n_support
        if self.reports and self.mark >= self.next_report:
            self.next_report = self.mark + REPORT_SECONDS
            with gil:
                self.progress(gap, n_support + self.support_set_aside, self.iterations)
        return self.threads.poll()

    def renew(self):
        """Count iterations afresh, for another problem on the same rows."""
        self.iterations = 0

    def charge(self, str phase):
        """Charge the time since the last lap to the named phase."""
        self.lap(PHASES.index(phase))

    def may_go_on(self, double gap):
        """Check in, and tell whether the limits allow more work."""
        self.check_in(gap, self.n_support)
        return not self.is_spent()

    @property
    def phase_seconds(self):
        """The seconds spent in each of `PHASES`."""
        return self.seconds
