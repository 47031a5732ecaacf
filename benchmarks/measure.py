"""Run a function in a fresh process, under a time limit, and measure its time and peak memory.

outcome = run_isolated(function, *arguments, time_limit=60)
"""

import importlib
import inspect
import math
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

# Some environments set these, which holds OpenBLAS to slower kernels than the CPU has.
UNSET_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
# Calls are repeated for this long. One that takes less than STEADY_SECONDS is made at least twice.
REPEAT_SECONDS = 2.0
STEADY_SECONDS = 10.0


class Outcome(NamedTuple):
    value: Any = None
    seconds: float = math.nan  # in the function
    peak_mb: float = math.nan  # resident, for the whole process
    failure: str | None = None


def clean_environment():
    return {name: value for name, value in os.environ.items() if name not in UNSET_VARIABLES}


def run_isolated(function, *arguments, time_limit=None, environment=None):
    """Call a top-level function of a script or module. Its arguments and result must be picklable."""
    source = Path(inspect.getfile(function)).resolve()
    module = source.stem if function.__module__ == "__main__" else function.__module__
    variables = clean_environment() | (environment or {})
    with tempfile.TemporaryDirectory() as folder:
        job, result = Path(folder, "job"), Path(folder, "result")
        with job.open("wb") as file:
            pickle.dump(arguments, file, protocol=5)
        command = [sys.executable, __file__, source.parent, module, function.__name__, job, result]
        try:
            child = subprocess.run(command, env=variables, timeout=time_limit, capture_output=True, errors="replace")
        except subprocess.TimeoutExpired:
            return Outcome(failure=f"over {time_limit:g} s")
        if child.returncode < 0:
            return Outcome(failure=f"killed by signal {-child.returncode}")
        if child.stderr.count("Timeout ("):
            return Outcome(failure="stopped, as too slow")
        if child.returncode > 0:
            return Outcome(failure=(child.stderr.strip().splitlines() or [f"exit code {child.returncode}"])[-1])
        return Outcome(*pickle.loads(result.read_bytes()))


def best_time(call, repeats=3):
    """Return the last result and the shortest time of up to `repeats` calls."""
    times = []
    while not times or (len(times) < repeats and sum(times) < (REPEAT_SECONDS if times[1:] else STEADY_SECONDS)):
        # Two results must never count towards the peak memory.
        result = None
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return result, min(times)


def peak_memory_mb():
    """The most memory that this process has held so far, or NaN on Windows."""
    if sys.platform == "linux":
        # getrusage would report the parent's peak, which survives exec.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return math.nan


def _serve(folder, module, name, job, result):
    sys.path.append(folder)
    function = getattr(importlib.import_module(module), name)
    with open(job, "rb") as file:
        arguments = pickle.load(file)
    value, seconds = best_time(lambda: function(*arguments), repeats=1)
    peak = peak_memory_mb()
    Path(result).write_bytes(pickle.dumps((value, seconds, peak)))


if __name__ == "__main__":
    _serve(*sys.argv[1:])
