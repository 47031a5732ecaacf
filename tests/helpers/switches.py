from contextlib import contextmanager

from kernelsvm._runtime import fast_paths


@contextmanager
def without(path):
    """Turn a fast path off for a while."""
    fast_paths.TURNED_OFF.add(path)
    try:
        yield
    finally:
        fast_paths.TURNED_OFF.remove(path)
