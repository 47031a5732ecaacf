"""Imports that are put off until they are needed, and that a fork waits for.

A child that is forked in the middle of another thread's import inherits half a module, and a lock on it that nothing
will release.
"""

import importlib
import os
import threading
from types import ModuleType
from typing import Any

IMPORTING = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=IMPORTING.acquire, after_in_parent=IMPORTING.release, after_in_child=IMPORTING.release)


def import_late(name: str) -> ModuleType:
    """Import a module, and hold back any fork until that is done."""
    with IMPORTING:
        try:
            return importlib.import_module(name)
        except ImportError as error:
            # A first fit loads the solver, and these are Linux's words for having no memory left to do so.
            if "failed to map segment" in str(error) or "cannot map zero-fill" in str(error):
                raise MemoryError(str(error)) from error
            raise


class LateModule:
    """Stands for a module, and imports it with `import_late` when one of its names is first used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        # Tools that inspect a module's globals ask for private names, which must not start the import.
        if name.startswith("_"):
            raise AttributeError(name)
        return vars(self).setdefault(name, getattr(import_late(self._name), name))


# This takes longer to import than the whole package, and an exact SVM never needs it.
scipy_linalg = LateModule("scipy.linalg")
# An import that Ctrl-C cuts short leaves these loaded, and the next one then does not make them attributes of it.
blas, lapack = LateModule("scipy.linalg.blas"), LateModule("scipy.linalg.lapack")
