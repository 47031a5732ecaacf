"""Replace a file all at once, or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

# These name streams that are open already. They can resolve to a regular file, which is not ours to replace.
_OPEN_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/")


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` only if the block succeeds.

    A replaced file keeps its permissions, and a symbolic link keeps pointing to it. Devices and pipes, which cannot
    be replaced, are written directly.
    """
    path = os.fspath(path)
    if path.startswith(_OPEN_STREAMS) or (os.path.exists(path) and not os.path.isfile(path)):
        with open(path, "ab") as stream:
            yield stream
        return

    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".kernelsvm-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
            # On Windows the mode says only whether a file is read-only, and such a draft could not be removed.
            if os.name == "posix":
                with suppress(FileNotFoundError):
                    os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.remove(draft)
        if isinstance(error, OSError) and error.filename == draft:
            raise OSError(error.errno, error.strerror, path) from None
        raise
