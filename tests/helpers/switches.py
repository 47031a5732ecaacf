from contextlib import contextmanager

from kernelsvm._runtime import fast_paths


@contextmanager
def without(*paths):
    """Turn some fast paths off for a while."""
    fast_paths.TURNED_OFF.update(paths)
    try:
        yield
    finally:
        fast_paths.TURNED_OFF.difference_update(paths)
