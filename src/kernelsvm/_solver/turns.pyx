"""How rounds take turns between local working sets, of neighbours, and those of the worst violators anywhere.

Neighbours can halve the work where the points have few dimensions, and double it where they have many. Nothing known
beforehand tells which. So each kind gets a share of the rounds that follows its pace, the fall in the objective for
each cycle, much as coordinates do in Glasmachers and Dogan (ACML 2013).
"""

cimport cython
from libc.math cimport exp, log

# Local rounds start with about three turns in four, as a logarithm of their odds.
cdef double FIRST_LOG_ODDS = 1
# Each kind keeps one turn in twenty, so that a change in its pace is noticed.
cdef double MOST_LOG_ODDS = 3
# One round's pace can be far from typical, so one comparison moves the odds by no more than this.
cdef double MOST_CHANGE = 1.5


@cython.final
cdef class Turns:
    """The turns on one subproblem. All of its solvers share this."""

    def __cinit__(self):
        self.is_local, self.log_odds = True, FIRST_LOG_ODDS

    cpdef void record(self, double pace) noexcept nogil:
        """Take note of the round whose turn it was, and decide on the next."""
        cdef double lead
        # Every pace falls as the optimum nears, so only consecutive rounds are compared.
        if self.is_local != self.was_local and pace > 0 and self.last_pace > 0:
            lead = within(log(pace) - log(self.last_pace), MOST_CHANGE)
            self.log_odds = within(self.log_odds + (lead if self.is_local else -lead), MOST_LOG_ODDS)
        self.was_local, self.last_pace = self.is_local, pace
        self.credit += 1 / (1 + exp(-self.log_odds))
        self.is_local = self.credit >= 0.5
        self.credit -= self.is_local

    cpdef void skip(self) noexcept nogil:
        """Take note of a round that had no choice."""
        self.last_pace = 0


cdef inline double within(double value, double most) noexcept nogil:
    return min(value, most) if value > -most else -most
