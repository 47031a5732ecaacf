"""How many threads a call takes when `n_jobs` does not say."""

import math
import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, ClassVar

from kernelsvm._runtime.control_groups import cpu_quota
from kernelsvm._runtime.imports import import_late

# A quota can change while the process runs, but reading it for every call would slow a run of tiny fits.
QUOTA_SECONDS = 0.005

# This is the number that threadpoolctl has set, if any. As in OpenMP, it overrides the environment.
_chosen: int | None = None


def default_threads() -> int:
    """Count the cores that this process may use, within its container's quota and ``OMP_NUM_THREADS``."""
    return _chosen or _usable_cores()


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = _within_quota(cores, time.monotonic() // QUOTA_SECONDS)
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    # Starting a local Dask cluster sets both of these variables, which are meant only for its workers.
    if limit == "1" and "MALLOC_TRIM_THRESHOLD_" in os.environ and "distributed" in sys.modules:
        limit = _first_environment().get("OMP_NUM_THREADS", "")
    return min(cores, int(limit)) if limit.isdecimal() and int(limit) > 0 else cores


@lru_cache(maxsize=1)
def _within_quota(cores: int, _interval: float) -> int:
    return math.ceil(min(cores, cpu_quota()))


@cache
def _first_environment() -> Mapping[str, str]:
    """Return the environment that the process started with. Dask's clusters depend on psutil."""
    if sys.platform == "win32":
        # Windows keeps no copy of it. A worker is a child process, which was started with the limit.
        return os.environ if import_late("multiprocessing").parent_process() else {}
    return dict(import_late("psutil").Process().environ())


with suppress(ImportError):
    from threadpoolctl import LibController, register

    class PoolController(LibController):
        """Lets threadpoolctl see and set the default number of threads."""

        user_api = internal_api = "kernelsvm"
        filename_prefixes: ClassVar[tuple[str, ...]] = ("core.",)
        check_symbols: ClassVar[tuple[str, ...]] = ("kernelsvm_thread_pool",)

        def get_num_threads(self) -> int:
            return default_threads()

        def set_num_threads(self, num_threads: int) -> None:
            global _chosen
            # threadpoolctl lifts a limit by setting the number that it first read.
            _chosen = None if num_threads == _usable_cores() else max(1, num_threads)

        def get_version(self) -> Any:
            return sys.modules["kernelsvm"].__version__

    register(PoolController)
