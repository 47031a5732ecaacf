"""Ridge regression on a few centres, which is linear ridge regression on the features of their `Basis`."""

from collections.abc import Callable
from functools import partial

from kernelsvm._kernels.functions import Kernel
from kernelsvm._kernels.nystrom import Basis
from kernelsvm._types import Floats, Indices
from kernelsvm.ridge._primal.least_squares import solve_primal
from kernelsvm.ridge._primal.summary import Summary, summarise
from kernelsvm.ridge._problem import Problem, Solution

# The features matter only through the predictions, which the normal equations give well down to this eigenvalue.
LEAST_EIGENVALUE = 1e-11


def solve_on_centres(kernel: Kernel, problem: Problem, drawn: Indices, solver: str) -> Solution:
    """Fit on the rows `drawn` as centres."""
    basis = Basis.of(kernel, problem.X[drawn], problem.threads)
    features = partial(basis.features, threads=problem.threads)
    summary_of = partial(summarise, problem.X, problem.Y, problem.weights, problem.fit_intercept, features=features)
    return solve_summaries(basis, summary_of, problem.alphas)


def solve_summaries(basis: Basis, summary_of: Callable[[bool], Summary], alphas: Floats) -> Solution:
    """Fit to ``summary_of(rooted)``, a summary of the features of all the rows."""
    return on_centres(basis, solve_primal(summary_of, alphas, LEAST_EIGENVALUE))


def on_centres(basis: Basis, linear: Solution) -> Solution:
    """Turn a linear model of the features into a kernel model."""
    assert linear.coef is not None
    return linear._replace(coef=None, dual=basis.dual(linear.coef), centres=basis.centres)
