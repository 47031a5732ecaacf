"""Hunt for inputs on which a peer fits faster: draw seeded problems of every kind, and list our worst ratios.

python benchmarks/sweep.py [--seed 0] [--problems 200] [--rows 5000] [--show 10] [--from-python] [--linear]
"""

import argparse
import faulthandler
import math
import multiprocessing
import os
import sys
import time
import warnings
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from statistics import geometric_mean

from contestants import OURS, Estimator, Libsvm, LibsvmFromPython, LinearEstimator, installed
from measure import UNSET_VARIABLES
from optimality import GAPS, linear_objective
from problems import draw, draw_linear

# A fit is repeated for this long, and a peer is stopped at this many times our time, or else these seconds.
REPEAT_SECONDS = 0.1
PATIENCE, LEAST_PATIENCE, MOST_PATIENCE = 5, 2, 300
# An answer is right if its gap is within this many times tol. Ours must meet the tighter limit.
PEER_SLACK, OUR_SLACK = 2, 1.2
RIDGE_TOL = 1e-8
# A linear model's gap is the share by which its objective exceeds the least that any library found.
LINEAR_TOL = 1e-4


def time_fit(name, problem, patience, from_python):
    """Return the shortest time, and the solution. The process ends if a fit takes more than `patience` seconds."""
    warnings.simplefilter("ignore")
    if name == "LIBSVM":
        kind = LibsvmFromPython if from_python else Libsvm
    else:
        kind = Estimator if problem.model in GAPS else LinearEstimator
    library = kind(name, problem.model, problem.parameters)
    data, times = library.convert(problem.X, problem.y), []
    with open(os.devnull, "w") as silence:
        while len(times) < 2 or sum(times[1:]) < REPEAT_SECONDS:
            faulthandler.dump_traceback_later(patience, exit=True, file=silence)
            start = time.perf_counter()
            fitted = library.fit(data)
            times.append(time.perf_counter() - start)
            faulthandler.cancel_dump_traceback_later()
            if times[0] > 5 * REPEAT_SECONDS and name != OURS:
                break
    # The library's threads may still be spinning, and would slow the next one.
    time.sleep(REPEAT_SECONDS)
    return min(times), library.solution(fitted)


class Contest:
    """Keeps a process for each library."""

    def __init__(self, from_python=False):
        self.processes, self.from_python = {}, from_python

    def run(self, name, problem, patience):
        """Return the time and the solution, which is None if the library was stopped. Both are None if it failed."""
        if name not in self.processes:
            self.processes[name] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self.processes[name].submit(time_fit, name, problem, patience, self.from_python).result()
        except BrokenExecutor:
            del self.processes[name]
            return patience, None
        except (ValueError, RuntimeError):
            return None, None

    def ratio(self, problem):
        """Return the time of the fastest right peer over ours, our time, and that peer."""
        seconds, ours = self.run(OURS, problem, MOST_PATIENCE)
        patience = min(max(LEAST_PATIENCE, PATIENCE * (seconds or math.inf)), MOST_PATIENCE)
        runs = {name: self.run(name, problem, patience) for name in installed(problem.model) if name != OURS}
        found = list(filter(None, [ours, *(solution for _, solution in runs.values())]))
        if ours is None or not is_right(problem, ours, OUR_SLACK, found):
            seconds = math.inf
        for name in sorted((name for name in runs if runs[name][0]), key=lambda name: runs[name][0]):
            theirs, solution = runs[name]
            if solution is None or is_right(problem, solution, PEER_SLACK, found):
                return theirs / seconds, seconds, name + ", stopped" * (solution is None)
        return None


def is_right(problem, solution, slack, found):
    """Judge one of the solutions that were `found`."""
    model, parameters, X, y = problem
    if model in GAPS:
        return GAPS[model](X, y, solution, parameters) <= slack * parameters.get("tol", RIDGE_TOL)
    rivals = [other for other in found if other.alpha == solution.alpha]
    own, *others = (linear_objective(model, X, y, each, parameters) for each in (solution, *rivals))
    # Without a penalty the least objective can be zero, and then all that the libraries leave of it is rounding.
    rounding = math.ulp(1) * (y**2).sum() if parameters.get("alpha") == 0 else 0
    return own <= (1 + slack * LINEAR_TOL) * min(others) + rounding


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--problems", type=int, default=200, help="default: 200")
    parser.add_argument("--rows", type=int, default=5000, help="the most in a problem (default: 5000)")
    parser.add_argument("--show", type=int, default=10, help="how many of the worst to list (default: 10)")
    parser.add_argument("--from-python", action="store_true", help="time LIBSVM's conversion of the data too")
    parser.add_argument("--linear", action="store_true", help="draw linear models in place of kernel ones")
    options = parser.parse_args()
    for name in UNSET_VARIABLES:
        os.environ.pop(name, None)
    contest, rows = Contest(options.from_python), []
    for number in range(options.problems):
        problem = (draw_linear if options.linear else draw)(options.seed, number, options.rows)
        if outcome := contest.ratio(problem):
            rows.append((*outcome, f"{number}: {problem}"))
            print(f"{outcome[0]:.1f}x on {rows[-1][-1]}", file=sys.stderr)
    print("| problem | fit | fit, ms | fastest peer |\n|---|--:|--:|---|")
    for ratio, seconds, peer, description in sorted(rows)[: options.show]:
        print(f"| {description} | {ratio:.2f}x | {1e3 * seconds:.3g} | {peer} |")
    ratios = [row[0] for row in rows]
    print(
        f"\nA peer is faster on {sum(ratio < 1 for ratio in ratios)} of the {len(rows)} problems that one got right. "
        f"We got {ratios.count(0)} of those wrong. On the others, the geometric mean is "
        f"{geometric_mean(filter(None, ratios)):.1f}x."
    )


if __name__ == "__main__":
    main()
