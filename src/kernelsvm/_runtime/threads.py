"""The threads of one call, and independent problems spread over them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from kernelsvm._runtime.core import Cancelled, Threads
from kernelsvm._runtime.cores import default_threads

T = TypeVar("T")

MAX_THREADS = 1024

_WORKS_ALONE = ContextVar("works_alone", default=False)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep all the work that this thread starts to this thread, whatever any `n_jobs` says."""
    token = _WORKS_ALONE.set(True)
    try:
        yield
    finally:
        _WORKS_ALONE.reset(token)


def make_threads(n_jobs: int | None) -> Threads:
    """Make the threads for one call: None and -1 mean every usable core, -2 all but one, and so on."""
    if _WORKS_ALONE.get():
        return Threads(1)
    if n_jobs is not None and n_jobs > 0:
        return Threads(min(n_jobs, MAX_THREADS))
    return Threads(max(1, default_threads() + 1 + (n_jobs or -1)))


def parallel_map(threads: Threads, function: Callable[[Any], T], items: Sequence[Any], leaders: int) -> list[T]:
    """Return ``[function(item) for item in items]``, working on up to `leaders` items at once.

    Threads with no item left join the pool and help the others. The first failure stops them all.
    """
    leaders = min(leaders, threads.size, len(items))
    # Within another map that still has several leaders, the threads are busy already.
    if leaders <= 1 or threads.leaders > 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    failures: list[BaseException] = []
    waiting, lock = iter(range(len(items))), threading.Lock()

    def lead() -> None:
        try:
            while not threads.cancelled:
                with lock:
                    index = next(waiting, None)
                    if index is None:
                        threads.leaders -= 1
                        return
                results[index] = function(items[index])
        except Cancelled:
            pass
        except BaseException as failure:
            failures.append(failure)
            threads.cancelled = True

    threads.leaders = leaders
    others = []
    try:
        for _ in range(leaders - 1):
            thread = threading.Thread(target=lead, daemon=True)
            try:
                thread.start()
                others.append(thread)
            except RuntimeError:
                # The system has no thread to give, so those that did start take all the items.
                with lock:
                    threads.leaders -= 1
        lead()
        for thread in others:
            while thread.is_alive():
                thread.join(0.1)  # an endless wait cannot be interrupted on Windows
    except BaseException:
        threads.cancelled = True
        raise
    threads.leaders = 1
    if failures:
        raise failures[0]
    if threads.cancelled:
        raise Cancelled
    return results
