"""The parameters of an SVM that say how to solve, and not what."""

from typing import NamedTuple


class SolverOptions(NamedTuple):
    """`title` names the fit to the user. The others are as the SVM estimators define them."""

    title: str
    tol: float
    shrinking: bool
    cache_size: float | str
    max_iter: int
    max_time: float | None
    n_jobs: int | None
    verbose: bool
