"""Imports that are put off until they are needed, and that a fork waits for.

A child that is forked in the middle of another thread's import inherits half a module, and a lock on it that nothing
will release.
"""

import importlib
import os
import threading
from types import ModuleType

IMPORTING = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=IMPORTING.acquire, after_in_parent=IMPORTING.release, after_in_child=IMPORTING.release)


def import_late(name: str) -> ModuleType:
    """Import a module, and hold back any fork until that is done."""
    with IMPORTING:
        return importlib.import_module(name)
