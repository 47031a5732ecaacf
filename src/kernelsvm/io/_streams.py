"""Open whatever a user may give as a data file: a path, compressed or not, a descriptor or a binary file object."""

import importlib
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, TypeAlias

from kernelsvm._exceptions import WrongTypeError
from kernelsvm.io._atomic import atomic_write

File: TypeAlias = str | os.PathLike[str] | int | IO[bytes]

COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def file_name(file: File) -> str:
    """What to call the file in a message."""
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "<stream>"


def _compressor(path: str | os.PathLike[str]) -> Any:
    module = COMPRESSORS.get(os.path.splitext(path)[1].lower())
    return module and importlib.import_module(module)


def _binary(file: Any, method: str) -> IO[bytes]:
    if isinstance(file, io.TextIOBase):
        raise ValueError(f"{file_name(file)} is open in text mode; open it in binary mode")  # type: ignore[arg-type]
    if not hasattr(file, method):
        raise WrongTypeError(f"expected a path or a binary file object, got {type(file).__name__}")
    return file


@contextmanager
def reading(file: File) -> Iterator[IO[bytes]]:
    """Yield the file's uncompressed bytes as a stream. What the caller opened stays open."""
    if not isinstance(file, str | os.PathLike | int):
        yield _binary(file, "read")
    elif isinstance(file, int) or not (compressor := _compressor(file)):
        with open(file, "rb", closefd=not isinstance(file, int)) as stream:
            yield stream
    else:
        import zlib

        with compressor.open(file, "rb") as stream:
            try:
                yield stream
            except (EOFError, OSError, zlib.error, getattr(compressor, "LZMAError", EOFError)) as error:
                raise ValueError(f"{file_name(file)}: cannot be decompressed: {error}") from error


@contextmanager
def writing(file: File) -> Iterator[IO[bytes]]:
    """Yield a stream to the file. A path is compressed as its suffix says, and replaced atomically."""
    if not isinstance(file, str | os.PathLike):
        yield _binary(file, "write")
        return
    with atomic_write(file) as stream:
        if compressor := _compressor(file):
            # Left to itself, gzip would record the draft's name in its header.
            is_gzip = compressor.__name__ == "gzip"
            with compressor.GzipFile("", "wb", fileobj=stream) if is_gzip else compressor.open(stream, "wb") as packed:
                yield packed
        else:
            yield stream
